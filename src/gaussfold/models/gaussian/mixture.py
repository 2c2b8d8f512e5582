"""A fitted model whose classes are each a mixture of Gaussian subclasses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import Array, Host
from gaussfold.core.density.density import Density
from gaussfold.core.density.mixture import MixtureDensity, Subclasses
from gaussfold.core.fit.repairs import Repairs
from gaussfold.core.moments.sample import Sample
from gaussfold.data.dataset import Dataset
from gaussfold.data.features import Features, Schema
from gaussfold.data.labels import Labels
from gaussfold.data.omissions import Omissions
from gaussfold.data.weights import WeightProfile
from gaussfold.fitted.census import Census
from gaussfold.fitted.model import FittedModel, Measure
from gaussfold.fitted.options import Options
from gaussfold.fitted.record import Record, SavedRecord, checked_counts, checked_positions, expect
from gaussfold.models.gaussian.estimated import EstimatedGaussians, restored_estimate
from gaussfold.models.gaussian.fit import GaussianFit
from gaussfold.models.gaussian.options import GaussianOptions


@dataclass
class MixtureFit(FittedModel):
    census: Census
    options: Options
    parts: GaussianFit  # whose classes are the subclasses, numbered from 0
    owner: Host  # the class of each

    @cached_property
    def subclasses(self) -> Subclasses:
        return Subclasses(self.owner, self.parts.census.weight, len(self.census.classes))

    def density(self, features: Features) -> Density:
        return MixtureDensity(self.parts.density(features), self.subclasses)

    def measure(self, features: Features, what: Measure) -> Array:
        if what != "typicality":
            return super().measure(features, what)
        return self.subclasses.typicality(self.parts.measure(features, what))

    def validate(self) -> None:
        super().validate()
        self.parts.validate()

    @property
    def repairs(self) -> Repairs:
        return super().repairs | self.parts.repairs

    def record(self, disclose_rows: bool) -> Record:
        values, arrays = self.parts.record(disclose_rows)
        census = self.parts.census
        sizes = np.array([self.owner, census.rows, census.weight, census.profile.squares])
        return Record(values | {"subclasses": len(self.owner)}, arrays | {"subclasses": sizes})


def dataset_of(sample: Sample, schema: Schema) -> Dataset:
    """For a sample whose codes are its classes, and whose rows are all complete."""
    labels = Labels(np.arange(sample.n_classes), sample.codes)
    omissions = Omissions.none(len(sample.codes), schema.n_features)
    return Dataset(Features(schema, sample.X), labels, sample, omissions, is_screened=True)


def restored_parts(
    saved: SavedRecord, schema: Schema, options: GaussianOptions
) -> tuple[GaussianFit, Host]:
    """The subclasses' Gaussians and their classes."""
    sizes = checked_counts(saved.array, "subclasses", 4, saved.values["subclasses"])
    owner, whole = checked_positions(sizes[0], len(saved.census.classes)), saved.census
    covered = np.array_equal(np.unique(owner), np.flatnonzero(whole.rows))
    expect(covered and (sizes[1:] > 0).all(), "invalid subclasses")
    omissions = Omissions.none(int(whole.n_rows), schema.n_features)
    profile = WeightProfile(sizes[3], whole.profile.whole)
    census = Census(schema, np.arange(len(owner)), sizes[1], sizes[2], omissions, profile)
    parts = restored_estimate(replace(saved, census=census, options=options))
    return replace(parts, in_fold=True) if isinstance(parts, EstimatedGaussians) else parts, owner
