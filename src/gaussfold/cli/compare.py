"""`gaussfold compare`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from gaussfold.cli import models, steps, test_rows
from gaussfold.cli.commands import Compare
from gaussfold.cli.flags import Conventions, Modelling, ModelName
from gaussfold.cli.source import Source, check_outputs, design_heading, design_record, table_from
from gaussfold.cli.terminal import Outcome
from gaussfold.inference.comparison import Comparison
from gaussfold.messages import DataError
from gaussfold.messages.progress import Progress
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.lda import NaiveBayes
from gaussfold.validation.driver import evaluate, quiet_cross_validate
from gaussfold.validation.evaluation import Evaluation

_CANDIDATES = {
    "LDA": ModelName.LDA,
    "QDA": ModelName.QDA,
    "naive Bayes": ModelName.NAIVE_BAYES,
    "diagonal LDA": ModelName.DIAGONAL_LDA,
    "tuned RDA": ModelName.RDA,
}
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
    comparisons = []
    if flags.tested:
        source = test_rows.source_for(test_table, training, flags, needs_all_rows="compare")
        if test_rows.overlaps(source, training):
            raise DataError(
                f"{_CANNOT_RANK}, and some test rows are training rows; "
                "keep them apart with --where and --test-where."
            )
        comparisons.append(_on_test_rows(training, source, flags))
    if cv is not None:
        comparisons.append(_on_folds(training, cv, flags))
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


def _on_folds(source: Source, cv: str | int, flags: Compare) -> Comparison:
    positive = steps.positive_class(flags, source)

    def score(model: GaussianClassifier) -> Evaluation:
        # The folds follow from the labels and the seed, so naive Bayes can keep its categories.
        with source.whole(keep_categories=isinstance(model, NaiveBayes)) as rows:
            given = (rows.X, rows.y, cv, rows.groups, rows.weights, flags.refit_priors)
            return quiet_cross_validate(model, *given, positive, flags.seed)

    return _compared(score, source, flags)


def _on_test_rows(training: Source, test: Source, flags: Compare) -> Comparison:
    positive = steps.positive_class(flags, training)

    def score(model: GaussianClassifier) -> Any:
        keep_categories = isinstance(model, NaiveBayes)
        with training.whole(keep_categories) as rows:
            model.fit(rows.X, rows.y, rows.weights)
        with test.whole(keep_categories) as rows:
            given = (rows.X, rows.y, rows.weights)
            return evaluate(model, *given, groups=rows.groups, positive=positive)

    return _compared(score, training, flags)


def _compared(
    score: Callable[[GaussianClassifier], Evaluation], training: Source, flags: Compare
) -> Comparison:
    shared = {field.name: getattr(flags, field.name) for field in fields(Conventions)}
    results = {}
    with Progress("Comparing", len(_CANDIDATES)) as bar:
        for name, kind in _CANDIDATES.items():
            model = models.estimator(Modelling(model=kind, **shared), training.design.classes)
            results[name] = score(model)
            bar.advance()
    return Comparison(results)


def _record(comparison: Comparison) -> dict[str, Any]:
    return {"models": {name: steps.scores_record(one) for name, one in comparison.results.items()}}
