"""Naive Bayes on categorical columns: tables of counts, which add and subtract like moments.

P(level | class) = (count + α) / (class total + α·L), for the L levels seen in training. A level
that training did not see says nothing about the class, like a missing one.
"""

import numpy as np

from gaussfold.core.array.backend import Host


def count_levels(
    levels: Host, n_levels: int, codes: Host, n_classes: int, weights: Host | None
) -> Host:
    """The weight of each (class, level), over rows where neither code is -1."""
    used = (codes >= 0) & (levels >= 0)
    cells = codes[used].astype(np.intp) * n_levels + levels[used]
    table = np.bincount(cells, None if weights is None else weights[used], n_classes * n_levels)
    return table.reshape(n_classes, n_levels).astype(float)


def less(counts: Host, removed: Host) -> Host:
    """counts − removed, with exact zeros where only rounding is left."""
    left: Host = counts - removed
    return np.where(left > 1e-12 * counts, left, 0.0)


def _log_share(count: Host, total: Host, n_seen: int, laplace: float) -> Host:
    # Without smoothing, zero counts could otherwise rule out every class at once.
    share = (count + laplace) / np.maximum(total + laplace * n_seen, 1e-300)
    log_share: Host = np.log(np.maximum(share, 1e-300))
    return log_share


def level_scores(table: Host, levels: Host, laplace: float, scale: float) -> Host:
    """log P(level | class) as (K, m), and 0 for a level of -1 or one that was never seen."""
    seen = table.any(axis=0)
    table = table * scale
    logs = _log_share(table, table.sum(axis=1, keepdims=True), int(seen.sum()), laplace)
    scores: Host = np.pad(logs * seen, ((0, 0), (0, 1))).take(levels, axis=1)
    return scores


def left_out_level_scores(
    table: Host, levels: Host, codes: Host, weights: Host, laplace: float, scale: Host
) -> Host:
    """As `level_scores`, for training rows, each with its own weight taken out of the table."""
    own = (np.arange(len(table))[:, None] == codes) * weights
    counts = less(table.take(levels, axis=1), own) * scale
    totals = less(table.sum(axis=1, keepdims=True), own) * scale
    n_seen = int(table.any(axis=0).sum())
    scores: Host = _log_share(counts, totals, n_seen, laplace) * counts.any(axis=0)
    return scores
