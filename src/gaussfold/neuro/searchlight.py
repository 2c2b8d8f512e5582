"""`searchlight`: a cross-validated score for each neighbourhood of features."""

from functools import partial

import numpy as np
from scipy import sparse

from gaussfold.core.array.backend import Array, Host, contiguous, namespace, place, slices
from gaussfold.data.arguments import Estimator, Matrix, RandomState, Splits, Vector, seed_of
from gaussfold.data.dask_collections import refuse_partitioned
from gaussfold.data.dataset import Inputs
from gaussfold.data.features import first_features
from gaussfold.docstrings import documented
from gaussfold.messages import DataError
from gaussfold.neuro.maps import Mapper, MapSlice, grouped_by_gaps, missing_cells
from gaussfold.neuro.score_map import ScoreMap
from gaussfold.validation.splits import Scheme


def _neighbourhoods(X: Array, columns: Host) -> Array:
    """(centres, rows, features), with each row in one piece of memory."""
    xp = namespace(X)
    chosen = xp.take(X, place(columns.ravel(), X), axis=1)
    return xp.moveaxis(xp.reshape(chosen, (X.shape[0], *columns.shape)), 1, 0)


@documented
def searchlight(
    model: Estimator,
    X: Matrix,
    y: Vector,
    neighbors: Matrix,
    cv: Splits = 5,
    groups: Vector | None = None,
    sample_weight: Vector | None = None,
    refit_priors: bool = False,
    *,
    scoring: str = "accuracy",
    n_permutations: int = 0,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> ScoreMap:
    """Cross-validate a model on each neighbourhood of the features of X, which is rows × features.

    Parameters
    ----------
    model : LDA, QDA, NaiveBayes or RDA
    neighbors : sparse matrix or array of shape (centres, p)
        Its nonzero entries mark each centre's features.

    Returns
    -------
    ScoreMap

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(40, 6)), np.arange(40) % 2
    >>> gf.searchlight(gf.LDA(), X, y, np.eye(5, 6) + np.eye(5, 6, 1)).scores.shape
    (5,)
    """
    refuse_partitioned(X, "searchlight")
    numbers = first_features(X, None).numbers
    n, p = numbers.shape
    X = numbers[..., 0:n, :]
    graph = sparse.csr_array(neighbors, copy=True)
    if graph.ndim != 2 or graph.shape[1] != p:
        raise DataError(f"neighbors must be centres × {p:,} features; its shape is {graph.shape}.")
    graph.sum_duplicates()
    graph.eliminate_zeros()
    missing = missing_cells(X)
    dropped = np.zeros(n, bool) if missing is None else missing.all(axis=1)
    scheme = Scheme(cv, seed_of(random_state), refit_priors)
    inputs = Inputs(range(n), y, sample_weight, groups)
    mapper = Mapper(
        model,
        inputs,
        X,
        dropped,
        int(np.diff(graph.indptr).max(initial=0)),
        scheme,
        scoring,
        n_permutations,
    )
    mapper.note_extremes(X := contiguous(X), "feature {}".format)
    if dropped.any():
        X = namespace(X).where(place(dropped[:, None], X), 0.0, X)
    sizes, batches = np.diff(graph.indptr), []
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        gaps = (
            None
            if missing is None
            else (graph[alike] != 0).astype(np.int32) @ (missing.T & ~dropped) > 0
        )
        for centres, incomplete in grouped_by_gaps(alike, gaps):
            columns = graph.indices[graph.indptr[centres, None] + np.arange(size)].astype(np.intp)
            batches += [
                MapSlice(
                    centres[some],
                    partial(_neighbourhoods, X, columns[some]),
                    columns[some],
                    incomplete,
                )
                for some in slices(len(centres), mapper.members_per_batch(X, size))
            ]
    return ScoreMap(**mapper.run(batches, graph.shape[0], X, "centre", progress))
