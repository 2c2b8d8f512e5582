"""A known table comes back from any layout, and measurements never silently become dummies."""

import random
import warnings

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import ROOT
from terminal_support import error, record

import gaussfold as gf
from gaussfold.tables import delimited

TABLES = ROOT / "tests" / "data" / "tables"


def known_table(draw):
    height = draw.choice([6, 15, 60])
    columns = {"site": [["east", "west", "north"][row % 3] for row in range(height)]}
    for name in ["depth", "mass", "span", "tail"][: draw.randint(2, 4)]:
        columns[name] = [round(draw.uniform(-9, 99), 2) for _ in range(height)]
    if draw.random() < 0.5:
        columns["count"] = [draw.randint(0, 40) for _ in range(height)]
    return pl.DataFrame({name: columns[name] for name in draw.sample(list(columns), len(columns))})


def laid_out(table, draw):
    delimiter = draw.choice([",", ";", "\t", "|", " "])
    decimal = "." if delimiter == "," else draw.choice(".,")
    quote, padding = draw.choice(["", '"']), draw.choice([0, 0, 1, 3])
    style = draw.choice(["plain", "title", "comment", "groups", "row names", "other delimiter"])
    trailing = draw.choice(["none", "header", "rows", "some rows", "all"])
    if (style, trailing) == ("row names", "header"):  # The same bytes as an unnamed last column.
        trailing = "none"

    def line(cells, ends_in_mark, between=delimiter):
        texts = (
            quote + cell + quote if isinstance(cell, str) else str(cell).replace(".", decimal)
            for cell in cells
        )
        padded = between.join(" " * draw.randint(0, padding) + text for text in texts)
        return padded + between * ends_in_mark + " " * draw.randint(0, padding)

    between = " " if style == "other delimiter" else delimiter
    lines = [line(table.columns, trailing in ("header", "all"), between)]
    if style == "title":
        lines[:0] = ["Survey", ""]
    elif style == "comment":
        lines[0] = "# " + lines[0].replace('"', "")
    elif style == "groups":
        lines.insert(0, line(["field", *["body"] * (table.width - 1)], False))
    for number, row in enumerate(table.rows(), 1):
        marked = trailing in ("rows", "all") or (trailing == "some rows" and draw.random() < 0.3)
        lines.append(line([str(number), *row] if style == "row names" else row, marked))
    return draw.choice(["\n", "\r\n"]).join([*lines, ""])


@pytest.mark.parametrize("seed", range(8))
def test_random_layouts(tmp_path, monkeypatch, seed):
    draw, path = random.Random(seed), tmp_path / "table.txt"
    monkeypatch.setattr(delimited, "BLOCK_BYTES", [400, 1 << 20][seed % 2])
    for _ in range(40):
        table = known_table(draw)
        text = laid_out(table, draw)
        path.write_bytes(text.encode())
        print(text[:300])  # Shown for the layout that fails.
        assert_frame_equal(gf.read_table(path), table, check_exact=True)


@pytest.mark.parametrize("seed", range(10))
def test_transposed_tables(tmp_path, seed):
    draw, path = random.Random(seed), tmp_path / "table.txt"
    table, delimiter = known_table(draw), draw.choice(",;\t ")
    lines = (delimiter.join(map(str, [column.name, *column])) for column in table)
    path.write_text("\n".join(lines))
    assert_frame_equal(gf.read_table(path, transpose=True), table, check_exact=True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, ["site ~ ."]) for name in ("zero_padded.txt", "header_trailing_comma.csv")),
        *((name, ["site ~ ."]) for name in ("header_trailing_space.txt", "row_trailing_space.txt")),
        *((name, ["site ~ ."]) for name in ("space_header_tab_rows.txt", "hash_header.txt")),
        *((name, ["site ~ ."]) for name in ("space_decimal_comma.txt", "two_row_header.csv")),
        *((name, ["site ~ ."]) for name in ("merged_label_cells.xlsx", "arff.arff")),
        ("r_data_file.rds", ["site ~ ."]),
        ("spss_repeated_labels.sav", ["site ~ rating"]),
        ("unnamed_label_column.data", ["column_1 ~ ."]),
        ("column_on_other_sheet.xlsx", ["site ~ .", "--sheet", "measurements"]),
        ("genes_in_rows.csv", ["site ~ .", "--transpose"]),
        ("patsy_quoting.csv", ['site ~ Q("depth cm") + mass']),
    ],
)
def test_real_shapes_give_the_clean_result(name, words):
    path = TABLES / name
    formula = "site ~ ." if "Q(" in words[0] else words[0]
    clean = record("evaluate", TABLES / "clean" / f"{path.stem}.csv", formula)
    found = record("evaluate", path, *words)
    assert (found["confusion"], found["log_loss"]) == (clean["confusion"], clean["log_loss"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mostly_below_limit.csv", "column 'mass': '<0.05' is not a number; correct the cell"),
        ("whole_number_units.csv", "column 'mass': '25%' is not a number"),
        ("column_on_other_sheet.xlsx", "'measurements' has that name: choose it with --sheet"),
        ("genes_in_rows.csv", "set --transpose"),
    ],
)
def test_ambiguous_shapes_name_the_remedy(name, message):
    assert message in error("evaluate", TABLES / name, "site ~ .")


