"""Per-class weight, mean and centred scatter: all that any model needs, and how they combine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaussfold.core.backend import (
    Array,
    Host,
    any_true,
    as_float,
    batch_size,
    block_length,
    namespace,
    place,
    reciprocal,
    slices,
    take,
    zeros,
)
from gaussfold.core.kernels import gram, subtract_from
from gaussfold.core.linalg import diagonal

# A subtraction that leaves less than this share of a sum has lost digits that a refit would keep.
_LEAST_REMAINDER = 1 / 32
# Up to this many features a p × p matrix is cheap, however few the rows.
_ALWAYS_DENSE = 128


@dataclass(frozen=True)
class Form:
    """Which part of the scatter a model needs."""

    pooled: bool  # one scatter for all classes
    diagonal: bool  # no products between features

    @classmethod
    def at(cls, pooling: float, shrinkage: object) -> "Form":
        return cls(pooled=pooling == 1, diagonal=shrinkage == 1)

    def groups(self, n_classes: int) -> int:
        return 1 if self.pooled else n_classes

    def is_wide(self, n_rows: int, n_features: int) -> bool:
        return not self.diagonal and n_features > max(n_rows, _ALWAYS_DENSE)

    def size(self, n_classes: int, n_features: int) -> int:
        """How many numbers the dense moments hold."""
        per_group = n_features if self.diagonal else n_features**2
        return self.groups(n_classes) * per_group + 2 * n_classes * n_features


@dataclass(frozen=True)
class Factor:
    """Scatters held as rows: group g's is FᵀF over the rows that it owns."""

    rows: Array  # (..., r, p)
    owner: Host  # (r,)
    groups: int

    def membership(self) -> Array:
        return place(1.0 * (self.owner == np.arange(self.groups)[:, None]), self.rows)

    def column_blocks(self) -> list[slice]:
        width = len(self.owner) * batch_size(self.rows, 2)
        return slices(self.rows.shape[-1], block_length(self.rows, width, least=1024))

    def diagonal(self) -> Array:
        members = self.membership()
        parts = [members @ self.rows[..., block] ** 2 for block in self.column_blocks()]
        return namespace(self.rows).concat(parts, axis=-1)

    def gram(self, column_weights: Array) -> Array:
        """F·diag(weights)·Fᵀ, which is r × r."""
        root = namespace(self.rows).sqrt(column_weights)[..., None, :]
        scaled = (self.rows[..., block] * root[..., block] for block in self.column_blocks())
        return sum(part @ part.mT for part in scaled)

    def dense(self) -> Array:
        owned = (take(self.rows, np.flatnonzero(self.owner == g), -2) for g in range(self.groups))
        return namespace(self.rows).stack([rows.mT @ rows for rows in owned], axis=-3)


