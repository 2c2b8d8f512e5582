"""`RDACV`: choose pooling and shrinkage by exact cross-validation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, place, take, to_host, zeros
from gaussfold.core.crossval.grid import score_grid
from gaussfold.core.crossval.k_fold import Fold, Training
from gaussfold.core.density.posterior import log_probabilities, probabilities
from gaussfold.core.fit.repairs import Repairs
from gaussfold.core.moments.moments import Moments
from gaussfold.core.moments.scatter import Form
from gaussfold.data.arguments import is_count, is_fraction
from gaussfold.data.dataset import Dataset, names_of, refuse_large_model
from gaussfold.messages import DataError, Passage, Table, mention, require
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.options import Costs, Options, Priors, Threshold
from gaussfold.models.gaussian.shortcut import batch_held_out, fold_settings, in_rounds
from gaussfold.models.gaussian.statistics import refuse_empty_data, statistics_of
from gaussfold.validation.metrics import SCORE_NAMES, metric_named
from gaussfold.validation.splits import Scheme

_LOSSES = {"brier": "Brier score", "log_loss": "log-loss"}


@dataclass(frozen=True)
class Surface:
    """The cross-validated score at each point of a grid."""

    poolings: Host
    shrinkages: Host
    scores: Host  # (poolings, shrinkages); NaN where the rows are too few for that point
    scoring: str

    @property
    def score_name(self) -> str:
        return (_LOSSES | SCORE_NAMES)[self.scoring]

    @property
    def best(self) -> tuple[int, int]:
        """The best point's indices. Among equals, the most regularised wins."""
        losses = self.scores if self.scoring in _LOSSES else -self.scores
        i, j = np.argwhere(losses <= np.nanmin(losses) + 1e-12)[-1]
        return int(i), int(j)

    def table(self) -> Table:
        poolings, shrinkages = (
            [f"{x:g}" for x in axis] for axis in (self.poolings, self.shrinkages)
        )
        title = f"Tuning: {self.score_name} (the best is optimistic, having been chosen)"
        return Table.of(title, "pooling \\ shrinkage", poolings, shrinkages, self.scores)


def _axis(values: Any, name: str) -> Host:
    values = [values] if is_fraction(values) else values
    valid = np.ndim(values) == 1 and len(values) > 0 and all(map(is_fraction, values))
    require(valid, name, "a list of numbers from 0 to 1", values)
    return np.unique(np.array(values, dtype=float))


def _loss(scores: Array, codes: Host, weights: Host | None, scoring: str) -> Array:
    xp, K = namespace(scores), scores.shape[-2]
    truth = place(codes == np.arange(K)[:, None], scores)
    share = place(
        np.full(len(codes), 1 / len(codes)) if weights is None else weights / weights.sum(), scores
    )
    if scoring == "brier":
        errors = probabilities(scores)
        errors -= xp.astype(truth, xp.float64)
        return xp.sum((errors * errors) @ share, axis=-1) / (2 if K == 2 else 1)
    log_proba = xp.sum(xp.where(truth, log_probabilities(scores), 0.0), axis=-2)
    possible = xp.isfinite(log_proba)
    return -(xp.where(possible, log_proba, 0.0) @ share) / (xp.astype(possible, xp.float64) @ share)


