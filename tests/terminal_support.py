"""Running the command line from tests."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import polars as pl
from support import ROOT

from gaussfold.cli import main

IRIS, PENGUINS, PLANE, WINE = (
    ROOT / "examples" / f"{name}.csv" for name in ("iris", "penguins", "plane", "wine")
)


class Run(NamedTuple):
    status: int
    out: str
    err: str


def attempt(*words):
    """Run a command in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, words)))
    return Run(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run(*words):
    """The output of a command that must succeed, with its lines joined."""
    status, out, err = attempt(*words)
    assert status == 0, err
    return " ".join(out.split())


def record(*words):
    status, out, err = attempt(*words, "--json")
    assert status == 0, err

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(out, parse_constant=refuse)


def table(*words):
    status, out, err = attempt(*words)
    assert status == 0, err
    return pl.read_csv(out.encode(), infer_schema_length=None)


def error(*words):
    """The one line of a command that must fail."""
    status, out, err = attempt(*words)
    assert status != 0
    assert out == ""
    assert err.count("\n") == 1, err
    assert "Unexpected" not in err, err
    return err


def process(*words, python=(), **options):
    command = [sys.executable, *python, "-m", "gaussfold", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def posteriors(frame):
    return frame.select(pl.selectors.starts_with("p_")).to_numpy()
