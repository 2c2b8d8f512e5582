"""Cross-validation of any other scikit-learn classifier or Pipeline, by refitting it per fold."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from gaussfold.core.backend import Array, Host, to_host
from gaussfold.core.folds import Fold
from gaussfold.core.notices import GaussfoldWarning, Notice, listing
from gaussfold.core.repairs import Repairs
from gaussfold.core.sample import Sample
from gaussfold.estimators.base import GaussianClassifier
from gaussfold.estimators.dataset import read_labels, read_weights
from gaussfold.estimators.labels import encode, positions_in, refuse_measurements
from gaussfold.estimators.options import require
from gaussfold.evaluation.out_of_fold import in_rounds
from gaussfold.evaluation.result import Predictions
from gaussfold.evaluation.schemes import Plan


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _last_step(model: Any) -> tuple[Any, str]:
    """The classifier at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return model, prefix


def foreign_predictions(model: Any, X: Any, classes: Host) -> tuple[Host, Host]:
    """Scores (K, n) in the order of `classes`, and the codes of the predicted labels."""
    known = positions_in(classes, np.asarray(model.classes_))
    decisions = encode(model.predict(X)).among(classes)
    scores = np.full((len(classes), len(decisions)), -np.inf)
    if isinstance(_last_step(model)[0], GaussianClassifier):
        scores[known] = to_host(model.predict_log_proba(X)).T
    elif hasattr(model, "predict_proba"):
        # A zero would read as "the class was absent from training", and escape the log-loss.
        scores[known] = np.log(np.maximum(to_host(model.predict_proba(X)).T, 1e-300))
    elif hasattr(model, "decision_function"):
        margins = to_host(model.decision_function(X)).T
        scores[known] = margins if margins.ndim == 2 else [0 * margins, margins]
    else:
        scores[known] = known[:, None] == decisions
    return scores, decisions


class Refitting:
    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, refit_priors: bool) -> None:
        valid = not isinstance(model, type) and hasattr(model, "fit") and is_classifier(model)
        require(valid, "model", "a classifier, such as gaussfold.LDA()", model)
        self.model, self.X, self.refit_priors = model, X, refit_priors
        n = row_count(X)
        self.labels = read_labels(y, n)
        refuse_measurements(self.labels.classes, n)
        weights = read_weights(sample_weight, n)
        sample = Sample(np.empty((n, 0)), self.labels.codes, len(self.labels.classes), weights)
        self.sample = sample if weights is None else sample.without(weights == 0)
        self.notices: dict[str, Notice] = {}
        if unlabelled := np.count_nonzero(self.labels.codes < 0):
            message = (
                f"{unlabelled:,} of {n:,} rows lack a label: left out of the fit and the scores."
            )
            self.notices["missing"] = Notice("missing", message)

    def fit(self, rows: Host) -> Any:
        sample, classes = self.sample, self.labels.classes
        rows = rows[sample.codes[rows] >= 0]
        model = clone(self.model)
        last, prefix = _last_step(model)
        present = np.unique(sample.codes[rows])
        if len(present) < len(classes):
            absent = tuple(np.delete(classes, present).tolist())
            message = (
                f"Class {listing(absent)} is absent from a training fold: "
                "it gets probability 0 there."
            )
            self.notices.setdefault("absent_class", Notice("absent_class", message, (), absent))
        if (
            isinstance(last, GaussianClassifier)
            and last._options().priors is None
            and not self.refit_priors
        ):
            used = sample.codes >= 0
            sizes = np.bincount(
                sample.codes[used], None if sample.weights is None else sample.weights[used]
            )
            last._set_options(priors=sizes[present] / sizes[present].sum())
        weights = {} if sample.weights is None else {f"{prefix}sample_weight": sample.weights[rows]}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GaussfoldWarning)
            model.fit(
                _safe_indexing(self.X, rows),
                np.array(classes.tolist())[sample.codes[rows]],
                **weights,
            )
        for notice in last.notices_ if isinstance(last, GaussianClassifier) else ():
            self.notices.setdefault(notice.code, notice)
        return model

    def fit_all(self) -> Any:
        return self.fit(np.arange(len(self.sample.codes)))

    def held_out(self, plan: Plan) -> tuple[Predictions, Host]:
        """The predictions, and how often each row was tested."""
        sample, classes = self.sample, self.labels.classes
        n = len(sample.codes)
        decisions = np.full(n, -1)

        def predict(model: Any, rows: Host, out: Array) -> None:
            out[:, rows], decisions[rows] = foreign_predictions(
                model, _safe_indexing(self.X, rows), classes
            )

        def score(folds: list[Fold], out: Array) -> Repairs:
            for fold in folds:
                predict(self.fit(fold.training_rows(n)), fold.test, out)
            return Repairs()

        held = in_rounds(sample, plan, score)
        if len(spare := np.flatnonzero((sample.codes < 0) & (held.times == 0))):
            predict(self.fit_all(), spare, held.scores)
        predictions = Predictions(
            held.scores,
            sample.codes,
            sample.weights,
            probabilistic=hasattr(self.model, "predict_proba"),
        )
        once = held.times.max() == 1
        return replace(predictions, decisions=decisions if once else None), held.times
