"""A small file cannot ask for much memory, and no output destroys what it should not."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import ROOT
from terminal_support import IRIS, process, run

import gaussfold as gf
from gaussfold.tables.output import write_csv
from gaussfold.tables.reading import open_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def peak_while_refusing(read, path, message):
    tracemalloc.start()
    try:
        with pytest.raises(gf.DataError, match=message):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", [b"", b"a,b\n" + b"1,2\n" * 20])
def test_an_endless_line(start):
    Path("t.gz").write_bytes(gzip.compress(start) + gzip.compress(b"1," * 500_000) * 1000)
    assert peak_while_refusing(gf.read_table, "t.gz", "a row of over 32 MB") < 200e6


def test_a_line_with_too_many_cells():
    Path("t.csv").write_text("a,b\n1,2\n" + "1," * 2_000_000)
    with pytest.raises(gf.DataError, match="Line 3 has over 1,000,000 cells"):
        gf.read_table("t.csv")


def test_the_size_of_a_gzipped_table_is_not_underestimated():
    Path("t.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 1_000_000))
    assert open_table("t.gz").estimated_rows == pytest.approx(1_000_000, rel=0.01)


def labels(dtype, items):
    return {"type": "array", "value": {"dtype": dtype, "shape": [len(items)], "items": items}}


def wide_interactions(record):
    levels = [str(level) for level in range(300)]
    factors = [
        {"name": name * 20_000, "columns": [name], "expression": None, "levels": levels}
        for name in "ab"
    ]
    record["design"] |= {"factors": factors, "terms": [[0, 1]]}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda r: r.update(levels=[labels("<U99999", ["a"] * 30)] * 200), "labels claim more"),
        (lambda r: r.update(classes=labels("<U0", ["a" * 30_000] + [""] * 9000)), "unknown type"),
        (lambda r: r.update(steps=[[]] * 200_000), "more than the file can hold"),
        (wide_interactions, "too many features"),
    ],
)
def test_a_model_file_has_one_budget(edit, message):
    with zipfile.ZipFile(ROOT / "tests" / "data" / "models_v1" / "lda.npz") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    edit(record := json.loads(entries["model.json"]))
    with zipfile.ZipFile("m", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (entries | {"model.json": json.dumps(record)}).items():
            archive.writestr(name, data)
    assert peak_while_refusing(gf.load, "m", message) < 50e6


@posix_only
def test_standard_output_by_name_is_appended_to():
    run("fit", IRIS, "Species ~ .", "-o", "m")
    Path("log").write_text("earlier\n")
    words = [sys.executable, "-m", "gaussfold", "predict", "m", IRIS, "-o", "/dev/stdout"]
    with Path("log").open("a") as log:
        subprocess.run(words, stdout=log, stderr=subprocess.DEVNULL, check=True)
    first, header, *rows = Path("log").read_text().splitlines()
    assert (first, header[:9], len(rows)) == ("earlier", "predicted", 150)


@posix_only
def test_the_file_behind_standard_input_is_an_input():
    shutil.copy(IRIS, "in.csv")
    with Path("in.csv").open() as file:
        _, err = process("fit", "-", "Species ~ .", "-o", "in.csv", stdin=file).communicate()
    assert b"also an input" in err
    assert Path("in.csv").read_bytes() == IRIS.read_bytes()


@posix_only
def test_only_a_terminal_gets_escape_codes_spelled_out():
    frame = pl.DataFrame({"id\x1b[2J": ["\x1b]0;title\x07", "\x9b1m"]})
    reader, terminal = os.openpty()
    write_csv([frame], os.ttyname(terminal))
    shown = b""
    while shown.count(b"\n") < 3:
        shown += os.read(reader, 1000)
    os.close(terminal), os.close(reader)
    assert shown.split() == [rb"id\x1b[2J", rb"\x1b]0;title\x07", rb"\x9b1m"]
    write_csv([frame], "out.csv")
    assert pl.read_csv("out.csv").equals(frame)


@posix_only
def test_a_hangup_leaves_no_unfinished_file():
    run("fit", IRIS, "Species ~ Sepal.Length", "-o", "m")
    pl.DataFrame({"Sepal.Length": np.ones(3_000_000, np.int8)}).write_parquet("long.parquet")

    def not_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with process("predict", "m", "long.parquet", "-o", "out", preexec_fn=not_under_nohup) as child:
        while child.poll() is None and not list(Path().glob(".out*.partial")):
            time.sleep(0.005)
        child.send_signal(signal.SIGHUP)
        assert child.communicate()[1] == b"Error: Interrupted.\n"
    assert not list(Path().glob("*out*"))
