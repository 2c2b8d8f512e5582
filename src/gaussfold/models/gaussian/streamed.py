"""Exact cross-validation of a table that comes in parts, from a file or from Dask.

Leave-one-out is two passes: one for the moments, one for the scores. A third is made only if some
row holds so much of the scatter that its fold must be added up from the other rows.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate as running
from operator import add
from typing import Any, TypeAlias

import numpy as np

from gaussfold.core.array.backend import Host, as_float, take_rows, to_host
from gaussfold.core.crossval.loo.driver import LeaveOneOut, refit
from gaussfold.core.fit.repairs import Repairs, joined
from gaussfold.core.fit.settings import Settings
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.combine import merge
from gaussfold.core.moments.sample import Sample, rows_by_number
from gaussfold.data.arguments import is_count
from gaussfold.data.dataset import Dataset, Omissions, read_labels
from gaussfold.data.labels import Labels, union
from gaussfold.data.partitions import Inputs, Partitions, statistics_of_partitions
from gaussfold.messages import DataError, Notice, require, warn
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.moment_classifier import PlainClassifier
from gaussfold.models.gaussian.shortcut import add_left_out_levels, fold_notices, fold_settings
from gaussfold.models.gaussian.statistics import (
    Statistics,
    merge_statistics,
    omission_notices,
    statistics_with,
)
from gaussfold.validation.predictions import Predictions, predictions_for, unknown_class_notices
from gaussfold.validation.running_sums import StreamedEvaluation, Totals
from gaussfold.validation.splits import method_name
from gaussfold.validation.streamed_splits import fold_numbering

Predict: TypeAlias = Callable[[Inputs, int], Predictions]


def _dataset(fitted: Fitted, part: Inputs) -> Dataset:
    tally = fitted.tally
    return part.dataset(fitted.options, tally.schema).screened().among(tally.classes)


def _predictions(fitted: Fitted, data: Dataset, scores: Host) -> Predictions:
    """Rows that no fold trained on are predicted by the model of all rows."""
    sample = data.sample
    fitted.scores(data.features, out=scores, rows=np.flatnonzero(sample.codes < 0))
    return Predictions(
        scores, sample.codes, sample.weights, fitted.options.cost_matrix(data.classes)
    )


def _blank(data: Dataset) -> Host:
    return np.zeros((len(data.classes), len(data.sample.codes)))


@dataclass(frozen=True)
class _Guarded:
    """The rows of one part whose folds must be added up from the other rows."""

    number: int
    rows: Host
    numbers: Host
    codes: Host
    weights: Host
    level_scores: Host


class _LeavingOneOut:
    def __init__(self, fitted: Fitted, settings: Settings) -> None:
        self.fitted, self.settings = fitted, settings
        self.engine = LeaveOneOut(fitted.tally.moments, fitted.solution, settings)
        self.refitted: dict[int, Host] = {}

    def _score(self, part: Inputs) -> tuple[Dataset, Predictions, Repairs, Host]:
        data = _dataset(self.fitted, part)
        scores = _blank(data)
        repairs, rows = self.engine.score(data.sample, scores)
        scores[:, rows] = 0
        add_left_out_levels(self.fitted, data, scores)
        return data, _predictions(self.fitted, data, scores), repairs, rows

    def first_pass(self, part: Inputs, number: int) -> tuple[Totals, list[Repairs], list[_Guarded]]:
        data, predictions, repairs, rows = self._score(part)
        sample, guarded = data.sample, []
        if len(rows):
            weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
            numbers = to_host(as_float(take_rows(sample.X, rows)))
            guarded = [
                _Guarded(
                    number, rows, numbers, sample.codes[rows], weights, predictions.scores[:, rows]
                )
            ]
        return Totals.of(replace(predictions, codes=sample.without(rows).codes)), [repairs], guarded

    def refit(self, parts: Partitions, guarded: list[_Guarded]) -> tuple[Totals, Repairs]:
        fitted, form = self.fitted, self.settings.form
        skipped = {some.number: some.rows for some in guarded}

        def others(part: Inputs, number: int) -> Any:
            data = _dataset(fitted, part)
            return accumulate(
                (data.without(skipped[number]) if number in skipped else data).sample, form
            )

        numbers, codes, weights = (
            np.concatenate([getattr(some, name) for some in guarded])
            for name in ("numbers", "codes", "weights")
        )
        classes = fitted.tally.classes
        sample, scores = (
            Sample(numbers, codes, len(classes), weights),
            np.zeros((len(classes), len(codes))),
        )
        repairs = refit(
            parts.reduce(others, merge), sample, np.arange(len(codes)), self.settings, scores
        )
        pieces = np.split(scores, np.cumsum([len(some.rows) for some in guarded])[:-1], axis=1)
        self.refitted = {some.number: piece for some, piece in zip(guarded, pieces, strict=True)}
        scores = scores + np.hstack([some.level_scores for some in guarded])
        costs = fitted.options.cost_matrix(classes)
        return Totals.of(
            Predictions(scores, codes, weights if (weights != 1).any() else None, costs)
        ), repairs

    def predict(self, part: Inputs, number: int) -> Predictions:
        _, predictions, _, rows = self._score(part)
        predictions.scores[:, rows] += self.refitted.get(number, 0)
        return predictions


def _add_each(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(add, a, b))


def _leave_one_out(
    parts: Partitions, fitted: Fitted, settings: Settings
) -> tuple[Totals, Repairs, Predict]:
    engine = _LeavingOneOut(fitted, settings)
    totals, repairs, guarded = parts.reduce(engine.first_pass, _add_each)
    if guarded:
        more, more_repairs = engine.refit(parts, guarded)
        totals, repairs = totals + more, [*repairs, more_repairs]
    return totals, joined(repairs), engine.predict


def _merge_by_fold(a: dict[int, Statistics], b: dict[int, Statistics]) -> dict[int, Statistics]:
    return a | {fold: merge_statistics(a[fold], b[fold]) if fold in a else b[fold] for fold in b}


def _by_folds(
    parts: Partitions,
    fitted: Fitted,
    settings: Settings,
    numbering: Callable[[Inputs, Dataset, int], Host],
) -> tuple[Totals, Repairs, Predict]:
    def folds_in(part: Inputs, number: int) -> tuple[Dataset, dict[int, Host]]:
        data = _dataset(fitted, part)
        numbers = numbering(part, data, number)
        members = rows_by_number(numbers, int(numbers.max(initial=-1)) + 1)
        return data, {fold: rows for fold, rows in enumerate(members) if len(rows)}

    def tallies(part: Inputs, number: int) -> dict[int, Statistics]:
        data, folds = folds_in(part, number)
        return {
            f: statistics_with(data, accumulate(data.sample, settings.form, rows), rows)
            for f, rows in folds.items()
        }

    # Each fold's training tally is the sum of those before and after it, so nothing cancels.
    folds, tested = zip(*sorted(parts.reduce(tallies, _merge_by_fold).items()), strict=True)
    before, after = (
        list(running(tested, merge_statistics)),
        list(running(tested[::-1], merge_statistics))[::-1],
    )
    trained = [after[1], *map(merge_statistics, before[:-2], after[2:]), before[-2]]
    options = replace(fitted.options, priors=settings.priors)
    models = {
        fold: Fitted(replace(tally, omissions=fitted.tally.omissions), options, lenient=True)
        for fold, tally in zip(folds, trained, strict=True)
    }
    repairs = joined(model.solution.repairs for model in models.values())

    def predict(part: Inputs, number: int) -> Predictions:
        data, folds = folds_in(part, number)
        predictions = _predictions(fitted, data, _blank(data))
        for fold, rows in folds.items():
            models[fold].scores(data.features, out=predictions.scores, rows=rows)
        return predictions

    return (
        parts.reduce(lambda part, number: Totals.of(predict(part, number)), add),
        repairs,
        predict,
    )


def _per_row(
    parts: Partitions, predict: Predict, view: Callable[[Predictions], Host], like: Host
) -> Any:
    return parts.lazily(lambda part, number: view(predict(part, number)), like)


def cross_validate_parts(
    model: Any,
    parts: Partitions,
    cv: Any,
    refit_priors: bool,
    positive: Any = None,
    random_state: Any = 0,
) -> StreamedEvaluation:
    if not isinstance(model, PlainClassifier):
        raise DataError(
            f"{type(model).__name__} needs all rows in memory. Load them, or use LDA, QDA, "
            "NaiveBayes or RDA."
        )
    valid = cv == "loo" if isinstance(cv, str) else is_count(cv, least=2)
    require(valid, "cv", '"loo" or a number of folds when the rows come in parts', cv)
    options = model._options()
    fitted = Fitted(statistics_of_partitions(parts, options), options)
    fitted.validate()
    settings = fold_settings(fitted.settings, fitted.tally.moments, refit_priors)
    if cv == "loo" and not parts.grouped:
        name, (totals, repairs, predict) = "leave-one-out", _leave_one_out(parts, fitted, settings)
    else:
        name, numbering = fold_numbering(parts, partial(_dataset, fitted), cv, random_state)
        totals, repairs, predict = _by_folds(parts, fitted, settings, numbering)
    notices = fold_notices(fitted, repairs)
    if parts.grouped:
        notices.append(
            Notice(
                "groups",
                "For a table read in parts, intervals treat the rows of a group as independent.",
            )
        )
    warn(notices)
    method = method_name(name, refit_priors and options.priors is None)
    per_row = partial(_per_row, parts, predict)
    whole = copy.copy(model)._holding(fitted)
    return StreamedEvaluation(
        totals, fitted.tally.classes, method, notices, whole, positive, per_row, True
    )


def evaluate_parts(model: Any, parts: Partitions, positive: Any, method: str) -> StreamedEvaluation:
    require(
        isinstance(model, GaussianClassifier),
        "model",
        "one of gaussfold's when the rows come in parts",
        model,
    )
    fitted = model._solved
    schema = fitted.tally.schema

    def labels(part: Inputs, _: int) -> Host:
        found: Labels = read_labels(part.y, part.X.shape[0])
        return found.classes

    classes = union(model.classes_, parts.reduce(labels, union))

    def score(part: Inputs, _: int) -> tuple[Totals, Omissions]:
        data = part.dataset(fitted.options, schema).screened()
        return Totals.of(predictions_for(fitted, data, classes)), data.omissions

    def predict(part: Inputs, _: int) -> Predictions:
        return predictions_for(fitted, part.dataset(fitted.options, schema).screened(), classes)

    totals, omissions = parts.reduce(score, _add_each)
    notices = omission_notices(omissions, schema, fitting=False, strict=False)
    notices += unknown_class_notices(model.classes_, classes)
    warn(notices)
    per_row = partial(_per_row, parts, predict)
    return StreamedEvaluation(
        totals, classes, method, [*model.notices_, *notices], model, positive, per_row
    )
