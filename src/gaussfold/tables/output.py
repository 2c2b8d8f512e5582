"""Writing files that are complete or absent, and safe to open in a spreadsheet."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from gaussfold.messages import DataError, printable
from gaussfold.tables.columns import is_category

PathLike = str | os.PathLike[str]

_MOST_LINKS = 40
_FORMULA_START = r"^(\s*[-=+@]|[\t\r])"
_BARE_SIGNS = r"^[-+/]+$"  # Common as labels, and there is nothing in them to run.
_PLAIN_NUMBER = r"^\s*[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?\s*$"


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot or must not be written, before any work is spent on it."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise DataError(f"{target} is a folder; give the output a file name.")
    if not target.parent.is_dir():
        raise DataError(f"There is no folder {target.parent}; create it, or write elsewhere.")
    if target.is_file() and any(Path(p).exists() and target.samefile(p) for p in inputs):
        raise DataError(f"{target} is also an input; give the output another name.")
    if descriptor_of(path) is not None:
        return
    # A file is replaced by renaming another in its folder; a device is written directly.
    needed = [target] if target.exists() else []
    needed += [target.resolve().parent] if target.is_file() or not needed else []
    if not all(os.access(one, os.W_OK) for one in needed):
        raise DataError(f"{target} cannot be written: permission denied.")


def descriptor_of(path: PathLike) -> int | None:
    """The open stream that a name such as "-", /dev/stdout or /dev/fd/3 stands for."""
    if os.fspath(path) == "-":
        return 1
    link = Path(path)
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has succeeded.

    "-" is standard output.
    """
    if os.fspath(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        check_output(path)
        if (descriptor := descriptor_of(path)) is not None:
            # The shell has opened it, perhaps to append: the file behind it is not ours to replace.
            with os.fdopen(os.dup(descriptor), "wb") as stream:
                yield stream
            return
        if Path(path).exists() and not Path(path).is_file():
            # A rename would replace a pipe or a device instead of writing to it.
            with Path(path).open("wb") as device:
                yield device
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_csv(batches: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write batches as one UTF-8 CSV file, atomically. Returns the number of rows."""
    rows = 0
    with atomic_output(path) as file:
        inert = _inert_in_terminal if file.isatty() else _inert
        for index, frame in enumerate(batches):
            if index == 0:
                header = inert(pl.Series(frame.columns)).to_frame().transpose()
                file.write(header.write_csv(include_header=False).encode())
            safe = [inert(column) if is_category(column.dtype) else column for column in frame]
            file.write(pl.DataFrame(safe).write_csv(include_header=False).encode())
            rows += frame.height
    return rows


def _inert_in_terminal(column: pl.Series) -> pl.Series:
    text = _inert(column)
    return text.replace({cell: printable(cell) for cell in text.drop_nulls().unique()})


def _inert(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = column.cast(pl.String)
    harmless = text.str.contains(f"{_PLAIN_NUMBER}|{_BARE_SIGNS}").fill_null(True)
    return text.zip_with(harmless, text.str.replace(_FORMULA_START, "'$1"))
