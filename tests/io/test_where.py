"""`where` keeps the rows that SQLite keeps, and its cost is bounded."""

import random
import sqlite3
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

import gaussfold as gf
from gaussfold.tables.reading import open_table
from gaussfold.tables.where import Where

VALUES = {
    "i": ([0, 1, 2, 3, 100, 200, 255], pl.UInt8),
    "j": ([-128, -7, -1, 0, 2, 5, 127], pl.Int8),
    "x": ([-2.5, -0.5, 0.0, 0.25, 1.0, 1.5, 2.5, 40.0], pl.Float64),
    "dose": ([0.1, 0.2, 0.3, 0.7], pl.Float32),
    "g": (["u", "U", "ab", "Abc", "a.c", "it's", "a_b", "12x", "é"], pl.String),
    "day": ([date(2020, 1, 1), date(2020, 2, 29), date(2021, 12, 31)], pl.Date),
}
# Each kind of value, and the ways to write one. Division is written ÷.
GRAMMAR = {
    "test": [
        *(f"{{number}} {sign} {{number}}" for sign in ("<", "<=", ">", ">=", "=", "<>", "IS")),
        *(f"{{text}} {sign} {{text}}" for sign in ("<", "=", "!=", "IS NOT", "LIKE", "NOT LIKE")),
        *("{test} AND {test}", "{test} OR {test}", "NOT {test}", "({test})", "({test}) = ({test})"),
        *("{number} IS NULL", "({test}) IS NOT TRUE", "{number} IS FALSE", "i = '2'"),
        *("{number} BETWEEN {number} AND {number}", "{number} NOT IN ({number}, {number})"),
        *("{number} IN (0, -1, 2.5)", "{number} NOT IN (1, NULL)", "{text} IN ('u', 'ab')"),
        *("day > '2020-01-01'", "day IN ('2020-02-29')", "day LIKE '2020%'", "j NOT IN ()"),
        "DATE(day) BETWEEN '2020-01-01' AND '2020-02-29'",
    ],
    "number": [
        *(f"{{number}} {sign} {{number}}" for sign in "+-*÷%"),
        *(f"{name}({{number}})" for name in ("ABS", "SQRT", "LN", "CEIL", "FLOOR", "ROUND", "- ")),
        *(f"{name}({{number}}, {{number}})" for name in ("COALESCE", "NULLIF", "MOD")),
        *("({number})", "({test})", "POW({number}, 2)", "ROUND(x, 1)", "LENGTH({text})"),
        *("CAST({number} AS INT)", "CAST({text} AS INT)", "CAST({text} AS FLOAT)"),
        "CASE WHEN {test} THEN {number} WHEN {test} THEN {number} END",
        "CASE {number} WHEN {number} THEN {number} ELSE {number} END",
    ],
    "text": [
        *("{text} || {text}", "TRIM({text})", "REPLACE({text}, 'a', '$1')", "CAST(j AS TEXT)"),
        *("SUBSTR({text}, j)", "SUBSTR({text}, {number}, j)", "SUBSTR({text}, -2, 1)"),
        *("COALESCE({text}, {text})", "NULLIF({text}, {text})", "LOWER({text})"),
    ],
}
LEAVES = {
    "test": ["i > j", "x <= 1", "dose <= 0.2", "g = 'u'"],
    "number": ["i", "j", "x", "dose", "i", "j", "0", "2", "-1", "0.2", "NULL"],
    "text": ["g", "g", "'u'", "'a%'", "'_b%'", "'a.c'", "' it''s'", "NULL"],
}


def written(kind, depth, draw):
    if depth == 0 or (kind != "test" and draw.random() < 0.3):
        return draw.choice(LEAVES[kind])

    class Parts(dict):
        def __missing__(self, key):
            return written(key, depth - 1, draw)

    return draw.choice(GRAMMAR[kind]).format_map(Parts())


