"""Decoding over time: the time course and the generalisation matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.arguments import Vector, is_fraction
from gaussfold.docstrings import documented
from gaussfold.messages import DataError, require
from gaussfold.neuro.decoding import Decoding
from gaussfold.plot.arguments import require_kind
from gaussfold.plot.frame import axes, colour_bar, finish, line_entry
from gaussfold.plot.style import GREY, INK, colour


def _times(times: Any, n: int) -> tuple[Host, Host, str]:
    """The time points, the edges between them, and what to call them."""
    values = np.arange(n, dtype=float) if times is None else to_host(times).astype(float)
    if values.shape != (n,) or not (np.diff(values) > 0).all():
        raise DataError(f"times must be {n:,} increasing numbers, one for each time point.")
    halves = np.diff(values) / 2 if n > 1 else np.array([0.5])
    edges = np.concatenate([values[:1] - halves[0], values + np.append(halves, halves[-1])[:n]])
    return values, edges, "time point" if times is None else "time"


def _significant(decoding: Decoding, alpha: float) -> Host | None:
    require(is_fraction(alpha), "alpha", "a probability such as 0.05", alpha)
    return None if decoding.p_values is None else decoding.p_values <= alpha


def _runs(marked: Host) -> Host:
    """(runs, 2): where each run of marked places starts and stops."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


@documented
def time_course(
    decoding: Decoding, times: Vector | None = None, *, alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """The score at each time, with chance, and shaded where the corrected p is at most `alpha`.

    Of a generalisation matrix, this is the diagonal.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 3, 10)), np.arange(40) % 2
    >>> ax = gf.plot.time_course(gf.decode(gf.LDA(), X, y))
    """
    require_kind(decoding, Decoding, "time_course", "decode")
    scores, marked = to_host(decoding.scores), _significant(decoding, alpha)
    if scores.ndim == 2:
        scores, marked = scores.diagonal(), None if marked is None else marked.diagonal()
    values, edges, unit = _times(times, len(scores))
    ax = axes(ax, (6.8, 3.4))
    ax.plot(values, scores, color=colour(0), marker="." if len(scores) < 30 else "", gid="scores")
    chance: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
    ax.axhline(decoding.chance, gid="chance", **chance)
    entries = [line_entry(decoding.score_name, color=colour(0)), line_entry("chance", **chance)]
    note = ""
    if marked is not None:
        shade: dict[str, Any] = {"color": colour(1), "alpha": 0.25, "linewidth": 0, "zorder": 0}
        spans = [ax.axvspan(*run, gid="significant", **shade) for run in edges[_runs(marked)]]
        entries += [(span, f"p ≤ {alpha:g}, corrected") for span in spans[:1]]
        note = "" if spans else f"No time has a corrected p ≤ {alpha:g}."
    ax.set(xlabel=unit, ylabel=decoding.score_name, xlim=edges[[0, -1]])
    return finish(ax, entries, notes=[note])


def _outline(marked: Host, edges: Host) -> list[list[tuple[float, float]]]:
    """The borders between marked and unmarked cells."""

    def borders(cells: Host) -> list[tuple[float, float, float]]:
        changes = np.diff(cells, axis=0, prepend=False, append=False)
        return [
            (at, a, b) for at, row in zip(edges, changes, strict=True) for a, b in edges[_runs(row)]
        ]

    level = [[(a, y), (b, y)] for y, a, b in borders(marked)]
    return level + [[(x, a), (x, b)] for x, a, b in borders(marked.T)]


@documented
def generalization(
    decoding: Decoding, times: Vector | None = None, *, alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """The score of each time's model at every time, outlined where the corrected p ≤ `alpha`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 3, 10)), np.arange(40) % 2
    >>> ax = gf.plot.generalization(gf.decode(gf.LDA(), X, y, generalize=True))
    """
    require_kind(decoding, Decoding, "generalization", "decode")
    scores, marked = to_host(decoding.scores), _significant(decoding, alpha)
    if scores.ndim != 2:
        raise DataError("generalization needs decode(..., generalize=True). Or use time_course.")
    _, edges, unit = _times(times, len(scores))
    ax, reach = axes(ax, (5.4, 4.4)), max(np.nanmax(np.abs(scores - decoding.chance)), 0.01)
    low, high = decoding.chance - reach, decoding.chance + reach
    mesh = ax.pcolormesh(edges, edges, scores, cmap="RdBu_r", vmin=low, vmax=high, rasterized=True)
    ax.plot(edges[[0, -1]], edges[[0, -1]], color=GREY, linestyle=":", linewidth=0.8)
    note = ""
    if marked is not None:
        lines = LineCollection(_outline(marked, edges), colors=INK, linewidths=0.8)
        ax.add_collection(lines, autolim=False).set(gid="significant", capstyle="projecting")
        note = f"{'Outlined:' if marked.any() else 'No cell has'} p ≤ {alpha:g}, corrected."
    bar = colour_bar(ax, mesh, f"{decoding.score_name} (chance {decoding.chance:.3g})")
    bar.set_ylim(max(low, 0), min(high, 1))
    ax.spines[:].set_visible(True)
    ax.set(xlabel=f"test {unit}", ylabel=f"training {unit}")
    return finish(ax, notes=[note])
