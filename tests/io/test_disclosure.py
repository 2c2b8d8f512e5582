"""A wide model's file does not give its rows away unless asked to."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import blobs

import gaussfold as gf


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.mark.parametrize("p", [45, 600])
@pytest.mark.parametrize(
    "model",
    [
        gf.LDA(),
        gf.LDA(shrinkage=0.2, n_components=1),
        gf.LDA(priors=[0, 0.5, 0.5]),
        gf.RDACV([1.0]),
    ],
    ids=repr,
)
def test_lda_keeps_its_posteriors_in_a_few_numbers_to_a_feature(model, p, path):
    (X, y), new = blobs(40, p, signal=0.2), blobs(40, p, seed=1, signal=0.2)[0]
    X[:, 1], X[:, 2] = 7, X[:, 3]
    X, new = (rows * np.logspace(-4, 4, p) + 1e3 for rows in (X, new))
    gf.save(model.fit(X, y), path)
    gf.save(gf.load(path), path, disclose_rows=True)
    with np.load(path) as file:
        assert max(file[name].size for name in file if "." not in name) <= 3 * p
    loaded = gf.load(path)
    assert (loaded.notices_, loaded.widening_) == (model.notices_, model.widening_)
    assert str(loaded)[:999] == str(model)[:999]
    if isinstance(model, gf.LDA):
        assert_allclose(loaded.transform(new), model.transform(new), atol=1e-7)
    for priors in (model.priors, "equal"):
        ours, expected = (one.with_priors(priors).predict_proba(new) for one in (loaded, model))
        assert_allclose(ours, expected, atol=1e-8)


NEEDING_SCATTER = {
    "gaps": lambda model, X, y: model.predict_proba(np.where(X > 2, np.nan, X)),
    "distances": lambda model, X, y: model.mahalanobis(X),
    "typicality": lambda model, X, y: model.typicality(X),
    "covariance": lambda model, X, y: model.covariance_,
    "merging": lambda model, X, y: gf.LDA().fit(X, y).merge(model).predict_proba(X),
    "growing": lambda model, X, y: model.partial_fit(X, y).predict_proba(X),
}


@pytest.mark.parametrize("use", NEEDING_SCATTER.values(), ids=NEEDING_SCATTER)
def test_what_needs_the_scatter_asks_for_it(use, path):
    X, y = blobs(30, 200, signal=0.1)
    gf.save(model := gf.LDA().fit(X, y), path)
    with pytest.raises(gf.DataError, match=r"rows can be recovered.*disclose_rows=True"):
        use(gf.load(path), X, y)
    gf.save(model, path, disclose_rows=True)
    assert_allclose(use(gf.load(path), X, y), use(model, X, y), atol=1e-8)


def test_models_that_cannot_do_without_rows_are_not_saved_unasked(path):
    X, y = blobs(30, 200)
    tall, labels = blobs(400, 40, 2)
    for model in (
        gf.QDA().fit(X, y),
        gf.RDA(pooling=0.5).fit(X, y),
        gf.LDA().fit(X, np.append(y[1:], 3)),
        gf.QDA().fit(tall, np.append(labels[6:], [2] * 6)),
    ):
        with pytest.raises(gf.DataError, match=r"could be recovered.*disclose_rows=True"):
            gf.save(model, path)
        assert not path.exists()
    gf.save(model := gf.NaiveBayes().fit(X, y), path)
    assert_allclose(gf.load(path).typicality(X), model.typicality(X))
