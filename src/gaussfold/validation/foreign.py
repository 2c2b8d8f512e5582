"""Cross-validation of any other scikit-learn classifier or Pipeline, by refitting it per fold."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import indexable

from gaussfold.core.array.backend import Array, Host, to_host
from gaussfold.core.crossval.k_fold import Fold
from gaussfold.core.fit.repairs import Repairs
from gaussfold.core.moments.sample import Sample
from gaussfold.data.dataset import dataset_of, read_labels, read_weights
from gaussfold.data.features import first_features
from gaussfold.data.labels import encode, is_instance, positions_in, refuse_measurements
from gaussfold.messages import Notice, listing, require
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.shortcut import frequencies, in_rounds
from gaussfold.models.gaussian.statistics import omission_notices
from gaussfold.validation.predictions import Predictions
from gaussfold.validation.splits import Plan


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _rows_of(X: Any, rows: Host) -> Any:
    """In the same kind of container, since a pipeline may take anything: text, say."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    table = nw.from_native(X, pass_through=True, allow_series=True)
    return X[rows] if table is X else table[rows].to_native()


def _last_step(model: Any) -> tuple[Any, str]:
    """The classifier at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while is_instance(model, "sklearn.pipeline", "Pipeline"):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return model, prefix


def ends_in_ours(model: Any) -> bool:
    return isinstance(_last_step(model)[0], GaussianClassifier)


def through_pipelines(model: Any, X: Any, fit_to: Host | None = None) -> tuple[Any, Any]:
    """The last step, and X as it sees it. With labels, the steps before it are fitted first."""
    while is_instance(model, "sklearn.pipeline", "Pipeline"):
        if len(model.steps) > 1:
            head = model[:-1]
            X = head.transform(X) if fit_to is None else head.fit_transform(X, fit_to)
            model.steps[:-1] = head.steps
        model = model.steps[-1][1]
    return model, X


def foreign_predictions(model: Any, X: Any, classes: Host) -> tuple[Host, Host]:
    """Scores (K, n) in the order of `classes`, and the codes of the predicted labels."""
    known = positions_in(classes, np.asarray(model.classes_))
    decisions = encode(model.predict(X)).among(classes)
    scores = np.full((len(classes), len(decisions)), -np.inf)
    pairwise = getattr(_last_step(model)[0], "decision_function_shape", None) == "ovo"
    if ends_in_ours(model):
        scores[known] = to_host(model.predict_log_proba(X)).T
    elif hasattr(model, "predict_proba"):
        # A zero would read as "the class was absent from training", and escape the log-loss.
        scores[known] = np.log(np.maximum(to_host(model.predict_proba(X)).T, 1e-300))
    elif hasattr(model, "decision_function") and not (pairwise and len(known) > 2):
        margins = to_host(model.decision_function(X)).T
        scores[known] = margins if margins.ndim == 2 else [0 * margins, margins]
    else:
        scores[known] = known[:, None] == decisions
    return scores, decisions


class Refitting:
    """A pipeline that ends in one of our models keeps that model's rules for rows and priors."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, refit_priors: bool) -> None:
        valid = not isinstance(model, type) and hasattr(model, "fit") and is_classifier(model)
        require(valid, "model", "a classifier, such as gaussfold.LDA()", model)
        self.model, self.X = model, indexable(X)[0]
        n = row_count(X)
        self.labels = read_labels(y, n)
        refuse_measurements(self.labels.classes, n)
        weights = read_weights(sample_weight, n)
        sample = Sample(np.empty((n, 0)), self.labels.codes, len(self.labels.classes), weights)
        self.sample = sample if weights is None else sample.without(weights == 0)
        self.notices: dict[str, Notice] = {}
        self.priors: Host | None = None
        self.costs: Host | None = None
        if ends_in_ours(model):
            self._learn_rules(refit_priors)
        elif unlabelled := np.count_nonzero(self.labels.codes < 0):
            message = (
                f"{unlabelled:,} of {n:,} rows lack a label: left out of the fit and the scores."
            )
            self.notices["missing"] = Notice("missing", message)

    def _learn_rules(self, refit_priors: bool) -> None:
        """Find the rows that still lack a value at the last step, and the priors of the others."""
        whole = self.fit_all()
        last, X = through_pipelines(whole, self.X)
        options = last._options()
        data = dataset_of(last._features(X), self.labels.values(), None).screened()
        self.sample = self.sample.without(data.sample.codes < 0)
        missing = omission_notices(data.omissions, data.features.schema, True, options.strict)
        self.notices |= {notice.code: notice for notice in missing}
        self.costs = options.cost_matrix(self.labels.classes)
        self.priors = None if refit_priors else frequencies(last._tally.moments)

    def _fit_ours(self, model: Any, X: Any, y: Host, weights: Host | None, in_fold: bool) -> None:
        last, X = through_pipelines(model, X, y)
        options = last._options()
        if options.priors is None and in_fold:
            options = replace(options, priors=self.priors)
        data = dataset_of(first_features(X, options.categorical), y, weights, not in_fold)
        fitted = last._fit_dataset(data.among(self.labels.classes), options, lenient=in_fold)
        where = " in some training folds" * in_fold
        for notice in fitted.repair_notices(last._holding(fitted)._solved.solution.repairs, where):
            self.notices.setdefault(notice.code, notice)

    def fit(self, rows: Host, in_fold: bool = True) -> Any:
        sample, classes = self.sample, self.labels.classes
        rows = rows[sample.codes[rows] >= 0]
        model, X = clone(self.model), _rows_of(self.X, rows)
        weights = None if sample.weights is None else sample.weights[rows]
        if ends_in_ours(model):
            self._fit_ours(model, X, classes[sample.codes[rows]], weights, in_fold)
            return model
        if absent := tuple(np.delete(classes, sample.codes[rows]).tolist()):
            message = (
                f"Class {listing(absent)} is absent from a training fold: "
                "it gets probability 0 there."
            )
            self.notices.setdefault("absent_class", Notice("absent_class", message, (), absent))
        arguments = {} if weights is None else {f"{_last_step(model)[1]}sample_weight": weights}
        return model.fit(X, np.array(classes.tolist())[sample.codes[rows]], **arguments)

    def fit_all(self) -> Any:
        return self.fit(np.arange(len(self.sample.codes)), in_fold=False)

    def held_out(self, plan: Plan) -> tuple[Predictions, Host]:
        """The predictions, and how often each row was tested."""
        sample, classes = self.sample, self.labels.classes
        n = len(sample.codes)
        decisions = np.full(n, -1)

        def predict(model: Any, rows: Host, out: Array) -> None:
            X = _rows_of(self.X, rows)
            out[:, rows], decisions[rows] = foreign_predictions(model, X, classes)

        def score(folds: list[Fold], out: Array) -> Repairs:
            for fold in folds:
                predict(self.fit(fold.training_rows(n)), fold.test, out)
            return Repairs()

        held = in_rounds(sample, plan, score)
        if len(spare := np.flatnonzero((sample.codes < 0) & (held.times == 0))):
            predict(self.fit_all(), spare, held.scores)
        decided = decisions if held.times.max() == 1 else None
        probabilistic = hasattr(self.model, "predict_proba")
        return Predictions(
            held.scores, sample.codes, sample.weights, self.costs, decided, probabilistic
        ), held.times
