"""Answers from R, from published tables and from the worked examples."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import ROOT, example, no_warnings, read, shared, shared_path, split

import gaussfold as gf

R = json.loads((ROOT / "tests" / "data" / "r_answers.json").read_text())
TABLES = ["iris", "wine", "plane", "penguins"]


def errors(result):
    return int(result.confusion.sum() - result.confusion.trace())


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize(("method", "covariance"), [("moment", "unbiased"), ("mle", "mle")])
def test_posteriors_match_mass(table, kind, method, covariance):
    X, y = example(table)
    model, expected = getattr(gf, kind.upper())(covariance=covariance), R[table][f"{kind} {method}"]
    with no_warnings():
        assert_allclose(model.fit(X, y).predict_proba(X)[::3], expected["fit"], rtol=0, atol=1e-10)
        left_out = gf.cross_validate(model, X, y).proba[::3]
    assert_allclose(left_out, expected["refitted"], rtol=0, atol=1e-10)
    assert_allclose(left_out, expected["cv"], rtol=0, atol=1e-10)


@pytest.mark.parametrize("table", TABLES)
def test_naive_bayes_axes_and_reduced_rank_match_r(table):
    X, y = example(table)
    for model, name in [(gf.NaiveBayes(), "naive bayes"), (gf.LDA(n_components=1), "lda rank 1")]:
        assert_allclose(
            model.fit(X, y).predict_proba(X)[::3], R[table][name]["fit"], rtol=0, atol=1e-10
        )
    assert_allclose(
        np.abs(gf.LDA().fit(X, y).scalings_), np.abs(R[table]["lda scaling"]), rtol=1e-9
    )


def test_categorical_columns_match_e1071():
    X, y = split(read(ROOT / "examples" / "penguins.csv").dropna().drop(columns="year"), "species")
    assert_allclose(gf.NaiveBayes().fit(X, y).predict_proba(X)[::3], R["mixed"], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("table", "model", "expected"),
    [
        ("iris", gf.LDA(), 3), ("iris", gf.QDA(), 4), ("iris", gf.NaiveBayes(), 7),
        ("wine", gf.LDA(), 2), ("wine", gf.QDA(), 1), ("wine", gf.RDA(0.25, 0.1), 0),
        ("penguins", gf.LDA(), 5), ("penguins", gf.QDA(), 4),
    ],
)  # fmt: skip
def test_leave_one_out_errors(table, model, expected):
    assert errors(gf.cross_validate(model, *example(table))) == expected


@pytest.mark.parametrize(
    ("kind", "unbiased", "mle"),
    [(gf.LDA, 0.25323, 0.24908), (gf.QDA, 0.33594, 0.32845), (gf.NaiveBayes, 0.16094, 0.15449)],
)
def test_iris_row_71(kind, unbiased, mle):
    X, y = example("iris")
    found = [kind(covariance=c).fit(X, y).predict_proba(X)[70, 1] for c in ("unbiased", "mle")]
    assert_allclose(found, [unbiased, mle], atol=5e-6)


def test_lda_matches_scikit_learn_under_its_divisor():
    pytest.importorskip("sklearn", minversion="1.9")  # earlier SVD solvers divide by n − K
    X, y = example("wine")
    ours, theirs = gf.LDA(covariance="mle").fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-9)
    assert_allclose(
        ours.decision_function(X), X.to_numpy() @ ours.coef_.T + ours.intercept_, atol=1e-10
    )
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)


@pytest.mark.parametrize(
    ("model", "K", "wrong", "posteriors"),
    [
        (gf.LDA(), 2, 6, [0.52845721, 0.00331127]), (gf.LDA(), 3, 16, [0.20762550, 0.00139525]),
        (gf.QDA(), 2, 7, [0.62215914, 0.01639678]), (gf.QDA(), 3, 16, [0.16298438, 0.01639450]),
        (gf.NaiveBayes(), 2, 6, [0.59373386, 0.00721351]),
        (gf.NaiveBayes(), 3, 16, [0.13480854, 0.00720398]),
    ],
)  # fmt: skip
def test_the_plane(model, K, wrong, posteriors):
    X, y = example("plane")
    X, y = X[y <= K], y[y <= K]
    result = gf.evaluate(model.fit(X, y), X, y)
    assert errors(result) == wrong
    assert_allclose(result.proba[[2, 40], 0], posteriors, atol=5e-9)
    covariances = np.broadcast_to(model.covariance_, (K, 2, 2))
    densities = np.array(
        [multivariate_normal(*g).pdf(X) for g in zip(model.means_, covariances, strict=True)]
    ).T
    joint = densities * model.priors_
    assert_allclose(result.proba, joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(model.log_density(X), np.log(densities))
    assert_allclose(model.boundary(1, 2)(X), np.log(joint[:, 1] / joint[:, 0]), atol=1e-12)


def test_the_line_in_the_plane():
    X, y = example("plane")
    line = gf.LDA().fit(X[y < 3], y[y < 3]).boundary()
    found = [*line.linear, line.constant, line.slope, line.intercept]
    assert_allclose(
        found, [1.07337749, 0.56909868, 0.06106881, -1.88610082, -0.10730794], atol=5e-9
    )


def test_memory_performance_from_brain_scores():
    table = pd.read_csv(shared_path("fade_same.csv")).query("subject.str.startswith('subA')")
    X, y = (
        table[["novelty-SAME", "memory-SAME"]],
        (table.memory > table.memory.median()).astype(int),
    )
    cv = gf.cross_validate(gf.LDA(covariance="mle"), X, y, refit_priors=True)
    assert cv.confusion.tolist() == [[101, 29], [51, 78]]
    assert_allclose(
        [cv.sensitivity, cv.specificity, cv.accuracy], [0.60465, 0.77692, 0.69112], atol=5e-6
    )
    assert_allclose(cv.proba[:3, 1], [0.38721038, 0.34276060, 0.97849688], atol=5e-9)
    assert gf.cross_validate(gf.LDA(), X, y).confusion.tolist() == [[101, 29], [48, 81]]


def test_vowels():
    train, test = shared("vowel_train.csv", "y"), shared("vowel_test.csv", "y")
    for model, expected in [(gf.LDA(), [167, 257]), (gf.QDA(), [6, 244])]:
        assert [errors(gf.evaluate(model.fit(*train), *rows)) for rows in (train, test)] == expected
    by_rank = [errors(gf.evaluate(gf.LDA(n_components=r).fit(*train), *test)) for r in range(1, 11)]
    assert by_rank == [323, 227, 229, 236, 238, 256, 256, 257, 255, 257]


@pytest.mark.parametrize(
    ("model", "confusion"),
    [
        (gf.LDA(), [[35, 76], [35, 106]]),
        (gf.QDA(), [[30, 81], [20, 121]]),
        (gf.NaiveBayes(), [[28, 83], [20, 121]]),
        (gf.NaiveBayes(covariance="mle"), [[29, 82], [20, 121]]),
    ],
)
def test_stock_market(model, confusion):
    X, y = shared("smarket.csv", "Direction")
    early = X.Year < 2005
    model.fit(X.loc[early, ["Lag1", "Lag2"]], y[early])
    assert gf.evaluate(model, X[~early], y[~early]).confusion.tolist() == confusion
    if isinstance(model, gf.LDA):
        assert_allclose(np.abs(model.scalings_[:, 0]), [0.64201904, 0.51352928], atol=5e-9)


@pytest.mark.parametrize(
    ("files", "label", "model", "expected", "slack"),
    [
        (("khan_train.csv.gz", "khan_test.csv"), "tumour", gf.LDA(shrinkage=1), 5, 0),
        (("khan_train.csv.gz", "khan_test.csv"), "tumour", gf.LDA(), 0, 0),
        (("khan_train.csv.gz", "khan_test.csv"), "tumour", gf.QDA(), 0, 0),
        (("zip_train.csv.gz", "zip_test.csv.gz"), "digit", gf.LDA(), 230, 0),
        (("zip_train.csv.gz", "zip_test.csv.gz"), "digit", gf.QDA(), 210, 3),
    ],
)
def test_data_that_other_tools_refuse(files, label, model, expected, slack):
    train, test = (shared(name, label) for name in files)
    assert abs(errors(gf.evaluate(model.fit(*train), *test)) - expected) <= slack


@pytest.mark.parametrize(
    ("name", "label", "lda", "qda"),
    [("fgl.csv", "type", 75, 97), ("ionosphere.csv", "Class", 48, 23)],
)
def test_leave_one_out_on_degenerate_tables(name, label, lda, qda):
    X, y = shared(name, label)
    assert errors(gf.cross_validate(gf.LDA(), X, y)) == lda
    assert abs(errors(gf.cross_validate(gf.QDA(), X, y)) - qda) <= 1


def test_qda_takes_the_breast_cancer_table_as_it_is():
    with no_warnings():
        assert gf.cross_validate(gf.QDA(), *load_breast_cancer(return_X_y=True)).accuracy > 0.95
