"""Where the table is in a file: its delimiter, header, column names and footer."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_high
from typing import NamedTuple

from gaussfold.messages import DataError, Notice, counted, listing, mention
from gaussfold.tables.cells import MISSING_NUMBERS, is_number

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|mean|mittelwert):?", re.IGNORECASE)
_ROW_NAME_HEADERS = ("", "Unnamed: 0")  # R's, and what pandas makes of it.


class TextRow(NamedTuple):
    """One row of a file, which may span several lines."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class TextLayout:
    header_line: int | None
    lines_above_data: int
    width: int
    positions: dict[str, int]
    notices: list[Notice]


def records(text: str, delimiter: str, first_line: int = 1) -> Iterator[TextRow]:
    """Split text into rows of trimmed cells, skipping the rows that are empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            record = TextRow(line, first_line + reader.line_num - 1, [c.strip() for c in cells])
            line = record.last_line + 1
            if record.filled:
                yield record
    except csv.Error:
        raise broken_quotes(line) from None


def broken_quotes(line: int) -> DataError:
    return DataError(f"Line {line:,} has an unclosed quote or a stray line break; correct it.")


def find_delimiter(text: str) -> str:
    """The delimiter that gives the most rows one width."""
    if hint := re.match(r'"?sep=([,;\t|])', text):
        return hint[1]

    def agreement(delimiter: str) -> float:
        if delimiter not in text:
            return 0
        try:
            widths = [len(record.cells) for record in islice(records(text, delimiter), 100)]
        except DataError:
            return 0
        common = max(Counter(width for width in widths if width > 1).values(), default=0)
        return common / max(len(widths), 1)

    # The comma comes last, so that it loses a tie: it may be a decimal mark.
    scores = {delimiter: agreement(delimiter) for delimiter in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 0.5 and agreement(" ") > 0.8:
        return " "
    return best if scores[best] else ","


def find_layout(rows: Sequence[TextRow], header_row: int | None) -> TextLayout:
    """Find the header among a file's first rows, and name the columns."""
    if header_row is None:
        at = _header_index(rows)
        has_header = not _is_data(rows[at], rows[at + 1 :])
    else:
        at = next((i for i, row in enumerate(rows) if row.line >= header_row), 0)
        has_header = header_row > 0
        if has_header and rows[at].line != header_row:
            raise DataError(f"Row {header_row} is empty, so it cannot be the header row.")
    top, body, notices = rows[at], rows[at + has_header :], []
    if not has_header:
        if header_row is None:
            message = (
                f"Line {top.line} looks like data, so the columns are called V1, V2 and so on; "
                f"if it holds names, set "
                + mention.reader_option("header_row")
                + f" to {top.line}."
            )
            notices.append(Notice("no_header", message))
        numbered = {f"V{position + 1}": position for position in range(len(top.cells))}
        return TextLayout(None, top.line - 1, len(top.cells), numbered, notices)

    names, above = [" ".join(cell.split()) for cell in top.cells], top.last_line
    if _has_row_names_without_header(names, body):
        names.insert(0, "")
    if len(body) > 2 and _is_units(body[0], body[1:]):
        notices.append(Notice("units_row", f"Line {body[0].line} was skipped as a row of units."))
        above, body = body[0].last_line, body[1:]
    return TextLayout(top.line, above, len(names), _name_columns(names, body, notices), notices)


def footer_start(rows: Sequence[TextRow]) -> int:
    """Where the notes and totals begin among a file's last rows; `len(rows)` if nowhere."""
    if len(rows) < 3:
        return len(rows)
    width = median_high(len(row.cells) for row in rows)
    numbers_first = 2 * sum(is_number(row.cells[0]) for row in rows) > len(rows)
    firsts = Counter(row.cells[0] for row in rows)
    start = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        row, first = rows[index], rows[index].cells[0]
        if not first or _is_value(first) or firsts[first] > 1 or width == 1:
            break
        is_total, is_note = _TOTAL.fullmatch(first), row.filled == 1 or first.startswith("#")
        if not (is_total or is_note):
            break
        # A lone label can also be a row whose measurements are all missing.
        set_apart = row.line > rows[index - 1].last_line + 1
        is_remark = len(row.cells) < width and (" " in first or not first[0].isalnum())
        if is_total or set_apart or numbers_first or is_remark:
            start = index
    return start


