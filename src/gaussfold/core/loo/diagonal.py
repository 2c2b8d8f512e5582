"""Leave-one-out for diagonal covariances: each variance loses its own g·d²."""

from dataclasses import replace

from gaussfold.core.backend import (
    Array,
    any_true,
    column_dots,
    namespace,
    reciprocal,
    slices,
    zeros,
)
from gaussfold.core.covariance import Diagonal
from gaussfold.core.diagnosis import number_of
from gaussfold.core.loo.removal import LeftOut, Terms
from gaussfold.core.posterior import Scorer
from gaussfold.core.settings import Names
from gaussfold.core.solve import Solution

_FACTORS = 64  # so many shares above 1e-3 can be multiplied without underflow


def sum_of_logs(shares: Array) -> Array:
    """Σ log over features. One log per product is many times cheaper than one per feature."""
    xp = namespace(shares)
    panels = slices(shares.shape[-2], _FACTORS)
    return sum(xp.log(xp.prod(shares[..., panel, :], axis=-2)) for panel in panels)


class DiagonalDowndate:
    """Naive Bayes, diagonal LDA and what lies between."""

    def __init__(self, solution: Solution) -> None:
        moments = solution.moments
        self.xp = namespace(moments.mean)
        self.regular = solution.diagnosis.regular
        self.spread, self.size = moments.spread, moments.weight[..., None]
        self.within = moments.pooled_scatter[..., 0, :]
        self.shared = moments.form.pooled
        if not self.shared:
            usable = self.regular[..., None, :] & (self.spread > 0)
            covariance = Diagonal(self.size * reciprocal(self.spread, usable))
            self.by_class = Scorer(replace(solution.full_rank, covariance=covariance), Names())

    def __call__(self, rows: LeftOut) -> Terms:
        if self.shared:
            return self._shared(rows)
        xp, recipe = self.xp, rows.removal.blend
        c, K = rows.removal.code, recipe.own.shape[-1]
        squares = rows.d * rows.d
        if any_true(recipe.pooled > 0):
            deviance = zeros((*squares.shape[:-2], K, squares.shape[-1]), squares)
            remainder = xp.min(self._left(squares, rows.removal.g, self.within[..., None]), axis=-2)
            changed = range(K)
        else:
            deviance, remainder, changed = self._unchanged(rows), None, range(c, c + 1)
        for k in changed:
            own, pooled, lost = (share[..., None, :] for share in rows.removal.shares(k))
            variances = own * self.spread[..., k, :, None] + pooled * self.within[..., None]
            precision = reciprocal(variances, self.regular[..., None])
            if k == c:
                distances = squares * precision
                left = distances * -lost
            else:
                distances = rows.from_class(k) ** 2 * precision
                left = squares * (-lost * precision)
            left += 1.0
            distances /= left
            distance = xp.sum(distances, axis=-2) * (rows.removal.stretch**2 if k == c else 1.0)
            deviance[..., k, :] = distance + sum_of_logs(left) + Diagonal(precision.mT).log_det
            if k == c:
                least = xp.min(left, axis=-2)
                remainder = least if remainder is None else xp.minimum(remainder, least)
        return Terms(deviance, remainder)

    def _left(self, squares: Array, g: Array, spread: Array) -> Array:
        """The share of each feature's spread that the fold keeps."""
        return 1 - squares * (g[..., None, :] * reciprocal(spread, self.regular[..., None]))

    def _unchanged(self, rows: LeftOut) -> Array:
        """Deviances from the classes that do not hold the row, whose variances only rescale."""
        log_det = self.by_class.gaussians.covariance.log_det[..., None]
        scale = rows.removal.blend.own.mT * self.size
        deviance = self.by_class.log_likelihoods(rows.columns.mT)
        deviance *= -2 / scale
        p = number_of(self.regular)[..., None]
        deviance += log_det * (1 - 1 / scale) + p * self.xp.log(scale)
        return deviance

    def _shared(self, rows: LeftOut) -> Terms:
        removal, d, gaps = rows.removal, rows.d, rows.gaps
        left = self._left(d * d, removal.g, self.within[..., None])
        precision = reciprocal(self.within, self.regular)[..., None] / left
        solved = d * precision
        distances = (2 * gaps).mT @ solved + (gaps * gaps).mT @ precision
        distances[..., removal.code, :] += (removal.stretch**2 - 1) * column_dots(solved, d)
        return Terms(distances / removal.blend.pooled.mT, self.xp.min(left, axis=-2))
