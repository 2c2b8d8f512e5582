"""Exact cross-validation of a table that comes in parts, from a file or from Dask.

Leave-one-out is two passes: one for the moments, one for the scores. A third is made only if some
row holds so much of the scatter that its fold must be added up from the other rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate as running
from operator import add
from typing import Any, TypeAlias

import numpy as np

from gaussfold.core.array.backend import Host, as_float, take_rows, to_host
from gaussfold.core.crossval.k_fold import fold_settings
from gaussfold.core.crossval.loo.driver import LeaveOneOut, refit
from gaussfold.core.fit.repairs import Repairs, joined
from gaussfold.core.fit.settings import Settings
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.combine import merge
from gaussfold.core.moments.sample import Sample, rows_by_number
from gaussfold.data.dataset import Dataset, Inputs
from gaussfold.data.labels import Labels
from gaussfold.data.partitions import Partitions, add_each
from gaussfold.models.gaussian.estimated import EstimatedGaussians
from gaussfold.models.gaussian.held_out_levels import add_left_out_levels
from gaussfold.models.gaussian.statistics import Statistics, merge_statistics, statistics_with
from gaussfold.validation.predictions import Predictions
from gaussfold.validation.running_sums import RunningSums
from gaussfold.validation.splits import Scheme
from gaussfold.validation.streamed_splits import Numbering, fold_numbering

PredictPart: TypeAlias = Callable[[Inputs, int], Predictions]


def _dataset(fitted: EstimatedGaussians, part: Inputs) -> Dataset:
    return part.like(fitted.census.schema).among(fitted.census.classes)


def _predictions(fitted: EstimatedGaussians, data: Dataset, scores: Host) -> Predictions:
    """Rows that no fold trained on are predicted by the model of all rows."""
    fitted.scores(data.features, out=scores, rows=np.flatnonzero(data.sample.codes < 0))
    return Predictions.of(scores, data, fitted.costs)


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
    def __init__(self, fitted: EstimatedGaussians, settings: Settings) -> None:
        self.fitted, self.settings = fitted, settings
        self.engine = LeaveOneOut(fitted.statistics.moments, fitted.solution, settings)
        self.refitted: dict[int, Host] = {}

    def _score(self, part: Inputs) -> tuple[Dataset, Predictions, Repairs, Host]:
        data = _dataset(self.fitted, part)
        scores = _blank(data)
        repairs, rows = self.engine.score(data.sample, scores)
        scores[:, rows] = 0
        add_left_out_levels(self.fitted, data, scores)
        return data, _predictions(self.fitted, data, scores), repairs, rows

    def first_pass(
        self, part: Inputs, number: int
    ) -> tuple[RunningSums, list[Repairs], list[_Guarded]]:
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
        return (
            RunningSums.of(replace(predictions, codes=sample.without(rows).codes)),
            [repairs],
            guarded,
        )

    def refit(self, parts: Partitions, guarded: list[_Guarded]) -> tuple[RunningSums, Repairs]:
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
        classes = fitted.statistics.classes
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
        given = weights if fitted.census.is_weighted else None
        return RunningSums.of(
            Predictions(scores, Labels(classes, codes), codes, given, None, fitted.costs)
        ), repairs

    def predict(self, part: Inputs, number: int) -> Predictions:
        _, predictions, _, rows = self._score(part)
        predictions.scores[:, rows] += self.refitted.get(number, 0)
        return predictions


def _leave_one_out(
    parts: Partitions, fitted: EstimatedGaussians, settings: Settings
) -> tuple[RunningSums, Repairs, PredictPart]:
    engine = _LeavingOneOut(fitted, settings)
    sums, repairs, guarded = parts.reduce(engine.first_pass, add_each)
    if guarded:
        more, more_repairs = engine.refit(parts, guarded)
        sums, repairs = sums + more, [*repairs, more_repairs]
    return sums, joined(repairs), engine.predict


def _merge_by_fold(a: dict[int, Statistics], b: dict[int, Statistics]) -> dict[int, Statistics]:
    return a | {fold: merge_statistics(a[fold], b[fold]) if fold in a else b[fold] for fold in b}


def _by_folds(
    parts: Partitions,
    fitted: EstimatedGaussians,
    settings: Settings,
    numbering: Numbering,
) -> tuple[RunningSums, Repairs, PredictPart]:
    def folds_in(part: Inputs, number: int) -> tuple[Dataset, dict[int, Host]]:
        data = _dataset(fitted, part)
        numbers = numbering(data, number)
        members = rows_by_number(numbers, int(numbers.max(initial=-1)) + 1)
        return data, {fold: rows for fold, rows in enumerate(members) if len(rows)}

    def by_fold(part: Inputs, number: int) -> dict[int, Statistics]:
        data, folds = folds_in(part, number)
        return {
            f: statistics_with(data, accumulate(data.sample, settings.form, rows), rows)
            for f, rows in folds.items()
        }

    # Each fold's training statistics are the sum of those before and after it, so nothing cancels.
    folds, tested = zip(*sorted(parts.reduce(by_fold, _merge_by_fold).items()), strict=True)
    before, after = (
        list(running(tested, merge_statistics)),
        list(running(tested[::-1], merge_statistics))[::-1],
    )
    trained = [after[1], *map(merge_statistics, before[:-2], after[2:]), before[-2]]
    weighting = "relative" if settings.relative else "counts"
    options = replace(fitted.options, priors=settings.priors, weighting=weighting)
    models = {
        fold: EstimatedGaussians(
            replace(found, omissions=fitted.statistics.omissions), options, in_fold=True
        )
        for fold, found in zip(folds, trained, strict=True)
    }
    repairs = joined(model.solution.repairs for model in models.values())

    def predict(part: Inputs, number: int) -> Predictions:
        data, folds = folds_in(part, number)
        predictions = _predictions(fitted, data, _blank(data))
        for fold, rows in folds.items():
            models[fold].scores(data.features, out=predictions.scores, rows=rows)
        return predictions

    return (
        parts.reduce(lambda part, number: RunningSums.of(predict(part, number)), add),
        repairs,
        predict,
    )


def held_out_in_parts(
    fitted: EstimatedGaussians, parts: Partitions, scheme: Scheme
) -> tuple[str, RunningSums, Repairs, PredictPart]:
    """The name of the folds, the sums, the folds' repairs, and how to predict a part again."""
    settings = fold_settings(fitted.settings, fitted.statistics.moments, scheme.refit_priors)
    if scheme.cv == "loo" and not parts.grouped:
        return "leave-one-out", *_leave_one_out(parts, fitted, settings)
    name, numbering = fold_numbering(
        parts, partial(_dataset, fitted), scheme.cv, scheme.random_state
    )
    return name, *_by_folds(parts, fitted, settings, numbering)
