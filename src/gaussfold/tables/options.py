"""What a user can say about a file, where the reader would otherwise find it out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from gaussfold.messages import DataError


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

    def __post_init__(self) -> None:
        for field in ("missing", "categorical", "text"):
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
        numbers = []
        for code in self.missing_texts:
            try:
                numbers.append(float(code.replace(",", ".")))
            except ValueError:
                continue
        return numbers
