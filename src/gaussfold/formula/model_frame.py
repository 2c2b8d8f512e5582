"""A table, a formula and a choice of rows, as batches of features and labels."""

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from gaussfold.data.arguments import Frame
from gaussfold.docstrings import documented
from gaussfold.formula.batch import Batch
from gaussfold.formula.design import Design
from gaussfold.formula.parser import parse_formula
from gaussfold.formula.response_split import SplitRule
from gaussfold.formula.survey import Survey
from gaussfold.messages import DataError, Notice, warn
from gaussfold.tables.columns import row_numbers
from gaussfold.tables.nines import NinesCheck
from gaussfold.tables.output import PathLike
from gaussfold.tables.reader import FrameReader, TableReader, is_new, stacked
from gaussfold.tables.reading import open_table
from gaussfold.tables.where import Where

MEMORY_BYTES = 256 << 20
_BATCH_CELLS = 8_000_000


class ModelFrame:
    """Everything between a table and a model, in memory or streamed by the same code.

    Args:
        table: from `open_table`.
        formula: text to learn a design from, or the design of a fitted model.
        where: an SQL condition on the rows.
        split: how to make classes of a numeric response, when learning a design.
        extras: columns such as groups and weights, which batches bring along with their types.
        carry: columns such as ids, which batches bring along exactly as written.
            Neither these nor the extras are part of `.`.
        labelled: False to ignore the response, which a table to predict need not have.
        keep_categories: leave categorical main effects as Enum columns, for naive Bayes.
        in_memory: whether to parse the table once and hold it. By default, if it is small.

    Attributes:
        rows_read, rows_kept: counts before and after `where`; None until a pass has finished.
        estimated_bytes: a cheap guess at the memory that all the columns in use would take.
        in_memory: whether the rows are held, so that `read` costs little.
        first_row: the number of the first row, which is above 1 in a later piece of a table.
    """

    def __init__(
        self,
        table: TableReader,
        formula: str | Design,
        *,
        where: str | None = None,
        split: SplitRule | None = None,
        extras: Sequence[str] = (),
        carry: Sequence[str] = (),
        labelled: bool = True,
        keep_categories: bool = False,
        in_memory: bool | None = None,
    ) -> None:
        find = table.names.find
        self.table = table
        self.extras = list(dict.fromkeys(map(find, extras)))
        self.carry = list(dict.fromkeys(map(find, carry)))
        self.rows_read: int | None = None
        self.rows_kept: int | None = None
        self._where = None if where is None else Where(where, table.names)
        self._labelled = labelled
        self._notices: list[Notice] = []
        self.estimated_bytes = 0
        self.in_memory = False
        self._source = table
        self._held_carry: pl.DataFrame | None = None
        self._is_piece = self._has_passed = False
        self.first_row = 1

        if isinstance(formula, Design):
            if split is not None:
                raise DataError("A design keeps the split that it learned; do not give another.")
            self.design = formula
            self._hold(self._columns_in_use(), in_memory)
        else:
            parsed = parse_formula(formula, table.names, [*self.extras, *self.carry])
            used = [name for term in parsed.terms for factor in term for name in factor.columns]
            self._hold([parsed.response, *used, *self.extras], in_memory)
            survey = Survey(self._source, parsed, self._kept)
            self.design = survey.design(formula, split, keep_categories)
            self._notices += survey.notices
        if table.options:
            self.design = replace(self.design, reading=self.design.reading | table.options.values)
        built = 8 * len(self.design.feature_names) * self._source.estimated_rows
        self.estimated_bytes = max(self.estimated_bytes, built)
        if in_memory is None:
            self.in_memory = self.in_memory and self.estimated_bytes <= MEMORY_BYTES

    @property
    def notices(self) -> list[Notice]:
        """All repairs so far. Those to single cells are known once a pass has finished."""
        return [*self.table.notices, *self._notices]

    def note(self, notice: Notice) -> None:
        if is_new(notice, self.notices):
            self._notices.append(notice)

    def batches(self) -> Iterator[Batch]:
        """A pass over the kept rows, in bounded memory. No batch is empty."""
        step, find = self._batch_rows, self.table.names.find
        measured = (factor for factor in self.design.factors if factor.levels is None)
        names = (find(name) for factor in measured for name in factor.columns)
        nines = NinesCheck(self.table, [] if self._has_passed else list(dict.fromkeys(names)))
        for frame, rows, carried in self._pass(self._columns_in_use(), self.carry):
            nines.add(frame, rows)
            if self.in_memory:  # its one batch may be refused before anything is made of it
                nines.finish()
            for start in range(0, len(rows), step):
                part, numbers = frame.slice(start, step), rows.slice(start, step)
                yield Batch(
                    self.design.features(part, numbers, self.note),
                    self.design.labels(part, numbers) if self._labelled else None,
                    numbers,
                    part[self.extras] if self.extras else pl.DataFrame(),
                    carried.slice(start, step),
                )
        nines.finish()
        self._has_passed = True

    def read(self) -> Batch:
        """All the kept rows as one batch."""
        return Batch.joined(list(self.batches()))

    def sample(self, size: int) -> Batch:
        """A seeded random choice of about `size` of the kept rows, in their order."""
        share = size / (self.rows_kept or self.count()[1])
        random = np.random.default_rng(0)
        return Batch.joined([b.chosen(random.random(len(b.rows)) < share) for b in self.batches()])

    def pieces(self) -> list["ModelFrame"]:
        """Runs of rows that other processes can read by themselves. Some may keep no row."""
        pieces = []
        for table in self.table.pieces():
            piece = copy.copy(self)
            piece.table = piece._source = table
            piece.carry, piece._held_carry, piece._notices, piece._is_piece = [], None, [], True
            pieces.append(piece)
        return pieces

    def count(self) -> tuple[int, int, int]:
        """The rows read, the rows kept and the batches of a pass, found from few columns."""
        heights = [len(rows) for _, rows in self._kept(self._columns_in_use()[-1:])]
        batches = sum(-(-height // self._batch_rows) for height in heights)
        return self.rows_read or 0, sum(heights), batches

    def finish_pass(self, read: int, kept: int) -> None:
        """Record the counts of a pass, and refuse a table that gave no row."""
        self.rows_read, self.rows_kept = read, kept
        if kept or self._is_piece:
            return
        if not read or self._where is None:
            raise self.table.no_rows()
        raise DataError(
            f"No row of {self.table.name} meets {self._where.text!r}; "
            "check the values, and their upper and lower case."
        )

    @property
    def _batch_rows(self) -> int:
        # Dummies and interactions can make a batch many times wider than it was read.
        return max(200, _BATCH_CELLS // len(self.design.feature_names))

    def _columns_in_use(self) -> list[str]:
        response = [self.design.response] if self._labelled else []
        return [*map(self.table.names.find, [*self.design.columns, *response]), *self.extras]

    def _with_condition(self, columns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*columns, *(self._where.columns if self._where else [])]))

    def _hold(self, columns: list[str], in_memory: bool | None) -> None:
        columns = self._with_condition(columns)
        self.estimated_bytes = 8 * len(columns) * self.table.estimated_rows
        self.in_memory = self.estimated_bytes <= MEMORY_BYTES if in_memory is None else in_memory
        if self.in_memory:
            self._source = FrameReader(self.table.read(columns), self.table.name)
            self._source.exact, self._source.declared = self.table.exact, self.table.declared
            # The types found at the top of the file decide, just as they do when streaming.
            self._source.schema = {name: self.table.schema[name] for name in columns}
            if self.carry:
                self._held_carry = stacked(list(self.table.batches(self.carry, as_written=True)))

    def _kept(self, columns: Sequence[str]) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        return ((frame, rows) for frame, rows, _ in self._pass(columns, []))

    def _pass(
        self, columns: Sequence[str], carry: Sequence[str]
    ) -> Iterator[tuple[pl.DataFrame, pl.Series, pl.DataFrame]]:
        written: Iterator[pl.DataFrame] = repeat(pl.DataFrame())
        if carry and self._held_carry is not None:
            written = iter([self._held_carry])
        elif carry:
            written = self.table.batches(carry, as_written=True)
        read = kept = 0
        for frame in self._source.batches(self._with_condition(columns)):
            rows, carried = row_numbers(frame.height, self.first_row + read), next(written)
            read += frame.height
            if self._where is not None:
                keeps = self._where.keeps(frame)
                for notice in self._where.near_misses(frame, keeps, self.table.exact):
                    self.note(notice)
                frame, rows = frame.filter(keeps), rows.filter(keeps)
                carried = carried.filter(keeps) if carry else carried
            kept += frame.height
            if frame.height:
                yield frame, rows, carried
        self.finish_pass(read, kept)


@documented
def model_frame(
    data: PathLike | Frame,
    formula: str | Design,
    *,
    where: str | None = None,
    split: SplitRule | None = None,
    keep_categories: bool = False,
    **options: object,
) -> tuple[pl.DataFrame, pl.Series]:
    """Features and labels from a table and a formula. Notices are raised as warnings.

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ petal.length + log(petal.width)")
    >>> X.columns
    ['Petal.Length', 'log(Petal.Width)']
    """
    dataset = _held(data, formula, where, split, keep_categories, options)
    batch = dataset.read()
    warn(dataset.notices)
    assert batch.labels is not None
    return batch.features, batch.labels


@documented
def model_design(
    data: PathLike | Frame,
    formula: str,
    *,
    where: str | None = None,
    split: SplitRule | None = None,
    keep_categories: bool = False,
    **options: object,
) -> Design:
    """The `Design` behind `model_frame`, to code other tables with the same levels and cuts.

    Examples
    --------
    >>> gf.model_design("examples/penguins.csv", "species ~ sex").feature_names
    ('sex[male]',)
    """
    dataset = _held(data, formula, where, split, keep_categories, options)
    warn(dataset.notices)
    return dataset.design


def _held(
    data: Any,
    formula: str | Design,
    where: str | None,
    split: SplitRule | None,
    keep_categories: bool,
    options: dict[str, Any],
) -> ModelFrame:
    if isinstance(formula, Design) and isinstance(data, str | os.PathLike):
        options = formula.reader_options(options)
    table = open_table(data, **options)
    return ModelFrame(
        table, formula, where=where, split=split, keep_categories=keep_categories, in_memory=True
    )
