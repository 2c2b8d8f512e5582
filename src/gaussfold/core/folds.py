"""The training moments of many folds from one pass over the rows, by subtracting each test set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np

from gaussfold.core.accumulate import accumulate
from gaussfold.core.backend import (
    Array,
    Host,
    any_true,
    batch_size,
    block_length,
    namespace,
    put,
    slices,
    take_rows,
    zeros,
)
from gaussfold.core.gaussians import Gaussians
from gaussfold.core.moments import Factor, Form, Moments, merge, stack, subtract
from gaussfold.core.notices import DataError
from gaussfold.core.posterior import Scorer, over_rows
from gaussfold.core.repairs import Repairs, joined
from gaussfold.core.sample import Sample
from gaussfold.core.settings import Names, Settings
from gaussfold.core.solve import solve
from gaussfold.core.threads import map_blocks

R = TypeVar("R")
_KEPT_BLOCKS = 48  # the test sets' moments are all held at once if they fit in this many blocks


@dataclass(frozen=True)
class Fold:
    test: Host
    train: Host | None = None  # None: every row that is not tested here

    def training_rows(self, n: int) -> Host:
        return np.delete(np.arange(n), self.test) if self.train is None else self.train


class Training:
    """The moments of all usable rows, and on request those of each fold's training rows."""

    def __init__(self, sample: Sample, folds: Sequence[Fold], form: Form) -> None:
        self.sample, self.folds, self.form = sample, folds, form
        X = sample.X
        n, p = X.shape[-2:]
        self.size = form.size(sample.n_classes, p) * batch_size(X, 2)
        self.parts: list[Moments] | None = None
        affordable = self.size * len(folds) <= _KEPT_BLOCKS * block_length(X, 1)
        if affordable and not form.is_wide(n, p) and self._is_partition():
            self.parts = map_blocks(self._test_moments, folds, X, nested=True)
            self.total = reduce(merge, self.parts).dense()
        else:
            self.total = accumulate(sample, form)

    def _is_partition(self) -> bool:
        if any(fold.train is not None for fold in self.folds):
            return False
        untested = self.sample.codes >= 0
        n_usable = np.count_nonzero(untested)
        n_tested = sum(np.count_nonzero(untested[fold.test]) for fold in self.folds)
        for fold in self.folds:
            untested[fold.test] = False
        return bool(n_tested == n_usable and not untested.any())

    def _test_moments(self, fold: Fold) -> Moments:
        return accumulate(self.sample, self.form, fold.test)

    def _moments(self, number: int) -> Moments:
        fold = self.folds[number]
        if fold.train is None and not isinstance(self.total.scatter, Factor):
            part = self._test_moments(fold) if self.parts is None else self.parts[number]
            rest, cancelled = subtract(self.total, part)
            if not any_true(cancelled):
                return rest
            if self.parts is not None and len(self.parts) > 1:
                return reduce(merge, self.parts[:number] + self.parts[number + 1 :]).dense()
        return accumulate(self.sample, self.form, fold.training_rows(len(self.sample.codes)))

    def each_batch(self, work: Callable[[Sequence[Fold], Moments], R]) -> list[R]:
        """Call `work` with as many folds as fit in a block, and their stacked moments."""
        X = self.sample.X
        wide = isinstance(self.total.scatter, Factor)
        step = 1 if wide else block_length(X, self.size // 2)
        rows_read = X.shape[-2] * X.shape[-1] * batch_size(X, 2) // len(self.folds)
        step = min(step, block_length(X, rows_read // 2))

        def run(batch: slice) -> R:
            moments = stack([self._moments(number) for number in range(batch.start, batch.stop)])
            if any_true(namespace(X).all(moments.rows == 0, axis=-1)):
                raise DataError("A fold has no usable rows to train on. Check the splitter.")
            return work(self.folds[batch], moments)

        batches = slices(len(self.folds), step)
        if self.size > _KEPT_BLOCKS * block_length(X, 1) // 8:  # one large model at a time
            return [run(batch) for batch in batches]
        return map_blocks(run, batches, X, nested=True)


def score_tests(
    models: Gaussians, sample: Sample, folds: Sequence[Fold], names: Names, out: Array
) -> None:
    """Write each test row's scores under its fold's model into `out`, (..., K, n)."""
    X, longest = sample.X, max(len(fold.test) for fold in folds)
    small = len(folds) * longest <= block_length(X, X.shape[-1] * batch_size(out, 2) // 2)
    if len(folds) > 1 and small and all(len(fold.test) for fold in folds):
        # Short test sets are padded with repeats and scored as one batch, if they are complete.
        index = np.concatenate([np.resize(fold.test, longest) for fold in folds])
        if (sample.codes[index] >= 0).all():
            xp = namespace(out)
            rows = xp.reshape(take_rows(X, index), (*X.shape[:-2], len(folds), longest, -1))
            rows = xp.moveaxis(rows, -3, 0)
            rows = rows if rows.ndim == models.mean.ndim else rows[:, None, ...]
            scores = xp.moveaxis(Scorer(models, names)(rows, slice(0, longest)), 0, -2)
            put(out, index, xp.reshape(scores, (*scores.shape[:-2], -1)))
            return
    for position, fold in enumerate(folds):
        model = models.member(position)
        over_rows(Scorer(model, names), model, X, out, fold.test)


def score_folds(
    training: Training, settings: Settings, out: Array, tests: Array | None = None
) -> Repairs:
    """Solve and score every fold.

    With `tests` (n, T, p), each member is tested on T versions of each row: `out` is (M, T, K, n).
    """
    sample, scores = training.sample, out
    if tests is not None:
        xp, (n, T, p) = namespace(out), tests.shape
        sample = Sample(xp.reshape(tests, (n * T, p)), np.repeat(sample.codes, T), sample.n_classes)
        scores = zeros((out.shape[0], sample.n_classes, n * T), out)

    def work(folds: Sequence[Fold], moments: Moments) -> Repairs:
        solution = solve(moments, settings)
        if tests is not None:
            folds = [Fold((fold.test[:, None] * T + np.arange(T)).ravel()) for fold in folds]
        score_tests(solution.gaussians, sample, folds, settings.names, scores)
        return solution.repairs

    repairs = joined(training.each_batch(work))
    if tests is not None:
        out[...] = xp.moveaxis(xp.reshape(scores, (*scores.shape[:2], n, T)), -1, 1)
    return repairs
