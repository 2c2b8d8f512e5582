"""Weights as counts and as relative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from support import PLAIN, assert_same_log_proba, blobs, codes, refitted

import gaussfold as gf


@pytest.mark.parametrize("model", [*PLAIN, gf.Stepwise(gf.LDA()), gf.RDACV(cv=3)], ids=repr)
def test_fractions_have_no_scale(model):
    X, y = blobs(60)
    weights = np.random.default_rng(0).uniform(0.5, 5, 60)
    small, large = (clone(model).fit(X, y, weights * unit) for unit in (1e-3, 1e3))
    assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("model", PLAIN, ids=repr)
def test_each_reading_of_whole_numbers(model):
    X, y = blobs(60)
    weights = np.random.default_rng(0).integers(1, 9, 60)

    def proba(weighting, *rows):
        return clone(model).set_params(weighting=weighting).fit(*rows).predict_proba(X)

    repeated = proba("auto", X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(proba("auto", X, y, weights), repeated, atol=1e-10)
    assert_allclose(proba("counts", X, y, weights), repeated, atol=1e-10)
    assert_allclose(
        proba("relative", X, y, weights), proba("auto", X, y, weights * np.pi), atol=1e-10
    )


@pytest.mark.parametrize("model", [gf.LDA(), gf.QDA()], ids=repr)
def test_a_constant_weight_leaves_the_repairs_for_few_rows_on(model):
    X, y = blobs(40, 30, K=2, signal=0.4)
    weights = np.full(40, 1000)
    weighted, plain = (
        gf.cross_validate(model, X, y, sample_weight=weights),
        gf.cross_validate(model, X, y),
    )
    assert_allclose(weighted.proba, plain.proba, atol=1e-9)
    assert {"few_rows", "weights"} <= set(codes(weighted))
    uneven = clone(model).fit(X, y, weights + np.arange(40))
    assert "weights" in codes(uneven)
    assert clone(model).set_params(weighting="counts").fit(X, y, weights).widening_ == 1


def test_batches_are_read_as_all_their_weights_are():
    X, y = blobs(60)
    weights = np.r_[np.full(30, 3.0), np.full(30, 2.5)]
    grown = gf.QDA().partial_fit(X[:30], y[:30], None, weights[:30])
    grown.partial_fit(X[30:], y[30:], None, weights[30:])
    assert_allclose(grown.covariance_, gf.QDA().fit(X, y, weights).covariance_)


@pytest.mark.parametrize(
    "model", [gf.QDA(0.3), gf.RDA(0.3, 0.3), gf.QDA(0.3, weighting="relative")]
)
@pytest.mark.parametrize("seed", range(12))
def test_leave_one_out_with_a_weighted_class_of_two_rows(model, seed):
    random, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [6, 6, 2])
    X, weights = random.normal(size=(14, 5)), random.integers(1, 4, 14).astype(float)
    result = gf.cross_validate(model, X, y, sample_weight=weights)
    assert_same_log_proba(result.log_proba, refitted(model, X, y, weights=weights))
