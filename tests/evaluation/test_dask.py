"""Dask collections give the in-memory results, on the local scheduler and on a real cluster."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import PLAIN, ROOT, blobs, codes, read, split

import gaussfold as gf
from gaussfold.validation import ranks

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
CHUNKS = (70, 0, 1, 129, 100)


def hard_table():
    """Sorted by class, far from the origin, with an outlier and missing values."""
    X, y = blobs(300)
    order = np.argsort(-y, kind="stable")
    X, y = X[order] + 1e9, np.array(list("abc"))[y[order]]
    X[5, 0], X[::50, 2] = 1e12, np.nan
    return X, y


def assert_same_result(ours, expected):
    for name in ("confusion", "auc", "log_loss", "brier", "n"):
        assert_allclose(getattr(ours, name), getattr(expected, name), rtol=1e-9, err_msg=name)
    assert_allclose(ours.proba.compute(), expected.proba, atol=1e-9)
    assert_array_equal(ours.predicted.compute(), expected.predicted)
    assert (ours.method, codes(ours)) == (
        expected.method,
        codes(expected),
    )


@pytest.mark.parametrize("model", [*PLAIN, gf.RDA(0.5, "auto")], ids=repr)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 4},
        {"sample_weight": np.linspace(0, 2, 300), "refit_priors": True},
        {"groups": np.arange(300) % 7},
        {"groups": np.arange(300) % 7, "cv": 2},
    ],
)
def test_cross_validation_of_arrays(model, options):
    X, y = hard_table()
    ours = gf.cross_validate(model, da.from_array(X, (CHUNKS, 3)), da.from_array(y, 77), **options)
    assert_same_result(ours, gf.cross_validate(model, X, y, **options))


def test_predictions_are_lazy_and_fixed_when_asked_for():
    X, y = hard_table()
    lazy, expected = da.from_array(X, (CHUNKS, -1)), gf.LDA().fit(X, y)
    model = gf.LDA().fit(lazy, y)
    methods = ("predict_proba", "predict_log_proba", "decision_function", "transform", "typicality")
    results, predicted = [getattr(model, name)(lazy) for name in methods], model.predict(lazy)
    assert model.score(lazy, y) == expected.score(X, y)
    assert_same_result(gf.evaluate(model, lazy, y), gf.evaluate(expected, X, y))
    model.fit(*blobs())
    for name, result in zip(methods, results, strict=True):
        assert isinstance(result, da.Array)
        assert_allclose(result.compute(), getattr(expected, name)(X), atol=1e-9)
    assert_array_equal(predicted.compute(), expected.predict(X))


@pytest.mark.parametrize("cv", ["loo", 3])
def test_data_frames_with_categories(cv):
    table = read(ROOT / "examples" / "penguins.csv")
    lazy = dd.from_pandas(table, npartitions=6)
    lazy, table = lazy.map_partitions(lambda rows: rows[rows.index >= 60]), table[60:]
    ours = gf.cross_validate(gf.NaiveBayes(), *split(lazy, "species"), cv)
    assert_same_result(ours, gf.cross_validate(gf.NaiveBayes(), *split(table, "species"), cv))
    assert_allclose(ours.model.predict_proba(lazy).compute(), ours.model.predict_proba(table))


def test_wide_data_in_parts():
    X, y = blobs(20, 140)
    assert_same_result(
        gf.cross_validate(gf.LDA(), da.from_array(X, (7, -1)), y), gf.cross_validate(gf.LDA(), X, y)
    )


def test_a_binned_auc_is_within_its_stated_bound(monkeypatch):
    monkeypatch.setattr(ranks, "_BINS", 2000)
    X, y = blobs(20_000, K=2, signal=0.3)
    ours, other = (
        gf.cross_validate(gf.LDA(), da.from_array(X, (rows, -1)), y) for rows in (3000, 7000)
    )
    assert abs(ours.auc - gf.cross_validate(gf.LDA(), X, y).auc) <= ours.auc_error < 2e-3
    assert ours.auc == pytest.approx(other.auc, abs=1e-7)
    assert "binned" in str(ours)


def test_the_model_stands_once_in_the_graph():
    model = gf.QDA().fit(*blobs(600, 60))
    graph = model.predict(da.zeros((20_000, 60), chunks=(100, -1))).dask
    assert len(pickle.dumps(model)) * 3 > len(distributed.protocol.pickle.dumps(dict(graph)))


def test_steps_that_need_all_rows_say_so():
    X, y = blobs()
    lazy = da.from_array(X, (30, -1))
    for attempt in (
        gf.Stepwise().fit,
        lambda X, y: gf.permutation_test(gf.LDA(), X, y),
        lambda X, y: gf.cross_validate(gf.RDACV(), X, y),
    ):
        with pytest.raises(gf.DataError, match="all rows in memory"):
            attempt(lazy, y)


def test_killing_a_worker_changes_no_result(tmp_path):
    X, y = hard_table()
    marker = str(tmp_path / "killed")

    def die_once(block, block_id=None):
        if block_id and block_id[0] == 3 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (CHUNKS, -1)).map_blocks(die_once, meta=X[:0])
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        assert_same_result(
            gf.cross_validate(gf.QDA(), lazy, pd.Series(y)), gf.cross_validate(gf.QDA(), X, y)
        )
    assert Path(marker).exists()


def test_a_frame_from_many_small_parquet_files(tmp_path):
    X, y = blobs(400, 10)
    table = pd.DataFrame(X, columns=list("abcdefghij")).assign(y=y)
    dd.from_pandas(table, npartitions=20).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    for columns in (list("abcdefghij"), ["a", "b"]):
        expected = gf.cross_validate(gf.LDA(), table[columns], y)
        for labels in (lazy["y"], y):
            found = gf.cross_validate(gf.LDA(), lazy[columns], labels)
            assert_allclose(found.proba.compute(), expected.proba, atol=1e-12)
        predicted = found.model.predict(lazy[columns]).compute()
        assert predicted.tolist() == expected.model.predict(table[columns]).tolist()
