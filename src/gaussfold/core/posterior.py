"""From Gaussians and rows to scores, posteriors and densities.

A *score* is a log posterior plus any constant per row. Results are laid out (..., classes, rows),
so that sums over classes run along the long axis.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from gaussfold.core.backend import (
    Array,
    Host,
    Index,
    any_true,
    as_columns,
    as_float,
    batch_size,
    block_length,
    empty,
    namespace,
    place,
    product,
    put,
    rows_where,
    slices,
    take,
    take_rows,
    to_host,
    zeros,
)
from gaussfold.core.covariance import Dense, Diagonal, squared_lengths
from gaussfold.core.gaussians import Gaussians, Linear
from gaussfold.core.marginal import Marginals
from gaussfold.core.notices import DataError
from gaussfold.core.sample import rows_per_block
from gaussfold.core.settings import Names
from gaussfold.core.threads import each_block

# A shortcut may add up terms of this size to get a score near 1, which costs it 5 of 16 digits.
LARGEST_TERM = 1e5


class Scorer:
    """Scores blocks of rows under one model, or a batch of models, by the quickest safe formula."""

    def __init__(self, gaussians: Gaussians, names: Names) -> None:
        self.gaussians, self.names = gaussians, names
        self.xp = namespace(gaussians.mean)
        self.log_likelihoods: Callable[[Array], Array] = self._by_distances
        if gaussians.shared:
            self.linear = gaussians.linear(gaussians.centred)
            self.log_likelihoods = self._choose_linear()
        elif isinstance(gaussians.covariance, Diagonal):
            self._try_expanding(gaussians.covariance)

    def __call__(self, X: Array, index: Index) -> Array:
        """The scores of X's rows at `index`."""
        scores = self._complete(
            self.log_likelihoods, X, index, lambda d, log_det, _: -(d + log_det) / 2
        )
        scores += self.gaussians.log_prior[..., None]
        return scores

    def distances(self, X: Array, index: Index) -> Array:
        """Squared Mahalanobis distances to each class."""
        values = self._complete(self.complete_distances, X, index, lambda d, *_: d)
        return self.xp.where(self.empty, self.xp.inf, values)

    def typicality(self, X: Array, index: Index) -> Array:
        """The chance of a distance this large or larger, which is χ² on the features present."""

        def tail(distances: Host, p: Any) -> Host:
            return np.where(
                np.isfinite(distances), np.where(p > 0, chdtrc(p, distances), 1), np.nan
            )

        def of_complete(rows: Array) -> Array:
            p = to_host(self.gaussians.covariance.kept).sum()
            return place(tail(to_host(self.complete_distances(rows)), p), rows)

        values = self._complete(of_complete, X, index, lambda d, _, p: tail(d, p))
        return self.xp.where(self.empty, 0.0, values)

    def log_densities(self, X: Array, index: Index) -> Array:
        log_2pi = math.log(2 * math.pi)

        def of_complete(rows: Array) -> Array:
            p = self.xp.sum(as_float(self.gaussians.covariance.kept), axis=-1)
            return self._by_distances(rows) - log_2pi / 2 * p[..., None, None]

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
    ) -> Array:
        """Apply `of_complete`, then redo by marginalising any row whose result is not finite."""
        xp = self.xp
        rows = self.gaussians.read(X, index)
        values = of_complete(rows)
        if math.isfinite(float(xp.sum(values))):
            return values
        failed = np.flatnonzero(rows_where(~xp.isfinite(values)))
        if not len(failed):
            return values
        numbers = index.start + failed if isinstance(index, slice) else index[failed]
        if values.ndim > 2:
            raise _too_far(numbers[0])
        partial = to_host(as_float(take_rows(rows, failed)))
        refuse_infinity(partial, numbers, self.gaussians, self.names)
        redone = of_marginal(*self._marginals(partial))
        if not np.isfinite(redone).all():
            raise _too_far(numbers[~np.isfinite(redone).all(axis=0)][0])
        put(values, failed, place(redone, values))
        return values

    @cached_property
    def _marginals(self) -> Marginals:
        return Marginals(self.gaussians.mapped(to_host))

    def complete_distances(self, rows: Array) -> Array:
        """As `distances`, for rows (..., m, p) that are known to be finite."""
        model = self.gaussians
        if self._affine is not None:
            V = empty((*model.mean.shape[:-2], rows.shape[-1] + 1, rows.shape[-2]), rows)
            V[..., 0, :] = 1.0
            V[..., 1:, :] = as_float(rows).mT
            V[..., 1:, :] -= model.centred.high[..., None]
            return self.xp.stack(
                [squared_lengths(self._affine, V, k) for k in range(model.n_classes)], axis=-2
            )
        columns, distances = as_columns(rows), []
        for k in range(model.n_classes):
            V = columns - model.mean[..., k, :, None]
            if model.needs_low_digits:
                V -= model.mean_low[..., k, :, None]
            distances.append(squared_lengths(model.covariance, V, 0 if model.shared else k))
        return self.xp.stack(distances, axis=-2)

    @cached_property
    def _affine(self) -> Dense | None:
        """Whiteners with a first column that subtracts the mean, which saves a pass per class."""
        model, xp = self.gaussians, self.xp
        covariance, p = model.covariance, model.mean.shape[-1]
        if not isinstance(covariance, Dense) or model.shared or not 4 <= p <= 256:
            return None
        offsets = model.centred.offsets + model.centred.low[..., None, :]
        shifts = covariance.whitener @ offsets[..., None]
        if any_true(xp.abs(shifts) > LARGEST_TERM**0.5):
            return None
        whitener = zeros((*shifts.shape[:-2], p + 1, p + 1), shifts)
        whitener[..., 1:, :1], whitener[..., 1:, 1:] = -shifts, covariance.whitener
        return Dense(whitener)

    def _by_distances(self, rows: Array) -> Array:
        values = self.complete_distances(rows)
        values += self.gaussians.covariance.log_det[..., None]
        values *= -0.5
        return values

    def _choose_linear(self) -> Callable[[Array], Array]:
        xp, linear = self.xp, self.linear
        if any_true(linear.intercept < -LARGEST_TERM):
            return self._around_best_class
        if any_true(xp.abs(linear.coef) @ xp.abs(linear.centre)[..., None] > LARGEST_TERM):
            return lambda rows: _apply(linear, as_columns(rows))
        intercept = linear.intercept[..., None] - linear.coef @ linear.centre[..., None]

        def uncentred(rows: Array) -> Array:
            values = product(linear.coef, as_float(rows).mT)
            values += intercept
            return values

        return uncentred

    def _around_best_class(self, rows: Array) -> Array:
        """With one class far off, the centre is far from all: score each row from its own class."""
        xp, model, columns = self.xp, self.gaussians, as_columns(rows)
        values = _apply(self.linear, columns)
        best = xp.argmax(values + model.log_prior[..., None], axis=-2)
        for k in np.unique(to_host(best)).tolist():
            linear = model.linear(model.around(k))
            if values.ndim == 2:
                near = np.flatnonzero(to_host(best) == k)
                put(values, near, _apply(linear, take(columns, near)))
            else:
                values = xp.where((best == k)[..., None, :], _apply(linear, columns), values)
        return values

    def _try_expanding(self, covariance: Diagonal) -> None:
        """Expand each (x − mean)² around the centre, so that all classes share two products."""
        xp, centred = self.xp, self.gaussians.centred
        offsets = centred.offsets + centred.low[..., None, :]
        slope, curve = offsets * covariance.precision, -0.5 * covariance.precision
        reach = xp.sum(slope * offsets, axis=-1)
        if any_true(reach > LARGEST_TERM):
            return
        intercept = -0.5 * (reach + covariance.log_det)[..., None]

        def expanded(rows: Array) -> Array:
            V = as_columns(rows) - centred.high[..., None]
            values = slope @ V
            V *= V
            values += curve @ V
            values += intercept
            return values

        self.log_likelihoods = expanded


