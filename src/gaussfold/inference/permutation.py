"""`permutation_test`: how often shuffled labels cross-validate as well as the real ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, to_host
from gaussfold.core.array.threads import map_blocks
from gaussfold.core.moments.sample import Sample
from gaussfold.data.arguments import is_count
from gaussfold.data.labels import Labels
from gaussfold.data.partitions import refuse_partitioned
from gaussfold.inference.shuffles import Shuffles, seed_of
from gaussfold.messages import Passage, Summarised, Table, require, warn
from gaussfold.messages.progress import Progress
from gaussfold.models.gaussian.moment_classifier import PlainClassifier
from gaussfold.models.gaussian.relabelling import Judge, Relabeller
from gaussfold.validation.driver import quiet_cross_validate
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.metrics import SCORE_NAMES, metric_named
from gaussfold.validation.splits import Plan, Scheme, read_groups


def p_values(observed: Any, null: Host) -> Any:
    """(b + 1) / (B + 1), where b of the B null scores are at least as high, rounding aside."""
    below = np.searchsorted(np.sort(null), np.asarray(observed) - 1e-12)
    return (len(null) - below + 1) / (len(null) + 1)


@dataclass(frozen=True, repr=False)
class PermutationTest(Summarised):
    score: float
    """The cross-validated score of the real labels."""
    null_scores: Host
    """(n_permutations,): that of each shuffle."""
    scoring: str
    cv: Evaluation
    """The cross-validation of the real labels."""
    _shuffles: Shuffles = field(repr=False)

    @property
    def p_value(self) -> float:
        return float(p_values(self.score, self.null_scores))

    @property
    def score_name(self) -> str:
        return SCORE_NAMES[self.scoring]

    def permuted_labels(self, number: int) -> Host:
        """The labels that gave `null_scores[number]`; None on rows that took no part."""
        return Labels(self.cv.classes, self._shuffles[number : number + 1][0]).values()

    def to_dict(self) -> dict[str, Any]:
        return {
            "scoring": self.scoring,
            "score": self.score,
            "n_permutations": len(self.null_scores),
            "null_mean": float(self.null_scores.mean()),
            "p_value": self.p_value,
        }

    def passages(self) -> list[Passage]:
        null = self.null_scores
        rows = [
            ["real labels", self.score],
            ["shuffled labels, mean", float(null.mean())],
            ["shuffled labels, 95th percentile", float(np.quantile(null, 0.95))],
        ]
        reached = round(self.p_value * (len(null) + 1)) - 1
        return [
            Table("Permutation test", ["labels", self.score_name], rows),
            f"Of {len(null):,} shuffles of the labels {self._shuffles.description}, "
            f"{reached:,} scored "
            f"at least as well under {self.cv.method}: p = {self.p_value:.3g}.",
        ]


def _score(result: Evaluation, scoring: str) -> float:
    return float(getattr(result, "macro_auc" if scoring == "auc" else scoring))


def permutation_test(
    model: Any,
    X: Any,
    y: Any,
    n_permutations: int = 999,
    cv: Any = "loo",
    groups: Any = None,
    random_state: Any = 0,
    *,
    scoring: str = "accuracy",
    refit_priors: bool = False,
    progress: bool | None = None,
) -> PermutationTest:
    """Test whether the cross-validated score beats chance.

    Each null score is `cross_validate` on shuffled labels, tuning and selection included. With
    `groups`, labels are shuffled within groups, or between whole groups if each has one label.
    `scoring` is "accuracy", "balanced_accuracy" or "auc". `random_state` seeds the shuffles and
    any stratified folds.
    """
    refuse_partitioned(X, "A permutation test")
    require(is_count(n_permutations), "n_permutations", "a positive whole number", n_permutations)
    metric, seed = metric_named(scoring), seed_of(random_state)
    cv = list(cv) if isinstance(cv, Iterator) else cv

    def cross_validated(labels: Any) -> Evaluation:
        return quiet_cross_validate(model, X, labels, cv, groups, None, refit_priors, None, seed)

    observed = cross_validated(y)
    warn(observed.notices)
    codes, classes = observed._usable_codes, observed.classes
    scheme = Scheme(cv, read_groups(groups, len(codes)), seed, X)
    shuffles = Shuffles(codes, None if scheme.groups is None else scheme.groups.codes, seed)

    def labelled(shuffled: Host) -> Labels:
        """Rows that take no part keep their own labels, so that they are counted as before."""
        return Labels(classes, np.where(codes < 0, observed._labels.codes, shuffled))

    def plan_for(shuffled: Host) -> Plan:
        return scheme.plan(shuffled, labelled(shuffled))

    def by_refitting(shuffled: Host) -> Array:
        return np.array(
            [_score(cross_validated(labelled(one).values()), scoring) for one in shuffled]
        )

    score: Any = by_refitting
    step, threaded = 1, False
    if isinstance(model, PlainClassifier) and not observed.model._tally.categories:
        fitted, numbers = observed.model._solved, observed.model._features(X).numbers
        sample = Sample(numbers[..., 0 : len(codes), :], codes, len(classes))
        judge = Judge(
            replace(fitted.settings, lenient=True),
            refit_priors,
            metric,
            observed.model._cost_matrix(),
        )
        fixed = scheme.ignores_labels or (scheme.is_dealt_by_group and not shuffles.whole_groups)
        score = Relabeller(sample, plan_for(codes) if fixed else plan_for, judge)
        step, threaded = score.step, True
    step = max(step // shuffles.stream_length, 1) * shuffles.stream_length if step > 1 else 1

    with Progress("Permuting", n_permutations, progress) as bar:

        def work(start: int) -> Host:
            values = to_host(score(shuffles[start : min(start + step, n_permutations)]))
            bar.advance(len(values))
            return values

        starts = range(0, n_permutations, step)
        null = (
            map_blocks(work, starts, score.sample.X, nested=True)
            if threaded
            else list(map(work, starts))
        )
    return PermutationTest(
        _score(observed, scoring), np.concatenate(null), scoring, observed, shuffles
    )
