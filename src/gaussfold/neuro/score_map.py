"""The result of `decode` and `searchlight`."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.data.arguments import Floats
from gaussfold.data.labels import Labels
from gaussfold.inference.permutation import p_values
from gaussfold.inference.shuffles import Shuffles
from gaussfold.messages import Notice, Passage, Summarised, Table
from gaussfold.validation.metrics import METRICS


@dataclass(frozen=True, repr=False)
class ScoreMap(Summarised):
    """A cross-validated score for each time point, pair of time points, or searchlight centre."""

    scores: Floats
    scoring: str
    chance: float
    """The score of guessing: of the largest class for accuracy, else at random."""
    classes: Host
    method: str
    notices: list[Notice]
    null_maxima: Host | None
    """(n_permutations,): the highest score anywhere in the map under each shuffle."""
    _shuffles: Shuffles

    @property
    def score_name(self) -> str:
        return METRICS[self.scoring].title

    @property
    def p_values(self) -> Host | None:
        """Like `scores`, corrected across the whole map by the maximum statistic."""
        if self.null_maxima is None:
            return None
        scores = to_host(self.scores)
        return np.where(np.isnan(scores), np.nan, p_values(scores, self.null_maxima))

    def permuted_labels(self, number: int) -> Host:
        """The labels that gave `null_maxima[number]`."""
        return Labels(self.classes, self._shuffles[number : number + 1][0]).values()

    @property
    def folds(self) -> Host | None:
        """Each row's fold, where permutations kept the folds and shuffled within them."""
        return self._shuffles.strata

    def passages(self) -> list[Passage]:
        scores = to_host(self.scores)
        peak = ", ".join(map(str, np.unravel_index(np.nanargmax(scores), scores.shape)))
        rows = [
            ["chance", self.chance],
            ["mean", float(np.nanmean(scores))],
            [f"peak, scores[{peak}]", float(np.nanmax(scores))],
        ]
        size = " × ".join(f"{length:,}" for length in scores.shape)
        parts: list[Passage] = [
            f"A map of {size} scores, by {self.method}.",
            *self.notices,
        ]
        parts.append(Table("Scores", ["", self.score_name], rows))
        if self.p_values is not None and self.null_maxima is not None:
            B = len(self.null_maxima)
            parts.append(
                f"p ≤ 0.05 at {np.count_nonzero(self.p_values <= 0.05):,} of "
                f"{scores.size:,} places, "
                f"corrected by the maximum statistic over {B:,} shuffles "
                f"{self._shuffles.description}. With so many, "
                f"the least possible p is {1 / (B + 1):.2g}."
            )
        return parts
