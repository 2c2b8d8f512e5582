"""Densities of rows with missing features: exactly those of the features that are there.

These work on the host, on one model without batch axes. Centred rows have zeros in the place
of missing values.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussfold.core.backend import Host, column_dots, slices
from gaussfold.core.covariance import Dense, Diagonal, LowRank, squared_lengths
from gaussfold.core.gaussians import Gaussians
from gaussfold.core.linalg import invert_lower, log_determinant, sure_cholesky

_GATHERED = 2**20  # numbers in the per-row matrices of one step


def _patterns(missing: Host) -> tuple[Host, Host]:
    """The distinct rows of a mask, and which of them each row is."""
    if missing.shape[1] <= 52:
        keys = missing @ 2.0 ** np.arange(missing.shape[1])
    else:
        packed = np.ascontiguousarray(np.packbits(missing, axis=1))
        keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    distinct, which = np.unique(keys, return_inverse=True)
    example = np.empty(len(distinct), np.intp)
    example[which] = np.arange(len(which))
    return missing[example], which


@dataclass(frozen=True)
class _Holes:
    """Some rows that each lack h features."""

    rows: Host  # (m,)
    patterns: Host  # (distinct, h): the missing columns
    which: Host  # (m,): each row's pattern

    @cached_property
    def columns(self) -> Host:
        return self.patterns.take(self.which, axis=0)

    def fill(self, V: Host, pull: Host, precision: Host) -> tuple[Host, Host]:
        """Write the conditional means into the holes of V (rows, p), given `pull` = V·Σ⁻¹.

        Return each row's whitener of its block of the precision, and that block's log determinant.
        """
        blocks = precision[self.patterns[:, :, None], self.patterns[:, None, :]]
        whitener = invert_lower(sure_cholesky(blocks))
        log_det = log_determinant(whitener).take(self.which)
        whitener = whitener if len(whitener) == 1 else whitener.take(self.which, axis=0)
        at = self.rows[:, None] * V.shape[1] + self.columns
        whitened = np.einsum("...ij,...j->...i", whitener, pull.take(at))
        V.put(at, -np.einsum("...ij,...i->...j", whitener, whitened))
        return whitener, log_det


def _holes(missing: Host) -> list[_Holes]:
    """Rows grouped by how many features they lack, so that their patterns factor as one batch."""
    patterns, which = _patterns(missing)
    sizes = patterns.sum(axis=1)
    size_of_row, found = sizes.take(which), []
    for h in np.unique(sizes[sizes > 0]).tolist():
        alike, rows = sizes == h, np.flatnonzero(size_of_row == h)
        columns = np.nonzero(patterns[alike])[1].reshape(-1, h)
        local = (np.cumsum(alike) - 1).take(which[rows])
        if len(columns) == 1 or len(rows) * h * h <= _GATHERED:
            found.append(_Holes(rows, columns, local))
            continue
        order = np.argsort(local)
        for some in slices(len(rows), max(_GATHERED // h**2, 1)):
            chosen = local[order[some]]
            found.append(
                _Holes(rows[order[some]], columns[chosen[0] : chosen[-1] + 1], chosen - chosen[0])
            )
    return found


class Marginals:
    """Computes, per class and row, the squared distance and the log determinant."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        covariance = gaussians.covariance
        if isinstance(covariance, Dense):
            self.precisions = covariance.whitener.mT @ covariance.whitener

    def __call__(self, rows: Host, relative: bool) -> tuple[Host, Host, Host]:
        """Distances and log determinants, both (K, m), and how many features each row has.

        If `relative`, the distances may lack a constant per row.
        """
        model = self.gaussians
        covariance = model.covariance
        absent = np.isnan(rows)
        missing, gaps = absent & covariance.kept, np.flatnonzero(absent)
        n_features = covariance.kept.sum() - np.count_nonzero(missing, axis=1)

        def centred(high: Host, low: Host) -> Host:
            V = np.subtract(rows, high, order="C")
            if model.needs_low_digits:
                V -= low
            V.put(gaps, 0.0)
            return V

        holes = _holes(missing) if isinstance(covariance, Dense) else []
        if isinstance(covariance, Dense) and model.shared:
            low = model.centred.low * model.needs_low_digits
            return *self._shared(centred(model.centred.high, low), low, holes, relative), n_features
        distances, log_dets = np.empty((2, model.n_classes, len(rows)))
        for k in range(model.n_classes):
            V, group = centred(model.mean[k], model.mean_low[k]), 0 if model.shared else k
            if isinstance(covariance, Dense):
                distances[k], log_dets[k] = self._dense(V, holes, group)
            elif isinstance(covariance, Diagonal):
                distances[k], log_dets[k] = _diagonal(covariance, V.T, missing, group)
            else:
                distances[k], log_dets[k] = _low_rank(covariance, V.T, missing, group)
        return distances, log_dets, n_features

    def _dense(self, V: Host, holes: list[_Holes], group: int) -> tuple[Host, Host]:
        # The marginal distance is the full one at the conditional means of what is missing.
        covariance, precision = self.gaussians.covariance, self.precisions[group]
        pull, log_det = V @ precision, np.full(len(V), covariance.log_det[group])
        for some in holes:
            log_det[some.rows] += some.fill(V, pull, precision)[1]
        return squared_lengths(covariance, V.T, group), log_det

    def _shared(self, V: Host, low: Host, holes: list[_Holes], relative: bool) -> tuple[Host, Host]:
        """As `_dense`, but filling each row once, around the centre, for all the classes."""
        model, precision = self.gaussians, self.precisions[0]
        offsets = (model.mean - model.centred.high) + (model.mean_low - low)
        coef, pull = precision @ offsets.T, V @ precision
        lost, log_det = (
            np.zeros((len(V), len(offsets))),
            np.full(len(V), model.covariance.log_det[0]),
        )
        for some in holes:
            whitener, extra = some.fill(V, pull, precision)
            unseen = whitener @ coef.take(some.columns, axis=0)
            lost[some.rows] = column_dots(unseen, unseen)
            log_det[some.rows] += extra
        distances = (-2 * coef.T) @ V.T + (column_dots(coef, offsets.T)[:, None] - lost.T)
        if not relative:
            distances = np.maximum(distances + squared_lengths(model.covariance, V.T), 0)
        return distances, log_det


def _diagonal(covariance: Diagonal, V: Host, missing: Host, group: int) -> tuple[Host, Host]:
    precision = covariance.precision[group]
    log_precision = np.log(np.where(precision > 0, precision, 1.0))
    return squared_lengths(covariance, V, group), (
        missing.astype(float) @ log_precision
    ) - log_precision.sum()


def _low_rank(covariance: LowRank, V: Host, missing: Host, group: int) -> tuple[Host, Host]:
    distances, log_dets = np.empty((2, V.shape[1]))
    one = slice(group, group + 1)
    patterns, which = _patterns(missing)
    for number, pattern in enumerate(patterns):
        base = Diagonal(covariance.base.precision[one] * ~pattern)
        reach = covariance.reach[one] * ~pattern
        observed = LowRank.of(base, covariance.factor, covariance.loading[one], reach)
        alike = which == number
        distances[alike] = squared_lengths(observed, V[:, alike])
        log_dets[alike] = observed.log_det[0]
    return distances, log_dets
