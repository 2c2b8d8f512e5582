"""The folds that a table would get in memory, worked out from counts over its parts."""

from collections import Counter
from collections.abc import Callable
from operator import add
from typing import Any, TypeAlias, cast

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.moments.sample import rows_by_number
from gaussfold.data.dataset import Dataset, Inputs
from gaussfold.data.labels import Labels, encode, positions_in
from gaussfold.data.partitions import Partitions
from gaussfold.validation.splits import deal, fold_of_groups

Numbering: TypeAlias = Callable[[Dataset, int], Host]


def fold_numbering(
    parts: Partitions, dataset: Callable[[Inputs], Dataset], cv: Any, random_state: Any
) -> tuple[str, Numbering]:
    """The scheme's name, and a function that gives each row of a part its fold."""
    if parts.grouped:
        return _grouped(parts, dataset, cv, random_state)
    return f"stratified {cv}-fold", _stratified(parts, dataset, cv, random_state)


def _stratified(
    parts: Partitions, dataset: Callable[[Inputs], Dataset], k: int, random_state: Any
) -> Numbering:
    """The one thing here that grows with the table: a byte a row, for the shuffled fold numbers."""

    def census(part: Inputs, _: int) -> list[tuple[list[int], list[int]]]:
        sample = dataset(part).sample
        members = rows_by_number(sample.codes, sample.n_classes)
        return [
            ([len(rows) for rows in members], [rows[0] if len(rows) else 0 for rows in members])
        ]

    sizes, firsts = np.array(parts.reduce(census, add)).transpose(1, 0, 2)
    first_part = (sizes > 0).argmax(axis=0)
    order = np.lexsort((firsts[first_part, np.arange(len(first_part))], first_part))
    hands = dict(
        zip(order.tolist(), deal(sizes.sum(axis=0)[order].tolist(), k, random_state), strict=True)
    )
    starts = sizes.cumsum(axis=0) - sizes

    def numbering(data: Dataset, number: int) -> Host:
        numbers = np.full(len(data.sample.codes), -1, hands[0].dtype)
        for code, rows in enumerate(rows_by_number(data.sample.codes, len(hands))):
            numbers[rows] = hands[code][starts[number, code] :][: len(rows)]
        return numbers

    return numbering


def _groups(data: Dataset) -> Labels:
    return cast(Labels, data.groups)


def _grouped(
    parts: Partitions, dataset: Callable[[Inputs], Dataset], cv: Any, random_state: Any
) -> tuple[str, Numbering]:
    def census(part: Inputs, _: int) -> Counter[tuple[Any, int]]:
        data = dataset(part)
        return Counter(
            zip(_groups(data).values().tolist(), data.sample.codes.tolist(), strict=True)
        )

    counts = parts.reduce(census, add)
    groups = encode(np.fromiter((group for group, _ in counts), object))
    codes = np.array([code for _, code in counts])
    sizes = np.zeros((len(groups.classes), codes.max() + 2))  # the last column takes unused rows
    sizes[groups.codes, codes] = list(counts.values())
    name, fold_of = fold_of_groups(sizes[:, :-1], cv, random_state)

    def numbering(data: Dataset, _: int) -> Host:
        found = _groups(data)
        numbers: Host = fold_of[positions_in(groups.classes, found.classes)][found.codes]
        return numbers

    return name, numbering
