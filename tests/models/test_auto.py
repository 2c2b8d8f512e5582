"""Auto: its search equals refitting, its blend is an optimum, and it finds what is there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from support import blobs, codes, shared

import gaussfold as gf
from gaussfold.core.density.student import StudentDensity
from gaussfold.core.fit import tempering
from gaussfold.core.fit.spectral import Point, distances_at
from gaussfold.core.fit.subclasses import ClassRows
from gaussfold.core.moments.sample import Sample
from gaussfold.models.auto import auto


def loss(model, X, y):
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def held_out_loss(model, X, y, n):
    return loss(model.fit(X[:n], y[:n]), X[n:], y[n:])


@pytest.mark.parametrize(("n", "p", "K"), [(60, 4, 3), (60, 30, 4), (30, 200, 2), (24, 40, 6)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_search_scores_the_models_that_are_fitted(n, p, K, weighted):
    X, y = blobs(n + 5, p, K)
    X[:, 0], y[0], weights = 2.0, K, np.linspace(0.5, 2, n) if weighted else None
    points = [Point(a, b) for a in (1.0, 0.3) for b in (1e-3, 0.4, 0.95)]
    rows = ClassRows.of(Sample(X[:n], y[:n], K + 1, weights))
    for point, distances, log_dets in zip(points, *distances_at(points, rows, X[n:]), strict=True):
        model = gf.RDA(*point, target="identity").fit(X[:n], y[:n], weights)
        assert_allclose(distances.T, model.mahalanobis(X[n:]) ** 2, rtol=1e-8)
        assert_allclose(log_dets, np.linalg.slogdet(model.covariance_)[1], rtol=1e-8)


def test_students_density_is_scipys_with_and_without_gaps():
    X, y = blobs()
    model = gf.QDA().fit(X, y)
    density = StudentDensity(model.fitted.gaussians, model.fitted.names, 5.0)
    rows = np.array([X[0], [1.0, np.nan, 2.0, np.nan]])
    found, typicality = (f(rows, slice(0, 2)) for f in (density.log_densities, density.typicality))
    for at, seen in enumerate([[0, 1, 2, 3], [0, 2]]):
        mean, shape = model.means_[1, seen], model.covariance_[1][np.ix_(seen, seen)]
        law = stats.multivariate_t(mean, shape, df=5, seed=0)
        assert found[1, at] == pytest.approx(law.logpdf(rows[at, seen]))
        rarer = np.mean(law.logpdf(law.rvs(20_000)) < found[1, at])
        assert typicality[1, at] == pytest.approx(rarer, abs=0.01)


def test_the_blend_is_the_optimum_that_scipy_finds():
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    scores = random.normal(size=(4, 3, 400)) + np.multiply.outer([1, 0.7, 0.5, -1], np.eye(3)[y].T)
    truth = tempering.Truth.of(y, random.uniform(1, 2, 400), 3)

    def objective(v):
        blended = np.tensordot(v[:4], scores, 1) + v[4:, None] + truth.log_prior
        penalty = tempering._WEIGHT_RIDGE * v[:4] @ v[:4] + tempering._OFFSET_RIDGE * v[4:] @ v[4:]
        return penalty / 2 - (truth.targets * special.log_softmax(blended, axis=0)).sum()

    best = optimize.minimize(objective, np.zeros(7), bounds=[(0, None)] * 4 + [(None, None)] * 3)
    assert_allclose(np.concatenate(tempering.blend_weights(scores, truth, 4)), best.x, atol=1e-3)
    assert np.count_nonzero(tempering.blend_weights(scores, truth, 2)[0]) == 2


def test_it_loses_little_where_lda_is_right_and_gains_where_it_is_not():
    random = np.random.default_rng(0)
    y = np.arange(3300) % 2
    X = random.normal(size=(3300, 5)) + 0.8 * y[:, None]
    ideal = held_out_loss(gf.LDA(), X, y, 300)
    assert held_out_loss(gf.Auto(), X, y, 300) < ideal + 0.02
    assert held_out_loss(gf.Auto(), np.exp(3 * X), y, 300) < ideal + 0.03
    assert held_out_loss(gf.LDA(), np.exp(3 * X), y, 300) > ideal + 0.2
    hidden = np.c_[X[:, :2] + y[:, None], random.normal(size=(3300, 400))]
    assert held_out_loss(gf.Auto(), hidden, y, 100) < held_out_loss(gf.LDA(), hidden, y, 100) - 0.1
    cells = random.integers(4, size=(3300, 2))
    board, y = cells + 0.15 * X[:, :2], cells.sum(axis=1) % 2
    assert gf.Auto().fit(board[:600], y[:600]).score(board[600:], y[600:]) > 0.95


@pytest.mark.parametrize("kind", ["continuous", "binary", "wide", "weighted", "copied"])
def test_on_noise_it_gives_about_the_priors(kind):
    excess = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(600, 300 if kind == "wide" else 8)), np.arange(600) % 2
        X = X > 0 if kind == "binary" else X
        rows = np.arange(100).repeat(3 if kind == "copied" else 1)
        weights = random.integers(500, 5000, 100) if kind == "weighted" else None
        model = gf.Auto(priors="equal").fit(X[rows], y[rows], weights)
        excess.append(loss(model, X[100:], y[100:]) - np.log(2))
    assert np.mean(excess) < 0.03


def test_inner_folds_keep_groups_whole():
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(5)
    X, y = random.normal(size=(40, 12))[groups] + 0.1 * random.normal(size=(200, 12)), groups % 2
    assert gf.cross_validate(gf.Auto(), X, y, 3, groups).log_loss < np.log(2) + 0.05
    assert gf.evaluate(gf.Auto().fit(X[:130], y[:130]), X[130:], y[130:]).log_loss > 1


def test_shared_units_are_used_and_a_dead_column_is_not():
    random = np.random.default_rng(0)
    y, spreads = np.arange(200) % 2, np.repeat([2, 0.5], [100, 900])
    X = (random.normal(size=(200, 1000)) + 0.3 * y[:, None] * (spreads == 2)) * spreads
    X[:, 7] = 1e-33 * (y + 0.1 * random.normal(size=200))
    model, woken = gf.Auto().fit(X, y), X.copy()
    woken[:, 7] = 1.0
    assert_array_equal(model.predict_proba(woken), model.predict_proba(X))
    assert (codes(model), model.notices_[0].columns) == (["constant"], ("x7",))
    assert model.members_[0].view == "own units"


def test_gaps_are_used_and_unmeasured_columns_are_marginalised():
    X, y = blobs(2300, 6, signal=1.2)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    model = gf.Auto().fit(holed[:300], y[:300])
    assert model.fitted.census.n_rows == 300
    reference = held_out_loss(gf.QDA(incomplete="use"), holed, y, 300)
    assert loss(model, holed[300:], y[300:]) < reference + 0.05
    model, unmeasured = gf.Auto().fit(X[:300], y[:300]), X * [1, 1, np.nan, 1, 1, 1]
    without = held_out_loss(gf.Auto(), np.delete(X, 2, axis=1), y, 300)
    assert loss(model, unmeasured[300:], y[300:]) < without + 0.03
    assert_allclose(model.predict_proba(np.full((1, 6), np.nan))[0], model.priors_)


def test_a_large_table_is_searched_on_a_draw_that_keeps_rare_classes(monkeypatch):
    random = np.random.default_rng(0)
    y = random.choice(3, 8000, p=[0.6, 0.39, 0.01])
    X = random.normal(size=(8000, 3)) + 2 * np.eye(3)[y] * random.choice([-2, 2], (8000, 1))
    whole = held_out_loss(gf.Auto(), X, y, 4000)
    monkeypatch.setattr(auto, "_MOST_ROWS", 600)
    model = gf.Auto()
    assert held_out_loss(model, X, y, 4000) < whole + 0.02
    assert model.members_[0].n_subclasses > 1
    assert model.predict_proba(X[4000:])[:, 2].mean() == pytest.approx(0.01, abs=0.004)


def test_it_repeats_and_says_what_it_chose():
    X, y = blobs(20, 1, 2, signal=4)
    model = gf.Auto().fit(X, y)
    assert_array_equal(model.predict_proba(X), gf.Auto().fit(X, y).predict_proba(X))
    assert all(member.model in str(model) for member in model.members_)
    assert sum(member.weight for member in model.members_) == pytest.approx(1)
    line = np.linspace(-300, 300, 60_001)
    assert_allclose(np.trapezoid(np.exp(model.log_density(line[:, None])).T, line), 1, atol=1e-3)
    assert model.predict([[1e4]], reject=0.001).tolist() == [None]


def test_a_fold_with_nothing_to_learn_from_gives_the_priors():
    X, y = 1.0 * (np.arange(24) == 3)[:, None], np.arange(24) % 3 // 2
    assert_allclose(gf.cross_validate(gf.Auto(), X, y, 3).proba[3], [2 / 3, 1 / 3])
    assert gf.Auto().fit([[0.0], [1], [2], [4]], [0, 0, 1, 2]).members_ == []


def test_zip_digits():
    X, y = shared("zip_train.csv.gz", "digit")
    tests, truth = shared("zip_test.csv.gz", "digit")
    # A quarter of the rows, for speed. Our QDA makes 210 errors with all of them.
    assert np.count_nonzero(gf.Auto().fit(X[::4], y[::4]).predict(tests) != truth) <= 140
