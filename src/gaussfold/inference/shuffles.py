"""Permuted labels. The i-th depends only on the seed, never on batch sizes or threads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.data.dataset import Dataset


@dataclass(frozen=True)
class Shuffles:
    """Labels move among usable rows: within groups, or as whole groups if each has one label."""

    codes: Host  # -1 stays where it is
    groups: Host | None
    seed: int
    strata: Host | None = None  # labels also stay within these

    @classmethod
    def of(cls, data: Dataset, seed: int) -> "Shuffles":
        return cls(data.sample.codes, data.groups.codes if data.groups else None, seed)

    @cached_property
    def _rows(self) -> Host:
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def _group_labels(self) -> tuple[Host, Host] | None:
        """Each group's one label and each usable row's group, if no group has two labels."""
        if self.groups is None:
            return None
        codes = self.codes[self._rows]
        _, first, which = np.unique(self.groups[self._rows], return_index=True, return_inverse=True)
        return (codes[first], which) if (codes[first][which] == codes).all() else None

    @property
    def whole_groups(self) -> bool:
        return self._group_labels is not None

    @property
    def description(self) -> str:
        if self.whole_groups:
            return "between whole groups"
        within = [
            name for name, by in (("groups", self.groups), ("folds", self.strata)) if by is not None
        ]
        return f"within {' and '.join(within)}" if within else "over all rows"

    @cached_property
    def _cells(self) -> Host | None:
        keys = [by[self._rows] for by in (self.groups, self.strata) if by is not None]
        return np.unique(np.stack(keys), axis=1, return_inverse=True)[1].ravel() if keys else None

    @property
    def stream_length(self) -> int:
        """How many permutations come from one random stream."""
        return int(np.clip(2**14 // len(self.codes), 1, 64))

    def _stream(self, number: int) -> Host:
        labels, which = self._group_labels or (self.codes[self._rows], None)
        cells = self._cells if which is None else None
        # Sorting random keys that carry the label is several times as fast as shuffling. A cell's
        # number in the top bits keeps its labels within it.
        low, top = (
            int(labels.max()).bit_length(),
            0 if cells is None else int(cells.max()).bit_length(),
        )
        keys = np.random.SFC64([self.seed, number]).random_raw((self.stream_length, len(labels)))
        keys >>= np.uint64(low + top)
        keys <<= np.uint64(low)
        keys |= labels.astype(np.uint64)
        if cells is not None and top:
            keys |= cells.astype(np.uint64) << np.uint64(64 - top)
        keys.sort(axis=1)
        shuffled: Host = (keys & np.uint64(2**low - 1)).astype(self.codes.dtype)
        if which is None and cells is None and len(labels) == len(self.codes):
            return shuffled
        out = np.tile(self.codes, (self.stream_length, 1))
        rows = self._rows if cells is None else self._rows[np.argsort(cells, kind="stable")]
        out[:, rows] = shuffled if which is None else shuffled[:, which]
        return out

    def __getitem__(self, numbers: slice) -> Host:
        """The codes (B, n) of a range of permutations."""
        length = self.stream_length
        first = numbers.start // length
        streams = [
            self._stream(number) for number in range(first, (numbers.stop - 1) // length + 1)
        ]
        return np.concatenate(streams)[
            numbers.start - first * length : numbers.stop - first * length
        ]
