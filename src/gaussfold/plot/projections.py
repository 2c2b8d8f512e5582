"""Views of more than two features: every pair, and the canonical axes."""

import copy
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from gaussfold.core.axes import canonical_axes, project
from gaussfold.core.backend import Array, Host, to_host
from gaussfold.core.notices import DataError
from gaussfold.estimators.base import GaussianClassifier
from gaussfold.estimators.fitted import Fitted
from gaussfold.plot.frame import LEGEND_ROWS, Entry, axes, class_entries, finish, legend
from gaussfold.plot.marks import draw_histograms, draw_means, draw_points, label_axes, present_codes
from gaussfold.plot.plane import draw_partition
from gaussfold.plot.regions import crossings, draw_cuts
from gaussfold.plot.rows import Rows, by_separation, fitted_of, position_of
from gaussfold.plot.style import GREY, class_name, colour, plain

MOST_DEFAULT_FEATURES, _MOST_FEATURES = 5, 8
_CELL_POINTS = 125  # the height of a panel


def pairs_size(n_features: int) -> tuple[float, float]:
    """Inches for the figure of `pairs`."""
    side = 1.8 + 1.8 * max(n_features - 1, 2)
    return side, side * 0.92


def _paired(model: GaussianClassifier, features: Sequence[str | int] | None) -> list[int]:
    names = model._tally.layout.numeric_names()
    if features is None:
        chosen = sorted(by_separation(model)[:MOST_DEFAULT_FEATURES])
    else:
        listed = [features] if isinstance(features, str) else features
        chosen = list(dict.fromkeys(position_of(feature, names) for feature in listed))
    if not 2 <= len(chosen) <= _MOST_FEATURES:
        remedy = "Use densities" if len(chosen) < 2 else "Name fewer, or use canonical_scores"
        raise DataError(
            f"pairs needs 2 to {_MOST_FEATURES} numeric features, and has {len(chosen)}. {remedy}."
        )
    return chosen


def _grid(ax: Axes | Host | None, side: int) -> Host:
    if ax is not None and not isinstance(ax, Axes):
        if np.shape(ax) != (side, side):
            raise DataError(
                f"ax must be one Axes to divide or a {side} × {side} grid, not {np.shape(ax)}."
            )
        return np.asarray(ax)
    if side == 1:
        return np.array([[axes(ax)]])
    whole = axes(ax, pairs_size(side + 1))
    if (cell := whole.get_subplotspec()) is None:
        raise DataError("ax must be a subplot, so that it can be divided.")
    whole.remove()
    return np.asarray(cell.subgridspec(side, side).subplots(squeeze=False))


def _corner_legend(grid: Host, entries: list[Entry]) -> None:
    """It may spread over the empty cells, and shrinks so as to stay off the bottom row."""
    size = min(9, _CELL_POINTS * (len(grid) - 1) / (1.35 * min(len(entries), LEGEND_ROWS)))
    placement = {"loc": "upper right", "bbox_to_anchor": (1, 1), "labelspacing": 0.3}
    legend(grid[0, -1], entries, fontsize=size, **placement).set_in_layout(False)


