"""`cross_validate` and `evaluate`."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, put, zeros
from gaussfold.core.crossval.k_fold import Fold, Training, score_folds
from gaussfold.core.crossval.loo.driver import leave_one_out
from gaussfold.core.fit.repairs import Repairs
from gaussfold.data import partitions
from gaussfold.data.arguments import is_fraction
from gaussfold.data.dataset import (
    Dataset,
    dataset_of,
    read_labels,
    read_weights,
    refuse_large_model,
)
from gaussfold.data.features import first_features
from gaussfold.data.labels import Labels, union
from gaussfold.messages import Notice, counted, warn
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian import streamed
from gaussfold.models.gaussian.description import threshold_in_words
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.moment_classifier import PlainClassifier
from gaussfold.models.gaussian.options import Options
from gaussfold.models.gaussian.shortcut import (
    HeldOut,
    add_fold_levels,
    add_left_out_levels,
    fold_notices,
    fold_settings,
    frequencies,
    in_rounds,
    refit_each,
)
from gaussfold.models.gaussian.statistics import (
    omission_notices,
    refuse_empty_data,
    statistics_of,
    whole_statistics,
)
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.predictions import Predictions, predictions_for, unknown_class_notices
from gaussfold.validation.splits import Plan, Scheme, method_name, read_groups


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = "loo",
    groups: Any = None,
    sample_weight: Any = None,
    refit_priors: bool = False,
    *,
    positive: Any = None,
    random_state: Any = 0,
) -> Any:
    """Predict each row from a model that has not seen it. Returns an `Evaluation`.

    The result equals refitting `model` on each training fold, repairs, tuning and selection
    included. gaussfold's plain models get it from their moments; other classifiers are refitted.

    cv
        "loo", a number of stratified folds, a scikit-learn splitter, (train, test) pairs, or a fold
        number for each row. A row that is tested twice gets the mean of its posteriors, and one
        that is never tested gets NaN and is not scored.
    groups
        Rows that must stay together. With "loo", one group is left out at a time.
    refit_priors
        Estimate the class frequencies in each fold. By default they come once from all rows,
        because a fold always lacks the very classes that it is tested on.
    positive
        The positive one of two classes; by default the second.

    >>> import gaussfold as gf
    >>> X = [[0.0], [1.0], [2.0], [4.0], [5.0], [6.0]]
    >>> gf.cross_validate(gf.LDA(), X, list("aaabbb")).accuracy
    1.0
    """
    if partitions.is_partitioned(X):
        parts = partitions.DaskPartitions(X, y, sample_weight, groups)
        return streamed.cross_validate_parts(model, parts, cv, refit_priors, positive, random_state)
    result = quiet_cross_validate(
        model, X, y, cv, groups, sample_weight, refit_priors, positive, random_state
    )
    warn(result.notices)
    return result


def quiet_cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any,
    groups: Any = None,
    sample_weight: Any = None,
    refit_priors: bool = False,
    positive: Any = None,
    random_state: Any = 0,
) -> Evaluation:
    if isinstance(model, GaussianClassifier):
        options, model = model._options(), copy.copy(model)
        data = dataset_of(first_features(X, options.categorical), y, sample_weight)
        scheme = Scheme(cv, read_groups(groups, len(data.labels.codes)), random_state, X)
        held, data, plan, fitted = _held_out(model, options, data, scheme, refit_priors)
        sample, labels, times = data.sample, data.labels, held.times
        if len(spare := np.flatnonzero((sample.codes < 0) & (times == 0))):
            fitted.scores(data.features, out=held.scores, rows=spare)
        predictions = Predictions(
            held.scores, sample.codes, sample.weights, options.cost_matrix(data.classes)
        )
        notices = fold_notices(fitted, held.repairs) + _threshold_notices(fitted, positive)
        refit_priors = refit_priors and options.priors is None

        def whole() -> Any:
            return model._holding(fitted)
    else:
        from gaussfold.validation.foreign import Refitting

        refitting = Refitting(model, X, y, sample_weight, refit_priors)
        labels, whole = refitting.labels, refitting.fit_all
        scheme = Scheme(cv, read_groups(groups, len(labels.codes)), random_state, X)
        plan = scheme.plan(refitting.sample.codes, labels)
        predictions, times = refitting.held_out(plan)
        notices = list(refitting.notices.values())
    predictions, uneven = _without_untested(predictions, times)
    return Evaluation(
        predictions,
        labels,
        method_name(plan.name, refit_priors),
        notices + uneven,
        whole,
        positive,
        cross_validated=True,
        folds=plan.numbers,
        groups=None if scheme.groups is None else scheme.groups.codes,
    )


def _held_out(
    model: GaussianClassifier, options: Options, data: Dataset, scheme: Scheme, refit_priors: bool
) -> tuple[HeldOut, Dataset, Plan, Fitted]:
    plain = isinstance(model, PlainClassifier)
    if plain and scheme.is_leave_one_out:
        tally, data = statistics_of(data, options.form)
        fitted = Fitted(tally, options)
        fitted.validate()
        settings = fold_settings(fitted.settings, tally.moments, refit_priors)
        scores, repairs = leave_one_out(data.sample, tally.moments, fitted.solution, settings)
        add_left_out_levels(fitted, data, scores)
        held = HeldOut(scores, (data.sample.codes >= 0).view(np.int8), repairs)
        return held, data, scheme.plan(data.sample.codes, data.labels), fitted

    data = data.screened()
    refuse_empty_data(data, options.strict)
    refuse_large_model(data.sample, options.form)
    plan = scheme.plan(data.sample.codes, data.labels)
    whole = [] if plain else [model._fit_dataset(data, options)]

    def by_moments(folds: list[Fold], out: Array) -> Repairs:
        training = Training(data.sample, folds, options.form)
        if not whole:
            whole.append(Fitted(whole_statistics(data, training.total), options))
            whole[0].validate()
        repairs = score_folds(
            training, fold_settings(whole[0].settings, training.total, refit_priors), out
        )
        add_fold_levels(whole[0], data, folds, out)
        return repairs

    def by_refitting(folds: list[Fold], out: Array) -> Repairs:
        whole[0].validate()
        fixed = options.priors is None and not refit_priors
        chosen = replace(options, priors=frequencies(whole[0].tally.moments)) if fixed else options
        return refit_each(
            lambda part: model._fit_dataset(part, chosen, lenient=True), data, folds, out
        )

    held = in_rounds(data.sample, plan, by_moments if plain else by_refitting)
    return held, data, plan, whole[0]


def _threshold_notices(fitted: Fitted, positive: Any) -> list[Notice]:
    threshold = fitted.options.threshold
    if not is_fraction(threshold) or positive != fitted.tally.classes.tolist()[0]:
        return []
    message = (
        f"The model predicts {threshold_in_words(fitted)}, whichever class is positive. "
        f"For a threshold on the positive class, give threshold={{{positive!r}: {threshold}}}."
    )
    return [Notice("threshold", message)]


def _without_untested(predictions: Predictions, times: Host) -> tuple[Predictions, list[Notice]]:
    notices = []
    if repeated := int(np.count_nonzero(times > 1)):
        message = (
            f"The folds test {counted(repeated, 'row')} more than once: "
            "each gets its mean posterior."
        )
        notices.append(Notice("tested_repeatedly", message))
    if len(untested := np.flatnonzero((times == 0) & (predictions.codes >= 0))):
        message = (
            f"No fold tests {counted(len(untested), 'row')}: those get no prediction and no score."
        )
        notices.append(Notice("untested", message))
        scores, codes = predictions.scores, predictions.codes.copy()
        put(
            scores,
            untested,
            zeros((scores.shape[0], len(untested)), scores) + namespace(scores).nan,
        )
        codes[untested] = -1
        predictions = replace(predictions, codes=codes, usable_codes=predictions.codes)
    return predictions, notices


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    positive: Any = None,
    method: str = "test set",
) -> Any:
    """Score a fitted model on a test set, or on its training rows. Returns an `Evaluation`.

    `method` names the rows in the printed result. `groups` only widens the intervals.
    """
    if partitions.is_partitioned(X):
        parts = partitions.DaskPartitions(X, y, sample_weight, groups)
        return streamed.evaluate_parts(model, parts, positive, method)
    frozen = copy.copy(model)
    if not isinstance(model, GaussianClassifier):
        from gaussfold.validation import foreign

        if foreign.ends_in_ours(model):
            model, X = foreign.through_pipelines(model, X)
    if isinstance(model, GaussianClassifier):
        data = dataset_of(model._features(X), y, sample_weight, whole=False).screened()
        labels, classes = data.labels, union(model.classes_, data.classes)
        predictions = predictions_for(model._solved, data, classes)
        notices = omission_notices(
            data.omissions, data.features.schema, fitting=False, strict=False
        )
        notices += _threshold_notices(model._solved, positive)
        inherited = model.notices_
    else:
        labels = read_labels(y, foreign.row_count(X))
        classes = union(np.asarray(model.classes_), labels.classes)
        scores, decisions = foreign.foreign_predictions(model, X, classes)
        weights, probabilistic = (
            read_weights(sample_weight, len(decisions)),
            hasattr(model, "predict_proba"),
        )
        predictions = Predictions(
            scores, labels.among(classes), weights, None, decisions, probabilistic
        )
        notices, inherited = [], []
    notices += unknown_class_notices(np.asarray(model.classes_), classes)
    warn(notices)
    found = read_groups(groups, len(labels.codes))
    return Evaluation(
        predictions,
        Labels(classes, labels.among(classes)),
        method,
        [*inherited, *notices],
        lambda: frozen,
        positive,
        groups=None if found is None else found.codes,
    )
