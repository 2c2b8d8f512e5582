"""A model file is used as data or refused in a line, whatever has happened to it."""

import io
import json
import pickle
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

import gaussfold as gf

FIXTURES = ROOT / "tests" / "data" / "models_v1"
NAMES = sorted(path.stem for path in FIXTURES.glob("*.npz"))
seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.npz"


def entries(name):
    with zipfile.ZipFile(FIXTURES / f"{name}.npz") as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def rewrite(path, name, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for entry, data in (entries(name) | changes).items():
            archive.writestr(entry, data)
    return path


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def edited(name, **changes):
    return {"model.json": json.dumps(json.loads(entries(name)["model.json"]) | changes)}


def declaring(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (edited("lda", version=3), "version 3 model file.*newer gaussfold"),
        (edited("lda", format="other"), "not a gaussfold model"),
        (edited("lda", estimator={"kind": "os.system"}), "kind of model is unknown"),
        (edited("lda", features={"n_features": 10**12}), "missing has shape"),
        (edited("lda", factor_rows=[10**12]), "invalid factor_rows"),
        ({"model.json": "[" * 100_000}, "damaged"),
        ({"mean.npy": npy(np.zeros((3, 5)))}, r"mean has shape \(3, 5\), not \(3, 4\)"),
        ({"mean.npy": npy(np.full((3, 4), np.nan))}, "mean holds NaN"),
        ({"mean.npy": npy(np.full((3, 4), None))}, "mean holds object"),
        ({"mean.npy": declaring((10**9, 10**9))}, "mean has shape"),
        ({"mean.npy": declaring((3, 4))}, "wrong length"),
        ({"mean.npy": bytes(20_000_000)}, "more than the file can hold"),
        ({"weight.npy": npy(-np.ones(3))}, "negative"),
        ({"scatter.npy": npy(np.arange(16.0).reshape(1, 4, 4))}, "invalid scatter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(path, changes, message):
    with pytest.raises(gf.DataError, match=message):
        gf.load(rewrite(path, "lda", changes, zipfile.ZIP_DEFLATED))


def test_foreign_files(path):
    for data in (b"", b"a,b\n1,2\n", pickle.dumps(gf.LDA())):
        path.write_bytes(data)
        with pytest.raises(gf.DataError, match="not a gaussfold model"):
            gf.load(path)
    np.savez(path, x=np.ones(3))
    with pytest.raises(gf.DataError, match="not a gaussfold model"):
        gf.load(path)
    with pytest.raises(gf.DataError, match="cannot be opened"):
        gf.load(path.parent)


def test_a_stored_formula_cannot_run_code(path):
    marker = path.parent / "ran"
    design = json.loads(entries("lda")["model.json"])["design"]
    design["factors"][2]["expression"] = f"open({str(marker)!r}, 'w')"
    with pytest.raises(gf.DataError, match="damaged"):
        gf.load(rewrite(path, "lda", edited("lda", design=design)))
    assert not marker.exists()


@seeded
@given(
    st.sampled_from(NAMES), st.floats(0, 1, exclude_max=True), st.binary(max_size=4), st.booleans()
)
def test_damaged_bytes_never_give_another_model(path, name, share, patch, cut):
    data = (FIXTURES / f"{name}.npz").read_bytes()
    at = int(share * len(data))
    path.write_bytes(data[:at] + patch + (b"" if cut else data[at + len(patch) :]))
    with suppress(gf.DataError):
        assert str(gf.load(path)) == str(gf.load(FIXTURES / f"{name}.npz"))


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@seeded
@given(
    st.sampled_from(NAMES),
    st.integers(0, 10_000),
    st.sampled_from(
        [None, True, -1, 0, 1, 0.5, 10**30, 1e308, "", "x", "\ud800", [], [[]], [0], {}]
    ),
)
def test_an_edited_record_is_refused_or_works(path, name, place, value):
    record = json.loads(entries(name)["model.json"])
    found = list(places(record))
    holder, key = found[place % len(found)]
    holder[key] = value
    with suppress(gf.DataError):
        model = gf.load(rewrite(path, name, {"model.json": json.dumps(record)}))
        assert "Classes" in str(model) or not record["solvable"]
        rows, _ = model.sample(3, random_state=0)
        np.testing.assert_allclose(model.predict_proba(rows).sum(axis=1), 1)
