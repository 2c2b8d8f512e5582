"""What the models at a fixed point of the square can do besides: grow, merge, or be given."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from gaussfold.data import partitions
from gaussfold.data.dataset import dataset_of
from gaussfold.data.features import features_like, first_features
from gaussfold.data.labels import encode, union
from gaussfold.messages import DataError, require, warn
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.known import known_statistics
from gaussfold.models.gaussian.options import Priors
from gaussfold.models.gaussian.statistics import Statistics, merge_statistics, statistics_of


class PlainClassifier(GaussianClassifier):
    """A fixed point on the square. It depends on its rows only through their moments, which add."""

    def _fit_parts(self, parts: partitions.Partitions) -> Self:
        options = self._options()
        return self._adopt(Fitted(partitions.statistics_of_partitions(parts, options), options))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows, even one. The result is that of fitting all batches at once.

        Classes may first appear in any batch, so `classes` is optional.
        """
        options, earlier = self._options(), self.__sklearn_is_fitted__()
        features = (
            features_like(X, self._counted_tally().schema, type(self).__name__)
            if earlier
            else first_features(X, options.categorical)
        )
        tally = statistics_of(dataset_of(features, y, sample_weight, whole=False), options.form)[0]
        if classes is not None:
            tally = tally.among(union(tally.classes, encode(classes).classes))
        tally = merge_statistics(self._tally, tally) if earlier else tally
        design = self.design_ if earlier else None
        return self._holding(Fitted(tally, options, design=design), unwarned=True)

    def merge(self, other: "PlainClassifier") -> Self:
        """A new model of both models' rows together, under this one's options."""
        require(
            isinstance(other, PlainClassifier),
            "other",
            "a fitted LDA, QDA, NaiveBayes or RDA",
            other,
        )
        ours, theirs = self.design_, other.design_
        design = ours.merged(theirs) if ours and theirs else ours or theirs
        tally = merge_statistics(self._counted_tally(), other._counted_tally())
        fitted = Fitted(tally, self._fitted.options, design=design)
        return copy.copy(self)._holding(fitted, unwarned=True)

    def _counted_tally(self) -> Statistics:
        if self._tally and self._fitted.known:
            raise DataError("A model made from known parameters has no rows to add to. Use fit.")
        return self._tally

    @classmethod
    def from_parameters(
        cls,
        means: Any,
        covariances: Any,
        priors: Priors = None,
        *,
        classes: Any = None,
        feature_names: Sequence[str] | None = None,
        **options: Any,
    ) -> Self:
        """A model of known Gaussians.

        `means` is (K, p). `covariances` is (K, p, p), one (p, p) for all classes, or variances
        (K, p). `priors` default to equal, and `classes` to 0 … K − 1.
        """
        model = cls(**options)
        chosen = model._options()
        tally, shares, notices = known_statistics(
            means, covariances, priors, classes, feature_names, chosen.form
        )
        warn(notices)
        return model._adopt(Fitted(tally, replace(chosen, priors=shares), known=True))
