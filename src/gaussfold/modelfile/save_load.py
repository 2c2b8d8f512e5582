"""`save` and `load`. A model file holds data only: loading or using one never runs code from it."""

import inspect
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

import gaussfold
from gaussfold import __version__
from gaussfold.core.array.backend import Host
from gaussfold.core.fit.far_rows import refuse_drowning
from gaussfold.data.labels import is_instance
from gaussfold.formula.design import Design
from gaussfold.messages import DataError, Notice, Table, listing, warn
from gaussfold.modelfile.archive import Archive, expect, write_archive
from gaussfold.modelfile.json_values import restored, stored
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.gaussian.options import Options
from gaussfold.models.gaussian.record import restore_tally, store_tally
from gaussfold.models.gaussian.statistics import Statistics
from gaussfold.models.lda import LDA, QDA, RDA, NaiveBayes
from gaussfold.models.rdacv import RDACV, Surface
from gaussfold.models.stepwise import Stepwise
from gaussfold.tables.output import PathLike, atomic_output

FORMAT, VERSION = "gaussfold model", 1
_KINDS = {kind.__name__: kind for kind in (LDA, QDA, NaiveBayes, RDA, RDACV, Stepwise)}
_FOR_TUNING_ONLY = ("cv", "random_state")


def save(model: GaussianClassifier, path: PathLike, design: Design | None = None) -> None:
    """Write a fitted model to exactly `path`, which is replaced only once the file is complete.

    `design`, from `model_design`, lets the model code raw tables; it comes back as `design_`.
    """
    _kind_of(model)
    tally, fitted = model._tally, model._fitted
    # A file does not keep the far rows apart, so it could not refuse them later.
    if tally.far:
        refuse_drowning(tally.far, tally.moments, fitted.settings)
    design = model.design_ if design is None else design
    if design is not None:
        _check_design(design, tally)
    record, arrays = store_tally(tally)
    options = {field.name: getattr(fitted.options, field.name) for field in fields(Options)}
    record = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "estimator": _store_estimator(model, tally.classes),
        "options": _store_arguments(options, tally.classes),
        "known": fitted.known,
        "solvable": _is_solvable(fitted),
        **record,
        "surface": fitted.surface and stored(asdict(fitted.surface)),
        "steps": fitted.steps and stored(asdict(fitted.steps)),
        "design": design and json.loads(design.to_json()),
    }
    with atomic_output(path) as file:
        write_archive(file, record, arrays)


def load(path: PathLike) -> Any:
    """The model that `save` wrote. A damaged, foreign or newer file raises `DataError`."""
    return _load(path, {name: getattr(gaussfold, name) for name in _KINDS})


def load_bare(path: PathLike) -> GaussianClassifier:
    """The model without scikit-learn's protocol, which is slow to import."""
    return _load(path, _KINDS)


def _load(path: PathLike, kinds: Mapping[str, type]) -> GaussianClassifier:
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - errors in reading get another message.
    except OSError as error:
        raise DataError(f"The model file {path} cannot be opened: {error.strerror}.") from None
    foreign = f"{path} is not a gaussfold model file; make one with 'gaussfold fit' or gf.save."
    try:
        with file, np.errstate(all="ignore"):
            if file.read(2) != b"PK" and not zipfile.is_zipfile(file):
                raise _RefusedError(foreign)
            archive = Archive(file)
            record = archive.record()
            if not isinstance(record, dict) or record.get("format") != FORMAT:
                raise _RefusedError(foreign)
            expect(type(record["version"]) is int and record["version"] > 0, "invalid version")
            if record["version"] > VERSION:
                raise _RefusedError(
                    f"{path} is a version {record['version']} model file, and gaussfold "
                    f"{__version__} reads up to version {VERSION}; install a newer gaussfold."
                )
            return _restore(record, archive, kinds)
    except _RefusedError as error:
        raise DataError(str(error)) from None
    except Exception as error:  # Damage can surface as almost anything in zipfile, json or NumPy.
        cause = f"no entry {error}" if isinstance(error, KeyError) else str(error)
        cause = cause.partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise DataError(f"{path} is damaged ({cause}); copy it or fit it again.") from None


class _RefusedError(Exception):
    """The file may be sound, but it is not one that this release reads."""


