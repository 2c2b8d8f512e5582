"""Rows on the canonical axes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.features import features_like
from gaussfold.messages import DataError
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.stepwise import Stepwise
from gaussfold.plot.arguments import other_figure, require_numbers, result_and_model
from gaussfold.plot.derived import (
    canonical_of,
    held_out_canonical,
    is_wide,
    pooled_counterpart,
    was_fitted_to,
)
from gaussfold.plot.drawn_rows import DrawnRows
from gaussfold.plot.frame import Entry, axes, class_entries, finish, label_axes
from gaussfold.plot.marks import draw_histograms, draw_means, draw_points, present_codes, ringed
from gaussfold.plot.regions import crossings, draw_cuts
from gaussfold.plot.style import colour
from gaussfold.plot.text import class_name
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.scores import Scores

_OPTIMISTIC = "With so many features, training rows separate better than new ones."


def _held_out(
    model: GaussianClassifier, X: Any, y: Any, sample_weight: Any, result: Evaluation | None
) -> tuple[DrawnRows, Host, int] | None:
    """None unless these are the training rows, and each fold leaves enough of them to fit."""
    with suppress(DataError):
        if isinstance(model, Stepwise):  # each fold selects afresh, among all the features
            X = features_like(X, replace(model._tally.schema, unused=()), "Stepwise")
        rows = DrawnRows.read(X, y, sample_weight, model, result)
        if rows.is_labelled and was_fitted_to(model._solved, rows):
            return rows, *held_out_canonical(model, rows, result)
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


def _boundary(ax: Axes, fitted: Fitted, means: Host) -> list[Entry]:
    """Of two classes. The decision depends on the score alone, so any line shows where it turns."""
    first, second = canonical_of(fitted, means, 1)[:, 0]
    steps = (np.array(ax.get_xlim()) - first) / (second - first)
    cuts = crossings(fitted, means[0] + steps[:, None] * (means[1] - means[0]))
    return draw_cuts(ax, canonical_of(fitted, cuts, 1)[:, 0] if len(cuts) else cuts)


def canonical_scores(
    result_or_model: Scores | GaussianClassifier,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    hold_out: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The rows on the first two canonical axes; as histograms if there is only one axis.

    A model without a shared covariance has no axes of its own, so it gets those of its pooled
    counterpart. The errors are the result's, or else the model's own on all its features.

    With under five rows to a feature, the training rows would separate even if they were noise.
    Each is then placed by axes that were fitted without its fold, unless `hold_out` is False.
    """
    result, model = result_and_model(result_or_model)
    fitted, codes = model._solved, present_codes(model._solved)
    require_numbers(fitted.tally.schema)
    pooled, means = pooled_counterpart(fitted), to_host(model.means_)[codes]
    variance = to_host(pooled.axes.variance)
    rank = min(int(np.count_nonzero(variance)), 2)
    if not rank:
        raise DataError(
            "The class means coincide, so there is no canonical axis. Use "
            + other_figure("pairs")
            + "."
        )

    held = _held_out(model, X, y, sample_weight, result) if hold_out and is_wide(fitted) else None
    judge: Fitted | Evaluation | None
    if held is None:
        rows = DrawnRows.read(X, y, sample_weight, model, result)
        scores = canonical_of(pooled, rows.features.numbers, rank)
        centres, judge = canonical_of(pooled, means, rank), result or fitted
        shares = variance[:rank] / variance.sum()
        remarks = [f" ({share:.1%} of the separation)" if rank == 2 else "" for share in shares]
        caveat = _OPTIMISTIC if is_wide(fitted) else ""
    else:
        rows, scores, n_folds = held
        members = (np.flatnonzero(rows.codes == code) for code in codes)
        centres = np.array([np.average(scores[at], 0, rows.weights_of(at)) for at in members])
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
