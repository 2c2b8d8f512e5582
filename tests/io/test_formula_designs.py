"""Formulas, conditions and splits."""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gaussfold as gf

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
FRAME = pl.DataFrame(
    {
        "y": ["p", "q", "p", "q", None, "q"],
        "a": [1.0, 2.0, 4.0, None, 5.0, 8.0],
        "b": [3, 1, 2, 2, 0, 1],
        "g": ["u", "v", "w", "u", None, "v"],
        "novelty-SAME": [0.5, 0.1, 0.2, 0.3, 0.4, 0.6],
        "Mass (g)": [9.0, 8.0, 7.0, 5.0, 6.0, 4.0],
    }
)

pytestmark = pytest.mark.filterwarnings("ignore::gaussfold.GaussfoldWarning")
needs_shared = pytest.mark.skipif(not DATA.is_dir(), reason="../shared is absent")


@pytest.mark.parametrize(
    ("right", "names"),
    [
        (".", ["a", "b", "g[v]", "g[w]", "novelty-SAME", "Mass (g)"]),
        (". - g - novelty-SAME - mass.g", ["a", "b"]),
        (".-g", ["a", "b", "novelty-SAME", "Mass (g)"]),
        (".-g-a", ["b", "novelty-SAME", "Mass (g)"]),
        ("novelty.SAME + `Mass (g)`", ["novelty-SAME", "Mass (g)"]),
        ("Novelty-same + Mass (g) - 1", ["novelty-SAME", "Mass (g)"]),
        ("a * b", ["a", "b", "a:b"]),
        ("a * b - b:a", ["a", "b"]),
        ("(a + b + g)^2 - g - a:g - b:g", ["a", "b", "a:b"]),
        ("(. - g - mass_g - novelty_same)^2", ["a", "b", "a:b"]),
        ("a * g", ["a", "g[v]", "g[w]", "a:g[v]", "a:g[w]"]),
        ("a:g", ["a:g[u]", "a:g[v]", "a:g[w]"]),
        ("C(b)", ["b[1]", "b[2]", "b[3]"]),
        ("g + C(g)", ["g[v]", "g[w]"]),
        ("np.log(a) + I(a^2/b.) - I(a ** 2 / b)", ["log(a)"]),
        ("sqrt(novelty-SAME):I(g == 'u')", ["sqrt(novelty-SAME):I(g == 'u')"]),
    ],
)
def test_feature_names(right, names):
    assert gf.model_frame(FRAME, f"y ~ {right}")[0].columns == names


@pytest.mark.parametrize(
    "convert", [lambda f: f, lambda f: pd.DataFrame(f.to_dict(as_series=False))]
)
def test_values_and_missing_rows(convert):
    X, y = gf.model_frame(convert(FRAME), "y ~ log(a) + I(-a^2 + b) + I(a > 2) + g + a:b")
    a, b, nan = FRAME["a"].to_numpy(), FRAME["b"].to_numpy(), np.nan
    expected = [
        *(np.log(a), -(a**2) + b, [0, 0, 1, nan, 1, 1]),
        *([0, 1, 0, 0, nan, 1], [0, 0, 1, 0, nan, 0], a * b),
    ]
    np.testing.assert_array_equal(X.to_numpy(), np.transpose(expected))
    assert y.to_list() == FRAME["y"].to_list()


def test_pandas_categories_of_numbers():
    data = pd.DataFrame({"y": [1, 2, 1], "dose": [10, 5, 20]}, dtype="category")
    X, y = gf.model_frame(data, "y ~ .")
    assert (X.columns, y.to_list()) == (["dose[10]", "dose[20]"], [1, 2, 1])


def test_categories_can_stay_whole():
    X, _ = gf.model_frame(FRAME, "y ~ g + a", keep_categories=True)
    assert X.schema == {"g": pl.Enum(["u", "v", "w"]), "a": pl.Float64}


