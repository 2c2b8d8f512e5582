"""A model's tally as a JSON record and named arrays, and back with every shape checked."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.core.moments.moments import Moments
from gaussfold.core.moments.scatter import (
    DiagonalScatter,
    FactorScatter,
    Form,
    MatrixScatter,
    Scatter,
)
from gaussfold.data.arguments import is_count
from gaussfold.data.dataset import Omissions
from gaussfold.data.features import Schema
from gaussfold.data.labels import encode
from gaussfold.messages import DataError, listing
from gaussfold.modelfile.archive import Archive, expect
from gaussfold.modelfile.json_values import restored, stored
from gaussfold.models.gaussian.statistics import LevelCounts, Statistics

_MOMENTS = ("rows", "weight", "mean", "mean_low", "rounding")


def store_tally(tally: Statistics) -> tuple[dict[str, Any], dict[str, Host]]:
    moments, omissions = tally.moments.mapped(to_host), tally.omissions
    arrays = {name: getattr(moments, name) for name in _MOMENTS}
    scatter, sizes = moments.scatter, None
    if (factor := scatter.factor) and moments.form.is_wide(*factor.rows.shape):
        groups = [_rotated(factor.rows[factor.owner == g]) for g in range(factor.groups)]
        arrays["factor"], sizes = np.concatenate(groups), list(map(len, groups))
    else:
        arrays["scatter"] = scatter.values
    arrays["missing"] = omissions.per_column
    arrays |= {f"counts_{at}": counts.table for at, counts in enumerate(tally.categories)}
    record = {
        "classes": _stored_labels(tally.classes),
        "features": asdict(tally.schema),
        "levels": [_stored_labels(counts.levels) for counts in tally.categories],
        "factor_rows": sizes,
        "row_counts": list(
            map(int, (omissions.n_rows, omissions.n_left_out, omissions.n_unlabelled))
        ),
    }
    return record, arrays


def _rotated(rows: Host) -> Host:
    """The principal axes of a factor: the same scatter, without the training rows that it held."""
    # Equal column lengths keep the rotation, and so each column's digits, free of the units.
    lengths = np.linalg.norm(rows, axis=0)
    left = np.linalg.svd(rows / np.where(lengths > 0, lengths, 1), full_matrices=False)[0]
    axes: Host = left.T @ rows
    return axes


def _stored_labels(labels: Host) -> Any:
    record = stored(labels)
    if restored(record).tolist() != labels.tolist():
        raise DataError(f"A model file cannot hold {listing(labels.tolist())} exactly; use text.")
    return record


def restore_tally(record: dict[str, Any], archive: Archive, form: Form) -> Statistics:
    classes = _labels(record["classes"], "classes")
    # The array comes before the schema, so that the file's size bounds the number of features.
    missing = _counts(archive, "missing", record["features"]["n_features"]).astype(np.int64)
    schema = _layout(**record["features"])
    K, p = len(classes), max(len(schema.numeric), 1)
    rows, weight = _counts(archive, "rows", K), _counts(archive, "weight", K)
    expect(((rows > 0) == (weight > 0)).all() and not (rows % 1).any(), "rows and weight disagree")
    mean, low = archive.array("mean", K, p), archive.array("mean_low", K, p)
    scatter = _scatter(record["factor_rows"], archive, form, form.groups(K), p)
    moments = Moments(form, rows, weight, mean, low, scatter, _counts(archive, "rounding", p))
    expect((moments.spread >= 0).all() and np.isfinite(moments.spread).all(), "invalid variances")

    levels = [_labels(one, "levels") for one in record["levels"]]
    expect(len(levels) == len(schema.categorical), "levels and features disagree")
    categories = tuple(
        LevelCounts(one, _counts(archive, f"counts_{at}", K, len(one)))
        for at, one in enumerate(levels)
    )
    read, left_out, unlabelled = record["row_counts"]
    expect(all(is_count(n, least=0) for n in (read, left_out, unlabelled)), "invalid row_counts")
    return Statistics(
        schema, classes, moments, categories, Omissions(read, left_out, unlabelled, missing)
    )


def _counts(archive: Archive, name: str, *shape: int) -> Host:
    array = archive.array(name, *shape)
    expect((array >= 0).all(), f"{name} holds a negative number")
    return array


def _labels(record: Any, name: str) -> Host:
    labels: Host = restored(record)
    expect(isinstance(labels, np.ndarray) and labels.ndim == 1, f"invalid {name}")
    in_order = not len(labels) or (encode(labels).codes == np.arange(len(labels))).all()
    expect(in_order, f"the {name} are not sorted and distinct")
    return labels


def _layout(n_features: int, names: Any, categorical: list[int], unused: list[int]) -> Schema:
    expect(is_count(n_features), "invalid n_features")
    if names is not None:
        valid = isinstance(names, list) and len(set(names)) == len(names) == n_features
        expect(valid and "\n".join(names).encode() is not None, "invalid feature names")
    positions = categorical + unused
    valid = all(is_count(at, least=0) and at < n_features for at in positions)
    expect(valid and len(set(positions)) == len(positions), "invalid feature positions")
    return Schema(n_features, names and tuple(names), tuple(categorical), tuple(unused))


def _scatter(sizes: Any, archive: Archive, form: Form, groups: int, p: int) -> Scatter:
    if sizes is not None:
        valid = len(sizes) == groups and all(is_count(size, least=0) for size in sizes)
        expect(valid and form.is_wide(sum(sizes), p), "invalid factor_rows")
        rows = archive.array("factor", sum(sizes), p)
        return FactorScatter(rows, np.repeat(np.arange(groups), sizes), groups)
    if form.diagonal:
        return DiagonalScatter(archive.array("scatter", groups, p))
    scatter = archive.array("scatter", groups, p, p)
    roots = np.sqrt(np.abs(scatter.diagonal(axis1=1, axis2=2)))
    bound = roots[:, :, None] * roots[:, None, :]
    symmetric = (np.abs(scatter - scatter.mT) <= 1e-6 * bound).all()
    expect(symmetric and (np.abs(scatter) <= 1.001 * bound + 1e-150).all(), "invalid scatter")
    return MatrixScatter(scatter)
