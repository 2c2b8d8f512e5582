"""A fitted model's predictions for given rows, in memory or in parts."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host, put, to_host, zeros
from gaussfold.core.density.posterior import decide
from gaussfold.data.dataset import Dataset, Inputs, read_labels
from gaussfold.data.labels import positions_in, union
from gaussfold.data.omissions import Omissions, omission_notices
from gaussfold.data.partitions import Partitions, add_each, view_of_parts
from gaussfold.fitted.model import FittedModel
from gaussfold.messages import Notice, listing, require, warn
from gaussfold.validation.engine import own_model
from gaussfold.validation.evaluation import Findings
from gaussfold.validation.predictions import Predictions, TableSums
from gaussfold.validation.running_sums import RunningSums
from gaussfold.validation.scores import Procedure


def score_rows(model: Any, table: Inputs | Partitions, procedure: Procedure) -> Findings:
    frozen = copy.copy(model)
    if isinstance(table, Inputs) and not own_model(model):
        from gaussfold.validation.foreign import last_step, through_pipelines

        if not own_model(last_step(model)[0]):
            return _of_foreign(frozen, table, procedure)
        model, X = through_pipelines(model, table.X)
        table = replace(table, X=X)
    valid = own_model(model) is not None
    require(valid, "model", "one of gaussfold's when the rows come in parts", model)
    fitted: FittedModel = model.fitted
    schema, known, per_row = fitted.census.schema, fitted.census.classes, None
    sums: TableSums
    if isinstance(table, Inputs):
        data = replace(table, X=model.features(table.X)).like(schema)
        classes, omissions = union(known, data.classes), data.omissions
        sums = _predictions(fitted, data, classes)
    else:
        classes = union(
            known, table.reduce(lambda part, _: read_labels(part.y, part.X.shape[0]).classes, union)
        )

        def count(part: Inputs, _: int) -> tuple[RunningSums, Omissions]:
            data = part.like(schema)
            return RunningSums.of(_predictions(fitted, data, classes)), data.omissions

        sums, omissions = table.reduce(count, add_each)
        per_row = partial(
            view_of_parts, table, lambda part, _: _predictions(fitted, part.like(schema), classes)
        )
    notices = omission_notices(omissions, schema, fitting=False) + _unknown(known, classes)
    warn(notices)
    notices = fitted.notices + notices
    return Findings(
        sums, classes, procedure, notices, lambda: frozen, fitted.options, None, per_row
    )


def _of_foreign(model: Any, table: Inputs, procedure: Procedure) -> Findings:
    from gaussfold.validation.foreign import foreign_predictions

    data, known = table.without_features(whole=False), np.asarray(model.classes_)
    classes = union(known, data.classes)
    scores, decisions = foreign_predictions(model, table.X, classes)
    probabilistic = hasattr(model, "predict_proba")
    sums = Predictions.of(
        scores, data.among(classes), None, given_decisions=decisions, probabilistic=probabilistic
    )
    warn(notices := _unknown(known, classes))
    return Findings(sums, classes, procedure, notices, lambda: model)


def _predictions(fitted: FittedModel, data: Dataset, classes: Host) -> Predictions:
    """Among `classes`, which may hold some that the model does not know."""
    known = positions_in(classes, fitted.census.classes)
    scores, data = fitted.scores(data.features), data.among(classes)
    if len(known) == len(classes):
        return Predictions.of(scores, data, fitted.costs)
    widened = zeros((scores.shape[1], len(classes)), scores) - np.inf
    put(widened, known, scores.mT)
    decisions = known[to_host(decide(scores, fitted.costs))]
    return Predictions.of(widened.mT, data, None, given_decisions=decisions)


def _unknown(known: Host, classes: Host) -> list[Notice]:
    unknown = tuple(classes[positions_in(known, classes) < 0].tolist())
    message = (
        f"The model was not trained on class {listing(unknown)}: those rows count as errors, "
        f"and log-loss leaves them out. Its classes are {listing(known.tolist())}."
    )
    return [Notice("unknown_class", message, (), unknown)] if unknown else []
