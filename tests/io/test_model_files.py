"""A loaded model is the model that was saved."""

import datetime as dt
import enum
import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from support import ROOT, SQUARE, blobs

import gaussfold as gf

FIXTURES = sorted((ROOT / "tests" / "data").glob("models_v*/*.npz"))
PENGUINS = ROOT / "examples" / "penguins.csv"


@pytest.fixture
def again(tmp_path):
    def through_a_file(model, design=None):
        gf.save(model, tmp_path / "model", design, disclose_rows=True)
        assert [path.name for path in tmp_path.iterdir()] == ["model"]
        return gf.load(tmp_path / "model")

    return through_a_file


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_version_give_the_posteriors_that_they_gave(path, again):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    model = again(gf.load(path))
    X = model.design_.features(expected["query"]) if model.design_ else expected["query"]
    assert_allclose(model.predict_proba(X), expected["proba"], rtol=1e-8)
    assert model.predict(X).tolist() == expected["predicted"]


@pytest.mark.parametrize(
    "model",
    [
        *SQUARE,
        gf.RDACV(),
        gf.Stepwise(),
        gf.Stepwise(gf.RDACV(cv=3)),
        gf.Stepwise(enter=0, remove=0),
    ],
    ids=repr,
)
def test_every_model_comes_back_exactly(model, again):
    X, y = blobs()
    X[3, 1] = np.nan
    model = type(model)(**model.get_params(deep=False)).fit(X + 1e9, y)
    loaded = again(model)
    assert (repr(loaded), str(loaded)) == (repr(model), str(model))
    assert loaded.notices_ == model.notices_
    assert_allclose(loaded.predict_log_proba(X + 1e9), model.predict_log_proba(X + 1e9), atol=1e-12)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-3, 7], np.int8),
        np.array([1, 2**63 + 1], np.uint64),
        np.array([0.5, 2.0], np.float32),
        np.array([False, True]),
        np.array(["=a", "ü\n"]),
        np.array(["a", "b"], np.dtypes.StringDType()),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
        np.array([1, "1"], object),
        np.array([np.int16(1), 2.5], object),
        np.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        np.array(
            [dt.datetime(2020, month, 1, tzinfo=ZoneInfo("Europe/Berlin")) for month in (1, 7)]
        ),
        np.array([Decimal("1.10"), Decimal(2)]),
    ],
    ids=repr,
)
def test_labels_keep_their_types_in_classes_priors_and_costs(classes, again):
    X, y = blobs(K=2)
    first, second = classes.tolist()
    model = gf.LDA(priors={second: 0.9, first: 0.1}, costs={(first, second): 4}).fit(X, classes[y])
    loaded = again(model)
    assert loaded.classes_.dtype == model.classes_.dtype
    assert repr(loaded.classes_) == repr(model.classes_)
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_priors_and_costs_in_pandas_tables(again):
    X, y = blobs(K=2)
    costs = pd.DataFrame([[9, 0], [0, 1]], index=[1, 0], columns=[0, 1])
    model = gf.QDA(priors=pd.Series({1: 0.2, 0: 0.8}), costs=costs).fit(X, y)
    assert_array_equal(again(model).predict(X), model.predict(X))


@pytest.mark.parametrize("p", [4, 200])
@pytest.mark.parametrize("kind", [gf.LDA, gf.QDA, gf.NaiveBayes])
def test_loaded_models_merge_grow_and_take_other_priors(kind, p, again):
    X, y = blobs(p=p, signal=0.2)
    order = np.argsort(y)
    X, y = X[order] * np.logspace(-6, 6, p), y[order]
    whole = kind(priors="equal").fit(X, y).predict_proba(X)
    one_class, rest = again(kind().partial_fit(X[:20], y[:20])), again(kind().fit(X[20:], y[20:]))
    merged = again(one_class.merge(rest))
    assert_allclose(merged.with_priors("equal").predict_proba(X), whole, atol=1e-9)
    rest.partial_fit(X[:20], y[:20])
    assert_allclose(rest.with_priors("equal").predict_proba(X), whole, atol=1e-9)


def test_a_disclosed_scatter_is_not_stored_as_plain_rows(tmp_path):
    X, y = blobs(n=30, p=300)
    gf.save(gf.LDA().fit(X, y), tmp_path / "wide.npz", disclose_rows=True)
    with np.load(tmp_path / "wide.npz") as file:
        stored, centred = file["factor"], X - file["mean"][y]
    assert_allclose(stored.T @ stored, centred.T @ centred, atol=1e-9)
    assert np.abs(np.corrcoef(stored, centred)[:30, 30:]).max() < 0.9


def test_the_design_stays_until_the_model_is_fitted_afresh(again):
    design = gf.model_design(PENGUINS, "species ~ log(body_mass_g) + sex")
    X, y = gf.model_frame(PENGUINS, design)
    loaded = again(again(gf.LDA().fit(X, y), design))
    for kept in (loaded.with_priors("equal"), loaded.merge(loaded), loaded.partial_fit(X, y)):
        assert kept.design_ == design
    assert loaded.fit(X[:, :1], y).design_ is None
    with pytest.raises(gf.DataError, match="The design makes the features"):
        again(loaded, design)


def test_what_cannot_be_saved(again):
    X, y = blobs(K=2)
    colours = np.array(list(enum.IntEnum("Colour", "RED BLUE")), dtype=object)
    with pytest.raises(gf.DataError, match="cannot hold <Colour"):
        again(gf.LDA().fit(X, colours[y]))
    with pytest.raises(NotFittedError):
        again(gf.LDA())
    with pytest.raises(gf.DataError, match="got KFold"):
        again(KFold())
    tuned = gf.RDACV(cv=KFold(3)).fit(X, y)
    with pytest.warns(gf.GaussfoldWarning, match="cv is not saved"):
        assert again(tuned).pooling_ == tuned.pooling_


def test_a_subclass_is_refused_also_within_stepwise(tmp_path):
    class Mine(gf.LDA):
        pass

    for model in (Mine(), gf.Stepwise(Mine())):
        with pytest.raises(gf.DataError, match="got Mine"):
            gf.save(model.fit(*blobs()), tmp_path / "model")
    assert not list(tmp_path.iterdir())
