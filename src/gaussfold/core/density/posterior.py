"""From Gaussians and rows to scores, posteriors and densities.

A *score* is a log posterior plus any constant per row. Results are laid out (..., classes, rows),
so that sums over classes run along the long axis.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    Index,
    any_true,
    as_float,
    batch_size,
    block_length,
    empty,
    namespace,
    on_host,
    place,
    put,
    rows_where,
    slices,
    take_rows,
    to_host,
    zeros,
)
from gaussfold.core.array.kernels import exponentiate
from gaussfold.core.array.threads import each_block
from gaussfold.core.density.covariance import Diagonal
from gaussfold.core.density.gaussians import Gaussians
from gaussfold.core.density.likelihood import (
    MANY_CLASSES,
    RowFormula,
    distances_of,
    log_densities_of,
    log_likelihoods_of,
)
from gaussfold.core.density.marginal import Marginals
from gaussfold.core.density.tails import chi2_tail
from gaussfold.core.moments.sample import rows_per_block
from gaussfold.core.names import Names
from gaussfold.messages import DataError, mention


class Scorer:
    """Scores blocks of rows, complete or not, under one model or a batch of models."""

    def __init__(self, gaussians: Gaussians, names: Names) -> None:
        self.gaussians, self.names = gaussians, names
        self.xp = namespace(gaussians.mean)

    @cached_property
    def _log_likelihoods(self) -> RowFormula:
        return log_likelihoods_of(self.gaussians)

    @cached_property
    def _distances(self) -> RowFormula:
        return distances_of(self.gaussians)

    @cached_property
    def _log_densities(self) -> RowFormula:
        return log_densities_of(self.gaussians)

    def __call__(self, X: Array, index: Index) -> Array:
        """The scores of X's rows at `index`."""
        scores = self._complete(
            self._log_likelihoods,
            X,
            index,
            lambda d, log_det, _: (d + log_det) * -0.5,
            relative=True,
        )
        scores += self.gaussians.log_prior[..., None]
        return scores

    def distances(self, X: Array, index: Index) -> Array:
        """Squared Mahalanobis distances to each class."""
        values = self._complete(self._distances, X, index, lambda d, *_: d)
        return self.xp.where(self.empty, self.xp.inf, values)

    def typicality(self, X: Array, index: Index) -> Array:
        """The chance of a distance this large or larger, which is χ² on the features present."""

        def tail(distances: Host, p: Any) -> Host:
            return np.where(
                np.isfinite(distances), np.where(p > 0, chi2_tail(p, distances), 1), np.nan
            )

        def of_complete(rows: Array) -> Array:
            p = to_host(self.gaussians.covariance.kept).sum()
            return place(tail(to_host(self._distances(rows)), p), rows)

        values = self._complete(of_complete, X, index, lambda d, _, p: tail(d, p))
        return self.xp.where(self.empty, 0.0, values)

    def log_densities(self, X: Array, index: Index) -> Array:
        log_2pi = math.log(2 * math.pi)

        def of_complete(rows: Array) -> Array:
            p = self.xp.sum(as_float(self.gaussians.covariance.kept), axis=-1)
            return self._log_densities(rows) - log_2pi / 2 * p[..., None, None]

        values = self._complete(
            of_complete, X, index, lambda d, det, p: -(d + det + p * log_2pi) / 2
        )
        return self.xp.where(self.empty, -self.xp.inf, values)

    @cached_property
    def empty(self) -> Array:
        return ~self.gaussians.present[..., None]

    def _complete(
        self,
        of_complete: Callable[[Array], Array],
        X: Array,
        index: Index,
        of_marginal: Callable[[Host, Host, Host], Host],
        relative: bool = False,
    ) -> Array:
        """Apply `of_complete`, then redo by marginalising any row whose result is not finite."""
        xp = self.xp
        rows = self.gaussians.read(X, index)

        def marginalised(some: Index) -> Array:
            partial = to_host(as_float(take_rows(rows, some)))
            values = of_marginal(*self._marginals(partial, relative))
            if not np.isfinite(values).all():
                numbers = row_numbers(index)[some]
                refuse_infinity(partial, numbers, self.gaussians, self.names)
                raise _too_far(numbers[~np.isfinite(values).all(axis=0)][0])
            return place(values, rows)

        if self.gaussians.mean.ndim == 2 and _mostly_incomplete(rows):
            return marginalised(slice(None))
        values = of_complete(rows)
        if math.isfinite(float(xp.sum(values))):
            return values
        failed = np.flatnonzero(rows_where(~xp.isfinite(values)))
        if len(failed) and values.ndim > 2:
            raise _too_far(row_numbers(index)[failed[0]])
        if len(failed):
            put(values, failed, marginalised(failed))
        return values

    @cached_property
    def _marginals(self) -> Marginals:
        return Marginals(self.gaussians.mapped(to_host))


def row_numbers(index: Index) -> Host:
    return np.arange(index.start, index.stop) if isinstance(index, slice) else index


