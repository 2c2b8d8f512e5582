"""`Auto` against tuned peers on public tables, in predictions and in time on one thread.

    uv run python benchmarks/corpus.py FOLDER [--times]

FOLDER holds a file of `X` and `y` for each table, and the peers' scores on the same folds in
peers.csv. `--times` fits the peers too, on each table's first fold; CatBoost must be installed.
"""

import csv
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import gaussfold as gf

SCORES = ("error", "log_loss", "brier")
CUSHIONS = np.array([0.01, 0.02, 0.01])  # keep a ratio finite where both sides are nearly perfect


def folds_of(X, y):
    return StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)


def scores_of(X, y):
    proba = np.zeros((len(y), y.max() + 1))
    for train, test in folds_of(X, y):
        proba[test] = gf.Auto().fit(X[train], y[train]).predict_proba(X[test])
    truth = np.eye(proba.shape[1])[y]
    own = np.maximum((proba * truth).sum(axis=1), 1e-15)
    rows = proba.argmax(axis=1) != y, -np.log(own), ((proba - truth) ** 2).sum(axis=1)
    return np.mean(rows, axis=1)


def geometric_mean(values):
    return np.exp(np.log(list(values)).mean(axis=0))


def predictions(tables, peers):
    ours = {name: scores_of(*table) for name, table in tables.items()}
    print("| against | tables | error | log-loss | Brier | highest log-loss ratios |")
    print("|---|--:|--:|--:|--:|---|")
    for peer in ("logistic", "svm", "forest", "catboost"):
        ratios = {
            name: (ours[name] + CUSHIONS) / (theirs + CUSHIONS)
            for name, theirs in peers[peer].items()
        }
        worst = sorted(ratios, key=lambda name: -ratios[name][1])[:4]
        cells = [f"{ratio:.3f}" for ratio in geometric_mean(ratios.values())]
        cells.append(", ".join(f"{name} {ratios[name][1]:.2f}" for name in worst))
        print(f"| {peer} | {len(ratios)} | {' | '.join(cells)} |")


def seconds(model, X, y):
    """The least processor time of a fit, in up to three."""
    spent = []
    while len(spent) < 3 and sum(spent) < 1:
        start = time.process_time()
        model.fit(X, y)
        spent.append(time.process_time() - start)
    return min(spent)


def times(tables, peers):
    from catboost import CatBoostClassifier

    logistic = LogisticRegressionCV(Cs=np.logspace(-3, 3, 7), cv=3, scoring="neg_log_loss")
    models = {
        "logistic": make_pipeline(StandardScaler(), logistic),
        "catboost": CatBoostClassifier(thread_count=1, verbose=False, allow_writing_files=False),
    }
    ratios = {peer: {} for peer in models}
    for name, (X, y) in tables.items():
        train = next(folds_of(X, y))[0]
        ours = seconds(gf.Auto(), X[train], y[train])
        for peer, model in models.items():
            if name in peers[peer]:
                ratios[peer][name] = ours / seconds(model, X[train], y[train])
    for peer, found in ratios.items():
        worst = max(found, key=found.get)
        print(
            f"Time against {peer}, {len(found)} tables: {geometric_mean(found.values()):.3f}; "
            f"at most {found[worst]:.2f}, on {worst}."
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, tables, peers = Path(sys.argv[1]), {}, {}
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            tables[path.stem] = file["X"], file["y"].astype(int)
    with (folder / "peers.csv").open() as file:
        for row in csv.DictReader(file):
            scores = np.array([float(row[score]) for score in SCORES])
            peers.setdefault(row["model"], {})[row["set"]] = scores
    with threadpool_limits(1):
        (times if "--times" in sys.argv else predictions)(tables, peers)
