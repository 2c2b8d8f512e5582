"""The library's calls on a source's rows, whether those are held or streamed."""

from typing import Any

from gaussfold.cli import flag_values
from gaussfold.cli.flags import Conventions, Folds, Permuting
from gaussfold.cli.source import Source
from gaussfold.inference.permutation import PermutationTest, permutation_test
from gaussfold.messages import DataError
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian import streamed
from gaussfold.validation.driver import cross_validate, evaluate
from gaussfold.validation.scores import Scores

TRAINING_ROWS = "training rows"


def positive_class(flags: Conventions, source: Source) -> Any:
    return flag_values.positive(flags, source.design.classes)


def fitted(model: GaussianClassifier, source: Source) -> GaussianClassifier:
    if source.streamed:
        with source.parts() as parts:
            return model._fit_parts(parts)
    with source.whole() as rows:
        return model.fit(rows.X, rows.y, rows.weights)


def scored(model: GaussianClassifier, source: Source, positive: Any, method: str) -> Any:
    if source.streamed:
        with source.parts() as parts:
            return streamed.evaluate_parts(model, parts, positive, method)
    with source.whole() as rows:
        return evaluate(
            model,
            rows.X,
            rows.y,
            rows.weights,
            groups=rows.groups,
            positive=positive,
            method=method,
        )


def validated(
    model: GaussianClassifier, source: Source, flags: Folds, positive: Any, seed: int
) -> Any:
    """The scores by cross-validation, or on the training rows under `--cv none`."""
    if (cv := flags.folds()) is None:
        return scored(fitted(model, source), source, positive, TRAINING_ROWS)
    if source.streamed:
        with source.parts() as parts:
            return streamed.cross_validate_parts(
                model, parts, cv, flags.refit_priors, positive, seed
            )
    with source.whole() as rows:
        given = (rows.X, rows.y, cv, rows.groups, rows.weights, flags.refit_priors)
        return cross_validate(model, *given, positive=positive, random_state=seed)


def check_permutable(flags: Folds, weights: str | None) -> None:
    if flags.folds() is None:
        raise DataError("A permutation test needs cross-validation; leave out --cv none.")
    if weights is not None:
        raise DataError("A permutation test cannot use --weights; repeat the rows instead.")


def permuted(
    model: GaussianClassifier, source: Source, flags: Permuting, seed: int
) -> PermutationTest:
    with source.whole() as rows:
        return permutation_test(
            model,
            rows.X,
            rows.y,
            flags.permutations or 999,
            flags.folds(),
            rows.groups,
            seed,
            scoring=flags.scoring.name.lower(),
            refit_priors=flags.refit_priors,
        )


def scores_record(result: Scores) -> dict[str, Any]:
    optimistic = result.method == TRAINING_ROWS
    names = ("accuracy", "sensitivity", "specificity")
    intervals = None if optimistic else {name: result.interval(name) for name in names}
    return result.to_dict() | {"optimistic": optimistic, "intervals": intervals}
