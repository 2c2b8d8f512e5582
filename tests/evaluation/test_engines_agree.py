"""The same rows give the same result in memory, in a stream of batches and on Dask."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import blobs

import gaussfold as gf
from gaussfold.formula.model_frame import ModelFrame
from gaussfold.formula.streaming import BatchPartitions, Roles
from gaussfold.tables import delimited
from gaussfold.tables.reading import open_table
from gaussfold.validation.driver import assess, validate
from gaussfold.validation.scores import BOUNDED, TEST_SET
from gaussfold.validation.splits import Scheme

dd = pytest.importorskip("dask.dataframe")
N, FEATURES = 200, ["a", "b", "flat"]
ROLES = [
    Roles(),
    Roles(weights="tiny"),
    Roles(weights="counts"),
    Roles(groups="patient"),
    Roles("uneven", "patient"),
]


@pytest.fixture(params=[2, 3])
def table(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4000)
    random, (X, y) = np.random.default_rng(2), blobs(N, 2, request.param, signal=0.5)
    patient = np.arange(N) % 20
    X += random.normal(size=(20, 2))[patient]
    X[::41, 1] = np.nan
    columns = {"y": y, "a": X[:, 0], "b": X[:, 1], "flat": 1.5, "patient": patient, "tiny": 1 / N}
    columns |= {"counts": random.integers(0, 4, N), "uneven": random.uniform(0.1, 3, N)}
    frame = pl.DataFrame(columns)
    frame.write_csv(tmp_path / "table.csv")
    return frame.to_pandas(), tmp_path / "table.csv"


def arguments(frame, roles):
    extras = {"sample_weight": roles.weights, "groups": roles.groups}
    return (frame[FEATURES], frame["y"]), {k: frame[name] for k, name in extras.items() if name}


def batches(path, roles):
    formula = f"y ~ {' + '.join(FEATURES)}"
    rows = ModelFrame(open_table(path), formula, extras=roles.columns, in_memory=False)
    assert len(list(rows.batches())) > 3
    return BatchPartitions(rows, roles)


def assert_same(streamed, lazy, held):
    for result in (streamed, lazy):
        ours, expected = result.to_dict(), held.to_dict()
        assert ours.pop("auc_error") == 0
        assert ours.keys() == expected.keys()
        for key, value in expected.items():
            if key in ("method", "auc_method", "notices", "positive"):
                assert ours[key] == value
            else:
                assert_allclose(np.array(ours[key], float), np.array(value, float), rtol=1e-9)
        for score in BOUNDED:
            assert_allclose(result.interval(score), held.interval(score), rtol=1e-9)
        assert_allclose(result.roc(0), held.roc(0), atol=1e-9)
        assert (result.notices, result.procedure) == (held.notices, held.procedure)
        assert str(result) == str(held)
        assert str(result.model) == str(held.model)
    proba = np.hstack([part for _, part in streamed.per_row(lambda rows: rows.proba(), None)]).T
    assert_allclose(proba, held.proba, atol=1e-9)
    assert_allclose(lazy.proba.compute(), held.proba, atol=1e-9)
    assert_array_equal(lazy.predicted.compute(), held.predicted)


@pytest.mark.parametrize("roles", ROLES, ids=lambda roles: "+".join(roles.columns))
@pytest.mark.parametrize("cv", ["loo", 4, None])
def test_everything_in_the_result_agrees(table, roles, cv):
    frame, path = table
    two = frame["y"].nunique() == 2
    model, positive = (gf.LDA(threshold=0.4), 0) if two else (gf.QDA(costs={1: 2}), None)
    given = [arguments(one, roles) for one in (dd.from_pandas(frame, npartitions=3), frame)]
    if cv is None:
        model.fit(frame[FEATURES][::2], frame["y"][::2])
        streamed = assess(model, batches(path, roles), TEST_SET, positive)
        lazy, held = (gf.evaluate(model, *xy, **rest, positive=positive) for xy, rest in given)
    else:
        streamed = validate(model, batches(path, roles), Scheme(cv), positive)
        lazy, held = (
            gf.cross_validate(model, *xy, cv, **rest, positive=positive) for xy, rest in given
        )
    assert_same(streamed, lazy, held)
    assert {"missing", "constant", *["threshold"] * two} <= {n.code for n in held.notices}


@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize(("n", "copies"), [(24, 1), (40, 3)])
def test_pairs_and_copies_agree(tmp_path, monkeypatch, n, copies, cv):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    X, y = blobs(n, 3, 2, signal=0.5)
    frame = pl.DataFrame({"y": y, **dict(zip(FEATURES, X.T, strict=True))})
    frame = pl.concat([frame] * copies)
    frame.write_csv(path := tmp_path / "table.csv")
    frame = frame.to_pandas()
    lazy, held = (
        gf.cross_validate(gf.LDA(), one[FEATURES], one["y"], cv)
        for one in (dd.from_pandas(frame, npartitions=3), frame)
    )
    assert_same(validate(gf.LDA(), batches(path, Roles()), Scheme(cv), None), lazy, held)
    assert ("copies" in {notice.code for notice in held.notices}) == (copies > 1)
    assert ("leave-pair-out" in held.auc_method) == (copies == 1 and cv == "loo")
