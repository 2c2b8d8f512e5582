"""Runs of nines, such as 999 and -99, that lie too far from a column's values to be among them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gaussfold.messages import DataError, mention
from gaussfold.tables.reader import TableReader

_NINES = re.compile(r"-?99+(\.9+)?")
_LEAST_OTHERS = 8


class NinesCheck:
    """Sees a file's rows batch by batch, and judges at the end, by all of them."""

    def __init__(self, table: TableReader, columns: Sequence[str]) -> None:
        self._table = table
        numeric = [name for name in columns if table.schema[name].is_numeric()]
        self._columns = numeric if table.options else []
        self._ranges = np.full((2, len(self._columns)), np.nan)  # of the other values
        self._others = np.zeros(len(self._columns), int)
        self._first_rows: dict[tuple[int, float], int] = {}

    def _is_code(self, value: float) -> bool:
        kept = self._table.options and value in self._table.options.values.kept_numbers
        return bool(_NINES.fullmatch(f"{value:.15g}")) and not kept

    def add(self, frame: pl.DataFrame, rows: pl.Series) -> None:
        if not self._columns:
            return
        columns = [frame.get_column(name) for name in self._columns]
        ends = np.array([(column.min(), column.max()) for column in columns], float).T
        self._others += [len(column) - column.null_count() for column in columns]
        for at in np.flatnonzero((np.abs(ends) >= 99).any(axis=0)).tolist():
            column, numbers = columns[at], rows
            while codes := [end for end in ends[:, at].tolist() if self._is_code(end)]:
                others = column != codes[0]
                self._first_rows.setdefault((at, codes[0]), numbers[(~others).arg_true()[0]])
                self._others[at] -= int((~others).sum())
                column, numbers = column.filter(others), numbers.filter(others)
                ends[:, at] = np.array([column.min(), column.max()], float)
        self._ranges = np.array(
            [np.fmin(self._ranges[0], ends[0]), np.fmax(self._ranges[1], ends[1])]
        )

    def finish(self) -> None:
        for (at, code), row in self._first_rows.items():
            (low, high), n = self._ranges[:, at], self._others[at]
            if n < _LEAST_OTHERS or not low < high:
                continue
            # Few values cover only a part of their range.
            if code < 0 <= low or max(code - high, low - code) > (2 + 40 / n) * (high - low):
                raise DataError(
                    "Column "
                    + mention.columns([self._columns[at]])
                    + f" is {code:.15g} in row {row:,} of {self._table.name}, and its other values "
                    f"run from {low:.6g} to {high:.6g}. If {code:.15g} means no value, give it to "
                    + mention.reader_option("missing")
                    + "; if it is real, give it to "
                    + mention.reader_option("keep")
                    + "."
                )
