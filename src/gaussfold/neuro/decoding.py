"""`decode` over time and `searchlight` over space."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from gaussfold.core.array.backend import (
    Array,
    Host,
    any_true,
    as_float,
    block_length,
    contiguous,
    is_floating,
    namespace,
    on_host,
    place,
    slices,
    take,
    take_rows,
    to_host,
)
from gaussfold.core.array.threads import each_block, thread_count
from gaussfold.core.fit.solve import solve
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.sample import Sample
from gaussfold.data.features import as_array, first_features
from gaussfold.data.partitions import refuse_partitioned
from gaussfold.messages import DataError
from gaussfold.neuro.maps import Mapper, MapSlice, ScoreMap, grouped_by_gaps


@dataclass(frozen=True, repr=False)
class Decoding(ScoreMap):
    """`scores` is (times,), or (training times, test times) after `generalize`."""

    _patterns: Callable[[], Array]

    @cached_property
    def patterns(self) -> Array:
        """LDA's activation patterns: each feature's covariance with the discriminant.

        Unlike the weights, these show where the signal is (Haufe et al., 2014). The shape is
        (features, times) for two classes, else (classes, features, times).
        """
        return self._patterns()


def _missing(X: Array) -> Any:
    """Where X is NaN, or None if nowhere. Infinity is refused."""
    xp = namespace(X)
    if not is_floating(X) or not any_true(~xp.isfinite(X)):
        return None
    for index in np.argwhere(to_host(xp.isinf(X)))[:1].tolist():
        raise DataError(
            f"X is infinite at index {tuple(index)}. Correct it, or mark it as missing (NaN)."
        )
    return to_host(xp.isnan(X))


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
        sample = Sample(batch.features(), mapper.codes, len(mapper.labels.classes), mapper.weights)
        sample = sample if batch.incomplete is None else sample.without(batch.incomplete)
        xp, used = namespace(sample.X), np.flatnonzero(sample.codes >= 0)
        if 2 * len(used) < np.count_nonzero(mapper.codes >= 0):
            found.append(
                xp.nan
                * as_float(sample.X[:, : 1 if sample.n_classes == 2 else sample.n_classes, :])
            )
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


def decode(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    generalize: bool = False,
    groups: Any = None,
    sample_weight: Any = None,
    refit_priors: bool = False,
    *,
    scoring: str = "accuracy",
    n_permutations: int = 0,
    random_state: Any = 0,
    progress: bool | None = None,
) -> Decoding:
    """Cross-validate a model at each time point of X, which is trials × features × times.

    Each score equals `cross_validate` on `X[:, :, t]`. With `generalize`, each time point's models
    are also tested at every other. With `n_permutations`, the result has corrected `p_values`.
    `scoring` is "accuracy", "balanced_accuracy" or "auc".
    """
    refuse_partitioned(X, "decode")
    X = as_array(X)
    if X.ndim != 3 or not all(X.shape):
        raise DataError(f"X must be trials × features × times; its shape is {tuple(X.shape)}.")
    n, p, T = X.shape
    missing = _missing(X)
    gaps = None if missing is None else missing.any(axis=1).T
    # A trial that is tested at every time must be whole at every time.
    dropped = (
        np.zeros(n, bool) if gaps is None else gaps.any(axis=0) if generalize else gaps.all(axis=0)
    )
    mapper = Mapper(
        model,
        n,
        y,
        dropped,
        cv=cv,
        groups=groups,
        sample_weight=sample_weight,
        refit_priors=refit_priors,
        scoring=scoring,
        n_permutations=n_permutations,
        random_state=random_state,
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


def _neighbourhoods(X: Array, columns: Host) -> Array:
    """(centres, rows, features), laid out as by `_by_time`."""
    xp = namespace(X)
    chosen = xp.take(X, place(columns.ravel(), X), axis=1)
    return xp.moveaxis(xp.reshape(chosen, (X.shape[0], *columns.shape)), 1, 0)


def searchlight(
    model: Any,
    X: Any,
    y: Any,
    neighbors: Any,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    refit_priors: bool = False,
    *,
    scoring: str = "accuracy",
    n_permutations: int = 0,
    random_state: Any = 0,
    progress: bool | None = None,
) -> ScoreMap:
    """Cross-validate a model on each neighbourhood of the features of X, which is rows × features.

    `neighbors` is a SciPy sparse matrix, centres × features, whose nonzero entries mark each
    centre's features. The other arguments are those of `decode`.
    """
    refuse_partitioned(X, "searchlight")
    numbers = first_features(X, None).numbers
    n, p = numbers.shape
    X = numbers[..., 0:n, :]
    graph = sparse.csr_array(neighbors, copy=True)
    if graph.ndim != 2 or graph.shape[1] != p:
        raise DataError(f"neighbors must be centres × {p:,} features; its shape is {graph.shape}.")
    graph.sum_duplicates()
    graph.eliminate_zeros()
    missing = _missing(X)
    dropped = np.zeros(n, bool) if missing is None else missing.all(axis=1)
    mapper = Mapper(
        model,
        n,
        y,
        dropped,
        cv=cv,
        groups=groups,
        sample_weight=sample_weight,
        refit_priors=refit_priors,
        scoring=scoring,
        n_permutations=n_permutations,
        random_state=random_state,
    )
    X = contiguous(X)
    if dropped.any():
        X = namespace(X).where(place(dropped[:, None], X), 0.0, X)
    sizes, batches = np.diff(graph.indptr), []
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        gaps = (
            None
            if missing is None
            else (graph[alike] != 0).astype(np.int32) @ (missing.T & ~dropped) > 0
        )
        for centres, incomplete in grouped_by_gaps(alike, gaps):
            columns = graph.indices[graph.indptr[centres, None] + np.arange(size)].astype(np.intp)
            batches += [
                MapSlice(
                    centres[some],
                    partial(_neighbourhoods, X, columns[some]),
                    columns[some],
                    incomplete,
                )
                for some in slices(len(centres), mapper.members_per_batch(X, size))
            ]
    return ScoreMap(**mapper.run(batches, graph.shape[0], X, "centre", progress))
