"""`Stepwise`: a classifier that first selects its features by Wilks' lambda."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

import gaussfold as gf
from gaussfold.core.array.backend import Host
from gaussfold.core.fit.far_rows import refuse_drowning
from gaussfold.core.fit.selection import select
from gaussfold.core.fit.settings import Settings
from gaussfold.data.arguments import is_count, is_fraction
from gaussfold.data.dataset import Dataset, names_of
from gaussfold.messages import Passage, Table, require, whole
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.options import Options
from gaussfold.models.gaussian.statistics import refuse_empty_data, statistics_of

_DIRECTIONS = ("forward", "backward", "both")


class Stepwise(GaussianClassifier):
    """Select numeric features by Wilks' lambda, then fit `estimator` (default: LDA) to them.

    A feature enters if the p-value of its partial F is at most `enter`, and leaves if that is above
    `remove`. Those p-values steer the search and are not valid tests. Cross-validate this estimator
    itself for an honest score: selection is repeated in each fold. If no feature is selected, the
    posteriors are the priors. `max_features` defaults to (n − K) / 2, except going backward.
    """

    def __init__(
        self,
        estimator: GaussianClassifier | None = None,
        direction: str = "both",
        *,
        enter: float = 0.05,
        remove: float = 0.10,
        max_features: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.direction = direction
        self.enter = enter
        self.remove = remove
        self.max_features = max_features

    def _inner(self) -> GaussianClassifier:
        inner = gf.LDA() if self.estimator is None else self.estimator
        valid = isinstance(inner, GaussianClassifier) and not isinstance(inner, Stepwise)
        require(valid, "estimator", "LDA, QDA, NaiveBayes, RDA or RDACV", inner)
        return inner

    def _options(self) -> Options:
        require(
            self.direction in _DIRECTIONS,
            "direction",
            " or ".join(map(repr, _DIRECTIONS)),
            self.direction,
        )
        for name in ("enter", "remove"):
            require(
                is_fraction(getattr(self, name)), name, "a p-value from 0 to 1", getattr(self, name)
            )
        valid = self.direction != "both" or self.enter <= self.remove
        require(valid, "remove", f"at least enter ({self.enter})", self.remove)
        valid = self.max_features is None or is_count(self.max_features)
        require(valid, "max_features", "None or a positive whole number", self.max_features)
        return self._inner()._options()

    def _set_options(self, **changes: Any) -> Self:
        self.estimator = copy.copy(self._inner())._set_options(**changes)
        return self

    def _fit_dataset(self, data: Dataset, options: Options, lenient: bool = False) -> Fitted:
        pooled = Settings(pooling=1.0, names=names_of(data.features.schema, data.classes))
        tally, data = statistics_of(data, pooled.form)
        refuse_empty_data(data, options.strict)
        refuse_drowning(tally.far, tally.moments, pooled)
        chosen, steps = select(
            tally.moments, self.direction, self.enter, self.remove, self.max_features
        )
        features = data.features.keeping(chosen)
        narrowed = replace(
            data,
            features=features,
            sample=replace(data.sample, X=features.numbers),
            is_screened=True,
        )
        names = data.features.schema.numeric_names()
        rows = [
            [
                names[s.feature],
                "enters" if s.entered else "leaves",
                s.F,
                *map(whole, s.df),
                s.p_value,
                s.wilks_lambda,
            ]
            for s in steps
        ]
        table = Table(
            "Stepwise selection", ["feature", "step", "F", "df1", "df2", "p", "Wilks' lambda"], rows
        )
        return replace(self._inner()._fit_dataset(narrowed, options, lenient), steps=table)

    @property
    def support_(self) -> Host:
        """(p,): whether each feature is used."""
        return ~np.isin(np.arange(self.n_features_in_), self._tally.schema.unused)

    @property
    def selected_(self) -> list[str]:
        """The names of the features that are used, in the table's order."""
        return [
            self._tally.schema.name(position) for position in np.flatnonzero(self.support_).tolist()
        ]

    @property
    def steps_(self) -> Table:
        steps = self._solved.steps
        assert steps is not None
        return steps

    @property
    def estimator_(self) -> GaussianClassifier:
        """The fitted inner model. It takes all of X; its parameters cover the selection."""
        return copy.copy(self._inner())._holding(self._solved)

    def parameter_tables(self) -> list[Passage]:
        return [self.steps_, *self.estimator_.parameter_tables()]
