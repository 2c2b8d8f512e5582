"""A new model needs only its own code and a line in the registry. A subclass is taken as it is."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_same_log_proba, blobs, codes, refitted
from terminal_support import IRIS, record, table

import gaussfold as gf
from gaussfold import registry
from gaussfold.core.density.density import Density
from gaussfold.fitted.census import Census
from gaussfold.fitted.model import FittedModel
from gaussfold.fitted.options import Options
from gaussfold.fitted.record import Record
from gaussfold.models.classifier import Classifier


@dataclass
class Medians(FittedModel, Density):
    """A Laplace density around each class's median."""

    census: Census
    options: Options
    centres: np.ndarray
    scale: float

    def density(self, features):
        self.n_classes = len(self.centres)
        return self

    def distances(self, X, index):
        return (np.abs(X[..., index, :] - self.centres[:, None]).sum(axis=2) / self.scale) ** 2

    def log_densities(self, X, index):
        return -np.sqrt(self.distances(X, index)) - X.shape[1] * np.log(2 * self.scale)

    def typicality(self, X, index):
        return stats.gamma.sf(np.sqrt(self.distances(X, index)), X.shape[1])

    def record(self, disclose_rows):
        return Record({"scale": self.scale}, {"centres": self.centres})


@dataclass(eq=False, repr=False)
class NearestMedian(Classifier):
    scale: float = 1.0
    priors: object = None
    costs: object = None

    def learn(self, data, options, in_fold=False):
        data = data.complete(options.strict)
        X, labels = data.sample.X[..., :, :], data.sample.codes
        centres = [np.median(X[labels == k], axis=0) for k in range(len(data.classes))]
        return Medians(Census.of(data), options, np.array(centres), self.scale)

    def restore(self, saved):
        shape = len(saved.census.classes), saved.census.schema.n_features
        centres = saved.array("centres", *shape)
        return Medians(saved.census, saved.options, centres, saved.values["scale"])


@pytest.fixture
def toy(monkeypatch):
    line = registry.Registration(f"{__name__}:NearestMedian", "median", "nearest median")
    monkeypatch.setattr(registry, "MODELS", [*registry.MODELS, line])
    return line.estimator_type()


def test_a_new_model_cross_validates_permutes_saves_and_reports(toy, tmp_path):
    X, y = blobs(45, signal=2)
    model = toy(0.5, costs={1: 3})
    result = gf.cross_validate(model, X, y)
    assert_same_log_proba(result.log_proba, refitted(model, X, y))

    test = gf.permutation_test(model, X, y, 5, cv=3)
    assert test.null_scores[2] == gf.cross_validate(model, X, test.permuted_labels(2), 3).accuracy
    assert "nearest median" in gf.compare(X, y, cv=3).results

    gf.save(result.model.with_priors("equal"), tmp_path / "toy.npz")
    loaded = gf.load(tmp_path / "toy.npz")
    assert (type(loaded), loaded.scale, loaded.priors) == (toy, 0.5, "equal")
    assert_array_equal(loaded.predict(X), model.fit(X, y).predict(X))
    assert loaded.predict(X[:1] + 100, reject=0.01).tolist() == [None]

    gf.write_report(tmp_path / "toy.html", result, X, y, extras=[test])
    page = (tmp_path / "toy.html").read_text("utf-8")
    assert "Medians of 45 rows: 3 classes, 4 features" in page
    assert "where missing class 1 cost 3" in page


def test_a_new_model_is_on_the_command_line(toy, tmp_path):
    X, y = gf.model_frame(IRIS, "species ~ .")
    found = record("evaluate", IRIS, "species ~ .", "--model", "median", "--cv", 5)
    assert found["log_loss"] == gf.cross_validate(toy(), X, y, 5).log_loss
    record("fit", IRIS, "species ~ .", "--model", "median", "-o", tmp_path / "m")
    predicted = table("predict", tmp_path / "m", IRIS)["predicted"]
    assert predicted.to_list() == toy().fit(X, y).predict(X).tolist()


class Tempered(gf.LDA):
    """Sees only two features, and is less sure."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X[:, :2], y, sample_weight)

    def predict(self, X):
        return super().predict(X[:, :2])

    def predict_proba(self, X):
        return (super().predict_proba(X[:, :2]) + 1 / 3) / 2


@pytest.mark.parametrize("model", [Tempered(), make_pipeline(StandardScaler(), Tempered())])
def test_a_subclass_is_fitted_and_asked_through_its_own_methods(model):
    X, y = blobs(70)
    folds = StratifiedKFold(4)
    result = gf.cross_validate(model, X, y, folds, refit_priors=True)
    assert_allclose(result.proba, cross_val_predict(model, X, y, cv=folds, method="predict_proba"))
    assert_array_equal(result.predicted, cross_val_predict(model, X, y, cv=folds))
    assert_allclose(gf.evaluate(result.model, X, y).proba, result.model.predict_proba(X))
    test = gf.permutation_test(model, X, y, 2, folds)
    assert (
        test.null_scores[1] == gf.cross_validate(model, X, test.permuted_labels(1), folds).accuracy
    )


def test_no_shortcut_passes_over_a_subclass():
    X, y = blobs()
    for call in (
        lambda: gf.decode(Tempered(), X[..., None], y),
        lambda: gf.Stepwise(Tempered()).fit(X, y),
    ):
        with pytest.raises(gf.DataError, match="must be LDA"):
            call()


def test_a_subclass_that_changes_nothing_keeps_the_rules_for_rows_and_priors():
    class Plain(gf.QDA):
        pass

    X, y = blobs(50)
    X[3, 1], X[:, 2] = np.nan, 7
    ours, expected = (gf.cross_validate(kind(), X, y) for kind in (Plain, gf.QDA))
    assert_allclose(ours.proba, expected.proba, atol=1e-12)
    assert (ours.n, ours.notices) == (expected.n, expected.notices)
    assert codes(ours) == ["missing", "constant"]
