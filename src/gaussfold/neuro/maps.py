"""Many models of the same labelled rows, as batches: what `decode` and `searchlight` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    block_length,
    namespace,
    put,
    slices,
    to_host,
    zeros,
)
from gaussfold.core.array.threads import map_blocks
from gaussfold.core.fit.repairs import Repairs, absence_notices, joined, notices_of
from gaussfold.core.moments.sample import Sample
from gaussfold.core.names import Names
from gaussfold.data.arguments import is_count
from gaussfold.data.dataset import read_labels, read_weights
from gaussfold.data.labels import Labels, refuse_measurements
from gaussfold.inference.permutation import p_values
from gaussfold.inference.shuffles import Shuffles, seed_of
from gaussfold.messages import DataError, Notice, Passage, Summarised, Table, counted, require, warn
from gaussfold.messages.progress import Progress
from gaussfold.models.gaussian.moment_classifier import PlainClassifier
from gaussfold.models.gaussian.relabelling import Judge, Relabeller
from gaussfold.validation.metrics import SCORE_NAMES, metric_named
from gaussfold.validation.splits import Plan, Scheme, method_name, read_groups


@dataclass(frozen=True)
class MapSlice:
    """Some of the map's models: their places in it, and how to get their features (M, n, p)."""

    places: Host
    features: Callable[[], Array]
    columns: Host | None = None  # (M, p): what messages call each member's columns
    incomplete: Host | None = None  # rows that lack a value in these members


@dataclass(frozen=True, repr=False)
class ScoreMap(Summarised):
    """A cross-validated score for each time point, pair of time points, or searchlight centre."""

    scores: Array
    scoring: str
    chance: float
    """The score of guessing: of the largest class for accuracy, else at random."""
    classes: Host
    method: str
    notices: list[Notice]
    null_maxima: Host | None
    """(n_permutations,): the highest score anywhere in the map under each shuffle."""
    _shuffles: Shuffles

    @property
    def score_name(self) -> str:
        return SCORE_NAMES[self.scoring]

    @property
    def p_values(self) -> Host | None:
        """Like `scores`, corrected across the whole map by the maximum statistic."""
        if self.null_maxima is None:
            return None
        scores = to_host(self.scores)
        return np.where(np.isnan(scores), np.nan, p_values(scores, self.null_maxima))

    def permuted_labels(self, number: int) -> Host:
        """The labels that gave `null_maxima[number]`."""
        return Labels(self.classes, self._shuffles[number : number + 1][0]).values()

    @property
    def folds(self) -> Host | None:
        """Each row's fold, where permutations kept the folds and shuffled within them."""
        return self._shuffles.strata

    def passages(self) -> list[Passage]:
        scores = to_host(self.scores)
        peak = ", ".join(map(str, np.unravel_index(np.nanargmax(scores), scores.shape)))
        rows = [
            ["chance", self.chance],
            ["mean", float(np.nanmean(scores))],
            [f"peak, scores[{peak}]", float(np.nanmax(scores))],
        ]
        size = " × ".join(f"{length:,}" for length in scores.shape)
        parts: list[Passage] = [
            f"A map of {size} scores, by {self.method}.",
            *self.notices,
        ]
        parts.append(Table("Scores", ["", self.score_name], rows))
        if self.p_values is not None and self.null_maxima is not None:
            B = len(self.null_maxima)
            parts.append(
                f"p ≤ 0.05 at {np.count_nonzero(self.p_values <= 0.05):,} of "
                f"{scores.size:,} places, "
                f"corrected by the maximum statistic over {B:,} shuffles "
                f"{self._shuffles.description}. With so many, "
                f"the least possible p is {1 / (B + 1):.2g}."
            )
        return parts


