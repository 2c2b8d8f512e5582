"""Fitting from rows with gaps, and scoring them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from support import ROOT, assert_same_log_proba, blobs, codes, refitted
from terminal_support import record

import gaussfold as gf


def holed(X, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def most_likely(X, y, weights, shared):
    """Means and covariances where the observed likelihood's gradient is 0, found without EM."""
    (K, p), lower = (y.max() + 1, X.shape[1]), np.tril_indices(X.shape[1])
    cells = {}
    for row, k, weight in zip(X, y, weights, strict=True):
        cells.setdefault((k, tuple(np.flatnonzero(~np.isnan(row)))), []).append([*row, weight])

    def unpacked(v):
        roots = np.zeros((1 if shared else K, p, p), v.dtype)
        roots[:, *lower] = v[K * p :].reshape(len(roots), -1)
        return v[: K * p].reshape(K, p), np.broadcast_to(roots @ roots.mT, (K, p, p))

    def deviance(v):
        (means, covariances), total = unpacked(v), 0
        for (k, seen), rows in cells.items():
            rows, seen = np.array(rows), list(seen)
            d, matrix = rows[:, seen] - means[k, seen], covariances[k][np.ix_(seen, seen)]
            terms = (d @ np.linalg.inv(matrix) * d).sum(axis=1) + np.log(np.linalg.det(matrix))
            total += rows[:, -1] @ terms
        return total / len(y)

    def gradient(v):  # by complex steps, which lose no digits
        return np.array([deviance(v + 1e-30j * step).imag * 1e30 for step in np.eye(len(v))])

    start = np.r_[np.zeros(K * p), np.tile(np.eye(p)[lower], 1 if shared else K)]
    return unpacked(optimize.minimize(deviance, start, jac=gradient, options={"gtol": 1e-9}).x)


@pytest.mark.parametrize("kind", [gf.LDA, gf.QDA])
def test_em_reaches_the_maximum_of_the_likelihood(kind):
    X, y = blobs(80, 3, 2)
    X, weights = holed(X), 1.0 + np.arange(80) % 3
    model = kind(incomplete="use", covariance="mle").fit(X, y, weights)
    means, covariances = most_likely(X, y, weights, shared=kind is gf.LDA)
    assert_allclose(model.means_, means, atol=1e-6)
    assert_allclose(np.broadcast_to(model.covariance_, (2, 3, 3)), covariances, atol=1e-6)


def test_naive_bayes_uses_each_cell_that_is_there():
    X, y = blobs(60, 2)
    frame = pd.DataFrame(holed(X), columns=["a", "b"])
    frame["c"] = np.random.default_rng(1).choice(["u", "v", None], 60)
    model = gf.NaiveBayes(incomplete="use", covariance="mle").fit(frame, y)
    assert_allclose(model.means_, frame[["a", "b"]].groupby(y).mean())
    assert_allclose(model.variances_, frame[["a", "b"]].groupby(y).var(ddof=0))
    assert_allclose(model.fitted.categories[0].table, pd.crosstab(y, frame["c"]))
    assert_same_log_proba(gf.cross_validate(model, frame, y).log_proba, refitted(model, frame, y))


@pytest.mark.parametrize(("n", "p"), [(150, 6), (60, 15)])
def test_em_beats_dropping_rows_and_imputing_means(n, p):
    losses = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        y = np.arange(n + 1000) % 2
        X = random.normal(size=(len(y), p)) + 2 * random.normal(size=(len(y), 1))
        X = holed(X + np.outer(y, np.resize([0.7, -0.7], p)), seed=seed)
        filled = np.where(np.isnan(X), np.nanmean(X[:n], axis=0), X)
        fits = [(gf.LDA(incomplete="use").fit(X[:n], y[:n]), X)]
        fits.append((gf.LDA().fit(filled[:n], y[:n]), filled))
        if p < 10:
            whole = np.flatnonzero(~np.isnan(X[:n]).any(axis=1))
            fits.append((gf.LDA().fit(X[whole], y[whole]), X))
        losses.append([gf.evaluate(model, rows[n:], y[n:]).brier for model, rows in fits])
    assert np.mean(losses, axis=0).argmin() == 0


def test_constant_dependent_and_empty_columns_do_no_harm():
    X, y = blobs(120, 3)
    more = holed(np.c_[X, X[:, 0], np.full(120, 0.1), np.full(120, np.nan)], 0.1)
    model = gf.LDA(incomplete="use").fit(more, y)
    assert model.notices_[0].columns == ("x4", "x5")
    assert model.score(more, y) > gf.LDA().fit(X, y).score(X, y) - 0.06


def test_without_gaps_nothing_changes():
    X, y = blobs()
    ours, plain = (gf.cross_validate(gf.QDA(incomplete=how), X, y) for how in ("use", "drop"))
    assert_allclose(ours.proba, plain.proba, rtol=0, atol=0)


def test_a_test_set_is_scored_with_a_column_that_was_not_measured(tmp_path):
    X, y = blobs(150)
    model, tests = gf.QDA().fit(X[:90], y[:90]), X[90:] * [1, np.nan, 1, 1]
    expected = gf.QDA().fit(X[:90, [0, 2, 3]], y[:90])
    result = gf.evaluate(model, tests, y[90:])
    assert_allclose(result.proba, expected.predict_proba(tests[:, [0, 2, 3]]))
    assert (result.n, codes(result), result.accuracy) == (
        60,
        ["partial"],
        model.score(tests, y[90:]),
    )
    for name, rows, labels in [("train", X[:90], y[:90]), ("test", tests, y[90:])]:
        pd.DataFrame(rows, columns=[*"abcd"]).assign(y=labels).to_csv(tmp_path / name, index=False)
    for how in ("--in-memory", "--stream"):
        flags = "--model", "qda", "--test", tmp_path / "test", how
        found = record("evaluate", tmp_path / "train", "y ~ .", *flags)
        assert found["log_loss"] == pytest.approx(result.log_loss)


def test_a_formula_keeps_the_rows():
    penguins = ROOT / "examples" / "penguins.csv"
    found = record("evaluate", penguins, "species ~ .", "--incomplete", "use", "--cv", 3)
    assert found["n"] == 344


def test_what_em_cannot_do_is_refused():
    X, y = blobs()
    with pytest.raises(gf.DataError, match='incomplete must be "drop" or "use"'):
        gf.LDA(incomplete=True).fit(X, y)
    with pytest.raises(gf.DataError, match="needs all rows in memory"):
        gf.LDA(incomplete="use").partial_fit(holed(X), y)
    with pytest.raises(gf.DataError, match="do not add up"):
        gf.LDA().fit(X, y).merge(gf.LDA(incomplete="use").fit(holed(X), y))
    X[y == 1, 2] = np.nan
    with pytest.raises(gf.DataError, match="'x2' is missing in every row of class 1"):
        gf.LDA(incomplete="use").fit(X, y)
