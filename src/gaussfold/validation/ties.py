"""Errors that come only from leaving a row out.

Where classes all but tie, as they do at each level of a discrete feature that says little, taking
a row out of its class tips the balance against that class. Every such row is then wrong, although
the model of all rows gets a fair share of them right.
"""

from typing import NamedTuple

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.fitted.census import Census


class Ties(NamedTuple):
    """Weights for each class, of rows whose best classes are within the margin of each other."""

    won: Host  # its rows that were right
    lost: Host  # its rows that were wrong, with their class among the best
    taken: Host  # other rows that were given to it
    spared: Host  # other rows that were not, with it among the best
    shortfall: Host  # its rows that a fair choice among the best would get right, less `won`
    variance: Host  # of the shortfall


def no_ties(K: int) -> Host:
    return np.zeros((len(Ties._fields), K))


def tie_margin(census: Census, n_units: float) -> float:
    """A generous bound on how far leaving out one row or group moves the log odds."""
    smallest = census.rows[census.rows > 0].min() * n_units / census.n_rows
    return min((census.schema.n_features + 2) ** 2 / float(smallest), 1.0)


def tie_sums(scores: Host, codes: Host, weights: Host | None, margin: float) -> Host:
    """`Ties` as one array, which adds over blocks of rows."""
    K, near = len(scores), scores >= scores.max(axis=0) - margin
    sizes = near.sum(axis=0)
    if not len(rows := np.flatnonzero(sizes > 1)):
        return no_ties(K)
    near, true, chosen = near[:, rows], codes[rows], scores[:, rows].argmax(axis=0)
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    right, among = true == chosen, near[true, np.arange(len(rows))]
    gain = weights * (among / sizes[rows] - right)
    won, lost, shortfall, variance = (
        np.bincount(true, values, K)
        for values in (weights * right, weights * (among & ~right), gain, gain**2)
    )
    taken = np.bincount(chosen, weights * ~right, K)
    return np.array([won, lost, taken, near @ weights - won - lost - taken, shortfall, variance])
