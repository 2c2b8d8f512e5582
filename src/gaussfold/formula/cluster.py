"""A dataset's parts on a Dask cluster, whose workers read their own pieces of the files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, TypeVar

from gaussfold.data.dask_collections import reduce_delayed
from gaussfold.data.dataset import Inputs
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.formula.streaming import BatchPartitions, Roles
from gaussfold.messages import DataError, Notice

T = TypeVar("T")
_Outcome = tuple[list[T], list[Notice]]  # No value if the piece has no kept row, else one.


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send Dask's work to the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise DataError(
            'A cluster needs Dask; in a clone of gaussfold, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {address} ({error}); give an address such as "
            "tcp://host:8786."
        ) from None
    with client:
        if not client.nthreads():
            raise DataError(f"The scheduler at {address} has no workers; start some first.")
        yield


class ClusterPartitions(BatchPartitions):
    """Each task works through one file, or one slice of a Parquet file, in batches."""

    def __init__(self, dataset: ModelFrame, roles: Roles) -> None:
        super().__init__(dataset, roles)
        # Rows and batches are numbered through all pieces, so the pieces are counted first.
        pieces = dataset.pieces()
        counts = reduce_delayed(_opaque(pieces), lambda piece, _: [piece.count()], list.__add__)
        read = kept = batches = 0
        numbered = []
        for piece, (its_rows, its_kept, its_batches) in zip(pieces, counts, strict=True):
            piece.first_row = read + 1
            numbered.append((piece, batches))
            read, kept, batches = read + its_rows, kept + its_kept, batches + its_batches
        dataset.finish_pass(read, kept)
        self._pieces = _opaque(numbered)

    def reduce(self, work: Callable[[Inputs, int], T], merge: Callable[[T, T], T]) -> T:
        roles = self.roles

        def join(a: _Outcome[T], b: _Outcome[T]) -> _Outcome[T]:
            values = a[0] + b[0]
            return [reduce(merge, values)] if values else [], list(dict.fromkeys(a[1] + b[1]))

        def work_through(numbered: tuple[ModelFrame, int], _: int) -> _Outcome[T]:
            piece, first = numbered
            outcome: _Outcome[T] = ([], [])
            for _batch, value in roles.each_part(piece, work, first):
                outcome = join(outcome, ([value], []))
            return outcome[0], piece.notices

        values, notices = reduce_delayed(self._pieces, work_through, join)
        for notice in notices:
            self.dataset.note(notice)
        return values[0]


def _opaque(values: list[Any]) -> list[Any]:
    from dask import delayed

    return [delayed(value, traverse=False) for value in values]
