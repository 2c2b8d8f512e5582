"""Quadratic discriminant analysis."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from gaussfold.core.fit.settings import Shrinkage
from gaussfold.docstrings import documented
from gaussfold.models.gaussian.moment_classifier import MomentClassifier


@documented
@dataclass(eq=False, repr=False)
class QDA(MomentClassifier):
    """Quadratic discriminant analysis: each class has its own covariance.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.QDA().fit(X, y).score(X, y)
    0.98
    """

    shrinkage: Shrinkage = None
    target: str = field(default="diagonal", kw_only=True)
    incomplete: str = field(default="drop", kw_only=True)
    _fixed_options: ClassVar[dict[str, Any]] = {"pooling": 0.0}
