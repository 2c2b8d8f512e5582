"""Opening whatever file a user names."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from gaussfold.messages import DataError, warn
from gaussfold.tables.columns import row_numbers
from gaussfold.tables.formats import reader_for
from gaussfold.tables.nines import NinesCheck
from gaussfold.tables.options import ReadOptions
from gaussfold.tables.reader import FrameReader, StackedReader, TableReader
from gaussfold.tables.spellings import MOST_LABELS, settle_spellings


def read_table(
    path: str | os.PathLike[str], *, columns: Sequence[str] | None = None, **options: object
) -> pl.DataFrame:
    """Read a text, Excel, Parquet, SPSS, Stata, SAS, R or ARFF file as people really save it.

    Repairs are raised as warnings. A cell that cannot be read raises `DataError`.

    Parameters
    ----------
    path : str or path
        A file, a pattern such as "parts/*.csv", or "-" for standard input.
    columns : sequence of str, optional
        Read and check only these.
    **options : dict
        Any of these, to override what the reader finds:
            delimiter: the character between cells.
            decimal: "." or ",".
            encoding: a name such as "cp1252".
            header_row: the line or sheet row with the names, from 1; 0 if there is none.
            sheet: the name of a worksheet or an R data frame, or its number from 1.
            missing: more codes for a missing value, such as [-99, "n.d."].
            keep: runs of nines, such as 999, that are real values although far from the others.
            categorical: columns to read as labels, even if they hold numbers.
            text: columns to keep as typed, with "NA" a value and "a" apart from "A".
            transpose: True if a text file or sheet has a row for each variable.

    Examples
    --------
    >>> gf.read_table("examples/iris.csv").shape
    (150, 5)
    """
    table = open_table(path, **options)
    frame = table.read([columns] if isinstance(columns, str) else columns)
    nines = NinesCheck(table, frame.columns)
    nines.add(frame, row_numbers(frame.height))
    nines.finish()
    notices = list(table.notices)
    for index, column in enumerate(frame.get_columns()):
        dtype = column.dtype
        if dtype == pl.Null:
            frame.replace_column(index, column.cast(pl.Float64))
        elif dtype.is_float():
            frame.replace_column(index, column.fill_nan(None))
        elif dtype == pl.String and column.name not in table.exact:
            counts = column.drop_nulls().alias("label").value_counts()
            if counts.height <= MOST_LABELS:
                corrections, found = settle_spellings(column.name, dict(counts.rows()), merge=True)
                notices += found
                if corrections:
                    frame.replace_column(index, column.replace(corrections))
    warn(notices)
    return frame


def open_table(source: Any, **options: Any) -> TableReader:
    """Find out how to read a path, pattern or data frame, without reading all its rows."""
    if not isinstance(source, str | os.PathLike):
        if options:
            raise DataError(f"The option {next(iter(options))!r} applies to files only.")
        return source if isinstance(source, TableReader) else FrameReader(source)
    chosen, name = ReadOptions(**options), os.fspath(source)
    if name == "-":
        table = _open_file(_spooled(sys.stdin.buffer), "standard input", chosen)
        table.paths.append(Path("/dev/stdin"))  # It leads to the file behind '< in.csv'.
        return table
    pattern = os.path.expanduser(name)  # noqa: PTH111 - Path.expanduser raises on '~$book.xlsx'.
    try:
        path = Path(pattern)
        if path.is_dir():
            raise DataError(
                f"{name} is a folder; name a file, or a pattern such as '{Path(name, '*.csv')}'."
            )
        if path.is_file():
            return _open_file(path, name, chosen)
        if path.exists():
            with path.open("rb") as pipe:
                return _open_file(_spooled(pipe), name, chosen)
        found = glob.glob(pattern, recursive=True)  # noqa: PTH207 - the pattern may be absolute.
        files = sorted((match for match in found if Path(match).is_file()), key=_natural_order)
        if not files:
            raise DataError(f"There is no file {name}.")
        parts = [_open_file(Path(file), file, chosen) for file in files]
    except OSError as error:
        raise DataError(f"{name} cannot be opened: {error.strerror}.") from None
    return parts[0] if len(parts) == 1 else StackedReader(parts, name)


def _open_file(path: Path, name: str, options: ReadOptions) -> TableReader:
    table = reader_for(path, name, options)
    if not table.schema:
        raise DataError(f"{name} has no named columns.")
    table.paths, table.options = [path], options
    return table


@cache
def _spooled(stream: BinaryIO) -> Path:
    """A pipe can be read only once, and an analysis takes several passes."""
    with tempfile.NamedTemporaryFile(prefix="gaussfold-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)


def _natural_order(name: str) -> list[str]:
    """Sort part-2 before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
