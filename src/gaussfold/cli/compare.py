"""`gaussfold compare`."""

from typing import Any

from gaussfold.cli import models, steps, test_rows
from gaussfold.cli.commands import Compare
from gaussfold.cli.source import Source, check_outputs, design_heading, design_record, table_from
from gaussfold.cli.terminal import Outcome
from gaussfold.inference.comparison import Comparison, compared, standard_models
from gaussfold.messages import DataError
from gaussfold.validation.splits import Scheme

_CANNOT_RANK = "Scores on the training rows cannot rank models"


def run(flags: Compare, command: str) -> Outcome:
    cv = flags.folds(default=None if flags.tested else 10)
    if cv is None and not flags.tested:
        raise DataError(f"{_CANNOT_RANK}; leave out --cv none.")
    table = table_from(flags.file, flags)
    test_table = test_rows.table_for(flags, flags.file, table)
    check_outputs([flags.report], [*table.paths, *test_table.paths])
    source = training = Source(
        table, flags.formula, flags, groups=flags.groups, needs_all_rows="compare"
    )
    comparisons, positive = [], steps.positive_class(flags, training)
    candidates = standard_models(False, **models.shared_options(flags, training.design.classes))
    if flags.tested:
        source = test_rows.source_for(test_table, training, flags, needs_all_rows="compare")
        if not test_rows.procedure_for(source, training).held_out:
            raise DataError(
                f"{_CANNOT_RANK}, and some test rows are training rows or share their groups; "
                "keep them apart with --where and --test-where."
            )
        comparisons.append(compared(candidates, training.lent_to, source.lent_to, positive))
    if cv is not None:
        scheme = Scheme(cv, flags.seed, flags.refit_priors)
        comparisons.append(compared(candidates, training.lent_to, scheme, positive))
    comparison, *extras = comparisons

    heading = training.heading() + (source.heading("Test data") if flags.tested else [])
    heading += design_heading(training.design)
    notices = [*training.dataset.notices, *source.dataset.notices]
    notices += [notice for one in comparisons for notice in one.notices]
    if flags.report is not None:
        from gaussfold.cli.report import write_report_of

        details = {"extras": extras, "command": command}
        write_report_of(flags.report, comparison, source, heading, notices, **details)
    if not flags.json:
        return Outcome(heading, notices, [p for one in comparisons for p in one.passages()])
    record = _record(comparison) | design_record(training.design)
    record |= {"data": training.record(), "test_data": source.record() if flags.tested else None}
    if extras:
        record["cross_validation"] = _record(extras[0])
    return Outcome(notices=notices, record=record)


def _record(comparison: Comparison) -> dict[str, Any]:
    return {"models": {name: steps.scores_record(one) for name, one in comparison.results.items()}}
