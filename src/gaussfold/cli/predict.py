"""`gaussfold predict`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from gaussfold.cli import models
from gaussfold.cli.commands import Predict
from gaussfold.cli.output_columns import class_columns, label_column, side_by_side
from gaussfold.cli.source import table_from
from gaussfold.cli.terminal import Outcome
from gaussfold.core.density.posterior import decide, probabilities
from gaussfold.data.partitions import Inputs
from gaussfold.formula.default_design import with_design
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.formula.streaming import BatchPartitions, Roles
from gaussfold.messages import Notice, counted
from gaussfold.modelfile.save_load import load_bare
from gaussfold.tables.output import check_output, write_csv


def run(flags: Predict, command: str) -> Outcome:
    model = models.redecided(load_bare(flags.model), flags)
    table = table_from(flags.file, flags)
    if flags.out != "-":
        check_output(flags.out, [flags.model, *table.paths])
    ids = [table.names.find(name) for name in flags.ids or ()]
    model = with_design(model, [name for name in table.columns if name not in ids])
    dataset = ModelFrame(table, model.design_, carry=ids, labelled=False, in_memory=False)
    classes, costs, tally = model.classes_, model._cost_matrix(), Counter[str]()

    def columns(part: Inputs, _: int) -> list[pl.Series]:
        scores = model._per_class(part.X, lambda scores: scores).T
        codes, more = decide(scores, costs).astype(np.intp), []
        if flags.typicality or flags.reject is not None:
            typicality = model.typicality(part.X).T
            codes[typicality.max(axis=0) < (flags.reject or 0)] = -1
            more = class_columns("typicality", classes, typicality) * flags.typicality
        tally.update(incomplete=_incomplete_rows(part.X), rejected=int((codes < 0).sum()))
        posteriors = class_columns("p", classes, probabilities(scores))
        return [label_column("predicted", classes, codes), *posteriors, *more]

    batches = BatchPartitions(dataset, Roles()).lazily(columns)
    rows = write_csv((side_by_side([*batch.carried, *new]) for batch, new in batches), flags.out)

    notices = [
        replace(notice, message="In training: " + notice.message) for notice in model.notices_
    ]
    notices += dataset.notices
    if incomplete := tally["incomplete"]:
        message = (
            f"{counted(incomplete, 'row')} lacked a feature: predicted from the other features."
        )
        notices.append(Notice("missing", message))
    rejected = f", {tally['rejected']:,} of them rejected" * (flags.reject is not None)
    target = "standard output" if flags.out == "-" else flags.out
    done = f"Wrote {counted(rows, 'row')} to {target}{rejected}."
    return Outcome(
        [f"Data: {table.description}.", *models.model_heading(model)],
        notices,
        [done],
        aside=flags.out == "-",
    )


def _incomplete_rows(features: pl.DataFrame) -> int:
    lacking = pl.any_horizontal(pl.all().is_null())
    return int(features.fill_nan(None).select(lacking.sum()).item())
