"""How these version-1 model files were made. Never make them again: they guard old files."""

import json
from pathlib import Path

import numpy as np

import gaussfold as gf

HERE = Path(__file__).parent
PENGUINS = HERE.parents[2] / "examples" / "penguins.csv"
FORMULA = "species ~ bill_length_mm + bill_depth_mm + log(body_mass_g) + sex"
ROWS = [0, 8, 160, 300]  # Row 8 lacks its sex.


def fixtures():
    fitted = {
        "lda": (gf.LDA(priors={"Adelie": 0.5, "Chinstrap": 0.3, "Gentoo": 0.2}), FORMULA, {}),
        "qda": (
            gf.QDA(covariance="mle"),
            "body_mass_g ~ bill_length_mm * sex",
            {"split": "median"},
        ),
        "naive_bayes": (gf.NaiveBayes(), f"{FORMULA} + island", {"keep_categories": True}),
        "rda": (gf.RDA(0.4, 0.2, costs={"Chinstrap": 5}), FORMULA, {}),
        "rdacv": (gf.RDACV(), FORMULA, {}),
        "stepwise": (gf.Stepwise(gf.QDA(), max_features=2), FORMULA, {}),
    }
    for name, (model, formula, options) in fitted.items():
        design = gf.model_design(PENGUINS, formula, **options)
        X, y = gf.model_frame(PENGUINS, design)
        query = gf.read_table(PENGUINS)[ROWS].to_dict(as_series=False)
        yield name, model.fit(X, y), design, query, X[ROWS]
    known = gf.QDA.from_parameters(
        [[-3, -1], [2, 2]], [4 * np.eye(2), [[2, 1], [1, 2]]], [0.6, 0.4]
    )
    yield "known", known, None, [[0, 0], [1, -1]], [[0, 0], [1, -1]]
    X = np.random.default_rng(0).normal(size=(12, 130)).round(2)
    yield "wide", gf.LDA().fit(X[:10], [0, 1] * 5), None, X[10:].tolist(), X[10:]


if __name__ == "__main__":
    expected = {}
    for name, model, design, query, X in fixtures():
        gf.save(model, HERE / f"{name}.npz", design)
        expected[name] = {
            "query": query,
            "proba": model.predict_proba(X).tolist(),
            "predicted": model.predict(X).tolist(),
        }
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
