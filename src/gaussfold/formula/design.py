"""The recipe that turns any table's columns into one model's features and labels."""

import json
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import pairwise, product
from typing import Any

import polars as pl

from gaussfold.data.arguments import Frame
from gaussfold.formula.expressions import checked_tree, evaluate
from gaussfold.formula.merged_designs import merged_fields
from gaussfold.formula.parser import Factor, Term
from gaussfold.formula.response_split import Split
from gaussfold.messages import DataError, Notice, listing, warn
from gaussfold.tables.column_names import ColumnNames
from gaussfold.tables.columns import as_numbers, as_text, row_numbers
from gaussfold.tables.options import ValueOptions
from gaussfold.tables.reader import as_polars
from gaussfold.tables.spellings import respelled

Label = str | int | float | bool
# A feature is a product of factors, each a number (level None) or the indicator of one level.
_Feature = tuple[tuple[Factor, str | None], ...]

_MOST_BUILT_FEATURES = 100_000
_MOST_FACTORS_IN_TERM = 20
_MOST_NAME_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Design:
    """A formula with everything it needs from the training table: levels, classes and cuts.

    With `keep_categories`, a categorical main effect stays one Enum column, for naive Bayes.
    """

    formula: str
    response: str
    terms: tuple[Term, ...]
    classes: tuple[Label, ...]
    split: Split | None = None
    keep_categories: bool = False
    reading: ValueOptions = field(default_factory=ValueOptions)

    def __post_init__(self) -> None:
        if repeated := [name for name, n in Counter(self.feature_names).items() if n > 1]:
            raise DataError(f"The formula gives {listing(repeated)} twice; remove one.")
        if not self.feature_names:
            raise DataError("The formula leaves no predictor; name some columns after the ~.")

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that the features are made from."""
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(
            ":".join(f.name if level is None else f"{f.name}[{level}]" for f, level in feature)
            for feature in self._features
        )

    def features(
        self,
        data: Frame,
        rows: pl.Series | None = None,
        note: Callable[[Notice], None] = lambda notice: warn([notice]),
    ) -> pl.DataFrame:
        """One row of features for each row of a data frame, with missing values left in place.

        `rows` are the row numbers that messages use, and `note` receives the notices.
        """
        frame = as_polars(data)
        rows = row_numbers(frame.height) if rows is None else rows
        names, columns = ColumnNames(frame.columns), dict(zip(frame.columns, frame, strict=True))
        values = {}
        for factor in self.factors:
            value = factor_values(factor, [columns[names.find(c)] for c in factor.columns], rows)
            if factor.levels is not None:
                value = _as_levels(value.alias(factor.name), factor.levels, rows, note)
            values[factor] = value

        def built(name: str, feature: _Feature) -> pl.Series:
            parts = [values[f] if level is None else values[f] == level for f, level in feature]
            column = parts[0]
            if len(parts) > 1 or feature[0][1] is not None:
                column = reduce(operator.mul, (part.cast(pl.Float64) for part in parts))
            return column if column.name == name else column.alias(name)

        return pl.DataFrame(list(map(built, self.feature_names, self._features)))

    def labels(self, data: Frame, rows: pl.Series | None = None) -> pl.Series:
        """The class of each row of a data frame, or null. New classes come through as they are."""
        frame = as_polars(data)
        rows = row_numbers(frame.height) if rows is None else rows
        column = frame[ColumnNames(frame.columns).find(self.response)].alias(self.response)
        if self.split is not None:
            return self.split.classes_of(as_numbers(column, rows))
        kind = type(self.classes[0])
        if kind is str:
            return respelled(column, map(str, self.classes))
        if kind is bool and not column.dtype.is_numeric():
            column = as_text(column).str.to_lowercase().replace({"true": "1", "false": "0"})
        if kind is int and column.dtype.is_integer():
            return column.cast(pl.Int64)
        numbers = as_numbers(column, rows).fill_nan(None)
        whole = numbers.cast(pl.Int64, strict=False)
        if kind is float or not numbers.eq_missing(whole).all():
            return numbers
        return whole.cast(pl.Boolean) if kind is bool and whole.is_between(0, 1).all() else whole

    def reader_options(self, given: dict[str, Any], labelled: bool = True) -> dict[str, Any]:
        """The options for another file: `given`, and the training file's on what its cells mean."""
        return self.reading.for_columns([*self.columns, *[self.response] * labelled]).under(given)

    def merged(self, other: "Design") -> "Design":
        """The design of two tables' models together, or an error if they code rows differently."""
        return replace(self, **merged_fields(self, other))

    @cached_property
    def _features(self) -> tuple[_Feature, ...]:
        present = {frozenset(), *map(frozenset, self.terms)}

        def codings(term: Term) -> Iterator[list[tuple[Factor, str | None]]]:
            for factor in term:
                if factor.levels is None or (self.keep_categories and len(term) == 1):
                    yield [(factor, None)]
                else:
                    # As in R, the first level is left out where the rest of the term stands for it.
                    spanned = frozenset(term) - {factor} in present
                    yield [(factor, level) for level in factor.levels[spanned:]]

        features: list[_Feature] = []
        most = _MOST_BUILT_FEATURES + len(self.terms)
        # Each feature's name repeats those of its factors and levels, however long they are.
        room = _MOST_NAME_CHARACTERS + sum(len(factor.name) for factor in self.factors)
        for term in self.terms:
            choices = list(codings(term))
            count = math.prod(map(len, choices))
            for options in filter(None, choices):
                letters = sum(len(factor.name) + len(level or "") for factor, level in options)
                room -= letters * max(count // len(options), 1)
            if len(features) + count > most or room < 0:
                raise DataError(
                    f"The term {':'.join(factor.name for factor in term)[:60]!r} makes too many "
                    "features; merge levels, or drop the interaction."
                )
            features += product(*choices)
        return tuple(features)

    def to_json(self) -> str:
        index = {factor: position for position, factor in enumerate(self.factors)}
        record = {
            "formula": self.formula,
            "response": self.response,
            "factors": [vars(factor) for factor in self.factors],
            "terms": [[index[factor] for factor in term] for term in self.terms],
            "classes": self.classes,
            "split": self.split and vars(self.split),
            "keep_categories": self.keep_categories,
            "reading": vars(self.reading),
            "feature_names": self.feature_names,
        }
        return json.dumps(record, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Design":
        """Rebuild a design from text that may be damaged or hostile. Nothing in it is run."""
        try:
            record = json.loads(text)
            factors = dict(enumerate(map(_stored_factor, _many(record["factors"], dict))))
            terms = [_many(term, int) for term in _many(record["terms"], list)]
            _require(
                all(0 < len(set(t)) == len(t) <= _MOST_FACTORS_IN_TERM for t in terms), "terms"
            )
            classes = _many(record["classes"], type(record["classes"][0]))
            _require(type(classes[0]) in (str, int, float, bool), "classes")
            _require(all(a < b for a, b in pairwise(classes)), "classes")
            design = cls(
                formula=_one(record["formula"], str),
                response=_one(record["response"], str),
                terms=tuple(tuple(factors[index] for index in term) for term in terms),
                classes=classes,
                split=None if record["split"] is None else _stored_split(record["split"]),
                keep_categories=_one(record["keep_categories"], bool),
                reading=ValueOptions(
                    **{name: _many(one, str) for name, one in record.get("reading", {}).items()}
                ),
            )
            _require(list(design.feature_names) == record["feature_names"], "feature names")
        except (ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
            cause = f"no entry {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise DataError(f"The stored formula is damaged ({cause}); fit it again.") from None
        return design


def factor_values(factor: Factor, columns: list[pl.Series], rows: pl.Series) -> pl.Series:
    """A factor's numbers, or its labels."""
    values = columns[0]
    if factor.expression is not None:
        values = evaluate(factor.expression, columns, rows, factor.name)
    if factor.levels is not None:
        return values
    # Float32 stays, because the estimators allow for its rounding when they judge the rank.
    return values if values.dtype == pl.Float32 else as_numbers(values, rows)


def _as_levels(
    column: pl.Series, levels: tuple[str, ...], rows: pl.Series, note: Callable[[Notice], None]
) -> pl.Series:
    labels = respelled(column, levels)
    known = labels.cast(pl.Enum(levels), strict=False)
    if len(unseen := (known.is_null() & labels.is_not_null()).arg_true()):
        message = (
            f"Column {labels.name!r} has levels that the model has not seen, first "
            f"{labels[unseen[0]]!r} in row {rows[unseen[0]]:,}; they count as missing."
        )
        note(Notice("unseen_level", message, columns=(labels.name,)))
    return known


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"invalid {what}")


def _one(value: Any, kind: type) -> Any:
    _require(type(value) is kind, f"value where {kind.__name__} was expected")
    if kind is str:
        value.encode()  # JSON can hold halves of characters, which polars refuses.
    _require(kind is not float or math.isfinite(value), "number")
    return value


def _many(values: Any, kind: type) -> tuple[Any, ...]:
    return tuple(_one(value, kind) for value in _one(values, list))


def _stored_factor(record: dict[str, Any]) -> Factor:
    columns, expression, levels = _many(record["columns"], str), record["expression"], None
    _require(columns if expression is not None else len(columns) == 1, "columns")
    if expression is not None:
        checked_tree(_one(expression, str), len(columns))
    if record["levels"] is not None:
        levels = _many(record["levels"], str)
        _require(0 < len(set(levels)) == len(levels), "levels")
    return Factor(_one(record["name"], str), columns, expression, levels)


def _stored_split(record: dict[str, Any]) -> Split:
    cuts, ties = _many(record["cuts"], float), _many(record["ties"], int)
    _require(0 < len(cuts) == len(ties) and all(a < b for a, b in pairwise(cuts)), "cuts")
    return Split(_one(record["rule"], str), cuts, ties)
