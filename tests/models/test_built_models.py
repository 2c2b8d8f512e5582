"""What Auto, MixtureDA, Robust, Calibrated and EM owe to every user: the rules of any model."""

import io
import json
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from support import ROOT, assert_same_log_proba, blobs, case, refitted
from terminal_support import IRIS, attempt, record, table

import gaussfold as gf

MODELS = {
    "--model auto": gf.Auto(),
    "--model mixture --components 2": gf.MixtureDA(2),
    "--model qda --robust": gf.Robust(gf.QDA()),
    "--calibrate": gf.Calibrated(gf.LDA()),
    "--robust --calibrate": gf.Calibrated(gf.Robust(gf.LDA())),
    "--model qda --incomplete use": gf.QDA(incomplete="use"),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
CASES = sorted(p.stem for p in (ROOT / "tests/data/cases").glob("*.csv") if "query" not in p.stem)


def awkward(kind):
    """Rows, labels and weights, with a few gaps and a class that one fold lacks."""
    X, y = blobs(60, 150 if kind == "wide" else 4, signal=1.5)
    X = np.round(X / 2) if kind == "discrete" else X
    X[[4, 9], 1], y[17] = np.nan, 3
    return X, y, np.linspace(0, 3, 60) if kind == "weighted" else None


@each_model
@pytest.mark.parametrize("kind", ["plain", "discrete", "weighted", "wide"])
def test_cross_validation_equals_refitting(model, kind):
    X, y, weights = awkward(kind)
    if model.options().incomplete == "drop":
        X = np.nan_to_num(X)
    folds = [(np.flatnonzero(np.arange(60) % 2 != f), np.arange(f, 60, 2)) for f in (0, 1)]
    result = gf.cross_validate(model, X, y, folds, sample_weight=weights)
    assert_same_log_proba(result.log_proba, refitted(model, X, y, folds, weights), 1e-7)


@each_model
def test_units_do_not_matter(model):
    X, y, _ = awkward("plain")
    other = X * [1e-9, -3, 1e7, 1] + [0, 50, 0, -1e3]
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(clone(model).fit(other, y).predict_proba(other), expected, atol=1e-6)


@each_model
def test_priors_and_costs_act_by_bayes_rule(model):
    X, y = blobs(75)
    y[:20] = 0
    model, priors, costs = clone(model).fit(X, y), np.array([0.1, 0.2, 0.7]), 1 - np.eye(3)
    odds = model.predict_proba(X) * priors / model.priors_
    expected = odds / odds.sum(axis=1, keepdims=True)
    assert_allclose(model.with_priors(priors).predict_proba(X), expected, atol=1e-12)
    costs[1] *= 9
    cheapest = (model.predict_proba(X) @ costs).argmin(axis=1)
    assert_array_equal(model.with_costs(costs).predict(X), cheapest)


@each_model
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables_are_fitted_or_refused_as_lda_does(model):
    for name in CASES:
        X, y = case(name)
        try:
            gf.LDA().fit(X, y)
        except gf.DataError:
            with suppress(gf.DataError):  # a robust model may do without the rows at fault
                clone(model).fit(X, y)
                assert "outlier" in name
            continue
        fitted = clone(model).fit(X, y)
        assert_allclose(fitted.predict_proba(X).sum(axis=1), 1, err_msg=name)
        assert ((fitted.typicality(X) >= 0) & (fitted.typicality(X) <= 1)).all(), name


@each_model
def test_an_infinite_value_is_named(model):
    X, y = blobs()
    fitted = clone(model).fit(X, y)
    X[7, 2] = np.inf
    for call in (lambda: fitted.predict(X), lambda: clone(model).fit(X, y)):
        with pytest.raises(gf.DataError, match="'x2' is infinite at row index 7"):
            call()


@each_model
@pytest.mark.parametrize("kind", ["weighted", "wide"])
def test_a_saved_model_is_the_same(model, kind, tmp_path):
    X, y, weights = awkward(kind)
    model = clone(model).fit(X, y, weights)
    gf.save(model, tmp_path / "m", disclose_rows=kind == "wide")
    for copy in (gf.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert (repr(copy), str(copy)) == (repr(model), str(model))
        for method in ("predict_proba", "typicality", "log_density", "mahalanobis"):
            assert_allclose(getattr(copy, method)(X), getattr(model, method)(X), 1e-6, 1e-9)


@pytest.mark.parametrize("flags", MODELS)
def test_a_wide_model_keeps_its_rows_out_of_the_file(flags, tmp_path):
    X, y = blobs(45, 150)
    model = clone(MODELS[flags]).fit(X, y)
    if "auto" in flags or "qda" in flags:
        with pytest.raises(gf.DataError, match=r"could be recovered.*disclose_rows"):
            gf.save(model, tmp_path / "m")
    else:
        gf.save(model, tmp_path / "m")
        assert "factor" not in np.load(tmp_path / "m")
        assert_allclose(gf.load(tmp_path / "m").predict_proba(X), model.predict_proba(X), atol=1e-9)


@each_model
def test_the_training_rows_are_recognised(model, tmp_path):
    X, y, _ = awkward("plain")
    X[30, 0] = 40
    gf.save(clone(model).fit(X, y), tmp_path / "m")
    model = gf.load(tmp_path / "m")
    same, other = (gf.evaluate(model, rows, y[::-1]) for rows in (X[::-1], X[::-1] + 0.1))
    assert (same.method, same.n) == ("training rows", model.fitted.census.n_rows)
    assert (other.method, other.n) == ("test set", 60)


@each_model
def test_a_code_and_a_leak_are_named(model):
    X, y, _ = awkward("plain")
    X[30, 0] = 999
    notices = clone(model).fit(np.c_[X, y], y).notices_
    assert any("row index 30" in notice.message for notice in notices)
    assert any("label leak" in notice.message for notice in notices) or type(model) is gf.MixtureDA


@each_model
def test_every_saved_array_has_its_shape_checked(model, tmp_path):
    gf.save(clone(model).fit(*awkward("plain")[:2]), tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(entries["model.json"])["estimator"]["kind"] == type(model).__name__
    for name in entries.keys() - {"model.json"}:
        np.save(longer := io.BytesIO(), np.pad(np.load(io.BytesIO(entries[name])), (0, 1)))
        with zipfile.ZipFile(tmp_path / "damaged", "w") as archive:
            for entry, data in (entries | {name: longer.getvalue()}).items():
                archive.writestr(entry, data)
        with pytest.raises(gf.DataError, match="has shape"):
            gf.load(tmp_path / "damaged")


@pytest.mark.parametrize(("flags", "model"), MODELS.items(), ids=MODELS)
def test_the_command_line_gives_the_same(flags, model, tmp_path):
    X, y = gf.model_frame(IRIS, "species ~ .")
    found = record("evaluate", IRIS, "species ~ .", *flags.split(), "--cv", 2)
    assert found["log_loss"] == pytest.approx(gf.cross_validate(model, X, y, 2).log_loss)
    record("fit", IRIS, "species ~ .", *flags.split(), "-o", tmp_path / "m")
    predicted = table("predict", tmp_path / "m", IRIS)["p_virginica"]
    assert_allclose(predicted, clone(model).fit(X, y).predict_proba(X)[:, 2], atol=1e-6)
    status, _, error = attempt("evaluate", IRIS, "species ~ .", *flags.split(), "--stream")
    assert status and "needs all rows in memory" in error


def test_they_are_compared_and_reported(tmp_path):
    X, y = blobs(60)
    folds = StratifiedKFold(2)
    comparison = gf.compare(X, y, MODELS, cv=folds)
    assert comparison["--model auto"].brier == gf.cross_validate(gf.Auto(), X, y, folds).brier
    gf.write_report(tmp_path / "page.html", comparison["--model auto"], X, y, extras=[comparison])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert comparison["--model auto"].model.members_[0].model.replace("'", "&#39;") in page


def test_a_wrapper_refuses_what_it_cannot_wrap():
    X, y = blobs()
    with pytest.raises(gf.DataError, match="estimator must be LDA, QDA, NaiveBayes, RDA or RDACV"):
        gf.Robust(gf.Auto()).fit(X, y)
    with pytest.raises(gf.DataError, match='incomplete must be "drop" for stepwise'):
        gf.Stepwise(gf.LDA(incomplete="use")).fit(X, y)
    status, _, error = attempt("evaluate", IRIS, "species ~ .", "--model", "auto", "--robust")
    assert status and "--robust needs one Gaussian to a class" in error
