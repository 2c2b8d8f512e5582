"""Densities of rows with missing features: exactly those of the features that are there.

These work on the host, on one model without batch axes. Vectors are columns, with zeros in the
place of missing values.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gaussfold.core.backend import Host, column_dots, slices
from gaussfold.core.covariance import Dense, Diagonal, LowRank, squared_lengths
from gaussfold.core.gaussians import Gaussians
from gaussfold.core.linalg import invert_lower, log_determinant, sure_cholesky

_GATHERED = 2**20  # numbers in the per-row matrices of one step


def _patterns(missing: Host) -> tuple[Host, Host]:
    """The distinct rows of a mask, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return missing[first], which


@dataclass(frozen=True)
class _Holes:
    """Rows that lack the same number h of features, with the precision's h × h block factored."""

    rows: Host  # (m,)
    columns: Host  # (m, h)
    whitener: Host  # (m, h, h), or (1, h, h) if all have one pattern
    log_det: Host  # (m,), of the precision's block

    def fill(self, V: Host, pull: Host) -> None:
        """Write the conditional means into V's holes, given `pull` = Σ⁻¹V."""
        at = (self.columns, self.rows[:, None])
        V[at] = -(self.whitener.mT @ (self.whitener @ pull[at][..., None]))[..., 0]


def _holes(precision: Host, missing: Host) -> Iterator[_Holes]:
    number = missing.sum(axis=1)
    for h in np.unique(number[number > 0]):
        alike = np.flatnonzero(number == h)
        patterns, which = _patterns(missing[alike])
        columns = np.nonzero(patterns)[1].reshape(-1, h)
        order = np.argsort(which, kind="stable")
        step = len(alike) if len(patterns) == 1 else max(_GATHERED // h**2, 1)
        for some in slices(len(alike), step):
            chosen = which[order[some]]
            needed = columns[chosen[0] : chosen[-1] + 1]
            blocks = precision[needed[:, :, None], needed[:, None, :]]
            whitener = invert_lower(sure_cholesky(blocks))
            local = chosen - chosen[0]
            each = whitener if len(whitener) == 1 else whitener[local]
            yield _Holes(
                alike[order[some]], columns[chosen], each, log_determinant(whitener)[local]
            )


class Marginals:
    """Computes, per class and row, the squared distance and the log determinant."""

    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians
        covariance = gaussians.covariance
        if isinstance(covariance, Dense):
            self.precisions = covariance.whitener.mT @ covariance.whitener

    def __call__(self, rows: Host) -> tuple[Host, Host, Host]:
        """Distances and log determinants, both (K, m), and how many features each row has."""
        model = self.gaussians
        covariance = model.covariance
        absent = np.isnan(rows)
        missing = absent & covariance.kept
        distances, log_dets = np.empty((2, model.n_classes, len(rows)))
        if isinstance(covariance, Dense) and model.shared:
            self._shared(rows, absent, missing, distances, log_dets)
        else:
            for k in range(model.n_classes):
                V = np.where(absent, 0.0, (rows - model.mean[k]) - model.mean_low[k]).T
                group = 0 if model.shared else k
                if isinstance(covariance, Dense):
                    distances[k], log_dets[k] = self._dense(V, missing, group)
                elif isinstance(covariance, Diagonal):
                    distances[k], log_dets[k] = _diagonal(covariance, V, missing, group)
                else:
                    distances[k], log_dets[k] = _low_rank(covariance, V, missing, group)
        return distances, log_dets, covariance.kept.sum() - missing.sum(axis=1)

    def _dense(self, V: Host, missing: Host, group: int) -> tuple[Host, Host]:
        # The marginal distance is the full one at the conditional means of what is missing.
        covariance = self.gaussians.covariance
        pull = self.precisions[group] @ V
        log_det = np.full(V.shape[1], covariance.log_det[group])
        for holes in _holes(self.precisions[group], missing):
            holes.fill(V, pull)
            log_det[holes.rows] += holes.log_det
        return squared_lengths(covariance, V, group), log_det

    def _shared(
        self, rows: Host, absent: Host, missing: Host, distances: Host, log_dets: Host
    ) -> None:
        """As `_dense`, but filling each row once, around the centre, for all the classes."""
        model = self.gaussians
        centred = model.centred
        offsets = (model.mean - centred.high) + (model.mean_low - centred.low)
        coef = self.precisions[0] @ offsets.T
        V = np.where(absent, 0.0, (rows - centred.high) - centred.low).T
        pull = self.precisions[0] @ V
        distances[:] = column_dots(coef, offsets.T)[:, None]
        log_dets[:] = model.covariance.log_det[0]
        for holes in _holes(self.precisions[0], missing):
            holes.fill(V, pull)
            lost = holes.whitener @ coef[holes.columns]
            distances[:, holes.rows] -= column_dots(lost, lost).T
            log_dets[:, holes.rows] += holes.log_det
        distances += squared_lengths(model.covariance, V) - 2 * coef.T @ V
        np.maximum(distances, 0, out=distances)


def _diagonal(covariance: Diagonal, V: Host, missing: Host, group: int) -> tuple[Host, Host]:
    precision = covariance.precision[group]
    log_precision = np.log(np.where(precision > 0, precision, 1.0))
    return squared_lengths(covariance, V, group), -(~missing @ log_precision)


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
