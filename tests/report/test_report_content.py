"""What a report says, for each kind of result."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.svm import LinearSVC

import gaussfold as gf
from gaussfold.report import render_report
from gaussfold.report.methods import methods

EXAMPLES = Path(__file__).parents[2] / "examples"
IRIS = pl.read_csv(EXAMPLES / "iris.csv")
X, y = IRIS.drop("Species"), IRIS["Species"]

pytestmark = pytest.mark.filterwarnings("ignore::gaussfold.GaussfoldWarning")


@pytest.fixture(autouse=True)
def without_pixels(monkeypatch):
    """Figures are still built; the browser test renders them, which takes most of the time."""
    monkeypatch.setattr(Figure, "savefig", lambda *arguments, **options: None)


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.split("<body>")[1])).split())


def captions(page):
    return " ".join(re.findall("<figcaption>(.*)</figcaption>", page))


@pytest.mark.parametrize(
    ("width", "expected"),
    [(1, "fitted density"), (2, "Where the model predicts"), (3, "each pair of features")],
)
def test_the_figures_suit_the_number_of_features(width, expected):
    page = render_report(gf.cross_validate(gf.LDA(), X[:, :width], y), X[:, :width])
    assert expected in captions(page)
    assert "left out" not in page


def test_the_doubtful_rows_are_those_least_sure_of_their_class():
    result = gf.cross_validate(gf.LDA(), X, y)
    page = render_report(result, row_names=[f"id{i}" for i in range(150)])
    true = result.proba[np.arange(150), np.arange(150) // 50]
    assert re.findall(r">id(\d+)<", page) == list(map(str, np.argsort(true)[:10]))
    with pytest.raises(gf.DataError, match="row_names"):
        render_report(result, row_names=["one"])


def test_training_scores_are_called_optimistic_and_get_no_intervals():
    text = words(render_report(gf.evaluate(gf.LDA().fit(X, y), X, y), held_out=False))
    assert "These scores are optimistic" in text
    assert "interval" not in text


def test_a_comparison_has_a_section_for_each_model():
    compared = gf.compare(X, y, {"straight": gf.LDA(), "curved": gf.QDA()})
    text = words(render_report(compared, X, y))
    assert "Model: straight" in text
    assert f"curved {compared['curved'].accuracy:.4f}" in text
    assert "'curved' was quadratic discriminant analysis" in text


def test_a_streamed_result_needs_no_rows_but_can_use_a_sample():
    da = pytest.importorskip("dask.array")
    rows, codes = X[:, :2].to_numpy(), np.arange(150) // 50
    result = gf.cross_validate(gf.LDA(), da.from_array(rows, (50, 2)), da.from_array(codes, 50))
    assert "ROC" in captions(render_report(result))
    text = words(render_report(result, rows[::3], codes[::3]))
    assert "These figures show 50 rows; the scores above cover 150." in text
    assert "doubtful" not in text


def test_another_librarys_classifier_gets_scores_and_no_gaussians():
    text = words(render_report(gf.cross_validate(LinearSVC(), X.to_numpy(), y, cv=3), X, y))
    assert "by LinearSVC()" in text
    assert "Gaussian" not in text


def test_wide_data_give_abridged_tables():
    labels = np.arange(40) % 2
    wide = np.random.default_rng(0).normal(size=(40, 2308))
    page = render_report(gf.cross_validate(gf.LDA(), wide, labels, cv=3))
    assert len(page) < 40_000
    assert "2,268 more rows" in page
    assert "Chen, Y., Wiesel" in page


def test_a_failed_report_leaves_the_old_file(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(gf.DataError, match="extras must hold"):
        gf.write_report(path, gf.cross_validate(gf.LDA(), X, y), extras=["text"])
    with pytest.raises(gf.DataError, match="needs the result of cross_validate"):
        gf.write_report(path, gf.LDA())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("model", "arguments", "said", "unsaid"),
    [
        (gf.LDA(), {}, ["divisor n − K", "leave-one-out", "held fixed", "by 1.3"], ["hrink"]),
        (
            gf.LDA(covariance="mle"),
            {"refit_priors": True},
            ["maximum likelihood (divisor n)", "re-estimated in each fold"],
            ["held fixed"],
        ),
        (
            gf.NaiveBayes(priors="equal"),
            {"cv": 5, "groups": np.arange(150) % 15},
            ["naive Bayes", "own diagonal", "Priors were equal", "grouped 5-fold", "design effect"],
            ["held fixed"],
        ),
        (gf.QDA(shrinkage="auto"), {}, ["class size − 1", "Chen et al., 2010"], ["n − K"]),
        (gf.RDA(costs={"setosa": 3}), {}, ["weight of 0.5", "least expected cost"], ["highest"]),
        (
            gf.Stepwise(gf.RDACV(cv=3), "forward"),
            {"cv": 3},
            ["p to enter 0.05", "5 × 5 grid", "repeated the selection and tuning"],
            ["p to remove"],
        ),
    ],
)
def test_the_methods_describe_what_was_done(model, arguments, said, unsaid):
    text, references = methods(gf.cross_validate(model, X, y, **arguments), [], held_out=True)
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []
    assert len(references) == len(set(re.findall(r", (\d{4})\)", text)))


def test_the_methods_name_repairs_and_a_test_sets_plain_interval():
    padded = X.with_columns(flat=1.0)
    text, _ = methods(
        gf.evaluate(gf.LDA().fit(padded[::2], y[::2]), padded[1::2], y[1::2]), [], True
    )
    assert "constant features ('flat') were dropped" in text
    assert "took no part in fitting" in text
    assert "divided" not in text
