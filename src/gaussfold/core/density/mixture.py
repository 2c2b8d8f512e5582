"""Densities of classes that are each a mixture of subclasses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import Array, Host, Index, place, to_host
from gaussfold.core.density.density import Density


@dataclass(frozen=True)
class Subclasses:
    """J subclasses in the order of their classes. A class may have none."""

    owner: Host  # (J,): the class of each
    weight: Host  # (J,), positive
    n_classes: int

    @cached_property
    def shares(self) -> Host:
        """(J,): of each subclass in its class."""
        shares: Host = self.weight / np.bincount(self.owner, self.weight)[self.owner]
        return shares

    @cached_property
    def _slots(self) -> Host:
        """(most to a class, K): each class's subclasses, then J where it has no more."""
        J = len(self.owner)
        rank = np.arange(J) - np.searchsorted(self.owner, self.owner)
        slots = np.full((rank.max() + 1, self.n_classes), J)
        slots[rank, self.owner] = np.arange(J)
        return slots

    def by_class(self, values: Host, blank: float) -> Host:
        """From (..., J, m) to (..., most to a class, K, m)."""
        if self._slots.size == len(self.owner):
            return values.take(self._slots, axis=-2)
        padding = np.full((*values.shape[:-2], 1, values.shape[-1]), blank)
        return np.concatenate([values, padding], axis=-2).take(self._slots, axis=-2)

    def typicality(self, in_subclasses: Array) -> Array:
        """That in the subclass where it is highest, which errs on the side of typical."""
        return place(self.by_class(to_host(in_subclasses), 0.0).max(axis=0), in_subclasses)

    def mixed(self, log_densities: Host) -> Host:
        """From the subclasses' (..., J, m) to the classes' (..., K, m)."""
        terms = self.by_class(log_densities + np.log(self.shares)[:, None], -np.inf)
        top = np.maximum(terms.max(axis=-3), -1e300)
        terms -= top[..., None, :, :]
        with np.errstate(divide="ignore"):
            total: Host = np.log(np.exp(terms, terms).sum(axis=-3)) + top
        return total


class MixtureDensity(Density):
    def __init__(self, parts: Density, subclasses: Subclasses) -> None:
        self.parts, self.subclasses, self.n_classes = parts, subclasses, subclasses.n_classes

    def block_rows(self, X: Array, n_results: int) -> int:
        return self.parts.block_rows(X, max(n_results, self.parts.n_classes))

    def log_likelihoods(self, X: Array, index: Index) -> Array:
        return place(self.subclasses.mixed(to_host(self.parts.log_likelihoods(X, index))), X)

    def log_densities(self, X: Array, index: Index) -> Array:
        return place(self.subclasses.mixed(to_host(self.parts.log_densities(X, index))), X)

    def distances(self, X: Array, index: Index) -> Array:
        """To the nearest subclass."""
        each = self.subclasses.by_class(to_host(self.parts.distances(X, index)), np.inf)
        return place(each.min(axis=0), X)

    def typicality(self, X: Array, index: Index) -> Array:
        return self.subclasses.typicality(self.parts.typicality(X, index))
