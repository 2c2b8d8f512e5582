"""Arrays of other libraries stay in their library, and give NumPy's answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import SQUARE, blobs

import gaussfold as gf
from gaussfold.core.array.backend import to_host


@pytest.fixture(params=["array_api_strict", "torch", "torch on a GPU", "cupy"])
def convert(request):
    library = pytest.importorskip(request.param.split()[0])
    if request.param.endswith("GPU"):
        if not library.cuda.is_available():
            pytest.skip("needs a GPU")
        return lambda array: library.asarray(array, device="cuda")
    return library.asarray


def assert_alike(ours, like, expected):
    assert (type(ours), ours.device) == (type(like), like.device)
    assert_allclose(to_host(ours), expected, atol=1e-9)


def tables():
    X, y = blobs(48, 3)
    awkward = np.c_[X, X[:, 0], np.ones(48), np.arange(48) == 5]
    return [(X.astype(np.float32), y), (awkward, y), (np.c_[X, y - X[:, 0]], y), blobs(12, 130)]


@pytest.mark.parametrize("model", SQUARE, ids=repr)
def test_fit_predict_and_cross_validate(model, convert):
    for X, y in tables():
        on_device, labels = convert(X), convert(y)
        expected = (
            model.fit(X, y).predict_proba(X),
            model.predict(X),
            model.typicality(X),
            model.covariance_,
        )
        model.fit(on_device, labels)
        ours = (
            model.predict_proba(on_device),
            model.predict(on_device),
            model.typicality(on_device),
            model.covariance_,
        )
        for found, wanted in zip(ours, expected, strict=True):
            assert_alike(found, on_device, wanted)
        for cv in ("loo", 3):
            result, wanted = (
                gf.cross_validate(model, on_device, labels, cv),
                gf.cross_validate(model, X, y, cv),
            )
            assert_alike(result.proba, on_device, wanted.proba)
            assert result.accuracy == wanted.accuracy


def test_weights_missing_values_batches_and_axes(convert):
    X, y = blobs(60, 3)
    X[::9, 1], weights = np.nan, np.linspace(0.5, 2, 60)
    expected = gf.LDA().fit(X, y, weights)
    model = gf.LDA()
    for rows in (slice(25), slice(25, 60)):
        model.partial_fit(convert(X[rows]), y[rows], sample_weight=convert(weights[rows]))
    assert_alike(model.predict_proba(convert(X)), convert(X), expected.predict_proba(X))
    assert_alike(model.transform(convert(X)), convert(X), expected.transform(X))
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert str(model) == str(expected)
    ours = gf.cross_validate(gf.RDA(0.5, 0.2), convert(X), y, sample_weight=weights)
    assert_alike(
        ours.proba,
        convert(X),
        gf.cross_validate(gf.RDA(0.5, 0.2), X, y, sample_weight=weights).proba,
    )


@pytest.mark.parametrize("model", [gf.LDA(), gf.QDA()], ids=repr)
@pytest.mark.parametrize(
    ("cv", "scoring"), [("loo", "auc"), (3, "accuracy"), (3, "balanced_accuracy")]
)
def test_permutations_and_maps(model, cv, scoring, convert):
    X, y = blobs(45, 6, signal=0.4)
    options = {"cv": cv, "scoring": scoring, "n_permutations": 3}
    ours, expected = (gf.permutation_test(model, table, y, **options) for table in (convert(X), X))
    assert_allclose(ours.null_scores, expected.null_scores)
    trials, neighbors = X.reshape(45, 2, 3), sparse.csr_array(np.tril(np.ones((3, 6))))
    for run, table in (
        (lambda table: gf.decode(model, table, y, **options), trials),
        (lambda table: gf.decode(model, table, y, 3, generalize=True), trials),
        (lambda table: gf.searchlight(model, table, y, neighbors, **options), X),
    ):
        ours, expected = run(convert(table)), run(table)
        assert_alike(ours.scores, convert(X), expected.scores)
        assert np.array_equal(ours.p_values, expected.p_values)
