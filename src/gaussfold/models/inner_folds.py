"""What the models that learn from their own held-out rows share."""

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.crossval.k_fold import Fold
from gaussfold.core.density.ranks import N_LEVELS, DistanceRanks
from gaussfold.data.dataset import Dataset
from gaussfold.fitted.record import SavedRecord, checked_counts, expect
from gaussfold.messages import DataError
from gaussfold.validation.splits import Scheme


def inner_folds(data: Dataset, most: int) -> list[Fold]:
    """Seeded folds that test each usable row once, and keep groups and copies together."""
    codes = data.sample.codes
    usable = codes >= 0
    units = usable.sum() if data.units is None else len(np.unique(data.units.codes[usable]))
    if units < 2:
        raise DataError(
            "This model holds out some of its training rows, and those are all of one group. "
            "Add groups, or use a plain model such as LDA."
        )
    folds = Scheme(int(min(most, units))).plan(data).spelled_out(usable)
    return [Fold(fold.test[usable[fold.test]]) for fold in folds]


def ranks_arrays(ranks: DistanceRanks, owner: str) -> dict[str, Host]:
    return {f"{owner}_ranks": np.array([ranks.distances, ranks.tails])}


def restored_ranks(saved: SavedRecord, owner: str) -> DistanceRanks:
    shape = 2, len(saved.census.classes), N_LEVELS
    distances, tails = checked_counts(saved.array, f"{owner}_ranks", *shape)
    in_order = (np.diff(distances) >= 0).all() and (np.diff(tails) <= 0).all()
    expect(in_order and (tails <= 1).all(), "invalid ranks")
    return DistanceRanks(distances, tails)
