"""Held-out scores from folds that may test a row more than once, or never."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, place, put, take
from gaussfold.core.crossval.k_fold import Fold
from gaussfold.core.density.density import score_table
from gaussfold.core.density.posterior import log_probabilities
from gaussfold.core.fit.repairs import Repairs
from gaussfold.core.moments.sample import Sample
from gaussfold.messages import Notice, counted
from gaussfold.validation.predictions import Predictions
from gaussfold.validation.splits import Plan


@dataclass(frozen=True)
class HeldOut:
    scores: Array  # (..., K, n); only tested rows hold anything
    times: Host  # (n,): how often each row was tested
    repairs: Repairs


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


def disjoint_rounds(folds: list[Fold], n: int) -> list[list[Fold]]:
    """Cut the folds into runs in which no row is tested twice."""
    rounds: list[list[Fold]] = [[]]
    tested = np.zeros(n, bool)
    for fold in folds:
        if tested[fold.test].any():
            rounds.append([])
            tested[:] = False
        rounds[-1].append(fold)
        tested[fold.test] = True
    return rounds


def tested_only(predictions: Predictions, times: Host) -> tuple[Predictions, list[Notice]]:
    """Without the rows that no fold tested, and the notices on uneven testing."""
    notices = []
    if repeated := int(np.count_nonzero(times > 1)):
        message = f"The folds test {counted(repeated, 'row')} more than once: "
        message += "each gets its mean posterior."
        notices.append(Notice("tested_repeatedly", message))
    if len(untested := np.flatnonzero((times == 0) & (predictions.codes >= 0))):
        message = (
            f"No fold tests {counted(len(untested), 'row')}: those get no prediction and no score."
        )
        notices.append(Notice("untested", message))
        scores, codes = predictions.scores, predictions.codes.copy()
        put(scores, untested, place(np.full((scores.shape[0], len(untested)), np.nan), scores))
        codes[untested] = -1
        predictions = replace(predictions, codes=codes)
    return predictions, notices
