"""Arithmetic inside a formula, such as `log(x + 1)`.

Formulas come from model files too, so nothing here is ever handed to `eval`. An expression is
checked against a short list of operations, and then computed by walking its syntax tree. Columns
appear in it as v0, v1 and so on, whatever their names.
"""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from gaussfold.messages import DataError, mention
from gaussfold.tables.columns import as_numbers, as_text

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": np.positive,
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "expm1", "sign", "floor")},
    **{name: getattr(np, name) for name in ("ceil", "log", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh")},
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "asinh", "atanh")},
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_LEARNING = {
    *("center", "scale", "standardize", "poly", "bs", "ns", "cr", "cs", "cc", "te"),
    *("mean", "median", "sd", "std", "rank", "min", "max", "cut", "lag"),
}
_MOST_CHARACTERS = 1000
_MOST_DEPTH = 100


def check_function(name: str) -> None:
    if name in _LEARNING:
        advice = "write powers as I(x^2)" if name == "poly" else "use fixed numbers, as in I(x - 5)"
        raise DataError(
            f"{name}() depends on other rows, which would leak test rows into cross-validation; "
            f"{advice}. The models need no centring or scaling."
        )
    if name not in _FUNCTIONS:
        raise DataError(f"A formula cannot call {name!r}; it can call C, {', '.join(_FUNCTIONS)}.")


@lru_cache(maxsize=4096)
def checked_tree(expression: str, column_count: int) -> ast.expr:
    """The syntax tree of an expression that uses only the allowed operations."""
    refusal = DataError(
        "A term can hold only columns, numbers, + - * / ^, one comparison at a time and functions "
        "of one argument."
    )

    def check(node: ast.expr, depth: int) -> None:
        children: Sequence[ast.expr] = []
        match node:
            case ast.Name(name) if re.fullmatch(r"v[0-9]+", name) and int(name[1:]) < column_count:
                pass
            case ast.Constant(int() | float() as value) if abs(value) < 1e308:
                pass
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                children = [operand]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                children = [left, right]
            case ast.Compare(ast.Name() as left, [ast.Eq() | ast.NotEq()], [ast.Constant(str())]):
                children = [left]
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                children = [left, right]
            case ast.Call(ast.Name(name), [argument], []):
                check_function(name)
                children = [argument]
            case _:
                raise refusal
        if depth > _MOST_DEPTH:
            raise refusal
        for child in children:
            check(child, depth + 1)

    if len(expression) > _MOST_CHARACTERS:
        raise DataError(f"A term can have at most {_MOST_CHARACTERS:,} characters.")
    try:
        tree = ast.parse(expression, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refusal from None
    check(tree, 0)
    return tree


def evaluate(
    expression: str, columns: Sequence[pl.Series], rows: pl.Series, name: str
) -> pl.Series:
    """Compute an expression row by row. It is missing where one of its columns is."""
    missing = np.zeros(len(rows), dtype=bool)
    for column in columns:
        present = column.fill_nan(None) if column.dtype.is_float() else column
        missing |= present.is_null().to_numpy()

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(variable):
                return as_numbers(columns[int(variable[1:])], rows).to_numpy()
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Compare(ast.Name(variable), [op], [ast.Constant(str() as label)]):
                same = _COMPARISONS[type(op)](as_text(columns[int(variable[1:])]), label)
                return same.cast(pl.Float64).to_numpy()
            case ast.Compare(left, [op], [right]):
                a, b = value(left), value(right)
                return np.where(np.isnan(a) | np.isnan(b), np.nan, _COMPARISONS[type(op)](a, b))
            case ast.Call(ast.Name(function), [argument]):
                return _FUNCTIONS[function](value(argument))
        raise AssertionError("checked_tree lets nothing else through")

    with np.errstate(all="ignore"):
        result = np.where(missing, np.nan, value(checked_tree(expression, len(columns))))
    if len(undefined := np.flatnonzero(~np.isfinite(result) & ~missing)):
        at = int(undefined[0])
        cells = " and ".join(f"column {column.name!r} is {column[at]!r}" for column in columns)
        raise DataError(
            f"Row {rows[at]:,}: {name} has no finite value where {cells}; "
            "change the term, as in log(x + 1), or leave such rows out with "
            + mention.option("where")
            + "."
        )
    return pl.Series(name, result, nan_to_null=True)
