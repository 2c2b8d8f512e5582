"""Excel, Parquet, SPSS and Stata files."""

import sys

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import gaussfold as gf
from gaussfold.tables import formats
from gaussfold.tables.reading import open_table

pytestmark = pytest.mark.filterwarnings("ignore::gaussfold.GaussfoldWarning")


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        [],
        [None, "Title"],
        [None, "id", "x", "kind"],
        [None, "007", 1 / 3, "a"],
        [None, "008", "#DIV/0!", "b"],
        [None, "009", 1.5e-13, "a"],
        [None, "010", "2.5", "b"],
    ]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_excel_keeps_every_digit(workbook):
    assert gf.read_table(workbook).to_dict(as_series=False) == {
        "id": ["007", "008", "009", "010"],
        "x": [1 / 3, None, 1.5e-13, 2.5],
        "kind": ["a", "b", "a", "b"],
    }
    assert "Excel sheet 'Data', decimal point, header in row 3" in open_table(workbook).description


def test_excel_sheets(workbook):
    assert gf.read_table(workbook, sheet=2).equals(gf.read_table(workbook, sheet="data"))
    with pytest.raises(gf.DataError, match="its sheets are 'Notes' and 'Data'"):
        gf.read_table(workbook, sheet="Results")


def test_a_missing_extra_gives_the_install_command(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(gf.DataError, match=r'pip install "\.\[excel\]"'):
        gf.read_table(workbook)


def test_parquet_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_CELLS", 400)
    frame = pl.DataFrame({"x": range(500), "y": [1.0, 2.0] * 250})
    frame.write_parquet(tmp_path / "t.parquet")
    assert [len(batch) for batch in open_table(tmp_path / "t.parquet").batches()] == [200, 200, 100]
    assert gf.read_table(tmp_path / "t.parquet").equals(frame)
    changed = gf.read_table(tmp_path / "t.parquet", missing=[0], categorical=["y"])
    assert changed.head(2).rows() == [(None, "1"), (1, "2")]


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_value_labels_and_missing_codes(tmp_path, ending):
    path, code = tmp_path / f"survey.{ending}", 99 if ending == "sav" else "a"
    data = pd.DataFrame({"group": [1, 2, 1], "mood": [1, 4, 7], "age": [30.5, code, 41.0]})
    labels = {"group": {1: "control", 2: "patient"}, "mood": {1: "low", 7: "high"}}
    if ending == "sav":
        pyreadstat.write_sav(data, path, variable_value_labels=labels, missing_ranges={"age": [99]})
    else:
        pyreadstat.write_dta(
            data, path, variable_value_labels=labels, missing_user_values={"age": ["a"]}
        )
    assert gf.read_table(path).rows() == [
        ("control", 1, 30.5),
        ("patient", 4, None),
        ("control", 7, 41),
    ]
    assert gf.read_table(path, categorical=["mood"])["mood"].to_list() == ["low", "4", "high"]


@pytest.mark.parametrize("start", [b"PAR1\x15", b"PK\x03\x04", b"$FL2", b"<stata_dta>"])
def test_damaged_files(tmp_path, start):
    (tmp_path / "file").write_bytes(start + bytes(range(200)))
    with pytest.raises(gf.DataError, match="cannot be read as"):
        gf.read_table(tmp_path / "file")
