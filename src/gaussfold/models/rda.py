"""Regularised discriminant analysis."""

from dataclasses import dataclass, field

from gaussfold.core.fit.settings import Shrinkage
from gaussfold.docstrings import documented
from gaussfold.models.gaussian.moment_classifier import MomentClassifier


@documented
@dataclass(eq=False, repr=False)
class RDA(MomentClassifier):
    """Any point of the square of models. `RDACV` chooses one by cross-validation.

    Class k has covariance (1 − shrinkage)·C + shrinkage·diag(C), where
    C = (1 − pooling)·S_k + pooling·S_pooled.

    Parameters
    ----------
    pooling : float
        From 0 (QDA) to 1 (LDA).

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.RDA(0.5, 0.2).fit(X, y).covariance_.shape
    (3, 4, 4)
    """

    pooling: float = 0.5
    shrinkage: Shrinkage = None
    target: str = field(default="diagonal", kw_only=True)
    incomplete: str = field(default="drop", kw_only=True)
