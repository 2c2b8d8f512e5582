"""Streaming gives the in-memory result; output is complete or absent."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import gaussfold as gf
from gaussfold.formula import response_split as split
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.tables import delimited
from gaussfold.tables.output import check_output, write_csv
from gaussfold.tables.reading import open_table


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A class, a level, a fraction and a zero-padded id first appear in the last row."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(split, "_BLOCK_BYTES", 800)
    values = np.random.default_rng(0).integers(1, 500, size=(1500, 2))
    rows = [f"{i},{'ab'[i % 2]},{'uv'[x % 2]},{x},{s},{i % 7}" for i, (x, s) in enumerate(values)]
    rows[700] = "700,,u,NA,,0\n"
    rows[900] = "900,a,u,1,1,about 3"
    text = "\n".join(["id,y,g,x,score,other", *rows, "007,c,w,2.5,9,1"])
    (tmp_path / "long.csv").write_text(text)
    return tmp_path / "long.csv"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ . - other", {}),
        ("y ~ log(x) + C(score > 100)", {"where": "id > 1000 OR g = 'w'", "extras": ["score"]}),
        ("score ~ g + x", {"where": "x / 2 > 1", "split": "quartiles", "carry": ["id", "x"]}),
    ],
)
def test_streamed_equals_held(path, formula, options):
    held, streamed = (
        ModelFrame(open_table(path), formula, in_memory=flag, **options) for flag in (True, False)
    )
    assert len(list(streamed.batches())) > 1
    a, b = held.read(), streamed.read()
    assert held.design == streamed.design
    assert (held.rows_read, held.rows_kept) == (streamed.rows_read, streamed.rows_kept)
    assert held.notices == streamed.notices
    for part in ("features", "extras", "carried"):
        assert_frame_equal(getattr(a, part), getattr(b, part), check_exact=True)
    assert_series_equal(a.labels, b.labels)
    assert_series_equal(a.rows, b.rows)


def test_late_arrivals_and_row_numbers(path):
    data = ModelFrame(open_table(path), "y ~ g + x", where="g = 'w' OR id = 1", in_memory=False)
    batch = data.read()
    assert (data.design.classes, data.rows_read, data.rows_kept) == (("b", "c"), 1501, 2)
    assert (batch.rows.to_list(), batch.features.row(1)) == ([2, 1501], (1, 2.5))


def test_a_dirty_cell_matters_only_in_a_column_in_use(path):
    with pytest.raises(gf.DataError, match=r"Row 901 \(line 903\), column 'other': 'about 3'"):
        ModelFrame(open_table(path), "y ~ other", in_memory=False).read()


def test_prediction_needs_no_response_and_carries_ids_as_written(path, tmp_path):
    design = ModelFrame(open_table(path), "y ~ g + x").design
    (tmp_path / "new.csv").write_text("X,g,id\n1,v,1.10\n2,z,NA\n")
    data = ModelFrame(open_table(tmp_path / "new.csv"), design, labelled=False, carry=["id"])
    batch = data.read()
    assert batch.features.rows() == [(1, 0, 1), (None, None, 2)]
    assert (batch.labels, batch.carried["id"].to_list()) == (None, ["1.10", "NA"])
    assert [notice.code for notice in data.notices] == ["unseen_level"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    frame = pl.DataFrame({"=a": ["=1+1", "@x", "-1", "-a", None], "p": [-0.5] * 5})
    assert write_csv([frame[:2], frame[2:]], tmp_path / "out.csv") == 5
    assert (tmp_path / "out.csv").read_text() == (
        "'=a,p\n'=1+1,-0.5\n'@x,-0.5\n-1,-0.5\n'-a,-0.5\n,-0.5\n"
    )


def test_labels_that_are_bare_signs_are_written_as_given(tmp_path):
    write_csv([pl.DataFrame({"a": ["+", "-", "+/-", "+A1"]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a\n+\n-\n+/-\n'+A1\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise gf.DataError("midway")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(gf.DataError, match="midway"):
        write_csv(batches(), tmp_path / "out.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_no_output_overwrites_an_input(path, tmp_path):
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(gf.DataError, match="also an input"):
        check_output(tmp_path / "link.csv", open_table(path).paths)