def footer_notice(footer: Sequence[TextRow]) -> Notice:
    return Notice(
        "footer",
        f"{counted(len(footer), 'row')} of totals or notes below the table, from line "
        f"{footer[0].line:,} ({footer[0].cells[0][:40]!r}), took no part.",
    )


def _is_value(cell: str) -> bool:
    return bool(cell) and (is_number(cell) or cell in MISSING_NUMBERS)


def _header_index(rows: Sequence[TextRow]) -> int:
    # A blank first cell counts as filled: it is the header of R's row names.
    fullness = [row.filled + (row.cells[0] == "" and all(row.cells[1:])) for row in rows]
    usual, width = median_high(fullness), median_high(len(row.cells) for row in rows)
    broad = [
        index
        for index, row in enumerate(rows[:200])
        if 2 * fullness[index] > usual
        and not (row.cells[0].startswith("#") and len(row.cells) != width)
    ] or [0]
    # Titles, export details and names of groups all have fewer cells than the names below them.
    fullest = max(broad, key=fullness.__getitem__)
    if fullest == broad[0] or any(map(_is_value, rows[fullest].cells)):
        return broad[0]
    above_numbers = any(any(map(is_number, row.cells)) for row in rows[fullest + 1 :][:3])
    return fullest if above_numbers else broad[0]


def _column(rows: Sequence[TextRow], position: int) -> list[str]:
    return [cell for row in rows for cell in row.cells[position : position + 1] if cell]


def _is_data(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether a row is like those below it. Names can be numbers too, such as wavelengths."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    words = [(i, cell) for i, cell in enumerate(row.cells) if cell and not _is_value(cell)]
    if not numbers:
        return False
    if words:
        return any(cell in _column(below, position) for position, cell in words[:50])
    return numbers != [str(position) for position in range(len(numbers))]


def _is_units(row: TextRow, below: Sequence[TextRow]) -> bool:
    if any(map(is_number, row.cells)):
        return False
    if set(row.cells) <= {"-", ""}:
        return True
    words = [i for i, cell in enumerate(row.cells) if cell and not _is_value(cell)]
    if not words or any(re.search(r"\d[.,]\d|^\d\d", row.cells[i]) for i in words):
        return False
    columns = (_column(below[:20], position) for position in words)
    return row.filled > 1 and all(cells and all(map(_is_value, cells)) for cells in columns)


def _has_row_names_without_header(names: list[str], body: Sequence[TextRow]) -> bool:
    """R's `write.table` gives the header one cell fewer than the rows."""
    return (
        len(body) > 1
        and all(len(row.cells) == len(names) + 1 for row in body)
        and any(row.cells[-1] for row in body)
        and len({row.cells[0] for row in body}) == len(body)
    )


def _name_columns(
    names: list[str], body: Sequence[TextRow], notices: list[Notice]
) -> dict[str, int]:
    positions: dict[str, int] = {}
    taken, invented = set(names), []
    for position, header in enumerate(names):
        name = header
        if header in _ROW_NAME_HEADERS:
            cells = _column(body, position)
            if not cells:
                continue
            if position == 0 and all(map(str.isdigit, cells)) and len(set(cells)) == len(cells):
                message = "The unnamed first column holds row numbers, and was left out."
                notices.append(Notice("row_names", message))
                continue
            name = f"column_{position + 1}"
        while name in positions or (name != header and name in taken):
            name += f"_{position + 1}"
        if name != header:
            invented.append(name)
        positions[name] = position
    if invented:
        message = f"Columns with a blank or repeated name are called {listing(invented)}."
        notices.append(Notice("columns_renamed", message, columns=tuple(invented)))
    return positions
