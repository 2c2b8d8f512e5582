"""Checks on what a figure is given. Each error names the figure or argument that would do."""

from collections.abc import Sequence
from typing import Any

from gaussfold.core.notices import DataError, listing
from gaussfold.estimators.base import GaussianClassifier
from gaussfold.estimators.features import Layout
from gaussfold.estimators.fitted import Fitted
from gaussfold.estimators.options import is_count
from gaussfold.evaluation.result import Evaluation
from gaussfold.evaluation.scores import Scores


def require_kind(value: Any, kind: type, figure: str, source: str) -> None:
    if not isinstance(value, kind):
        raise DataError(f"{figure} needs the result of {source}, not a {type(value).__name__}.")


def fitted_of(model: Any) -> Fitted:
    if not isinstance(model, GaussianClassifier):
        remedy = " For a result, give its .model." if isinstance(model, Scores) else ""
        raise DataError(
            "model must be a fitted gaussfold model such as LDA, "
            f"not a {type(model).__name__}.{remedy}"
        )
    return model._solved


def result_and_model(given: Any) -> tuple[Evaluation | None, GaussianClassifier]:
    """For a figure that takes either."""
    if isinstance(given, Scores) and not isinstance(given, Evaluation):
        raise DataError("A streamed result keeps no rows. Give its .model and some rows.")
    result, model = (given, given.model) if isinstance(given, Evaluation) else (None, given)
    fitted_of(model)
    return result, model


def require_numbers(layout: Layout) -> None:
    if not len(layout.numeric):
        raise DataError("The model has no numeric feature to draw. Use confusion or roc.")


def require_plane(layout: Layout, figure: str) -> None:
    """Refuse anything but two numeric features."""
    require_numbers(layout)
    names = layout.numeric_names()
    if len(names) != 2:
        remedy = "densities" if len(names) < 2 else "pairs or canonical_scores"
        raise DataError(
            f"{figure} needs two numeric features, and has {len(names):,} ({listing(names)}). "
            f"Choose two, or use {remedy}."
        )


def position_of(feature: str | int, names: Sequence[str]) -> int:
    """Among the numeric features, by name or by number."""
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if is_count(feature, least=0) and int(feature) < len(names):
        return int(feature)
    raise DataError(f"There is no numeric feature {feature!r}. Choose from {listing(names)}.")
