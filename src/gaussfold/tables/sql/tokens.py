"""The words of an SQL condition, with its columns looked up."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from gaussfold.messages import DataError
from gaussfold.tables.column_names import NUMBER, WORD, ColumnNames
from gaussfold.tables.sql.operations import CASTS, FUNCTIONS
from gaussfold.tables.sql.values import ConditionError

_KEYWORDS = {
    *("AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "BETWEEN", "REGEXP", "RLIKE"),
    *("CASE", "WHEN", "THEN", "ELSE", "END", "AS"),
}
_CONSTANTS = {"NULL": None, "TRUE": True, "FALSE": False}
_SYMBOL = re.compile(r"<>|[<>=!]=|::|\|\||!?~\*?|[-+*/%<>=(),]")
_TEXT = re.compile(r"'((?:[^']++|'')*+)'")
_QUOTED_NAME = re.compile(r'"([^"]*)"|`([^`]*)`')
_GAP = re.compile(r"(?:\s+|--[^\n]*|/\*.*?(?:\*/|\Z))*+", re.DOTALL)


class Token(NamedTuple):
    """`kind` is "column", "constant", "function" or "type"; or the keyword or symbol itself."""

    kind: str
    value: Any


def tokens(text: str, names: ColumnNames) -> Iterator[Token]:
    at, previous = _after_gap(text, 0), ""
    while at < len(text):
        if quoted := _TEXT.match(text, at):
            label = unicodedata.normalize("NFC", quoted[1].replace("''", "'"))
            token, at = Token("constant", label), quoted.end()
        elif quoted := _QUOTED_NAME.match(text, at):
            token, at = _column(quoted[1] or quoted[2] or "", names), quoted.end()
        elif spelling := names.punctuated_at(text, at):
            token, at = _column(spelling, names), at + len(spelling)
        elif number := NUMBER.match(text, at):
            token, at = Token("constant", _number(number[0])), number.end()
        elif symbol := _SYMBOL.match(text, at):
            token, at = Token(symbol[0], symbol[0]), symbol.end()
        elif word := WORD.match(text, at):
            at = _after_gap(text, word.end())
            token = _word(word[0], previous, text[at : at + 1], names)
        else:
            raise ConditionError(
                f"{text[at]!r} is out of place; join conditions with AND or OR, "
                "and close every quote"
            )
        yield token
        previous, at = token.kind, _after_gap(text, at)


def _after_gap(text: str, at: int) -> int:
    """Past any spaces and comments."""
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _number(text: str) -> int | float:
    return int(text) if text.isdigit() and len(text) < 20 and int(text) < 2**63 else float(text)


def _word(word: str, previous: str, following: str, names: ColumnNames) -> Token:
    upper = word.upper()
    # 'case' and 'end' are also likely names for columns.
    shadowed = upper in ("CASE", "END") and following in tuple("=<>!") and names.candidates(word)
    if upper in _KEYWORDS and not shadowed:
        return Token(upper, word)
    if upper in _CONSTANTS:
        return Token("constant", _CONSTANTS[upper])
    if upper in CASTS and (previous in ("AS", "::") or following == "'"):
        return Token("type", upper)
    if upper == "SELECT" and not names.candidates(word):
        raise ConditionError("it cannot hold a query, only a test of each row")
    if following != "(":
        return _column(word, names)
    if upper not in FUNCTIONS and upper != "CAST":
        raise ConditionError(
            f"{word}() is not available; it can use only functions of one row, "
            "such as ABS, ROUND, LOWER and COALESCE"
        )
    return Token("function", upper)


def _column(spelling: str, names: ColumnNames) -> Token:
    try:
        return Token("column", names.find(spelling))
    except DataError as error:
        raise DataError(
            "In where: " + error.message + " Text values go in 'single quotes'."
        ) from None