@dataclass(frozen=True)
class Moments:
    """Moments of K classes in p features, under any leading batch axes.

    Each mean is the sum of two numbers, `mean` and the much smaller `mean_low`, so that large
    offsets cost no digits. The scatter has one group when pooled, else K.
    """

    form: Form
    rows: Array  # (..., K): how many rows had weight
    weight: Array  # (..., K)
    mean: Array  # (..., K, p)
    mean_low: Array  # (..., K, p)
    scatter: Array | Factor  # (..., G, p) if diagonal, else (..., G, p, p) or a Factor
    rounding: Array  # (p,): the relative precision of the input

    @cached_property
    def spread(self) -> Array:
        """The scatter's diagonal, (..., G, p)."""
        if isinstance(self.scatter, Factor):
            return self.scatter.diagonal()
        return self.scatter if self.form.diagonal else diagonal(self.scatter)

    @cached_property
    def pooled_scatter(self) -> Array:
        """The dense scatter summed over groups, which keep an axis of length 1."""
        scatter = self.dense().scatter
        axis = -2 if self.form.diagonal else -3
        if self.form.pooled:
            return scatter
        return namespace(scatter).sum(scatter, axis=axis, keepdims=True)

    def dense(self) -> "Moments":
        if isinstance(self.scatter, Factor):
            return replace(self, scatter=self.scatter.dense())
        return self

    def mapped(self, change: Callable[[Array], Array]) -> "Moments":
        """Apply `change` to each array that has batch axes."""
        scatter = self.scatter
        if isinstance(scatter, Factor):
            scatter = replace(scatter, rows=change(scatter.rows))
        else:
            scatter = change(scatter)
        rows, weight, mean, low = map(change, (self.rows, self.weight, self.mean, self.mean_low))
        return Moments(self.form, rows, weight, mean, low, scatter, place(self.rounding, mean))

    def select_columns(self, columns: Host) -> "Moments":
        scatter = self.scatter
        if isinstance(scatter, Factor):
            scatter = replace(scatter, rows=take(scatter.rows, columns))
        else:
            scatter = take(scatter, columns)
            scatter = scatter if self.form.diagonal else take(scatter, columns, -2)
        mean, low, rounding = (take(a, columns) for a in (self.mean, self.mean_low, self.rounding))
        return Moments(self.form, self.rows, self.weight, mean, low, scatter, rounding)

    def among_classes(self, positions: Host, n_classes: int) -> "Moments":
        """The same moments in a longer list of classes, where ours stand at `positions`."""
        if n_classes == len(positions):
            return self
        xp = namespace(self.mean)
        source = np.full(n_classes, len(positions))
        source[positions] = np.arange(len(positions))

        def widened(array: Array, axis: int) -> Array:
            empty = xp.zeros_like(take(array, slice(0, 1), axis))
            return take(xp.concat([array, empty], axis=axis), source, axis)

        scatter = self.scatter
        if isinstance(scatter, Factor) and not self.form.pooled:
            scatter = Factor(scatter.rows, positions[scatter.owner], n_classes)
        elif not self.form.pooled:
            scatter = widened(scatter, -2 if self.form.diagonal else -3)
        rows, weight = widened(self.rows, -1), widened(self.weight, -1)
        mean, low = widened(self.mean, -2), widened(self.mean_low, -2)
        return Moments(self.form, rows, weight, mean, low, scatter, self.rounding)

    def reduced(self, form: Form) -> "Moments":
        """Keep only what a model of `form` needs."""
        xp = namespace(self.mean)
        scatter = self.spread if form.diagonal else self.scatter
        if form.pooled and isinstance(scatter, Factor):
            scatter = Factor(scatter.rows, np.zeros_like(scatter.owner), 1)
        elif form.pooled:
            scatter = xp.sum(scatter, axis=-2 if form.diagonal else -3, keepdims=True)
        return replace(self, form=form, scatter=scatter)


def split_sum(origin: Array, offset: Array) -> tuple[Array, Array]:
    """origin + offset as its rounded value and the exact remainder (Knuth's two-sum)."""
    high = origin + offset
    moved = high - origin
    return high, (origin - (high - moved)) + (offset - moved)


def _offsets(mean: Array, mean_low: Array, share: Array) -> tuple[Array, Array, Array]:
    """The weighted centre of the class means as (origin, rest), and each mean's offset from it."""
    xp = namespace(mean)
    # Work around the heaviest class, so that equal means have offsets of exactly zero.
    heaviest = xp.argmax(share, axis=-1, keepdims=True) == place(np.arange(share.shape[-1]), share)
    pick = as_float(heaviest)[..., None, :]
    origin, origin_low = pick @ mean, pick @ mean_low
    offsets = (mean - origin) + (mean_low - origin_low)
    shift = share[..., None, :] @ offsets
    return origin, origin_low + shift, offsets - shift


def centre_of(mean: Array, mean_low: Array, share: Array) -> tuple[Array, Array, Array]:
    """As `_offsets`, with the centre as (high, low)."""
    origin, rest, offsets = _offsets(mean, mean_low, share)
    return *split_sum(origin[..., 0, :], rest[..., 0, :]), offsets


def between_rows(moments: Moments) -> Array:
    """Rows (..., K, p) whose scatter is the between-class scatter."""
    xp = namespace(moments.mean)
    share = moments.weight / xp.sum(moments.weight, axis=-1, keepdims=True)
    return _offsets(moments.mean, moments.mean_low, share)[2] * xp.sqrt(moments.weight)[..., None]


def scatter_of(rows: Array, form: Form) -> Array:
    """The scatter of one row per class, (..., K, p), in the layout of `form`."""
    xp = namespace(rows)
    if form.diagonal:
        return xp.sum(rows * rows, axis=-2, keepdims=True) if form.pooled else rows * rows
    if form.pooled:
        return gram(rows.mT)[..., None, :, :]
    return rows[..., :, None] * rows[..., None, :]


def _mean_gap(a: Moments, b: Moments) -> Array:
    return (b.mean - a.mean) + (b.mean_low - a.mean_low)


