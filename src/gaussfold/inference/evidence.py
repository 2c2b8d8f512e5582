"""How much independent evidence a table holds for the classical tests, which assume plain rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.core.moments.accumulate import accumulate
from gaussfold.core.moments.scatter import Form
from gaussfold.data.dataset import Dataset, Inputs
from gaussfold.data.labels import Labels, joined_labels
from gaussfold.data.part_reader import Rows
from gaussfold.data.weights import effective_size
from gaussfold.messages import Notice, mention
from gaussfold.models.gaussian.estimated import EstimatedGaussians


class Evidence(NamedTuple):
    """For each class that has rows."""

    sizes: Host  # how many plain rows would give as precise a mean
    divisors: Host  # of the scatter, for an unbiased covariance
    notices: list[Notice]

    @classmethod
    def of(cls, fit: EstimatedGaussians) -> "Evidence":
        census = fit.census
        weight, squares = census.weight[fit.present], census.profile.squares[fit.present]
        if fit.options.weighting == "counts" and weight.sum() >= census.n_rows:
            return cls(weight, weight - 1, [])
        sizes = effective_size(weight, squares) if census.is_weighted else weight
        message = (
            f"The tests take the weighted rows to be worth {sizes.sum():,.0f} of equal weight. If "
            "the weights are numbers of separate cases, set "
        )
        notice = Notice("effective_size", message + mention.option("weighting") + " to 'counts'.")
        return cls(sizes, weight - squares / weight, [notice] * census.is_weighted)


def withheld(what: str, reason: str) -> Notice:
    return Notice("withheld", f"{what} withheld: {reason}.")


class _Cells(NamedTuple):
    """The rows that share a group and a class."""

    groups: Labels
    codes: Host
    rows: Host
    weight: Host
    sums: Host  # (cells, p), weighted

    @classmethod
    def of(cls, data: Dataset) -> "_Cells":
        assert data.units is not None
        sample, K = data.sample, len(data.classes)
        used = sample.codes >= 0
        keys = data.units.codes[used].astype(np.int64) * K + sample.codes[used]
        distinct, which = np.unique(keys, return_inverse=True)
        numbers = np.full(len(used), -1)
        numbers[used] = which
        by_cell = replace(sample, codes=numbers, n_classes=max(len(distinct), 1))
        found = accumulate(by_cell, Form(pooled=True, diagonal=True)).mapped(to_host)
        columns = (found.rows, found.weight, found.mean * found.weight[:, None])
        groups = Labels(data.units.classes, distinct // K)
        return cls(groups, distinct % K, *(column[: len(distinct)] for column in columns))


def group_means(rows: Rows) -> Inputs | None:
    """A row for each group, with its rows' mean weight; None if a group holds several classes."""
    parts = rows.total(lambda data: [_Cells.of(data)])
    which = np.unique(joined_labels([part.groups for part in parts]).codes, return_inverse=True)[1]
    codes, counts, weights, sums = (
        np.concatenate([part[field] for part in parts]) for field in range(1, 5)
    )
    code, totals = np.zeros(which.max() + 1, np.intp), np.zeros((which.max() + 1, sums.shape[1]))
    code[which] = codes
    if (code[which] != codes).any():
        return None
    np.add.at(totals, which, sums)
    weight = np.bincount(which, weights)
    return Inputs(totals / weight[:, None], code, weight / np.bincount(which, counts))
