"""Where the table is in a file: its header, column names and footer."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_high

from gaussfold.messages import DataError, Notice, counted, listing, mention
from gaussfold.tables.cells import MISSING_NUMBERS, has_fraction, is_number
from gaussfold.tables.text_rows import DELIMITERS, TextRow, records

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|mean|mittelwert):?", re.IGNORECASE)
_ROW_NAME_HEADERS = ("", "Unnamed: 0")  # R's, and what pandas makes of it.
_COMMENT_MARK = re.compile(r"^(?:#+|%(?= )|//)\s*(?!\s|of\b)")  # '# of visits' is a name.


@dataclass(frozen=True)
class TextLayout:
    header_line: int | None
    lines_above_data: int
    width: int
    positions: dict[str, int]
    notices: list[Notice]


def find_layout(rows: Sequence[TextRow], header_row: int | None, delimiter: str) -> TextLayout:
    """Find the header among a file's first rows, and name the columns."""
    if header_row is None:
        at = _header_index(rows)
        has_header = not _is_data(rows[at], rows[at + 1 :])
        like_data = not has_header or any(map(has_fraction, rows[at].cells))
        if at and like_data and _names_split_otherwise(rows[at - 1], rows[at:], delimiter):
            at, has_header = at - 1, True
    else:
        at = next((i for i, row in enumerate(rows) if row.line >= header_row), 0)
        has_header = header_row > 0
        if has_header and rows[at].line != header_row:
            raise DataError(f"Row {header_row} is empty, so it cannot be the header row.")
    top, body, notices = rows[at], rows[at + has_header :], []
    cells = _without_trailing_blanks(top.cells, body)
    message: str
    if not has_header:
        if header_row is None:
            message = (
                f"Line {top.line} looks like data, so the columns are called V1, V2 and so on; "
                f"if it holds names, set "
                + mention.reader_option("header_row")
                + f" to {top.line}."
            )
            notices.append(Notice("no_header", message))
        numbered = {f"V{position + 1}": position for position in range(len(cells))}
        return TextLayout(None, top.line - 1, len(cells), numbered, notices)

    if other := _names_split_otherwise(top, body, delimiter):
        cells = other
        message = (
            f"Line {top.line} is not laid out like the rows, and was read as the names "
            f"{listing(cells, 3)}; if it is a title, remove it."
        )
        notices.append(Notice("names_laid_out_otherwise", message))
    elif re.match(r"#+ ", cells[0]):  # As NumPy writes. '#visits' is a name.
        cells = [_COMMENT_MARK.sub("", cells[0]), *cells[1:]]
    names, above = [" ".join(cell.split()) for cell in cells], top.last_line
    if _first_column_is_unnamed(names, body, delimiter):
        names = ["", *filter(None, names)]
    if len(body) > 2 and _is_units(body[0], body[1:]):
        notices.append(Notice("units_row", f"Line {body[0].line} was skipped as a row of units."))
        above, body = body[0].last_line, body[1:]
    return TextLayout(top.line, above, len(names), _name_columns(names, body, notices), notices)


def transposed(rows: Sequence[TextRow], layout: TextLayout) -> list[tuple[str, ...]]:
    """A whole table, from its header down, with rows and columns exchanged."""
    first = layout.header_line or layout.lines_above_data + 1
    top, *body = (row for row in rows if row.line >= first)
    for row in body:
        if len(row.cells) < layout.width or any(row.cells[layout.width :]):
            raise ragged(row, layout.width)
    header = [""] * (layout.width - len(top.cells)) + top.cells
    return list(zip(header[: layout.width], *(row.cells for row in body), strict=False))


def ragged(row: TextRow, width: int) -> DataError:
    return DataError(
        f"Line {row.line:,} has {counted(len(row.cells), 'cell')} where the header has "
        f"{width:,}; correct the line, or set "
        + mention.option("delimiter", "the delimiter")
        + " or "
        + mention.option("header_row", "header row option")
        + "."
    )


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
    # Titles, export details and names of groups all say less than the names below them.
    best, fullest, variety = broad[0], fullness[broad[0]], _variety(rows[broad[0]])
    for index in broad[1:]:
        row = rows[index]
        if fullness[index] < fullest:
            continue
        says_more = fullness[index] > fullest or _variety(row) > variety
        if says_more and _stands_above_numbers(row, rows[index + 1 : index + 4]):
            best, variety = index, _variety(row)
        fullest = fullness[index]
    return best


def _variety(row: TextRow) -> int:
    return len(set(row.cells) - {""})


def _stands_above_numbers(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether it is all words, and has some where the rows below have numbers."""
    if any(map(_is_value, row.cells)):
        return False
    pairs = (pair for other in below for pair in zip(row.cells, other.cells, strict=False))
    return any(word and is_number(cell) for word, cell in pairs)


def _without_trailing_blanks(cells: list[str], body: Sequence[TextRow]) -> list[str]:
    """A delimiter at the end of a line adds no column, unless every row has that column."""
    shortest = min((len(row.cells) for row in body), default=len(cells))
    if shortest >= len(cells):
        return cells
    used = max(_used_width(cells), shortest, *(_used_width(row.cells) for row in body))
    return cells[:used]


def _used_width(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def _names_split_otherwise(row: TextRow, body: Sequence[TextRow], delimiter: str) -> list[str]:
    """The names in a line that has one for each column behind a '#', or between other marks."""
    line = delimiter.join(row.cells).rstrip(delimiter)
    width = median_high(len(row.cells) for row in body) if body else 1
    if len(row.cells) == width or width == 1:
        return []
    # A blank at the end of the rows can be a column, or only a delimiter too many.
    widths = range(max(2, median_high(_used_width(row.cells) for row in body)), width + 1)
    if row.filled > 1 and not _COMMENT_MARK.match(line):
        return []
    for other in DELIMITERS + " ":
        with suppress(DataError):
            for names in records(_COMMENT_MARK.sub("", line), other):
                whole = names.filled == len(names.cells) and names.filled in widths
                if whole and not any(map(is_number, names.cells)):
                    return names.cells
    return []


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


def _first_column_is_unnamed(names: list[str], body: Sequence[TextRow], delimiter: str) -> bool:
    """R's `write.table` gives the header one cell fewer than the rows, and so do some data sets."""
    count = _used_width(names)
    if len(body) < 2 or "" in names[:count] or any(len(row.cells) <= count for row in body):
        return False
    firsts, lasts = [row.cells[0] for row in body], _column(body, count)
    if not lasts or any(any(row.cells[count + 1 :]) for row in body):
        return False
    if len(names) > count and all(len(row.cells) == len(names) for row in body):
        return False  # The header has a blank for the last column.
    if len(set(firsts)) == len(body) and not any(map(has_fraction, firsts)):
        return True
    # Labels before numbers. Whole numbers after a comma could be decimals instead.
    others = (cell for row in body[:20] for cell in row.cells[1:] if cell)
    split_number = delimiter == "," and all(map(str.isdigit, lasts))
    return not split_number and not any(map(is_number, firsts)) and all(map(_is_value, others))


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
