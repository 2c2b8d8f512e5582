"""Whether posteriors come true as often as they claim."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.arguments import is_count
from gaussfold.messages import DataError, require
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.intervals import wilson


@dataclass(frozen=True)
class Reliability:
    """One value for each bin that holds rows."""

    predicted: Host  # the mean posterior
    observed: Host  # the share of rows that are in the class
    low: Host  # Wilson's 95% interval for that share, taking the rows as independent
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
    weights = weights * max(result.n / weights.sum(), 1)
    which = np.minimum((posterior * bins).astype(np.intp), bins - 1)
    sizes, claims, hits = (np.bincount(which, weights * values) for values in (1, posterior, true))
    sizes, claims, hits = (values[sizes > 0] for values in (sizes, claims, hits))
    low, high = np.array([wilson(k / n, n, 0.95) for k, n in zip(hits, sizes, strict=True)]).T
    return Reliability(claims / sizes, hits / sizes, low, high)
