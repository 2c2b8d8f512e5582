"""Out-of-fold scores of gaussfold's own models, from moments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, place, put, take, to_host, zeros
from gaussfold.core.crossval.k_fold import Fold, Training, score_folds
from gaussfold.core.crossval.loo.driver import leave_one_out
from gaussfold.core.density.posterior import log_probabilities, score_table
from gaussfold.core.fit.repairs import Repairs, joined
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.solve import solve
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.categories import (
    count_levels,
    left_out_level_scores,
    less,
    level_scores,
)
from gaussfold.core.moments.moments import Moments
from gaussfold.core.moments.sample import Sample
from gaussfold.data.dataset import Dataset
from gaussfold.messages import Notice
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.validation.splits import Plan, disjoint_rounds


@dataclass(frozen=True)
class HeldOut:
    scores: Array  # (..., K, n); only tested rows hold anything
    times: Host  # (n,): how often each row was tested
    repairs: Repairs


def fold_settings(settings: Settings, total: Moments, refit_priors: bool) -> Settings:
    """Folds take the priors from all rows, and do not fail for lack of a class or a column."""
    if settings.priors is None and not refit_priors:
        settings = replace(settings, priors=frequencies(total))
    return replace(settings, lenient=True)


def frequencies(total: Moments) -> Host:
    """Every member of a batch has the same labels, so the first one speaks for all."""
    sizes = to_host(total.weight).reshape(-1, total.weight.shape[-1])[0]
    shares: Host = sizes / sizes.sum()
    return shares


def fold_notices(fitted: Fitted, repairs: Repairs) -> list[Notice]:
    """Each repair once: as for all rows, unless some fold needed it for more columns or classes."""
    whole = fitted.solution.repairs
    plain = {(n.code, n.columns, n.classes): n for n in fitted.repair_notices(whole)}
    in_folds = fitted.repair_notices(whole | repairs, " in some training folds")
    return fitted.row_notices + [plain.get((n.code, n.columns, n.classes), n) for n in in_folds]


def in_rounds(
    sample: Sample,
    plan: Plan,
    score: Callable[[list[Fold], Array], Repairs],
    blank: Callable[[], Array] | None = None,
) -> HeldOut:
    """Call `score(folds, out)` on folds with disjoint test sets, until all folds are done.

    A row that is tested more than once gets the mean of its posteriors.
    """
    X, n = sample.X, len(sample.codes)
    xp = namespace(X)
    blank = blank or partial(score_table, X, sample.n_classes)
    folds = plan.spelled_out(sample.codes >= 0)
    if plan.numbers is not None or plan.folds is None:
        out = blank()
        tested = sample.codes >= 0 if plan.numbers is None else plan.numbers >= 0
        return HeldOut(out, tested.view(np.int8), score(folds, out))
    times, repairs = np.zeros(n, np.int32), Repairs()
    sums = blank() - xp.inf
    for some in disjoint_rounds(folds, n):
        out = blank()
        repairs |= score(some, out)
        rows = np.concatenate([fold.test for fold in some])
        times[rows] += 1
        put(sums, rows, xp.logaddexp(take(sums, rows), log_probabilities(take(out, rows))))
    return HeldOut(xp.where(place(times > 0, X), sums, 0.0), times, repairs)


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


def _weights(data: Dataset, rows: Host) -> Host:
    return np.ones(len(rows)) if data.sample.weights is None else data.sample.weights[rows]


def _add(out: Array, rows: Host, values: Host) -> None:
    put(out, rows, take(out, rows) + place(values, out))


def add_left_out_levels(fitted: Fitted, data: Dataset, out: Array) -> None:
    """Add the categorical columns' leave-one-out scores for rows that `fitted` was trained on."""
    if not fitted.tally.categories:
        return
    rows, moments = np.flatnonzero(data.sample.codes >= 0), fitted.tally.moments
    codes, weights = data.sample.codes[rows], _weights(data, rows)
    scale = np.maximum(
        (to_host(moments.rows).sum() - 1) / (to_host(moments.weight).sum() - weights), 1
    )
    for column, counts in zip(data.features.categories, fitted.tally.categories, strict=True):
        levels = column.among(counts.levels)[rows]
        laplace = fitted.options.laplace
        _add(out, rows, left_out_level_scores(counts.table, levels, codes, weights, laplace, scale))


def add_fold_levels(fitted: Fitted, data: Dataset, folds: list[Fold], out: Array) -> None:
    """Add the categorical columns' scores of each fold's test rows."""
    codes, K = data.sample.codes, data.sample.n_classes
    n_rows = to_host(fitted.tally.moments.rows).sum()
    for column, counts in zip(data.features.categories, fitted.tally.categories, strict=True):
        for fold in folds:
            rows = fold.test if fold.train is None else fold.train
            table = count_levels(
                column.codes[rows], len(counts.levels), codes[rows], K, _weights(data, rows)
            )
            n_train = np.count_nonzero(codes[rows] >= 0)
            if fold.train is None:
                table, n_train = less(counts.table, table), n_rows - n_train
            scale = max(n_train / table.sum(), 1.0)
            _add(
                out,
                fold.test,
                level_scores(table, column.codes[fold.test], fitted.options.laplace, scale),
            )


def refit_each(
    fit: Callable[[Dataset], Fitted], data: Dataset, folds: list[Fold], out: Array
) -> Repairs:
    """For models that tune or select: they see each fold's training rows and no others."""
    n = len(data.sample.codes)

    def work(fold: Fold) -> Repairs:
        fitted = fit(data.without(np.delete(np.arange(n), fold.training_rows(n))))
        fitted.scores(data.features, out=out, rows=fold.test)
        return fitted.solution.repairs

    return joined(map(work, folds))
