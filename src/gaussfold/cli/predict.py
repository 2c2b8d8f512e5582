"""`gaussfold predict`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from gaussfold.cli import models
from gaussfold.cli.commands import Predict
from gaussfold.cli.output_columns import class_columns, label_column, side_by_side
from gaussfold.cli.source import table_from
from gaussfold.cli.terminal import Outcome
from gaussfold.data.dataset import Inputs
from gaussfold.data.features import Features
from gaussfold.formula.default_design import default_design
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.formula.streaming import BatchPartitions, Roles
from gaussfold.messages import Notice, counted
from gaussfold.modelfile.loading import read_model
from gaussfold.tables.output import check_output, descriptor_of, write_csv


def run(flags: Predict, command: str) -> Outcome:
    model = models.redecided(read_model(flags.model), flags)
    table = table_from(flags.file, flags, model.design_, labelled=False)
    if flags.out != "-":
        check_output(flags.out, [flags.model, *table.paths])
    ids = [table.names.find(name) for name in flags.ids or ()]
    design = model.design_
    read: Callable[[pl.DataFrame], Features] = model.features
    if design is None:
        design, read = default_design(
            model.fitted, [name for name in table.columns if name not in ids]
        )
    dataset = ModelFrame(table, design, carry=ids, labelled=False, in_memory=False)
    classes, counts = model.classes_, Counter[str]()

    def columns(part: Inputs, _: int) -> list[pl.Series]:
        codes, proba, typicality = model.fitted.verdicts(
            read(part.X), flags.reject, flags.typicality
        )
        counts.update(incomplete=_incomplete_rows(part.X), rejected=int((codes < 0).sum()))
        found = [label_column("predicted", classes, codes), *class_columns("p", classes, proba)]
        return (
            found
            if typicality is None
            else found + class_columns("typicality", classes, typicality)
        )

    batches = BatchPartitions(dataset, Roles()).lazily(columns)
    rows = write_csv((side_by_side([*batch.carried, *new]) for batch, new in batches), flags.out)

    notices = [
        replace(notice, message="In training: " + notice.message) for notice in model.notices_
    ]
    notices += dataset.notices
    if incomplete := counts["incomplete"]:
        message = (
            f"{counted(incomplete, 'row')} lacked a feature: predicted from the other features."
        )
        notices.append(Notice("missing", message))
    rejected = f", {counts['rejected']:,} of them rejected" * (flags.reject is not None)
    target = "standard output" if flags.out == "-" else flags.out
    done = f"Wrote {counted(rows, 'row')} to {target}{rejected}."
    return Outcome(
        [f"Data: {table.description}.", *models.model_heading(model)],
        notices,
        [done],
        aside=descriptor_of(flags.out) == 1,
    )


def _incomplete_rows(features: pl.DataFrame) -> int:
    lacking = pl.any_horizontal(pl.all().is_null())
    return int(features.fill_nan(None).select(lacking.sum()).item())
