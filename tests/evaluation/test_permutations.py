import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression
from support import PLAIN, blobs
from threadpoolctl import threadpool_limits

import gaussfold as gf

MIXED, PURE = np.arange(48) // 8, np.repeat(np.arange(12), [3, 5] * 6)
SCHEMES = {
    "loo": {},
    "refit priors": {"refit_priors": True},
    "stratified": {"cv": 4},
    "fixed folds": {"cv": ms.KFold(3), "refit_priors": True},
    "overlapping": {"cv": ms.ShuffleSplit(3, test_size=0.3, random_state=0)},
    "within groups": {"groups": MIXED},
    "whole groups": {"groups": PURE, "cv": 3},
}


def assert_equals_cross_validate(model, X, y, scoring="accuracy", B=6, **options):
    test = gf.permutation_test(model, X, y, B, scoring=scoring, **options)
    name = "macro_auc" if scoring == "auc" else scoring
    labellings = [y, *(test.permuted_labels(i).tolist() for i in range(B))]
    expected = [
        getattr(gf.cross_validate(model, X, labels, **options), name) for labels in labellings
    ]
    assert_allclose([test.score, *test.null_scores], expected, atol=1e-12)
    assert test.p_value == np.mean(np.array(expected) >= expected[0] - 1e-12)
    return test


@pytest.mark.parametrize(
    "model",
    [*PLAIN, gf.LDA("auto"), gf.LDA(priors="equal", covariance="mle", costs={0: 3})],
    ids=repr,
)
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "auc"])
def test_each_null_score_is_cross_validate_on_those_labels(model, scheme, scoring):
    X, y = blobs(48, 3, signal=0.3)
    y = PURE % 3 if scheme == "whole groups" else y
    assert_equals_cross_validate(model, X, y, scoring, 4, **SCHEMES[scheme])


@pytest.mark.parametrize("model", PLAIN[:2], ids=repr)
@pytest.mark.parametrize("cv", ["loo", ms.KFold(3)], ids=repr)
def test_awkward_tables(model, cv):
    X, y = blobs(30, 3, 2)
    outlier, holes = X.copy(), X.copy()
    outlier[3, 0], holes[::8, 0] = 1e9, np.nan
    for table in (np.c_[X, X[:, 0], np.ones(30)], outlier, holes, np.c_[X, y], blobs(30, 20)[0]):
        test = gf.permutation_test(model, table, y, 5, cv)
        for number, score in enumerate(test.null_scores):
            assert (
                score
                == gf.cross_validate(
                    model, table, test.permuted_labels(number).tolist(), cv
                ).accuracy
            )


def test_a_shuffle_that_happens_to_separate_the_classes():
    y = np.array([0, 1] * 4)
    assert (
        assert_equals_cross_validate(gf.LDA(), np.c_[np.sort(y) * 1.0], y, B=100).null_scores.max()
        == 1
    )


@pytest.mark.parametrize(
    "model", [gf.Stepwise(), gf.RDACV([0.5, 1], [0.1], cv=3), LogisticRegression()], ids=repr
)
def test_models_that_are_refitted(model):
    assert_equals_cross_validate(model, *blobs(40, 3, 2), B=3, cv=3)


def test_labels_move_within_groups_or_as_whole_groups():
    X, y = blobs(48, 3)
    within = gf.permutation_test(gf.LDA(), X, y, 5, groups=MIXED).permuted_labels(4)
    assert_array_equal(np.sort(within.reshape(6, 8)), np.sort(y.reshape(6, 8)))
    assert (within != y).any()
    test = gf.permutation_test(gf.LDA(), X + 5 * (PURE % 2)[:, None], PURE % 2, 199, groups=PURE)
    assert len(set(zip(PURE, test.permuted_labels(0), strict=True))) == 12
    assert test.p_value < 0.05


def test_a_seed_gives_one_result_whatever_the_threads_or_the_count():
    X, y = blobs(200, signal=0.1)
    null = gf.permutation_test(gf.LDA(), X, y, 1500).null_scores
    with threadpool_limits(1):
        assert_array_equal(gf.permutation_test(gf.LDA(), X, y, 1400).null_scores, null[:1400])
    assert (gf.permutation_test(gf.LDA(), X, y, 1500, random_state=1).null_scores != null).any()


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(30) // 6}], ids=["rows", "groups"])
def test_p_values_are_valid_on_noise(options):
    random, y = np.random.default_rng(0), np.arange(30) % 2
    tests = (
        gf.permutation_test(gf.LDA(), random.normal(size=(30, 3)), y, 99, random_state=i, **options)
        for i in range(200)
    )
    p = np.array([test.p_value for test in tests])
    assert np.mean(p <= 0.05) < 0.08
    assert 0.38 < np.mean(p <= 0.5) < 0.56


def test_the_progress_bar_stays_off_standard_output(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    gf.permutation_test(gf.LDA(), *blobs(), 10, progress=True)
    captured = capsys.readouterr()
    assert (captured.out, "Permuting" in captured.err) == ("", True)
