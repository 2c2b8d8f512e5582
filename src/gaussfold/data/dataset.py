"""Training data, checked: features, encoded labels, weights, and which rows can be used."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host, take_rows
from gaussfold.core.density.posterior import infinite_value
from gaussfold.core.moments.sample import Sample, find_gaps
from gaussfold.core.moments.scatter import Form
from gaussfold.core.names import Names
from gaussfold.data.features import Features, Schema
from gaussfold.data.labels import Labels, as_vector, encode, refuse_measurements
from gaussfold.messages import DataError, mention

NOTHING_TO_SCORE = "No row can be scored: each lacks its label or a feature, or has weight 0."
_WORKING_COPIES = 6  # of the scatter, at the peak of a fit


@dataclass(frozen=True)
class Omissions:
    """How many rows were read, and how many of them lacked a label or a feature."""

    n_rows: int
    n_left_out: int
    n_unlabelled: int
    per_column: Host  # missing values in each input column

    def __add__(self, other: "Omissions") -> "Omissions":
        return Omissions(
            self.n_rows + other.n_rows,
            self.n_left_out + other.n_left_out,
            self.n_unlabelled + other.n_unlabelled,
            self.per_column + other.per_column,
        )


@dataclass(frozen=True)
class Dataset:
    features: Features
    labels: Labels
    sample: Sample  # its codes are -1 for rows that are not used
    omissions: Omissions
    is_screened: bool = False

    @property
    def classes(self) -> Host:
        return self.labels.classes

    def without(self, rows: Host) -> "Dataset":
        return replace(self, sample=self.sample.without(rows))

    def among(self, classes: Host) -> "Dataset":
        """The same rows, coded in a longer list of classes."""
        labels = Labels(classes, self.labels.among(classes))
        codes = np.where(self.sample.codes < 0, -1, labels.codes)
        return replace(
            self, labels=labels, sample=replace(self.sample, codes=codes, n_classes=len(classes))
        )

    def screened(self) -> "Dataset":
        """Leave out the rows with a missing number, and refuse an infinite one."""
        if self.is_screened:
            return self
        schema = self.features.schema
        gaps = find_gaps(self.sample.X)
        if gaps.infinite:
            raise infinite_value(*gaps.infinite, names_of(schema, self.classes))
        if not len(gaps.rows):
            return replace(self, is_screened=True)
        per_column = self.omissions.per_column.copy()
        per_column[schema.numeric] += gaps.per_column
        newly = np.count_nonzero(~_incomplete(self.features, self.labels)[gaps.rows])
        omissions = replace(
            self.omissions, n_left_out=self.omissions.n_left_out + int(newly), per_column=per_column
        )
        return replace(self.without(gaps.rows), omissions=omissions, is_screened=True)

    def compacted(self) -> "Dataset":
        """Only the numbers of the usable rows, as if no others had been given."""
        sample, rows = self.sample, np.flatnonzero(self.sample.codes >= 0)
        if len(rows) == len(sample.codes):
            return self
        X, codes = take_rows(sample.X, rows), sample.codes[rows]
        sample = Sample(
            X, codes, sample.n_classes, None if sample.weights is None else sample.weights[rows]
        )
        features = Features(self.features.schema, X)
        return replace(self, features=features, labels=Labels(self.classes, codes), sample=sample)


def names_of(schema: Schema, classes: Host) -> Names:
    positions = schema.numeric if 0 < len(schema.numeric) < schema.n_features else None
    return Names(schema.names, classes, positions)


def one_per_row(values: Any, n: int, name: str) -> Any:
    """Check that a series, array or list has one value for each of n rows."""
    if not hasattr(values, "dtype") or len(values.shape) != 1:
        values = as_vector(values)
        if values.ndim == 2 and values.shape[1] == 1:
            from sklearn.utils import column_or_1d

            values = column_or_1d(values, warn=name == "y")
    if len(values.shape) != 1:
        raise DataError(
            f"{name} should be a 1d array, one value a row; its shape is {values.shape}."
        )
    if values.shape[0] != n:
        raise DataError(
            f"X and {name} have inconsistent numbers of samples: "
            f"{n:,} and {values.shape[0]:,} rows."
        )
    return values


def read_labels(y: Any, n: int) -> Labels:
    if y is None:
        raise DataError("A classifier requires y to be passed, but the target y is None.")
    return encode(one_per_row(y, n, "y"))


def read_weights(sample_weight: Any, n: int) -> Host | None:
    if sample_weight is None:
        return None
    weights = as_vector(one_per_row(sample_weight, n, "sample_weight")).astype(float, copy=False)
    if n and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        value = mention.option("sample_weight", "nan", "nan") if np.isnan(weights[row]) else ""
        raise DataError(
            mention.option("sample_weight")
            + " is "
            + (value or str(weights[row]))
            + " at "
            + mention.row(row)
            + ". Weights are counts: make each a finite number of 0 or more."
        )
    return weights


def _incomplete(features: Features, labels: Labels) -> Host:
    incomplete: Host = labels.codes < 0
    for column in features.categories:
        incomplete |= column.codes < 0
    return incomplete


def dataset_of(features: Features, y: Any, sample_weight: Any, whole: bool = True) -> Dataset:
    """Missing numbers are not looked for yet. `whole` is False for one batch among several."""
    n = features.numbers.shape[0]
    labels = read_labels(y, n)
    refuse_measurements(labels.classes, *[n] * whole)
    weights = read_weights(sample_weight, n)
    incomplete = _incomplete(features, labels)
    unused = incomplete if weights is None else incomplete | (weights == 0)
    sample = Sample(features.numbers, labels.codes, len(labels.classes), weights)
    per_column = np.zeros(features.schema.n_features, np.int64)
    for position, column in zip(features.schema.categorical, features.categories, strict=True):
        per_column[position] = np.count_nonzero(column.codes < 0)
    n_left_out = int(np.count_nonzero(incomplete))
    n_unlabelled = int(np.count_nonzero(labels.codes < 0)) if n_left_out else 0
    omissions = Omissions(n, n_left_out, n_unlabelled, per_column)
    return Dataset(features, labels, sample.without(unused) if unused.any() else sample, omissions)


def refuse_if_too_large(n_numbers: float, what: str, remedy: str) -> None:
    if n_numbers < 2**27 or not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if 8 * n_numbers > memory:
        raise DataError(
            f"{what} would need about {8e-9 * n_numbers:,.0f} GB, and this computer has "
            f"{1e-9 * memory:,.0f} GB. " + remedy
        )


def refuse_large_model(sample: Sample, form: Form) -> None:
    n, p = sample.X.shape[-2:]
    K = sample.n_classes
    wide = n * p + form.groups(K) * n * n * _WORKING_COPIES
    size = wide if form.is_wide(n, p) else _WORKING_COPIES * form.size(K, p)
    what = f"Fitting this model to {n:,} rows of {p:,} features in {K:,} classes"
    diagonal = mention.option("model", "NaiveBayes or LDA(shrinkage=1)", "diagonal")
    refuse_if_too_large(size, what, "Use fewer features, or " + diagonal + ".")
