"""Subclasses within each class: k-means by repeated splitting, and then EM.

Nothing is random, so neither a seed nor the order of the rows matters. All classes are worked at
once, on the host. Arrays by row are (m, n): a row against the m subclasses of its own class.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.moments.sample import Sample, rows_by_number

ROWS_TO_SPLIT = 5  # a class gets at most one subclass for this many rows
_FEWEST_ROWS = 2.5  # a smaller subclass is given up: its mean would be little but a training row
_LLOYD_STEPS = 2  # after each round of splits
_MOST_EM_STEPS = 100
_EM_GAIN = 0.05  # in log likelihood per fitted mean: a tenth of what each gains from noise alone


@dataclass(frozen=True)
class ClassRows:
    """Usable rows in the order of their classes, each less its class's mean."""

    Z: Host  # (n, p)
    codes: Host  # (n,)
    weights: Host  # (n,)
    index: Host  # (n,): where each was in the sample
    centres: Host  # (K, p): the class means

    @classmethod
    def of(cls, sample: Sample) -> "ClassRows":
        """The sample's X is a NumPy array of floats."""
        index = np.argsort(sample.codes, kind="stable")[np.count_nonzero(sample.codes < 0) :]
        weights = np.ones(len(index)) if sample.weights is None else sample.weights[index]
        centres = np.zeros((sample.n_classes, sample.X.shape[1]))
        rows = cls(sample.X[index], sample.codes[index], weights, index, centres)
        centres += rows.sums(weights[None])[:, 0] / np.maximum(rows.class_weights, 1e-300)[:, None]
        np.subtract(rows.Z, centres.repeat(rows.sizes, axis=0), rows.Z)
        return rows

    @property
    def n_classes(self) -> int:
        return len(self.centres)

    def on_columns(self, columns: Host) -> "ClassRows":
        return replace(self, Z=self.Z[:, columns], centres=self.centres[:, columns])

    @cached_property
    def spans(self) -> list[tuple[int, slice]]:
        edges = np.searchsorted(self.codes, np.arange(self.n_classes + 1)).tolist()
        return [(k, slice(a, b)) for k, (a, b) in enumerate(pairwise(edges)) if b > a]

    @cached_property
    def _starts(self) -> Host:
        return np.array([span.start for _, span in self.spans])

    @cached_property
    def sizes(self) -> Host:
        return np.bincount(self.codes, minlength=self.n_classes)

    @cached_property
    def class_weights(self) -> Host:
        return np.bincount(self.codes, self.weights, self.n_classes)

    def by_row(self, values: Host) -> Host:
        """From (K, m) to (m, n)."""
        return values.T.repeat(self.sizes, axis=1)

    def products(self, vectors: Host) -> Host:
        """Of each row with its class's vectors (K, m, p)."""
        return np.concatenate([vectors[k].dot(self.Z[span].T) for k, span in self.spans], axis=1)

    def totals(self, values: Host) -> Host:
        """From (m, n) to (K, m)."""
        found: Host = np.add.reduceat(values, self._starts, axis=1, dtype=float).T
        if len(found) == self.n_classes:
            return found
        out = np.zeros((self.n_classes, len(values)))
        out[self.sizes > 0] = found
        return out

    def sums(self, values: Host) -> Host:
        """(K, m, p): of the rows times `values`."""
        out = np.zeros((self.n_classes, len(values), self.Z.shape[1]))
        for k, span in self.spans:
            out[k] = values[:, span].dot(self.Z[span])
        return out

    def means(self, membership: Host) -> tuple[Host, Host]:
        """Each subclass's mean (K, m, p) and weight (K, m)."""
        mass = membership * self.weights
        weight = self.totals(mass)
        return self.sums(mass) / np.maximum(weight, 1e-300)[..., None], weight

    def viable(self, membership: Host) -> Host:
        """(K, m): the subclasses that have rows enough, or are the largest of their class."""
        rows = self.totals(membership)
        enough: Host = rows >= np.minimum(_FEWEST_ROWS, rows.max(axis=1, keepdims=True))
        return enough


def _members(labels: Host, m: int) -> Host:
    members: Host = labels == np.arange(m)[:, None]
    return members


def _nearest(rows: ClassRows, members: Host, steps: int) -> Host:
    """Lloyd's steps."""
    for _ in range(steps):
        centres = rows.means(members)[0]
        halves = np.where(rows.viable(members), np.vecdot(centres, centres) / 2, np.inf)
        labels = (rows.products(centres) - rows.by_row(halves)).argmax(axis=0)
        members = _members(labels, len(members))
    return members


