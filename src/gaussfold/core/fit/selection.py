"""Stepwise selection of features by Wilks' lambda, from the pooled moments alone."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.array.linalg import invert_lower, sure_cholesky
from gaussfold.core.density.tails import f_tail
from gaussfold.core.fit.count_rules import count
from gaussfold.core.fit.diagnosis import spreads_of
from gaussfold.core.moments.moments import Moments
from gaussfold.messages import DataError

_TOLERANCE = 1e-8  # a feature with less of its spread left than this adds nothing new


@dataclass(frozen=True)
class Step:
    feature: int
    entered: bool  # or else removed
    F: float
    df: tuple[float, float]
    p_value: float
    wilks_lambda: float  # of the features that are in after this step


class _Search:
    """Only the columns of the scatters for the chosen features are formed, so p may be large."""

    def __init__(self, moments: Moments, relative: bool) -> None:
        self.moments = moments = moments.mapped(to_host)
        self.spreads = spreads_of(moments)
        counts = count(moments.rows, moments.weight, relative)
        self.dof, self.n_classes = float(counts.dof[0]), int(counts.present.sum())
        self.chosen: list[int] = []
        self.steps: list[Step] = []
        self.wilks_lambda = 1.0

    def _partial(self) -> tuple[Host, Host]:
        """Each feature's within-class and total scatter, given the other chosen features."""
        spreads, chosen, scatter = self.spreads, self.chosen, self.moments.scatter
        if not chosen:
            return spreads.within, spreads.total
        within = (
            factor.rows[:, chosen].T @ factor.rows
            if (factor := scatter.factor)
            else scatter.values[0, chosen]
        )
        total = within + spreads.between_rows[:, chosen].T @ spreads.between_rows

        def left(rows: Host, spread: Host) -> Host:
            whitener = invert_lower(sure_cholesky(rows[:, chosen]))
            explained = whitener @ rows
            residual: Host = spread - column_dots(explained, explained)
            residual[chosen] = 1 / column_dots(whitener, whitener)
            return residual

        return left(within, spreads.within), left(total, spreads.total)

    def _shares(self) -> tuple[Host, Host]:
        """Each feature's partial lambda, and whether it is independent of the chosen ones."""
        within, total = self._partial()
        spreads = self.spreads
        new = total > _TOLERANCE * spreads.within + spreads.rounding
        varies = within > _TOLERANCE * spreads.within + spreads.rounding
        return np.where(
            new, np.minimum(np.where(varies, within, 0) / np.where(new, total, 1), 1), 1.0
        ), new

    def _step(self, feature: int, entered: bool, share: float) -> Step:
        df = (self.n_classes - 1.0, self.dof - len(self.chosen) + (not entered))
        F = (1 / share - 1) * df[1] / df[0] if share else np.inf
        wilks_lambda = self.wilks_lambda * share if entered else self.wilks_lambda / share
        return Step(feature, entered, F, df, float(f_tail(*df, F)), wilks_lambda)

    def take(self, step: Step) -> None:
        (self.chosen.append if step.entered else self.chosen.remove)(step.feature)
        self.wilks_lambda = step.wilks_lambda
        self.steps.append(step)

    def best_entry(self) -> Step | None:
        # Nothing improves on a feature that separates the classes exactly.
        if self.dof - len(self.chosen) < 1 or self.wilks_lambda == 0 or self.n_classes < 2:
            return None
        shares, new = self._shares()
        new[self.chosen] = False
        if not new.any():
            return None
        # Of copies that differ by rounding alone, take the first.
        feature = int(np.argmax(new & (shares <= shares[new].min() * (1 + 1e-12))))
        return self._step(feature, True, float(shares[feature]))

    def best_removal(self) -> Step | None:
        if not self.chosen or self.wilks_lambda == 0:
            return None
        shares = self._shares()[0][self.chosen]
        return self._step(self.chosen[int(shares.argmax())], False, float(shares.max()))


def select(
    moments: Moments, relative: bool, direction: str, enter: float, remove: float, most: int | None
) -> tuple[Host, list[Step]]:
    """The chosen features in their own order, and the steps. `enter` and `remove` are p-values."""
    search = _Search(moments, relative)
    p = moments.mean.shape[-1]
    if most is None:  # with under two rows to a feature, a search finds separation in any noise
        most = p if direction == "backward" else max(int(search.dof // 2), 1)
    if direction == "backward":
        if search.dof < np.count_nonzero(~search.spreads.constant):
            raise DataError(
                f'Backward selection needs more rows than its {p:,} features. Use direction="both".'
            )
        while step := search.best_entry():
            search.take(step)
        search.steps.clear()
    seen = set()
    while frozenset(search.chosen) not in seen:
        seen.add(frozenset(search.chosen))
        step = None if direction == "forward" else search.best_removal()
        if step and (step.p_value > remove or len(search.chosen) > most):
            search.take(step)
        elif direction != "backward" and len(search.chosen) < most:
            step = search.best_entry()
            if step and step.p_value <= enter:
                search.take(step)
    return np.array(sorted(search.chosen), dtype=np.intp), search.steps
