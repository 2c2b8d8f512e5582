"""Choosing rows with an SQL condition."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate

import polars as pl

from gaussfold.messages import DataError, Notice
from gaussfold.tables.column_names import ColumnNames
from gaussfold.tables.columns import is_category
from gaussfold.tables.spellings import MOST_LABELS, respelled
from gaussfold.tables.sql.parser import ConditionParser, Operation
from gaussfold.tables.sql.tokens import tokens
from gaussfold.tables.sql.values import ConditionError, column_value

MOST_CHARACTERS = 1_000_000
_WORKING_CELLS = 16_000_000


class Where:
    """A condition on each row. Rows for which it is unknown are left out, as in SQL."""

    def __init__(self, text: str, names: ColumnNames) -> None:
        self.text = text
        with self._explaining():
            if len(text) > MOST_CHARACTERS:
                raise ConditionError(f"it has over {MOST_CHARACTERS:,} characters; shorten it")
            self._steps = ConditionParser(tokens(text, names)).steps
            self.columns = list(dict.fromkeys(s for s in self._steps if isinstance(s, str)))
            if not self.columns:
                raise ConditionError(
                    "it names no column; try something like \"age >= 18 AND sex = 'f'\""
                )
        texts = (s for s in self._steps if isinstance(s, pl.Series) and s.dtype == pl.String)
        self._literals = {literal for values in texts for literal in values.drop_nulls()}
        held = accumulate(1 - s.arity if isinstance(s, Operation) else 1 for s in self._steps)
        self._rows_at_once = _WORKING_CELLS // max(held)

    def keeps(self, frame: pl.DataFrame) -> pl.Series:
        """Whether each row meets the condition."""
        with self._explaining():
            parts = map(self._computed, frame[self.columns].iter_slices(self._rows_at_once))
            return pl.concat([pl.Series("result", dtype=pl.Boolean), *parts])

    def near_misses(
        self, frame: pl.DataFrame, keeps: pl.Series, exact: Collection[str]
    ) -> Iterator[Notice]:
        """Where a stray spelling, such as 'Male' under sex = 'male', decides a row's fate."""
        for name in self.columns if self._literals else ():
            column = frame[name]
            if name in exact or not is_category(column.dtype) or column.n_unique() > MOST_LABELS:
                continue
            corrected = respelled(column, self._literals)
            if corrected.equals(column):
                continue
            if len(strays := column.filter(self.keeps(frame.with_columns(corrected)) != keeps)):
                message = (
                    f"In column {name!r}, {strays[0]!r} is spelled almost like a value in the "
                    "condition, and does not match it; to match both, list them with IN."
                )
                yield Notice("where_spelling", message, columns=(name,))

    def _computed(self, frame: pl.DataFrame) -> pl.Series:
        columns = {column.name: column_value(column) for column in frame}
        values: list[pl.Series] = []
        for step in self._steps:
            if isinstance(step, Operation):
                values[-step.arity :] = [step.compute(*values[-step.arity :]).alias("result")]
            else:
                values.append(columns[step] if isinstance(step, str) else step)
        (result,) = values
        zero_or_one = result.dtype == pl.Int64 and result.is_between(0, 1).all()
        if not (result.dtype in (pl.Boolean, pl.Null) or zero_or_one):
            raise ConditionError('it must be true or false for each row, as in "age >= 18"')
        kept = result.cast(pl.Boolean).fill_null(False)
        return kept if len(kept) == frame.height else kept.new_from_index(0, frame.height)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (ConditionError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            shown = self.text if len(self.text) <= 200 else self.text[:200] + "…"
            cause = str(error).partition("\n")[0].rstrip(".:")
            raise DataError(f"The condition {shown!r} cannot be used: {cause}.") from None
