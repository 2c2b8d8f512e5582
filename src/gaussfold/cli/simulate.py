"""`gaussfold simulate`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gaussfold.cli import flag_values
from gaussfold.cli.commands import Simulate
from gaussfold.cli.output_columns import label_column, side_by_side
from gaussfold.cli.source import check_outputs
from gaussfold.cli.terminal import Outcome
from gaussfold.core.array.backend import Host
from gaussfold.data.labels import positions_in
from gaussfold.messages import DataError, counted, require
from gaussfold.modelfile.loading import read_model
from gaussfold.modelfile.saving import save
from gaussfold.models.gaussian.classifier import GaussianClassifier
from gaussfold.models.qda import QDA
from gaussfold.tables.output import write_csv

_BATCH_CELLS = 2_000_000


def run(flags: Simulate, command: str) -> Outcome:
    model: Any
    files = [None if flags.out == "-" else flags.out, flags.save]
    check_outputs(files, [] if flags.model is None else [flags.model])
    if flags.model is None:
        model, classes = _given_gaussians(flags)
    elif flags.means or flags.covariances or flags.classes or flags.features:
        raise DataError("Give either a model file or --mean and its companions, not both.")
    else:
        model = read_model(flags.model)
        require(
            isinstance(model, GaussianClassifier),
            "The model",
            "of one Gaussian to a class",
            type(model).__name__,
        )
        classes = model.classes_.tolist()
    if flags.priors is not None:
        priors = flag_values.priors(flags.priors, classes)
        in_order = isinstance(priors, list) and len(priors) == len(classes)
        model = model.with_priors(dict(zip(classes, priors, strict=True)) if in_order else priors)
    label = flags.label or (model.design_.response if model.design_ else "class")
    tables = _tables(model, _sizes(flags.rows, classes), classes, label, flags.seed)
    rows = write_csv(tables, flags.out)
    if flags.save is not None:
        save(model, flags.save)
    done = [f"Wrote {counted(rows, 'row')} to {flags.out}."]
    return Outcome(aside=True) if flags.out == "-" else Outcome(done)


def _given_gaussians(flags: Simulate) -> tuple[GaussianClassifier, list[Any]]:
    """The model, and its classes in the order in which they were given."""
    means = [flag_values.numbers(text, "--mean") for text in flags.means or ()]
    if len(means) < 2 or len(set(map(len, means))) > 1:
        raise DataError(
            "Give a model file, or a --mean of the same length for two or more classes."
        )
    K, p = len(means), len(means[0])
    covariances = [_covariance(text, p) for text in flags.covariances or ["1"]]
    if len(covariances) not in (1, K):
        raise DataError(f"Give one --cov for all classes, or one for each of the {K}.")
    classes: list[Any] = _names(flags.classes, K, "--classes") or list(range(1, K + 1))
    if all(str(name).isdecimal() and str(int(name)) == str(name) for name in classes):
        classes = list(map(int, classes))  # That is how the table will be read.
    features = _names(flags.features, p, "--features") or [f"x{j + 1}" for j in range(p)]
    matrices = np.broadcast_to(covariances, (K, p, p))
    return QDA.from_parameters(means, matrices, classes=classes, feature_names=features), classes


def _covariance(text: str, p: int) -> Host:
    given = np.array(flag_values.matrix(text, "--cov"))
    if given.shape in ((1, 1), (1, p)):
        given = np.eye(p) * given
    if given.shape != (p, p):
        raise DataError(
            f"--cov takes one variance, {p} variances or a {p} × {p} matrix; got {text}."
        )
    return given


def _names(text: str | None, number: int, flag: str) -> list[str]:
    names = [] if text is None else [name.strip() for name in text.split(",")]
    if names and not (all(names) and len(set(names)) == len(names) == number):
        raise DataError(f"{flag} needs {number} different names between commas; got {text!r}.")
    return names


def _sizes(text: str, classes: list[Any]) -> list[int]:
    sizes = flag_values.numbers(text, "--rows")
    counts = all(size >= 0 and size.is_integer() for size in sizes) and sum(sizes) > 0
    if not counts or len(sizes) not in (1, len(classes)):
        raise DataError(
            f"--rows takes a number of rows, or one for each of the {len(classes)} classes; "
            f"got {text!r}."
        )
    return list(map(int, sizes))


def _tables(
    model: Any, sizes: list[int], classes: list[Any], label: str, seed: int
) -> Iterator[pl.DataFrame]:
    random, known = np.random.default_rng(seed), model.classes_
    step = max(_BATCH_CELLS // model.n_features_in_, 1)
    for size, name in zip(sizes, classes, strict=False):
        # One size is for all classes together, in the shares of their priors.
        chosen = 1 if len(sizes) == 1 else np.array([one == name for one in known.tolist()])
        for start in range(0, size, step):
            X, y = model.sample(chosen * min(step, size - start), random)
            if isinstance(X, np.ndarray):
                X = pl.DataFrame(X, model.state.census.schema.numeric_names(), orient="row")
            yield side_by_side([*X, label_column(label, known, positions_in(known, y))])
