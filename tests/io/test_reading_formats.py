"""Files that have types of their own: Excel, Parquet, SPSS, Stata, SAS, R and ARFF."""

import gzip
import lzma
import sys
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import scipy.io
from support import ROOT

import gaussfold as gf
from gaussfold.tables import parquet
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
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(gf.DataError, match=r'pip install "\.\[excel\]"'):
        gf.read_table(workbook)


def test_parquet_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 400)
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


def saved_book(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    hidden = book.create_sheet("Lists")
    hidden.sheet_state = "hidden"
    for number in range(50):
        hidden.append([number, number + 1])
    book.save(path)
    return path


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_typed_numbers_ignore_the_decimal_mark_of_text_cells(tmp_path, options):
    rows = [["a", "b"], [5.125, 1], [4.875, "2,5"], [3.001, 3]]
    table = gf.read_table(saved_book(tmp_path / "t.xlsx", rows), **options)
    assert table.rows() == [(5.125, 1), (4.875, 2.5), (3.001, 3)]


def test_a_transposed_sheet_with_dates(tmp_path):
    rows = [["x", 1.5, 2.5], ["day", date(2020, 1, 1), date(2020, 1, 2)], ["y", "a", "b"]]
    table = gf.read_table(saved_book(tmp_path / "t.xlsx", rows), transpose=True)
    assert table.rows() == [(1.5, "2020-01-01", "a"), (2.5, "2020-01-02", "b")]


def test_names_in_a_sheet_stay_above_their_columns(tmp_path):
    rows = [["mouse", "x", None], *([number, 1.5, "u"] for number in (1, 2, 3))]
    assert gf.read_table(saved_book(tmp_path / "t.xlsx", rows)).columns == [
        "mouse",
        "x",
        "column_3",
    ]


def test_stata_floats_compare_as_typed(tmp_path):
    data = pd.DataFrame({"y": [0, 1, 0, 1], "dose": pd.array([0.1, 0.2, 0.1, 0.3], "float32")})
    data.to_stata(tmp_path / "t.dta", write_index=False)
    X, _ = gf.model_frame(tmp_path / "t.dta", "y ~ dose", where="dose <= 0.2")
    assert X["dose"].to_list() == [0.1, 0.2, 0.1]


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "windows-1252"])
def test_spss_takes_pythons_names_for_encodings(tmp_path, encoding):
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(pd.DataFrame({"g": ["grXn", "blau"]}), path)
    path.write_bytes(path.read_bytes().replace(b"grXn", "grün".encode("latin-1")))
    assert gf.read_table(path, encoding=encoding)["g"].to_list() == ["grün", "blau"]


def test_values_that_share_a_label_stay_apart(tmp_path):
    path, labels = tmp_path / "t.sav", {"x": {1: "no", 2: "yes", 3: "yes"}}
    pyreadstat.write_sav(pd.DataFrame({"x": [1, 2, 3]}), path, variable_value_labels=labels)
    assert gf.read_table(path)["x"].to_list() == [1, 2, 3]
    assert gf.read_table(path, categorical="x")["x"].to_list() == ["no", "yes (2)", "yes (3)"]


def test_a_named_pandas_index_is_left_out(tmp_path):
    data = pd.DataFrame({"trial": [5, 3, 9], "y": [0, 1, 0], "x": [0.5, 1.5, 2.5]})
    data.set_index("trial").to_parquet(tmp_path / "t.parquet")
    with pytest.warns(gf.GaussfoldWarning, match="index 'trial' was left out"):
        assert gf.read_table(tmp_path / "t.parquet").columns == ["y", "x"]
    with pytest.raises(gf.DataError, match="reset_index"):
        gf.model_frame(tmp_path / "t.parquet", "y ~ trial")


def test_sas_transport_files(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"g": ["a", "b"], "x": [1.5, None]}), tmp_path / "t.xpt")
    assert gf.read_table(tmp_path / "t.xpt").rows() == [("a", 1.5), ("b", None)]


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bytes])
def test_r_workspaces(tmp_path, compress):
    path, saved = tmp_path / "work.RData", ROOT / "tests" / "data" / "workspace.RData"
    path.write_bytes(compress(gzip.decompress(saved.read_bytes())))
    with pytest.warns(gf.GaussfoldWarning, match="largest data frame, 'large'"):
        assert gf.read_table(path).rows() == [
            ("1", 1, None, "grün", True, datetime(2020, 2, 29)),
            (None, 2, 0.5, "a", None, None),
            ("2", None, 1.5, None, False, datetime(2021, 1, 1)),
        ]
    assert gf.read_table(path, sheet="small").to_dicts() == [{"a": 1.5, "b": 2.5}]


def test_arff_with_every_type(tmp_path):
    (tmp_path / "t").write_text(
        "@RELATION r\n@attribute 'the class' {0,1}\n@attribute note string\n"
        "@attribute day DATE 'yyyy-MM-dd'\n@attribute n integer [0, 9]\n"
        "@data\n0,'grün, hell',2020-01-01,1.5\n% a remark\n1,?,?,?\n",
        "utf-8",
    )
    expected = [("0", "grün, hell", "2020-01-01", 1.5), ("1", None, None, None)]
    assert gf.read_table(tmp_path / "t").rows() == expected


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("rdata", "r_data_file.rds", "r"), ("arff", "arff.arff", "arff")]
)
def test_each_extra_gives_its_install_command(monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(gf.DataError, match=rf'pip install "\.\[{extra}\]"'):
        gf.read_table(ROOT / "tests" / "data" / "tables" / name)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda data, path: data.to_feather(path), "Feather"),
        (lambda data, path: data.to_pickle(path), "pickle"),
        (lambda data, path: data.to_json(path), "JSON"),
        (lambda data, path: data.to_html(path), "HTML"),
        (lambda data, path: data.to_csv(path, compression="zip"), "ZIP archive; unpack"),
        (lambda data, path: data.to_csv(path, compression="bz2"), "bzip2"),
        (lambda data, path: data.to_csv(path, compression="xz"), "xz"),
        (lambda data, path: data.to_stata(path, version=118, compression="gzip"), "gzipped Stata"),
        (lambda data, path: scipy.io.savemat(path, {"x": 1}, appendmat=False), "MATLAB"),
    ],
)
def test_other_formats_are_named(tmp_path, write, message):
    write(pd.DataFrame({"x": [1.5, 2.5]}), tmp_path / "file")
    with pytest.raises(gf.DataError, match=f"cannot be read: it is .*{message}"):
        gf.read_table(tmp_path / "file")
