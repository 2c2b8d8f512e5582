"""Test rows' distances at many points of the square, for the identity target and fixed shrinkage.

Each covariance is then a·W_k + b·W + c·I. On the eigenvectors of W the last two terms are diagonal,
and wide data needs only as many of those as it has rows. The results are those of `solve`, point
by point. Arrays are on the host.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gaussfold.core.array.backend import Host, block_length, slices
from gaussfold.core.array.linalg import invert_lower, log_determinant, sure_cholesky
from gaussfold.core.fit.count_rules import blend, count
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.subclasses import ClassRows

_SMALL = 24  # up to this size, an eigendecomposition for each class costs next to nothing


class Point(NamedTuple):
    pooling: float
    shrinkage: float  # above 0, and below 1 unless the pooling is 1


@dataclass(frozen=True)
class _Rotated:
    """On r eigenvectors of W, which span all the spread within the classes."""

    values: Host  # (r,)
    factor: Host  # (n, r): the training rows, whose scatter is W
    means: Host  # (K, r)
    tests: Host  # (r, m)
    outside: Host | None  # (K, m): what that leaves out of each squared distance


def _rotated(factor: Host, means: Host, tests: Host) -> _Rotated:
    n, p = factor.shape
    if p <= n:
        values, vectors = np.linalg.eigh(factor.T @ factor)
        return _Rotated(
            values.clip(0), factor @ vectors, means @ vectors, (tests @ vectors).T, None
        )
    values, vectors = np.linalg.eigh(factor @ factor.T)
    spanned = values >= 1e-11 * values[-1]
    values, vectors = values[spanned].clip(1e-300), vectors[:, spanned]
    to_axes = vectors / np.sqrt(values)
    centres, rows = (means @ factor.T) @ to_axes, (tests @ factor.T) @ to_axes
    outside = _squared_gaps(means, tests) - _squared_gaps(centres, rows)
    return _Rotated(values, vectors * np.sqrt(values), centres, rows.T, outside.clip(0))


def _squared_gaps(a: Host, b: Host) -> Host:
    gaps: Host = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T
    return gaps


def distances_at(points: Sequence[Point], rows: ClassRows, tests: Host) -> tuple[Host, Host]:
    """Squared distances (points, K, m) and log determinants (points, K) for tests (m, p).

    Points of one pooling are next to each other. Columns are on one scale, of about 1.
    """
    K, p = rows.n_classes, tests.shape[1]
    factor = rows.Z * np.sqrt(rows.weights)[:, None]
    space = _rotated(factor, rows.centres, tests)
    traces = rows.totals(np.vecdot(factor, factor)[None])[:, 0]
    counts = count(rows.sizes.astype(float), rows.class_weights, relative=True)
    distances, log_dets = np.empty((len(points), K, len(tests))), np.empty((len(points), K))
    poolings, shrinkages = np.array(points).T
    no = np.zeros(1, bool)
    for pooling in dict.fromkeys(poolings.tolist()):
        line = np.flatnonzero(poolings == pooling)
        recipe = blend(counts, np.full(1, float(p)), no, no, Settings(pooling, 0.5))
        variance = (recipe.own * traces + recipe.pooled * traces.sum()) / p
        # Where nothing varies within the classes, a separator's variance stands in.
        variance = np.where(variance > 1e-20, variance, 1 / len(factor))
        gamma = shrinkages[line, None]
        own, pooled = (np.broadcast_to(share, K) for share in (recipe.own, recipe.pooled))
        solved = _Line(space, rows, own, pooled, 1 - gamma, gamma * variance)
        found, log_det = solved.shared() if pooling == 1 else solved.by_class()
        if space.outside is not None:
            found += space.outside / solved.ridge[..., None]
        distances[line] = found
        log_dets[line] = log_det + (p - len(space.values)) * np.log(solved.ridge)
    return distances, log_dets


@dataclass(frozen=True)
class _Line:
    """At each of L shrinkages, the covariances kept·(own·W_k + pooled·W) + ridge·I."""

    space: _Rotated
    rows: ClassRows
    own: Host  # (K,)
    pooled: Host  # (K,)
    kept: Host  # (L, 1)
    ridge: Host  # (L, K)

    def shared(self) -> tuple[Host, Host]:
        space = self.space
        variances = self.kept * self.pooled[0] * space.values + self.ridge[:, :1]
        slopes = space.means / variances[:, None]
        distances = (-2 * slopes) @ space.tests
        distances += np.vecdot(slopes, space.means)[..., None]
        distances += ((1 / variances) @ space.tests**2)[:, None]
        return np.maximum(distances, 0, out=distances), np.log(variances).sum(1, keepdims=True)

    def by_class(self) -> tuple[Host, Host]:
        (r, m), (L, K), most = self.space.tests.shape, self.ridge.shape, self.rows.sizes.max()
        solve = self._by_woodbury if r > max(most, _SMALL) else self._by_eigenvectors
        distances, log_dets = np.empty((L, K, m)), np.empty((L, K))
        for some in slices(K, block_length(distances, r * max(m, r))):
            V = self.space.tests - self.space.means[some, :, None]
            found, log_det = solve(some, V)
            distances[:, some], log_dets[:, some] = found.swapaxes(0, 1), log_det.T
        return distances, log_dets

    def _factors(self, some: slice) -> list[Host]:
        ends, sizes = self.rows.sizes.cumsum()[some].tolist(), self.rows.sizes[some].tolist()
        return [self.space.factor[end - size : end] for end, size in zip(ends, sizes, strict=True)]

    def _by_eigenvectors(self, some: slice, V: Host) -> tuple[Host, Host]:
        scatters = np.array([F.T @ F for F in self._factors(some)]) * self.own[some, None, None]
        scatters += self.pooled[some, None, None] * np.diag(self.space.values)
        values, vectors = np.linalg.eigh(scatters)
        variances = self.kept * values.clip(0)[:, None] + self.ridge.T[some, :, None]
        Z = vectors.mT @ V
        return (1 / variances) @ np.square(Z, Z), np.log(variances).sum(axis=2)

    def _by_woodbury(self, some: slice, V: Host) -> tuple[Host, Host]:
        """For classes with fewer rows than there are axes."""
        factors = self._factors(some)
        F = np.zeros((len(factors), 1, max(1, *map(len, factors)), V.shape[1]))
        for padded, rows, own in zip(F, factors, self.own[some], strict=True):
            padded[0, : len(rows)] = rows * np.sqrt(own)
        base = self.kept * self.pooled[some, None, None] * self.space.values
        base += self.ridge.T[some, :, None]
        scaled = F * (self.kept / base)[:, :, None]
        inner = invert_lower(sure_cholesky(scaled @ F.mT + np.eye(F.shape[2])))
        Z = inner @ (scaled @ V[:, None])
        explained = np.einsum("klim,klim->klm", Z, Z) / np.maximum(self.kept, 1e-300)
        distances = (1 / base) @ (V * V) - explained
        return distances.clip(0), np.log(base).sum(axis=2) + log_determinant(inner)
