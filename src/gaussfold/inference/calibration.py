"""Whether posteriors come true as often as they claim."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.arguments import is_count
from gaussfold.data.weights import effective_size
from gaussfold.messages import DataError, require
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.intervals import grouped_trials, wilson


@dataclass(frozen=True)
class Reliability:
    """One value for each bin that holds rows."""

    predicted: Host  # the mean posterior
    observed: Host  # the share of rows that are in the class
    low: Host  # Wilson's 95% interval for that share, allowing for weights and groups
    high: Host


def reliability(result: Evaluation, bins: int | None = None) -> Reliability:
    """Of the positive class if there are two, else of each row's most probable class."""
    require(bins is None or is_count(bins), "bins", "None or a positive whole number", bins)
    if result.predictions is None:
        raise DataError(
            "calibration needs the result of cross_validate or evaluate on rows in memory."
        )
    predictions, scored = result.rows, result.scored
    if not predictions.probabilistic:
        raise DataError("This classifier has no posteriors to calibrate. Use roc.")
    bins = bins or (10 if result.n >= 500 else 5)
    proba = to_host(result.proba)
    if len(result.classes) == 2:
        claimed, posterior = (
            np.array(code := result.classes.tolist().index(result.positive)),
            proba[scored, code],
        )
    else:
        claimed, posterior = proba.argmax(axis=1), proba.max(axis=1)[scored]
    true = (predictions.codes == claimed)[scored]
    weights = np.ones(result.n) if predictions.weights is None else predictions.weights[scored]
    which = np.minimum((posterior * bins).astype(np.intp), bins - 1)
    sizes, claims, hits = (np.bincount(which, weights * values) for values in (1, posterior, true))
    filled, bounds = np.flatnonzero(sizes), []
    units = None if predictions.groups is None else predictions.groups.codes[scored]
    for rows in (which == one for one in filled):
        some = weights[rows]
        n = float(effective_size(some.sum(), some @ some))
        if result.weights_are_counts:
            n = some.sum() * max(result.n / weights.sum(), 1)
        if units is not None:
            n = grouped_trials(true[rows], some, units[rows], n, 0.95)
        bounds.append(wilson(some @ true[rows] / some.sum(), n, 0.95))
    low, high = np.array(bounds).T
    return Reliability(claims[filled] / sizes[filled], hits[filled] / sizes[filled], low, high)
