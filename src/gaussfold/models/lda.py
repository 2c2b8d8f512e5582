"""Linear discriminant analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.fit.settings import Shrinkage
from gaussfold.data.arguments import Floats, Matrix
from gaussfold.docstrings import documented
from gaussfold.messages import DataError
from gaussfold.models.classifier import row_wise
from gaussfold.models.gaussian.moment_classifier import MomentClassifier


@documented
@dataclass(eq=False, repr=False)
class LDA(MomentClassifier):
    """Linear discriminant analysis: all classes share one covariance.

    Parameters
    ----------
    n_components : int, optional
        Limits both `transform` and prediction to the first canonical axes, like `dimen` in R's
        MASS and unlike scikit-learn.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.LDA().fit(X, y).transform(X).shape
    (150, 2)
    """

    shrinkage: Shrinkage = None
    target: str = field(default="diagonal", kw_only=True)
    incomplete: str = field(default="drop", kw_only=True)
    n_components: int | None = None
    _fixed_options: ClassVar[dict[str, Any]] = {"pooling": 1.0}

    @property
    def covariance_(self) -> Floats:
        """(p, p), after shrinkage and repairs. Made on request."""
        return self._gaussians.covariances()[0, ...]

    @property
    def coef_(self) -> Floats:
        """(K, p); for two classes (1, p), the β of the logistic form."""
        return self._gaussians.linear_form()[0]

    @property
    def intercept_(self) -> Floats:
        """(K,); for two classes (1,), the β₀ of the logistic form."""
        return self._gaussians.linear_form()[1]

    @property
    def scalings_(self) -> Floats:
        """(p, axes): the canonical axes, scaled to unit variance within the classes."""
        return self._gaussians.scalings()[:, : self._gaussians.options.n_components]

    @property
    def explained_variance_ratio_(self) -> Floats:
        """(axes,): each canonical axis's share of the variance between the classes."""
        return self._gaussians.axis_shares()[: self._gaussians.options.n_components]

    @row_wise
    def transform(self, X: Matrix) -> Floats:
        """Canonical scores, (n, axes), around the prior-weighted mean. NaN if incomplete."""
        fit = self._gaussians
        return fit.canonical_scores(self.features(X).numbers, fit.options.n_components)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Host:
        """The names of `transform`'s columns."""
        if input_features is not None:
            names, p = self.state.census.schema.names, self.n_features_in_
            if len(input_features) != p:
                raise DataError(f"input_features should have length equal to {p}.")
            if names is not None and tuple(input_features) != names:
                raise DataError("input_features is not equal to feature_names_in_.")
        return np.array([f"LD{i + 1}" for i in range(self.scalings_.shape[1])], dtype=object)
