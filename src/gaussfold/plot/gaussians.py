"""The fitted Gaussians themselves: as ellipses, as contours and one feature at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from gaussfold.core.array.backend import to_host
from gaussfold.data.arguments import Matrix, Vector, is_fraction
from gaussfold.docstrings import documented
from gaussfold.messages import DataError, require
from gaussfold.models.classifier import Classifier
from gaussfold.models.gaussian.fit import GaussianFit
from gaussfold.plot.arguments import gaussians_of, position_of, require_numbers, require_plane
from gaussfold.plot.drawn_rows import DrawnRows
from gaussfold.plot.frame import Entry, axes, class_entries, finish, label_axes, line_entry
from gaussfold.plot.marks import draw_histograms, draw_means, draw_points, ellipse
from gaussfold.plot.regions import crossings, draw_cuts, grid_lines
from gaussfold.plot.style import colour, dash
from gaussfold.plot.text import class_name

_HALO = withStroke(linewidth=2.6, foreground="white", alpha=0.7)  # to stand out from dense points


def draw_ellipses(
    ax: Axes, fitted: GaussianFit, probability: float, colours: Sequence[str], **style: Any
) -> Entry:
    valid = is_fraction(probability) and 0 < probability < 1
    require(valid, "probability", "between 0 and 1", probability)
    style = {"linestyle": "--", "linewidth": 1.4, **style}
    for code, own in zip(fitted.present, colours, strict=True):
        x, y = ellipse(fitted, code, probability).T
        ax.plot(x, y, color=own, zorder=4, gid="ellipse", path_effects=[_HALO], **style)
    return line_entry(f"{100 * probability:.4g}% of a class", **style)


def _class_lines(fitted: GaussianFit, dashed: bool = False) -> list[Entry]:
    labels = fitted.census.classes.tolist()
    return class_entries(
        line_entry(
            class_name(labels[code]), color=colour(code), linestyle=dash(code) if dashed else "-"
        )
        for code in fitted.present
    )


@documented
def ellipses(model: Classifier, probability: float = 0.5, *, ax: Axes | None = None) -> Axes:
    """Each class's mean, and the ellipse that holds `probability` of its Gaussian.

    Examples
    --------
    >>> ax = gf.plot.ellipses(gf.LDA.from_parameters([[0, 0], [2, 1]], [1, 2]))
    """
    fitted = gaussians_of(model)
    require_plane(fitted.census.schema, "ellipses")
    ax, codes = axes(ax), fitted.present
    colours = list(map(colour, codes))
    entries = _class_lines(fitted)
    entries.append(draw_means(ax, to_host(fitted.means)[codes], colours))
    entries.append(draw_ellipses(ax, fitted, probability, colours))
    label_axes(ax, fitted.census.schema.numeric_names())
    return finish(ax, entries)


@documented
def contours(
    model: Classifier,
    X: Matrix | None = None,
    y: Vector | None = None,
    *,
    probabilities: Sequence[float] = (0.25, 0.5, 0.75, 0.95),
    sample_weight: Vector | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The contours of each class's density that enclose these probabilities, over any rows.

    Parameters
    ----------
    probabilities : sequence of float

    Examples
    --------
    >>> X, y = gf.model_frame("examples/plane.csv", "class ~ x + y")
    >>> ax = gf.plot.contours(gf.QDA().fit(X, y), X, y)
    """
    fitted = gaussians_of(model)
    require_plane(fitted.census.schema, "contours")
    listed = np.ndim(probabilities) == 1 and len(probabilities) > 0
    require(listed, "probabilities", "a list such as [0.5, 0.95]", probabilities)
    rows = None if X is None else DrawnRows.read(X, y, sample_weight, model)
    ax, codes = axes(ax), fitted.present
    entries = [] if rows is None else draw_points(ax, rows, rows.values(rows.shown), scale=0.7)
    entries = entries or _class_lines(fitted)
    widths = np.geomspace(1.8, 0.5, len(probabilities))
    for probability, width in zip(sorted(probabilities), widths, strict=True):
        style = {"linestyle": "-", "linewidth": width}
        entries.append(draw_ellipses(ax, fitted, probability, list(map(colour, codes)), **style))
    label_axes(ax, fitted.census.schema.numeric_names())
    return finish(ax, entries, notes=[] if rows is None else [rows.note()])


@documented
def densities(
    model: Classifier,
    X: Matrix | None = None,
    y: Vector | None = None,
    feature: str | int | None = None,
    *,
    sample_weight: Vector | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each class's Gaussian along one feature, times its prior, over histograms of any rows.

    By default the feature is the one that best separates the class means. If it is the model's
    only feature, the boundaries are drawn too.

    Parameters
    ----------
    feature : name or position, optional

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.densities(gf.LDA().fit(X, y), X, y, "Sepal.Width")
    """
    fitted = gaussians_of(model)
    schema, codes = fitted.census.schema, fitted.present
    require_numbers(schema)
    names = schema.numeric_names()
    at = fitted.by_separation()[0] if feature is None else position_of(feature, names)
    means, priors = to_host(fitted.means)[:, at], to_host(model.priors_)
    spreads = np.broadcast_to(fitted.deviations()[:, at], means.shape)
    if not (spreads[codes] > 0).all():
        raise DataError(f"{names[at]!r} does not vary, so it has no density. Choose another.")
    rows = None if X is None else DrawnRows.read(X, y, sample_weight, model)

    ax, title, note = axes(ax), "", ""
    deviations = np.linspace(-3.6, 3.6, 181)
    for code in codes:
        heights = np.exp(-(deviations**2) / 2) * priors[code] / spreads[code] / np.sqrt(2 * np.pi)
        x = means[code] + spreads[code] * deviations
        ax.plot(x, heights, color=colour(code), linestyle=dash(code), gid="density")
    if rows is not None:
        # A class that the model lacks has no prior, so its share of the rows stands in.
        areas = rows.class_weights() / rows.class_weights().sum()
        if rows.is_labelled:
            areas[codes] = priors[codes]
        values = rows.columns([at]).values(rows.usable)[:, 0]
        draw_histograms(ax, rows, values, areas, outline=False)
        note = rows.note(as_points=False)
    entries = _class_lines(fitted, dashed=True)
    if len(names) == 1 and not schema.categorical:
        path = grid_lines(fitted, 0, ax.get_xlim())[:, None]
        entries += draw_cuts(ax, crossings(fitted, path)[:, 0])
        if rows is not None and rows.is_labelled:
            title = rows.error_rate(rows.errors(fitted))
    ax.set_ylim(bottom=0)
    label_axes(ax, [names[at], "density × prior"])
    return finish(ax, entries, title=title, notes=[note])
