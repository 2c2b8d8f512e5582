"""The share that categorical columns have in naive Bayes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, Index, place
from gaussfold.core.density.gaussian_density import GaussianDensity
from gaussfold.core.moments.categories import level_scores
from gaussfold.data.features import Features
from gaussfold.data.labels import positions_in
from gaussfold.messages import Notice, listing


@dataclass(frozen=True)
class LevelCounts:
    """The weight of each class at each level of a categorical column."""

    levels: Host  # (L,), sorted
    table: Host  # (K, L)

    def widened(self, class_positions: Host, n_classes: int, levels: Host) -> "LevelCounts":
        table = np.zeros((n_classes, len(levels)))
        table[np.ix_(class_positions, positions_in(levels, self.levels))] = self.table
        return LevelCounts(levels, table)

    def draw(self, codes: Host, laplace: float, random: np.random.Generator) -> Host:
        """A level for a row of class `codes[i]`, for each i."""
        seen = np.flatnonzero(self.table.any(axis=0))
        below = np.exp(level_scores(self.table, seen, laplace, 1.0)).cumsum(axis=1)
        return self.levels[seen[(random.random((len(codes), 1)) > below[codes, :-1]).sum(axis=1)]]


class WithCategories(GaussianDensity):
    """The density of the numbers, times the frequencies of some rows' levels."""

    def __init__(self, numbers: GaussianDensity, of_levels: Callable[[Index], Any]) -> None:
        super().__init__(numbers.gaussians, numbers.names)
        self.of_levels = of_levels

    def log_likelihoods(self, X: Array, index: Index) -> Array:
        return super().log_likelihoods(X, index) + place(self.of_levels(index), X)

    def log_densities(self, X: Array, index: Index) -> Array:
        return super().log_densities(X, index) + place(self.of_levels(index), X)


def unseen_levels(categories: Sequence[LevelCounts], features: Features) -> Iterator[Notice]:
    for at, column, counts in zip(
        features.schema.categorical, features.categories, categories, strict=True
    ):
        seen = set(counts.levels[np.any(counts.table, axis=0)].tolist())
        if unseen := [level for level in column.classes.tolist() if level not in seen]:
            name = features.schema.name(at)
            message = (
                f"Column {name!r} has {listing(unseen)}, unseen in training: treated as missing."
            )
            yield Notice("unseen_level", message, (name,))
