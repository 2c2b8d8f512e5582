"""Scores that accumulate part by part, in bounded memory."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.density.posterior import log_probabilities, probabilities
from gaussfold.data.dataset import NOTHING_TO_SCORE
from gaussfold.data.labels import Labels
from gaussfold.messages import DataError, Notice, Passage
from gaussfold.validation.predictions import Predictions
from gaussfold.validation.scores import Losses, Scores, ratio

_BINS = 2**19  # shared among the classes


@dataclass(frozen=True)
class Ranking:
    """The weight of one class, and of the rest, at each rank key.

    It is exact until the values outnumber the bins. Then it forgets their last `shift` bits, as few
    as will do, which is the same whatever the order of the parts.
    """

    keys: Host  # ascending integers, in the order of the posteriors
    members: Host
    others: Host
    shift: int
    bins: int

    @classmethod
    def of(cls, odds: Host, member: Host, weights: Host, bins: int) -> "Ranking":
        bits = (odds + 0.0).view(np.int64)
        keys = np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
        return cls._binned(keys, weights * member, weights * ~member, 0, bins, "quicksort")

    @classmethod
    def _binned(
        cls, keys: Host, members: Host, others: Host, shift: int, bins: int, kind: Any
    ) -> "Ranking":
        if not len(keys):
            return cls(keys, members, others, shift, bins)
        order = np.argsort(keys, kind=kind)
        keys = keys[order]
        # Neighbours share a bin once the shift passes the highest bit in which they differ.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = 0
        if np.count_nonzero(differences) >= bins:
            more = min(int(np.partition(differences, -bins)[-bins]).bit_length(), 63)
        starts = np.flatnonzero(np.append(True, differences >> np.uint64(more) != 0))
        members, others = (np.add.reduceat(weights[order], starts) for weights in (members, others))
        return cls(keys[starts] >> more, members, others, shift + more, bins)

    def __add__(self, other: "Ranking") -> "Ranking":
        shift = max(self.shift, other.shift)
        keys = np.concatenate([one.keys >> (shift - one.shift) for one in (self, other)])
        members, others = (
            np.append(self.members, other.members),
            np.append(self.others, other.others),
        )
        return self._binned(keys, members, others, shift, self.bins, "stable")

    @property
    def error(self) -> float:
        """The most that the AUC can be off: a pair within a bin counts half, not 0 or 1."""
        pairs = ratio(self.members @ self.others, self.members.sum() * self.others.sum())
        return float(pairs / 2) if self.shift else 0.0


@dataclass(frozen=True)
class Totals:
    n: int
    confusion: Host
    losses: Losses
    rankings: tuple[Ranking, ...]  # for two classes, only the second's

    @classmethod
    def of(cls, predictions: Predictions) -> "Totals":
        K = predictions.scores.shape[0]
        codes = [1] if K == 2 else range(K)
        bins = max(_BINS // len(codes), 1024)
        return cls(
            int(np.count_nonzero(predictions.codes >= 0)),
            predictions.confusion(predictions.decided()),
            predictions.losses(),
            tuple(Ranking.of(*predictions.for_ranking(code), bins) for code in codes),
        )

    def __add__(self, other: "Totals") -> "Totals":
        losses = Losses(*np.add(astuple(self.losses), astuple(other.losses)).tolist())
        rankings = tuple(a + b for a, b in zip(self.rankings, other.rankings, strict=True))
        return Totals(self.n + other.n, self.confusion + other.confusion, losses, rankings)


class StreamedEvaluation(Scores):
    """The scores of a table that was read in parts. From Dask, per-row results are lazy arrays."""

    def __init__(
        self,
        totals: Totals,
        classes: Host,
        method: str,
        notices: list[Notice],
        model: Any,
        positive: Any,
        per_row: Callable[[Callable[[Predictions], Host], Host], Any],
        cross_validated: bool = False,
    ) -> None:
        self._set_classes(classes, positive)
        self._totals, self._per_row = totals, per_row
        self.n, self.confusion, self._losses = totals.n, totals.confusion, totals.losses
        self.method, self.notices, self.model = method, notices, model
        self.cross_validated = cross_validated
        if not self.n:
            raise DataError(NOTHING_TO_SCORE)

    def _ranked(self, code: int) -> tuple[Host, Host]:
        rankings = self._totals.rankings
        if len(self.classes) == 2 and code == 0:
            return rankings[0].others[::-1], rankings[0].members[::-1]
        ranking = rankings[code if len(self.classes) > 2 else 0]
        return ranking.members, ranking.others

    @property
    def auc_error(self) -> float:
        """A bound on the error of every AUC; 0 if they are exact."""
        return float(np.nanmax([0.0, *(ranking.error for ranking in self._totals.rankings)]))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"auc_error": self.auc_error}

    def passages(self) -> list[Passage]:
        bound = (
            "The AUC comes from binned scores, and is within "
            f"{self.auc_error:.1e} of the exact one."
        )
        return super().passages() + [bound] * (self.auc_error > 0)

    @cached_property
    def proba(self) -> Any:
        return self._per_row(
            lambda part: probabilities(part.scores).T, np.empty((0, len(self.classes)))
        )

    @cached_property
    def log_proba(self) -> Any:
        return self._per_row(
            lambda part: log_probabilities(part.scores).T, np.empty((0, len(self.classes)))
        )

    @cached_property
    def predicted(self) -> Any:
        classes = self.classes
        return self._per_row(lambda part: Labels(classes, part.decided()).values(), classes[:0])
