"""How often the 95% interval on cross-validated accuracy covers the fitted model's true accuracy.

    uv run python benchmarks/interval_coverage.py [REPLICATES]

Two Gaussian classes are drawn with random labels. The truth is the accuracy, on 20,000 fresh rows,
of the model fitted to all n rows.
"""

import sys
import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed

import gaussfold as gf
from gaussfold.validation.intervals import wilson

SIZES, SIGNALS = (30, 100, 300, 1000), (0.0, 0.5, 1.5, 3.0, 6.0)
DESIGNS = [
    (gf.LDA(), 2, "loo"),
    (gf.LDA(), 10, 10),
    (gf.QDA(), 5, "loo"),
    (gf.NaiveBayes(), 5, 5),
    (gf.LDA(), 1, "loo"),
]


def draw(random, n, p, distance):
    y = random.integers(2, size=n)
    return random.standard_normal((n, p)) + distance / np.sqrt(p) * y[:, None], y


def setting(model, p, cv, n, distance, replicates):
    """Our coverage, Wilson's, and the ratio of the mean widths."""
    warnings.simplefilter("ignore")
    random = np.random.default_rng([n, p, int(10 * distance)])
    fresh, outcomes = draw(random, 20_000, p, distance), []
    for _ in range(replicates):
        result = gf.cross_validate(model, *draw(random, n, p, distance), cv)
        truth = result.model.score(*fresh)
        intervals = result.interval(), wilson(result.accuracy, n, 0.95)
        outcomes.append([[low <= truth <= high, high - low] for low, high in intervals])
    (ours, our_width), (wilsons, wilsons_width) = np.mean(outcomes, axis=0)
    return ours, wilsons, our_width / wilsons_width


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    distances = " | ".join(f"distance {d:g}" for d in SIGNALS)
    print(f"| model, features, folds | n | {distances} | widest |")
    print("|---|--:|" + "--:|" * (len(SIGNALS) + 1))
    for (model, p, cv), n in product(DESIGNS, SIZES):
        row = Parallel(-1)(delayed(setting)(model, p, cv, n, d, replicates) for d in SIGNALS)
        cells = " | ".join(f"{100 * ours:.1f} ({100 * wilsons:.0f})" for ours, wilsons, _ in row)
        name = f"{type(model).__name__}, {p}, {cv}"
        print(f"| {name} | {n:,} | {cells} | {max(width for *_, width in row):.2f}× |", flush=True)
