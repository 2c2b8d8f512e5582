"""The columns that commands write for each row."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from gaussfold.core.array.backend import Host
from gaussfold.messages import DataError, listing


def label_column(name: str, classes: Host, codes: Host) -> pl.Series:
    """The class of each code, and nothing for -1."""
    labels = classes.tolist()
    plain = {type(one) for one in labels} in ({int}, {float}, {bool})
    column = pl.Series(name, labels if plain else list(map(str, labels)))
    return column.append(column.clear(1)).gather(np.where(codes < 0, len(labels), codes))


def class_columns(prefix: str, classes: Host, values: Host) -> list[pl.Series]:
    """From (K, n) values."""
    pairs = zip(classes.tolist(), values, strict=True)
    return [pl.Series(f"{prefix}_{label}", row, nan_to_null=True) for label, row in pairs]


def side_by_side(columns: Iterable[pl.Series]) -> pl.DataFrame:
    columns = list(columns)
    if twice := [name for name, n in Counter(c.name for c in columns).items() if n > 1]:
        raise DataError(f"The output would have two columns named {listing(twice)}; rename one.")
    return pl.DataFrame(columns)
