"""Excel, Parquet, SPSS and Stata files."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

from gaussfold.messages import DataError, Notice, listing, mention
from gaussfold.tables.cells import blank_out
from gaussfold.tables.column_names import ColumnNames
from gaussfold.tables.columns import as_text
from gaussfold.tables.delimited import DelimitedReader
from gaussfold.tables.options import ReadOptions
from gaussfold.tables.reader import FrameReader, TableReader
from gaussfold.tables.text_file import TextFile

BATCH_CELLS = 8_000_000
_BATCHES_IN_PIECE = 2


def _extra(module: str, extra: str, kind: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise DataError(
            f"Reading {kind} files needs {module}; in a clone of gaussfold, run: "
            f'pip install ".[{extra}]"'
        ) from None


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one line."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{name} cannot be read as {kind} ({cause}); save it again.") from None


def _with_overrides(frame: pl.DataFrame, options: ReadOptions, as_labels: set[str]) -> pl.DataFrame:
    """Apply the options that also make sense for a file with types of its own."""
    if not options.missing and not as_labels:
        return frame
    columns = []
    for column in frame:
        if column.dtype.is_numeric() and options.missing_numbers:
            column = column.set(column.cast(pl.Float64).is_in(options.missing_numbers), None)
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = blank_out(column.cast(pl.String), options.missing_texts)
        columns.append(as_text(column) if column.name in as_labels else column)
    return pl.DataFrame(columns)


class ExcelReader(DelimitedReader):
    """A worksheet. Its cells take the same road as a CSV file's, to find the header and types."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        fastexcel = _extra("fastexcel", "excel", "Excel")
        with _reading(name, "an Excel workbook"):
            book = fastexcel.read_excel(path.read_bytes())
            self._sheet, others = self._choose_sheet(book, options.sheet, name)
            texts, numbers = (
                book.load_sheet(self._sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
                for dtype in ("string", "float")
            )
        cells = pl.DataFrame(list(map(self._in_full, texts, numbers)))
        data = cells.write_csv(include_header=False).encode() if cells.width else b""
        super().__init__(TextFile(data, name, "utf-8"), replace(options, delimiter=","))
        if others:
            message = (
                f"The largest sheet, {self._sheet!r}, was read; "
                + mention.reader_option("sheet")
                + f" chooses among the others: {listing(others)}."
            )
            self.note(Notice("sheet_chosen", message))

    def findings(self) -> list[str]:
        return [f"Excel sheet {self._sheet!r}", *self._layout_findings()]

    @staticmethod
    def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
        """fastexcel rounds a number when it writes it as text."""
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        return number.cast(pl.String).zip_with(rounded, text).str.replace_all(r"[\r\n]+", " ")

    @staticmethod
    def _choose_sheet(book: Any, wanted: str | int | None, name: str) -> tuple[str, list[str]]:
        """The sheet to read, and the other sheets worth a mention."""
        titles: list[str] = book.sheet_names
        if wanted is None:
            sheets = (book.load_sheet(t, header_row=None, dtypes="string") for t in titles)
            sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
            largest = max(titles, key=sizes.__getitem__)
            return largest, [title for title in titles if sizes[title] and title != largest]
        if isinstance(wanted, str) and (matches := ColumnNames(titles).candidates(wanted)):
            return matches[0], []
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
            return titles[int(wanted) - 1], []
        raise DataError(f"{name} has no sheet {wanted!r}; its sheets are {listing(titles)}.")


class ParquetReader(TableReader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name)
        self._options = options
        with _reading(name, "Parquet"):
            self._scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
            schema = self._scan.collect_schema()
            self.estimated_rows = self._scan.select(pl.len()).collect().item()
        # pandas stores its index as a column, which would leak the order of the rows.
        self.schema = {n: t for n, t in schema.items() if not n.startswith("__index_level_")}
        self.exact = set(map(self.names.find, options.text))
        self._as_labels = self.exact | set(map(self.names.find, options.categorical))
        self.schema |= dict.fromkeys(self._as_labels, pl.String())
        step = max(200, BATCH_CELLS // max(len(self.schema), 1))
        self._starts = range(0, self.estimated_rows, step)

    def findings(self) -> list[str]:
        return ["Parquet"]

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
            with _reading(self.name, "Parquet"):
                parts = [query.slice(start, self._starts.step).collect() for query in queries]
            frame = pl.DataFrame([column for part in parts for column in part])[columns]
            yield frame if as_written else _with_overrides(frame, self._options, self._as_labels)


def read_statistics_file(path: Path, name: str, kind: str, options: ReadOptions) -> TableReader:
    """An SPSS or Stata file, with its missing codes as nulls and its value labels as text."""
    pyreadstat = _extra("pyreadstat", "stats", kind)
    read = pyreadstat.read_sav if kind == "SPSS" else pyreadstat.read_dta
    with _reading(name, kind):
        frame, details = read(str(path), output_format="polars", encoding=options.encoding)
    names = ColumnNames(frame.columns)
    exact = set(map(names.find, options.text))
    as_labels = exact | set(map(names.find, options.categorical))
    columns, notices = [], []
    for column in _with_overrides(frame, options, set()):
        labels = details.variable_value_labels.get(column.name, {})
        if column.dtype == pl.String:
            column = blank_out(column.str.strip_chars(), [""])
        elif column.dtype.is_float():
            column = column.fill_nan(None)
            if ((column == column.round()) & (column.abs() <= 2**53)).all():
                column = column.cast(pl.Int64)
        present = set(column.drop_nulls().unique()) if labels else set()
        labelled = present & set(labels)
        # A scale with labels at its ends only is still a scale.
        if column.name in as_labels or (labelled and labelled == present):
            column = _labelled(column, labels)
        elif labelled and column.dtype.is_numeric():
            meanings = listing([f"{code:g} = {labels[code]}" for code in sorted(labelled)], 4)
            message = (
                f"Column {column.name!r} was read as numbers, as only some values have labels "
                f"({meanings}); "
                + mention.option("missing", "the missing")
                + " and "
                + mention.option("categorical", "categorical options")
                + " change that."
            )
            notices.append(Notice("partly_labelled", message, columns=(column.name,)))
        columns.append(column)
    table = FrameReader(pl.DataFrame(columns), name, kind)
    table.exact, table.notices = exact, notices
    return table


def _labelled(column: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    codes = column.drop_nulls().unique()
    texts = {text: labels.get(code, text) for code, text in zip(codes, as_text(codes), strict=True)}
    return as_text(column).replace(texts)
