"""Posteriors for each row beside its label: the result of cross-validation or of a test set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from gaussfold.core.backend import Array, Host, block_length, namespace, put, slices, to_host, zeros
from gaussfold.core.notices import DataError, Notice, listing
from gaussfold.core.posterior import by_blocks, decide, log_probabilities, probabilities
from gaussfold.core.threads import map_blocks
from gaussfold.estimators.dataset import NOTHING_TO_SCORE, Dataset
from gaussfold.estimators.fitted import Fitted
from gaussfold.estimators.labels import Labels, positions_in
from gaussfold.evaluation.scores import Losses, Scores, ratio

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Predictions:
    """What a model said about n rows, and the truth."""

    scores: Array  # (K, n): log posteriors up to a constant per row; NaN for a row never tested
    codes: Host  # (n,): the true class, or -1 for a row that is not scored
    weights: Host | None = None
    costs: Host | None = None
    decisions: Host | None = None  # if they do not follow from the scores
    probabilistic: bool = True  # otherwise the scores only rank the rows
    usable_codes: Host | None = None  # `codes` with the untested rows too, if there are any

    def blocks(self) -> list[slice]:
        return slices(len(self.codes), block_length(self.codes, self.scores.shape[0], least=64))

    def decided(self) -> Host:
        if self.decisions is not None:
            return self.decisions

        def work(block: slice) -> Host:
            scores = self.scores[:, block]
            return np.where(
                np.isnan(to_host(scores[0, :])), -1, to_host(decide(scores, self.costs))
            )

        return np.concatenate([self.codes[:0], *map_blocks(work, self.blocks(), self.scores)])

    def confusion(self, decisions: Host) -> Host:
        K, used = self.scores.shape[0], self.codes >= 0
        cells = (self.codes.astype(np.intp) * K + decisions)[used]
        weights = None if self.weights is None else self.weights[used]
        return np.bincount(cells, weights, K * K).reshape(K, K)

    def losses(self) -> Losses:
        if not self.probabilistic:
            return Losses(np.nan, 1.0, np.nan)

        def work(block: slice) -> Host:
            used = np.flatnonzero(self.codes[block] >= 0)
            log_proba = log_probabilities(to_host(self.scores[:, block])[:, used])
            at = (self.codes[block][used], np.arange(len(used)))
            weights = np.ones(len(used)) if self.weights is None else self.weights[block][used]
            errors = np.exp(log_proba)
            errors[at] -= 1
            possible = np.isfinite(log_proba[at])
            log_loss = -weights[possible] @ log_proba[at][possible]
            return np.array([log_loss, weights[possible].sum(), (errors**2).sum(axis=0) @ weights])

        return Losses(*sum(map_blocks(work, self.blocks(), self.codes), np.zeros(3)).tolist())

    @cached_property
    def _rank_keys(self) -> Host:
        """(K, scored rows): values in the order of each posterior, without its false ties."""

        def work(block: slice) -> Host:
            scores = to_host(self.scores[:, block])
            used = self.codes[block] >= 0
            scores = scores if used.all() else scores[:, used]
            if len(scores) == 2:
                return np.stack([log_odds(scores, 0), log_odds(scores, 1)])
            keys: Host = log_probabilities(scores)
            for code in np.flatnonzero((keys > -1e-300).any(axis=1)).tolist():
                certain = keys[code] > -1e-300
                keys[code, certain] = log_odds(scores[:, certain], code)
            return keys

        blank = np.zeros((self.scores.shape[0], 0))
        return np.hstack([blank, *map_blocks(work, self.blocks(), self.codes)])

    def for_ranking(self, code: int) -> tuple[Host, Host, Host]:
        """For each scored row: its rank key for a class, whether it is in it, and its weight."""
        used = self.codes >= 0
        keys = self._rank_keys[code]
        weights = np.ones(len(keys)) if self.weights is None else self.weights[used]
        return keys, self.codes[used] == code, weights


def test_predictions(fitted: Fitted, data: Dataset, classes: Host) -> Predictions:
    """Of new rows, among `classes`, which may hold some that the model does not know."""
    known = positions_in(classes, fitted.tally.classes)
    scores, costs = fitted.scores(data.features), fitted.options.cost_matrix(fitted.tally.classes)
    sample = data.among(classes).sample
    if len(known) == len(classes):
        return Predictions(scores, sample.codes, sample.weights, costs)
    widened = zeros((scores.shape[1], len(classes)), scores) - np.inf
    put(widened, known, scores.mT)
    return Predictions(
        widened.mT, sample.codes, sample.weights, None, known[to_host(decide(scores, costs))]
    )


def unknown_class_notices(known: Host, classes: Host) -> list[Notice]:
    unknown = tuple(classes[positions_in(known, classes) < 0].tolist())
    message = (
        f"The model was not trained on class {listing(unknown)}: those rows count as errors, "
        f"and log-loss leaves them out. Its classes are {listing(known.tolist())}."
    )
    return [Notice("unknown_class", message, (), unknown)] if unknown else []


def log_odds(scores: Array, code: int) -> Array:
    """Of one class against the rest. Unlike posteriors, these do not saturate into ties."""
    xp = namespace(scores)
    if scores.shape[-2] == 2:
        return scores[..., code, :] - scores[..., 1 - code, :]
    rest = xp.concat([scores[..., :code, :], scores[..., code + 1 :, :]], axis=-2)
    top = xp.max(rest, axis=-2)
    top = xp.where(xp.isfinite(top), top, 0.0)
    with np.errstate(divide="ignore"):
        return (
            scores[..., code, :] - top - xp.log(xp.sum(xp.exp(rest - top[..., None, :]), axis=-2))
        )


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