def _mostly_incomplete(rows: Array) -> bool:
    """Judged from the first few of many rows."""
    if not (isinstance(rows, np.ndarray) and rows.size > 2**14):
        return False
    return bool(np.count_nonzero(np.isnan(rows[:32].sum(axis=1))) > 16)


def refuse_infinity(rows: Host, numbers: Host, gaussians: Gaussians, names: Names) -> None:
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        column = column if gaussians.columns is None else gaussians.columns[column]
        raise infinite_value(numbers[row], column, names)


def infinite_value(row: int, column: int, names: Names) -> DataError:
    column = column if names.positions is None else names.positions[column]
    return DataError(
        "Column "
        + mention.columns([names.column(column)])
        + " is infinite at "
        + mention.row(row)
        + ". Correct the value, or mark it as "
        + mention.MISSING
        + "."
    )


def _too_far(row: int) -> DataError:
    return DataError(
        mention.row(row, opening=True)
        + " is so far from the classes that its distance overflows. Check its values and units."
    )


def score_table(X: Array, n_classes: int, blank: Callable[..., Array] = zeros) -> Array:
    """A blank (..., K, n). With many classes, each row's scores lie together in memory."""
    batch, n = X.shape[:-2], X.shape[-2]
    if n_classes > MANY_CLASSES:
        return blank((*batch, n, n_classes), X).mT
    return blank((*batch, n_classes, n), X)


def _block_rows(gaussians: Gaussians, X: Array, n_results: int) -> int:
    dense = not (gaussians.shared or isinstance(gaussians.covariance, Diagonal))
    length = rows_per_block(X, dense, n_results)
    if not gaussians.shared:
        return length
    # Linear scores read each row once, so the rows need not fit in the cache: only their copies.
    width = X.shape[-1] // (4 if on_host(X) and X.dtype == np.float64 else 2)
    return max(length, block_length(X, max(width, 2 * n_results) * batch_size(X, 2)))


def over_rows(
    compute: Callable[[Array, Index], Array],
    gaussians: Gaussians,
    X: Array,
    out: Array | None = None,
    rows: Host | None = None,
) -> Array:
    """Write `compute` of each block of `rows` (default: all) into the same columns of `out`."""
    n = X.shape[-2] if rows is None else len(rows)
    n_results = gaussians.n_classes if out is None or out.ndim == 1 else out.shape[-2]
    blocks = slices(n, _block_rows(gaussians, X, n_results))
    if len(blocks) in (3, 5, 7):  # an odd one out would leave threads idle
        blocks = slices(n, -(-n // (len(blocks) + 1)))
    if out is None:
        out = score_table(X, gaussians.n_classes, empty if rows is None else zeros)

    def work(block: slice) -> None:
        index = block if rows is None else rows[block]
        put(out, index, compute(X, index))

    each_block(work, blocks, X)
    return out


def probabilities(scores: Array) -> Array:
    xp = namespace(scores)
    if scores.shape[-2] == 2:
        odds = xp.empty_like(scores)
        with np.errstate(over="ignore"):
            against = exponentiate(scores[..., 0, :] - scores[..., 1, :])
        if not any_true(against == xp.inf):
            odds[..., 1, :] = second = 1 / (against + 1.0)
            against *= second
            odds[..., 0, :] = against
            return odds
    # The extra 1 keeps exp off its special case for 0, a branch that cannot be predicted.
    odds = exponentiate(scores - (xp.max(scores, axis=-2, keepdims=True) + 1))
    odds *= 1 / xp.sum(odds, axis=-2, keepdims=True)
    return odds


def log_probabilities(scores: Array) -> Array:
    xp = namespace(scores)
    shifted = scores - xp.max(scores, axis=-2, keepdims=True)
    # The best class's 1 stays out of the sum, so that a log posterior near 0 keeps its digits.
    best = as_float(shifted == 0)
    others = xp.sum(xp.exp(shifted) - best, axis=-2, keepdims=True)
    shifted -= xp.log1p(others + (xp.sum(best, axis=-2, keepdims=True) - 1))
    return shifted


def by_blocks(change: Callable[[Array], Array], scores: Array, out: Array) -> Array:
    """Apply `change` to scores a block of rows at a time. `out` may be `scores` itself."""
    blocks = slices(scores.shape[-1], block_length(scores, batch_size(scores, 1), least=64))
    each_block(lambda block: put(out, block, change(scores[..., block])), blocks, scores)
    return out


def decide(scores: Array, costs: Host | None) -> Array:
    """The code of the class of least expected cost; the first wins a tie."""
    xp = namespace(scores)
    if costs is not None:
        scores = -(place(costs.T, scores) @ probabilities(scores))
    K = scores.shape[-2]
    if K > 16 or scores.shape[-1] < 64:
        return xp.argmax(scores, axis=-2)
    # Along a short axis, a comparison per class is several times as fast as argmax.
    best, codes = scores[..., 0, :], xp.zeros_like(scores[..., 0, :], dtype=xp.int8)
    for k in range(1, K):
        codes = xp.maximum(codes, xp.astype(scores[..., k, :] > best, xp.int8) * k)
        best = xp.maximum(best, scores[..., k, :]) if k < K - 1 else best
    return codes
