"""Tables that come in parts: a tally per part, a tree of merges, and lazy predictions.

For Dask arrays and data frames, Dask does all the scheduling, on the caller's Client if there is
one. No rows reach the client.
"""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, reduce, wraps
from itertools import count
from typing import Any, TypeVar, cast

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.core.array.threads import sole_use_of_cores, thread_count
from gaussfold.data.dataset import Dataset, dataset_of
from gaussfold.data.features import Schema, features_like, first_features
from gaussfold.data.labels import as_vector, is_instance
from gaussfold.messages import DataError
from gaussfold.models.gaussian.options import Options
from gaussfold.models.gaussian.statistics import Statistics, merge_statistics, statistics_of

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])
_FAN_IN = 8


@dataclass(frozen=True)
class Inputs:
    """Some rows of a table that is too large to hold at once."""

    X: Any
    y: Any
    weights: Any = None
    groups: Any = None

    def dataset(self, options: Options, schema: Schema | None = None) -> Dataset:
        features = (
            first_features(self.X, options.categorical, least_rows=0)
            if schema is None
            else features_like(self.X, schema, "the model")
        )
        return dataset_of(features, self.y, self.weights, whole=False)

    def tally(self, options: Options) -> Statistics:
        return statistics_of(self.dataset(options), options.form)[0]


class Partitions:
    """A table in parts, which can be read more than once and always come in the same order."""

    grouped = False

    def reduce(self, work: Callable[[Inputs, int], T], merge: Callable[[T, T], T]) -> T:
        """Merge `work(part, number)` over the parts, in their order, so that results repeat."""
        raise NotImplementedError

    def lazily(self, work: Callable[[Inputs, int], Host], like: Host) -> Any:
        """The rows of `work(part, number)` for all parts, as a lazy array."""
        raise AttributeError("Results for each row are not kept when a file is read in batches.")


def _is_array(X: Any) -> bool:
    return is_instance(X, "dask.array", "Array")


def is_partitioned(X: Any) -> bool:
    return _is_array(X) or any(
        is_instance(X, "dask.dataframe", name) for name in ("DataFrame", "Series")
    )


def _in_whole_rows(X: Any) -> Any:
    if _is_array(X) and X.ndim != 2:
        raise DataError(f"X must be rows × features; its shape is {X.shape}.")
    return X.rechunk({1: -1}) if _is_array(X) and X.numblocks[1] > 1 else X


def _pieces(collection: Any) -> list[Any]:
    if _is_array(collection):
        return list(np.ravel(collection.to_delayed()))
    # Optimising joins small files into partitions, and differently for each choice of columns.
    return list(collection.to_delayed(optimize_graph=False))


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """One value per row, cut where X is."""
    import dask.array as da
    from dask import compute, delayed

    if values is None:
        return [None] * X.npartitions
    if not is_partitioned(values) or (_is_array(values) and not np.isnan(values.shape[0])):
        if not _is_array(X):
            lengths = compute(*map(delayed(len), _pieces(X)))
        else:
            lengths = (X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X).chunks[0]
        values = (
            values if _is_array(values) else da.from_array(as_vector(values), chunks=-1, name=False)
        )
        if values.shape != (sum(lengths),):
            raise DataError(f"{name} has shape {values.shape}, but X has {sum(lengths):,} rows.")
        values = values.rechunk((lengths,))
    if values.npartitions != X.npartitions:
        raise DataError(
            f"X has {X.npartitions} partitions and {name} has {values.npartitions}. "
            "Partition them alike."
        )
    return _pieces(values)


def refuse_partitioned(X: Any, what: str) -> None:
    if is_partitioned(X):
        raise DataError(
            f"{what} needs all rows in memory. Call compute() on the Dask collection first."
        )


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def _mapped(function: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
    from dask import delayed

    # The function, with the model that it holds, stands only once in the graph.
    shared = delayed(partial(_call, function), traverse=False)
    return [delayed(_call)(shared, *arguments) for arguments in zip(*columns, strict=False)]


def _joined(pieces: list[Any], X: Any, like: Host) -> Any:
    """A Dask array of delayed pieces, each with a row for each row of a partition of X."""
    import dask.array as da

    lengths = X.chunks[0] if _is_array(X) else [np.nan] * X.npartitions
    shapes = ((length, *like.shape[1:]) for length in lengths)
    return da.concatenate(
        [da.from_delayed(*pair, meta=like) for pair in zip(pieces, shapes, strict=True)]
    )


class DaskPartitions(Partitions):
    def __init__(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
        from dask import delayed

        if y is None:
            raise DataError("A classifier requires y to be passed, but the target y is None.")
        self.X, self.grouped = _in_whole_rows(X), groups is not None
        others = {"y": y, "sample_weight": sample_weight, "groups": groups}
        columns = [_beside(self.X, values, name) for name, values in others.items()]
        self.parts = [
            delayed(Inputs)(*pieces) for pieces in zip(_pieces(self.X), *columns, strict=True)
        ]

    def reduce(self, work: Callable[[Inputs, int], T], merge: Callable[[T, T], T]) -> T:
        return reduce_delayed(self.parts, work, merge)

    def lazily(self, work: Callable[[Inputs, int], Host], like: Host) -> Any:
        return _joined(_mapped(work, self.parts, count()), self.X, like)


def reduce_delayed(
    parts: list[Any], work: Callable[[Any, int], T], merge: Callable[[T, T], T]
) -> T:
    """`Partitions.reduce` on Dask's delayed values, as a tree."""
    from dask import delayed

    level = _mapped(work, parts, count())
    while len(level) > 1:
        level = [
            delayed(reduce)(merge, level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)
        ]
    # With a part for each of Dask's threads, ours and BLAS's would only contend with them.
    with sole_use_of_cores() if len(parts) >= thread_count(np.empty(0)) else nullcontext():
        return cast(T, level[0].compute())


def statistics_of_partitions(parts: Partitions, options: Options) -> Statistics:
    return parts.reduce(lambda part, _: part.tally(options), merge_statistics)


def map_rows(X: Any, function: Callable[[Any], Any]) -> Any:
    """A lazy Dask array of `function`, which gives a row of results for each row of a partition."""
    X = _in_whole_rows(X)
    if _is_array(X):
        like = function(np.zeros((0, X.shape[1]), X.dtype))
    else:
        from dask.dataframe.utils import make_meta

        like = function(make_meta(X))
    return _joined(
        _mapped(lambda rows: np.asarray(function(rows)), _pieces(X)), X, np.asarray(like)
    )


def row_wise(method: Method) -> Method:
    """Let a method that treats each row by itself take Dask collections, lazily."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if type(X) is np.ndarray or not is_partitioned(X):
            return method(self, X, *arguments, **options)
        model = self._frozen()
        return map_rows(X, lambda rows: dispatch(model, rows, *arguments, **options))

    return cast(Method, dispatch)
