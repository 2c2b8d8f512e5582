"""MixtureDA, against known mixtures, SciPy's densities and R's mda."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import blobs, shared

import gaussfold as gf
from gaussfold.core.fit import subclasses

MEANS = np.array([[-3.0, 0], [3, 1], [0, 4], [1, -4]])
COVARIANCE = np.array([[1.5, 0.6], [0.6, 1]])


def mixture(n):
    random = np.random.default_rng(0)
    which = random.choice(4, n, p=[0.1, 0.4, 0.25, 0.25])
    return MEANS[which] + random.multivariate_normal([0, 0], COVARIANCE, n), which // 2


def log_terms(model, X):
    laws = [stats.multivariate_normal(mean, model.covariance_) for mean in model.subclass_means_]
    return np.array([law.logpdf(X) for law in laws]) + np.log(model.subclass_shares_)[:, None]


def test_a_known_mixture_is_recovered():
    X, y = mixture(20_000)
    model = gf.MixtureDA(2).fit(X, y)
    order = np.lexsort([model.subclass_means_[:, 0], model.subclass_of_])
    assert_allclose(model.subclass_means_[order], MEANS, atol=0.06)
    assert_allclose(model.subclass_shares_[order], [0.2, 0.8, 0.5, 0.5], atol=0.01)
    assert_allclose(model.covariance_, COVARIANCE, atol=0.04)
    expected = special.logsumexp(log_terms(model, X[:9]).reshape(2, 2, -1), axis=1)
    assert_allclose(model.log_density(X[:9]), expected.T)
    assert np.mean(model.typicality(X)[np.arange(len(y)), y] < 0.05) == pytest.approx(
        0.05, abs=0.01
    )


def test_the_fit_is_a_fixed_point_of_em(monkeypatch):
    monkeypatch.setattr(subclasses, "_EM_GAIN", 1e-12)
    X, y = mixture(400)
    weights = 1.0 + np.arange(400) % 4
    model = gf.MixtureDA(2, 0, covariance="mle").fit(X, y, weights)
    own = np.where(model.subclass_of_[:, None] == y, log_terms(model, X), -np.inf)
    shares = special.softmax(own, axis=0) * weights
    assert_allclose(model.subclass_means_, shares @ X / shares.sum(axis=1)[:, None], atol=1e-5)


def test_one_component_is_lda():
    X, y = blobs()
    expected = gf.LDA("auto").fit(X, y).predict_proba(X)
    assert_allclose(gf.MixtureDA(1).fit(X, y).predict_proba(X), expected, atol=1e-12)


def test_neither_row_order_nor_dummies_nor_small_classes_upset_it():
    X, y = mixture(200)
    X, y[:4] = np.c_[X, X[:, 0] > 0], 2
    model = gf.MixtureDA().fit(X, y)
    assert_allclose(gf.MixtureDA().fit(X[::-1], y[::-1]).predict_proba(X), model.predict_proba(X))
    assert np.bincount(model.subclass_of_).tolist() == [3, 3, 1]
    with pytest.raises(gf.DataError, match="n_components must be a positive whole number"):
        gf.MixtureDA(0).fit(X, y)


def test_vowels():
    model = gf.MixtureDA().fit(*shared("vowel_train.csv", "y"))
    # R's mda 0.5-3 errs on 0.435 of the test rows, as the mean over seeds 1 to 20.
    assert 1 - model.score(*shared("vowel_test.csv", "y")) <= 0.435
