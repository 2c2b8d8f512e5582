"""`gaussfold compare`."""

from gaussfold.cli import models, steps
from gaussfold.cli.commands import Compare
from gaussfold.cli.source import Source, check_outputs, design_heading, design_record, table_from
from gaussfold.cli.terminal import Outcome
from gaussfold.core.notices import DataError
from gaussfold.estimators.models import NaiveBayes
from gaussfold.evaluation.comparison import Comparison, standard_models
from gaussfold.evaluation.cross_validation import quiet_cross_validate
from gaussfold.evaluation.progress import Progress


def run(flags: Compare, command: str) -> Outcome:
    if (cv := flags.folds(default=10)) is None:
        raise DataError("Scores on the training rows cannot rank models; leave out --cv none.")
    table = table_from(flags.file, flags)
    check_outputs([flags.report], table.paths)
    source = Source(table, flags.formula, flags, groups=flags.groups, needs_all_rows="compare")
    candidates = standard_models(**models.shared_options(flags, source.design.classes))
    positive, results = steps.positive_class(flags, source), {}
    with source.whole() as rows, Progress("Comparing", len(candidates)) as bar:
        # The folds follow from the labels and the seed, so naive Bayes can keep its categories.
        for name, model in candidates.items():
            X = source.recoded(keep_categories=isinstance(model, NaiveBayes))
            given = (rows.y, cv, rows.groups, rows.weights, flags.refit_priors)
            results[name] = quiet_cross_validate(model, X, *given, positive, flags.seed)
            bar.advance()
    comparison = Comparison(results)

    heading = source.heading() + design_heading(source.design)
    notices = [*source.dataset.notices, *comparison.notices]
    if flags.report is not None:
        from gaussfold.cli.report import write_report_of

        write_report_of(flags.report, comparison, source, heading, notices, command=command)
    if not flags.json:
        return Outcome(heading, notices, comparison.summary_parts())
    scores = {name: steps.scores_record(result) for name, result in results.items()}
    record = {"models": scores, "data": source.record(), **design_record(source.design)}
    return Outcome(notices=notices, record=record)
