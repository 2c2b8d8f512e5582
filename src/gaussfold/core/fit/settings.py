"""What the core needs to know besides the moments."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from gaussfold.core.array.backend import Host
from gaussfold.core.moments.scatter import Form
from gaussfold.core.names import Names

Shrinkage: TypeAlias = float | Literal["auto"] | None


@dataclass(frozen=True)
class Settings:
    """A point on the square of models, and the conventions in force."""

    pooling: float
    shrinkage: Shrinkage = None
    identity: bool = False  # shrink toward the mean variance, not toward the diagonal
    mle: bool = False
    strict: bool = False
    relative: bool = False  # the weights have no scale of their own
    widens: bool = True  # see `widening`
    rank: int | None = None  # predict from this many canonical axes
    priors: Host | None = None  # None: the class frequencies in the moments
    lenient: bool = False  # one class, or no usable column, gives the priors and not an error
    needs_columns: bool = True
    names: Names = field(default_factory=Names)

    @property
    def form(self) -> Form:
        return Form.at(self.pooling, self.shrinkage)

    @property
    def shrinks(self) -> bool:
        """Whether shrinkage was asked for."""
        return self.shrinkage not in (None, 0)

    @property
    def is_spherical(self) -> bool:
        """Whether every column is sure to get a share of the mean variance."""
        return self.identity and self.shrinks

    @property
    def repairs_few_rows(self) -> bool:
        return not self.strict and self.shrinkage in (None, "auto")

    def on_columns(self, columns: Host) -> "Settings":
        positions = self.names.positions
        positions = columns if positions is None else positions[..., columns]
        return replace(self, names=replace(self.names, positions=positions))
