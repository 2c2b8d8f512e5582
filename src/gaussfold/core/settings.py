"""What the core needs to know besides the moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from gaussfold.core.backend import Array, Host, to_host
from gaussfold.core.moments import Form

Shrinkage: TypeAlias = float | Literal["auto"] | None


@dataclass(frozen=True)
class Names:
    """What messages call the columns and classes."""

    columns: Sequence[str] | None = None
    classes: Sequence[Any] | None = None
    positions: Host | None = None  # (..., p): each column's place in the user's table

    def column(self, position: int) -> str:
        return f"x{position}" if self.columns is None else str(self.columns[position])

    def label(self, code: int) -> Any:
        label = code if self.classes is None else self.classes[code]
        return label.item() if isinstance(label, np.generic) else label

    def flagged(self, mask: Array) -> frozenset[int]:
        """The positions of the columns that are flagged in any member of the batch."""
        mask = to_host(mask)
        positions = np.arange(mask.shape[-1]) if self.positions is None else self.positions
        return frozenset(np.broadcast_to(positions, mask.shape)[mask].tolist())


@dataclass(frozen=True)
class Settings:
    """A point on the square of models, and the conventions in force."""

    pooling: float
    shrinkage: Shrinkage = None
    mle: bool = False
    strict: bool = False
    rank: int | None = None  # predict from this many canonical axes
    priors: Host | None = None  # None: the class frequencies in the moments
    lenient: bool = False  # one class, or no usable column, gives the priors and not an error
    needs_columns: bool = True
    names: Names = Names()

    @property
    def form(self) -> Form:
        return Form.at(self.pooling, self.shrinkage)

    @property
    def shrinks(self) -> bool:
        """Whether shrinkage was asked for."""
        return self.shrinkage not in (None, 0)

    @property
    def repairs_few_rows(self) -> bool:
        return not self.strict and self.shrinkage in (None, "auto")

    def on_columns(self, columns: Host) -> "Settings":
        positions = self.names.positions
        positions = columns if positions is None else positions[..., columns]
        return replace(self, names=replace(self.names, positions=positions))