def test_the_test_rows_on_another_sheet():
    book, clean = TABLES / "test_on_other_sheet.xlsx", TABLES / "clean" / "test_on_other_sheet"
    found = record("evaluate", book, "site ~ .", "--sheet", "train", "--test-sheet", "holdout")
    expected = record("evaluate", f"{clean}.csv", "site ~ .", "--test", f"{clean}_test.csv")
    assert (found["confusion"], found["optimistic"]) == (expected["confusion"], False)
    assert record("evaluate", book, "site ~ .", "--test-sheet", "train")["optimistic"]
    assert "has no sheets" in error("evaluate", f"{clean}.csv", "site ~ .", "--test-sheet", "2")


@pytest.fixture
def features(tmp_path):
    def features(cells, formula="y ~ x", **options):
        rows = [f"{'ab'[at % 2]};{cell}\n" for at, cell in enumerate(cells * 4)]
        (tmp_path / "t.csv").write_text("".join(["y;x\n", *rows]), "utf-8")
        return gf.model_frame(tmp_path / "t.csv", formula, **options)[0]

    return features


@pytest.mark.parametrize("form", ["{}%", "{} mg/dl", "${}", "{} years", "{}°C", "≥{}", "{} m²"])
def test_numbers_with_a_unit_are_refused(features, form):
    with pytest.raises(gf.DataError, match="is not a number"):
        features([form.format(value) for value in (10, 20, 25, 30, 45)])


@pytest.mark.parametrize("mark", ["<0.05", "n.d.", "<LOD", "below limit"])
def test_a_common_mark_does_not_outvote_the_numbers(features, mark):
    cells = [mark] * 10 + ["0.5", "1.25"]
    with pytest.raises(gf.DataError, match=f"'{mark}' is not a number"):
        features(cells)
    assert features(cells, missing=mark)["x"].drop_nulls().to_list() == [0.5, 1.25] * 4


@pytest.mark.parametrize("cells", [["5 mg", "10 mg", "20 mg"], ["01", "02", "03"]])
def test_a_few_levels_that_could_be_numbers_get_a_notice(features, cells):
    with pytest.warns(gf.GaussfoldWarning, match="'x' was read as categories"):
        assert features(cells).width == 2
    with warnings.catch_warnings(action="error"):
        assert features(cells, "y ~ C(x)").equals(features(cells, categorical="x"))


def test_numbers_stored_as_text_in_a_data_frame_get_a_notice():
    with pytest.warns(gf.GaussfoldWarning, match="'x' was read as categories"):
        gf.model_frame({"y": [0, 1] * 6, "x": ["1.5", "2.5", "<1"] * 4}, "y ~ x")


@pytest.mark.parametrize("cells", [["12", "08", "22"], ["008", "012", "095"], ["00", "07", "31"]])
def test_padded_measurements_are_numbers(features, cells):
    with pytest.warns(gf.GaussfoldWarning, match="leading zeros in 'x'"):
        assert features(cells)["x"].to_list() == list(map(int, cells)) * 4


@pytest.mark.parametrize("cells", [["02134", "90210", "10001"], ["1a", "1b", "2a", "2b", "3a"]])
def test_codes_stay_labels(features, cells):
    assert features(cells).columns == [f"x[{cell}]" for cell in sorted(cells)[1:]]


def test_one_column_with_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1,5\n2,25\n3,5\n")
    assert gf.read_table(tmp_path / "t.csv").to_dict(as_series=False) == {"x": [1.5, 2.25, 3.5]}


@pytest.mark.parametrize("rows", ["1.5,2.5,a\n2.5,3.5,b\n3.5,1.5,a\n", "a,1,5\nb,2,5\na,3,5\n"])
def test_names_are_not_shifted_to_fit_a_longer_row(tmp_path, rows):
    (tmp_path / "t.csv").write_text("p,q\n" + rows)
    with pytest.raises(gf.DataError, match="Line 2 has 3 cells where the header has 2"):
        gf.read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("header", "names", "notice"),
    [
        ("trial,x,", ["trial", "x", "column_3"], "blank or repeated name"),
        ("a b c", ["a", "b", "c"], "if it is a title, remove it"),
    ],
)
def test_a_header_that_could_be_read_otherwise_gets_a_notice(tmp_path, header, names, notice):
    (tmp_path / "t.csv").write_text(header + "\n1,1.5,u\n2,2.5,v\n3,3.5,u\n")
    with pytest.warns(gf.GaussfoldWarning, match=notice):
        assert gf.read_table(tmp_path / "t.csv").columns == names


def test_a_hash_within_the_first_name_stays(tmp_path):
    (tmp_path / "t.csv").write_text("#kids,kids\n1,u\n0,v\n")
    assert gf.read_table(tmp_path / "t.csv").columns == ["#kids", "kids"]


def test_labels_in_two_normal_forms_are_one(tmp_path):
    frame = pl.DataFrame({"y": ["é", "e\u0301", "É", "a"] * 3, "x": [1.5, 2.5, 0.5] * 4})
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.csv", tmp_path / "t.parquet"):
        design = gf.model_design(data, "y ~ x")
        assert design.classes == ("a", "É", "é")
        assert design.labels(frame).to_list() == ["é", "é", "É", "a"] * 3
