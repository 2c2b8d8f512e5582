"""Time `gaussfold evaluate` as a whole process, and measure its memory on a large file.

    python benchmarks/command_line.py [--only speed|scale] [--gigabytes 4] [--folder DIR]

It writes its tables to a temporary folder, and removes them. Peak memory needs Linux or macOS.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

FEATURES, CLASSES, BYTES_IN_ROW = 20, 5, 193
ENGINES = ["c", "pyarrow"] if find_spec("pyarrow") else ["c"]

# Tables are made in a child, because a child's peak memory starts from its parent's.
WRITE_TABLE = f"""
import sys
import numpy as np
import polars as pl

path, rows = sys.argv[1], int(sys.argv[2])
random = np.random.default_rng(0)
means = 0.4 * random.normal(size=({CLASSES}, {FEATURES}))
with open(path, "wb") as file:
    for start in range(0, rows, 250_000):
        y = random.integers({CLASSES}, size=min(250_000, rows - start))
        X = means[y] + random.normal(size=(len(y), {FEATURES}))
        frame = pl.DataFrame(X, [f"x{{j}}" for j in range({FEATURES})]).with_columns(y=y)
        frame.write_csv(file, include_header=start == 0, float_precision=6)
"""

PEER = """
import json, sys
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

X = pd.read_csv(sys.argv[1], engine=sys.argv[2])
y = X.pop("y").to_numpy()
X = X.to_numpy()
model = LinearDiscriminantAnalysis(solver=sys.argv[3]).fit(X, y)
print(json.dumps({"accuracy": (model.predict(X) == y).mean()}))
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    answer: dict


def measure(*arguments):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"A run failed with status {status}.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Measured(time.perf_counter() - start, megabytes, json.loads(output or "{}"))


def evaluate(path, *flags):
    return measure("-m", "gaussfold", "evaluate", path, "y ~ .", "--json", *flags)


def report(name, run):
    print(f"  {name:<46}{run.seconds:7.2f} s{run.megabytes:8.0f} MB")


def warm_up(path):
    measure("-c", WRITE_TABLE, path, 1000)
    evaluate(path, "--stream")
    for engine in ENGINES:
        measure("-c", PEER, path, engine, "lsqr")


def speed(path, repeats):
    print(f"1,000,000 rows, {FEATURES} features, {CLASSES} classes; the best of {repeats}")
    measure("-c", WRITE_TABLE, path, 1_000_000)
    ours = "gaussfold evaluate, leave-one-out"
    runs = {ours: []}
    for _ in range(repeats):  # In turns, so that a busy spell slows all alike.
        runs[ours].append(evaluate(path))
        for engine in ENGINES:
            for solver in ("lsqr", "eigen"):
                name = f"pandas ({engine}), scikit-learn ({solver}), one fit"
                runs.setdefault(name, []).append(measure("-c", PEER, path, engine, solver))
    best = {name: min(some, key=lambda run: run.seconds) for name, some in runs.items()}
    for name, run in best.items():
        report(name, run)
    own = best.pop(ours)
    same_job = evaluate(path, "--cv", "none", "--covariance", "mle").answer["accuracy"]
    assert all(abs(run.answer["accuracy"] - same_job) < 2e-6 for run in best.values())
    assert evaluate(path, "--stream").answer["confusion"] == own.answer["confusion"]
    ratio = min(run.seconds for run in best.values()) / own.seconds
    print(f"  The answers agree. Fastest peer / gaussfold: {ratio:.2f} (target: 1 or more)")


def scale(path, gigabytes):
    print("Leave-one-out in batches")
    rows, runs = round(gigabytes * 1e8 / BYTES_IN_ROW), []
    for n in (rows, 10 * rows):
        measure("-c", WRITE_TABLE, path, n)
        runs.append(evaluate(path, "--stream"))
        assert runs[-1].answer["n"] == n
        report(f"{n:,} rows, {path.stat().st_size / 1e9:.2f} GB", runs[-1])
    small, large = runs
    assert abs(large.answer["accuracy"] - small.answer["accuracy"]) < 3 / rows**0.5
    print(
        f"  Ten times the rows: {large.seconds / small.seconds:.1f} times as long, in "
        f"{large.megabytes / small.megabytes:.2f} times the memory (target: under 1,000 MB)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "scale"])
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        # Each program's first run compiles its bytecode into this folder, and is not timed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))
        warm_up(Path(folder, "table.csv"))
        if options.only != "scale":
            speed(Path(folder, "table.csv"), options.repeats)
        if options.only != "speed":
            scale(Path(folder, "table.csv"), options.gigabytes)


if __name__ == "__main__":
    main()
