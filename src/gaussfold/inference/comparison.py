"""`compare`: several models on the same folds, in one table."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.data.arguments import Estimator, Matrix, RandomState, Shaped, Splits, Vector, seed_of
from gaussfold.data.dask_collections import refuse_partitioned
from gaussfold.data.dataset import Inputs
from gaussfold.docstrings import documented
from gaussfold.messages import DataError, Notice, Passage, Summarised, Table, counted, warn
from gaussfold.messages.progress import Progress
from gaussfold.registry import by_label
from gaussfold.validation.driver import assess, validate
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.scores import TEST_SET
from gaussfold.validation.splits import Scheme

RowsFor: TypeAlias = Callable[[Any], AbstractContextManager[Inputs]]
"""The rows as a given model takes them, within a block that may reword errors about them."""


def standard_models(with_sklearn: bool = True, **options: Any) -> dict[str, Any]:
    """Each takes those of `options` that it has."""
    return {label: model.estimator(with_sklearn, options) for label, model in by_label().items()}


@dataclass(frozen=True, repr=False)
class Comparison(Summarised):
    results: dict[str, Evaluation]
    """Each model's cross-validation, by name."""

    def __getitem__(self, name: str) -> Evaluation:
        return self.results[name]

    @property
    def notices(self) -> list[Notice]:
        """Each notice once, with the models that it concerns unless that is all of them."""
        concerned: dict[Notice, list[str]] = {}
        for name, result in self.results.items():
            for notice in result.notices:
                concerned.setdefault(notice, []).append(name)
        return [
            notice
            if len(names) == len(self.results)
            else replace(notice, message=f"{', '.join(names)}: " + notice.message)
            for notice, names in concerned.items()
        ]

    def table(self) -> Table:
        header = [
            "model",
            "accuracy",
            "95% interval",
            "balanced accuracy",
            "AUC",
            "log-loss",
            "Brier score",
        ]
        rows = [
            [
                name,
                r.accuracy,
                "{:.3f} to {:.3f}".format(*r.interval()),
                r.balanced_accuracy,
                r.macro_auc,
                r.log_loss,
                r.brier,
            ]
            for name, r in self.results.items()
        ]
        validated = self.first.cross_validated
        return Table(f"Models on the same {'folds' if validated else 'rows'}", header, rows)

    def to_frame(self, library: str = "polars") -> Shaped:
        return cast(Shaped, self.table().to_frame(library))

    def to_dict(self) -> dict[str, Any]:
        return {name: result.to_dict() for name, result in self.results.items()}

    @property
    def first(self) -> Evaluation:
        return next(iter(self.results.values()))

    def passages(self) -> list[Passage]:
        first = self.first
        advice = (
            "Higher is better, but for log-loss and the Brier score. The best of several scores is "
            "optimistic: where the intervals overlap, prefer the simpler model."
        )
        heading = f"Compared by {first.method}: {counted(first.n, 'row')} scored."
        return [heading, *self.notices, self.table(), advice]


def compared(
    models: Mapping[str, Any],
    rows_for: RowsFor,
    how: Scheme | RowsFor,
    positive: Hashable,
) -> Comparison:
    """Score models on the same folds, or on the test rows that `how` gives for each."""
    if not models:
        raise DataError("models is empty. Give a mapping from names to classifiers.")
    results: dict[str, Evaluation] = {}

    def score(how: Scheme | RowsFor, excluded: Host | None) -> None:
        with Progress("Comparing", len(models)) as bar:
            for name, model in models.items():
                with rows_for(model) as rows:
                    if isinstance(how, Scheme):
                        result = validate(model, replace(rows, excluded=excluded), how, positive)
                    else:
                        model.fit_table(rows)
                if not isinstance(how, Scheme):
                    with how(model) as rows:
                        result = assess(model, replace(rows, excluded=excluded), TEST_SET, positive)
                elif hasattr(how.cv, "split") and result.folds is not None:
                    how = replace(how, cv=result.folds)  # an unseeded splitter would deal others
                results[name] = result
                bar.advance()

    score(how, None)
    scored = np.array([result.scored for result in results.values()])
    if uneven := int(np.count_nonzero(scored.any(axis=0) & ~scored.all(axis=0))):
        score(how, np.logical_not(scored.all(axis=0)))
        message = f"{counted(uneven, 'row')} that only some of the models can use: left out of all."
        for result in results.values():
            result.notices.append(Notice("common_rows", message))
    return Comparison(results)


@documented
def compare(
    X: Matrix,
    y: Vector,
    models: Mapping[str, Estimator] | None = None,
    cv: Splits = 10,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
    refit_priors: bool = False,
    *,
    positive: Hashable = None,
    random_state: RandomState = 0,
) -> Comparison:
    """Cross-validate several models on the same folds.

    Parameters
    ----------
    models : mapping of names to estimators, optional
        By default LDA, QDA, naive Bayes, diagonal LDA, and RDA tuned within each fold.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.compare(X, y, {"linear": gf.LDA(), "naive": gf.NaiveBayes()})["linear"].accuracy
    0.98
    """
    refuse_partitioned(X, "A comparison")
    inputs, scheme = (
        Inputs(X, y, sample_weight, groups),
        Scheme(cv, seed_of(random_state), refit_priors),
    )
    chosen = standard_models() if models is None else models
    comparison = compared(chosen, lambda _: nullcontext(inputs), scheme, positive)
    warn(comparison.notices)
    return comparison
