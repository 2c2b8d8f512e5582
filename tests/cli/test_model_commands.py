"""`fit`, `predict`, `merge`, `show`, `simulate` and `plot`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import blobs, example
from terminal_support import IRIS, PENGUINS, PLANE, error, posteriors, record, run, table

import gaussfold as gf
from gaussfold.cli.commands import FigureName

FORMULA = "species ~ bill_length_mm + log(body_mass_g) + sex"
PLANE_GAUSSIANS = ("--mean", "-3,-1", "--cov", "4", "--mean", "2,2", "--cov", "2,1;1,2")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ((), gf.LDA()),
        (("--model", "naive-bayes"), gf.NaiveBayes()),
        (("--model", "rda", "--stepwise"), gf.Stepwise(gf.RDACV())),
    ],
)
def test_predict_gives_each_row_in_order(flags, model):
    fitted = record("fit", PENGUINS, FORMULA, "-o", "m", *flags)
    assert record("show", "m")["model"] == fitted["model"]
    X, y = gf.model_frame(PENGUINS, FORMULA, keep_categories="naive-bayes" in flags)
    new = gf.read_table(PENGUINS).select("sex", "body_mass_g", "bill_length_mm")
    ids = [f"{number}.10" for number in range(344)]
    new.with_columns(code=pl.Series(ids)).write_csv("new.csv", separator=";")
    assert "11 rows lacked a feature" in run(
        "predict", "m", "new.csv", "-o", "p.csv", "--id", "code"
    )
    rows = pl.read_csv("p.csv", schema_overrides={"code": pl.String})
    assert rows.columns == ["code", "predicted", "p_Adelie", "p_Chinstrap", "p_Gentoo"]
    assert rows["code"].to_list() == ids
    assert rows["predicted"].to_list() == model.fit(X, y).predict(X).tolist()
    assert_allclose(posteriors(rows), model.predict_proba(X), atol=1e-12)


def test_fit_writes_the_file_that_the_library_writes(tmp_path):
    run("fit", PENGUINS, FORMULA, "--stepwise", "-o", "m")
    design = gf.model_design(PENGUINS, FORMULA)
    gf.save(gf.Stepwise(gf.LDA()).fit(*gf.model_frame(PENGUINS, design)), "library", design)
    assert (tmp_path / "m").read_bytes() == (tmp_path / "library").read_bytes()
    assert type(gf.load("m").estimator) is gf.LDA


def test_typicality_rejection_and_other_priors():
    run("fit", PLANE, "class ~ .", "-o", "m")
    new = pl.DataFrame({"x": [0.5, 40], "y": [1.5, 40]})
    new.write_csv("new.csv")
    flags = ["--typicality", "--reject", "0.001", "--priors", "equal"]
    rows, model = table("predict", "m", "new.csv", *flags), gf.load("m").with_priors("equal")
    assert rows["predicted"].to_list() == [2, None]
    assert_allclose(posteriors(rows), model.predict_proba(new))
    assert_allclose(rows[:, -3:], model.typicality(new))


def test_models_saved_without_a_design():
    X, y = blobs(p=2)
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "k": np.arange(90) % 11})
    frame.write_csv("new.csv")
    models = [gf.NaiveBayes(categorical=["k"]), gf.Stepwise(max_features=1)]
    for model, rows in zip([*models, gf.QDA()], [frame, frame, frame.to_numpy()], strict=True):
        gf.save(model.fit(rows, y), "m")
        assert_allclose(posteriors(table("predict", "m", "new.csv")), model.predict_proba(rows))
    assert "3 features without names" in error("predict", "m", IRIS)


@pytest.mark.parametrize(
    ("model", "formula"), [("qda", FORMULA), ("naive-bayes", "species ~ bill_length_mm + island")]
)
def test_sites_merge_into_the_model_of_all_rows(model, formula):
    sites = {"a": "island = 'Dream' OR (island = 'Biscoe' AND year = 2007)"}
    sites["b"] = f"NOT ({sites['a']})"
    for name, where in sites.items():
        run("fit", PENGUINS, formula, "--model", model, "--where", where, "-o", name)
    run("fit", PENGUINS, formula, "--model", model, "--priors", "equal", "-o", "whole")
    assert formula in run("merge", "a", "b", "--priors", "equal", "-o", "merged")
    merged, whole = (table("predict", name, PENGUINS) for name in ("merged", "whole"))
    assert_allclose(posteriors(merged), posteriors(whole), atol=1e-9)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["body_mass_g ~ bill_length_mm", "--split", "median"], "cut at"),
        (["sex ~ bill_length_mm + C(year)"], "year[2008]"),
    ],
)
def test_designs_must_agree_and_like_makes_them(words, message):
    run("fit", PENGUINS, *words, "-o", "a")
    run("fit", PENGUINS, *words, "--where", "year > 2007", "-o", "b")
    assert message in error("merge", "a", "b", "-o", "c")
    run("fit", PENGUINS, "--like", "a", "--where", "year > 2007", "-o", "b")
    rows = [sum(record("show", name)["model"]["class_rows"]) for name in "ab"]
    assert sum(record("merge", "a", "b", "-o", "c")["model"]["class_rows"]) == sum(rows)


def test_a_class_spelled_otherwise_at_another_site_is_not_a_new_class():
    gf.read_table(IRIS).with_columns(pl.col("Species").str.to_uppercase()).write_csv("loud.csv")
    run("fit", IRIS, "Species ~ .", "-o", "a")
    run("fit", "loud.csv", "Species ~ .", "-o", "b")
    assert "'setosa' in one model and 'SETOSA'" in error("merge", "a", "b", "-o", "c")
    run("fit", "loud.csv", "--like", "a", "-o", "b")
    assert record("merge", "a", "b", "-o", "c")["model"]["class_rows"] == [100] * 3


def test_show_gives_every_boundary():
    run("fit", PLANE, "class ~ .", "-o", "m")
    assert run("show", "m", "--boundaries").count("The boundary is the line") == 3
    found = record("show", "m", "--boundaries")["model"]["boundaries"][1]
    assert_allclose(found["linear"], gf.LDA().fit(*example("plane")).boundary(1, 3).linear)


def test_simulate_draws_from_the_given_gaussians():
    words = ["simulate", *PLANE_GAUSSIANS, "--classes", "z,a", "--features", "x,y"]
    rows = table(*words, "--rows", "8000,6000", "--save", "truth")
    assert rows["class"].to_list() == ["z"] * 8000 + ["a"] * 6000
    assert_allclose(rows[:8000, :2].mean().row(0), [-3, -1], atol=0.1)
    assert_allclose(np.cov(rows[8000:, :2].to_numpy().T), [[2, 1], [1, 2]], atol=0.15)
    assert run(*words) == run(*words) != run(*words, "--seed", "1")
    shares = table(*words, "--rows", "2000", "--priors", "0.9,0.1")["class"] == "z"
    assert shares.mean() == pytest.approx(0.9, abs=0.03)
    assert table("simulate", "truth", "--rows", "7").shape == (7, 3)


def test_simulate_from_a_fitted_model():
    run("fit", PENGUINS, "species ~ bill_length_mm + sex", "--model", "naive-bayes", "-o", "m")
    rows = table("simulate", "m", "--rows", "10,0,20")
    assert rows.columns == ["bill_length_mm", "sex", "species"]
    assert rows["species"].to_list() == ["Adelie"] * 10 + ["Gentoo"] * 20


@pytest.mark.parametrize("kind", FigureName)
def test_every_figure(kind, tmp_path):
    flags = ["--model", "rda"] if kind == "surface" else ["--permutations", "19"]
    text = run("plot", PLANE, "class ~ .", "--kind", kind, "-o", "f.svg", "--title", "$a", *flags)
    assert f"({kind})" in text
    assert "$a" in (tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    ("formula", "kind", "name", "start"),
    [
        ("Species ~ Petal.Width", "densities", "f.PNG", b"\x89PNG"),
        ("Species ~ Petal.Width + Sepal.Width", "partition", "f.pdf", b"%PDF"),
        ("Species ~ .", "canonical", "f.svg", b"<?xml"),
    ],
)
def test_default_figures_of_a_saved_model(formula, kind, name, start, tmp_path):
    run("fit", IRIS, formula, "--model", "qda", "-o", "m")
    assert f"({kind})" in run("plot", IRIS, formula, "--saved", "m", "-o", name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("kind", ["points", "partition", "pairs", "canonical"])
def test_a_figure_shows_the_weights(kind, tmp_path):
    X, y = blobs(60, 2)
    data, figure = tmp_path / "data.csv", tmp_path / "figure.svg"
    pl.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "w": np.arange(60) % 4 + 1}).write_csv(data)
    run("plot", data, "y ~ a + b", "--weights", "w", "--kind", kind, "-o", figure)
    assert "Heavier rows" in figure.read_text()