def pairs(
    model: GaussianClassifier,
    X: Any,
    y: Any,
    features: Sequence[str | int] | None = None,
    *,
    ax: Axes | Host | None = None,
) -> Host:
    """The partition of every pair of features, with the model refitted to each pair.

    Tuned settings are kept, not tuned again. Of more than five numeric features, the five that best
    separate the class means are shown, unless `features` names up to eight. Returns the square grid
    of axes, whose lower triangle holds the panels. `ax` is such a grid, or one subplot to divide.
    """
    if isinstance(model, GaussianClassifier) and not model.__sklearn_is_fitted__():
        model = copy.copy(model).fit(X, y)
    fitted, chosen = fitted_of(model), _paired(model, features)
    if y is None:
        raise DataError("pairs refits the model, so it needs y.")
    rows = Rows.read(X, y, model)
    notes = [rows.note()]
    if features is None and len(chosen) < len(rows.names):
        notes.insert(0, f"The {len(chosen)} most separating of {len(rows.names):,} features.")
    note, rows, side = " ".join(notes).strip(), rows.columns(chosen), len(chosen) - 1
    grid = _grid(ax, side)

    entries: dict[str, Entry] = {}
    for across, down in combinations(range(len(chosen)), 2):
        pair, panel = rows.columns([across, down]), axes(grid[down - 1, across])
        refitted = pair.refit(fitted)
        wrong = pair.errors(refitted)
        drawn = draw_partition(panel, refitted, pair, wrong, 0.5 if side > 1 else 1)
        entries |= {entry[1]: entry for entry in drawn}
        if side == 1:
            finish(panel, drawn, title=pair.error_rate(wrong), note=note)
            return grid
        rate = np.count_nonzero(wrong) / len(rows.usable)
        panel.set_title(f"error rate {rate:.1%}", loc="left", fontsize="small", pad=3)
        panel.tick_params(labelsize="small")
        panel.set_xlabel(plain(pair.names[0], 22) if down == side else "")
        panel.set_ylabel(plain(pair.names[1], 22) if across == 0 else "")
        for axis, outer in ((panel.xaxis, down == side), (panel.yaxis, across == 0)):
            axis.set_tick_params(label1On=outer)
            axis.get_offset_text().set(visible=outer, fontsize="small")
    for unused in grid[np.triu_indices(side, 1)]:
        unused.set_axis_off()
    _corner_legend(grid, list(entries.values()))
    if note:
        grid[-1, 0].figure.supxlabel(note, fontsize="x-small", color=GREY)
    return grid


def _along_one_axis(ax: Axes, rows: Rows, scores: Host) -> list[Entry]:
    shares = np.bincount(rows.codes[rows.usable]) / len(rows.usable)
    draw_histograms(ax, rows, scores[rows.usable], shares, outline=True)
    ax.set(xlabel="LD1", ylabel="density × share of rows")
    return class_entries(
        (
            Patch(facecolor=(colour(code), 0.25), edgecolor=colour(code)),
            class_name(rows.classes[code]),
        )
        for code in np.flatnonzero(shares).tolist()
        if rows.is_labelled
    )


def _scores(pooled: Fitted, numbers: Array, rank: int) -> Host:
    gaussians = pooled.solution.full_rank.beside(numbers)
    return to_host(project(gaussians, numbers, rank, pooled.settings.names)).T


def canonical_scores(model: GaussianClassifier, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The rows on the first two canonical axes; as histograms if there is only one axis.

    A model without a shared covariance has no axes of its own, so it gets those of its pooled
    counterpart on these rows. The errors are always the model's own, on all its features.
    """
    fitted = fitted_of(model)
    if not len(fitted.tally.layout.numeric):
        raise DataError("The model has no numeric feature to draw. Use confusion or roc.")
    rows, linear = Rows.read(X, y, model), fitted.options.form.pooled
    if not (linear or rows.is_labelled):
        raise DataError(f"canonical_scores needs y to find axes for {type(model).__name__}.")
    pooled = fitted if linear else rows.refit(fitted, pooling=1.0)
    variance = to_host(canonical_axes(pooled.solution.full_rank).variance)
    rank = min(int(np.count_nonzero(variance)), 2)
    if not rank:
        raise DataError("The class means coincide, so there is no canonical axis. Use pairs.")
    codes = present_codes(fitted)
    means = to_host(model.means_)[codes]
    scores = _scores(pooled, rows.features.numbers, rank)
    wrong = rows.errors(fitted) if rows.is_labelled else None

    ax = axes(ax)
    if rank == 2:
        entries = draw_points(ax, rows, scores[rows.shown], wrong)
        entries.append(draw_means(ax, _scores(pooled, means, 2), list(map(colour, codes))))
        shares = variance / variance.sum()
        label_axes(ax, [f"LD{i + 1} ({shares[i]:.1%} of the separation)" for i in range(2)])
    else:
        entries = _along_one_axis(ax, rows, scores[:, 0])
        if linear and len(codes) == 2:
            # The decision depends on the score alone, so any line through the means shows it.
            first, second = _scores(pooled, means, 1)[:, 0]
            steps = (np.array(ax.get_xlim()) - first) / (second - first)
            cuts = crossings(fitted, means[0] + steps[:, None] * (means[1] - means[0]))
            entries += draw_cuts(ax, _scores(pooled, cuts, 1)[:, 0] if len(cuts) else cuts)
    title = "" if wrong is None else rows.error_rate(wrong)
    return finish(ax, entries, title=title, note=rows.note(thinned=rank == 2))
