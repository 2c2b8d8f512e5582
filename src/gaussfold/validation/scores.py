"""Scores pooled over rows, and what they mean in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.array.threads import map_blocks
from gaussfold.data.arguments import code_of
from gaussfold.messages import Notice, Passage, Summarised, Table, counted, require
from gaussfold.validation.intervals import cross_validated, wilson

_THREADED_ROWS = 2**15
_PER_CLASS = ("sensitivity", "specificity", "ppv", "npv", "auc")


@dataclass(frozen=True)
class Losses:
    """Weighted sums over rows."""

    log_loss: float
    log_loss_weight: float  # rows whose class had probability 0 in training are left out
    brier: float


def ratio(above: Any, below: Any) -> Any:
    """NaN where there is nothing to divide by."""
    with np.errstate(all="ignore"):
        return np.true_divide(above, below)


class Scores(Summarised):
    """How well predictions match labels.

    With two classes, `sensitivity`, `specificity`, `ppv`, `npv` and `auc` are numbers for the
    `positive` class. With more they are arrays: each class against the rest.
    """

    classes: Host
    """The labels, sorted."""
    method: str
    """How the predictions were made, in words."""
    cross_validated: bool
    notices: list[Notice]
    n: int
    """How many rows were scored."""
    model: Any
    """The model of all the training rows."""
    _positive: int

    def _set_classes(self, classes: Host, positive: Any) -> None:
        self.classes = classes
        require(
            positive is None or len(classes) == 2,
            "positive",
            "left out unless there are two classes",
            positive,
        )
        self._positive = (
            len(classes) - 1 if positive is None else code_of(positive, classes, "positive")
        )

    @cached_property
    def confusion(self) -> Host:
        """confusion[true, predicted]: numbers of rows, or sums of their weights."""
        raise NotImplementedError

    @cached_property
    def _losses(self) -> Losses:
        raise NotImplementedError

    def _ranked(self, code: int) -> tuple[Host, Host]:
        """The weight of the class's rows and the others' at each distinct posterior, ascending."""
        raise NotImplementedError

    def _auc(self, code: int) -> float:
        members, others = self._ranked(code)
        below = np.cumsum(others) - others / 2
        return float(ratio(members @ below, members.sum() * others.sum()))

    def roc(self, label: Any = None) -> tuple[Host, Host]:
        """The ROC curve of a class (default: the positive one): false and true positive rates."""
        code = self._positive if label is None else code_of(label, self.classes, "roc")
        hits, alarms = (np.append(0, np.cumsum(weights[::-1])) for weights in self._ranked(code))
        return ratio(alarms, alarms[-1]), ratio(hits, hits[-1])

    def _independent_share(self, classes: Host, code: int | None) -> float:
        """What the rows of `classes` are worth as independent trials, per unit of weight."""
        return 1.0

    @property
    def positive(self) -> Any:
        """The class that counts as positive; None with more than two."""
        return self.classes.tolist()[self._positive] if len(self.classes) == 2 else None

    def _reported(self, per_class: Host) -> Any:
        return float(per_class[self._positive]) if len(self.classes) == 2 else per_class

    @cached_property
    def _cells(self) -> tuple[Host, Host, Host, Host]:
        """True and false positives, false and true negatives, for each class against the rest."""
        table = self.confusion
        hits = table.diagonal()
        false_alarms, misses = table.sum(axis=0) - hits, table.sum(axis=1) - hits
        return hits, false_alarms, misses, table.sum() - hits - false_alarms - misses

    @property
    def accuracy(self) -> float:
        return float(ratio(self.confusion.trace(), self.confusion.sum()))

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' sensitivities."""
        hits, _, misses, _ = self._cells
        return float(np.nanmean(ratio(hits, hits + misses)))

    @property
    def sensitivity(self) -> Any:
        hits, _, misses, _ = self._cells
        return self._reported(ratio(hits, hits + misses))

    @property
    def specificity(self) -> Any:
        _, false_alarms, _, rejections = self._cells
        return self._reported(ratio(rejections, rejections + false_alarms))

    @property
    def ppv(self) -> Any:
        """Positive predictive value, at the class frequencies of the scored rows."""
        hits, false_alarms, _, _ = self._cells
        return self._reported(ratio(hits, hits + false_alarms))

    @property
    def npv(self) -> Any:
        """Negative predictive value."""
        _, _, misses, rejections = self._cells
        return self._reported(ratio(rejections, rejections + misses))

    @property
    def kappa(self) -> float:
        """Cohen's kappa."""
        shares = self.confusion / self.confusion.sum()
        chance = shares.sum(axis=0) @ shares.sum(axis=1)
        return float(ratio(self.accuracy - chance, 1 - chance))

    @cached_property
    def auc(self) -> Any:
        """The area under the ROC curve."""
        if len(self.classes) == 2:
            return self._auc(self._positive)
        first, others = self._auc(0), range(1, len(self.classes))  # the first fills the caches
        if self.n < _THREADED_ROWS:
            return np.array([first, *map(self._auc, others)])
        return np.array([first, *map_blocks(self._auc, others, self.classes)])

    @property
    def macro_auc(self) -> float:
        """The mean of the classes' AUCs."""
        defined = np.atleast_1d(self.auc)[~np.isnan(np.atleast_1d(self.auc))]
        return float(ratio(defined.sum(), len(defined)))

    @property
    def log_loss(self) -> float:
        """The mean of −log(posterior of the true class)."""
        return float(ratio(self._losses.log_loss, self._losses.log_loss_weight))

    @property
    def brier(self) -> float:
        """The mean squared error of the posteriors: of one class if there are two, else summed."""
        return (
            self._losses.brier / float(self.confusion.sum()) / (2 if len(self.classes) == 2 else 1)
        )

    def interval(self, score: str = "accuracy", level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) for "accuracy", "sensitivity" or "specificity".

        This is Wilson's interval, widened under cross-validation and where rows come in groups.
        """
        names = ("accuracy", "sensitivity", "specificity")
        require(score in names, "score", " or ".join(map(repr, names)), score)
        require(0 < level < 1, "level", "between 0 and 1", level)
        K, sizes = len(self.classes), self.confusion.sum(axis=1)

        def bounds(share: float, classes: Host, code: int | None) -> tuple[float, float]:
            n = float(sizes[classes].sum()) * self._independent_share(classes, code)
            return (cross_validated if self.cross_validated else wilson)(share, n, level)

        if score == "accuracy":
            return bounds(self.accuracy, np.ones(K, bool), None)
        codes = [self._positive] if K == 2 else range(K)
        found = [
            bounds(float(share), (np.arange(K) == code) == (score == "sensitivity"), code)
            for code, share in zip(codes, np.atleast_1d(getattr(self, score)), strict=True)
        ]
        low, high = np.array(found).T
        return found[0] if K == 2 else (low, high)

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values that JSON can hold; None for one that is undefined."""

        def plain(value: Any) -> Any:
            value = np.asarray(value)
            return np.where(np.isfinite(value), value, np.array(None)).tolist()

        overall = ("accuracy", "balanced_accuracy", "kappa", "macro_auc", "log_loss", "brier")
        return {
            "method": self.method,
            "n": self.n,
            "classes": self.classes.tolist(),
            "positive": self.positive,
            "confusion": self.confusion.tolist(),
            **{name: plain(getattr(self, name)) for name in (*overall, *_PER_CLASS)},
            "notices": [notice.message for notice in self.notices],
        }

    def confusion_table(self) -> Table:
        labels, counts = self.classes.tolist(), self.confusion
        counts = counts if (counts % 1).any() or counts.max() > 2**53 else counts.astype(np.int64)
        return Table.of("Confusion table", "true \\ predicted", labels, labels, counts)

    def score_tables(self, intervals: bool = True) -> list[Table]:
        two = len(self.classes) == 2

        def row(name: str, score: str) -> list[Any]:
            bounded = score in ("accuracy", "sensitivity", "specificity")
            span = "{:.3f} to {:.3f}".format(*self.interval(score)) if bounded else None
            return [name, getattr(self, score), span][: 2 + intervals]

        rows = [row("accuracy", "accuracy"), row("balanced accuracy", "balanced_accuracy")]
        if two:
            rows += [row("sensitivity", "sensitivity"), row("specificity", "specificity")]
            rows += [
                row("positive predictive value", "ppv"),
                row("negative predictive value", "npv"),
            ]
        rows += [row("AUC" if two else "mean AUC", "macro_auc"), row("Cohen's kappa", "kappa")]
        rows += [row("log-loss", "log_loss"), row("Brier score", "brier")]
        title = f"Scores (positive class: {self.positive})" if two else "Scores"
        tables = [Table(title, ["score", "value", "95% interval"][: 2 + intervals], rows)]
        if not two:
            values = np.array([getattr(self, name) for name in _PER_CLASS]).T
            header = ["sensitivity", "specificity", "PPV", "NPV", "AUC"]
            tables.append(
                Table.of(
                    "Each class against the rest", "class", self.classes.tolist(), header, values
                )
            )
        return tables

    def in_words(self) -> str:
        """What the scores mean."""
        labels, sizes = self.classes.tolist(), self.confusion.sum(axis=1)
        text = (
            f"The model classifies {self.accuracy:.1%} of the rows correctly; always guessing the "
            f"largest class would give {sizes.max() / sizes.sum():.1%}."
        )
        if len(labels) == 2 and sizes.all():
            hits, false_alarms, misses, rejections = (cell[self._positive] for cell in self._cells)
            return text + (
                f" It finds {self.sensitivity:.1%} of the rows in class "
                f"{self.positive} (sensitivity) "
                f"and {self.specificity:.1%} of those in class {labels[1 - self._positive]} "
                f"(specificity). It predicts {hits + false_alarms:,.10g} positive: "
                f"TN {rejections:,.10g}, "
                f"FP {false_alarms:,.10g}, FN {misses:,.10g}, TP {hits:,.10g}."
            )
        found = ratio(self.confusion.diagonal(), sizes)
        worst = int(np.nanargmin(found))
        if found[worst] == 1:
            return text
        return f"{text} The hardest class is {labels[worst]}, of which it finds {found[worst]:.1%}."

    def passages(self) -> list[Passage]:
        heading = f"{self.method[0].upper()}{self.method[1:]}: {counted(self.n, 'row')} scored."
        return [
            heading,
            *self.notices,
            self.confusion_table(),
            *self.score_tables(),
            self.in_words(),
        ]
