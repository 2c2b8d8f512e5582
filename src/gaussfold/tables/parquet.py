"""Parquet files."""

import copy
import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from gaussfold.messages import Notice, mention
from gaussfold.tables.column_names import ColumnNames
from gaussfold.tables.options import ReadOptions
from gaussfold.tables.reader import TableReader
from gaussfold.tables.typed_files import reading_as, with_overrides

BATCH_CELLS = 8_000_000
_BATCHES_IN_PIECE = 2
_KEEP_THE_INDEX = "to use it, call reset_index() before saving"


class ParquetReader(TableReader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name)
        self._options = options
        with reading_as(name, "Parquet"):
            self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            schema = self._scan.collect_schema()
            self.estimated_rows = self._scan.select(pl.len()).collect().item()
            pandas = json.loads(pl.read_parquet_metadata(path.absolute()).get("pandas", "{}"))
            self._index = [n for n in pandas.get("index_columns", []) if isinstance(n, str)]
        # pandas stores its index as a column, which would leak the order of the rows.
        unnamed = [n for n in schema if n.startswith("__index_level_")]
        self.schema = {n: t for n, t in schema.items() if n not in (*self._index, *unnamed)}
        if named := tuple(n for n in self._index if n not in unnamed):
            message = "The pandas index " + mention.columns(named) + " was left out; "
            self.note(Notice("row_names", message + _KEEP_THE_INDEX + ".", columns=named))
        self.declare(options)
        self.schema |= dict.fromkeys(self.declared, pl.String())
        step = max(200, BATCH_CELLS // max(len(self.schema), 1))
        self._starts = range(0, self.estimated_rows, step)

    def findings(self) -> list[str]:
        return ["Parquet"]

    def whereabouts(self, name: str) -> str | None:
        in_index = ColumnNames(self._index).candidates(name)
        return f"that is the pandas index, and {_KEEP_THE_INDEX}" if in_index else None

    def pieces(self) -> list[TableReader]:
        pieces: list[TableReader] = []
        for first in range(0, len(self._starts), _BATCHES_IN_PIECE):
            piece = copy.copy(self)
            piece._starts = self._starts[first : first + _BATCHES_IN_PIECE]
            pieces.append(piece)
        return pieces or [self]

    def _batches(self, columns: list[str], as_written: bool) -> Iterator[pl.DataFrame]:
        # polars maps every row group that a query touches, and a row group can be a gigabyte.
        # So each query takes a slice of the rows, and of the columns too.
        width = max(16, 2 * BATCH_CELLS // max(self.estimated_rows, 1))
        groups = (columns[start : start + width] for start in range(0, len(columns), width))
        queries = [self._scan.select(pl.selectors.by_name(group)) for group in groups]
        for start in self._starts:
            with reading_as(self.name, "Parquet"):
                parts = [query.slice(start, self._starts.step).collect() for query in queries]
            frame = pl.DataFrame([column for part in parts for column in part])[columns]
            yield frame if as_written else with_overrides(frame, self._options, self.declared)
