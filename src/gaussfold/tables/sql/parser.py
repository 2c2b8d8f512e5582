"""From the tokens of a condition to a flat list of steps, with SQLite's precedence.

The steps are in postfix order, so each part is computed once, and a long chain needs no recursion.
The grammar has no subqueries, which could read other files, and no aggregates, whose value would
depend on the batch.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import polars as pl

from gaussfold.tables.sql import operations as sql
from gaussfold.tables.sql.tokens import Token
from gaussfold.tables.sql.values import ConditionError, as_number, constants

MOST_OPERATIONS = 5000
MOST_NESTING = 100

_OR, _AND, _NOT, _TEST, _SUM, _PRODUCT, _JOIN, _SIGN, _CAST = range(9)
_ORDERINGS = ("<", "<=", ">", ">=")
_COMPARISONS = (*_ORDERINGS, "=", "==", "<>", "!=")
_NEGATABLE = ("IN", "BETWEEN", "LIKE", "ILIKE", "REGEXP", "RLIKE")
_PRECEDENCE = {
    "OR": _OR,
    "AND": _AND,
    "+": _SUM,
    "-": _SUM,
    "||": _JOIN,
    "::": _CAST,
    **dict.fromkeys((*_COMPARISONS, *_NEGATABLE, "IS", "NOT", "~", "~*", "!~", "!~*"), _TEST),
    **dict.fromkeys("*/%", _PRODUCT),
}
_THE_END = Token("the end", None)


class Operation(NamedTuple):
    """Replaces the last `arity` values with what `compute` makes of them."""

    compute: Callable[..., pl.Series]
    arity: int


Step = str | pl.Series | Operation  # A column's name, constants, or an operation.


class ConditionParser:
    def __init__(self, tokens: Iterable[Token]) -> None:
        self.steps: list[Step] = []
        self._tokens = [*tokens, _THE_END]
        self._at = self._depth = self._size = 0
        self._expression()
        self._expect(_THE_END.kind)

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _skip(self, kind: str) -> bool:
        found = self._next.kind == kind
        self._at += found
        return found

    def _expect(self, *kinds: str) -> Token:
        token = self._next
        if token.kind not in kinds:
            raise self._out_of_place()
        self._at += 1
        return token

    def _out_of_place(self) -> ConditionError:
        if self._next is _THE_END:
            return ConditionError("it ends too early; complete it, and close every bracket")
        return ConditionError(f"{self._next.value!r} is out of place")

    def _emit(self, compute: Callable[..., pl.Series], arity: int) -> None:
        self.steps.append(Operation(compute, arity))
        self._count()

    def _count(self) -> None:
        self._size += 1
        if self._size > MOST_OPERATIONS:
            raise ConditionError(
                f"it has over {MOST_OPERATIONS:,} operations; list values as in 'a IN (1, 2, 3)', "
                "which counts as one"
            )

    def _expression(self, lowest: int = _OR) -> None:
        """An operand, and the operators that bind at least as tightly as `lowest`."""
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise ConditionError(f"it is nested over {MOST_NESTING} levels deep; simplify it")
        self._operand()
        previous = ""
        while (level := _PRECEDENCE.get(kind := self._next.kind, -1)) >= lowest:
            # SQL reads 1 < a < 3 as (1 < a) < 3, which is true of every row.
            if (kind in _COMPARISONS and previous in _COMPARISONS) or (
                kind in _ORDERINGS and _PRECEDENCE.get(previous) == _TEST
            ):
                raise ConditionError(
                    "write a range as 'a > 1 AND a < 3', or as 'a BETWEEN 1 AND 3'"
                )
            self._at, previous = self._at + 1, kind
            self._operator(kind, level)
        self._depth -= 1

    def _operator(self, kind: str, level: int) -> None:
        negated = kind in ("NOT", "!~", "!~*") or (kind == "IS" and self._skip("NOT"))
        if kind == "NOT":
            kind = self._expect(*_NEGATABLE).kind
        if kind == "::":
            self._emit(sql.CASTS[self._expect("type").value], 1)
        elif kind == "IN":
            self._options()
        elif kind == "BETWEEN":
            self._expression(_SUM)
            self._expect("AND")
            self._expression(_SUM)
            self._emit(sql.between, 3)
        else:
            self._expression(level + 1)
            self._emit(sql.OPERATORS[kind.replace("!~", "~")], 2)
        if negated:
            self._emit(sql.negation, 1)

    def _operand(self) -> None:
        kind, value = self._expect(
            "column", "constant", "type", "function", "(", "NOT", "-", "+", "CASE"
        )
        if kind == "column":
            self.steps.append(value)
        elif kind == "constant":
            self.steps.append(constants([value]))
        elif kind == "type":
            self.steps.append(constants([self._expect("constant").value]))
            self._emit(sql.CASTS[value], 1)
        elif kind == "function":
            self._call(value)
        elif kind == "CASE":
            self._case()
        elif kind == "(":
            self._expression()
            self._expect(")")
        else:
            self._expression(_NOT if kind == "NOT" else _SIGN)
            self._emit({"NOT": sql.negation, "-": sql.opposite, "+": as_number}[kind], 1)

    def _arguments(self) -> int:
        count = 1
        self._expression()
        while self._expect(",", ")").kind == ",":
            self._expression()
            self._count()
            count += 1
        return count

    def _call(self, name: str) -> None:
        self._expect("(")
        if name == "CAST":
            self._expression()
            self._expect("AS")
            self._emit(sql.CASTS[self._expect("type").value], 1)
            self._expect(")")
            return
        count = self._arguments()
        try:
            inspect.signature(sql.FUNCTIONS[name]).bind(*range(count))
        except TypeError:
            raise ConditionError(f"{name}() has the wrong number of arguments") from None
        self._emit(sql.FUNCTIONS[name], count)

    def _case(self) -> None:
        has_subject = self._next.kind != "WHEN"
        if has_subject:
            self._expression()
        count = has_subject + 1
        while self._skip("WHEN"):
            self._expression()
            self._expect("THEN")
            self._expression()
            self._count()
            count += 2
        if count < 3:
            raise self._out_of_place()
        if self._skip("ELSE"):
            self._expression()
        else:
            self.steps.append(constants([None]))
        self._expect("END")
        self._emit(sql.case_of if has_subject else sql.case, count)

    def _options(self) -> None:
        self._expect("(")
        start = self._at
        if (values := self._plain_list()) is not None:
            self.steps.append(constants(values))
            self._emit(sql.among_constants, 2)
        else:
            self._at = start
            self._emit(sql.among, 1 + self._arguments())

    def _plain_list(self) -> list[Any] | None:
        """Only numbers or only text, up to the closing bracket: one step at any length."""
        values: list[Any] = []
        while not self._skip(")"):
            if values and not self._skip(","):
                return None
            negative, value = self._skip("-"), self._next.value
            if not self._skip("constant") or (negative and not isinstance(value, int | float)):
                return None
            values.append(-value if negative else value)
        return values if len({isinstance(v, str) for v in values if v is not None}) < 2 else None
