"""From flags to rows: held in memory, read in batches, or read by a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from gaussfold.cli.flags import Reading, RowFlags, Scale
from gaussfold.cli.terminal import tell
from gaussfold.cli.wording import TRAINING_ROW_WORDS
from gaussfold.data.dataset import Inputs
from gaussfold.data.memory import refuse_if_too_large
from gaussfold.data.partitions import Partitions
from gaussfold.formula.batch import Batch
from gaussfold.formula.cluster import ClusterPartitions, connected
from gaussfold.formula.design import Design
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.formula.streaming import BatchPartitions, Roles, naming_rows, row_in_table
from gaussfold.messages import DataError, counted
from gaussfold.tables.output import PathLike, check_output
from gaussfold.tables.reader import TableReader
from gaussfold.tables.reading import open_table
from gaussfold.validation.engine import Learner


def table_from(
    path: str, flags: Reading, design: Design | None = None, labelled: bool = True
) -> TableReader:
    """A saved model's `design` adds the options that its training file was read with."""
    options = {field.name: getattr(flags, field.name) for field in fields(Reading)}
    options = {name: given for name, given in options.items() if given is not None}
    return open_table(path, **(design.reader_options(options, labelled) if design else options))


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[PathLike]) -> None:
    paths = [path for path in outputs if path is not None]
    for path in paths:
        if path == "-":
            raise DataError("Standard output is taken by the results; give the output a file name.")
        check_output(path, inputs)
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise DataError(f"Two outputs are both {paths[-1]}; give each its own name.")


def design_heading(design: Design, with_ties: bool = True) -> list[str]:
    lines = [f"Formula: {design.formula}"]
    if design.split is not None:
        lines.append(f"Classes: {design.response} is {design.split.described(with_ties)}.")
    return lines


def design_record(design: Design) -> dict[str, Any]:
    return {"formula": design.formula, "split": design.split and vars(design.split)}


class Source:
    """A table's kept rows, with their features, labels, weights and groups.

    `needs_all_rows` names a step that cannot work in batches, if there is one.
    """

    def __init__(
        self,
        table: TableReader,
        formula: str | Design,
        flags: RowFlags,
        *,
        groups: str | None = None,
        ids: Sequence[str] | None = None,
        keep_categories: bool = False,
        needs_all_rows: str | None = None,
    ) -> None:
        scale = flags if isinstance(flags, Scale) else Scale()
        self.where, self._scheduler = flags.where, scale.scheduler
        if scale.scheduler is not None and scale.stream is False:
            raise DataError("--scheduler and --in-memory contradict each other; give one.")
        stream = True if scale.scheduler is not None else scale.stream
        if stream and needs_all_rows:
            flag = "--stream" if scale.scheduler is None else "--scheduler"
            raise DataError(f"{needs_all_rows} needs all rows in memory; leave out {flag}.")
        self.roles = Roles(*(name and table.names.find(name) for name in (flags.weights, groups)))
        self.dataset = ModelFrame(
            table,
            formula,
            where=flags.where,
            split=flags.split,
            extras=self.roles.columns,
            carry=ids or (),
            keep_categories=keep_categories,
            in_memory=None if stream is None else not stream,
        )
        self.design = self.dataset.design
        if TRAINING_ROW_WORDS.get() is None:
            TRAINING_ROW_WORDS.set(partial(row_in_table, cache(self._row_at), table.name))
        self.streamed = not (self.dataset.in_memory or needs_all_rows)
        if needs_all_rows and not self.dataset.in_memory:
            self._announce_loading(needs_all_rows)

    def _announce_loading(self, step: str) -> None:
        dataset = self.dataset
        share = (dataset.rows_kept or 1) / (dataset.rows_read or 1)
        size = dataset.estimated_bytes * share
        refuse_if_too_large(size / 8, f"{step} needs all rows in memory, which", "Use --where.")
        tell(f"{step} needs all rows in memory: reading about {size / 1e9:.2g} GB.")

    @cached_property
    def batch(self) -> Batch:
        """All the kept rows."""
        return self.dataset.read()

    @contextmanager
    def whole(self, keep_categories: bool | None = None) -> Iterator[Inputs]:
        """All the kept rows, within a block whose errors name the table's own rows.

        `keep_categories` overrides the design: categories as they are, or as dummies.
        """
        with naming_rows(self.batch.rows.item, self.dataset.table.name):
            rows = self.roles.part(self.batch)
            if keep_categories is not None:
                rows = replace(rows, X=self.recoded(keep_categories))
            yield rows

    def lent_to(self, model: Learner) -> AbstractContextManager[Inputs]:
        """With categories as they are for a model that takes them, and else as dummies."""
        return self.whole(keep_categories=model.options().categorical is not None)

    def recoded(self, keep_categories: bool) -> pl.DataFrame:
        design = replace(self.design, keep_categories=keep_categories)
        if design.feature_names == self.design.feature_names:
            return self.batch.features
        return ModelFrame(self.dataset.table, design, where=self.where).read().features

    @contextmanager
    def parts(self) -> Iterator[BatchPartitions]:
        with naming_rows(self._row_at, self.dataset.table.name):
            if self._scheduler is None:
                yield BatchPartitions(self.dataset, self.roles)
            else:
                with connected(self._scheduler):
                    yield ClusterPartitions(self.dataset, self.roles)

    @contextmanager
    def table(self) -> Iterator[Inputs | Partitions]:
        with self.parts() if self.streamed else self.whole() as table:
            yield table

    def _row_at(self, index: int) -> int:
        """The table's own number for one of the kept rows, by reading up to it."""
        numbers = chain.from_iterable(batch.rows for batch in self.dataset.batches())
        return int(next(islice(numbers, index, None)))

    def heading(self, title: str = "Data") -> list[str]:
        dataset, roles = self.dataset, self.roles
        facts = [f"{dataset.rows_read:,} read{' in batches' * self.streamed}"]
        if self.where is not None:
            facts.append(f"{counted(dataset.rows_kept or 0, 'meets', 'meet')} {self.where}")
        facts += [f"weighted by {roles.weights}"] * (roles.weights is not None)
        facts += [f"grouped by {roles.groups}"] * (roles.groups is not None)
        return [f"{title}: {dataset.table.description}.", f"Rows: {'; '.join(facts)}."]

    def record(self) -> dict[str, Any]:
        dataset = self.dataset
        return {
            "file": dataset.table.name,
            "found": dataset.table.findings(),
            "where": self.where,
            "rows_read": dataset.rows_read,
            "rows_kept": dataset.rows_kept,
            "streamed": self.streamed,
            **vars(self.roles),
        }
