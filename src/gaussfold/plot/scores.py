"""Scores: confusion, ROC, calibration, the permutation null and the tuning surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gaussfold.core.array.backend import Host
from gaussfold.docstrings import documented
from gaussfold.inference.calibration import reliability
from gaussfold.inference.permutation import PermutationTest
from gaussfold.messages import DataError
from gaussfold.models.classifier import Classifier
from gaussfold.models.rdacv import TunedFit
from gaussfold.plot.arguments import gaussians_of, require_kind
from gaussfold.plot.frame import (
    SQUARE,
    axes,
    class_entries,
    colour_bar,
    finish,
    label_axes,
    line_entry,
)
from gaussfold.plot.marks import bin_edges
from gaussfold.plot.style import GREY, INK, colour, dash
from gaussfold.plot.text import class_name, distinct, written
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.ranks import ratio

_MOST_WRITTEN_CELLS, _MOST_TICKS = 15, 30  # along a side
_CURVE_STEP = 1e-3


def _shaded_table(
    ax: Axes, shades: Host, texts: Sequence[Sequence[str]], names: Sequence[Any], **colours: Any
) -> QuadMesh:
    """`names` holds those of the rows and those of the columns."""
    n_rows, n_columns = shades.shape
    has_texts = max(shades.shape) <= _MOST_WRITTEN_CELLS
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    borders: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.5} if has_texts else {}
    mesh = ax.pcolormesh(*edges, shades, rasterized=not has_texts, **borders, **colours)
    longest = max(len(text) for row in texts for text in row)
    size = min(11, 240 / n_columns / max(longest, 2))
    for i, j in np.ndindex(shades.shape if has_texts else (0, 0)):
        fill = mesh.to_rgba(shades[i : i + 1, j])[0]
        ink = "white" if fill[3] and fill[:3] @ [0.3, 0.6, 0.1] < 0.5 else INK
        ax.text(j, i, texts[i][j], ha="center", va="center", color=ink, fontsize=size)
    for axis, listed in zip((ax.yaxis, ax.xaxis), names, strict=True):
        step = -(-len(listed) // _MOST_TICKS)
        width, lines = (16, 2) if len(listed) <= 5 else (20, 1)
        axis.set_ticks(range(0, len(listed), step), distinct(listed, width, lines)[::step])
    if n_columns * max(len(str(name)) + 1 for name in names[1]) > 36:
        for label in ax.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0, labelsize="medium" if n_columns <= 6 else "x-small")
    ax.spines[:].set_visible(False)
    return mesh


@documented
def confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The confusion table, shaded by each cell's share of its true class.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.confusion(gf.cross_validate(gf.LDA(), X, y))
    """
    require_kind(result, Evaluation, "confusion", "cross_validate or evaluate")
    ax, table, labels = axes(ax, SQUARE), result.confusion, result.classes.tolist()
    texts = [list(map(written, row)) for row in table]
    shares = ratio(table, table.sum(axis=1, keepdims=True))
    mesh = _shaded_table(ax, shares, texts, (labels, labels), cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="predicted class", ylabel="true class", ylim=(len(labels) - 0.5, -0.5))
    colour_bar(ax, mesh, "share of the true class").yaxis.set_major_formatter(PercentFormatter(1))
    return finish(ax, title=f"Accuracy {result.accuracy:.1%}")


def _unit_square(ax: Axes, x_label: str, y_label: str) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, zorder=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label_axes(ax, [x_label, y_label])


def _visible_vertices(x: Host, y: Host) -> Host:
    """Those of a rising curve that begin or end a step large enough to see."""
    changes = np.flatnonzero(np.diff(np.floor((x + y) / _CURVE_STEP)))
    return np.unique(np.concatenate([[0, len(x) - 1], changes, changes + 1]))


