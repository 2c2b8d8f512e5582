"""What a model said about each row beside the truth, and the sums that scores are made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    Host,
    block_length,
    namespace,
    put,
    slices,
    to_host,
    zeros,
)
from gaussfold.core.array.threads import map_blocks
from gaussfold.core.density.posterior import decide, log_probabilities
from gaussfold.data.dataset import Dataset
from gaussfold.data.labels import positions_in
from gaussfold.messages import Notice, listing
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.validation.scores import Losses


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


def predictions_for(fitted: Fitted, data: Dataset, classes: Host) -> Predictions:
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
