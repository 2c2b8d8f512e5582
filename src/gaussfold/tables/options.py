"""What a user can say about a file, where the reader would otherwise find it out."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gaussfold.messages import DataError
from gaussfold.tables.column_names import ColumnNames


def _numbers(codes: Sequence[str]) -> list[float]:
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code.replace(",", ".")))
    return numbers


@dataclass(frozen=True)
class ValueOptions:
    """The options that say what cells mean, and so hold for any file of the same study."""

    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    @property
    def kept_numbers(self) -> list[float]:
        return _numbers(self.keep)

    def __or__(self, other: "ValueOptions") -> "ValueOptions":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return ValueOptions(*(tuple(dict.fromkeys(a + b)) for a, b in pairs))

    def for_columns(self, columns: Sequence[str]) -> "ValueOptions":
        """Without the names of other columns, which another file need not have."""
        found = ColumnNames(columns).candidates
        categorical, text = (
            tuple(name for name in names if found(name)) for names in (self.categorical, self.text)
        )
        return replace(self, categorical=categorical, text=text)

    def under(self, given: dict[str, Any]) -> dict[str, Any]:
        """Added to the options of another file, whose `keep` overrules a code in `missing`."""
        new = ReadOptions(**given).values
        codes = tuple(
            code for code in self.missing if not {*_numbers([code])} & {*new.kept_numbers}
        )
        return given | vars(replace(self, missing=codes) | new)


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading a table. See `read_table` for their meanings."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    missing: Sequence[str | float] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    keep: Sequence[str | float] = ()
    transpose: bool = False

    def __post_init__(self) -> None:
        for field in ("missing", "categorical", "text", "keep"):
            if isinstance(value := getattr(self, field), str | int | float):
                object.__setattr__(self, field, (value,))
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (
            len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n\0'
        ):
            raise DataError(
                f"The delimiter is one character, such as ';' or 'tab'; got {self.delimiter!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark must be '.' or ','; got {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise DataError(
                f"The header row counts from 1, and 0 means no header; got {self.header_row}."
            )
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)
            except LookupError:
                raise DataError(
                    f"Unknown encoding {self.encoding!r}; try 'utf-8', 'utf-16' or 'cp1252'."
                ) from None

    @property
    def missing_texts(self) -> list[str]:
        return [str(code).strip() for code in self.missing]

    @property
    def missing_numbers(self) -> list[float]:
        """The codes that are numbers, so that -99 also matches -99.0."""
        return _numbers(self.missing_texts)

    @cached_property
    def values(self) -> ValueOptions:
        keep = tuple(str(code).strip() for code in self.keep)
        return ValueOptions(
            tuple(self.missing_texts), keep, tuple(self.categorical), tuple(self.text)
        )
