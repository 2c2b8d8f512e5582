"""`Stepwise`: a classifier that first selects its features by Wilks' lambda."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from gaussfold.core.fit.extremes import Extreme
from gaussfold.core.fit.far_rows import refuse_drowning
from gaussfold.core.fit.selection import select
from gaussfold.core.fit.settings import Settings
from gaussfold.data.arguments import is_count, is_fraction
from gaussfold.data.dataset import Dataset, names_of
from gaussfold.docstrings import documented
from gaussfold.fitted.description import MOST_NAMED, Description, Search
from gaussfold.fitted.model import FittedModel, WrappedFit
from gaussfold.fitted.record import Record, SavedRecord, expect
from gaussfold.messages import Table, counted, listing, require, whole
from gaussfold.models.gaussian.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import EstimatedGaussians
from gaussfold.models.gaussian.options import GaussianOptions
from gaussfold.models.gaussian.statistics import statistics_of
from gaussfold.models.wrapper import GAUSSIAN_KINDS, Wrapper

_DIRECTIONS = {"forward": "forward", "backward": "backward", "both": "forward and backward"}
_HEADER = ["feature", "step", "F", "df1", "df2", "p", "Wilks' lambda"]


@dataclass
class SelectedFit(WrappedFit):
    steps: Table
    method: str  # the search, in words
    extremes: tuple[Extreme, ...] = ()  # in any candidate, as they may be why it was passed over

    def __post_init__(self) -> None:
        super().__post_init__()
        self.census = replace(self.census, extremes=self.extremes)

    @property
    def selected(self) -> list[str]:
        schema = self.census.schema
        return list(
            map(schema.name, np.delete(np.arange(schema.n_features), schema.unused).tolist())
        )

    def describe(self) -> Description:
        inner, kept = self.inner.describe(), listing(self.selected, MOST_NAMED) or "none"
        sentence = (
            f"Features were selected by {self.method}; on all training observations it kept {kept}."
        )
        phrase, facts = "stepwise selection by Wilks' lambda", {"steps": self.steps.to_records()}
        search = Search("selection", phrase, sentence, self.steps, facts)
        return replace(inner, searches=[search, *inner.searches])

    def record(self, disclose_rows: bool) -> Record:
        values, arrays = self.inner.record(disclose_rows)
        return Record(values | {"steps": vars(self.steps)}, arrays)


@documented
@dataclass(eq=False, repr=False)
class Stepwise(Wrapper, GaussianClassifier):
    """Select numeric features by Wilks' lambda, then fit another model to them.

    Cross-validate this estimator itself for an honest score: selection is repeated in each fold.
    If no feature is selected, the posteriors are the priors.

    Parameters
    ----------
    estimator : LDA, QDA, NaiveBayes, RDA or RDACV, optional
        By default `LDA()`.
    direction : {"both", "forward", "backward"}
    enter : float
        A feature enters if the p-value of its partial F is at most this. Those p-values steer the
        search, and are not valid tests.
    remove : float
        It leaves if that is above this.
    max_features : int, optional
        By default (n − K) / 2, except going backward.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.Stepwise(max_features=2).fit(X, y).selected_
    ['Sepal.Width', 'Petal.Length']
    """

    estimator: GaussianClassifier | None = None
    direction: str = "both"
    _: KW_ONLY
    enter: float = 0.05
    remove: float = 0.10
    max_features: int | None = None
    _wraps: ClassVar[tuple[str, ...]] = GAUSSIAN_KINDS

    def options(self) -> Any:
        directions = " or ".join(map(repr, _DIRECTIONS))
        require(self.direction in list(_DIRECTIONS), "direction", directions, self.direction)
        for name, level in {"enter": self.enter, "remove": self.remove}.items():
            require(is_fraction(level), name, "a p-value from 0 to 1", level)
        valid = self.direction != "both" or self.enter <= self.remove
        require(valid, "remove", f"at least enter ({self.enter})", self.remove)
        valid = self.max_features is None or is_count(self.max_features)
        require(valid, "max_features", "None or a positive whole number", self.max_features)
        options = super().options()
        expected = '"drop" for stepwise selection'
        require(options.incomplete == "drop", "incomplete", expected, options.incomplete)
        return options

    def learn(self, data: Dataset, options: GaussianOptions, in_fold: bool = False) -> FittedModel:
        pooled = Settings(pooling=1.0, names=names_of(data.features.schema, data.classes))
        found, data = statistics_of(data, pooled.form)
        data = replace(data, is_screened=True).complete(options.strict)
        refuse_drowning(found.far, found.moments, pooled)
        relative = options.is_relative(EstimatedGaussians(found, options).census)
        chosen, steps = select(
            found.moments, relative, self.direction, self.enter, self.remove, self.max_features
        )
        names, verbs = data.features.schema.numeric_names(), ("leaves", "enters")
        rows = [
            [names[s.feature], verbs[s.entered], s.F, *map(whole, s.df), s.p_value, s.wilks_lambda]
            for s in steps
        ]
        inner = self._inner().learn(data.narrowed(chosen), options, in_fold)
        return replace(self._selected(inner, rows), extremes=found.ruling_extremes())

    def restore(self, saved: SavedRecord) -> FittedModel:
        rows = saved.values["steps"]["rows"]
        plain = all(isinstance(cell, str | int | float) for row in rows for cell in row)
        expect(plain and all(len(row) == len(_HEADER) for row in rows), "invalid steps")
        return self._selected(self._inner().restore(saved), rows)

    def _selected(self, fit: FittedModel, steps: list[list[Any]]) -> SelectedFit:
        rules = [f"p to enter {self.enter:g}"] * (self.direction != "backward")
        rules += [f"p to remove {self.remove:g}"] * (self.direction != "forward")
        if self.max_features is not None:
            rules.append(f"at most {counted(self.max_features, 'feature')}")
        method = (
            f"{_DIRECTIONS[self.direction]} stepwise search on Wilks' lambda ({', '.join(rules)})"
        )
        return SelectedFit(fit, Table("Stepwise selection", _HEADER, steps), method)

    @property
    def support_(self) -> NDArray[np.bool_]:
        """(p,): whether each feature is used."""
        return ~np.isin(np.arange(self.n_features_in_), self.state.census.schema.unused)

    @property
    def selected_(self) -> list[str]:
        """The names of the features that are used, in the table's order."""
        return cast(SelectedFit, self.state).selected

    @property
    def steps_(self) -> Table:
        """Each feature that entered or left."""
        return cast(SelectedFit, self.state).steps
