"""Rows on the canonical axes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.arguments import Matrix, Vector
from gaussfold.data.features import features_like
from gaussfold.data.part_reader import Rows
from gaussfold.docstrings import documented
from gaussfold.inference.held_out_axes import HeldOutAxes, held_out_axes, is_wide
from gaussfold.messages import DataError
from gaussfold.models.classifier import Classifier
from gaussfold.models.gaussian.fit import GaussianFit
from gaussfold.plot.arguments import gaussians_of, other_figure, require_numbers, result_and_model
from gaussfold.plot.drawn_rows import DrawnRows
from gaussfold.plot.frame import Entry, axes, class_entries, finish, label_axes
from gaussfold.plot.marks import draw_histograms, draw_means, draw_points, ringed
from gaussfold.plot.regions import crossings, draw_cuts
from gaussfold.plot.style import colour
from gaussfold.plot.text import class_name
from gaussfold.validation.evaluation import Evaluation

_OPTIMISTIC = "With so many features, training rows separate better than new ones."


def _held_out(
    model: Classifier, X: Any, y: Any, sample_weight: Any, result: Evaluation | None
) -> tuple[DrawnRows, HeldOutAxes] | None:
    """None unless these are the training rows, and each fold leaves enough of them to fit."""
    with suppress(DataError):
        every_column = replace(model.state.census.schema, unused=())
        features = features_like(X, every_column, type(model).__name__)
        rows = DrawnRows.read(features, y, sample_weight, model, result)
        data = rows.dataset(model.classes_, result.rows.groups if result else None)
        fitted = gaussians_of(model)
        used = data.narrowed(
            np.flatnonzero(np.isin(every_column.numeric, fitted.census.schema.numeric))
        )
        alike = np.array_equal(data.sample.class_sums(weighted=False), fitted.census.rows)
        if rows.is_labelled and alike and fitted.was_fitted_to(Rows.held(used)):
            return rows, held_out_axes(model, data, result.folds if result else None)
    return None


def _histograms(ax: Axes, rows: DrawnRows, scores: Host) -> list[Entry]:
    shares = rows.class_weights() / rows.class_weights().sum()
    draw_histograms(ax, rows, scores[rows.usable], shares, outline=True)
    return class_entries(
        (
            Patch(facecolor=(colour(code), 0.25), edgecolor=colour(code)),
            class_name(rows.classes[code]),
        )
        for code in np.flatnonzero(shares).tolist()
        if rows.is_labelled
    )


def _boundary(ax: Axes, fitted: GaussianFit, means: Host) -> list[Entry]:
    """Of two classes. The decision depends on the score alone, so any line shows where it turns."""
    first, second = to_host(fitted.canonical_scores(means, 1))[:, 0]
    steps = (np.array(ax.get_xlim()) - first) / (second - first)
    cuts = crossings(fitted, means[0] + steps[:, None] * (means[1] - means[0]))
    return draw_cuts(ax, to_host(fitted.canonical_scores(cuts, 1))[:, 0] if len(cuts) else cuts)


@documented
def canonical_scores(
    result_or_model: Evaluation | Classifier,
    X: Matrix,
    y: Vector | None = None,
    *,
    sample_weight: Vector | None = None,
    hold_out: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The rows on the first two canonical axes; as histograms if there is only one axis.

    A model without a shared covariance has no axes of its own, so it gets those of its pooled
    counterpart. The errors are the result's, or else the model's own on all its features.

    With under five rows to a feature, the training rows would separate even if they were noise.
    Each is then placed by axes that were fitted without its fold, unless `hold_out` is False.

    Parameters
    ----------
    hold_out : bool

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> ax = gf.plot.canonical_scores(gf.LDA().fit(X, y), X, y)
    """
    result, model = result_and_model(result_or_model)
    fitted = gaussians_of(model)
    codes = fitted.present
    require_numbers(fitted.census.schema)
    pooled, means = fitted.pooled(), to_host(fitted.means)[codes]
    shares = to_host(pooled.axis_shares())
    rank = min(int(np.count_nonzero(shares)), 2)
    if not rank:
        raise DataError(
            "The class means coincide, so there is no canonical axis. Use "
            + other_figure("pairs")
            + "."
        )

    held = (
        _held_out(model, X, y, sample_weight, result)
        if hold_out and is_wide(fitted.census)
        else None
    )
    judge: GaussianFit | Evaluation | None
    if held is None:
        rows = DrawnRows.read(X, y, sample_weight, model, result)
        scores = to_host(pooled.canonical_scores(rows.features.numbers, rank))
        centres, judge = to_host(pooled.canonical_scores(means, rank)), result or fitted
        remarks = [
            f" ({share:.1%} of the separation)" if rank == 2 else "" for share in shares[:rank]
        ]
        caveat = _OPTIMISTIC if is_wide(fitted.census) else ""
    else:
        rows, (scores, centres, n_folds) = held
        # Errors on the training rows would contradict these places.
        judge = result if result is not None and result.cross_validated else None
        remarks = [", held out"] * rank
        caveat = (
            f"{_OPTIMISTIC} So each row is placed by axes fitted without it ({n_folds:,} folds)."
        )
    wrong = rows.errors(judge) if judge is not None and rows.is_labelled else None

    ax, names = axes(ax), [f"LD{i + 1}{remark}" for i, remark in enumerate(remarks)]
    notes = [caveat, rows.note(as_points=rank == 2)]
    if rank == 2:
        [rings], unringed = ringed(rows, [wrong])
        entries = draw_points(ax, rows, scores[rows.shown], rings)
        entries.append(draw_means(ax, centres, list(map(colour, codes))))
        label_axes(ax, names)
        notes.append(unringed)
    else:
        entries = _histograms(ax, rows, scores[:, 0])
        if pooled is fitted and len(codes) == 2 and held is None:
            entries += _boundary(ax, fitted, means)
        label_axes(ax, [*names, "density × share of rows"])
    validated = result is not None and result.cross_validated
    name = "Held-out error rate" if validated else "Error rate"
    title = "" if wrong is None else rows.error_rate(wrong, name)
    return finish(ax, entries, title=title, notes=notes)
