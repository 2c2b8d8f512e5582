"""A tally solved under given options: what a fitted estimator predicts with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, Index, place, to_host
from gaussfold.core.density.posterior import Scorer, decide, over_rows
from gaussfold.core.fit.canonical_axes import CanonicalAxes, canonical_axes, project
from gaussfold.core.fit.far_rows import refuse_drowning
from gaussfold.core.fit.parameters import draw
from gaussfold.core.fit.repairs import Repairs, absence_notices, notices_of
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.solve import Solution, solve
from gaussfold.core.moments.categories import level_scores
from gaussfold.data.dataset import names_of, refuse_if_too_large
from gaussfold.data.features import Features
from gaussfold.data.labels import refuse_measurements
from gaussfold.messages import DataError, Notice, Table, counted, listing, mention
from gaussfold.models.gaussian.options import Options
from gaussfold.models.gaussian.statistics import Statistics, omission_notices, refuse_empty


@dataclass(frozen=True)
class Fitted:
    """Solves on first use, so that `partial_fit` costs no factorisation per batch."""

    tally: Statistics
    options: Options
    known: bool = False  # the moments stand for given parameters, not for rows
    lenient: bool = False
    surface: Any = None  # the record of any tuning
    steps: Table | None = None  # and of any selection
    design: Any = None  # the formula's `Design`, if the model came from a file that has one

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scorer"}

    @cached_property
    def settings(self) -> Settings:
        tally, schema = self.tally, self.tally.schema
        settings = self.options.settings(
            names_of(schema, tally.classes), tally.classes, self.lenient
        )
        # A model may do without numbers if it has categories, or if selection kept no column.
        settings = replace(settings, needs_columns=not (schema.categorical or schema.unused))
        if not len(schema.numeric):
            settings = replace(
                settings, strict=False, shrinkage=1.0 if settings.form.diagonal else None
            )
        return settings

    @cached_property
    def row_notices(self) -> list[Notice]:
        """The notices on rows left out. Raises the errors that need no solving."""
        tally = self.tally
        notices = omission_notices(tally.omissions, tally.schema, True, self.options.strict)
        refuse_empty(to_host(tally.moments.rows).any())
        if not (self.known or self.lenient):
            refuse_measurements(tally.classes, tally.omissions.n_rows)
        K, p = tally.moments.mean.shape
        rank = self.options.n_components
        if (
            rank is not None
            and 1 <= min(K - 1, p) < rank
            and not (self.lenient or tally.schema.unused)
        ):
            raise DataError(
                mention.option("n_components")
                + f" is {rank}, but {counted(K, 'class', 'classes')} in "
                f"{counted(p, 'feature')} have at most {min(K - 1, p)} canonical axes."
            )
        return notices

    @cached_property
    def solution(self) -> Solution:
        _ = self.row_notices
        refuse_drowning(self.tally.far, self.tally.moments, self.settings)
        return solve(self.tally.moments, self.settings)

    @cached_property
    def axes(self) -> CanonicalAxes:
        """The canonical axes, if the covariance is shared."""
        return canonical_axes(self.solution.full_rank)

    def canonical_scores(self, X: Array, rank: int | None) -> Array:
        """(n, rank): on the first axes, or on all."""
        gaussians = self.solution.full_rank.beside(X)
        return project(gaussians, self.axes.directions[:, :rank], X, self.settings.names).mT

    def validate(self) -> None:
        """Solve now, so that any error comes now."""
        self.options.cost_matrix(self.tally.classes)
        _ = self.solution

    def repair_notices(self, repairs: Repairs, where: str = "") -> list[Notice]:
        if repairs == Repairs():
            return []
        if not len(self.tally.schema.numeric):  # the stand-in column is not the user's
            repairs = Repairs(absent=repairs.absent)
        return notices_of(repairs, self.settings.names, where) + absence_notices(
            repairs, self.settings.names, where
        )

    @cached_property
    def notices(self) -> list[Notice]:
        return self.row_notices + self.repair_notices(self.solution.repairs)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.solution.gaussians, self.settings.names)

    def scorer_for(self, X: Array) -> Scorer:
        gaussians = self.solution.gaussians
        moved = gaussians.beside(X)
        return self.scorer if moved is gaussians else Scorer(moved, self.settings.names)

    def level_scorer(self, features: Features) -> Callable[[Index], Host | float]:
        """The categorical columns' share of the scores of some rows."""
        counts = self.tally.categories
        levels = [
            column.among(c.levels) for column, c in zip(features.categories, counts, strict=True)
        ]
        scale = float(to_host(self.solution.counts.scale)[0]) if counts else 1.0

        def score(index: Index) -> Host | float:
            pairs = zip(counts, levels, strict=True)
            return sum(
                level_scores(c.table, at[index], self.options.laplace, scale) for c, at in pairs
            )

        return score

    def scores(
        self,
        features: Features,
        finish: Callable[[Array], Array] = lambda scores: scores,
        out: Array | None = None,
        rows: Host | None = None,
        densities: bool = False,
    ) -> Array:
        """(K, n): `finish` of the log posteriors, up to a constant per row, or of the densities."""
        if features.schema.unused != self.tally.schema.unused:
            features = features.keeping(self.tally.schema.numeric)
        X = features.numbers
        if out is None:
            n, K = X.shape[0], len(self.tally.classes)
            refuse_if_too_large(
                n * K, f"Posteriors for {n:,} rows in {K:,} classes", "Work in batches."
            )
        scorer = self.scorer_for(X)
        of_numbers = scorer.log_densities if densities else scorer
        of_levels = self.level_scorer(features)

        def compute(X: Array, index: Index) -> Array:
            scores = of_numbers(X, index)
            if features.categories:
                scores += place(of_levels(index), scores)
            return finish(scores)

        return over_rows(compute, scorer.gaussians, X, out, rows)

    def decisions(self, features: Features, costs: Host | None) -> Array:
        """The code of each row's predicted class."""
        X = features.numbers
        out = place(np.zeros(X.shape[0], np.int64), X)
        return self.scores(features, lambda scores: decide(scores, costs), out)

    def draw(self, codes: Host, random: np.random.Generator) -> Any:
        """A row from class `codes[i]` for each i."""
        tally, schema = self.tally, self.tally.schema
        numbers = draw(tally.moments, self.solution, codes, random)
        if not (schema.categorical or schema.unused):
            return numbers
        import polars as pl

        columns = dict(zip(schema.numeric.tolist(), numbers.T, strict=False))
        for position, counts in zip(schema.categorical, tally.categories, strict=True):
            seen = np.flatnonzero(counts.table.any(axis=0))
            below = np.exp(level_scores(counts.table, seen, self.options.laplace, 1.0)).cumsum(
                axis=1
            )
            drawn = (random.random((len(codes), 1)) > below[codes, :-1]).sum(axis=1)
            columns[position] = counts.levels[seen[drawn]].tolist()
        return pl.DataFrame(
            {schema.name(position): columns[position] for position in sorted(columns)}, strict=False
        )

    def unseen_levels(self, features: Features) -> list[Notice]:
        notices = []
        columns = zip(
            self.tally.schema.categorical, features.categories, self.tally.categories, strict=True
        )
        for position, column, counts in columns:
            seen = set(counts.levels[np.any(counts.table, axis=0)].tolist())
            if unseen := [level for level in column.classes.tolist() if level not in seen]:
                name = self.tally.schema.name(position)
                message = (
                    f"Column {name!r} has {listing(unseen)}, unseen in training: "
                    "treated as missing."
                )
                notices.append(Notice("unseen_level", message, (name,)))
        return notices
