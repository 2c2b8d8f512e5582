"""Exact cross-validation of a table that comes in parts, from a file or from Dask."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from gaussfold.core.crossval.k_fold import fold_settings
from gaussfold.data.copies import copies_notice, mostly_repeat
from gaussfold.data.dataset import Dataset, Inputs
from gaussfold.data.part_reader import PartReader, RowSample
from gaussfold.data.partitions import Partitions
from gaussfold.messages import Notice
from gaussfold.models.gaussian.estimated import EstimatedGaussians
from gaussfold.models.gaussian.options import GaussianOptions
from gaussfold.models.gaussian.statistics import Statistics, merge_statistics, statistics_of
from gaussfold.models.gaussian.streamed_engines import (
    ByFold,
    FoldsInParts,
    LeaveOneOutInParts,
    PartScorer,
)
from gaussfold.validation.engine import fold_notices
from gaussfold.validation.folds import Plan
from gaussfold.validation.held_out import WITHIN_FOLDS, further_method, further_ranks
from gaussfold.validation.predictions import Deferred, Predictions
from gaussfold.validation.ranking_folds import (
    FOLDS,
    for_ranking,
    further_folds,
    holds_pairs,
    paired,
    row_pairs_are_few,
)
from gaussfold.validation.ranks import Ranks, ratio
from gaussfold.validation.rounds import HeldOut
from gaussfold.validation.running_sums import RunningSums
from gaussfold.validation.splits import Scheme
from gaussfold.validation.streamed_splits import (
    PartCounts,
    StreamedPlan,
    group_counts,
    grouped_plan,
    stratified_plan,
)
from gaussfold.validation.ties import tie_margin

_MOST_COPY_FOLDS = 5000  # each has a model of its own

InMemory: TypeAlias = Callable[[EstimatedGaussians, Dataset, Plan, Scheme], HeldOut]


class PartResults(NamedTuple):
    whole: EstimatedGaussians
    name: str  # of the folds
    sums: RunningSums
    notices: list[Notice]
    predict: Callable[[Inputs, int], Predictions]


def held_out_in_parts(
    parts: Partitions, options: GaussianOptions, scheme: Scheme, in_memory: InMemory
) -> PartResults:
    """`in_memory` leaves out pairs for the AUC, as only a small table can."""
    parts.require_one_order()
    whole, counts, read, sample = _first_pass(parts, options)
    census, cv, seed, notices = whole.census, scheme.cv, scheme.random_state, []
    n = int(census.n_rows)
    if by_row := (cv == "loo" and not (parts.grouped or read.ties_copies)):
        plan = stratified_plan(
            counts, read.classes, further_folds(n, census.schema.n_features), seed, quick=True
        )
    elif parts.grouped or read.ties_copies:
        groups, sizes = group_counts(parts, read)
        if read.ties_copies:
            notices.append(copies_notice(n, n_distinct := int(sizes.any(axis=1).sum()), True))
            cv = FOLDS if cv == "loo" and n_distinct > _MOST_COPY_FOLDS else cv
        plan = grouped_plan(groups, sizes, cv, seed)
    else:
        plan = stratified_plan(counts, read.classes, cv, seed)
    settings = fold_settings(whole.settings, whole.statistics.moments, scheme.refit_priors)
    scorer = PartScorer(whole, read, settings, tie_margin(census, plan.n_groups or n))

    def by_pairs() -> Ranks:
        data = read.gathered(parts)
        ranking = for_ranking(scheme.plan(data), data, data.sample.codes, seed)
        return further_ranks(data, ranking, lambda rows, plan: in_memory(whole, rows, plan, scheme))

    def by_folds(folds: StreamedPlan, by_fold: ByFold | None = None) -> Ranks:
        ranker = replace(scorer, tie_margin=0.0, for_intervals=False)
        found = FoldsInParts(ranker, folds, further_method(folds.name)).run(parts, by_fold)[0]
        ranks = found.ranks()
        ranks.accuracy = float(ratio(*found.right()))
        return ranks

    engine: FoldsInParts | LeaveOneOutInParts
    later: Callable[[], Ranks]
    if by_row:
        engine = LeaveOneOutInParts(scorer, FoldsInParts(scorer, plan, None))
        sums, repairs, by_fold = engine.run(parts)
        later = by_pairs if row_pairs_are_few(census.rows) else partial(by_folds, plan, by_fold)
    else:
        serves = holds_pairs(plan.sizes, one_group_each=plan.n_groups == len(plan.sizes))
        engine = FoldsInParts(scorer, plan, WITHIN_FOLDS if serves else None)
        sums, repairs = engine.run(parts)
        if serves or paired(plan.sizes) is not None:
            later = sums.own_ranks if serves else by_pairs
        else:
            later = partial(by_folds, plan.joined(seed))
    training = None if census.has_few_rows else sums.training
    coarse = by_row and mostly_repeat(sample.values)
    sums = replace(sums, deferred=Deferred(later, lambda: training, lambda: coarse))
    name, notices = "leave-one-out" if by_row else plan.name, fold_notices(whole, repairs) + notices
    return PartResults(whole, name, sums, notices, engine.predict)


def _first_pass(
    parts: Partitions, options: GaussianOptions
) -> tuple[EstimatedGaussians, list[PartCounts], PartReader, RowSample]:
    def survey(part: Inputs, number: int) -> tuple[Statistics, list[PartCounts], RowSample]:
        found, data = statistics_of(part.to_fit(options.categorical, whole=False), options.form)
        return found, [PartCounts.of(data)], RowSample.of(data, number)

    def merged(a: Any, b: Any) -> Any:
        return merge_statistics(a[0], b[0]), a[1] + b[1], a[2] + b[2]

    statistics, counts, sample = parts.reduce(survey, merged)
    whole = EstimatedGaussians(statistics, options)
    whole.validate()
    ties_copies = not parts.grouped and sample.shows_copies()
    return whole, counts, PartReader(statistics.schema, statistics.classes, ties_copies), sample
