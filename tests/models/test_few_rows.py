"""Posteriors and typicality that are honest when the rows are few."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from support import ROOT, assert_same_log_proba, blobs, codes, refitted

import gaussfold as gf

WIDE = """ar_faces coffee_spectra glioma_genes isolet lymphoma_genes orl_faces parkinson_speech
    tox_genes"""


def widening(X, y, shrinkage):
    """By the formulas of the methods page, with every matrix written out."""
    (n, p), sizes = X.shape, np.bincount(y)
    K, means = len(sizes), np.array([X[y == k].mean(axis=0) for k in range(len(sizes))])
    deviations = np.sqrt(((X - means[y]) ** 2).sum(axis=0) / (n - K))
    S = np.corrcoef((X - means[y]).T)
    H = np.linalg.inv((1 - shrinkage) * S + shrinkage * np.eye(p))
    d = (means - X.mean(axis=0)) / deviations * np.sqrt(sizes)[:, None]
    left = 1 - (1 - shrinkage) * np.trace(S @ H) / (n - K)
    noise = np.trace(S @ H) / left
    signal = np.trace(d @ H @ d.T) - (K - 1) * noise
    signal = (signal + np.hypot(signal, noise * np.sqrt(2 * (K - 1) / p))) / 2
    trust = min(1, signal * left**2 / np.trace(d @ H @ S @ H @ d.T))
    return trust ** -min(2 - (n - K) / p, 1)


@pytest.mark.parametrize("model", [gf.LDA(), gf.LDA("auto"), gf.QDA(), gf.RDA()])
@pytest.mark.parametrize(("n", "p"), [(40, 25), (30, 60), (24, 150)])
def test_the_covariance_is_widened_by_the_stated_factor(model, n, p):
    X, y = blobs(n, p, signal=0.2)
    model = clone(model).fit(X * np.geomspace(1e-3, 1e3, p), y)
    assert model.widening_ == pytest.approx(widening(X, y, model.shrinkage_), rel=1e-8)
    assert model.widening_ > 1.1
    assert "few_rows" in codes(model)
    assert_same_log_proba(gf.cross_validate(model, X, y).log_proba, refitted(model, X, y))


def test_a_number_for_shrinkage_or_rows_enough_widen_nothing():
    assert gf.LDA(0.4).fit(*blobs(30, 60)).widening_ == 1
    assert gf.LDA("auto").fit(*blobs(63, 30)).widening_ == 1


@pytest.mark.parametrize("model", [gf.LDA(), gf.QDA(), gf.RDA(shrinkage="auto")])
def test_wide_noise_gets_posteriors_near_the_priors(model):
    y, tables = np.arange(240) % 2, np.random.default_rng(0).normal(size=(10, 240, 300))
    losses = [gf.evaluate(model.fit(X[:40], y[:40]), X[40:], y[40:]).log_loss for X in tables]
    assert np.mean(losses) < np.log(2) + 0.05


def test_real_wide_tables():
    if not (corpus := ROOT.parent / "shared" / "corpus").exists():
        pytest.skip("needs the data sets that cannot be distributed")
    tables = (np.load(corpus / f"{name}.npz") for name in WIDE.split())
    results = [gf.cross_validate(gf.LDA(), t["X"], t["y"], 5, refit_priors=True) for t in tables]
    assert np.mean([result.log_loss for result in results]) < 0.30
    assert np.mean([1 - result.accuracy for result in results]) < 0.0605 + 0.01


@pytest.mark.parametrize("covariance", ["unbiased", "mle"])
@pytest.mark.parametrize("kind", [gf.LDA, gf.QDA])
def test_typicality_is_hotellings_predictive_f(kind, covariance):
    X, y = blobs(70, 5)
    query, n_k = np.r_[X[:6] + 1, [[0, np.nan, 1, np.nan, 2]]], np.bincount(y)
    dof = n_k - 1 if kind is gf.QDA else 70 - 3
    p = np.isfinite(query).sum(axis=1, keepdims=True)
    F = kind().fit(X, y).mahalanobis(query) ** 2 * n_k / (n_k + 1) * (dof - p + 1) / (dof * p)
    found = kind(covariance=covariance).fit(X, y).typicality(query)
    assert_allclose(found, stats.f.sf(F, p, dof - p + 1), rtol=1e-9)


@pytest.mark.parametrize(
    "model",
    [gf.LDA(), gf.QDA(), gf.RDA(), gf.LDA(0.5), gf.NaiveBayes(), gf.LDA(n_components=1)],
    ids=repr,
)
@pytest.mark.parametrize(("n", "p", "least", "most"), [(100, 30, 0.03, 0.08), (60, 500, 0.01, 0.1)])
def test_one_true_member_in_twenty_is_atypical(model, n, p, least, most):
    random, y, shares = np.random.default_rng(0), np.arange(n + 150) % 3, []
    for _ in range(3000 // (n + p)):
        X = random.normal(size=(len(y), p)) + random.normal(size=(3, p))[y]
        shares.append(model.fit(X[:n], y[:n]).typicality(X[n:])[np.arange(150), y[n:]] < 0.05)
    assert least < np.mean(shares) < most
