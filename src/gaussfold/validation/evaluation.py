"""Posteriors for each row beside its label: the result of cross-validation or of a test set."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace
from gaussfold.core.density.posterior import by_blocks, log_probabilities, probabilities
from gaussfold.data.dataset import NOTHING_TO_SCORE
from gaussfold.data.labels import Labels
from gaussfold.messages import DataError, Notice
from gaussfold.validation.predictions import Predictions
from gaussfold.validation.scores import Losses, Scores, ratio

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Evaluation(Scores):
    """Posteriors and predictions for every row, in the rows' order, and the scores that follow.

    A row with a missing label or feature gets a prediction but is not scored.
    """

    def __init__(
        self,
        predictions: Predictions,
        labels: Labels,
        method: str,
        notices: list[Notice],
        model: Callable[[], Any],
        positive: Any = None,
        *,
        cross_validated: bool = False,
        folds: Host | None = None,
        groups: Host | None = None,
    ) -> None:
        self._set_classes(labels.classes, positive)
        self._predictions, self._labels, self._model, self._groups = (
            predictions,
            labels,
            model,
            groups,
        )
        self.method, self.notices, self.cross_validated = method, notices, cross_validated
        self.folds = folds
        """Each row's fold, where k folds partition the rows. It can be passed as `cv`."""
        self.n = int(np.count_nonzero(predictions.codes >= 0))
        if not self.n:
            raise DataError(NOTHING_TO_SCORE)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model, "_model": None}

    @cached_property
    def model(self) -> Any:
        """The model of all the training rows."""
        return self._model()

    @property
    def y(self) -> Host:
        """(n,): the true labels, with None for a missing one."""
        return self._labels.values()

    @property
    def scored(self) -> Host:
        """(n,): whether each row counts in the scores."""
        return self._predictions.codes >= 0

    @property
    def _usable_codes(self) -> Host:
        predictions = self._predictions
        return predictions.codes if predictions.usable_codes is None else predictions.usable_codes

    @property
    def sample_weight(self) -> Host | None:
        return self._predictions.weights

    def _posterior_scores(self) -> Array:
        if not self._predictions.probabilistic:
            raise AttributeError(
                "This classifier has no predict_proba, so there are no posteriors."
            )
        return self._predictions.scores

    @cached_property
    def proba(self) -> Array:
        """(n, K): the posteriors."""
        scores = self._posterior_scores()
        return by_blocks(probabilities, scores, namespace(scores).empty_like(scores)).mT

    @cached_property
    def log_proba(self) -> Array:
        """(n, K): their logarithms."""
        scores = self._posterior_scores()
        return by_blocks(log_probabilities, scores, scores).mT

    @cached_property
    def _decisions(self) -> Host:
        return self._predictions.decided()

    @cached_property
    def predicted(self) -> Host:
        """(n,): the predicted labels, with None for a row that no fold tested."""
        return Labels(self.classes, self._decisions).values()

    @cached_property
    def confusion(self) -> Host:
        """confusion[true, predicted]: numbers of rows, or sums of their weights."""
        return self._predictions.confusion(self._decisions)

    @cached_property
    def _losses(self) -> Losses:
        return self._predictions.losses()

    def _ranked(self, code: int) -> tuple[Host, Host]:
        odds, member, weights = self._predictions.for_ranking(code)
        order = np.argsort(odds)
        odds, member, weights = odds[order], member[order], weights[order]
        starts = np.flatnonzero(np.append(True, odds[1:] != odds[:-1]))
        return np.add.reduceat(weights * member, starts), np.add.reduceat(weights * ~member, starts)

    def _auc(self, code: int) -> float:
        if self._predictions.weights is not None:
            return super()._auc(code)
        # Without weights, sorting the values alone is several times as fast as ranking the rows.
        keys, member, _ = self._predictions.for_ranking(code)
        members, others = np.sort(keys[member]), np.sort(keys[~member])
        beaten = sum(int(np.searchsorted(others, members, side).sum()) for side in _SIDES)
        return float(ratio(beaten / 2, len(members) * len(others)))

    def _independent_share(self, classes: Host, code: int | None) -> float:
        codes, weights = self._predictions.codes, self._predictions.weights
        scale = 1.0 if weights is None else max(self.n / float(self.confusion.sum()), 1.0)
        rows = np.flatnonzero(np.append(classes, False)[codes])
        if self._groups is None or not len(rows):
            return scale
        # Rows of one group tend to be right or wrong together: divide by that design effect.
        true, decided = codes[rows], self._decisions[rows]
        right = true == decided if code is None else (true == code) == (decided == code)
        weights = np.ones(len(rows)) if weights is None else weights[rows] * scale
        share = np.average(right, weights=weights)
        sizes = np.bincount(self._groups[rows], weights)
        G = np.count_nonzero(sizes)
        if G < 2 or share in (0, 1):  # the rows cannot show how alike they are: assume the worst
            return float(scale * sizes.sum() / (sizes @ sizes))
        surplus = np.bincount(self._groups[rows], weights * (right - share))
        effect = (surplus @ surplus) * G / (G - 1) / (sizes.sum() * share * (1 - share))
        return float(scale / max(effect, 1.0))
