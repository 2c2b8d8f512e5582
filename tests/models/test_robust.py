"""Robust: it finds planted outliers, and leaves sound rows of any kind alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs, codes
from terminal_support import attempt

import gaussfold as gf


def table(n, p=6, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = random.normal(size=(n, p)) + random.normal(size=(n, 1))
    return X + 2 * random.normal(size=(3, p))[y] / np.sqrt(p), y


@pytest.mark.parametrize("inner", [gf.LDA(), gf.QDA(), gf.NaiveBayes()], ids=repr)
@pytest.mark.parametrize("together", [False, True])
def test_gross_outliers_are_found_and_do_no_harm(inner, together):
    X, y = table(5300)
    clean, rows = inner.fit(X[:300], y[:300]).score(X[300:], y[300:]), np.arange(45)[y[:45] < 2]
    X[rows] += 15 * np.random.default_rng(1).choice([-1, 1], (1 if together else 30, 6))
    model = gf.Robust(inner).fit(X[:300], y[:300])
    assert not model.row_weights_[rows].any() and model.row_weights_.sum() >= 265
    assert model.score(X[300:], y[300:]) > clean - 0.02
    assert inner.fit(X[:300], y[:300]).score(X[300:], y[300:]) < clean - 0.03
    kept = np.flatnonzero(model.row_weights_)
    expected = inner.fit(X[kept], y[kept]).with_priors("equal")  # as they are in all rows
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("kind", ["plain", "dummies", "five-point", "few rows", "wide", "gaps"])
def test_sound_rows_stay_and_a_code_goes(kind):
    X, y = table(*{"few rows": (60, 15), "wide": (60, 300)}.get(kind, (300, 8)))
    X = np.c_[X[:, :4], X[:, 4:] > 2] if kind == "dummies" else X
    X = np.clip(X.round(), -2, 2) if kind == "five-point" else X
    if kind == "gaps":
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    model = gf.Robust(gf.LDA(incomplete="use"))
    assert model.fit(X, y).row_weights_.mean() > 0.965
    X[11, -1] = 999
    assert model.fit(X, y).row_weights_[11] == 0


def test_outliers_are_named_in_the_tables_own_terms(tmp_path):
    X, y = blobs(60)
    X[3, 0], X[20, 1] = np.nan, 500
    model = gf.Robust().fit(X, y)
    assert codes(model) == ["missing", "outliers"] and "row index 20" in str(model)
    assert_array_equal(model.row_weights_[[0, 3, 20]], [1, np.nan, 0])
    assert gf.cross_validate(model, X, y, 3).n == 59
    np.savetxt(tmp_path / "t.csv", np.c_[X, y], delimiter=",", header="a,b,c,d,y", comments="")
    _, out, err = attempt("fit", tmp_path / "t.csv", "y ~ .", "--robust", "-o", tmp_path / "m")
    assert "row 21" in out + err
