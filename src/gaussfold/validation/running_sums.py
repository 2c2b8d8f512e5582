"""Sums that accumulate part by part, in memory that grows only with the number of groups."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.data.labels import Labels, union
from gaussfold.validation.predictions import GroupedCells, Predictions, TableSums
from gaussfold.validation.ranking import Ranking, pairs_of, ranked_classes

_BINS = 2**19  # shared among the classes


@dataclass(frozen=True)
class RunningSums(TableSums):
    n: int
    is_weighted: bool
    confusion: Host
    losses: Host
    cells: GroupedCells | None
    rankings: tuple[Ranking, ...]

    @classmethod
    def of(cls, rows: Predictions) -> "RunningSums":
        K = len(rows.confusion)
        ranked = range(len(ranked_classes(K)))
        rankings = tuple(rows.ranking(at, max(_BINS // len(ranked), 1024)) for at in ranked)
        cells = rows.cells and _merged([rows.cells], K)
        return cls(rows.n, rows.is_weighted, rows.confusion, rows.losses, cells, rankings)

    def __add__(self, other: "RunningSums") -> "RunningSums":
        return RunningSums(
            self.n + other.n,
            self.is_weighted or other.is_weighted,
            self.confusion + other.confusion,
            self.losses + other.losses,
            self.cells and other.cells and _merged([self.cells, other.cells], len(self.confusion)),
            tuple(map(add, self.rankings, other.rankings)),
        )

    def ranking(self, position: int) -> Ranking:
        return self.rankings[position]

    def pairs(self) -> tuple[Host, Host]:
        wins, pairs = np.array([pairs_of(r.keys, r.members, r.others) for r in self.rankings]).T
        return wins, pairs


def _merged(parts: list[GroupedCells], K: int) -> GroupedCells:
    """With each cell once."""
    names = reduce(union, (part.groups.classes for part in parts))
    keys = [(p.groups.among(names).astype(np.int64) * K + p.true) * K + p.predicted for p in parts]
    distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
    weights = np.bincount(which, np.concatenate([part.weights for part in parts]))
    return GroupedCells(Labels(names, distinct // K**2), distinct // K % K, distinct % K, weights)
