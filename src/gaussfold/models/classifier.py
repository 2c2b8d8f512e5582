"""What every gaussfold classifier can do. Subclasses say only where on the square they stand."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from operator import add
from typing import Any, ClassVar, Self

import numpy as np

from gaussfold.core.array.backend import Array, Host, namespace, on_host, place, to_host
from gaussfold.core.density.posterior import log_probabilities, over_rows, probabilities
from gaussfold.core.fit import parameters
from gaussfold.data import partitions
from gaussfold.data.arguments import code_of, is_count, is_fraction
from gaussfold.data.dataset import NOTHING_TO_SCORE, Dataset, dataset_of, refuse_if_too_large
from gaussfold.data.features import Features, features_like, first_features
from gaussfold.data.partitions import row_wise
from gaussfold.messages import DataError, Notice, Passage, listing, require, warn
from gaussfold.messages.display import as_html, as_text
from gaussfold.models.gaussian import description as summary
from gaussfold.models.gaussian.boundary import Boundary
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.options import Options, Priors, Threshold
from gaussfold.models.gaussian.statistics import Statistics, statistics_of

_OPTION_NAMES = [field.name for field in fields(Options)]


class GaussianClassifier:
    """Bayes' rule on one Gaussian per class.

    X is rows × features: a NumPy, PyTorch, CuPy or Dask array, or a pandas, polars or Dask data
    frame, whose columns are matched by name. NaN marks a missing value.
    """

    _fixed: ClassVar[dict[str, Any]] = {}
    _fitted: Fitted

    def _options(self) -> Options:
        given = {name: getattr(self, name) for name in _OPTION_NAMES if name in vars(self)}
        return Options(**given | self._fixed)

    def _fit_dataset(self, data: Dataset, options: Options, lenient: bool = False) -> Fitted:
        return Fitted(statistics_of(data, options.form)[0], options, lenient=lenient)

    def _adopt(self, fitted: Fitted) -> Self:
        """Solve first, so that an error leaves the estimator as it was."""
        fitted.validate()
        warn(self._holding(fitted).notices_)
        return self

    def _holding(self, fitted: Fitted, unwarned: bool = False) -> Self:
        self._fitted, self._unwarned = fitted, unwarned
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X (n, p) with labels y (n,). Weights are counts: 2 equals a repeated row."""
        options = self._options()
        if partitions.is_partitioned(X):
            parts = partitions.DaskPartitions(X, y, sample_weight)
            return self._fit_parts(parts)
        data = dataset_of(first_features(X, options.categorical), y, sample_weight)
        return self._adopt(self._fit_dataset(data, options))

    def _fit_parts(self, parts: partitions.Partitions) -> Self:
        raise DataError(
            f"{type(self).__name__} needs all rows in memory. Load them, or use a plain model."
        )

    # The fitted state

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]  # see gaussfold.classifiers
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _tally(self) -> Statistics:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted.tally

    @property
    def _solved(self) -> Fitted:
        if self._tally and self._unwarned:
            self._adopt(self._fitted)
        return self._fitted

    @property
    def classes_(self) -> Host:
        """The labels, sorted."""
        return self._tally.classes

    @property
    def n_features_in_(self) -> int:
        return self._tally.schema.n_features

    @property
    def feature_names_in_(self) -> Host:
        if self._tally.schema.names is None:
            raise AttributeError("The model was fitted to columns without names.")
        return np.array(self._tally.schema.names, dtype=object)

    @property
    def priors_(self) -> Array:
        """(K,)."""
        log_prior = self._solved.solution.gaussians.log_prior
        return namespace(log_prior).exp(log_prior)

    @property
    def means_(self) -> Array:
        """(K, p), over the numeric features."""
        return self._tally.moments.mean[:, : len(self._tally.schema.numeric)]

    @property
    def variances_(self) -> Array:
        """(K, p): the diagonal of each class's covariance."""
        values = parameters.variances(self._tally.moments, self._solved.solution)
        return (values + 0 * self._tally.moments.mean)[:, : len(self._tally.schema.numeric)]

    @property
    def covariance_(self) -> Array:
        """After pooling, shrinkage and repairs: (p, p) for LDA, else (K, p, p). Made on request."""
        matrices = self._covariances()
        return namespace(matrices).broadcast_to(matrices, (len(self.classes_), *matrices.shape[1:]))

    def _covariances(self) -> Array:
        moments, p = self._tally.moments, len(self._tally.schema.numeric)
        self._refuse_large_matrices(moments.form.groups(len(self.classes_)))
        return parameters.covariances(moments, self._solved.solution)[:, :p, :p]

    def _refuse_large_matrices(self, number: int) -> None:
        p = self.n_features_in_
        refuse_if_too_large(
            3 * number * p * p, f"Writing out {p:,} × {p:,} matrices", "See variances_."
        )

    @property
    def shrinkage_(self) -> float:
        """The shrinkage in force, whether asked for, chosen by "auto" or applied as a repair."""
        return float(to_host(self._solved.solution.shrinkage)[0])

    @property
    def notices_(self) -> list[Notice]:
        """Each repair that the fit made, and each row that it left out."""
        return self._solved.notices

    @property
    def design_(self) -> Any:
        """The `Design` that the model was saved with, which codes raw tables; else None."""
        return self._tally and self._fitted.design

    # Prediction

    def _features(self, X: Any) -> Features:
        features = features_like(X, self._tally.schema, type(self).__name__)
        if features.categories:
            warn(self._solved.unseen_levels(features))
        return features

    def _per_class(
        self, X: Any, finish: Callable[[Array], Array], densities: bool = False
    ) -> Array:
        return self._solved.scores(self._features(X), finish, densities=densities).mT

    @row_wise
    def predict_proba(self, X: Any) -> Array:
        """Posterior probabilities, (n, K). Missing features are marginalised."""
        return self._per_class(X, probabilities)

    @row_wise
    def predict_log_proba(self, X: Any) -> Array:
        """Log posteriors, (n, K), accurate far beyond where probabilities underflow."""
        return self._per_class(X, log_probabilities)

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes; with more, unnormalised log posteriors."""
        scores = self._per_class(X, lambda scores: scores)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @row_wise
    def predict(self, X: Any, reject: float | None = None) -> Array:
        """The most probable class, or that of least expected cost.

        With `reject`, a row whose `typicality` is below that level in every class gets None.
        """
        features, classes = self._features(X), self.classes_
        costs = self._cost_matrix()
        codes = self._solved.decisions(features, costs)
        if reject is not None:
            require(is_fraction(reject), "reject", "a probability such as 0.001", reject)
            typical = to_host(self.typicality(X)).max(axis=1) >= reject
            return np.where(typical, classes.astype(object)[to_host(codes)], np.array(None))
        if on_host(codes) or classes.dtype.kind not in "biuf":
            return classes.take(to_host(codes))
        return namespace(codes).take(place(classes, codes), codes)

    def _cost_matrix(self) -> Host | None:
        return self._solved.options.cost_matrix(self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label and every feature."""
        fitted, costs = self._solved, self._cost_matrix()

        def count(part: partitions.Inputs, _: int = 0) -> Host:
            data = dataset_of(self._features(part.X), part.y, part.weights, whole=False).screened()
            weights = data.sample.weights
            used = (data.sample.codes >= 0) * (1.0 if weights is None else weights)
            decisions = to_host(fitted.decisions(data.features, costs))
            return np.array([used @ (decisions == data.labels.among(self.classes_)), used.sum()])

        if partitions.is_partitioned(X):
            right, total = partitions.DaskPartitions(X, y, sample_weight).reduce(count, add)
        else:
            right, total = count(partitions.Inputs(X, y, sample_weight))
        if not total:
            raise DataError(NOTHING_TO_SCORE)
        return float(right / total)

    @row_wise
    def log_density(self, X: Any) -> Array:
        """log p(x | class), (n, K), over the features that the model kept and the row has."""
        return self._per_class(X, lambda values: values, densities=True)

    @row_wise
    def mahalanobis(self, X: Any) -> Array:
        """The Mahalanobis distance (not squared) from each row to each class's mean, (n, K)."""
        numbers = self._features(X).numbers
        scorer = self._solved.scorer_for(numbers)
        return over_rows(scorer.distances, scorer.gaussians, numbers).mT ** 0.5

    @row_wise
    def typicality(self, X: Any) -> Array:
        """The probability that a member of each class lies this far out or farther, (n, K).

        Posteriors sum to 1 even for a row that is like no class; these are then all near 0.
        """
        numbers = self._features(X).numbers
        scorer = self._solved.scorer_for(numbers)
        return over_rows(scorer.typicality, scorer.gaussians, numbers).mT

    # Other views of a fitted model

    def with_priors(self, priors: Priors) -> Self:
        """A copy of this fitted model under other priors. No rows are needed."""
        return self._with(priors=priors)

    def with_costs(self, costs: Any = None, threshold: Threshold = None) -> Self:
        """A copy of this fitted model under another decision rule."""
        return self._with(costs=costs, threshold=threshold)

    def _with(self, **changes: Any) -> Self:
        fitted = replace(self._solved, options=replace(self._solved.options, **changes))
        fitted.validate()
        return copy.copy(self)._set_options(**changes)._holding(fitted)

    def _frozen(self) -> Self:
        """A copy that a later `fit` cannot change, for results that are computed later."""
        return copy.copy(self) if self._solved else self

    def _set_options(self, **changes: Any) -> Self:
        for name, value in changes.items():
            setattr(self, name, value)
        return self

    def boundary(self, first: Any = None, second: Any = None) -> Boundary:
        """The log odds of `second` against `first` as coefficients. Two classes need no names."""
        classes, tally = self.classes_, self._tally
        if first is None and second is None and len(classes) == 2:
            first, second = classes.tolist()
        if first is None or second is None:
            raise DataError(
                f"Name two of the classes {listing(classes.tolist())}: boundary(first, second)."
            )
        if tally.categories:
            raise DataError("A model with categorical columns has another boundary at each level.")
        gaussians, p = self._solved.solution.gaussians, len(tally.schema.numeric)
        self._refuse_large_matrices(0 if gaussians.shared else 2)
        codes = (code_of(label, classes, "boundary") for label in (first, second))
        A, a, b = parameters.log_odds(gaussians, *codes)

        def full(values: Array) -> Array:
            return parameters.on_all_columns(values, gaussians, p)[..., :p]

        quadratic = None if A is None else to_host(full(full(A).mT))
        names = tuple(tally.schema.numeric_names())
        return Boundary((first, second), names, quadratic, to_host(full(a)), float(b))

    def sample(self, n: int | Sequence[int], random_state: Any = None) -> tuple[Any, Host]:
        """Draw (X, y): `n` rows in classes chosen by the priors, or `n[k]` rows of each class k.

        X is an array, or a polars frame if the model has categorical columns.
        """
        random, K = np.random.default_rng(random_state), len(self.classes_)
        if is_count(n, least=0):
            codes = random.choice(K, size=n, p=to_host(self.priors_))
        else:
            valid = np.shape(n) == (K,) and all(
                is_count(size, 0) for size in np.asarray(n).tolist()
            )
            require(valid, "n", f"a number of rows, or one for each of the {K} classes", n)
            codes = np.repeat(np.arange(K), n)
        return self._solved.draw(codes, random), self.classes_[codes]

    # Display

    def passages(self) -> list[Passage]:
        """The printed summary, as paragraphs and tables."""
        return [summary.headline(self._solved), *self.notices_, *self.parameter_tables()]

    def parameter_tables(self) -> list[Passage]:
        fitted = self._solved
        tables = summary.parameter_tables(fitted)
        if len(self.classes_) == 2 and fitted.options.form.pooled:
            tables += self.boundary().passages()
        return tables

    def _is_solvable(self) -> bool:
        try:
            return self.__sklearn_is_fitted__() and bool(self._solved)
        except DataError:
            return False

    def __str__(self) -> str:
        return as_text(self.passages()) if self._is_solvable() else repr(self)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not self._is_solvable():
            return dict(super()._repr_mimebundle_(**kwargs))  # type: ignore[misc]
        return {"text/plain": str(self), "text/html": as_html(self.passages())}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        return lambda: self._repr_mimebundle_().get("text/html", "")
