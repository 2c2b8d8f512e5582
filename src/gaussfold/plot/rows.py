"""The rows that a figure shows, read as the models read them, and thinned if they are many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gaussfold.core.backend import Host, take_rows, to_host
from gaussfold.core.notices import DataError, counted, listing
from gaussfold.core.sample import Sample
from gaussfold.estimators.base import GaussianClassifier
from gaussfold.estimators.dataset import Dataset, Omissions, dataset_of
from gaussfold.estimators.features import Features, Layout, first_features
from gaussfold.estimators.fitted import Fitted
from gaussfold.estimators.labels import Labels, positions_in
from gaussfold.estimators.options import is_count
from gaussfold.estimators.partitions import refuse_partitioned
from gaussfold.estimators.tally import tally_of

MOST_POINTS = 5000
_LEAST_OF_A_CLASS = 30


def fitted_of(model: Any) -> Fitted:
    if not isinstance(model, GaussianClassifier):
        raise DataError(
            f"model must be a fitted gaussfold model such as LDA, not a {type(model).__name__}. "
            "For a result, give its .model."
        )
    return model._solved


def require_plane(layout: Layout, figure: str) -> None:
    """Refuse anything but two numeric features."""
    names = layout.numeric_names()
    if len(names) != 2:
        remedy = "densities" if len(names) < 2 else "pairs or canonical_scores"
        raise DataError(
            f"{figure} needs two numeric features, and has {len(names):,}"
            f"{f' ({listing(names)})' if names else ''}. Choose two, or use {remedy}."
        )


def position_of(feature: str | int, names: Sequence[str]) -> int:
    """Among the numeric features, by name or by number."""
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if is_count(feature, least=0) and int(feature) < len(names):
        return int(feature)
    raise DataError(f"There is no numeric feature {feature!r}. Choose from {listing(names)}.")


def by_separation(model: GaussianClassifier) -> list[int]:
    """The numeric features, with those first whose class means are most deviations apart."""
    means, priors = to_host(model.means_), to_host(model.priors_)
    means = means[priors > 0]
    between = priors[priors > 0] @ (means - priors[priors > 0] @ means) ** 2
    within = priors @ np.nan_to_num(to_host(model.variances_))
    ratio = np.divide(between, within, out=np.zeros_like(within), where=within > 0)
    return list(np.argsort(-ratio, kind="stable").tolist())


@dataclass(frozen=True)
class Rows:
    features: Features
    codes: Host  # the position in `classes`, or -1 for a row that lacks its label or a feature
    classes: list[Any]  # a model's own come first; [None] if there are no labels

    @classmethod
    def read(cls, X: Any, y: Any, model: GaussianClassifier | None = None) -> "Rows":
        refuse_partitioned(X, "A figure")
        features = first_features(X, None) if model is None else model._features(X)
        labels = np.zeros(features.numbers.shape[0], np.int8) if y is None else y
        data = dataset_of(features, labels, None, whole=False).screened()
        codes, classes = data.sample.codes, [None] if y is None else data.classes.tolist()
        if not (codes >= 0).any():
            raise DataError("No row can be drawn: each lacks its label or a feature.")
        if model is not None and y is not None:
            unknown = data.classes[positions_in(model.classes_, data.classes) < 0]
            classes = [*model.classes_.tolist(), *unknown.tolist()]
            table = positions_in(np.fromiter(classes, object), data.classes)
            codes = np.append(table, -1)[codes]
        return cls(features, codes, classes)

    @property
    def is_labelled(self) -> bool:
        return self.classes != [None]

    @property
    def names(self) -> list[str]:
        return self.features.layout.numeric_names()

    @cached_property
    def usable(self) -> Host:
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def shown(self) -> Host:
        """The rows to draw: a repeatable sample if they are many, in which no class vanishes."""
        if len(self.usable) <= MOST_POINTS:
            return self.usable
        codes = self.codes[self.usable]
        sizes = np.maximum(np.bincount(codes), 1)
        least = min(_LEAST_OF_A_CLASS, MOST_POINTS / len(sizes))
        chances = np.maximum(MOST_POINTS / len(codes), least / sizes)
        ranks = np.random.default_rng(0).random(len(codes)) / chances[codes]
        chosen: Host = self.usable[np.sort(np.argpartition(ranks, MOST_POINTS)[:MOST_POINTS])]
        return chosen

    def values(self, rows: Host) -> Host:
        return to_host(take_rows(self.features.numbers, rows)).astype(float)

    def columns(self, positions: Sequence[int]) -> "Rows":
        """The same rows in some of the numeric features, in the order given."""
        parts = [self.features.keeping(np.array([at])).numbers for at in positions]
        numbers = np.hstack([to_host(part[..., 0 : len(self.codes), :]) for part in parts])
        layout = Layout(len(positions), tuple(self.names[at] for at in positions))
        return replace(self, features=Features(layout, numbers))

    def errors(self, fitted: Fitted) -> Host:
        """Whether the model misclassifies each row."""
        costs = fitted.options.cost_matrix(fitted.tally.classes)
        decided = to_host(fitted.decisions(self.features, costs))
        wrong: Host = (self.codes >= 0) & (decided != self.codes)
        return wrong

    def refit(self, like: Fitted, **changes: Any) -> Fitted:
        """A model of these rows' numbers, with another's classes and options, and no warnings."""
        options = replace(like.options, categorical=None, strict=False, **changes)
        classes, n, p = like.tally.classes, len(self.codes), len(self.names)
        codes = np.where(self.codes < len(classes), self.codes, -1)
        data = Dataset(
            Features(Layout(p, tuple(self.names)), self.features.numbers),
            Labels(classes, codes),
            Sample(self.features.numbers, codes, len(classes)),
            Omissions(n, 0, 0, np.zeros(p, np.int64)),
            is_screened=True,
        )
        return Fitted(tally_of(data, options)[0], options, lenient=True)

    def note(self, thinned: bool = True) -> str:
        """What the figure leaves out."""
        sentences = []
        if thinned and len(self.shown) < len(self.usable):
            sentences.append(
                f"A sample of {len(self.shown):,} of {len(self.usable):,} rows is drawn."
            )
        if incomplete := len(self.codes) - len(self.usable):
            sentences.append(f"Left out for missing values: {counted(incomplete, 'row')}.")
        return " ".join(sentences)

    def error_rate(self, wrong: Host) -> str:
        count, n = np.count_nonzero(wrong), len(self.usable)
        return f"Error rate {count / n:.1%} ({count:,} of {counted(n, 'row')})"
