"""A design for a model that was saved without one: each feature is a column as it stands."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from gaussfold.data.features import Features, features_like
from gaussfold.data.labels import Labels
from gaussfold.fitted.model import FittedModel
from gaussfold.formula.design import Design
from gaussfold.formula.parser import Factor
from gaussfold.messages import DataError, counted
from gaussfold.models.gaussian.fit import GaussianFit
from gaussfold.tables.columns import as_text


def default_design(
    fitted: FittedModel, columns: Sequence[str]
) -> tuple[Design, Callable[[pl.DataFrame], Features]]:
    """The design, and how the model reads what it makes. Unnamed features are `columns`."""
    schema, fit = fitted.census.schema, fitted.find(GaussianFit)
    names = schema.names or tuple(columns)
    if len(names) != schema.n_features:
        raise DataError(
            f"The model has {counted(schema.n_features, 'feature')} without names, so the table "
            f"must have exactly that many columns, in order, besides any --id; it has {len(names)}."
        )
    # A design gives levels as text, whatever type they had in Python.
    levels = [counts.levels for counts in fit.categories] if fit else []
    texts = [as_text(pl.Series(own.tolist(), strict=False)).to_numpy() for own in levels]
    spelled = dict(zip(schema.categorical, map(tuple, texts), strict=True))
    used = (at for at in range(len(names)) if at not in schema.unused)
    terms = tuple((Factor(names[at], (names[at],), None, spelled.get(at)),) for at in used)

    def read(frame: pl.DataFrame) -> Features:
        features = features_like(frame, replace(schema, names=names), "the model")
        found = zip(features.categories, levels, texts, strict=True)
        return replace(
            features, categories=tuple(Labels(own, c.among(text)) for c, own, text in found)
        )

    return Design("", "", terms, (), keep_categories=True), read
