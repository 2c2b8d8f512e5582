"""A design for a model that was saved without one: each feature is a column as it stands."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gaussfold.formula.design import Design
from gaussfold.formula.parser import Factor
from gaussfold.messages import DataError, counted
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.statistics import LevelCounts
from gaussfold.tables.columns import as_text


def with_design(model: GaussianClassifier, columns: Sequence[str]) -> GaussianClassifier:
    """The model, ready for a table. If its features have no names, `columns` are those."""
    if model.design_ is not None:
        return model
    tally, schema = model._tally, model._tally.schema
    names = schema.names or tuple(columns)
    if len(names) != schema.n_features:
        raise DataError(
            f"The model has {counted(schema.n_features, 'feature')} without names, so the table "
            f"must have exactly that many columns, in order, besides any --id; it has {len(names)}."
        )
    # A design gives levels as text, whatever type they had in Python.
    texts = [
        as_text(pl.Series(counts.levels.tolist(), strict=False)) for counts in tally.categories
    ]
    levels = {at: tuple(text) for at, text in zip(schema.categorical, texts, strict=True)}
    categories = tuple(
        LevelCounts(np.array(levels[at], dtype=object), counts.table)
        for at, counts in zip(schema.categorical, tally.categories, strict=True)
    )
    terms = tuple(
        (Factor(name, (name,), None, levels.get(at)),)
        for at, name in enumerate(names)
        if at not in schema.unused
    )
    design = Design("", "", terms, (), keep_categories=True)
    tally = replace(tally, schema=replace(schema, names=names), categories=categories)
    return copy.copy(model)._holding(replace(model._solved, tally=tally, design=design))
