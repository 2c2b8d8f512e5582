"""From the text of cells to numbers, labels and missing values."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto

import polars as pl

from gaussfold.messages import DataError, Notice, mention

_SPREADSHEET_ERRORS = [
    *("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
    *("#NV", "#WERT!", "#ZAHL!", "#BEZUG!"),
]
# 'None' or '-' can be a real label, so they count as missing only among numbers.
MISSING_LABELS = ["", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", *_SPREADSHEET_ERRORS]
MISSING_NUMBERS = [*MISSING_LABELS, "na", "n.a.", "null", "None", ".", "-", "–", "—", "?", "\\N"]

_SPACERS = " \u00a0\u202f'’"


def _number_pattern(decimal: str) -> str:
    point, group = re.escape(decimal), "." if decimal == "," else ","
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACERS}]\d{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


_WITH_POINT, _WITH_COMMA = (f"^{_number_pattern(mark)}$" for mark in ".,")
_EITHER = f"(?:{_number_pattern('.')}|{_number_pattern(',')})"
_ANY_NUMBER = f"^(?:{_EITHER}|[-+]?(?i:inf|infinity))$"
_QUALIFIER = r"(?:[<>]=?|[≤≥~≈±(]|[-+−]?[$€£¥₹]|[A-Z]{3} |ca\. )"
_UNIT = r"(?:[%‰$€£¥)*+'\"-]+|[\p{L}°][\p{L}°/²³ ]{0,11}[.23]?)"
_WITH_UNIT = rf"^{_QUALIFIER}?\s?{_EITHER}\s?({_UNIT})?$"
_ZERO_PADDED = r"^0[0-9]+$"
_AMBIGUOUS = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
_any_number = re.compile(_ANY_NUMBER)


class CellType(Enum):
    """What a column holds."""

    EMPTY = auto()
    WHOLE = auto()
    NUMBER = auto()
    LABEL = auto()
    TEXT = auto()  # Like LABEL, but 'NA' is a value.

    @property
    def dtype(self) -> pl.DataType:
        return _DTYPES.get(self) or pl.String()


_DTYPES = {CellType.EMPTY: pl.Null(), CellType.WHOLE: pl.Int64(), CellType.NUMBER: pl.Float64()}


def has_fraction(cell: str) -> bool:
    return is_number(cell) and ("." in cell or "," in cell)


def is_number(cell: str) -> bool:
    return _any_number.match(cell) is not None


def blank_out(values: pl.Series, codes: Sequence[object]) -> pl.Series:
    """Turn the given values into nulls."""
    return values.set(values.is_in(codes).fill_null(False), None) if codes else values


def like_measurements(cells: pl.Series) -> pl.Series:
    """Which cells are numbers, bare or as in '5 cm', '20%' and '<0.05'."""
    return cells.str.contains(_WITH_UNIT)


def zero_padded(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_ZERO_PADDED)


def column_kinds(
    cells: pl.Series, columns: pl.Series, missing: Sequence[str]
) -> dict[int, CellType]:
    """Judge columns from a sample of their cells, given in long form so that width is cheap."""
    cell, number = pl.col("cell"), pl.col("number")
    sample = (
        pl.DataFrame({"cell": cells.str.strip_chars(), "column": columns})
        .filter(~cell.is_in([*MISSING_NUMBERS, *missing]))
        .with_columns(
            number=cell.str.contains(_ANY_NUMBER),
            whole=cell.str.contains(r"^[-+]?[0-9]+$"),
            code=cell.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$"),
            digit=cell.str.contains("[0-9]"),
            initials=cell.str.contains("^[A-Z]{2}$"),
        )
    )
    tallies = sample.group_by("column").agg(
        pl.len(), number.sum(), pl.col("whole", "code", "digit", "initials").sum()
    )
    kinds, maybe_codes, maybe_measured = {}, [], []
    for column, filled, numbers, wholes, codes, digits, initials in tallies.iter_rows():
        if 2 * numbers > filled:
            kinds[column] = CellType.WHOLE if wholes == numbers else CellType.NUMBER
            maybe_codes += [column] * (codes > 0 and wholes == numbers)
        else:
            # Among 'EU' and 'SA', 'NA' is a region.
            kinds[column] = CellType.TEXT if initials == filled else CellType.LABEL
            maybe_measured += [column] * (digits > 0)
    for candidates, test, kind in [
        (maybe_codes, _are_codes, CellType.LABEL),
        (maybe_measured, _are_measurements, CellType.NUMBER),
    ]:
        if candidates:
            kinds |= dict.fromkeys(test(sample.filter(pl.col("column").is_in(candidates))), kind)
    return kinds


def _are_codes(sample: pl.DataFrame) -> pl.Series:
    """The columns whose leading zeros or many digits matter, unlike the 08 among 12 and 22."""
    cell, code = pl.col("cell"), pl.col("code")
    long = (code & (cell.str.len_bytes() >= 5)).any()
    never_twice = cell.n_unique() == pl.len()
    numbered_from_one = cell.str.contains("^0+1$").any() & (code.mean() > 0.5)
    verdicts = sample.group_by("column").agg(verdict=long | never_twice | numbered_from_one)
    return verdicts.filter("verdict")["column"]


def _are_measurements(sample: pl.DataFrame) -> pl.Series:
    """The columns of faulty numbers, such as '5.1 cm' or '<0.05', which must not be categories.

    Each value counts once, so that one common text cannot outvote the numbers. Few values can be
    doses, and values with many different units can be ids.
    """
    cell, like = pl.col("cell"), pl.col("like")
    distinct = sample.unique(["column", "cell"])
    distinct = distinct.with_columns(
        like=like_measurements(distinct["cell"]), fraction=cell.str.contains(r"[0-9][.,][0-9]")
    ).with_columns(unit=pl.when(like).then(cell).str.extract(_WITH_UNIT))
    count, fraction = like.sum(), like & pl.col("fraction")
    units = pl.when(fraction.any()).then(1).otherwise(pl.col("unit").drop_nulls().n_unique())
    evident = (count >= 5 * units.clip(1)) | (fraction & pl.col("number")).any()
    verdicts = distinct.group_by("column").agg(verdict=(2 * count > pl.len()) & evident)
    return verdicts.filter("verdict")["column"]


def shown_decimal(cells: pl.Series) -> str | None:
    """The decimal mark of most of the cells that can have only one."""
    point, comma = cells.str.contains(_WITH_POINT), cells.str.contains(_WITH_COMMA)
    for_point, for_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if not (for_point or for_comma):
        return None
    return "." if for_point >= for_comma else ","


class NumberReader:
    """Reads one file's numbers, learning its decimal mark from the first cells that show it."""

    def __init__(
        self,
        decimal: str | None,
        delimiter: str,
        missing: Sequence[str],
        note: Callable[[Notice], None],
    ) -> None:
        self.decimal = decimal
        self._delimiter = delimiter
        self._missing = [*MISSING_NUMBERS, *missing]
        self._note = note

    def learn_decimal(self, cells: pl.Series) -> None:
        if self.decimal is not None:
            return
        self.decimal = shown_decimal(cells)
        if self.decimal is not None:
            return
        doubtful = cells.filter(cells.str.contains(_AMBIGUOUS))
        # Semicolons come from places where 1.234 is over a thousand.
        if len(doubtful) and self._delimiter != ";" and not doubtful.str.contains(",").any():
            self.decimal = "."
            if self._delimiter != ",":
                message = (
                    f"The point in {doubtful[0]!r} was read as a decimal mark; "
                    "if it marks thousands, set " + mention.reader_option("decimal") + " to ','."
                )
                self._note(Notice("decimal_assumed", message))

    def read(self, cells: pl.Series, place: Callable[[int], str]) -> pl.Series:
        """Convert cells to floats. `place` says where the cell at an index is."""
        cells = cells.str.strip_chars()
        self.learn_decimal(cells)
        plain = cells
        if self.decimal != ".":
            plain = cells.str.replace(".", "x", literal=True)
        if self.decimal == ",":
            plain = plain.str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        unread = numbers.is_null() & ~cells.is_in(self._missing).fill_null(True)
        if unread.any():
            at = unread.arg_true()
            unusual = self._read_unusual(cells.gather(at), lambda index: place(at[index]))
            numbers = numbers.scatter(at, unusual)
        return numbers

    def _read_unusual(self, cells: pl.Series, place: Callable[[int], str]) -> pl.Series:
        """Thousands marks, typographic minus signs and full-width digits; or the error."""
        tidy = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
        if self.decimal is None and len(at := tidy.str.contains(_AMBIGUOUS).arg_true()):
            raise DataError(
                f"{place(at[0])}: the mark in {cells[at[0]]!r} could be for decimals or for "
                "thousands; set " + mention.reader_option("decimal") + " to '.' or ','."
            )
        group, pattern = (".", _WITH_COMMA) if self.decimal == "," else (",", _WITH_POINT)
        bare = tidy.str.replace_all(f"[{group}{_SPACERS}]", "").str.replace(",", ".")
        numbers = bare.cast(pl.Float64, strict=False)
        if len(at := (numbers.is_null() | ~tidy.str.contains(pattern)).arg_true()):
            text = cells[at[0]]
            hint = f" with the decimal mark {self.decimal!r}" if is_number(text) else ""
            raise DataError(
                f"{place(at[0])}: {text[:60]!r} is not a number{hint}; correct the cell, add it to "
                + mention.reader_option("missing")
                + ", or name the column in "
                + mention.reader_option("categorical")
                + "."
            )
        if len(at := tidy.str.contains(_AMBIGUOUS).arg_true()):
            message = (
                f"{place(at[0])}: {cells[at[0]]!r} was read as {numbers[at[0]]:.0f}, as the "
                f"decimal mark is {self.decimal!r}; if that is wrong, set "
                + mention.reader_option("decimal")
                + "."
            )
            self._note(Notice("thousands_mark", message))
        return numbers
