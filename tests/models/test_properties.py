"""Identities that must hold on any data, however degenerate."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import SQUARE, assert_same_log_proba, blobs, refitted

import gaussfold as gf

FLAWS = [
    "constant",
    "duplicate",
    "sum",
    "one-hot",
    "tiny class",
    "outlier",
    "spike",
    "separator",
    "flat class",
    "integers",
]
models = st.sampled_from(SQUARE)
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    K, p = draw(st.integers(2, 4)), draw(st.sampled_from([1, 2, 3, 5, 9, 20, 140]))
    n = draw(st.integers(3 * K, 45))
    X, y = blobs(n, p, K, random)
    for flaw in draw(st.lists(st.sampled_from(FLAWS), max_size=3, unique=True)):
        extra = {
            "constant": np.full(n, 0.1),
            "duplicate": X[:, 0],
            "sum": X[:, 0] / 3 - X[:, -1],
            "one-hot": np.eye(3)[random.integers(3, size=n)],
            "spike": np.arange(n) == random.integers(n),
            "separator": y - X[:, 0] * random.integers(2),
            "flat class": random.normal(size=n) * (y != 0),
        }
        if flaw in extra:
            X = np.c_[X, extra[flaw]]
        elif flaw == "tiny class":
            y[random.permutation(n)[: random.integers(1, 4)]] = K
        elif flaw == "outlier":
            X = np.c_[random.normal(size=n), X]
            X[random.integers(n), 0] = 10.0 ** random.integers(1, 14)
        else:
            X = np.c_[X, random.integers(3, size=n)]
    assume(len(np.unique(y)) > 2 or np.bincount(y)[y].min() > 1)
    return X, y


def units(X, seed):
    return X * 10.0 ** np.random.default_rng(seed).uniform(-100, 100, X.shape[1])


def weights_for(kind, n):
    random = np.random.default_rng(n)
    real = random.uniform(0.2, 3, n)
    return {
        "none": None,
        "counts": 1.0 * random.integers(1, 4, n),
        "real": real,
        "shares": real / real.sum(),
    }[kind]


weightings = st.sampled_from(["none", "none", "counts", "real", "shares"])


@seeded
@given(tables(), models, weightings, st.booleans(), st.booleans())
def test_cross_validation_equals_refitting(table, model, weighting, refit_priors, leave_one_out):
    X, y = units(table[0], 0), table[1]
    weights = weights_for(weighting, len(y))
    folds = None if leave_one_out else list(KFold(5, shuffle=True, random_state=0).split(X))
    assume(leave_one_out or all(len(set(y[train])) > 1 for train, _ in folds))
    cv = gf.cross_validate(model, X, y, folds or "loo", None, weights, refit_priors)
    assert_allclose(cv.proba.sum(axis=1), 1)
    assert len({notice.code for notice in cv.notices}) == len(cv.notices)
    assert_same_log_proba(cv.log_proba, refitted(model, X, y, folds, weights, refit_priors))


@seeded
@given(tables(), models, weightings, st.lists(st.integers(1, 44), max_size=5), st.booleans())
def test_merged_batches_equal_one_fit(table, model, weighting, cuts, by_class):
    X, y = table
    weights = weights_for(weighting, len(y))
    order = np.argsort(y) if by_class else np.arange(len(y))
    streamed, parts = clone(model), []
    for rows in filter(len, np.split(order, sorted(cuts))):
        batch = {
            "X": X[rows],
            "y": y[rows],
            "sample_weight": None if weights is None else weights[rows],
        }
        streamed.partial_fit(**batch)
        parts.append(clone(model).partial_fit(**batch))
    merged = parts.pop()
    for part in parts:
        merged = merged.merge(part)
    expected = clone(model).fit(X, y, weights).predict_log_proba(X)
    assert_same_log_proba(streamed.predict_log_proba(X), expected)
    assert_same_log_proba(merged.predict_log_proba(X), expected)


@seeded
@given(tables(), models, st.integers(0, 99))
def test_units_and_offsets_change_nothing(table, model, seed):
    X, y = table
    moved = units(X + np.random.default_rng(seed).normal(size=X.shape[1]) * 50, seed)
    before, after = clone(model).fit(X, y), clone(model).fit(moved, y)
    assert [n.code for n in before.notices_] == [n.code for n in after.notices_]
    assert_same_log_proba(after.predict_log_proba(moved), before.predict_log_proba(X))


@seeded
@given(tables(), models)
def test_a_weight_is_a_number_of_repeats(table, model):
    X, y = table
    counts = weights_for("counts", len(y))
    repeats = np.repeat(np.arange(len(y)), counts.astype(int))
    weighted, repeated = clone(model).fit(X, y, counts), clone(model).fit(X[repeats], y[repeats])
    assert_same_log_proba(weighted.predict_log_proba(X), repeated.predict_log_proba(X))
