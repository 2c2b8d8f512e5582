"""One cross-validated score for each labelling of the same rows, by the quickest exact route."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaussfold.core.backend import (
    Array,
    Host,
    batch_size,
    block_length,
    namespace,
    put,
    rows_where,
    slices,
    take,
    take_rows,
    zeros,
)
from gaussfold.core.permuted import PermutedLDA
from gaussfold.core.repairs import Repairs
from gaussfold.core.sample import Sample
from gaussfold.core.settings import Settings
from gaussfold.evaluation.metrics import Metric
from gaussfold.evaluation.out_of_fold import HeldOut, batch_held_out
from gaussfold.evaluation.schemes import Plan, numbered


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
        return self.metric(
            scores, codes[rows], self.costs, None if self.weights is None else self.weights[rows]
        )

    def __call__(self, sample: Sample, plan: Plan) -> tuple[Array, Repairs]:
        held = batch_held_out(sample, plan, self.settings, self.refit_priors, self.tests)
        return self.of(held, sample.codes), held.repairs


@dataclass(frozen=True)
class Relabeller:
    """`plan` is the same for all labellings, or a function of the labels."""

    sample: Sample
    plan: Plan | Callable[[Host], Plan]
    judge: Judge

    @cached_property
    def closed_form(self) -> PermutedLDA | None:
        plan, judge = self.plan, self.judge
        if (
            judge.tests is not None
            or not isinstance(plan, Plan)
            or not plan.tests_each_once(self.sample.codes)
        ):
            return None
        return PermutedLDA.of(self.sample, plan.folds, judge.settings, judge.refit_priors)

    @property
    def step(self) -> int:
        """How many labellings to take at once."""
        X, K = self.sample.X, self.sample.n_classes
        n, p = X.shape[-2:]
        if self.closed_form is not None:
            return block_length(X, n * K * batch_size(X, 2) // (4 if X.ndim > 2 else 1))
        return block_length(X, max(n * max(p, K), self.judge.settings.form.size(K, p)) // 2)

    def __call__(self, codes: Host) -> Array:
        """The scores (..., B) of labellings (B, n)."""
        if self.closed_form is None:
            return self._in_general(self.sample, codes)
        scores, unsafe = self.closed_form(codes)
        values = self.judge.metric(scores, codes[:, self.closed_form.rows], self.judge.costs, None)
        if len(again := np.flatnonzero(rows_where(unsafe))):
            if values.ndim == 1:
                put(values, again, self._in_general(self.sample, codes[again]))
            else:  # only the members that need it, so that one outlier does not slow the batch
                members = np.flatnonzero(rows_where(unsafe.mT))
                sample = replace(self.sample, X=take(self.sample.X, members, -3))
                redone = take(values, again).mT + 0.0
                put(redone, members, self._in_general(sample, codes[again]).mT)
                put(values, again, redone.mT)
        return values

    def _in_general(self, sample: Sample, codes: Host) -> Array:
        """Labellings with equal counts per fold and class are one batch: the rows move instead."""
        X, xp = sample.X, namespace(sample.X)
        tests = () if self.judge.tests is None else self.judge.tests.shape[1:2]
        out = zeros((*X.shape[:-2], *tests, len(codes)), X)
        alike: dict[bytes, list[tuple[int, Host]]] = defaultdict(list)
        sorted_plans: dict[bytes, tuple[Host, Plan]] = {}
        usable = np.flatnonzero(sample.codes >= 0)
        for number, labels in enumerate(codes):
            plan = self.plan if isinstance(self.plan, Plan) else self.plan(labels)
            if X.ndim > 2 or not plan.tests_each_once(labels):
                out[..., number] = self.judge(replace(sample, codes=labels), plan)[0]
                continue
            cells = labels[usable]
            if plan.numbers is not None:
                cells = plan.numbers[usable].astype(np.intp) * sample.n_classes + cells
            order = np.argsort(cells, kind="stable")
            key, order = cells[order].tobytes(), usable[order]
            alike[key].append((number, order))
            if key not in sorted_plans:
                folds = plan if plan.numbers is None else numbered(plan.name, plan.numbers[order])
                sorted_plans[key] = labels[order], folds
        for key, members in alike.items():
            labels, plan = sorted_plans[key]
            for some in slices(len(members), block_length(X, len(usable) * X.shape[-1] // 2)):
                numbers, orders = zip(*members[some], strict=True)
                rows = xp.reshape(
                    take_rows(X, np.concatenate(orders)), (len(orders), len(usable), -1)
                )
                put(
                    out,
                    np.array(numbers),
                    self.judge(Sample(rows, labels, sample.n_classes), plan)[0],
                )
        return out