@pytest.mark.parametrize("labels", [[True, False, None], [3, 1, None], [0.5, 2.0, None]])
def test_labels_keep_their_type(labels):
    data = pl.DataFrame({"y": labels, "x": [1.0, 2.0, 4.0]})
    y = gf.model_frame(data, gf.Design.from_json(gf.model_design(data, "y ~ x").to_json()))[1]
    assert y.equals(data["y"], check_dtypes=True)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ novelty", "nearest: 'novelty-SAME'"),
        ("a + b", "one column, a ~"),
        ("y ~", "lacks a term"),
        ("y ~ 1", "no predictor"),
        ("y ~ a b", "cannot be read at 'a b'"),
        ("y ~ log(a", "brackets"),
        ("y ~ a + y", "also a predictor"),
        ("y ~ log(b)", r"Row 5: log\(b\) has no finite value where column 'b' is 0"),
        ("y ~ log(g)", "Row 1, column 'g': 'u' is not a number"),
        ("y ~ scale(a)", "leak"),
        ("y ~ I(a - mean(a))", "leak"),
        ("y ~ poly(a, 2)", r"I\(x\^2\)"),
        ("y ~ I(__import__('os'))", "cannot call '__import__'"),
        ("y ~ I(a + 9^9^9^9)", "no finite value"),
        ("y ~ (.)^20", "too many terms"),
    ],
)
def test_formula_errors(formula, message):
    with pytest.raises(gf.DataError, match=message):
        gf.model_frame(FRAME, formula)


def test_ambiguous_names_are_refused():
    data = pl.DataFrame({"y": [0, 1], "a": [1, 2], "b": [2, 1], "a-b": [3, 5], "a_b": [4, 1]})
    with pytest.raises(gf.DataError, match="matches 'a-b' and 'a_b'"):
        gf.model_frame(data, "y ~ a.b")
    with pytest.raises(gf.DataError, match="also a calculation"):
        gf.model_frame(data, "y ~ I(a-b)")


def test_the_dot_leaves_out_ids_unless_they_are_named():
    data = pl.DataFrame(
        {
            "y": ["a"] * 30 + ["b"] * 30,
            "x": np.random.default_rng(0).integers(0, 99, 60),
            "number": [*range(30), *range(30)],
            "comment": [f"note {i}" for i in range(60)],
            "unused": [None] * 60,
        }
    )
    with pytest.warns(gf.GaussfoldWarning) as caught:
        assert gf.model_frame(data, "y ~ .")[0].columns == ["x"]
    assert len(caught) == 3
    assert gf.model_frame(data, "y ~ . + number")[0].columns == ["x", "number"]
    with pytest.warns(gf.GaussfoldWarning, match="60 levels"):
        gf.model_frame(data, "y ~ comment")
    with pytest.raises(gf.DataError, match="set split"):
        gf.model_frame(data, "x ~ number")


def test_a_design_codes_new_rows_as_it_learned():
    design = gf.Design.from_json(gf.model_design(FRAME, "y ~ g").to_json())
    with pytest.warns(gf.GaussfoldWarning, match="'z' in row 2"):
        X = design.features(pl.DataFrame({"G": ["W", "z"]}))
    assert X.rows() == [(0, 1), (None, None)]


@pytest.mark.parametrize(
    "expression",
    ["__import__('os').getcwd()", "v0.real", "[v0 for v0 in v0]", "v1", "log(v0, v0)", "'a' * 9"],
)
def test_a_stored_design_cannot_hold_code(expression):
    record = json.loads(gf.model_design(FRAME, "y ~ log(a)").to_json())
    record["factors"][0]["expression"] = expression
    with pytest.raises(gf.DataError, match="damaged"):
        gf.Design.from_json(json.dumps(record))


@pytest.mark.parametrize(
    ("where", "masses"),
    [
        ("G = 'u'", [9, 5]),
        ("a > 2 and g in ('v', 'w')", [7, 4]),
        ("novelty-SAME >= 0.5 OR a IS NULL", [9, 5, 4]),
        ('"mass (g)" BETWEEN 7 AND 8', [8, 7]),
        ("b / 2 = 0.5", [8, 4]),
        ("(a > 1) = (b > 1)", [7]),
        ("CASE WHEN g = 'u' THEN a ELSE b END = 1", [9, 8, 4]),
        ("upper(g) NOT LIKE 'U%' AND CAST(a AS INT) % 4 = 0", [7, 4]),
    ],
)
def test_where(where, masses):
    assert gf.model_frame(FRAME, "y ~ mass.g", where=where)[0]["Mass (g)"].to_list() == masses


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("g = u", "single quotes"),
        ("a >", "cannot be used"),
        ("a + 1", "true or false"),
        ("1 < a < 5", "write a range as"),
        ("a > 1 b", "cannot be used"),
        ("g > 3", "compare numbers with numbers"),
        ("a > 100", "No row"),
        ("a > AVG(a)", "functions of one row"),
        ("a IN (SELECT a FROM read_csv('examples/iris.csv'))", "cannot hold a query"),
    ],
)
def test_where_errors(where, message):
    with pytest.raises(gf.DataError, match=message):
        gf.model_frame(FRAME, "y ~ a", where=where)


