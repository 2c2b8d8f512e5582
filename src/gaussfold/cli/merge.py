"""`gaussfold merge`."""

from pathlib import Path

from gaussfold.cli import flag_values
from gaussfold.cli.commands import Merge
from gaussfold.cli.show import described
from gaussfold.cli.source import check_outputs
from gaussfold.cli.terminal import Outcome
from gaussfold.messages import DataError, Notice
from gaussfold.modelfile.loading import read_model
from gaussfold.modelfile.saving import save
from gaussfold.models.gaussian.moment_classifier import MomentClassifier


def run(flags: Merge, command: str) -> Outcome:
    if len(flags.models) < 2:
        raise DataError("Give two or more model files to merge.")
    if len({Path(path).resolve() for path in flags.models}) < len(flags.models):
        raise DataError("A model file is named twice, so its rows would count twice.")
    check_outputs([flags.out], flags.models)
    first, *others = flags.models
    merged, notices = _mergeable(first), []
    for path in others:
        model = _mergeable(path)
        if repr(model.state.options) != repr(merged.state.options):
            message = f"{path} has other options than {first}, whose options the result takes."
            notices.append(Notice("options_differ", message))
        try:
            merged = merged.merge(model)
        except DataError as error:
            raise DataError(f"{path} does not merge with {first}. " + error.message) from None

    # The first model's priors may not cover all the classes, so it is solved only after this.
    merged = merged.with_options(**flag_values.decisions(flags, merged.classes_.tolist()))
    save(merged, flags.out, disclose_rows=flags.disclose_rows)
    outcome = described(merged, merged.design_, flags.json)
    outcome.notices += notices
    outcome.body.append(f"Saved the merged model as {flags.out}.")
    return outcome


def _mergeable(path: str) -> MomentClassifier:
    model = read_model(path)
    if not isinstance(model, MomentClassifier):
        raise DataError(
            f"{path} was tuned or selected on its own rows, so it cannot be merged; "
            "fit lda, qda, naive-bayes or rda with --pooling, "
            "without --stepwise, --robust or --calibrate."
        )
    return model
