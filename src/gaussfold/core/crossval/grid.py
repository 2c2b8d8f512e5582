"""Out-of-fold scores at every point of a grid on the square, sharing work between the points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gaussfold.core.array.backend import Array, Host
from gaussfold.core.crossval.k_fold import Fold, score_tests
from gaussfold.core.fit.settings import Settings
from gaussfold.core.fit.solve import solve
from gaussfold.core.moments.moments import Moments
from gaussfold.core.moments.sample import Sample
from gaussfold.messages import DataError


def score_grid(
    sample: Sample,
    folds: Sequence[Fold],
    moments: Moments,
    settings: Settings,
    poolings: Host,
    shrinkages: Host,
    out: Array,
) -> Host:
    """Write into `out`, (poolings, shrinkages, K, n). Return which points the rows allow."""
    possible = np.ones((len(poolings), len(shrinkages)), bool)
    for i, j in np.ndindex(possible.shape):
        point = replace(settings, pooling=float(poolings[i]), shrinkage=float(shrinkages[j]))
        try:
            solution = solve(moments.reduced(point.form), point)
        except DataError:
            possible[i, j] = False
            continue
        score_tests(solution.gaussians, sample, folds, point.names, out[i, j, ...])
    return possible
