"""The named points of the square.

    C_k = (1 − pooling)·S_k + pooling·S_pooled      Σ_k = (1 − shrinkage)·C_k + shrinkage·diag(C_k)

Arguments that all models share:

priors
    None for the class frequencies, "equal", a sequence in the order of the sorted classes, or a
    mapping by label.
costs
    A matrix [true, predicted], or a mapping by label; `predict` then minimises expected cost.
threshold
    For two classes: predict the second where its posterior is above this. To name the class,
    give {label: threshold}.
covariance
    "unbiased" divides scatters by n − K and n_k − 1, as R does; "mle" by n and n_k.
strict
    Raise an error where awkward data would otherwise be repaired.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gaussfold.core.array.backend import Array, Host, at_least, namespace
from gaussfold.core.fit.parameters import on_all_columns
from gaussfold.core.fit.settings import Shrinkage
from gaussfold.data.partitions import row_wise
from gaussfold.messages import DataError
from gaussfold.models.gaussian.moment_classifier import PlainClassifier
from gaussfold.models.gaussian.options import Costs, Options, Priors, Threshold


class LDA(PlainClassifier):
    """Linear discriminant analysis: all classes share one covariance.

    `shrinkage` is a number from 0 to 1 (diagonal LDA), "auto", or None for none unless rows are
    few. `n_components` limits both `transform` and prediction to the first canonical axes, like
    `dimen` in R's MASS and unlike scikit-learn. The other arguments are described in this module.

    >>> model = LDA().fit([[0.0], [1.0], [2.0], [4.0], [5.0], [6.0]], list("aaabbb"))
    >>> model.predict([[2.5], [3.5]]).tolist()
    ['a', 'b']
    """

    _fixed: ClassVar[dict[str, Any]] = {"pooling": 1.0}

    def __init__(
        self,
        shrinkage: Shrinkage = None,
        n_components: int | None = None,
        *,
        priors: Priors = None,
        costs: Costs = None,
        threshold: Threshold = None,
        covariance: str = "unbiased",
        strict: bool = False,
    ) -> None:
        self.shrinkage = shrinkage
        self.n_components = n_components
        self.priors = priors
        self.costs = costs
        self.threshold = threshold
        self.covariance = covariance
        self.strict = strict

    @property
    def covariance_(self) -> Array:
        """(p, p), after shrinkage and repairs. Made on request."""
        return self._covariances()[0, ...]

    def _linear_form(self) -> tuple[Array, Array]:
        gaussians = self._solved.solution.gaussians
        linear = gaussians.linear(gaussians.centred)
        intercept = linear.intercept + gaussians.log_prior - linear.coef @ linear.centre
        coef = on_all_columns(linear.coef, gaussians, self.means_.shape[1])
        if len(self.classes_) == 2:
            return coef[1:, :] - coef[:1, :], intercept[1:] - intercept[:1]
        return coef, intercept

    @property
    def coef_(self) -> Array:
        """(K, p); for two classes (1, p), the β of the logistic form."""
        return self._linear_form()[0]

    @property
    def intercept_(self) -> Array:
        """(K,); for two classes (1,), the β₀ of the logistic form."""
        return self._linear_form()[1]

    @property
    def scalings_(self) -> Array:
        """(p, axes): the canonical axes, scaled to unit variance within the classes."""
        directions = self._solved.axes.directions[:, : self._fitted.options.n_components]
        return on_all_columns(
            directions.mT, self._fitted.solution.full_rank, self.means_.shape[1]
        ).mT

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each canonical axis's share of the variance between the classes."""
        variance = self._solved.axes.variance
        share = variance / at_least(namespace(variance).sum(variance), 1e-300)
        return share[: self._fitted.options.n_components]

    @row_wise
    def transform(self, X: Any) -> Array:
        """Canonical scores, (n, axes), around the prior-weighted mean. NaN if incomplete."""
        numbers = self._features(X).numbers
        return self._solved.canonical_scores(numbers, self._fitted.options.n_components)

    def get_feature_names_out(self, input_features: Any = None) -> Host:
        if input_features is not None:
            names = self._tally.schema.names
            if len(input_features) != self.n_features_in_:
                raise DataError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
            if names is not None and tuple(input_features) != names:
                raise DataError("input_features is not equal to feature_names_in_.")
        return np.array([f"LD{i + 1}" for i in range(self.scalings_.shape[1])], dtype=object)


class QDA(PlainClassifier):
    """Quadratic discriminant analysis: each class has its own covariance.

    `shrinkage` is as in `LDA`; the other arguments are described in this module.
    """

    _fixed: ClassVar[dict[str, Any]] = {"pooling": 0.0}

    def __init__(
        self,
        shrinkage: Shrinkage = None,
        *,
        priors: Priors = None,
        costs: Costs = None,
        threshold: Threshold = None,
        covariance: str = "unbiased",
        strict: bool = False,
    ) -> None:
        self.shrinkage = shrinkage
        self.priors = priors
        self.costs = costs
        self.threshold = threshold
        self.covariance = covariance
        self.strict = strict


class NaiveBayes(PlainClassifier):
    """Naive Bayes: features are independent within each class.

    A data frame's text, categorical and Boolean columns are categorical, and so are those that
    `categorical` lists by name or position. `laplace` is added to each count of their levels. The
    other arguments are described in this module.
    """

    _fixed: ClassVar[dict[str, Any]] = {"pooling": 0.0, "shrinkage": 1.0}

    def __init__(
        self,
        *,
        laplace: float = 1.0,
        categorical: Sequence[str | int] | None = None,
        priors: Priors = None,
        costs: Costs = None,
        threshold: Threshold = None,
        covariance: str = "unbiased",
        strict: bool = False,
    ) -> None:
        self.laplace = laplace
        self.categorical = categorical
        self.priors = priors
        self.costs = costs
        self.threshold = threshold
        self.covariance = covariance
        self.strict = strict

    def _options(self) -> Options:
        listed = () if self.categorical is None else self.categorical
        return replace(
            super()._options(), categorical=[listed] if isinstance(listed, str) else list(listed)
        )


class RDA(PlainClassifier):
    """Regularised discriminant analysis: any point of the square.

    `pooling` runs from 0 (QDA) to 1 (LDA). `shrinkage` is as in `LDA`; the other arguments are
    described in this module. `RDACV` chooses both by cross-validation.
    """

    def __init__(
        self,
        pooling: float = 0.5,
        shrinkage: Shrinkage = None,
        *,
        priors: Priors = None,
        costs: Costs = None,
        threshold: Threshold = None,
        covariance: str = "unbiased",
        strict: bool = False,
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.priors = priors
        self.costs = costs
        self.threshold = threshold
        self.covariance = covariance
        self.strict = strict
