"""Naive Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from gaussfold.docstrings import documented
from gaussfold.models.gaussian.moment_classifier import MomentClassifier


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class NaiveBayes(MomentClassifier):
    """Naive Bayes: features are independent within each class.

    Parameters
    ----------
    laplace : float
        Added to each count of a categorical column's levels.
    categorical : sequence of names or positions, optional
        Columns to take as categories, besides a frame's text, categorical and Boolean ones.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.NaiveBayes().fit(X, y).score(X, y)
    0.96
    """

    laplace: float = 1.0
    categorical: Sequence[str | int] | None = None
    incomplete: str = "drop"
    _fixed_options: ClassVar[dict[str, Any]] = {"pooling": 0.0, "shrinkage": 1.0}

    def options(self) -> Any:
        listed = () if self.categorical is None else self.categorical
        return replace(
            super().options(), categorical=[listed] if isinstance(listed, str) else [*listed]
        )
