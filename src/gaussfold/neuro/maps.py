"""Many models of the same labelled rows, as batches: what `decode` and `searchlight` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    any_true,
    as_float,
    block_length,
    is_floating,
    namespace,
    put,
    slices,
    to_host,
    zeros,
)
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.array.threads import map_blocks
from gaussfold.core.fit.extremes import extreme_notices, find_extremes, suspect_columns
from gaussfold.core.fit.repairs import Repairs, absence_notices, joined, notices_of
from gaussfold.core.moments.sample import Sample
from gaussfold.data.arguments import is_count
from gaussfold.data.dataset import Inputs
from gaussfold.data.features import Features, Schema
from gaussfold.inference.shuffles import Shuffles
from gaussfold.messages import DataError, Notice, counted, require, warn
from gaussfold.messages.progress import Progress
from gaussfold.models.gaussian.relabelling import Relabeller
from gaussfold.models.gaussian.shortcut import MomentShortcut
from gaussfold.validation.engine import IN_FOLDS, own_model
from gaussfold.validation.metrics import metric_named
from gaussfold.validation.splits import Scheme


@dataclass(frozen=True)
class MapSlice:
    """Some of the map's models: their places in it, and how to get their features (M, n, p)."""

    places: Host
    features: Callable[[], Array]
    columns: Host | None = None  # (M, p): what messages call each member's columns
    incomplete: Host | None = None  # rows that lack a value in these members


class Mapper:
    def __init__(
        self,
        model: object,
        inputs: Inputs,
        compared: Array,
        dropped: Host,
        width: int,
        scheme: Scheme,
        scoring: str,
        n_permutations: int,
    ) -> None:
        """`compared` (n, any) shows which rows are copies, and `dropped` which no member can use.

        No member has over `width` features.
        """
        shortcut = (learner := own_model(model)) and learner.shortcut()
        require(isinstance(shortcut, MomentShortcut), "model", "LDA, QDA, NaiveBayes or RDA", model)
        require(is_count(n_permutations, 0), "n_permutations", "a whole number", n_permutations)
        options = (shortcut := cast(MomentShortcut, shortcut)).options
        require(not options.categorical, "categorical", "left out in a map", options.categorical)
        self.data = data = replace(
            inputs.without_features(width=width),
            given=None,
            compared=Features(Schema(compared.shape[1]), compared),
        ).without(dropped)
        self.codes, n, self.notices = data.sample.codes, len(dropped), []
        if n_unused := np.count_nonzero(dropped | (data.labels.codes < 0)):
            message = f"{n_unused:,} of {n:,} rows lack a label or a value: left out"
            if 2 * n_unused > n or options.strict:
                raise DataError(
                    f"{message}, that is too many. Impute the values, or drop those features."
                )
            self.notices.append(Notice("missing", f"{message} of the whole map."))
        if np.count_nonzero(data.sample.class_sums()) < 2:
            raise DataError("There is only one class among the usable rows. Check y.")
        self.notices += data.copy_notices(scheme.is_built_in)
        self.scheme = scheme = replace(scheme, ranks=scoring == "auc")
        self.plan = scheme.plan(data)
        self.judge = shortcut.judge(data, scheme, metric_named(scoring))
        self.scoring, self.n_permutations = scoring, n_permutations

        # Stratified folds stay as they are if labels move only within them. That is as valid as
        # drawing new folds for each shuffle, and lets all shuffles share each fold's total scatter.
        shuffles, self.keeps_folds = Shuffles.of(data, scheme.random_state), scheme.ignores_labels
        if not (self.keeps_folds or shuffles.swaps_groups) and self.plan.numbers is not None:
            shuffles, self.keeps_folds = replace(shuffles, strata=self.plan.numbers), True
        self.shuffles = shuffles
        self.permuted = shuffles[0:n_permutations] if n_permutations else np.empty((0, n), np.int8)

    def note_extremes(self, X: Array, name: Callable[[int], str]) -> None:
        """X is (n, any), with NaN where a value is missing."""
        sample = replace(self.data.sample, X=X)
        # Rough, but in one pass. Where it cancels, the column is merely looked at more closely.
        values, n = as_float(X), X.shape[0]
        with np.errstate(all="ignore"):
            mean = to_host(namespace(X).mean(values, axis=0))
            deviation = np.sqrt(to_host(column_dots(values, values)) / n - mean**2)
        found = find_extremes(sample, deviation, suspect_columns(sample, deviation), name)
        self.notices += extreme_notices(found)

    def sample_of(self, batch: MapSlice) -> Sample:
        sample = replace(self.data.sample, X=batch.features())
        if batch.incomplete is None:
            return sample
        xp = namespace(sample.X)
        return replace(
            sample.without(batch.incomplete), X=xp.where(xp.isnan(sample.X), 0.0, sample.X)
        )

    def members_per_batch(self, like: Array, p: int, n_tests: int = 1) -> int:
        n, K = len(self.codes), len(self.data.classes)
        form, folds = self.judge.settings.form, len(self.plan.folds or [])
        model = n * p if form.is_wide(n, p) else form.size(K, p) * min(max(folds, 1), 5)
        return block_length(like, max(n * p, model, n * K * n_tests // 2) // 5)

    def _batch(
        self, batch: MapSlice, tests: Array | None, bar: Progress
    ) -> tuple[Array, Host, Repairs]:
        """The members' scores, their highest under each shuffle, and their repairs."""
        sample, settings = self.sample_of(batch), self.judge.settings
        settings = replace(settings, names=replace(settings.names, positions=batch.columns))
        judge, xp = replace(self.judge, tests=tests, settings=settings), namespace(sample.X)
        plan, permuted, plan_for = self.plan, self.permuted, partial(self.scheme.plan, self.data)
        if batch.incomplete is not None:
            plan, permuted = plan_for(sample.codes), np.where(batch.incomplete, -1, permuted)
        scores, repairs = judge(sample, plan)
        bar.advance(len(batch.places))
        relabel = Relabeller(sample, plan if self.keeps_folds else plan_for, judge)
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
        gapped = [b for b in batches if b.incomplete is not None]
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
        notices += absence_notices(repairs, settings.names, IN_FOLDS)
        if gapped:
            number = counted(sum(len(batch.places) for batch in gapped), unit)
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
        sizes = self.data.sample.class_sums()
        chance = {
            "accuracy": sizes.max() / sizes.sum(),
            "balanced_accuracy": 1 / len(sizes),
            "auc": 0.5,
        }
        return {
            "scores": out if tests is None else out.mT,
            "scoring": self.scoring,
            "chance": float(chance[self.scoring]),
            "classes": self.data.classes,
            "method": str(self.scheme.procedure(self.plan.name)),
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


def missing_cells(X: Array) -> Any:
    """Where X is NaN, or None if nowhere. Infinity is refused."""
    xp = namespace(X)
    if not is_floating(X) or not any_true(~xp.isfinite(X)):
        return None
    for index in np.argwhere(to_host(xp.isinf(X)))[:1].tolist():
        raise DataError(
            f"X is infinite at index {tuple(index)}. Correct it, or mark it as missing (NaN)."
        )
    return to_host(xp.isnan(X))
