"""Data and independent references that the tests share."""

import warnings
from contextlib import contextmanager
from pathlib import Path

import mpmath as mp
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import gaussfold as gf

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
PLAIN = [gf.LDA(), gf.QDA(), gf.NaiveBayes()]
SQUARE = [
    *PLAIN,
    gf.LDA(shrinkage="auto"),
    gf.LDA(shrinkage=0.3, covariance="mle"),
    gf.LDA(shrinkage=1),
    gf.LDA(n_components=1),
    gf.QDA(shrinkage="auto"),
    gf.QDA(shrinkage=0.2),
    gf.QDA(covariance="mle"),
    gf.RDA(0.4),
    gf.RDA(0.4, 0.2),
    gf.RDA(0.6, 1),
    gf.NaiveBayes(covariance="mle"),
]


def split(table, label):
    return table.drop(columns=label), table[label]


def read(path):
    # Older pandas parsers are off by a unit in the last place.
    return pl.read_csv(path, null_values="NA", infer_schema_length=None).to_pandas()


def example(name):
    label = {"iris": "Species", "wine": "cultivar", "plane": "class", "penguins": "species"}[name]
    X, y = split(read(ROOT / "examples" / f"{name}.csv"), label)
    if name == "penguins":
        X = X.iloc[:, 1:5].dropna()
    return X, y[X.index]


def case(name):
    table = read(ROOT / "tests" / "data" / "cases" / f"{name}.csv")
    return split(table, "y") if "y" in table else table


def shared_path(name):
    if not (SHARED / name).exists():
        pytest.skip("needs the data sets that cannot be distributed")
    return SHARED / name


def shared(name, label):
    return split(read(shared_path(name)), label)


def blobs(n=90, p=4, K=3, seed=0, signal=1.0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n) % K)
    mixing = np.eye(p) + 0.3 * random.normal(size=(K, p, p)) / np.sqrt(p / 4)
    X = np.einsum("np,npq->nq", random.normal(size=(n, p)), mixing[y])
    return X + signal * random.normal(size=(K, p))[y], y


def codes(result):
    return [notice.code for notice in getattr(result, "notices_", None) or result.notices]


@contextmanager
def no_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


def refitted(model, X, y, folds=None, weights=None, refit_priors=False):
    """Out-of-fold log posteriors the slow way: a new model for each fold."""
    X, y = (X if hasattr(X, "iloc") else np.asarray(X)), np.asarray(y)
    rows = X.iloc if hasattr(X, "iloc") else X
    classes, n = np.unique(y), len(y)
    w = np.ones(n) if weights is None else weights
    if folds is None:
        folds = [(np.delete(np.arange(n), i), [i]) for i in range(n)]
    out = np.full((n, len(classes)), -np.inf)
    for train, test in folds:
        present = np.isin(classes, y[train][w[train] > 0])
        train = train[w[train] > 0]
        fold = clone(model)
        inner = fold
        while hasattr(inner, "estimator"):
            inner = inner.estimator
        if not refit_priors and inner.priors is None:
            sizes = np.array([w[y == label].sum() for label in classes[present]])
            inner.set_params(priors=sizes / sizes.sum())
        fold.fit(rows[train], y[train], None if weights is None else w[train])
        out[np.ix_(test, present)] = fold.predict_log_proba(rows[test])
    return out


def assert_same_log_proba(ours, theirs, tolerance=1e-9):
    """Posteriors agree absolutely, and their logarithms relatively."""
    np.testing.assert_allclose(np.exp(ours), np.exp(theirs), rtol=0, atol=tolerance)
    np.testing.assert_allclose(ours, theirs, rtol=100 * tolerance, atol=100 * tolerance)


def textbook(X, y, query, pooling, shrinkage=0, borrowed=0):
    """Log posteriors from the textbook formulas in 50-digit arithmetic.

    `borrowed` is the number of pooled pseudo-rows, for all classes or for each.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y)
    classes, (n, p) = np.unique(y), X.shape
    borrowed = np.broadcast_to(borrowed, len(classes)).tolist()
    with mp.workdps(50):
        groups = [mp.matrix(X[y == label].tolist()) for label in classes]
        means = [mp.ones(1, rows.rows) * rows / rows.rows for rows in groups]
        centred = [rows - mp.ones(rows.rows, 1) * m for rows, m in zip(groups, means, strict=True)]
        scatters = [D.T * D for D in centred]
        pooled = sum(scatters[1:], scatters[0]) / (n - len(classes))
        scores = []
        for rows, mean, scatter, nu in zip(groups, means, scatters, borrowed, strict=True):
            C = pooled
            if pooling < 1:
                C = (1 - pooling) * (scatter + nu * pooled) / (
                    rows.rows - 1 + nu
                ) + pooling * pooled
            C = (1 - shrinkage) * C + shrinkage * mp.diag([C[j, j] for j in range(p)])
            inverse, constant = C**-1, mp.log(rows.rows) - mp.log(mp.det(C)) / 2
            offsets = (mp.matrix([x]) - mean for x in np.asarray(query, dtype=float).tolist())
            scores.append([constant - (v * inverse * v.T)[0] / 2 for v in offsets])
        return np.array(
            [
                [float(s - max(row) - mp.log(sum(mp.exp(t - max(row)) for t in row))) for s in row]
                for row in zip(*scores, strict=True)
            ]
        )


def point_of(model):
    """(pooling, shrinkage) of a plain model."""
    return {gf.LDA: (1, 0), gf.QDA: (0, 0), gf.NaiveBayes: (0, 1)}[type(model)]
