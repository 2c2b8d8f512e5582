"""From flags to an estimator, and from a fitted one to text and JSON."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from gaussfold.cli import flag_values
from gaussfold.cli.flags import Conventions, Decisions, Modelling, ModelName
from gaussfold.messages import DataError, Passage
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian import description as summary
from gaussfold.models.lda import LDA, QDA, RDA, NaiveBayes
from gaussfold.models.rdacv import RDACV
from gaussfold.models.stepwise import Stepwise

_MOST_FEATURES_IN_CONIC = 4
_MOST_NUMBERS_IN_JSON = 100_000
_APPLIES_TO = {
    "shrinkage": (ModelName.LDA, ModelName.QDA, ModelName.RDA),
    "pooling": (ModelName.RDA,),
    "components": (ModelName.LDA, ModelName.DIAGONAL_LDA),
}


def check_model_flags(flags: Modelling) -> None:
    for name, kinds in _APPLIES_TO.items():
        if getattr(flags, name) is not None and flags.model not in kinds:
            raise DataError(f"--{name} needs --model {' or '.join(kinds)}, not {flags.model}.")
    if flags.max_features is not None and not flags.stepwise:
        raise DataError("--max-features needs --stepwise.")
    if _shrinkage(flags) == "auto" and is_tuned(flags):
        raise DataError("--shrinkage auto needs --pooling; without both, rda tunes the two.")


def step_needing_all_rows(flags: Modelling) -> str | None:
    return "--stepwise" if flags.stepwise else "Tuning rda" if is_tuned(flags) else None


def is_tuned(flags: Modelling) -> bool:
    return flags.model is ModelName.RDA and flags.pooling is None


def _shrinkage(flags: Modelling) -> Any:
    if flags.shrinkage is None or flags.shrinkage == "auto":
        return flags.shrinkage
    if not 0 <= (share := flag_values.number(flags.shrinkage, "--shrinkage")) <= 1:
        raise DataError(f"--shrinkage takes auto or a number from 0 to 1; got {flags.shrinkage}.")
    return share


def _shared_options(flags: Conventions, classes: Sequence[Any]) -> dict[str, Any]:
    conventions = {"covariance": flags.covariance.value, "strict": flags.strict}
    return conventions | flag_values.decisions(flags, classes)


def estimator(flags: Modelling, classes: Sequence[Any]) -> GaussianClassifier:
    """The model without scikit-learn's protocol, which is slow to import."""
    options, shrinkage = _shared_options(flags, classes), _shrinkage(flags)
    model: GaussianClassifier
    if flags.model is ModelName.NAIVE_BAYES:
        model = NaiveBayes(**options)
    elif flags.model is ModelName.QDA:
        model = QDA(shrinkage, **options)
    elif flags.model is not ModelName.RDA:
        model = LDA(shrinkage if flags.model is ModelName.LDA else 1.0, flags.components, **options)
    elif flags.pooling is not None:
        model = RDA(flags.pooling, shrinkage, **options)
    else:
        options |= {} if shrinkage is None else {"shrinkages": [shrinkage]}
        model = RDACV(random_state=flags.seed, **options)
    model._options()  # Faulty options should not wait for a pass over the file.
    return Stepwise(model, max_features=flags.max_features) if flags.stepwise else model


def redecided(model: GaussianClassifier, flags: Decisions) -> GaussianClassifier:
    """A fitted model under the priors, costs or threshold in the flags."""
    changes = flag_values.decisions(flags, model.classes_.tolist())
    saved = model._solved.options.threshold
    if flags.threshold is not None and flags.positive is None and isinstance(saved, Mapping):
        changes["threshold"] = dict.fromkeys(saved, flags.threshold)  # for the same class as before
    return model._with(**changes) if changes else model


def model_heading(model: GaussianClassifier) -> list[str]:
    return [f"Model: {summary.headline(model._solved)}"]


def model_tables(model: GaussianClassifier, all_boundaries: bool = False) -> list[Passage]:
    """The parameters. They hold the boundary of two classes already if it is linear."""
    parts, tally = model.parameter_tables(), model._tally
    two = len(tally.classes) == 2
    short = not tally.categories and len(tally.schema.numeric) <= _MOST_FEATURES_IN_CONIC
    if not (two and tally.moments.form.pooled) and (all_boundaries or (two and short)):
        for pair in combinations(tally.classes.tolist(), 2):
            parts += model.boundary(*pair).passages()
    return parts


def model_record(model: GaussianClassifier, all_boundaries: bool = False) -> dict[str, Any]:
    fitted, schema = model._solved, model._tally.schema
    tally, K, p = fitted.tally, len(model.classes_), len(schema.numeric)
    record = {
        "name": summary.model_name(fitted),
        "conventions": summary.conventions(fitted),
        "pooling": fitted.options.pooling,
        "shrinkage": model.shrinkage_,
        "classes": model.classes_,
        "class_rows": None if fitted.known else tally.moments.rows.astype(int),
        "priors": model.priors_,
        "features": schema.numeric_names(),
        "means": model.means_,
        "variances": model.variances_,
        "categories": {
            schema.name(position): {"levels": counts.levels, "counts": counts.table}
            for position, counts in zip(schema.categorical, tally.categories, strict=True)
        },
    }
    small = tally.moments.form.groups(K) * p * p <= _MOST_NUMBERS_IN_JSON
    inner = model.estimator_ if isinstance(model, Stepwise) else model
    if small:
        record["covariance"] = inner.covariance_
    if isinstance(inner, LDA):
        record |= {"coef": inner.coef_, "intercept": inner.intercept_}
    if all_boundaries or (K == 2 and small and not tally.categories):
        pairs = combinations(model.classes_.tolist(), 2)
        record["boundaries"] = [vars(model.boundary(*pair)) for pair in pairs]
    if fitted.surface is not None:
        record["tuning"] = vars(fitted.surface)
    if fitted.steps is not None:
        record["steps"] = fitted.steps.to_records()
    return record
