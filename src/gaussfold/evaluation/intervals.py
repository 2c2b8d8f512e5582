"""Confidence intervals for a proportion of rows."""

import math

from scipy.special import ndtri

# Out-of-fold errors are correlated, because the folds share most of their training rows. Near
# chance that about doubles the variance. benchmarks/coverage.py measures the coverage this gives.
CROSS_VALIDATION_INFLATION = 2.2


def wilson(share: float, n: float, level: float) -> tuple[float, float]:
    """Wilson's score interval for a `share` of n independent trials."""
    if not n > 0:
        return math.nan, math.nan
    pull = float(ndtri((1 + level) / 2)) ** 2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0)
