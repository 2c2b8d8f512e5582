"""A tally that stands for given Gaussians, so that they take the same path as fitted ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.moments.moments import Moments
from gaussfold.core.moments.scatter import Form, MatrixScatter
from gaussfold.data.dataset import Omissions
from gaussfold.data.features import Schema
from gaussfold.data.labels import encode
from gaussfold.messages import DataError, Notice, mention, require
from gaussfold.models.gaussian.options import Priors, prior_vector
from gaussfold.models.gaussian.statistics import Statistics

_ROWS = 2.0**70  # so many that the two divisors agree and no rule for few rows applies


def _matrices(covariances: Any, K: int, p: int, diagonal: bool) -> Host:
    given = np.asarray(covariances, dtype=float)
    # With as many classes as features, a square array is read in the model's own form.
    if given.shape == (p,) or (given.shape == (K, p) and (diagonal or p != K)):
        given = given[..., None] * np.eye(p)
    if given.shape not in ((p, p), (K, p, p)):
        raise DataError(
            f"covariances must have shape ({p}, {p}) or ({K}, {p}, {p}), or ({K}, {p}) for "
            f"variances, not {given.shape}."
        )
    return np.broadcast_to(given, (K, p, p))


def _is_covariance(matrix: Host) -> bool:
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return False
    scale = np.sqrt(matrix.diagonal())
    unit = matrix / scale / scale[:, None]
    return bool(np.allclose(unit, unit.T) and np.linalg.eigvalsh(unit)[0] > 1e-12)


def known_statistics(
    means: Any,
    covariances: Any,
    priors: Priors,
    classes: Any,
    feature_names: Sequence[str] | None,
    form: Form,
) -> tuple[Statistics, Host, list[Notice]]:
    """The tally, the priors in the order of its sorted classes, and what the form had to drop."""
    mean = np.array(means, dtype=float)
    mean = mean[:, None] if mean.ndim == 1 else mean
    valid = mean.ndim == 2 and len(mean) > 1 and mean.size > 0 and bool(np.isfinite(mean).all())
    require(valid, "means", "finite numbers, a row for each of two or more classes", means)
    K, p = mean.shape
    if classes is None:
        classes = list(priors) if isinstance(priors, dict) else range(K)
    labels = encode(list(classes))
    require(
        len(labels.codes) == len(labels.classes) == K, "classes", f"{K} different labels", classes
    )
    names = None if feature_names is None else tuple(map(str, feature_names))
    require(
        names is None or len(set(names)) == len(names) == p,
        "feature_names",
        f"{p} different names",
        names,
    )
    share = prior_vector("equal" if priors is None else priors, labels.values())
    assert share is not None

    one_feature = p == 1 and np.ndim(covariances) < 2
    matrices = _matrices(
        np.reshape(covariances, (-1, 1)) if one_feature else covariances, K, p, form.diagonal
    )
    for label, matrix in zip(labels.values().tolist(), matrices, strict=True):
        if not _is_covariance(matrix):
            raise DataError(
                "The covariance of class "
                + mention.classes([label])
                + " must be symmetric and positive definite."
            )
    notices = []
    if form.pooled and (matrices != matrices[0]).any():
        notices.append(
            Notice("pooled", "The covariances differ: this model averages them by prior.")
        )
    if form.diagonal and np.triu(matrices, 1).any():
        notices.append(Notice("diagonal", "This model keeps only the diagonal of each covariance."))

    order = np.argsort(labels.codes)
    weight = _ROWS * np.maximum(share[order], 1e-9)
    scatter = matrices[order] * weight[:, None, None]
    moments = Moments(
        Form(False, False),
        np.ones(K),
        weight,
        mean[order],
        np.zeros_like(mean),
        MatrixScatter(scatter),
        np.zeros(p),
    )
    omissions = Omissions(0, 0, 0, np.zeros(p, np.int64))
    return (
        Statistics(Schema(p, names), labels.classes, moments.reduced(form), (), omissions),
        share[order],
        notices,
    )
