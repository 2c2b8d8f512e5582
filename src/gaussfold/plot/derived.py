"""What figures derive from a model: a ranking of its features, refits and canonical scores."""

from dataclasses import replace

import numpy as np

from gaussfold.core.array.backend import Array, Host, to_host
from gaussfold.core.moments.sample import Sample
from gaussfold.core.moments.scatter import Form
from gaussfold.data.dataset import Dataset, Omissions
from gaussfold.data.features import Features, Schema
from gaussfold.data.labels import Labels
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.statistics import statistics_of
from gaussfold.models.stepwise import Stepwise
from gaussfold.plot.drawn_rows import DrawnRows
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.splits import Scheme, read_groups

# At five rows to a feature, the canonical means of two classes of noise are a deviation apart.
_ROWS_TO_A_FEATURE = 5
_FOLDS = 10


def by_separation(model: GaussianClassifier) -> list[int]:
    """The numeric features, with those first whose class means are most deviations apart."""
    means, priors = to_host(model.means_), to_host(model.priors_)
    means = means[priors > 0]
    between = priors[priors > 0] @ (means - priors[priors > 0] @ means) ** 2
    within = priors @ np.nan_to_num(to_host(model.variances_))
    ratio = np.divide(between, within, out=np.zeros_like(within), where=within > 0)
    return list(np.argsort(-ratio, kind="stable").tolist())


def is_wide(fitted: Fitted) -> bool:
    """Whether the features are so many that chance alone would separate the training rows."""
    schema = fitted.tally.schema
    p, n = len(schema.numeric) + len(schema.unused), to_host(fitted.tally.moments.rows).sum()
    return bool(not fitted.known and p > 2 and n < _ROWS_TO_A_FEATURE * p)


def _dataset(rows: DrawnRows, classes: Host) -> Dataset:
    """The numbers of the rows that are in these classes."""
    numbers, n, p = rows.features.numbers, len(rows.codes), len(rows.names)
    codes = np.where(rows.codes < len(classes), rows.codes, -1)
    return Dataset(
        Features(Schema(p, tuple(rows.names)), numbers),
        Labels(classes, codes),
        Sample(numbers, codes, len(classes), rows.weights),
        Omissions(n, 0, 0, np.zeros(p, np.int64)),
        is_screened=True,
    )


def _fit(data: Dataset, like: Fitted) -> Fitted:
    options = replace(like.options, categorical=None, strict=False)
    return Fitted(statistics_of(data, options.form)[0], options, lenient=True)


def refit(rows: DrawnRows, like: Fitted) -> Fitted:
    """A model of these rows' numbers, with another's classes and options, and no warnings."""
    return _fit(_dataset(rows, like.tally.classes), like)


def pooled_counterpart(fitted: Fitted) -> Fitted:
    """The same training rows under a covariance that all classes share."""
    if fitted.options.form.pooled:
        return fitted
    options = replace(fitted.options, pooling=1.0, strict=False)
    tally = fitted.tally.with_moments(lambda moments: moments.reduced(options.form))
    return replace(fitted, tally=tally, options=options, lenient=True)


def used_numbers(fitted: Fitted, features: Features) -> Array:
    """Those of the features that a model kept."""
    schema = fitted.tally.schema
    if features.schema.unused != schema.unused:
        features = features.keeping(schema.numeric)
    return features.numbers


def canonical_of(pooled: Fitted, numbers: Array, rank: int | None = None) -> Host:
    """(n, rank): the scores on the first axes, or on all."""
    return to_host(pooled.canonical_scores(numbers, rank))


def was_fitted_to(fitted: Fitted, rows: DrawnRows) -> bool:
    """Judged by each class's number of rows and its mean."""
    theirs = fitted.tally.moments
    data = _dataset(rows, fitted.tally.classes)
    if not np.array_equal(
        np.bincount(rows.codes[rows.usable], minlength=len(theirs.rows)), to_host(theirs.rows)
    ):
        return False
    ours = statistics_of(data, Form(pooled=True, diagonal=True))[0].moments
    columns = np.isin(rows.features.schema.numeric, fitted.tally.schema.numeric)
    gaps = np.abs(to_host(ours.mean)[:, columns] - to_host(theirs.mean))
    return bool((gaps <= 1e-6 * np.abs(to_host(theirs.mean)).max(axis=0)).all())


def _turned(scores: Host, target: Host, anchors: Host, weights: Host) -> Host:
    """`scores`, moved rigidly so that those of the anchor rows best match their `target`."""
    own, their = (np.average(one[anchors], 0, weights) for one in (scores, target))
    products = (scores[anchors] - own).T * weights @ (target[anchors] - their)
    left, _, right = np.linalg.svd(products, full_matrices=False)
    moved: Host = (scores - own) @ left @ right + their
    return moved


def held_out_canonical(
    model: GaussianClassifier, rows: DrawnRows, result: Evaluation | None
) -> tuple[Host, int]:
    """Each training row's scores on axes that were fitted without it, and the number of folds.

    Axes are defined only up to a rotation, so each fold's are turned to match the model's own on
    the fold's training rows. A row's own label thus has no say in how far out it lands.
    """
    pooled = pooled_counterpart(model._solved)
    data = _dataset(rows, model.classes_)
    target = canonical_of(pooled, used_numbers(pooled, rows.features))
    if result is not None and result.folds is not None:
        scheme = Scheme(result.folds)
    else:
        groups = None if result is None else read_groups(result._groups, len(rows.codes))
        units = rows.usable if groups is None else np.unique(groups.codes[rows.usable])
        scheme = Scheme(min(_FOLDS, len(units)), groups)
    folds = scheme.plan(data.sample.codes, data.labels).spelled_out(rows.codes >= 0)
    scores = np.full_like(target, np.nan)
    for fold in folds:
        training = data.without(fold.test)
        if isinstance(model, Stepwise):
            fitted = pooled_counterpart(model._fit_dataset(training, model._options(), True))
        else:
            fitted = _fit(training, pooled)
        anchors = np.flatnonzero(training.sample.codes >= 0)
        own = canonical_of(fitted, used_numbers(fitted, data.features))
        scores[fold.test] = _turned(own, target, anchors, rows.weights_of(anchors))[fold.test]
    return scores, len(folds)
