"""Student's t densities, whose scale matrices are the covariances of some Gaussians."""

import math
from functools import partial
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, Host, Index
from gaussfold.core.density.gaussian_density import GaussianDensity
from gaussfold.core.density.gaussians import Gaussians
from gaussfold.core.density.tails import f_tail
from gaussfold.core.names import Names


def student_kernel(distances: Host, log_det: Host, p: Any, dof: float) -> Host:
    """The log density in p features, less the terms that depend on p and `dof` alone."""
    values: Host = np.log1p(distances * (1 / dof))
    values *= -(dof + p) / 2
    values -= log_det / 2
    return values


class StudentDensity(GaussianDensity):
    """On the host. Its marginals are t too, with the same degrees of freedom."""

    def __init__(self, gaussians: Gaussians, names: Names, dof: float) -> None:
        super().__init__(gaussians, names)
        self.dof = dof

    def _of_distances(self, formula: Any, X: Array, index: Index) -> Array:
        covariance = self.gaussians.covariance
        log_det, p = covariance.log_det[:, None], covariance.kept.sum()
        return self._complete(
            lambda rows: formula(self._distances(rows), log_det, p), X, index, formula
        )

    def log_likelihoods(self, X: Array, index: Index) -> Array:
        return self._of_distances(partial(student_kernel, dof=self.dof), X, index)

    def log_densities(self, X: Array, index: Index) -> Array:
        from scipy.special import gammaln

        def formula(distances: Host, log_det: Host, p: Any) -> Any:
            constant = gammaln((self.dof + p) / 2) - math.lgamma(self.dof / 2)
            constant -= p / 2 * math.log(self.dof * math.pi)
            return student_kernel(distances, log_det, p, self.dof) + constant

        return np.where(self.empty, -np.inf, self._of_distances(formula, X, index))

    def typicality(self, X: Array, index: Index) -> Array:
        def tail(distances: Host, _: Host, p: Any) -> Host:
            some = np.maximum(p, 1)
            return np.where(
                np.isfinite(distances), f_tail(some, self.dof, distances / some), np.nan
            )

        return np.where(self.empty, 0.0, self._of_distances(tail, X, index))
