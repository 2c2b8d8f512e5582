"""Rows in the order of a class's posterior, and the pairs that this puts right: the AUC."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    any_true,
    as_float,
    namespace,
    place,
    take,
    to_host,
)
from gaussfold.core.density.posterior import log_probabilities

_CERTAIN = -1e-300  # a log posterior above this has run out of digits


def ranked_classes(K: int) -> range:
    """Of two classes, the first's order is the second's reversed."""
    return range(K == 2, K)


def rank_keys(scores: Array) -> Array:
    """For the ranked classes, values in the order of their posteriors that never saturate."""
    xp = namespace(scores)
    if scores.shape[-2] == 2:
        return scores[..., 1:, :] - scores[..., :1, :]
    keys = log_probabilities(scores)
    if not any_true(certain := keys > _CERTAIN):
        return keys
    others = xp.where(certain, -xp.inf, keys)
    top = xp.max(others, axis=-2, keepdims=True)
    top = xp.where(xp.isfinite(top), top, 0.0)
    with np.errstate(divide="ignore"):
        log_odds = -top - xp.log(xp.sum(xp.exp(others - top), axis=-2, keepdims=True))
    return xp.where(certain, log_odds, keys)


def _as_integers(keys: Host) -> Host:
    """In the same order, less their last bit."""
    bits: Host = (keys + 0.0).view(np.int64)  # the sum makes −0 into 0
    bits ^= (bits >> 63) & np.iinfo(np.int64).max
    bits >>= 1
    return bits


def in_order(keys: Array, member: Host, weights: Host | None) -> tuple[Array, Array, Array]:
    """The keys (..., n) ascending, with each row's weight as a member and as another."""
    xp = namespace(keys)
    if isinstance(keys, np.ndarray):
        keys = _as_integers(keys)
        if weights is None:  # sorting keys that carry the label is far quicker than ranking rows
            keys <<= 1
            keys |= member
            keys.sort()
            members = keys & 1
            return keys >> 1, members, 1 - members
    order, unit = xp.argsort(keys, axis=-1, stable=False), 1.0 if weights is None else weights
    keys, members, others = (
        xp.take_along_axis(xp.broadcast_to(place(values, keys), keys.shape), order, axis=-1)
        for values in (keys, member * unit, ~member * unit)
    )
    return keys, members, others


def pairs_of(keys: Array, members: Array, others: Array) -> tuple[Array, Array]:
    """The weight of the pairs whose member has the higher key, with ties as half; and of all."""
    xp = namespace(keys)
    up_to = xp.cumulative_sum(others, axis=-1)
    below, total = up_to - others, xp.sum(others, axis=-1)
    if any_true(tied := keys[..., 1:] == keys[..., :-1]):
        first = np.insert(~to_host(tied), 0, True, axis=-1).ravel()
        run = np.cumsum(first) - 1
        below, up_to = (
            xp.reshape(take(xp.reshape(sums, (-1,)), np.flatnonzero(ends)[run]), keys.shape)
            for sums, ends in ((below, first), (up_to, np.roll(first, -1)))
        )
    return xp.vecdot(members, below + up_to) / 2, as_float(xp.sum(members, axis=-1, keepdims=True))[
        ..., 0
    ] * total


@dataclass(frozen=True)
class Ranking:
    """The weight of one class, and of the rest, at each rank key.

    It is exact until the values outnumber the bins. Then it forgets their last `shift` bits, as few
    as will do, which is the same whatever the order of the parts.
    """

    keys: Host  # ascending integers, in the order of the posteriors
    members: Host
    others: Host
    shift: int
    bins: int

    @classmethod
    def of(cls, keys: Host, member: Host, weights: Host | None, bins: int) -> "Ranking":
        return cls._binned(*in_order(keys, member, weights), 0, bins)

    @classmethod
    def _binned(cls, keys: Host, members: Host, others: Host, shift: int, bins: int) -> "Ranking":
        if not len(keys):
            return cls(keys, members, others, shift, bins)
        # Neighbours share a bin once the shift passes the highest bit in which they differ.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = 0
        if np.count_nonzero(differences) >= bins:
            more = min(int(np.partition(differences, -bins)[-bins]).bit_length(), 63)
        starts = np.flatnonzero(np.append(True, differences >> np.uint64(more) != 0))
        members, others = (
            np.add.reduceat(weights, starts, dtype=float) for weights in (members, others)
        )
        return cls(keys[starts] >> more, members, others, shift + more, bins)

    def __add__(self, other: "Ranking") -> "Ranking":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([one.keys >> (shift - one.shift) for one in (self, other)])
        order = np.argsort(keys, kind="stable")
        members = np.append(self.members, other.members)[order]
        others = np.append(self.others, other.others)[order]
        return self._binned(keys[order], members, others, shift, self.bins)

    def curve(self, reverse: bool) -> tuple[Host, Host]:
        """False and true positive rates; in `reverse`, those of the other class."""
        steps = (self.members, self.others) if reverse else (self.others[::-1], self.members[::-1])
        alarms, hits = (np.append(0, np.cumsum(weights)) for weights in steps)
        return ratio(alarms, alarms[-1]), ratio(hits, hits[-1])

    @property
    def error(self) -> float:
        """The most that the AUC can be off: a pair within a bin counts half, not 0 or 1."""
        pairs = ratio(self.members @ self.others, self.members.sum() * self.others.sum())
        return float(pairs / 2) if self.shift else 0.0


def ratio(above: Any, below: Any) -> Any:
    """NaN where there is nothing to divide by."""
    with np.errstate(all="ignore"):
        return np.true_divide(above, below)
