"""A dataset's batches as the parts that models are fitted and scored on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from gaussfold.data.dataset import Inputs
from gaussfold.data.partitions import Partitions
from gaussfold.formula.batch import Batch
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.messages import DataError
from gaussfold.messages.message import Mention
from gaussfold.messages.progress import Progress
from gaussfold.tables.columns import as_numbers

T = TypeVar("T")


def row_in_table(row_at: Callable[[int], int], table: str, one: Mention) -> str | None:
    if one.subject != "row":
        return None
    return f"{'Row' if one.phrase else 'row'} {row_at(one.value):,} of {table}"


@contextmanager
def naming_rows(row_at: Callable[[int], int], table: str) -> Iterator[None]:
    """Turn the indices in an estimator's errors into the table's own row numbers."""
    try:
        yield
    except DataError as error:
        raise DataError(error.message.reworded(partial(row_in_table, row_at, table))) from None


@dataclass(frozen=True)
class Roles:
    """Which of a dataset's extra columns hold the weights and the groups."""

    weights: str | None = None
    groups: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.weights, self.groups) if name is not None]

    def part(self, batch: Batch) -> Inputs:
        weights = groups = None
        if self.weights is not None:
            weights = as_numbers(batch.extras[self.weights], batch.rows).to_numpy()
        if self.groups is not None:
            groups = batch.extras[self.groups]
        return Inputs(batch.features, batch.labels, weights, groups)

    def each_part(
        self, dataset: ModelFrame, work: Callable[[Inputs, int], T], first: int = 0
    ) -> Iterator[tuple[Batch, T]]:
        """One pass: each batch with what `work` makes of it and its number."""
        for number, batch in enumerate(dataset.batches(), first):
            with naming_rows(batch.rows.item, dataset.table.name):
                value = work(self.part(batch), number)
            yield batch, value


class BatchPartitions(Partitions):
    """The batches one after another, on this computer."""

    def __init__(self, dataset: ModelFrame, roles: Roles) -> None:
        self.dataset, self.roles, self.grouped = dataset, roles, roles.groups is not None
        self._passes = 0

    def reduce(self, work: Callable[[Inputs, int], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, (value for _, value in self.lazily(work)))

    def lazily(
        self, work: Callable[[Inputs, int], T], like: Any = None
    ) -> Iterator[tuple[Batch, T]]:
        """Each batch beside its result."""
        self._passes += 1
        total = self.dataset.rows_read or self.dataset.table.estimated_rows
        with Progress(f"Pass {self._passes} over the rows", total) as bar:
            for batch, value in self.roles.each_part(self.dataset, work):
                bar.advance(batch.rows[-1] - bar.done)
                yield batch, value
