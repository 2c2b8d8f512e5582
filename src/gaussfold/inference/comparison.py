"""`compare`: several models on the same folds, in one table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import gaussfold as gf
from gaussfold.data.partitions import refuse_partitioned
from gaussfold.inference.shuffles import seed_of
from gaussfold.messages import DataError, Notice, Passage, Summarised, Table, counted, warn
from gaussfold.validation.driver import quiet_cross_validate
from gaussfold.validation.evaluation import Evaluation


def standard_models() -> dict[str, Any]:
    """The corners of the square, and the tuned point within it."""
    return {
        "LDA": gf.LDA(),
        "QDA": gf.QDA(),
        "naive Bayes": gf.NaiveBayes(),
        "diagonal LDA": gf.LDA(shrinkage=1.0),
        "tuned RDA": gf.RDACV(),
    }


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
        validated = next(iter(self.results.values())).cross_validated
        return Table(f"Models on the same {'folds' if validated else 'rows'}", header, rows)

    def to_frame(self, library: str = "polars") -> Any:
        return self.table().to_frame(library)

    def to_dict(self) -> dict[str, Any]:
        return {name: result.to_dict() for name, result in self.results.items()}

    def passages(self) -> list[Passage]:
        first = next(iter(self.results.values()))
        advice = (
            "Higher is better, but for log-loss and the Brier score. The best of several scores is "
            "optimistic: where the intervals overlap, prefer the simpler model."
        )
        heading = f"Compared by {first.method}: {counted(first.n, 'row')} scored."
        return [heading, *self.notices, self.table(), advice]


def compare(
    X: Any,
    y: Any,
    models: Mapping[str, Any] | None = None,
    cv: Any = 10,
    groups: Any = None,
    sample_weight: Any = None,
    refit_priors: bool = False,
    *,
    positive: Any = None,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate models by name on the same folds; the arguments are `cross_validate`'s.

    The default models are LDA, QDA, naive Bayes, diagonal LDA and RDA tuned within each fold.
    """
    refuse_partitioned(X, "A comparison")
    seed, results = seed_of(random_state), {}
    cv = list(cv) if isinstance(cv, Iterator) else cv
    for name, model in (standard_models() if models is None else models).items():
        results[name] = result = quiet_cross_validate(
            model, X, y, cv, groups, sample_weight, refit_priors, positive, seed
        )
        if hasattr(cv, "split") and result.folds is not None:
            cv = result.folds  # an unseeded splitter would deal other folds next time
    if not results:
        raise DataError("models is empty. Give a mapping from names to classifiers.")
    comparison = Comparison(results)
    warn(comparison.notices)
    return comparison
