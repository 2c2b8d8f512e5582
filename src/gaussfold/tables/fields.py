"""Splitting a block of delimited text into columns: quickly if it is regular, else with care."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from gaussfold.tables.text_layout import ragged
from gaussfold.tables.text_rows import broken_quotes, records, refuse_too_wide


class Fields(NamedTuple):
    """Columns, and the line of the file on which each row starts."""

    frame: pl.DataFrame
    lines: pl.Series


@dataclass(frozen=True)
class TextBlock:
    """Whole lines of UTF-8 text, and what is known of their shape."""

    data: bytes
    first_line: int
    line_count: int
    delimiter: str
    width: int

    def split_quickly(
        self, wanted: Mapping[int, pl.DataType], decimal_comma: bool = False
    ) -> Fields | None:
        """Parse with polars. None if a cell is not of its type or a row is irregular."""
        # polars takes a quote after a space for part of the cell.
        if b'"' in self.data and self._has_padded_quote():
            return None
        if self.delimiter == " " and b"\t" in self.data:
            return None
        text, last = pl.String(), self.width - 1
        read = sorted({*wanted, last})
        numeric = [position for position, dtype in wanted.items() if dtype != text]
        try:
            frame = pl.read_csv(
                self.data,
                has_header=False,
                separator=self.delimiter,
                schema={str(i): wanted.get(i, text) for i in range(self.width)},
                columns=read if len(read) < self.width else None,
                null_values={str(i): "NA" for i in numeric} if b"N" in self.data else None,
                decimal_comma=decimal_comma,
                truncate_ragged_lines=False,
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            return None
        if frame.height != self.line_count:
            return None
        lines = pl.int_range(self.first_line, self.first_line + frame.height, eager=True)

        # polars pads short rows with nulls, and does not see long ones among skipped columns.
        suspect = frame[str(last)].is_null()
        if frame[str(last)].dtype == text:
            suspect |= frame[str(last)].str.strip_chars() == ""
        if len(read) < self.width and count(self.data, self.delimiter) != last * frame.height:
            suspect = lines.is_not_null()
        if suspect.any():
            at = suspect.arg_true()
            texts = pl.Series([self.data]).cast(text).str.split("\n")[0].gather(at)
            empty = texts.str.strip_chars(f' \t\r"{self.delimiter}') == ""
            unquoted = texts.filter(~empty).str.replace_all('"[^"]*"', "")
            if (unquoted.str.count_matches(self.delimiter, literal=True) != last).any():
                return None
            if empty.any():
                filled = lines.is_not_null().scatter(at.filter(empty), False)
                frame, lines = frame.filter(filled), lines.filter(filled)
        return Fields(frame[[str(position) for position in wanted]], lines)

    def split_as_text(self, positions: list[int]) -> Fields:
        """Columns of text, or an error that names the line at fault."""
        wanted = dict.fromkeys(positions, pl.String())
        return self.split_quickly(wanted) or self._split_carefully(positions)

    def empty_row_inside(self) -> int | None:
        """The line of the first row of bare delimiters that has data below it."""
        # In a table of one column, such a row is a blank line.
        bare = re.escape(self.delimiter).encode() + b"+" if self.width > 1 else b'(?:"")?'
        body = self.data.rstrip(b' \t\r\n"' + self.delimiter.encode())
        found = re.search(rb"(?m)^" + bare + rb"\r?\n", body)
        return found and self.first_line + body.count(b"\n", 0, found.start())

    def _has_padded_quote(self) -> bool:
        if b' "' not in self.data:
            return False
        start = re.escape(self.delimiter).encode()
        return re.search(rb'(?m)(?:^|%b) +"' % start, self.data) is not None

    def _split_carefully(self, positions: list[int]) -> Fields:
        text = self.data.decode()
        refuse_too_wide(text, self.delimiter, self.first_line)
        physical = text.split("\n")
        rows, lines = [], []
        for row in records(text, self.delimiter, self.first_line):
            line, last_line, cells = row
            if last_line > line:
                start, stop = line - self.first_line, last_line - self.first_line + 1
                self._check_quotes(physical[start:stop], line)
            if len(cells) < self.width or any(cells[self.width :]):
                raise ragged(row, self.width)
            rows.append([cells[position] for position in positions])
            lines.append(line)
        schema = {str(position): pl.String for position in positions}
        return Fields(pl.DataFrame(rows, schema, orient="row"), pl.Series(lines, dtype=pl.Int64))

    def _check_quotes(self, lines: list[str], first_line: int) -> None:
        """Tell a cell of several lines from a stray quote that swallows rows."""
        try:
            list(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise broken_quotes(first_line) from None


def count(data: bytes, character: str) -> int:
    """`bytes.count`, several times faster."""
    codes, step = np.frombuffer(data, np.uint8), 1 << 18
    pieces = (codes[start : start + step] for start in range(0, len(codes), step))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)
