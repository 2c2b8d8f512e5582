"""Leave-one-out for diagonal covariances: each variance loses its own g·d²."""

from dataclasses import replace

from gaussfold.core.array.backend import Array, any_true, namespace, reciprocal
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.crossval.loo.removal import Deviances, LeftOut
from gaussfold.core.density.covariance import Diagonal
from gaussfold.core.density.likelihood import LARGEST_TERM, distances_of
from gaussfold.core.fit.diagnosis import number_of
from gaussfold.core.fit.solve import Solution

_HALVINGS = 5  # up to 63 shares above 1e-3 are multiplied, which cannot underflow


def sum_of_logs(shares: Array) -> Array:
    """Σ log over features. One log per product is many times cheaper than one per feature."""
    xp = namespace(shares)
    for _ in range(_HALVINGS):
        half, odd = divmod(shares.shape[-2], 2)
        if half:
            products = shares[..., :half, :] * shares[..., half + odd :, :]
            if odd:
                products[..., 0, :] *= shares[..., half, :]
            shares = products
    return xp.sum(xp.log(shares), axis=-2)


class DiagonalDowndate:
    """Naive Bayes, diagonal LDA and what lies between."""

    def __init__(self, solution: Solution) -> None:
        moments = solution.moments
        self.xp = namespace(moments.mean)
        self.regular = solution.diagnosis.regular
        self.spread, self.size = moments.spread, moments.weight[..., None]
        self.within = moments.pooled_scatter[..., 0, :]
        self.by_class = None
        if not moments.form.pooled:
            usable = self.regular[..., None, :] & (self.spread > 0)
            self.by_class = Diagonal(self.size * reciprocal(self.spread, usable))

    def __call__(self, rows: LeftOut) -> Deviances:
        if self.by_class is None:
            return self._shared(rows)
        xp, recipe = self.xp, rows.removal.blend
        c, K = rows.removal.code, recipe.own.shape[-1]
        squares = rows.d * rows.d
        if not any_true(recipe.pooled > 0):
            deviance = self._rescaled(self.by_class, rows, squares)
            deviance[..., c, :], remainder = self._downdated(rows, squares, c)
            return Deviances(deviance, remainder)
        remainder = xp.min(self._left(squares, rows.removal.g, self.within[..., None]), axis=-2)
        deviances, remainders = zip(
            *(self._downdated(rows, squares, k) for k in range(K)), strict=True
        )
        return Deviances(xp.stack(deviances, axis=-2), xp.minimum(remainder, remainders[c]))

    def _downdated(self, rows: LeftOut, squares: Array, k: int) -> tuple[Array, Array]:
        """The deviance from a class whose variances hold the row, and the least share left."""
        xp, removal = self.xp, rows.removal
        own, pooled, lost = (share[..., None, :] for share in removal.shares(k))
        variances = own * self.spread[..., k, :, None] + pooled * self.within[..., None]
        precision = reciprocal(variances, self.regular[..., None])
        left = squares * (-lost * precision)
        left += 1.0
        log_left = sum_of_logs(left)
        # No share is less than their product, which is usually all that needs to be known.
        least = xp.exp(log_left)
        if any_true(~(least > 0.5)):
            least = xp.min(left, axis=-2)
        own_class = k == removal.code
        ratios = (squares if own_class else rows.from_class(k) ** 2) / left
        same = precision.shape[-1] == 1
        distance = (precision.mT @ ratios)[..., 0, :] if same else column_dots(precision, ratios)
        distance = distance * removal.stretch**2 if own_class else distance
        return distance + log_left + Diagonal(precision.mT).log_det, least

    def _left(self, squares: Array, g: Array, spread: Array) -> Array:
        """The share of each feature's spread that the fold keeps."""
        return 1 - squares * (g[..., None, :] * reciprocal(spread, self.regular[..., None]))

    def _rescaled(self, by_class: Diagonal, rows: LeftOut, squares: Array) -> Array:
        """Deviances from the classes that do not hold the row, whose variances only rescale."""
        xp, gaps = self.xp, rows.gaps.mT
        slope = gaps * by_class.precision
        reach = xp.sum(slope * gaps, axis=-1, keepdims=True)
        if any_true(reach > LARGEST_TERM):
            distances = distances_of(replace(rows.model, covariance=by_class))(rows.columns.mT)
        else:
            distances = by_class.precision @ squares
            distances += (2 * slope) @ rows.d
            distances += reach
        scale = rows.removal.blend.own.mT * self.size
        distances /= scale
        distances += by_class.log_det[..., None] + number_of(self.regular)[..., None] * xp.log(
            scale
        )
        return distances

    def _shared(self, rows: LeftOut) -> Deviances:
        removal, d, gaps = rows.removal, rows.d, rows.gaps
        left = self._left(d * d, removal.g, self.within[..., None])
        precision = reciprocal(self.within, self.regular)[..., None] / left
        solved = d * precision
        distances = (2 * gaps).mT @ solved + (gaps * gaps).mT @ precision
        distances[..., removal.code, :] += (removal.stretch**2 - 1) * column_dots(solved, d)
        return Deviances(distances / removal.blend.pooled.mT, self.xp.min(left, axis=-2))