class RDACV(GaussianClassifier):
    """`RDA` at the point of a grid that cross-validates best.

    `cv` is as in `cross_validate`; with fewer rows than folds it is leave-one-out. `scoring` is
    "brier", "log_loss", "accuracy", "balanced_accuracy" or "auc". The other arguments are `RDA`'s.
    Cross-validate this estimator itself for an honest score: tuning is repeated in each fold.
    """

    def __init__(
        self,
        poolings: Sequence[float] = (0.0, 0.25, 0.5, 0.75, 1.0),
        shrinkages: Sequence[float] = (0.0, 0.1, 0.3, 0.6, 1.0),
        cv: Any = 10,
        scoring: str = "brier",
        *,
        random_state: Any = 0,
        priors: Priors = None,
        costs: Costs = None,
        threshold: Threshold = None,
        covariance: str = "unbiased",
        strict: bool = False,
    ) -> None:
        self.poolings = poolings
        self.shrinkages = shrinkages
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.priors = priors
        self.costs = costs
        self.threshold = threshold
        self.covariance = covariance
        self.strict = strict

    _fixed = {"pooling": 0.5}  # noqa: RUF012 - until one is chosen

    def _fit_dataset(self, data: Dataset, options: Options, lenient: bool = False) -> Fitted:
        valid = self.scoring in _LOSSES | SCORE_NAMES
        require(valid, "scoring", " or ".join(map(repr, _LOSSES | SCORE_NAMES)), self.scoring)
        data = data.screened()
        refuse_empty_data(data, options.strict)
        refuse_large_model(data.sample, options.form)
        # Raise the errors of the data before any that would blame a fold.
        simplest = replace(options, pooling=1.0, shrinkage=1.0)
        Fitted(statistics_of(data, simplest.form)[0], simplest, lenient=lenient).validate()
        surface = self._surface(data.compacted(), options)
        i, j = surface.best
        chosen = replace(
            options, pooling=float(surface.poolings[i]), shrinkage=float(surface.shrinkages[j])
        )
        return Fitted(statistics_of(data, chosen.form)[0], chosen, lenient=lenient, surface=surface)

    def _surface(self, data: Dataset, options: Options) -> Surface:
        poolings, shrinkages = (
            _axis(self.poolings, "poolings"),
            _axis(self.shrinkages, "shrinkages"),
        )
        sample = data.sample
        few = is_count(self.cv) and self.cv >= len(sample.codes)
        plan = Scheme("loo" if few else self.cv, None, self.random_state).plan(
            sample.codes, data.labels
        )
        settings = options.settings(
            names_of(data.features.schema, data.classes), data.classes, True
        )
        costs = options.cost_matrix(data.classes)

        def value(scores: Array, times: Host) -> Host:
            rows = np.flatnonzero(times)
            scores = scores if times.all() else take(scores, rows)
            weights = None if sample.weights is None else sample.weights[rows]
            if self.scoring in _LOSSES:
                return to_host(_loss(scores, sample.codes[rows], weights, self.scoring))
            return to_host(metric_named(self.scoring)(scores, sample.codes[rows], costs, weights))

        scores = np.full((len(poolings), len(shrinkages)), np.nan)
        if plan.folds is None:
            for i, j in np.ndindex(scores.shape):
                point = replace(
                    settings, pooling=float(poolings[i]), shrinkage=float(shrinkages[j])
                )
                with suppress(DataError):  # the rows are too few for this point
                    held = batch_held_out(sample, plan, point, refit_priors=False)
                    scores[i, j] = value(held.scores, held.times)
        else:
            possible = np.ones(scores.shape, bool)

            def score(folds: list[Fold], out: Array) -> Repairs:
                training = Training(sample, folds, Form(pooled=False, diagonal=False))
                chosen = fold_settings(settings, training.total, refit_priors=False)

                def work(folds: Sequence[Fold], moments: Moments) -> Host:
                    return score_grid(sample, folds, moments, chosen, poolings, shrinkages, out)

                possible[...] &= np.all(training.each_batch(work), axis=0)
                return Repairs()

            held = in_rounds(
                sample,
                plan,
                score,
                partial(zeros, (*scores.shape, sample.n_classes, len(sample.codes)), sample.X),
            )
            scores[possible] = value(held.scores, held.times)[possible]
        if np.isnan(scores).all():
            raise DataError(
                "The rows are too few to cross-validate any point of the grid. "
                + mention.option("pooling", "Use RDA, or add shrinkage", "untuned")
                + "."
            )
        return Surface(poolings, shrinkages, scores, self.scoring)

    @property
    def surface_(self) -> Surface:
        """The grid and its scores."""
        surface: Surface = self._solved.surface
        return surface

    @property
    def pooling_(self) -> float:
        """The chosen pooling; `shrinkage_` is the chosen shrinkage."""
        return self._solved.options.pooling

    def parameter_tables(self) -> list[Passage]:
        return [self.surface_.table(), *super().parameter_tables()]
