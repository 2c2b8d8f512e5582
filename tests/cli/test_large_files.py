"""Batches and clusters give the in-memory result."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import blobs
from terminal_support import attempt, error, posteriors, record, run, table

from gaussfold.formula import model_frame as dataset
from gaussfold.tables import delimited, parquet

SCORES = ("n", "confusion", "auc", "log_loss", "brier")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Sorted by class and far from 0, with an outlier; a class and a level come only at the end."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 12_000)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    X, y = blobs(900, 3, K=2)
    at = np.arange(900)
    X[5, 1], X[::97, 2] = 1e8, np.nan
    frame = pl.DataFrame(
        {
            "y": np.where(at < 880, np.array(["m", "n"])[np.sort(y)], "a"),
            "g": np.where(at < 890, np.array(["u", "v"])[at % 2], "t"),
            "x1": X[np.argsort(y), 0] + 1e9,
            "x2": X[:, 1],
            "x3": X[:, 2],
            "w": at % 3,
            "site": at // 100,
        }
    )
    frame.write_csv("all.csv")
    frame.write_parquet("all.parquet")
    for number, start in enumerate(range(0, 900, 300)):
        frame.slice(start, 300).write_csv(f"part-{number}.csv")
    return frame


def assert_same(words, how, tmp_path):
    held = record(*words, "--in-memory", "--predictions", "held.csv")
    streamed = record(*words, *how, "--predictions", "streamed.csv")
    assert (held["data"].pop("streamed"), streamed["data"].pop("streamed")) == (False, True)
    for name in SCORES:
        assert_allclose(streamed[name], held[name], rtol=1e-9, err_msg=name)
    for name in ("classes", "split", "data", "method"):
        assert streamed[name] == held[name]
    assert set(held["notices"]) <= set(streamed["notices"])
    ours, expected = (pl.read_csv(tmp_path / name) for name in ("streamed.csv", "held.csv"))
    assert ours["row", "predicted"].equals(expected["row", "predicted"])
    assert_allclose(posteriors(ours), posteriors(expected), atol=1e-9)


@pytest.mark.parametrize("file", ["all.csv", "all.parquet", "part-*.csv"])
@pytest.mark.parametrize(
    "words",
    [
        ["y ~ x1 + x2 + x3 * g"],
        ["y ~ . - site", "--model", "naive-bayes", "--weights", "w", "--cv", "4"],
        [
            "x3 ~ x1 + g",
            "--split",
            "tertiles",
            "--where",
            "site NOT IN (3, 4, 5)",
            "--model",
            "qda",
        ],
        ["y ~ x1 + x3", "--groups", "site", "--refit-priors"],
        ["y ~ x1 + x3", "--where", "w > 0", "--test-where", "w = 0"],
    ],
    ids=lambda words: words[-1],
)
def test_streamed_evaluate(file, words, tmp_path):
    assert_same(["evaluate", file, *words], ["--stream"], tmp_path)


@pytest.mark.parametrize("how", ["--in-memory", "--stream"])
def test_an_outlier_that_drowns_an_interaction_is_refused(how):
    line = error("evaluate", "part-*.csv", "y ~ x1 + x2 * g + x3", how)
    assert "row 6 of part-*.csv" in line
    assert "'x2:g[v]' is lost to rounding" in line


def test_streamed_fit_and_predict():
    run("fit", "part-*.csv", "y ~ x1 + x3 + g", "--stream", "-o", "streamed")
    run("fit", "all.csv", "y ~ x1 + x3 + g", "--in-memory", "-o", "held")
    ours = table("predict", "streamed", "part-*.csv", "--id", "site")
    assert ours["site"].to_list() == (np.arange(900) // 100).tolist()
    assert_allclose(
        posteriors(ours), posteriors(table("predict", "held", "all.parquet")), atol=1e-9
    )


def test_size_decides_and_a_step_that_needs_all_rows_says_so(monkeypatch):
    monkeypatch.setattr(dataset, "MEMORY_BYTES", 1000)
    assert record("evaluate", "all.csv", "y ~ x1")["data"]["streamed"]
    status, out, err = attempt("evaluate", "all.csv", "y ~ x1", "--permutations", "9")
    assert (status, "Permutation test" in out) == (0, True)
    assert err.startswith("--permutations needs all rows in memory")


@pytest.mark.parametrize("how", ["--stream", "--in-memory"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("x1", np.inf, "'x1'"), ("w", -1, "The weight is -1"), ("site", None, "The group is missing")],
)
def test_errors_name_the_files_own_row(files, how, column, value, message):
    files.with_columns(files[column].scatter(776, value)).write_csv("bad.csv")
    flags = ["--where", "g = 'u'", "--weights", "w", "--groups", "site", how]
    line = error("evaluate", "bad.csv", "y ~ x1", *flags)
    assert message in line
    assert "row 777" in line.lower()


def test_a_cluster_of_two_processes(files, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        how = ["--scheduler", cluster.scheduler_address]
        for words in (
            ["all.parquet", "y ~ x1 + x2 + g", "--cv", "4"],
            ["part-*.csv", "y ~ x1 + x2 + x3", "--where", "site NOT IN (3, 4, 5)"],
        ):
            # Parquet pieces carry their batch size; the workers cut text at the usual size.
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(delimited, "BLOCK_BYTES", 16 << 20)
                assert_same(["evaluate", *words], how, tmp_path)
        files.with_columns(files["x1"].scatter(776, np.inf)).write_parquet("bad.parquet")
        assert "row 777" in error("fit", "bad.parquet", "y ~ x1", "-o", "m", *how).lower()
