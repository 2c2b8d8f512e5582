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
    """Weights of the rows whose own class is within the margin of the best, with another."""

    weight: float
    shortfall: float  # how many more a fair choice among the best would get right
    variance: float  # of the shortfall


def no_ties() -> Host:
    return np.zeros(len(Ties._fields))


def tie_margin(census: Census, n_units: float) -> float:
    """A generous bound on how far leaving out one row or group moves the log odds."""
    smallest = census.rows[census.rows > 0].min() * n_units / census.n_rows
    return min((census.schema.n_features + 2) ** 2 / float(smallest), 1.0)


def tie_sums(scores: Host, codes: Host, weights: Host | None, margin: float) -> Host:
    """`Ties` as one array, which adds over blocks of rows."""
    near = scores >= scores.max(axis=0) - margin
    rows = np.flatnonzero(near.sum(axis=0) > 1)
    rows = rows[near[codes[rows], rows]]
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    right = codes[rows] == scores[:, rows].argmax(axis=0)
    gain = weights * (1 / near[:, rows].sum(axis=0) - right)
    return np.array([weights.sum(), gain.sum(), gain @ gain])
