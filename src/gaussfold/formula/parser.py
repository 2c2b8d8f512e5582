"""From the text of a formula to its response and terms.

Columns and function calls are recognised here. formulaic expands the operators (`*`, `:`, `/`,
`^`), and sees only placeholders. Sums of single terms never import it, which saves a second.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gaussfold.formula.expressions import check_function, checked_tree
from gaussfold.messages import DataError
from gaussfold.tables.column_names import NUMBER, WORD, ColumnNames

_MOST_TERMS = 50_000
_CATEGORY_FUNCTIONS = ("C", "factor", "as.factor")
_SYMBOL = re.compile(r"""\*\*|[<>=!]=|[-+*/:^()~<>,=.]|"[^"\\]*"|'[^'\\]*'""")
_PATSY_NAME = re.compile(r"""Q\(\s*(["'])(.*?)\1\s*\)""")
_CALL = re.compile(r"(?:np\.|numpy\.)?([^\W\d][\w.]*)\s*\(")


@dataclass(frozen=True)
class Factor:
    """A column, or a calculation on columns. It is categorical if it has `levels`."""

    name: str
    columns: tuple[str, ...]
    expression: str | None = None
    levels: tuple[str, ...] | None = None

    def __hash__(self) -> int:
        return hash(self.name)  # Hashing the levels would cost their number at every look-up.


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `implied` holds the columns that only the `.` brought in."""

    response: str
    terms: tuple[Term, ...]
    implied: frozenset[str]


@dataclass(frozen=True)
class _Column:
    name: str


_Token = str | _Column


def parse_formula(text: str, columns: ColumnNames, reserved: Sequence[str] = ()) -> Formula:
    """Resolve a formula against a table's columns. The `.` skips those that are `reserved`."""
    items = list(_with_factors(list(_tokens(text, columns))))
    left = items[0] if items[1:2] == ["~"] else None
    if not isinstance(left, Factor) or left.expression or items.count("~") > 1:
        raise DataError(
            f"A formula has one column, a ~ and the predictors, as in 'species ~ length + mass' "
            f"or 'species ~ .'; got {text[:200]!r}."
        )
    response, right = left.columns[0], items[2:]
    skipped = {response, *reserved}
    everything = [Factor(c, (c,)) for c in columns if c not in skipped] if "." in right else []

    terms: dict[frozenset[Factor], Term] = {}
    named = set()
    for sign, summand in _summands(right):
        for term in _expanded(summand, everything):
            if sign == "+":
                terms.setdefault(frozenset(term), term)
            else:
                terms.pop(frozenset(term), None)
        if sign == "+":
            named |= {item for item in summand if isinstance(item, Factor)}
    if any(response in factor.columns for term in terms.values() for factor in term):
        raise DataError(f"The response {response!r} is also a predictor; remove it after the ~.")
    implied = frozenset(factor.name for factor in everything if factor not in named)
    return Formula(response, tuple(sorted(terms.values(), key=len)), implied)


def _tokens(text: str, names: ColumnNames) -> Iterator[_Token]:
    """Columns, numbers, symbols, and function names with their bracket, such as 'log('."""
    at = 0
    while at < len(text):
        if text[at].isspace():
            at += 1
        elif text[at] == "`" and (end := text.find("`", at + 1)) > 0:
            yield _Column(names.find(text[at + 1 : end]))
            at = end + 1
        elif spelling := names.punctuated_at(text, at):
            yield _Column(names.find(spelling))
            at += len(spelling)
        elif quoted := _PATSY_NAME.match(text, at):
            yield _Column(names.find(quoted[2]))
            at = quoted.end()
        elif call := _CALL.match(text, at):
            if call[1] not in _CATEGORY_FUNCTIONS:
                check_function(call[1])
            yield f"{call[1]}("
            at = call.end()
        elif not NUMBER.match(text, at) and (word := WORD.match(text, at)):
            yield _Column(names.find(word[0]))
            at = word.end()
        elif symbol := NUMBER.match(text, at) or _SYMBOL.match(text, at):
            yield "**" if symbol[0] == "^" else symbol[0]
            at = symbol.end()
        else:
            raise DataError(
                f"The formula cannot have {text[at]!r} at position {at + 1}; "
                "put a column name that has it in `backticks`."
            )


def _depths(tokens: Sequence[object]) -> list[int]:
    """How many brackets are open after each token."""
    steps = (isinstance(t, str) and t.endswith("(") - (t == ")") for t in tokens)
    return list(accumulate(map(int, steps)))


