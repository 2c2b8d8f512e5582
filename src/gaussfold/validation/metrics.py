"""One score for each member of a batch of predictions: for permutations, maps and grids.

Scores are (..., K, n). `codes` is (..., n) on the host, and broadcasts against the batch.
"""

from collections.abc import Callable

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    any_true,
    as_float,
    namespace,
    place,
    reciprocal,
)
from gaussfold.core.density.posterior import decide
from gaussfold.messages import require
from gaussfold.validation.predictions import log_odds


def _members(codes: Host, scores: Array, weights: Host | None) -> Array:
    member = codes[..., None, :] == np.arange(scores.shape[-2])[:, None]
    return place(member * (1.0 if weights is None else weights), scores)


def _right(scores: Array, codes: Host, costs: Host | None) -> Array:
    decisions = decide(scores, costs)
    return decisions == namespace(scores).astype(place(codes, scores), decisions.dtype)


def accuracy(scores: Array, codes: Host, costs: Host | None, weights: Host | None) -> Array:
    right = _right(scores, codes, costs)
    if weights is not None:
        return as_float(right) @ place(weights / weights.sum(), scores)
    return as_float(namespace(scores).count_nonzero(right, axis=-1)) / codes.shape[-1]


def _mean_ratio(above: Array, below: Array) -> Array:
    """The mean over the classes for which there is something to divide by."""
    xp, defined = namespace(above), below > 0
    return xp.sum(above * reciprocal(below, defined), axis=-1) / xp.sum(as_float(defined), axis=-1)


def balanced_accuracy(
    scores: Array, codes: Host, costs: Host | None, weights: Host | None
) -> Array:
    members = _members(codes, scores, weights)
    found = (members @ as_float(_right(scores, codes, costs))[..., None])[..., 0]
    return _mean_ratio(found, namespace(scores).sum(members, axis=-1))


def _wins(values: Array, members: Array, others: Array) -> Array:
    """The weight of the pairs in which the member has the higher value. A tie counts half."""
    xp = namespace(values)

    def ahead(order: Array) -> Array:
        mine, theirs = (
            xp.take_along_axis(xp.broadcast_to(weights, values.shape), order, axis=-1)
            for weights in (members, others)
        )
        return xp.sum(mine * xp.cumulative_sum(theirs, axis=-1), axis=-1)

    order = xp.argsort(values, axis=-1, stable=False)
    ranked = xp.take_along_axis(values, order, axis=-1)
    if not any_true(ranked[..., 1:] == ranked[..., :-1]):
        return ahead(order)
    # Stable sorts from the two ends put each tied pair once in each order.
    down = xp.flip(xp.argsort(-values, axis=-1, stable=True), axis=-1)
    return (ahead(xp.argsort(values, axis=-1, stable=True)) + ahead(down)) / 2


def auc(scores: Array, codes: Host, costs: Host | None, weights: Host | None) -> Array:
    """With more than two classes, the mean of each against the rest."""
    xp, K = namespace(scores), scores.shape[-2]
    members = _members(codes, scores, weights)
    everyone = xp.sum(members, axis=-2)
    wins, pairs = [], []
    for k in [1] if K == 2 else range(K):
        mine, theirs = members[..., k, :], everyone - members[..., k, :]
        wins.append(_wins(log_odds(scores, k), mine, theirs))
        pairs.append(xp.sum(mine, axis=-1) * xp.sum(theirs, axis=-1))
    return _mean_ratio(xp.stack(wins, axis=-1), xp.stack(pairs, axis=-1))


Metric = Callable[[Array, Host, Host | None, Host | None], Array]
_METRICS: dict[str, Metric] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "auc": auc,
}
SCORE_NAMES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "auc": "AUC"}


def metric_named(scoring: str) -> Metric:
    require(scoring in _METRICS, "scoring", " or ".join(map(repr, _METRICS)), scoring)
    return _METRICS[scoring]
