"""`Auto`, `MixtureDA`, `Robust`, `Calibrated` and EM on cases that each was made for.

    OPENBLAS_NUM_THREADS=1 uv run python benchmarks/other_models.py FOLDER

FOLDER holds vowel_train.csv, vowel_test.csv, zip_train.csv.gz and zip_test.csv.gz.
R needs mda, rrcov and jsonlite.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import in_r, table, timed

import gaussfold as gf

processor_time = partial(timed, clock=time.process_time)


def million_rows():
    X, y = table(1_000_000, 20, 5)
    curved = X.copy()
    curved[:, :10] = np.exp(curved[:, :10] / 2)
    curved[:, 10:] += 2 * np.sign(X[:, :1]) * (np.arange(10) % 5 == y[:, None])
    for name, rows in {"Gaussian": X, "skewed and bimodal": curved}.items():
        qda = processor_time(lambda: gf.QDA().fit(rows, y).predict_proba(rows))[0]
        auto = processor_time(lambda: gf.Auto().fit(rows, y).predict_proba(rows))[0]
        print(f"Auto, 1M × 20 × 5, {name}: {auto:.2f} s, {auto / qda:.1f} times QDA's")


def waveform(n, random):
    """Breiman's three classes, each a blend of two triangular waves, in noise."""
    waves = np.maximum(6 - np.abs(np.arange(1, 22) - np.array([[11], [15], [7]])), 0)
    y, share = random.integers(3, size=n), random.random((n, 1))
    first, second = waves[[0, 0, 1]][y], waves[[1, 2, 2]][y]
    return share * first + (1 - share) * second + random.standard_normal((n, 21)), y


def against_r(model, r_fit, r_predict, cases):
    """Mean test errors and total times, ours and R's, over (X, y, training rows)."""
    found = []
    for X, y, n in cases:
        model.fit(X[:n], y[:n])  # the first fit loads libraries
        seconds, predicted = processor_time(lambda: model.fit(X[:n], y[:n]).predict(X[n:]))
        # R's fits are random: each timed run makes ten.
        body = f"""a <- 1:{n}; sapply(1:10, function(seed) {{ set.seed(seed); fit <- {r_fit}
            mean({r_predict} != y[-a]) }})"""
        theirs, errors = in_r(X, y, body, "user.self")
        found.append([np.mean(predicted != y[n:]), errors.mean(), seconds, theirs / 10])
    return np.mean(found, axis=0)


def mixtures(folder):
    parts = [
        np.loadtxt(folder / f"vowel_{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    ]
    vowel, random = np.vstack(parts), np.random.default_rng(0)
    cases = {
        "vowel": [(vowel[:, 1:], vowel[:, 0], len(parts[0]))],
        "waveform": [(*waveform(800, random), 300) for _ in range(10)],
    }
    for name, tables in cases.items():
        fit = "mda::mda(y ~ ., data.frame(x[a, ], y = y[a]))"
        predict = "predict(fit, data.frame(x[-a, ]))"
        ours, theirs, seconds, r_seconds = against_r(gf.MixtureDA(), fit, predict, tables)
        print(
            f"MixtureDA, {name}: error {ours:.3f}, mda's {theirs:.3f}; "
            f"{r_seconds / seconds:.1f}× as fast"
        )


def outliers():
    n, random = 300, np.random.default_rng(0)
    for kind in ("none", "scattered", "together"):
        cases, clean, plain = [], [], []
        for seed in range(10):
            X, y = table(n + 20_000, 6, 3, seed)
            clean.append(1 - gf.LDA().fit(X[:n], y[:n]).score(X[n:], y[n:]))
            spoilt = np.flatnonzero(y[:n] == 0)[: n // 20], np.flatnonzero(y[:n] == 1)[: n // 20]
            for rows in spoilt * (kind != "none"):
                X[rows] += 10 * random.standard_normal((len(rows) if kind == "scattered" else 1, 6))
            plain.append(1 - gf.LDA().fit(X[:n], y[:n]).score(X[n:], y[n:]))
            cases.append((X, y, n))
        fit, predict = "rrcov::Linda(x[a, ], y[a])", "rrcov::predict(fit, x[-a, ])@classification"
        ours, theirs, *_ = against_r(gf.Robust(), fit, predict, cases)
        print(
            f"Robust, outliers {kind}: error {ours:.4f}, Linda's {theirs:.4f}, "
            f"LDA's {np.mean(plain):.4f}, LDA's on the clean rows {np.mean(clean):.4f}"
        )


def digits(folder):
    train, test = (gf.read_table(folder / f"zip_{part}.csv.gz") for part in ("train", "test"))
    for model in gf.Auto(), gf.QDA(0.3, target="identity"), gf.QDA():
        predicted = model.fit(train.drop("digit"), train["digit"]).predict(test)
        print(f"{model!r}, digits: {np.sum(predicted != test['digit'].to_numpy())} errors")


def noise():
    for p, K in (1, 2), (10, 2), (10, 5), (100, 2), (2000, 2):
        found, y = [], np.arange(100) % K
        for seed in range(20):
            X = np.random.default_rng(seed).standard_normal((100, p))
            result = gf.cross_validate(gf.Auto(), X, y, 5)
            found.append([result.accuracy, result.log_loss - np.log(K)])
        accuracy, excess = np.mean(found, axis=0)
        print(
            f"Auto, noise {p}, {K}: accuracy {accuracy:.3f}, log-loss {excess:+.3f} on the priors'"
        )


def gaps():
    found = []
    for seed in range(20):
        X, y = table(5200, 8, 3, seed)
        X += 2 * X[:, :1]
        X[np.random.default_rng(seed).random(X.shape) < 0.2] = np.nan
        whole = np.flatnonzero(~np.isnan(X[:200]).any(axis=1))
        filled = np.where(np.isnan(X), np.nanmean(X[:200], axis=0), X)
        scores = [gf.LDA(incomplete="use").fit(X[:200], y[:200]).score(X[200:], y[200:])]
        scores.append(gf.LDA().fit(X[whole], y[whole]).score(X[200:], y[200:]))
        found.append([*scores, gf.LDA().fit(filled[:200], y[:200]).score(filled[200:], y[200:])])
    print("Errors by EM, dropping and imputing means:", (1 - np.mean(found, axis=0)).round(3))


def heavy_tails():
    found = []
    for seed in range(20):
        X, y = table(5500, 20, 3, seed)
        means = np.array([X[y == k].mean(axis=0) for k in range(3)])[y]
        X = means + (X - means) / np.sqrt(np.random.default_rng(seed).chisquare(3, (5500, 1)) / 3)
        model, own = gf.Calibrated().fit(X[:500], y[:500]), (np.arange(5000), y[500:])
        ranked, plain = (one.typicality(X[500:])[own] for one in (model, model.estimator_))
        shares = [np.mean(ranked < level) for level in (0.001, 0.05, 0.5)]
        found.append([model.predict_set(X[500:])[own].mean(), *shares, np.mean(plain < 0.001)])
    print("Calibrated: coverage at 0.9; typicality under 0.001, 0.05 and 0.5; LDA's under 0.001:")
    print(np.mean(found, axis=0).round(4))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mixtures(Path(sys.argv[1]))
    outliers()
    digits(Path(sys.argv[1]))
    noise()
    gaps()
    heavy_tails()
    million_rows()
