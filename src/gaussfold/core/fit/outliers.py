"""Rows that lie apart from the bulk of their class, however many of them lie together.

Concentration steps from the class medians find the closest three quarters of each class, as in
Rousseeuw and Van Driessen's (1999) minimum covariance determinant. Then rows rejoin for as long as
they are typical of those already in. Arrays are on the host.
"""

from dataclasses import replace

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.array.linalg import with_diagonal
from gaussfold.core.density.covariance import squared_lengths
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.solve import solve
from gaussfold.core.fit.spectral import Point, distances_at
from gaussfold.core.fit.subclasses import ClassRows
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.sample import Sample, rows_by_number
from gaussfold.core.moments.scatter import MatrixScatter

_BULK = 0.75
_RARITY, _DEVIATIONS = 0.001, 3.09  # the same tail, of a Gaussian
_SHRINKAGE = 0.5  # with under three rows to a feature
_MOST_STEPS = 20
_FEWEST_ROWS = 5  # a smaller class has no bulk to lie apart from


def _quantile(values: Host, weights: Host | None, share: float) -> Host:
    return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")


def _steps(X: Host) -> Host:
    """The usual gap between each column's distinct values, which is 1 for a dummy."""
    gaps = np.diff(np.sort(X, axis=0), axis=0)
    gaps[~(gaps > 0)] = np.inf
    n_gaps = np.isfinite(gaps).sum(axis=0)
    middle = np.take_along_axis(np.sort(gaps, axis=0), np.maximum(n_gaps - 1, 0)[None] // 2, 0)[0]
    return np.where(n_gaps > 0, middle, 1.0)


class _Bulk:
    """Distances from a Gaussian fit to some of the rows."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        X, (n, self.p) = sample.X.copy(), sample.X.shape
        self.classes = [r for r in rows_by_number(sample.codes, sample.n_classes) if len(r)]
        # Otherwise a dummy would be constant in the bulk, and its rarer value an outlier.
        self.least_variance, missing = _steps(X) ** 2 / 4, np.isnan(X)
        for rows in self.classes:
            in_order = np.sort(X[rows], axis=0)
            middle = np.maximum(len(rows) - missing[rows].sum(axis=0) - 1, 0) // 2
            X[rows] -= np.take_along_axis(in_order, middle[None], 0)
        X[missing] = 0.0
        scale = np.sqrt(np.median(X * X, axis=0) / 0.455 + self.least_variance)
        self.least_variance /= scale**2
        self.sample = replace(sample, X=np.clip(X / scale, -1e50, 1e50))
        self.few = _BULK * n - len(self.classes) < 3 * self.p
        enough = _BULK * min(map(len, self.classes)) >= max(4 * self.p, 20)
        pooling = 0.0 if settings.pooling < 0.5 and enough else 1.0
        self.settings = Settings(pooling, 0.0, relative=True, lenient=True)

    def weights(self, rows: Host) -> Host | None:
        return None if self.sample.weights is None else self.sample.weights[rows]

    def distances(self, inside: Host) -> Host:
        """Of each row from its own class."""
        if self.few:
            return self._with_few_rows(inside)
        sample, form = self.sample, self.settings.form
        moments = accumulate(sample.without(~inside), form)
        weight = moments.weight.sum(keepdims=True) if form.pooled else moments.weight
        floor = np.maximum(weight[:, None] * self.least_variance, 1e-9 * moments.spread)
        scatter = MatrixScatter(with_diagonal(moments.scatter.values, floor))
        gaussians = solve(replace(moments, scatter=scatter), self.settings).gaussians
        out = np.empty(len(inside))
        for rows in self.classes:
            k = int(sample.codes[rows[0]])
            V = gaussians.less_mean(sample.X[rows].T, k)
            out[rows] = squared_lengths(gaussians.covariance, V, 0 if form.pooled else k)
        return out

    def _with_few_rows(self, inside: Host) -> Host:
        """Under shrinkage, and each row without itself: the fit leans far toward its own rows."""
        sample, codes = replace(self.sample, weights=None), self.sample.codes
        rows = ClassRows.of(sample.without(~inside))
        distances = distances_at([Point(1.0, _SHRINKAGE)], rows, sample.X)[0][0]
        own, sizes = distances[codes, np.arange(len(codes))], rows.sizes[codes]
        stretch = sizes / np.maximum(sizes - 1, 1)
        leverage = (1 - _SHRINKAGE) / (inside.sum() - len(self.classes)) * stretch * own
        left_out: Host = stretch**2 * own / np.maximum(1 - leverage, 1e-12)
        return np.where(inside, left_out, own)

    def closest(self, distances: Host) -> Host:
        inside = np.ones(len(distances), bool)
        for rows in self.classes:
            if len(rows) >= _FEWEST_ROWS:
                edge = _quantile(distances[rows], self.weights(rows), _BULK)
                inside[rows] = distances[rows] <= edge * (1 + 1e-9)
        return inside

    def typical(self, distances: Host, inside: Host) -> Host:
        """Within Hotelling's limit for a new row, or within the spread of the distances."""
        from scipy.special import chdtri, fdtri

        p, form, typical = self.p, self.settings.form, self.closest(distances)
        for rows in [np.arange(len(inside))] if form.pooled else self.classes:
            roots, weights = np.cbrt(distances[rows]), self.weights(rows)
            middle = _quantile(roots, weights, 0.5)
            spread = 1.4826 * _quantile(np.abs(roots - middle), weights, 0.5)
            n_means = len(self.classes) if form.pooled else 1
            dof = max(int(inside[rows].sum()) - n_means, 1)
            left = max(dof - p + 1, 1)
            limit = p * (dof + 2 * n_means) / left * fdtri(p, left, 1 - _RARITY)
            limit = chdtri(p, _RARITY) if self.few else limit
            # A trimmed covariance is too small, by as much as the median distance is too large.
            limit *= max(middle**3 / chdtri(p, 0.5), 1.0)
            typical[rows] |= distances[rows] <= max(limit, (middle + _DEVIATIONS * spread) ** 3)
        return typical


def find_outliers(sample: Sample, settings: Settings) -> Host:
    """(n,) Booleans. Every row is usable, and X is a NumPy array of floats, perhaps with gaps."""
    if len(sample.codes) < _FEWEST_ROWS or sample.class_sums(False).max() < _FEWEST_ROWS:
        return np.zeros(len(sample.codes), bool)
    bulk = _Bulk(sample, settings)
    inside = bulk.closest(np.vecdot(bulk.sample.X, bulk.sample.X))
    for _ in range(_MOST_STEPS):
        distances = bulk.distances(inside)
        before, inside = inside, bulk.closest(distances)
        if np.count_nonzero(inside != before) <= len(inside) // 1000:
            break
    for _ in range(_MOST_STEPS):
        before, inside = inside, inside | bulk.typical(distances, inside)
        if np.count_nonzero(inside != before) <= len(inside) // 10_000:
            break
        distances = bulk.distances(inside)
    return ~inside