def test_a_stray_spelling_that_decides_a_condition_is_mentioned(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("y,a,sex\np,1,male\nq,2,Male\nq,3,male\np,4,female\n")
    with pytest.warns(gf.GaussfoldWarning, match="'Male' is spelled almost like a value"):
        assert gf.model_frame(path, "y ~ a", where="sex = 'male'")[0]["a"].to_list() == [1, 3]
    with warnings.catch_warnings(action="error"):
        for where in ("sex IN ('male', 'Male')", "lower(sex) = 'male'"):
            assert gf.model_frame(path, "y ~ a", where=where)[0]["a"].to_list() == [1, 2, 3]


@pytest.mark.parametrize("levels", [("1.0", "2.0"), ("0,50", "1,50"), ("1e-05", "2e-05")])
def test_levels_and_classes_are_found_among_cells_that_were_read_as_numbers(tmp_path, levels):
    path = tmp_path / "t.csv"
    path.write_text("y;dose\n" + "".join(f"{level};{level}\n" for level in levels))
    design = gf.model_design(path, "y ~ dose", categorical=["y", "dose"])
    X, y = gf.model_frame(path, design)
    assert (X.rows(), tuple(y)) == ([(0,), (1,)], levels)


@pytest.mark.parametrize("n", [10, 101])
@pytest.mark.parametrize(
    ("rule", "shares"),
    [("median", [0.5]), ("tertiles", [1 / 3, 2 / 3]), ([0.2, 0.9], [0.2, 0.9]), ("25%", [0.25])],
)
def test_quantile_splits_match_numpy(n, rule, shares):
    values = np.random.default_rng(n).normal(size=n)
    data = {"score": [*values, np.nan], "x": [*values[::-1], 0]}
    design = gf.model_design(data, "score ~ x", split=rule)
    np.testing.assert_allclose(design.split.cuts, np.quantile(values, shares), atol=1e-15)
    expected = (values[:, None] > design.split.cuts).sum(axis=1)
    assert design.labels(data).to_list() == [*expected, None]
    assert gf.Design.from_json(design.to_json()) == design


def test_ties_go_below_the_cut_and_are_reported():
    with pytest.warns(gf.GaussfoldWarning, match="2 rows have 'b' exactly on the cut 1"):
        assert gf.model_frame(FRAME, "b ~ a", split=1)[1].to_list() == [1, 0, 1, 1, 0, 0]
    with pytest.raises(gf.DataError, match="left empty"):
        gf.model_frame(FRAME, "b ~ a", split=3)
    with pytest.raises(gf.DataError, match="The split must be"):
        gf.model_frame(FRAME, "b ~ a", split="half")


@needs_shared
def test_the_memory_example():
    path, formula = DATA / "fade_same.csv", "memory ~ novelty.SAME + memory-SAME"
    design = gf.model_design(path, formula, where="subject LIKE 'subA%'", split="median")
    assert design.split.cuts[0] == pytest.approx(0.79545455, abs=1e-8)
    X, y = gf.model_frame(path, design)
    assert (X.columns, len(y), y.sum()) == (["novelty-SAME", "memory-SAME"], 259, 129)


@needs_shared
def test_the_dot_on_real_tables():
    X, _ = gf.model_frame(DATA / "ucla_jobs.csv", "job ~ .")
    assert X.columns == ["outdoor", "social", "conservative"]
    assert gf.model_frame(DATA / "khan_train.csv.gz", "tumour ~ .")[0].shape == (63, 2308)


def test_a_sum_of_terms_imports_neither_formulaic_nor_pandas():
    script = (
        "import sys, gaussfold as gf;"
        "gf.model_frame('examples/penguins.csv', 'species ~ . - year + log(body_mass_g)');"
        "assert not {'formulaic', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
