"""`decode`: a cross-validated score at each time point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    as_float,
    block_length,
    contiguous,
    namespace,
    on_host,
    place,
    slices,
    take,
    take_rows,
    zeros,
)
from gaussfold.core.array.threads import each_block, thread_count
from gaussfold.core.fit.solve import solve
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.data.arguments import Estimator, Floats, Matrix, RandomState, Splits, Vector, seed_of
from gaussfold.data.dask_collections import refuse_partitioned
from gaussfold.data.dataset import Inputs
from gaussfold.data.features import as_array
from gaussfold.docstrings import documented
from gaussfold.messages import DataError
from gaussfold.neuro.maps import Mapper, MapSlice, grouped_by_gaps, missing_cells
from gaussfold.neuro.score_map import ScoreMap
from gaussfold.validation.ranking import ranked_classes
from gaussfold.validation.splits import Scheme


@dataclass(frozen=True, repr=False)
class Decoding(ScoreMap):
    """`scores` is (times,), or (training times, test times) after `generalize`."""

    _patterns: Callable[[], Array]

    @cached_property
    def patterns(self) -> Floats:
        """LDA's activation patterns: each feature's covariance with the discriminant.

        Unlike the weights, these show where the signal is (Haufe et al., 2014). The shape is
        (features, times) for two classes, else (classes, features, times).
        """
        return self._patterns()


def _by_time(X: Array, times: Host) -> Array:
    """(times, trials, features), with each trial in one piece of memory, to be read at once."""
    unbroken = len(times) == times[-1] - times[0] + 1
    chosen = take(X, slice(int(times[0]), int(times[-1]) + 1) if unbroken else times)
    laid_out = on_host(X) and X.mT.flags.c_contiguous and unbroken
    return namespace(X).moveaxis(chosen.mT if laid_out else contiguous(chosen.mT), 1, 0)


def _times_before_features(X: Array) -> Array:
    """The same X, with each time's features together in memory."""
    if not on_host(X):
        return X
    out = np.empty(X.mT.shape, X.dtype).mT
    trials = slices(X.shape[0], block_length(X, X.shape[1] * X.shape[2]))
    each_block(lambda some: np.copyto(out[some], X[some]), trials, X)
    return out


def _patterns(mapper: Mapper, batches: list[MapSlice]) -> Array:
    settings = replace(mapper.judge.settings, strict=False)
    if settings.pooling < 1:
        raise AttributeError("Activation patterns need a linear model: use LDA.")
    found = []
    for batch in batches:
        sample = mapper.sample_of(batch)
        xp, used = namespace(sample.X), np.flatnonzero(sample.codes >= 0)
        if 2 * len(used) < np.count_nonzero(mapper.codes >= 0):
            M, _, p = sample.X.shape
            found.append(zeros((M, len(ranked_classes(sample.n_classes)), p), sample.X) + xp.nan)
            continue
        model = solve(accumulate(sample, settings.form), settings).gaussians
        coef = model.linear(model.centred).coef
        coef = coef[:, 1:, :] - coef[:, :1, :] if sample.n_classes == 2 else coef
        rows = as_float(take_rows(sample.X, used))
        weights = sample.weights_at(used)
        weights = (xp.ones_like(rows[0, :, 0]) if weights is None else weights)[None, :]
        rows = rows - weights @ rows / xp.sum(weights)
        discriminant = coef @ (rows if model.columns is None else take(rows, model.columns)).mT
        found.append(
            (discriminant * weights) @ rows * (len(used) / (len(used) - 1) / xp.sum(weights))
        )
    order = np.argsort(np.concatenate([batch.places for batch in batches]))
    patterns = take(xp.moveaxis(xp.concat(found, axis=0), 0, -1), order)
    return patterns[0, ...] if patterns.shape[0] == 1 else patterns


@documented
def decode(
    model: Estimator,
    X: Matrix,
    y: Vector,
    cv: Splits = 5,
    generalize: bool = False,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
    refit_priors: bool = False,
    *,
    scoring: str = "accuracy",
    n_permutations: int = 0,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Decoding:
    """Cross-validate a model at each time point of X, which is trials × features × times.

    Each score equals `cross_validate` on `X[:, :, t]`. With `n_permutations`, the result has
    corrected `p_values`.

    Parameters
    ----------
    model : LDA, QDA, NaiveBayes or RDA
    X : array of shape (n, p, times)
    generalize : bool
        Also test each time point's models at every other.

    Returns
    -------
    Decoding

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 3, 10)), np.arange(40) % 2
    >>> gf.decode(gf.LDA(), X, y, generalize=True).scores.shape
    (10, 10)
    """
    refuse_partitioned(X, "decode")
    X = as_array(X)
    if X.ndim != 3 or not all(X.shape):
        raise DataError(f"X must be trials × features × times; its shape is {tuple(X.shape)}.")
    n, p, T = X.shape
    missing = missing_cells(X)
    gaps = None if missing is None else missing.any(axis=1).T
    # A trial that is tested at every time must be whole at every time.
    dropped = (
        np.zeros(n, bool) if gaps is None else gaps.any(axis=0) if generalize else gaps.all(axis=0)
    )
    scheme = Scheme(cv, seed_of(random_state), refit_priors)
    inputs = Inputs(range(n), y, sample_weight, groups)
    some_times = namespace(X).reshape(X[:, :, :: T // 4 + 1], (n, -1))
    mapper = Mapper(model, inputs, some_times, dropped, p, scheme, scoring, n_permutations)
    mapper.note_extremes(
        namespace(X).reshape(X, (n, -1)), lambda at: "feature {} at time {}".format(*divmod(at, T))
    )
    if dropped.any():
        X = namespace(X).where(namespace(X).isnan(X) & place(dropped[:, None, None], X), 0.0, X)
    step = min(mapper.members_per_batch(X, p, T if generalize else 1), -(-T // thread_count(X)))
    X = _times_before_features(X) if generalize else X
    batches = [
        MapSlice(times[some], partial(_by_time, X, times[some]), None, incomplete)
        for times, incomplete in grouped_by_gaps(
            np.arange(T), None if gaps is None else gaps & ~dropped
        )
        for some in slices(len(times), step)
    ]
    fields = mapper.run(batches, T, X, "time point", progress, X.mT if generalize else None)
    return Decoding(**fields, _patterns=partial(_patterns, mapper, batches))