def merge(a: Moments, b: Moments) -> Moments:
    """The moments of both sets of rows (Chan, Golub and LeVeque's update)."""
    xp = namespace(a.mean)
    weight = a.weight + b.weight
    inverse = reciprocal(weight, weight > 0)
    gap = _mean_gap(a, b)
    # Step from the heavier side's mean, which is exact when the other side is empty.
    from_a = (a.weight >= b.weight)[..., None]
    step = xp.where(from_a, b.weight[..., None], -a.weight[..., None]) * inverse[..., None] * gap
    mean, low = split_sum(
        xp.where(from_a, a.mean, b.mean), xp.where(from_a, a.mean_low, b.mean_low) + step
    )
    link = gap * xp.sqrt(a.weight * inverse * b.weight)[..., None]
    scatter = _stacked_factors(a, b, link)
    if scatter is None:
        scatter = scatter_of(link, a.form)
        scatter += a.dense().scatter
        scatter += b.dense().scatter
    rounding = xp.maximum(a.rounding, b.rounding)
    return Moments(a.form, a.rows + b.rows, weight, mean, low, scatter, rounding)


def merge_all(parts: Moments) -> Moments:
    """The moments of all members along the first batch axis together. They must be dense."""
    xp, form = namespace(parts.mean), parts.form
    weight = xp.sum(parts.weight, axis=0)
    by_class = xp.moveaxis(parts.weight, 0, -1)
    share = by_class * reciprocal(weight, weight > 0)[..., None]
    mean, low, offsets = centre_of(
        xp.moveaxis(parts.mean, 0, -2), xp.moveaxis(parts.mean_low, 0, -2), share
    )
    links = offsets * xp.sqrt(by_class)[..., None]  # (..., K, members, p)
    if form.pooled:
        links = xp.reshape(links, (*links.shape[:-3], 1, -1, links.shape[-1]))
    scatter = xp.sum(links * links, axis=-2) if form.diagonal else gram(links.mT)
    scatter += xp.sum(parts.scatter, axis=0)
    return Moments(form, xp.sum(parts.rows, axis=0), weight, mean, low, scatter, parts.rounding)


def _stacked_factors(a: Moments, b: Moments, link: Array) -> Factor | None:
    if not (isinstance(a.scatter, Factor) and isinstance(b.scatter, Factor)):
        return None
    xp = namespace(link)
    in_both = (a.rows > 0) & (b.rows > 0)
    linked = np.flatnonzero([any_true(in_both[..., k]) for k in range(link.shape[-2])])
    owner = np.concatenate([a.scatter.owner, b.scatter.owner, linked * (not a.form.pooled)])
    if not a.form.is_wide(len(owner), link.shape[-1]):
        return None
    rows = xp.concat([a.scatter.rows, b.scatter.rows, take(link, linked, -2)], axis=-2)
    return Factor(rows, owner, a.scatter.groups)


def subtract(total: Moments, part: Moments) -> tuple[Moments, Array]:
    """The moments of the rows that are not in `part`, and where that lost too many digits.

    `total` must be dense. `part` may have more batch axes; the mask has the batch's shape.
    """
    xp = namespace(total.mean)
    rows = total.rows - part.rows
    left = rows > 0
    weight = xp.where(left, total.weight - part.weight, 0.0)
    ratio = part.weight * reciprocal(weight, weight > 0)
    gap = _mean_gap(total, part)
    mean, low = split_sum(total.mean, total.mean_low - ratio[..., None] * gap)
    link = gap * xp.sqrt(total.weight * ratio)[..., None]
    scatter = scatter_of(link, total.form)
    scatter += part.dense().scatter
    scatter = subtract_from(total.scatter, scatter)
    rest = Moments(total.form, rows, weight, mean, low, scatter, total.rounding)

    cancelled = xp.any(rest.spread < _LEAST_REMAINDER * total.spread, axis=-1)
    light = left & (weight < _LEAST_REMAINDER * total.weight)
    return rest, xp.any(cancelled, axis=-1) | xp.any(light, axis=-1)


def stack(members: Sequence[Moments]) -> Moments:
    """Join moments along a new first batch axis."""
    if len(members) == 1:
        return members[0].mapped(lambda array: array[None, ...])
    first = members[0]
    fields = [(m.rows, m.weight, m.mean, m.mean_low, m.dense().scatter) for m in members]
    rows, weight, mean, low, scatter = map(namespace(first.mean).stack, zip(*fields, strict=True))
    return Moments(first.form, rows, weight, mean, low, scatter, first.rounding)


def no_scatter(form: Form, mean: Array) -> Array:
    """A zero scatter that broadcasts against moments with means like these."""
    return zeros((1, 1) if form.diagonal else (1, 1, 1), mean)
