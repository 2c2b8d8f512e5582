"""One model of `Auto`'s library, and how it is fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.fit.missing import expected_moments
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.subclasses import ClassRows, assigned, k_means, subclass_sample
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.sample import Sample
from gaussfold.core.moments.scatter import Form
from gaussfold.data.features import Schema
from gaussfold.models.auto.views import UNFILLED
from gaussfold.models.gaussian.estimated import EstimatedGaussians, estimate
from gaussfold.models.gaussian.mixture import dataset_of
from gaussfold.models.gaussian.options import GaussianOptions
from gaussfold.models.gaussian.statistics import statistics_with

DOF = 5.0  # of every member's Student's t


class Recipe(NamedTuple):
    view: str
    n_features: int  # those that separate the classes best by themselves
    n_subclasses: int
    pooling: float
    shrinkage: float

    @property
    def options(self) -> GaussianOptions:
        return GaussianOptions(
            pooling=self.pooling, shrinkage=self.shrinkage, target="identity", weighting="relative"
        )


def by_separation(weight: Host, means: Host, within: Host) -> Host:
    """The columns in the order of their F statistics."""
    between = weight @ (means - weight @ means / weight.sum()) ** 2
    share = between / (between + within + 1e-12 * weight.sum())
    return np.argsort(-share.round(10), kind="stable")


def expected(recipes: Sequence[Recipe], sample: Sample) -> list[EstimatedGaussians]:
    """Fits to rows with gaps. A few steps of EM, at the middle of the square, serve them all."""
    middle = Settings(0.3, 0.02, identity=True, relative=True)
    moments = expected_moments(sample, middle, tolerance=0.02, most_steps=8).moments
    data = dataset_of(sample, Schema(sample.X.shape[1]))
    return [
        EstimatedGaussians(statistics_with(data, moments.reduced(options.form)), options, True)
        for options in (recipe.options for recipe in recipes)
    ]


def fitted(recipe: Recipe, sample: Sample, searched: Host) -> tuple[Host, EstimatedGaussians, Host]:
    """The columns that it uses, the Gaussians of its subclasses, and the class of each of those.

    Every class has rows. Subclasses are found among those that were `searched`.
    """
    n, p = sample.X.shape
    columns, owner = np.arange(p), np.arange(sample.n_classes)
    if recipe.view == UNFILLED:
        return columns, expected([recipe], sample)[0], owner
    if recipe.n_features < p:
        moments = accumulate(sample, Form(pooled=True, diagonal=True))
        order = by_separation(moments.weight, moments.mean, moments.spread[0])
        columns = np.sort(order[: recipe.n_features])
        sample = replace(sample, X=sample.X.take(columns, axis=1))
    if recipe.n_subclasses > 1:
        rows = ClassRows.of(sample.without(np.delete(np.arange(n), searched)))
        label = subclass_sample if len(searched) == n else assigned
        sample, owner = label(sample, rows, k_means(rows, recipe.n_subclasses))
    return columns, estimate(dataset_of(sample, Schema(len(columns))), recipe.options, True), owner