def kept(data, condition):
    table = open_table(data)
    where = Where(condition, table.names)
    return where.keeps(table.read(where.columns)).arg_true().to_list()


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_random_conditions_keep_the_rows_that_sqlite_keeps(tmp_path, ending):
    draw = random.Random(ending)
    data = {name: draw.choices([*values, None], k=80) for name, (values, _) in VALUES.items()}
    frame = pl.DataFrame(data, {name: dtype for name, (_, dtype) in VALUES.items()})
    getattr(frame, f"write_{ending}")(tmp_path / f"t.{ending}")
    table = open_table(open_table(tmp_path / f"t.{ending}").read())
    data["day"] = [day and day.isoformat() for day in data["day"]]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE t (i INT, j INT, x REAL, dose REAL, g TEXT, day TEXT)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", zip(*data.values(), strict=True))
        for _ in range(600):
            condition = written("test", draw.randint(1, 4), draw) + " AND (i IS i)"
            query = f"SELECT rowid - 1 FROM t WHERE {condition.replace('÷', '* 1.0 /')}"
            expected = [row for (row,) in db.execute(query)]
            assert kept(table, condition.replace("÷", "/")) == expected, condition


FRAME = pl.DataFrame(
    {
        "n": [1, 2, 2**62 + 1],
        "huge": pl.Series([1, 2, 2**64 - 1], dtype=pl.UInt64),
        "price": [Decimal("0.10"), Decimal("0.20"), None],
        "flag": [True, False, None],
        "g": pl.Series(["Ärger", "cafe\u0301", "café"], dtype=pl.Categorical),
        "at": [datetime(2020, 1, 1), datetime(2020, 1, 1, 12), datetime(2021, 3, 7)],
    }
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("n * 4 > 0", [0, 1, 2]),
        (f"n = {2**62} OR n - 1 = 1", [1]),
        ("n % 2 = 1", [0, 2]),
        ("huge - 2 < 0", [0]),
        ("price <= 0.1", [0]),
        ("flag", [0]),
        ("flag = 0 -- or else", [1]),
        ("g = 'café'", [1, 2]),
        ("g = 'cafe\u0301'", [1, 2]),
        ("g ILIKE 'är%' AND LOWER(g) = 'ärger'", [0]),
        ("g ~ '^c' AND g !~* '^Ä' AND REGEXP_LIKE(g, 'F', 'i')", [1, 2]),
        ("CONCAT(LEFT(g, 1), NULL, RIGHT(g, 1)) = 'Är'", [0]),
        ("STARTS_WITH(g, 'c') AND ENDS_WITH(g, 'é') AND n::TEXT = '2'", [1]),
        ("GREATEST(price, 0.15) = 0.15 AND LEAST(n, 5) > 1", [2]),
        ("at = '2020-01-01'", [0]),
        ("at > '2020-01-01 06:00'", [1, 2]),
        ("DATE(at) = DATE '2020-01-01'", [0, 1]),
        ("DATE_PART('month', at) = 3 AND DATE_PART('dow', at) = 0", [2]),
    ],
)
def test_types_and_functions_that_sqlite_lacks(condition, rows):
    assert kept(FRAME, condition) == rows


def test_long_and_deep_conditions_within_the_limits():
    assert kept(FRAME, " OR ".join(f"n = {i}" for i in range(2, 802))) == [1]
    assert kept(FRAME, "NULLIF(" * 30 + "n" + ", 2)" * 30 + " > 0") == [0, 2]
    assert kept(FRAME, f"n IN ({', '.join(map(str, range(2, 30_000)))})") == [1]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (" OR ".join(["n = 1"] * 9000), "over 5,000 operations"),
        (f"COALESCE({', '.join(['n'] * 9000)}) = 1", "over 5,000 operations"),
        ("(" * 500 + "n = 1" + ")" * 500, "over 100 levels"),
        ("NOT " * 500 + "flag", "over 100 levels"),
        (f"g = '{'a' * 1_000_000}'", "over 1,000,000 characters"),
        ("REPLACE(" * 30 + "g" + ", 'r', 'rrrr')" * 30 + " = ''", "over 10,000 characters"),
        ("at > '01/02/2020'", "'01/02/2020' is not a date such as"),
        ("at > 2020", "compare dates with dates"),
        ("ABS(n, 2) > 1", "number of arguments"),
        ("g REGEXP '('", "regex"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_are_one_short_line(condition, message):
    with pytest.raises(gf.DataError, match=message) as caught:
        kept(FRAME, condition)
    assert len(str(caught.value)) < 400
