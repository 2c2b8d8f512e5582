"""Leave-one-out without shrinkage: Sherman–Morrison and the determinant lemma."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    any_true,
    as_float,
    at_least,
    namespace,
    place,
    zeros,
)
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.array.linalg import with_diagonal
from gaussfold.core.crossval.loo.removal import Deviances, LeftOut
from gaussfold.core.density.covariance import Dense
from gaussfold.core.density.likelihood import RowFormula, distances_of
from gaussfold.core.fit.diagnosis import number_of
from gaussfold.core.fit.solve import Solution


def shared_distances(
    q: Array, t: Array, gap: Array, own: Array, g: Array, stretch: Array
) -> tuple[Array, Array]:
    """Distances under W − g·ddᵀ, less what the classes have in common, and 1 − leverage.

    In the metric W⁻¹: q = ⟨d, d⟩ is (..., m), and with δ = mean_c − mean_k, t = ⟨δ, d⟩ and
    gap = ⟨δ, δ⟩ are (..., K, m). `own` is 1 at the row's own class, where δ = 0.
    """
    remainder = 1 - g * q
    distances = g[..., None, :] * t
    distances += 2.0
    distances *= t
    distances += own * ((stretch * stretch - 1) * q)[..., None, :]
    distances /= remainder[..., None, :]
    distances += gap
    return distances, remainder


class SharedRankOne:
    """LDA."""

    def __init__(self, solution: Solution) -> None:
        self.within = Dense(solution.diagnosis.pooled_whitener)

    def __call__(self, rows: LeftOut) -> Deviances:
        removal = rows.removal
        z, gaps = self.within.whiten(rows.d), self.within.whiten(rows.gaps)
        own = place(1.0 * (np.arange(gaps.shape[-1]) == removal.code)[:, None], z)
        gap = column_dots(gaps, gaps)[..., None]
        distances, remainder = shared_distances(
            column_dots(z, z), gaps.mT @ z, gap, own, removal.g, removal.stretch
        )
        distances /= removal.blend.pooled.mT
        return Deviances(distances, remainder)


class ClassRankOne:
    """QDA, and any mixture of a class's scatter with the pooled one."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.xp = namespace(solution.moments.mean)
        self.p = number_of(solution.diagnosis.regular)

    def __call__(self, rows: LeftOut) -> Deviances:
        xp, removal = self.xp, rows.removal
        c, recipe = removal.code, removal.blend
        mixed = [k for k in range(recipe.pooled.shape[-1]) if any_true(recipe.pooled[..., k] > 0)]
        if len(mixed) < recipe.pooled.shape[-1]:
            deviance, remainder = self._unmixed(rows)
        else:
            deviance = zeros((*rows.d.shape[:-2], len(mixed), rows.d.shape[-1]), rows.d)
        if c in mixed:
            remainder = xp.ones_like(deviance[..., 0, :])
        for k in mixed:
            deviance[..., k, :], left = self._mixed(rows, k)
            remainder = xp.minimum(remainder, left)
        return Deviances(deviance, remainder)

    @cached_property
    def _by_class(self) -> tuple[RowFormula, Array]:
        """The distances and log determinants of each W_k / n_k."""
        solution = self.solution
        root = self.xp.sqrt(solution.moments.weight)[..., None, None]
        covariance = Dense(solution.diagnosis.class_whiteners * root)
        return distances_of(replace(solution.full_rank, covariance=covariance)), covariance.log_det

    def _unmixed(self, rows: LeftOut) -> tuple[Array, Array]:
        xp, removal = self.xp, rows.removal
        c, size = removal.code, self.solution.moments.weight[..., None]
        distances, log_det = self._by_class
        deviance = distances(rows.columns.mT)
        remainder = 1 - removal.g / size[..., c, :] * deviance[..., c, :]
        deviance[..., c, :] *= removal.stretch**2 / remainder
        scale = removal.blend.own.mT * size
        deviance /= scale
        deviance += log_det[..., None] + self.p[..., None] * xp.log(scale)
        deviance[..., c, :] += xp.log(remainder)
        return deviance, remainder

    @cached_property
    def _pencil(self) -> tuple[Array, Array]:
        """For each class, a basis in which W is the identity and W_k is diagonal."""
        diagnosis = self.solution.diagnosis
        whitener: Array = diagnosis.pooled_whitener
        share = whitener @ self.solution.moments.scatter.values @ whitener.mT
        values, vectors = self.xp.linalg.eigh(
            with_diagonal(share, as_float(~diagnosis.regular)[..., None, :])
        )
        return at_least(values, 0.0), vectors.mT @ whitener

    def _mixed(self, rows: LeftOut, k: int) -> tuple[Array, Array]:
        xp, removal = self.xp, rows.removal
        values, basis = self._pencil[0][..., k, :, None], self._pencil[1][..., k, :, :]
        own, pooled, lost = removal.shares(k)
        variances = own[..., None, :] * values + pooled[..., None, :]
        d = basis @ rows.d
        own_class = k == removal.code
        v = d * removal.stretch[..., None, :] if own_class else d + basis @ rows.gaps[..., k, None]
        solved = d / variances
        remainder = 1 - lost * column_dots(solved, d)
        distance = column_dots(v / variances, v) + lost * column_dots(solved, v) ** 2 / remainder
        log_det = xp.sum(xp.log(variances), axis=-2) + xp.log(remainder)
        log_det = log_det - (values.shape[-2] - self.p) * xp.log(own + pooled)
        log_det = log_det + Dense(self.solution.diagnosis.pooled_whitener).log_det
        if own_class:
            remainder = xp.minimum(remainder, 1 - removal.g * column_dots(d, d))
        # Eigenvalues are good to 1e-16 of the largest, which is too coarse for a variance near 0.
        resolved = variances[..., 0, :] > 1e-6 * own
        return distance + log_det, xp.where(resolved, remainder, 0.0)
