"""What any model knows of its training table."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.fit.extremes import Extreme
from gaussfold.data.dataset import Dataset
from gaussfold.data.features import Schema
from gaussfold.data.omissions import Omissions
from gaussfold.data.weights import WeightProfile, effective_size


@dataclass(frozen=True)
class Census:
    schema: Schema
    classes: Host
    rows: Host  # (K,): all zero if the parameters were given
    weight: Host  # (K,)
    omissions: Omissions
    profile: WeightProfile
    extremes: tuple[Extreme, ...] = ()
    fingerprint: int | None = None  # of the rows, for a model whose means are not simply theirs

    @classmethod
    def of(cls, data: Dataset) -> "Census":
        rows, weight = (data.sample.class_sums(weighted) for weighted in (False, True))
        profile = WeightProfile.of(data.sample, rows)
        return cls(data.features.schema, data.classes, rows, weight, data.omissions, profile)

    @property
    def n_rows(self) -> float:
        return float(self.rows.sum())

    @property
    def has_few_rows(self) -> bool:
        return bool(self.n_rows - np.count_nonzero(self.rows) < 2 * len(self.schema.numeric))

    @property
    def is_weighted(self) -> bool:
        return bool(self.n_rows and (self.rows != self.weight).any())

    @property
    def has_equal_weights(self) -> bool:
        return bool(
            effective_size(self.weight.sum(), self.profile.squares.sum()) > self.n_rows - 1e-6
        )