def _is_solvable(fitted: Fitted) -> bool:
    """A share of the rows, from `partial_fit`, may be too small for a model until it is merged."""
    try:
        fitted.validate()
    except DataError:
        return False
    return True


def _check_design(design: Design, tally: Statistics) -> None:
    if not isinstance(design, Design):
        raise DataError(f"design must come from gf.model_design; got {type(design).__name__}.")
    names, schema = design.feature_names, tally.schema
    if len(names) != schema.n_features or set(names) != set(schema.names or names):
        raise DataError(
            f"The design makes the features {listing(names)}, but the model was fitted to "
            f"{listing(map(schema.name, range(schema.n_features)))}."
        )


def _kind_of(model: object) -> str:
    """A subclass is refused, because it would not come back as itself."""
    kind, name = type(model), type(model).__name__
    if name not in _KINDS or not (kind is _KINDS[name] or kind is getattr(gaussfold, name)):
        raise DataError(f"save takes a fitted {', '.join(_KINDS)}; got {name}.")
    return name


def _store_estimator(model: Any, classes: Host) -> dict[str, Any]:
    names = sorted(inspect.signature(type(model)).parameters)
    arguments = {name: getattr(model, name) for name in names}
    inner = arguments.pop("estimator", None)
    return {
        "kind": _kind_of(model),
        "arguments": _store_arguments(arguments, classes),
        "inner": inner and _store_estimator(inner, classes),
    }


def _store_arguments(arguments: dict[str, Any], classes: Host) -> dict[str, Any]:
    record = {}
    for name, value in arguments.items():
        if is_instance(value, "pandas", "DataFrame"):
            value = value.to_dict("index")
        elif is_instance(value, "pandas", "Series"):
            value = value.to_dict() if set(value.index) == set(classes.tolist()) else list(value)
        try:
            record[name] = stored(value)
        except DataError:
            if name not in _FOR_TUNING_ONLY:
                raise
            message = f"{name} is not saved. It matters only if the loaded model is fitted again."
            warn([Notice("not_saved", message)])
    return record


def _restore(
    record: dict[str, Any], archive: Archive, kinds: Mapping[str, type]
) -> GaussianClassifier:
    model = _restore_estimator(record["estimator"], kinds)
    options = Options(**_restore_arguments(record["options"]))
    tally = restore_tally(record, archive, options.form)
    fitted = Fitted(tally, options, known=bool(record["known"]))
    if isinstance(model, Stepwise):
        fitted = replace(fitted, steps=_steps(**restored(record["steps"])))
    if isinstance(model._inner() if isinstance(model, Stepwise) else model, RDACV):
        fitted = replace(fitted, surface=_surface(**restored(record["surface"])))
    if record["design"] is not None:
        fitted = replace(fitted, design=Design.from_json(json.dumps(record["design"])))
        _check_design(fitted.design, tally)
    model._options()
    if record["solvable"]:
        fitted.validate()
    return model._holding(fitted)


def _restore_estimator(record: dict[str, Any], kinds: Mapping[str, type]) -> GaussianClassifier:
    expect(record["kind"] in kinds, "the kind of model is unknown")
    arguments = _restore_arguments(record["arguments"])
    if record["inner"] is not None:
        arguments["estimator"] = _restore_estimator(record["inner"], kinds)
    model: GaussianClassifier = kinds[record["kind"]](**arguments)
    return model


def _restore_arguments(record: dict[str, Any]) -> dict[str, Any]:
    return {name: restored(value) for name, value in record.items()}


def _steps(title: str, header: list[str], rows: list[list[Any]]) -> Table:
    named = len(header) > 0 and all(isinstance(text, str) for text in [title, *header])
    filled = all(len(row) == len(header) for row in rows)
    plain = all(isinstance(cell, str | int | float) for row in rows for cell in row)
    expect(named and filled and plain, "invalid steps")
    return Table(title, header, rows)


def _surface(poolings: Host, shrinkages: Host, scores: Host, scoring: str) -> Surface:
    surface = Surface(
        poolings.astype(float), shrinkages.astype(float), scores.astype(float), scoring
    )
    valid = scores.ndim == 2 and scores.shape == (*poolings.shape, *shrinkages.shape)
    expect(valid and np.isfinite(surface.scores).any() and surface.score_name, "invalid surface")
    return surface
