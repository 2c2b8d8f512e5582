"""What any family of class densities gives, and how that is applied to many rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from gaussfold.core.array.backend import Array, Host, Index, empty, put, slices, zeros
from gaussfold.core.array.threads import each_block
from gaussfold.core.density.likelihood import MANY_CLASSES
from gaussfold.core.moments.sample import rows_per_block


class Density(ABC):
    """Each method takes X and an index of its rows, and gives values (..., classes, rows)."""

    n_classes: int

    @abstractmethod
    def log_densities(self, X: Array, index: Index) -> Array: ...

    @abstractmethod
    def distances(self, X: Array, index: Index) -> Array:
        """Squared, in units of each class's spread."""

    @abstractmethod
    def typicality(self, X: Array, index: Index) -> Array:
        """The chance that a member of each class lies this far out or farther."""

    def log_likelihoods(self, X: Array, index: Index) -> Array:
        """The log densities plus any constant per row, which may be quicker."""
        return self.log_densities(X, index)

    def block_rows(self, X: Array, n_results: int) -> int:
        return rows_per_block(X, False, n_results)


def score_table(X: Array, n_classes: int, blank: Callable[..., Array] = zeros) -> Array:
    """A blank (..., K, n). With many classes, each row's scores lie together in memory."""
    batch, n = X.shape[:-2], X.shape[-2]
    if n_classes > MANY_CLASSES:
        return blank((*batch, n, n_classes), X).mT
    return blank((*batch, n_classes, n), X)


def over_rows(
    compute: Callable[[Array, Index], Array],
    density: Density,
    X: Array,
    out: Array | None = None,
    rows: Host | None = None,
) -> Array:
    """Write `compute` of each block of `rows` (default: all) into the same columns of `out`."""
    n = X.shape[-2] if rows is None else len(rows)
    n_results = density.n_classes if out is None or out.ndim == 1 else out.shape[-2]
    blocks = slices(n, density.block_rows(X, n_results))
    if len(blocks) in (3, 5, 7):  # an odd one out would leave threads idle
        blocks = slices(n, -(-n // (len(blocks) + 1)))
    if out is None:
        out = score_table(X, density.n_classes, empty if rows is None else zeros)

    def work(block: slice) -> None:
        index = block if rows is None else rows[block]
        put(out, index, compute(X, index))

    each_block(work, blocks, X)
    return out
