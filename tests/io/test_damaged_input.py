"""Whatever comes in, only a result or a one-line DataError comes out."""

import json
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaussfold as gf

LINES = (Path(__file__).parents[2] / "examples" / "penguins.csv").read_bytes().splitlines(True)
SAMPLE = b"".join(LINES[::30])
FRAME = pl.DataFrame({"y": [0, 1, 1], "a": [1.5, None, -2.0], "g": ["u", "v", None]})
DAMAGE = [bytes([byte]) for byte in b'",;\t\n\r \0\xff\xe4.#-e9'] + [b"NA", b"\xef\xbb\xbf", b""]
WORDS = "y a g . + - * : / ^ ( ) 2 0 1e999 log( C( I( ` ' 'u' == > , ~ AND IN IS NULL LIKE".split()  # noqa: SIM905

pytestmark = pytest.mark.filterwarnings("ignore::gaussfold.GaussfoldWarning")
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)
phrases = st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)


@contextmanager
def result_or_one_line():
    try:
        yield
    except gf.DataError as error:
        assert "\n" not in str(error)


@seeded
@given(
    edits=st.lists(
        st.tuples(st.integers(0, len(SAMPLE)), st.integers(0, 400), st.sampled_from(DAMAGE)),
        max_size=5,
    )
)
def test_damaged_text(tmp_path_factory, edits):
    data = SAMPLE
    for at, length, new in edits:
        data = data[:at] + new + data[at + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(data)
    with result_or_one_line():
        gf.read_table(path)
    with result_or_one_line():
        gf.model_frame(path, "species ~ .")


@seeded
@given(phrase=phrases)
def test_jumbled_formulas_and_conditions(phrase):
    for formula in (f"y ~ {phrase}", f"y ~ I({phrase})"):
        with result_or_one_line():
            gf.model_frame(FRAME, formula)
    with result_or_one_line():
        gf.model_frame(FRAME, "y ~ a", where=phrase)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


@seeded
@given(
    data=st.data(),
    value=st.sampled_from([None, -1, 10**30, 0.5, True, "", "v9", "\ud800", [], [[]], ["x"], {}]),
)
def test_damaged_designs(data, value):
    record = json.loads(gf.model_design(FRAME, "y ~ g + abs(a)", split=0.5).to_json())
    node, key = data.draw(st.sampled_from(list(places(record))))
    node[key] = value
    with result_or_one_line():
        gf.model_frame(FRAME, gf.Design.from_json(json.dumps(record)))