def _apply(linear: Linear, columns: Array) -> Array:
    return product(linear.coef, columns - linear.centre[..., None]) + linear.intercept[..., None]


def refuse_infinity(rows: Host, numbers: Host, gaussians: Gaussians, names: Names) -> None:
    for row, column in np.argwhere(np.isinf(rows))[:1]:
        column = column if gaussians.columns is None else gaussians.columns[column]
        raise infinite_value(numbers[row], column, names)


def infinite_value(row: int, column: int, names: Names) -> DataError:
    column = column if names.positions is None else names.positions[column]
    return DataError(
        f"Column {names.column(column)!r} is infinite at row index {row}. "
        "Correct the value, or mark it as missing (NaN)."
    )


def _too_far(row: int) -> DataError:
    return DataError(
        f"The row at index {row} is so far from the classes that its distance overflows. "
        "Check its values and units."
    )


def over_rows(
    compute: Callable[[Array, Index], Array],
    gaussians: Gaussians,
    X: Array,
    out: Array | None = None,
    rows: Host | None = None,
) -> Array:
    """Write `compute` of each block of `rows` (default: all) into the same columns of `out`."""
    n = X.shape[-2] if rows is None else len(rows)
    dense = not (gaussians.shared or isinstance(gaussians.covariance, Diagonal))
    blocks = slices(n, rows_per_block(X, dense, gaussians.n_classes))
    if out is None:
        out = zeros((*X.shape[:-2], gaussians.n_classes, n), X)

    def work(block: slice) -> None:
        index = block if rows is None else rows[block]
        put(out, index, compute(X, index))

    each_block(work, blocks, X)
    return out


def probabilities(scores: Array) -> Array:
    xp = namespace(scores)
    if scores.shape[-2] == 2:
        with np.errstate(over="ignore"):
            against = xp.exp(scores[..., 0, :] - scores[..., 1, :])
        if not any_true(against == xp.inf):
            odds = xp.empty_like(scores)
            odds[..., 1, :] = second = 1 / (against + 1.0)
            odds[..., 0, :] = against * second
            return odds
    # The extra 1 keeps exp off its special case for 0, a branch that cannot be predicted.
    odds = xp.exp(scores - (xp.max(scores, axis=-2, keepdims=True) + 1))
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