def _with_factors(tokens: list[_Token]) -> Iterator[str | Factor]:
    """Make each column and each outermost call into a factor."""
    depths = _depths(tokens)
    if depths and (depths[-1] or min(depths) < 0):
        raise DataError("The formula's brackets do not match.")
    at = 0
    while at < len(tokens):
        token, end = tokens[at], at
        if isinstance(token, _Column):
            yield Factor(token.name, (token.name,))
        elif token != "(" and token.endswith("("):
            end = depths.index(depths[at] - 1, at)
            yield _call(token[:-1], tokens[at + 1 : end])
        else:
            yield token
        at = end + 1


def _call(function: str, argument: list[_Token]) -> Factor:
    columns = tuple(dict.fromkeys(t.name for t in argument if isinstance(t, _Column)))
    if not columns:
        raise DataError(f"{function}() needs a column; put a name that is a number in `backticks`.")
    if function in _CATEGORY_FUNCTIONS:
        if len(argument) == 1:
            return Factor(columns[0], columns, levels=())
        if "," in argument:
            raise DataError("C() takes one column and no contrasts; the first level is the base.")
        return replace(_call("I", argument), levels=())
    parts = [f"v{columns.index(t.name)}" if isinstance(t, _Column) else t for t in argument]
    expression = ast.unparse(checked_tree(f"{function}({' '.join(parts)})", len(columns)))
    name = re.sub(
        r"""'[^']*'|"[^"]*"|\bv(\d+)\b""",
        lambda match: columns[int(match[1])] if match[1] else match[0],
        expression.replace(" ** ", "^"),
    )
    return Factor(name, columns, expression)


def _summands(items: list[str | Factor]) -> Iterator[tuple[str, list[str | Factor]]]:
    sign, start = "+", 0
    for at, (item, depth) in enumerate(zip(items, _depths(items), strict=True)):
        if depth == 0 and item in ("+", "-"):
            if at:
                yield sign, items[start:at]
            sign, start = str(item), at + 1
    yield sign, items[start:]


def _expanded(summand: list[str | Factor], everything: list[Factor]) -> list[Term]:
    match summand:
        case ["."]:
            return [(factor,) for factor in everything]
        case [Factor() as factor]:
            return [(factor,)]
        case ["0" | "1"]:  # The class means take the place of an intercept.
            return []

    keys: dict[Factor, str] = {}

    def spelled(item: str | Factor) -> str:
        if item == ".":
            return f"({' + '.join(map(spelled, everything))})"
        return item if isinstance(item, str) else keys.setdefault(item, f"f{len(keys)}")

    shown = " ".join(item if isinstance(item, str) else item.name for item in summand)[:200]
    unreadable = DataError(
        f"The formula cannot be read at {shown!r}; join columns with + - * : or /, put arithmetic "
        "inside I(), and put a name that is a number in `backticks`."
        if summand
        else "The formula lacks a term after a ~, + or -."
    )
    outline = (
        "x" if isinstance(item, Factor) else {".": "all", ":": "@"}.get(item, item)
        for item in summand
    )
    try:
        size = _most_terms(ast.parse(" ".join(outline), mode="eval").body, len(everything))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise unreadable from None
    if size > _MOST_TERMS:
        raise DataError(f"{shown!r} expands to too many terms; name the interactions you need.")

    import formulaic
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(include_intercept=False, feature_flags=set())
    try:
        text = " ".join(map(spelled, summand))
        terms = formulaic.Formula(text, _parser=parser, _ordering="none")
    except (FormulaicError, RecursionError):
        raise unreadable from None
    factors = {key: factor for factor, key in keys.items()}
    return [tuple(factors[part.expr] for part in term.factors) for term in terms]


def _most_terms(node: ast.expr, dot: int) -> int:
    """An upper bound on the terms that an expansion goes through, found before doing it."""
    match node:
        case ast.Name(name):
            return dot if name == "all" else 1
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as power)) if 1 <= power <= 20:
            return min(int(_most_terms(left, dot) ** power), _MOST_TERMS + 1)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Div(), right):
            return _most_terms(left, dot) + _most_terms(right, dot)
        case ast.BinOp(left, ast.Mult() | ast.MatMult() as op, right):
            a, b = _most_terms(left, dot), _most_terms(right, dot)
            return a * b + (a + b if isinstance(op, ast.Mult) else 0)
    raise ValueError("not a formula")
