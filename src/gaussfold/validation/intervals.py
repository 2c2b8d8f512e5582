"""Confidence intervals for a proportion of rows."""

import math
from statistics import NormalDist

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.data.weights import effective_size
from gaussfold.validation.predictions import TableSums

_FEW = 3


def _inflation(share: float) -> float:
    """How many out-of-fold rows are worth one independent trial, when this share is right.

    The folds share most of their training rows, so their errors are correlated: that about doubles
    the variance near chance, and matters less as errors get rare. The constants are calibrated by
    benchmarks/simulations.py.
    """
    return 1.3 + 0.7 * math.sqrt(min(2 * (1 - share), 1.0))


def wilson(share: float, n: float, level: float) -> tuple[float, float]:
    """Wilson's score interval for a `share` of n independent trials."""
    if not n > 0:
        return math.nan, math.nan
    pull = NormalDist().inv_cdf((1 + level) / 2) ** 2 / n
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return max(min(centre - reach, share), 0.0), min(max(centre + reach, share), 1.0)


def cross_validated(share: float, n: float, level: float) -> tuple[float, float]:
    """Wilson's interval for a `share` of n out-of-fold rows, on their effective number."""
    n /= _inflation(share)
    low, high = wilson(share, n, level)

    def least(count: float) -> float:
        from scipy.special import betaincinv

        return float(betaincinv(count, n - count + 1, (1 - level) / 2))

    # With only a few errors, or a few hits, Wilson's bound is too far from 0: take the exact one.
    if 0 < n * share <= _FEW:
        low = min(low, least(n * share))
    if 0 < n * (1 - share) <= _FEW:
        high = max(high, 1 - least(n * (1 - share)))
    return low, high


def independent_rows(
    sums: TableSums, classes: Host, code: int | None, counts: bool, level: float
) -> float:
    """What the rows of `classes` are worth as independent trials.

    A trial is whether the row's class is right or, with `code`, whether it is rightly in that one.
    Only weights that are declared as `counts` add evidence.
    """
    total, cells = float(sums.confusion[classes].sum()), sums.cells
    if not total:
        return 0.0
    n: float = (
        total * max(sums.n / sums.confusion.sum(), 1.0)
        if counts
        else float(effective_size(np.asarray(total), sums.squares[classes].sum()))
    )
    if cells is None:
        return float(n)
    some = classes[cells.true]
    true, decided, groups = cells.true[some], cells.predicted[some], cells.groups.codes[some]
    right = true == decided if code is None else (true == code) == (decided == code)
    return grouped_trials(right, cells.weights[some], groups, n, level)


def grouped_trials(right: Host, weights: Host, groups: Host, n: float, level: float) -> float:
    """What n trials are worth if those of a group go together, by the spread between groups."""
    weights = weights / weights.sum()
    share, sizes = weights @ right, np.bincount(groups, weights)
    G, alike = np.count_nonzero(sizes), 1 / (sizes @ sizes)  # the worth of groups of equal rows
    if G < 2 or right.all() or not right.any():  # the rows cannot show how alike they are
        return min(n, float(alike))
    surplus = np.bincount(groups, weights * (right - share))
    variance = max((surplus @ surplus) * G / (G - 1), share * (1 - share) / n)
    # Few groups estimate that spread poorly (Korn and Graubard, 1998).
    from scipy.special import stdtrit

    allowance = (
        NormalDist().inv_cdf((1 + level) / 2) / stdtrit(max(alike - 1, 1), (1 + level) / 2)
    ) ** 2
    return min(n, float(max(share * (1 - share) / variance * allowance, alike)))
