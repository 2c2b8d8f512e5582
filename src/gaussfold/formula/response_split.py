"""Turning a numeric response into classes."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gaussfold.messages import DataError, Notice, counted

SplitRule = str | float | Sequence[float]

_GROUPS = {"median": 2, "tertiles": 3, "terciles": 3, "quartiles": 4, "quintiles": 5, "deciles": 10}
_BLOCK_BYTES = 8 << 20
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Split:
    """A row's class is the number of cuts that it lies above. `ties` counts the rows on each."""

    rule: str
    cuts: tuple[float, ...]
    ties: tuple[int, ...]

    def classes_of(self, values: pl.Series) -> pl.Series:
        values = values.fill_nan(None)
        above = [(values > cut).cast(pl.Int64) for cut in self.cuts]
        return sum(above[1:], above[0])

    def described(self, with_ties: bool = True) -> str:
        cuts = ", ".join(f"{cut:.8g}" for cut in self.cuts)
        classes = "1 above, else 0" if len(self.cuts) == 1 else f"classes 0 to {len(self.cuts)}"
        ties = f"; {counted(sum(self.ties), 'row')} on a cut" if with_ties else ""
        return f"split at {self.rule} {cuts} ({classes}{ties})"

    def notices(self, column: str) -> list[Notice]:
        # One row on the cut is no tie: the median of an odd number of rows is one of them.
        return [
            Notice(
                "split_ties",
                f"{counted(ties, 'row')} have {column!r} exactly on the cut {cut:.8g}, and went "
                "to the lower class; give a cut point to place them otherwise.",
                columns=(column,),
            )
            for cut, ties in zip(self.cuts, self.ties, strict=True)
            if ties > 1
        ]


def learn_split(rule: SplitRule, column: str, batches: Iterable[pl.Series]) -> Split:
    """Find the cuts exactly, in one pass and bounded memory: a long column spills to disk."""
    name, points, are_quantiles = _parse(rule)
    with tempfile.SpooledTemporaryFile(max_size=4 * _BLOCK_BYTES) as store:
        for values in batches:
            if values.is_infinite().any():
                raise DataError(f"Column {column!r} holds infinity; leave those rows out.")
            store.write(values.drop_nulls().drop_nans().to_numpy().tobytes())
        if not (total := store.tell() // 8):
            raise DataError(f"Column {column!r} has no values to split.")
        cuts = [_quantile(store, total, q) for q in points] if are_quantiles else points
        ties = [sum(int((block == cut).sum()) for block in _blocks(store)) for cut in cuts]
        above = [sum(int((block > cut).sum()) for block in _blocks(store)) for cut in cuts]
    split = Split(name, tuple(cuts), tuple(ties))
    if len({total, *above, 0}) < len(cuts) + 2:
        raise DataError(
            f"A class is left empty when {column!r} is {split.described()}; "
            "give a cut point that has values on both sides."
        )
    return split


def _parse(rule: SplitRule) -> tuple[str, list[float], bool]:
    """The rule's name, its numbers, and whether they are quantiles."""
    text = str(rule).strip().lower()
    if text in _GROUPS:
        return f"the {text}", [k / _GROUPS[text] for k in range(1, _GROUPS[text])], True
    parts = text.removeprefix("at ").split(",") if isinstance(rule, str | Real) else rule
    try:
        texts = [str(part).strip() for part in parts]  # type: ignore[union-attr]
        points = sorted(float(t[:-1]) / 100 if t.endswith("%") else float(t) for t in texts)
    except (TypeError, ValueError):
        points = []
    single = isinstance(rule, str | Real) and len(points) == 1
    are_cuts = (single or text.startswith("at ")) and "%" not in text
    # '0,5' is a cut point with a decimal comma, or a slip; it is not the quantiles 0 and 5.
    if not points or not all(math.isfinite(p) if are_cuts else 0 < p < 1 for p in points):
        raise DataError(
            "The split must be 'median', 'tertiles', 'quartiles', quantiles such as '25%,75%', "
            f"or cut points such as '2.5' or 'at 10,20'; got {rule!r}."
        )
    if are_cuts:
        return "the value" + "s" * (len(points) > 1), points, False
    shares = ", ".join(f"{100 * point:g}%" for point in points)
    return f"the {shares} quantile" + "s" * (len(points) > 1), points, True


def _blocks(store: IO[bytes]) -> Iterator[NDArray[np.float64]]:
    store.seek(0)
    while data := store.read(_BLOCK_BYTES):
        yield np.frombuffer(data, np.float64)


def _quantile(store: IO[bytes], total: int, share: float) -> float:
    """R's and NumPy's default quantile."""
    position = round(share * (total - 1), 7)  # Or 1/3 of 9 could land just beside a row.
    rank = math.floor(position)
    low = _ranked(store, rank)
    if position == rank:
        return low
    high, weight = _ranked(store, rank + 1), share * (total - 1) - rank
    return low if low == high else (1 - weight) * low + weight * high


def _ranked(store: IO[bytes], rank: int) -> float:
    """The value at a rank, fixed 16 bits at a time by counting (radix selection)."""
    prefix = 0
    for shift in (48, 32, 16, 0):
        counts = np.zeros(1 << 16, np.int64)
        for block in _blocks(store):
            bits = block.view(np.uint64)
            # Flipped like this, the bit patterns sort as the numbers do.
            keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
            digits = keys[keys >> np.uint64(16) == prefix] & np.uint64(0xFFFF)
            counts += np.bincount(digits.astype(np.intp), minlength=1 << 16)
        digit = int(np.searchsorted(np.cumsum(counts), rank, side="right"))
        rank, prefix = rank - int(counts[:digit].sum()), prefix << 16 | digit
    key = np.uint64(prefix)
    return float((key ^ _SIGN if key >= _SIGN else ~key).view(np.float64))
