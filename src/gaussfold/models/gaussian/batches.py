"""Held-out scores for a batch of tables with the same labels, and one number for each."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, take, zeros
from gaussfold.core.crossval.k_fold import Fold, Training, fold_settings, score_folds
from gaussfold.core.crossval.loo.driver import leave_one_out
from gaussfold.core.fit.repairs import Repairs
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.solve import solve
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.sample import Sample
from gaussfold.validation.metrics import Metric, ScoredRows
from gaussfold.validation.rounds import HeldOut, in_rounds
from gaussfold.validation.splits import Plan


@dataclass(frozen=True)
class Judge:
    """How a labelling is cross-validated and scored."""

    settings: Settings
    refit_priors: bool
    metric: Metric
    costs: Host | None
    weights: Host | None = None
    tests: Array | None = None  # see `batch_held_out`

    def of(self, held: HeldOut, codes: Host) -> Array:
        rows = np.flatnonzero((codes >= 0) & (held.times > 0))
        scores = held.scores if len(rows) == len(codes) else take(held.scores, rows)
        weights = None if self.weights is None else self.weights[rows]
        return self.metric.of(ScoredRows(scores, codes[rows], weights, self.costs))

    def __call__(self, sample: Sample, plan: Plan) -> tuple[Array, Repairs]:
        held = batch_held_out(sample, plan, self.settings, self.refit_priors, self.tests)
        return self.of(held, sample.codes), held.repairs


def batch_held_out(
    sample: Sample, plan: Plan, settings: Settings, refit_priors: bool, tests: Array | None = None
) -> HeldOut:
    """For finite features under any batch axes, with one set of labels.

    With `tests` (n, T, p), each of the M members is tested at each of T times: the batch is (M, T).
    """
    if plan.folds is None and tests is None:
        total = accumulate(sample, settings.form)
        settings = fold_settings(settings, total, refit_priors)
        solution = solve(total, settings)
        scores, repairs = leave_one_out(sample, total, solution, settings)
        return HeldOut(scores, (sample.codes >= 0).view(np.int8), repairs | solution.repairs)

    def score(folds: list[Fold], out: Array) -> Repairs:
        training = Training(sample, folds, settings.form)
        return score_folds(
            training, fold_settings(settings, training.total, refit_priors), out, tests
        )

    if tests is None:
        return in_rounds(sample, plan, score)
    # In memory the test times run fastest, as they do in the products that score them.
    shape = (sample.X.shape[0], sample.n_classes, *tests.shape[:2])
    return in_rounds(
        sample, plan, score, lambda: namespace(tests).moveaxis(zeros(shape, tests), -1, 1)
    )