@documented
def roc(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of the positive class, or of each class against the rest.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.roc(gf.cross_validate(gf.LDA(), X, y))
    """
    require_kind(result, Evaluation, "roc", "cross_validate or evaluate")
    ax, two = axes(ax), len(result.classes) == 2
    labels = [result.positive] if two else result.classes.tolist()
    entries = []
    for code, (label, auc) in enumerate(zip(labels, np.atleast_1d(result.auc), strict=True)):
        if np.isnan(auc):  # the class, or the rest, has no scored row
            continue
        x, y = result.roc(label)
        kept, style = _visible_vertices(x, y), {"color": colour(code), "linestyle": dash(code)}
        ax.plot(x[kept], y[kept], gid="roc", **style)
        entries.append(line_entry(f"{class_name(label)} (AUC {auc:.3f})", **style))
    entries = class_entries(entries)
    if two and entries:
        ax.plot(1 - result.specificity, result.sensitivity, "o", color=INK, gid="rule")
        entries.append(line_entry("decision rule", marker="o", linestyle="none"))
    entries.append(line_entry("chance", color=GREY, linestyle=":", linewidth=1))
    _unit_square(ax, "1 − specificity", "sensitivity")
    return finish(ax, entries)


@documented
def calibration(
    result: Evaluation, bins: int | None = None, *, intervals: bool = True, ax: Axes | None = None
) -> Axes:
    """How often a class comes true against its posterior, in bins of equal width.

    That class is the positive one if there are two, else each row's most probable.

    Parameters
    ----------
    bins : int, optional
        By default 10, or 5 for under 500 rows.
    intervals : bool
        Whether to draw each bin's 95% interval.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.calibration(gf.cross_validate(gf.LDA(), X, y))
    """
    require_kind(result, Evaluation, "calibration", "cross_validate or evaluate")
    curve = reliability(result, bins)
    ax = axes(ax)
    style: dict[str, Any] = {"color": colour(0), "marker": "o", "markersize": 5}
    ax.plot(curve.predicted, curve.observed, gid="calibration", **style)
    entries = [line_entry("binned rows", **style)]
    if intervals:
        ax.vlines(curve.predicted, curve.low, curve.high, color=colour(0), alpha=0.35, linewidth=3)
        entries.append(line_entry("95% interval", color=colour(0), alpha=0.35, linewidth=3))
    entries.append(line_entry("perfect", color=GREY, linestyle=":", linewidth=1))
    which = "the most probable class" if result.positive is None else class_name(result.positive)
    _unit_square(ax, f"posterior of {which}", "share of rows in that class")
    return finish(ax, entries)


@documented
def permutations(test: PermutationTest, *, ax: Axes | None = None) -> Axes:
    """The scores of shuffled labels, beside that of the real ones.

    Parameters
    ----------
    test : PermutationTest

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.permutations(gf.permutation_test(gf.LDA(), X, y, 99))
    """
    require_kind(test, PermutationTest, "permutations", "permutation_test")
    ax, null = axes(ax), test.null_scores[np.isfinite(test.null_scores)]
    edges = bin_edges(null, 40) if np.ptp(null) else null[0] + np.array([-0.005, 0.005])
    ax.stairs(np.histogram(null, edges)[0], edges, fill=True, color="#b4b4b4", gid="null")
    ax.axvline(test.score, color=colour(5), linewidth=2, gid="score")
    ax.set(xlabel=test.score_name, ylabel="number of shuffles")
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    entries = [
        (Patch(color="#b4b4b4"), "shuffled labels"),
        line_entry("real labels", color=colour(5), linewidth=2),
    ]
    title = f"Score {test.score:.3f}, p = {test.p_value:.3g} ({len(test.null_scores):,} shuffles)"
    return finish(ax, entries, title=title)


@documented
def surface(model: Classifier, *, ax: Axes | None = None) -> Axes:
    """The score of a fitted `RDACV` at each point of its grid. Brighter is better.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.surface(gf.RDACV().fit(X, y))
    """
    gaussians_of(model)
    if not (tuned := model.fitted.find(TunedFit)):
        raise DataError(f"surface needs a fitted RDACV; this {type(model).__name__} tuned nothing.")
    grid = tuned.surface
    ax, (i, j) = axes(ax, (5.6, 4.2)), grid.best
    texts = [["n/a" if np.isnan(value) else f"{value:.3f}" for value in row] for row in grid.scores]
    names = [[f"{value:.3g}" for value in axis] for axis in (grid.poolings, grid.shrinkages)]
    shades = "viridis_r" if grid.is_loss else "viridis"
    mesh = _shaded_table(ax, grid.scores, texts, names, cmap=shades)
    frame = Rectangle((j - 0.5, i - 0.5), 1, 1, fill=False, color=INK, linewidth=2, clip_on=False)
    ax.add_patch(frame).set_gid("best")
    ax.set(xlabel="shrinkage", ylabel="pooling (0 is QDA, 1 is LDA)")
    colour_bar(ax, mesh, grid.score_name)
    return finish(ax, title=f"Chosen: pooling {names[0][i]}, shrinkage {names[1][j]}")