def _split(rows: ClassRows, members: Host, wanted: Host, lengths: Host) -> Host:
    """Cut each class's widest subclasses across their longest axes, toward `wanted` in all."""
    centres, weight = rows.means(members)
    mass, m = members * rows.weights, len(members)
    from_centre = lengths - 2 * rows.products(centres) + rows.by_row(np.vecdot(centres, centres))
    from_centre *= members
    axes = -centres
    for k, span in rows.spans:  # the power method starts at the farthest row
        axes[k] += rows.Z[span][from_centre[:, span].argmax(axis=1)]
    for last in (False, False, True):
        axes /= np.sqrt(np.maximum(np.vecdot(axes, axes), 1e-300))[..., None]
        along = rows.products(axes) - rows.by_row(np.vecdot(axes, centres))
        axes = axes if last else rows.sums(mass * along)
    spread = rows.totals(mass * along**2)
    spread *= spread > 1e-9 * weight
    place = np.argsort(np.argsort(-spread, axis=1, kind="stable"), axis=1)
    spare = wanted - np.count_nonzero(weight, axis=1)
    leaving = members & (along > 1e-9) & rows.by_row((place < spare[:, None]) & (spread > 0))
    moved = np.zeros((min(m, max(spare.max(), 0)), len(lengths)), bool)
    old, row = leaving.nonzero()
    moved[place[rows.codes[row], old], row] = True
    return np.concatenate([members & ~leaving, moved])


def k_means(rows: ClassRows, count: int, start: Host | None = None) -> Host:
    """(m, n): whether each row is in each of up to `count` subclasses of its class.

    Columns are on one scale, of about 1. `start` is an earlier result, of fewer subclasses.
    """
    members = np.ones((1, len(rows.codes)), bool) if start is None else start
    wanted, lengths = np.clip(rows.sizes // ROWS_TO_SPLIT, 1, count), np.vecdot(rows.Z, rows.Z)
    while len(members) < wanted.max():
        before, members = len(members), _split(rows, members, wanted, lengths)
        members = _nearest(rows, members, _LLOYD_STEPS)
        if len(members) == before:
            break
    while (rows.by_row(~rows.viable(members)) & members).any():
        members = _nearest(rows, members, 1)
    return members


def subclass_sample(sample: Sample, rows: ClassRows, members: Host) -> tuple[Sample, Host]:
    """The sample with its subclasses for classes, and the class of each of those."""
    used = rows.totals(members) > 0
    codes = np.full(len(sample.codes), -1, np.int32)
    codes[rows.index] = (used.cumsum() - 1).reshape(used.shape)[rows.codes, members.argmax(axis=0)]
    return replace(sample, codes=codes, n_classes=int(used.sum())), used.nonzero()[0]


def assigned(sample: Sample, rows: ClassRows, members: Host) -> tuple[Sample, Host]:
    """As `subclass_sample` for a sample that `rows` were drawn from, by the nearest means."""
    offsets, weight = rows.means(members)
    codes, owner = np.full(len(sample.codes), -1, np.int32), (weight > 0).nonzero()[0]
    for k, index in enumerate(rows_by_number(sample.codes, sample.n_classes)):
        if len(index):
            centres = offsets[k, weight[k] > 0] + rows.centres[k]
            nearness = sample.X.take(index, axis=0) @ centres.T - np.vecdot(centres, centres) / 2
            codes[index] = nearness.argmax(axis=1) + np.searchsorted(owner, k)
    sample, used = replace(sample, codes=codes, n_classes=len(owner)).without_empty_classes()
    return sample, owner[used]


def soften(
    rows: ClassRows, members: Host, size: float, regularised: Callable[[Host], Host]
) -> Host:
    """EM under one shared covariance: each row's share (m, n) in each subclass of its class.

    The rows are worth `size` rows. `regularised` gives the covariance from their own.
    """
    p, shares, likelihood = rows.Z.shape[1], members.astype(float), -np.inf
    scatter, total = (rows.Z.T * rows.weights) @ rows.Z, rows.weights.sum()
    for _ in range(_MOST_EM_STEPS):
        means, weight = rows.means(shares)
        flat = means.reshape(-1, p)
        between = between_subclasses(flat, weight.ravel(), size)
        covariance = regularised((scatter - between.T @ between) / total)
        precision = np.linalg.inv(covariance)
        slopes = (flat @ precision).reshape(means.shape)
        log_weight = np.log(np.maximum(weight, 1e-300) / total)
        constants = np.where(rows.viable(shares), log_weight, -np.inf)
        shares = rows.products(slopes) + rows.by_row(constants - np.vecdot(slopes, means) / 2)
        top = shares.max(axis=0)
        sums = np.exp(np.subtract(shares, top, shares), shares).sum(axis=0)
        shares /= sums
        fit = rows.weights @ (np.log(sums) + top) - np.vdot(precision, scatter) / 2
        before, likelihood = likelihood, fit / total - np.linalg.slogdet(covariance)[1] / 2
        if abs(likelihood - before) * size < _EM_GAIN * means.size:
            break
    return shares


def between_subclasses(offsets: Host, weight: Host, size: float) -> Host:
    """Rows whose scatter the subclass means take out of the classes'.

    One row's worth is left in, or subclasses that split on a dummy would leave it no variance.
    """
    between: Host = offsets * np.sqrt(weight * (1 - 1 / size))[:, None]
    return between
