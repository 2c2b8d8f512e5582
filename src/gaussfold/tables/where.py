"""Choosing rows with an SQL condition."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from gaussfold.messages import DataError, Notice
from gaussfold.tables.column_names import NUMBER, WORD, ColumnNames
from gaussfold.tables.columns import is_category
from gaussfold.tables.spellings import MOST_LABELS, respelled

# The condition is rebuilt from these alone. That rules out subqueries, which can read other files,
# and aggregates, whose value would depend on the batch.
_KEYWORDS = {
    *("AND", "OR", "NOT", "IN", "IS", "NULL", "TRUE", "FALSE", "LIKE", "ILIKE", "BETWEEN"),
    *("REGEXP", "RLIKE", "CASE", "WHEN", "THEN", "ELSE", "END", "AS"),
}
_TYPES = {"INT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "TEXT", "VARCHAR", "BOOLEAN", "DATE"}
_FUNCTIONS = {
    *("ABS", "CEIL", "FLOOR", "ROUND", "EXP", "LN", "LOG10", "LOG2", "MOD", "POW", "POWER", "SQRT"),
    *("LOWER", "UPPER", "LENGTH", "LEFT", "RIGHT", "SUBSTR", "TRIM", "REPLACE", "CONCAT"),
    *("STARTS_WITH", "ENDS_WITH", "REGEXP_LIKE", "COALESCE", "NULLIF", "GREATEST", "LEAST"),
    *("CAST", "DATE", "DATE_PART"),
}
_COMPARISONS = {"<", "<=", ">", ">=", "=", "==", "<>", "!="}
_SEPARATORS = {"AND", "OR", "WHEN", "THEN", "ELSE", ","}
_SYMBOL = re.compile(r"'(?:[^']|'')*'|<>|[<>=!]=|::|\|\||!?~\*?|[-+*/%<>=(),]")
_QUOTED = re.compile(r'"([^"]*)"|`([^`]*)`')


class Where:
    """A condition on each row. Rows for which it is unknown are left out, as in SQL."""

    def __init__(self, text: str, names: ColumnNames) -> None:
        self.text = text
        self.columns: list[str] = []
        tokens = list(self._tokens(names))
        self._divides = "/" in tokens
        self._literals = {t[1:-1].replace("''", "'") for t in tokens if t.startswith("'")}
        if not self.columns:
            raise self._error("it names no column; try something like \"age >= 18 AND sex = 'f'\"")
        if _has_chained_comparison(tokens):
            raise self._error("write a range as 'a > 1 AND a < 3', or as 'a BETWEEN 1 AND 3'")
        try:
            self._condition = pl.sql_expr(" ".join(tokens))
            # polars takes a stray last word for the result's name, but not within brackets.
            pl.sql_expr(f"({' '.join(tokens)})")
        except pl.exceptions.PolarsError as error:
            raise self._error(self._cause(error)) from None

    def keeps(self, frame: pl.DataFrame) -> pl.Series:
        """Whether each row meets the condition."""
        columns = []
        for index, name in enumerate(self.columns):
            column = frame[name].alias(f"v{index}_")
            if column.dtype.is_float():
                column = column.fill_nan(None)
            elif column.dtype.is_integer() and self._divides:
                # Whole numbers would divide differently from the fractions of a later batch.
                column = column.cast(pl.Float64)
            elif column.dtype in (pl.Categorical, pl.Enum):
                column = column.cast(pl.String)
            columns.append(column)
        try:
            result = pl.DataFrame(columns).with_columns(kept=self._condition)["kept"]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            advice = "compare numbers with numbers, and text with 'quoted text'"
            raise self._error(f"{self._cause(error)}; {advice}") from None
        if result.dtype not in (pl.Boolean, pl.Null):
            raise self._error('it must be true or false for each row, as in "age >= 18"')
        return result.cast(pl.Boolean).fill_null(False)

    def near_misses(
        self, frame: pl.DataFrame, keeps: pl.Series, exact: Collection[str]
    ) -> Iterator[Notice]:
        """Where a stray spelling, such as 'Male' under sex = 'male', decides a row's fate."""
        for name in self.columns if self._literals else ():
            column = frame[name]
            if name in exact or not is_category(column.dtype) or column.n_unique() > MOST_LABELS:
                continue
            alike = self.keeps(frame.with_columns(respelled(column, self._literals)))
            if len(strays := column.filter(alike != keeps)):
                message = (
                    f"In column {name!r}, {strays[0]!r} is spelled almost like a value in the "
                    "condition, and does not match it; to match both, list them with IN."
                )
                yield Notice("where_spelling", message, columns=(name,))

    def _tokens(self, names: ColumnNames) -> Iterator[str]:
        text, at, previous = self.text.strip(), 0, ""
        while at < len(text):
            word = WORD.match(text, at)
            if quoted := _QUOTED.match(text, at):
                token, at = self._column(quoted[1] or quoted[2] or "", names), quoted.end()
            elif text[at] != "'" and (spelling := names.punctuated_at(text, at)):
                token, at = self._column(spelling, names), at + len(spelling)
            elif symbol := NUMBER.match(text, at) or _SYMBOL.match(text, at):
                token, at = symbol[0], symbol.end()
            elif word:
                following = text[word.end() :].lstrip()[:1]
                token, at = self._word(word[0], previous, following, names), word.end()
            else:
                raise self._error(
                    f"{text[at]!r} is out of place; join conditions with AND or OR, "
                    "and close every quote"
                )
            yield token
            previous, at = token, len(text) - len(text[at:].lstrip())

    def _word(self, word: str, previous: str, following: str, names: ColumnNames) -> str:
        upper = word.upper()
        is_type = upper in _TYPES and (previous in ("AS", "::") or following == "'")
        # 'case' and 'end' are also likely names for columns.
        shadowed = (
            upper in ("CASE", "END") and following in tuple("=<>!") and names.candidates(word)
        )
        if (upper in _KEYWORDS and not shadowed) or is_type:
            return upper
        if upper == "SELECT" and not names.candidates(word):
            raise self._error("it cannot hold a query, only a test of each row")
        if following != "(":
            return self._column(word, names)
        if upper not in _FUNCTIONS:
            raise self._error(
                f"{word}() is not available; it can use only functions of one row, "
                "such as ABS, ROUND, LOWER and COALESCE"
            )
        return upper

    def _column(self, spelling: str, names: ColumnNames) -> str:
        try:
            column = names.find(spelling)
        except DataError as error:
            raise DataError(
                "In where: " + error.message + " Text values go in 'single quotes'."
            ) from None
        if column not in self.columns:
            self.columns.append(column)
        return f"v{self.columns.index(column)}_"

    def _cause(self, error: BaseException) -> str:
        first_line = str(error).partition("\n")[0]
        cause = re.sub(r" at Line: \d+, Column: \d+", "", first_line).rstrip(".")
        for index, name in enumerate(self.columns):
            cause = cause.replace(f"v{index}_", name)
        return cause

    def _error(self, cause: str) -> DataError:
        return DataError(f"The condition {self.text!r} cannot be used: {cause}.")


def _has_chained_comparison(tokens: list[str]) -> bool:
    """polars reads 1 < a < 3 as (1 < a) < 3, which is true of every row."""
    compared = [False]  # One for each open bracket.
    for token in tokens:
        if token in ("(", "CASE"):
            compared.append(False)
        elif token in (")", "END") and len(compared) > 1:
            compared.pop()
        elif token in _SEPARATORS:
            compared[-1] = False
        elif token in _COMPARISONS:
            if compared[-1]:
                return True
            compared[-1] = True
    return False
