"""Conversions of a typed column that give the same result in every batch."""

from itertools import compress

import polars as pl

from gaussfold.messages import DataError


def is_quantity(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def is_category(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def as_text(column: pl.Series) -> pl.Series:
    """Labels as text, with 1 and 1.0 spelled alike and NaN missing."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    if not (is_quantity(column.dtype) or is_category(column.dtype) or column.dtype == pl.Date):
        raise DataError(f"Column {column.name!r} holds {column.dtype}, which cannot be labels.")
    return column.cast(pl.String)


def as_numbers(column: pl.Series, rows: pl.Series) -> pl.Series:
    """Floats, or an error that names the first cell that is not a number."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return column
    if is_quantity(dtype):
        return column.cast(pl.Float64)
    if not is_category(dtype):
        raise DataError(f"Column {column.name!r} holds {dtype}; convert it to numbers or text.")
    numbers = column.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    if len(at := (numbers.is_null() & column.is_not_null()).arg_true()):
        raise DataError(
            f"Row {rows[at[0]]:,}, column {column.name!r}: {column[at[0]][:60]!r} is not a number, "
            "and a number is needed here."
        )
    return numbers


def as_typed(column: pl.Series) -> pl.Series:
    """Float64, with a narrow float as the decimal that was typed: 0.2, not 0.200000003."""
    if column.dtype.is_float() and column.dtype != pl.Float64:
        column = column.cast(pl.String)
    return column.cast(pl.Float64)


def in_normal_form(frame: pl.DataFrame) -> pl.DataFrame:
    """With its text in NFC, so that an accented letter has one spelling."""
    names = [name for name, dtype in frame.schema.items() if is_category(dtype)]
    if not names:
        return frame
    text = pl.selectors.by_name(names).cast(pl.String)
    beyond_ascii = frame.select((text.str.len_bytes() > text.str.len_chars()).any()).row(0)
    for name in compress(names, beyond_ascii):
        column = frame[name].cast(pl.String)
        # An Enum keeps its type, and so the order of its levels, unless it must change.
        if not (composed := column.str.normalize("NFC")).equals(column):
            frame = frame.with_columns(composed)
    return frame


def row_numbers(height: int, first: int = 1) -> pl.Series:
    return pl.int_range(first, first + height, eager=True).alias("row")