class Mapper:
    def __init__(
        self,
        model: Any,
        n: int,
        y: Any,
        dropped: Host,
        *,
        cv: Any,
        groups: Any,
        sample_weight: Any,
        refit_priors: bool,
        scoring: str,
        n_permutations: int,
        random_state: Any,
    ) -> None:
        """`dropped` marks the rows that no member can use."""
        require(isinstance(model, PlainClassifier), "model", "LDA, QDA, NaiveBayes or RDA", model)
        require(is_count(n_permutations, 0), "n_permutations", "a whole number", n_permutations)
        options, seed = model._options(), seed_of(random_state)
        require(not options.categorical, "categorical", "left out in a map", options.categorical)
        self.labels, self.weights = read_labels(y, n), read_weights(sample_weight, n)
        classes = self.labels.classes
        refuse_measurements(classes, n)
        unused = dropped | (self.labels.codes < 0)
        self.notices = []
        if n_unused := int(unused.sum()):
            message = f"{n_unused:,} of {n:,} rows lack a label or a value: left out"
            if 2 * n_unused > n or options.strict:
                raise DataError(
                    f"{message}, that is too many. Impute the values, or drop those features."
                )
            self.notices.append(Notice("missing", f"{message} of the whole map."))
        self.codes = np.where(
            unused if self.weights is None else unused | (self.weights == 0), -1, self.labels.codes
        )
        if len(np.unique(self.codes[self.codes >= 0])) < 2:
            raise DataError("There is only one class among the usable rows. Check y.")
        self.scheme = Scheme(cv, read_groups(groups, n), seed)
        self.plan = self.plan_for(self.codes)
        settings = options.settings(Names(classes=classes), classes, lenient=True)
        self.judge = Judge(
            settings,
            refit_priors,
            metric_named(scoring),
            options.cost_matrix(classes),
            self.weights,
        )
        self.scoring, self.n_permutations = scoring, n_permutations

        # Stratified folds stay as they are if labels move only within them. That is as valid as
        # drawing new folds for each shuffle, and lets all shuffles share each fold's total scatter.
        shuffles = Shuffles(
            self.codes, None if self.scheme.groups is None else self.scheme.groups.codes, seed
        )
        self.keeps_folds = self.scheme.ignores_labels
        if not (self.keeps_folds or shuffles.whole_groups) and self.plan.numbers is not None:
            shuffles, self.keeps_folds = replace(shuffles, strata=self.plan.numbers), True
        self.shuffles = shuffles
        self.permuted = shuffles[0:n_permutations] if n_permutations else np.empty((0, n), np.int8)

    def plan_for(self, codes: Host) -> Plan:
        return self.scheme.plan(
            codes, Labels(self.labels.classes, np.where(codes < 0, self.labels.codes, codes))
        )

    def members_per_batch(self, like: Array, p: int, n_tests: int = 1) -> int:
        n, K = len(self.codes), len(self.labels.classes)
        form, folds = self.judge.settings.form, len(self.plan.folds or [])
        model = n * p if form.is_wide(n, p) else form.size(K, p) * min(max(folds, 1), 5)
        return block_length(like, max(n * p, model, n * K * n_tests // 2) // 5)

    def _batch(
        self, batch: MapSlice, tests: Array | None, bar: Progress
    ) -> tuple[Array, Host, Repairs]:
        """The members' scores, their highest under each shuffle, and their repairs."""
        X, K = batch.features(), len(self.labels.classes)
        xp = namespace(X)
        settings = self.judge.settings
        judge = replace(
            self.judge,
            tests=tests,
            settings=replace(settings, names=replace(settings.names, positions=batch.columns)),
        )
        sample, plan, permuted = Sample(X, self.codes, K, self.weights), self.plan, self.permuted
        if batch.incomplete is not None:
            sample, permuted = (
                sample.without(batch.incomplete),
                np.where(batch.incomplete, -1, permuted),
            )
            sample = replace(sample, X=xp.where(xp.isnan(X), 0.0, X))
            plan = self.plan_for(sample.codes)

        scores, repairs = judge(sample, plan)
        bar.advance(len(batch.places))
        relabel = Relabeller(sample, plan if self.keeps_folds else self.plan_for, judge)
        step = relabel.step if len(permuted) and relabel.closed_form else 1
        maxima = np.empty(len(permuted))
        for some in slices(len(permuted), step):
            null = relabel(permuted[some])
            maxima[some] = to_host(xp.max(xp.reshape(null, (-1, null.shape[-1])), axis=0))
            bar.advance(len(batch.places) * null.shape[-1])
        return scores, maxima, repairs

    def run(
        self,
        batches: list[MapSlice],
        size: int,
        like: Array,
        unit: str,
        progress: bool | None,
        tests: Array | None = None,
    ) -> dict[str, Any]:
        """The fields of a `ScoreMap` of `size` members. Members in no batch score NaN."""
        xp, n_usable = namespace(like), np.count_nonzero(self.codes >= 0)
        partial = [b for b in batches if b.incomplete is not None]
        batches = [
            b
            for b in batches
            if b.incomplete is None
            or 2 * np.count_nonzero(b.incomplete & (self.codes >= 0)) <= n_usable
        ]
        covered = sum(len(batch.places) for batch in batches)
        if not covered:
            raise DataError(f"No {unit} has features to classify by. Check X for missing values.")
        with Progress("Mapping", covered * (1 + self.n_permutations), progress) as bar:
            results = map_blocks(lambda batch: self._batch(batch, tests, bar), batches, like)
        out = zeros((size,) if tests is None else (tests.shape[1], size), like) + xp.nan
        for batch, (scores, _, _) in zip(batches, results, strict=True):
            put(out, batch.places, scores if tests is None else scores.mT)

        repairs, where = joined(result[2] for result in results), f" at some {unit}s"
        settings = self.judge.settings
        notices = self.notices + notices_of(repairs, settings.names, where)
        notices += absence_notices(repairs, settings.names, " in some training folds")
        if partial:
            number = counted(sum(len(batch.places) for batch in partial), unit)
            notices.append(
                Notice(
                    "missing_locally", f"Rows with a missing value at {number} are left out there."
                )
            )
        if covered < size:
            message = (
                f"There is no score at {counted(size - covered, unit)}, "
                "with no features or mostly missing ones."
            )
            notices.append(Notice("no_score", message))
        warn(notices)
        K, used = len(self.labels.classes), self.codes >= 0
        sizes = np.bincount(self.codes[used], None if self.weights is None else self.weights[used])
        chance = {"accuracy": sizes.max() / sizes.sum(), "balanced_accuracy": 1 / K, "auc": 0.5}
        return {
            "scores": out if tests is None else out.mT,
            "scoring": self.scoring,
            "chance": float(chance[self.scoring]),
            "classes": self.labels.classes,
            "method": method_name(self.plan.name, self.judge.refit_priors),
            "notices": notices,
            "null_maxima": np.max([r[1] for r in results], axis=0) if self.n_permutations else None,
            "_shuffles": self.shuffles,
        }


def grouped_by_gaps(places: Host, gaps: Host | None) -> list[tuple[Host, Host | None]]:
    """Members that lack the same rows, with those rows' mask. `gaps` is (len(places), n)."""
    if gaps is None or not gaps.any():
        return [(places, None)]
    patterns, which = np.unique(gaps, axis=0, return_inverse=True)
    return [
        (places[which.ravel() == i], mask if mask.any() else None)
        for i, mask in enumerate(patterns)
    ]
