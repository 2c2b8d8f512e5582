"""The test rows that `--test`, `--test-sheet` and `--test-where` choose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_
from typing import Any

from gaussfold.cli.flags import Testing
from gaussfold.cli.source import Source, table_from
from gaussfold.data.labels import encode
from gaussfold.messages import DataError, Notice, counted
from gaussfold.tables.reader import TableReader
from gaussfold.tables.where import Where
from gaussfold.validation.scores import TEST_SET, TRAINING_ROWS, Procedure


def table_for(flags: Testing, training_file: str, training: TableReader) -> TableReader:
    if flags.test_sheet is not None:
        table = table_from(flags.test or training_file, replace(flags, sheet=flags.test_sheet))
        if table.sheet is None:
            raise DataError(f"{table.name} has no sheets; leave out --test-sheet.")
        return table
    if flags.test is None or flags.test == training_file:
        return training
    return table_from(flags.test, flags)


def source_for(
    table: TableReader,
    training: Source,
    flags: Testing,
    ids: Sequence[str] | None = None,
    needs_all_rows: str | None = None,
) -> Source:
    """The test rows, coded with the training rows' levels and cuts."""
    where, notices = flags.test_where or flags.where, []
    if flags.test_where is None and where is not None and not _any_row_meets(table, where):
        message = (
            f"No row of {table.name} meets --where, so that chose only the training rows and all "
            "test rows are scored; --test-where chooses among them."
        )
        where, notices = None, [Notice("test_not_filtered", message)]
    weights, groups = (
        name if name is not None and table.names.candidates(name) else None
        for name in (flags.weights, flags.groups)
    )
    rows = replace(flags, where=where, split=None, weights=weights)
    try:
        source = Source(
            table, training.design, rows, groups=groups, ids=ids, needs_all_rows=needs_all_rows
        )
    except DataError as error:
        raise DataError("In the test table: " + error.message) from None
    for notice in notices:
        source.dataset.note(notice)
    return source


def _any_row_meets(table: TableReader, *conditions: str) -> bool:
    try:
        wheres = [Where(text, table.names) for text in conditions]
    except DataError:  # The training table took the condition, so this one lacks its columns.
        return False
    frames = table.batches(name for where in wheres for name in where.columns)
    return any(reduce(and_, (where.keeps(frame) for where in wheres)).any() for frame in frames)


def procedure_for(test: Source, training: Source) -> Procedure:
    if _overlaps(test, training):
        return TRAINING_ROWS
    if shared := len(_groups(test) & _groups(training)):
        name = f"test rows that share {counted(shared, 'group')} with the training rows"
        return Procedure(name, held_out=False)
    return TEST_SET


def _groups(source: Source) -> set[Any]:
    with source.table() as table:
        if not table.grouped:
            return set()
        return table.reduce(lambda part, _: set(encode(part.groups).classes.tolist()), or_)


def _overlaps(test: Source, training: Source) -> bool:
    """Whether the model has seen some of the test rows, as far as the files' names show."""
    tables = [one.dataset.table for one in (test, training)]
    places = [{(path.resolve(), table.sheet) for path in table.paths} for table in tables]
    both = [one.where for one in (test, training) if one.where is not None]
    return bool(places[0] & places[1]) and (not both or _any_row_meets(tables[0], *both))
