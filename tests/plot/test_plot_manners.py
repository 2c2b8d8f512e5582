"""Layout, global state, awkward input and wrong use."""

import io
import subprocess
import sys
from functools import partial

import matplotlib
import numpy as np
import polars as pl
import pytest
from drawn import legend_texts, marks, note, positions, title
from matplotlib.figure import Figure

import gaussfold as gf


def drawers(X, y):
    plane = X[:, :2]
    model, result = gf.QDA().fit(plane, y), gf.cross_validate(gf.QDA(), plane, y)
    return {
        "points": lambda ax: gf.plot.points(plane, y, ax=ax),
        "partition": lambda ax: gf.plot.partition(model, plane, y, ax=ax),
        "posteriors": lambda ax: gf.plot.posteriors(result, plane, ax=ax),
        "contours": lambda ax: gf.plot.contours(model, plane, y, ax=ax),
        "densities": lambda ax: gf.plot.densities(model, plane, y, ax=ax),
        "canonical_scores": lambda ax: gf.plot.canonical_scores(model, plane, y, ax=ax),
        "roc": lambda ax: gf.plot.roc(result, ax=ax),
        "pairs": lambda ax: gf.plot.pairs(gf.LDA(), X, y, ax=ax)[0, -1],
    }


@pytest.mark.parametrize("layout", ["constrained", None])
def test_legends_cover_no_data_and_stay_in_the_figure(layout, ten_classes):
    before = dict(matplotlib.rcParams.copy().items()) | {"backend": None}
    for name, draw in drawers(*ten_classes).items():
        figure = Figure(layout=layout)
        ax = draw(figure.add_subplot())
        figure.draw_without_rendering()
        box = ax.get_legend().get_window_extent()
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), name
        for panel in [*figure.axes, *ax.child_axes]:
            assert not (panel.axison and box.overlaps(panel.bbox)), name
    assert dict(matplotlib.rcParams.copy().items()) | {"backend": None} == before


def test_pyplot_is_used_only_without_axes():
    code = """
import sys, gaussfold as gf
from matplotlib.figure import Figure
X, y = [[0, 0], [1, 2], [2, 1], [4, 4], [5, 7], [6, 5]], list("aaabbb")
result = gf.cross_validate(gf.LDA(), X, y)
gf.plot.posteriors(result, X, ax=Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
import matplotlib; matplotlib.use("agg")
assert gf.plot.points(X, y).figure is sys.modules["matplotlib.pyplot"].gcf()
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


def test_names_stay_text(plane, ax):
    X = plane[0].rename({"x": r"$\broken{$", "y": "a\x1b[31m"})
    y = np.array(["_hidden", "$5 to $9", "two\nlines"])[plane[1].to_numpy() - 1]
    gf.plot.partition(gf.LDA().fit(X, y), X, y, ax=ax)
    gf.plot.confusion(gf.cross_validate(gf.LDA(), X, y), ax=ax.figure.add_subplot(9, 9, 9))
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.set_layout_engine("none")
        ax.figure.savefig(svg, format="svg")
    for text in ["_hidden", "$5 to $9", r"two\nlines"]:
        assert svg.getvalue().count(f">{text}</text>") == 3
    assert r">$\broken{$</text>" in svg.getvalue()
    assert r">a\x1b[31m</text>" in svg.getvalue()


def test_layers_share_one_legend(plane, ax):
    gf.plot.ellipses(gf.QDA().fit(*plane), ax=gf.plot.points(*plane, ax=ax))
    assert legend_texts(ax) == ["class 1", "class 2", "class 3", "class mean", "50% of a class"]


def test_columns_are_matched_by_name_and_gaps_are_counted(plane, ax):
    X, y = plane
    frame = X.to_pandas()[["y", "x"]].assign(id="text")
    frame.loc[0, "x"] = np.nan
    labels = [*y.to_list()[:-2], None, 0]
    gf.plot.partition(gf.LDA().fit(X, y), frame, labels, ax=ax)
    expected = np.delete(X.to_numpy(), [0, 98], axis=0)
    np.testing.assert_array_equal(np.sort(positions(ax, "points"), 0), np.sort(expected, 0))
    assert marks(ax, "note")[0].get_text() == "Left out for missing values: 2 rows."
    assert legend_texts(ax)[:4] == ["class 1", "class 2", "class 3", "class 0"]
    assert X.row(99) in map(tuple, positions(ax, "errors"))


def test_many_rows_are_thinned_but_all_are_counted(ax):
    model = gf.LDA.from_parameters([[0, 0], [2, 0], [40, 0]], np.eye(2))
    X, y = model.sample([150_000, 149_995, 5], random_state=0)
    gf.plot.partition(model, X, y, ax=ax)
    drawn = positions(ax, "points")
    assert (len(drawn), np.count_nonzero(drawn[:, 0] > 20)) == (5000, 5)
    assert f"({np.count_nonzero(model.predict(X) != y):,} of 300,000 rows)" in title(ax)
    assert "5,000 of 300,000" in marks(ax, "note")[0].get_text()
    pdf = io.BytesIO()
    ax.figure.savefig(pdf, format="pdf")
    assert pdf.tell() < 400_000


def test_a_stepwise_model_is_drawn_in_the_features_it_kept(wine, ax):
    model = gf.Stepwise(gf.QDA(), max_features=2).fit(*wine)
    gf.plot.partition(model, *wine, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == model.selected_


def test_wrong_use_names_the_remedy(wine, plane, ax):
    X, y = wine
    model, result = gf.LDA().fit(X, y), gf.cross_validate(gf.LDA(), *plane)
    mixed = plane[0].with_columns(site=pl.Series(["a", "b"] * 50))
    bayes = gf.NaiveBayes().fit(mixed, plane[1])
    for figure, arguments, message in [
        (gf.plot.partition, (model, X, y), "has 13 .* use pairs or canonical_scores"),
        (gf.plot.points, (X[:, :1], y), "use densities"),
        (gf.plot.partition, (bayes, mixed, plane[1]), "each level of 'site'"),
        (gf.plot.partition, (result, *plane), r"give its \.model"),
        (gf.plot.posteriors, (result, plane[0][:9], plane[1][:9]), "100 rows and X has 9"),
        (gf.plot.ellipses, (result.model, 50), "probability must be between 0 and 1"),
        (gf.plot.densities, (model, X, y, "colour"), "Choose from 'alcohol'"),
        (gf.plot.pairs, (model, X, y, X.columns), "Name fewer"),
        (gf.plot.canonical_scores, (result, plane[0][:9]), "100 rows and X has 9"),
        (gf.plot.partition, ("LDA", *plane), r"not a str\.$"),
        (partial(gf.plot.contours, probabilities=0.5), (result.model,), "must be a list"),
        (partial(gf.plot.points, sample_weight=np.zeros(100)), plane, "has weight 0"),
        (gf.plot.roc, (model,), "result of cross_validate"),
        (gf.plot.surface, (model,), "needs a fitted RDACV"),
    ]:
        with pytest.raises(gf.DataError, match=message):
            figure(*arguments, ax=ax)


@pytest.mark.parametrize("n_classes", [3, 16])
def test_long_names_that_differ_in_the_middle_stay_distinct(n_classes, ax):
    doses = np.arange(160) % n_classes
    X = np.random.default_rng(0).normal(size=(160, 2))
    y = [f"Treatment group with dose {100 + dose} mg per kilogram daily" for dose in doses]
    gf.plot.ellipses(gf.LDA().fit(X, y), ax=gf.plot.points(X, y, ax=ax))
    table = gf.plot.confusion(gf.cross_validate(gf.LDA(), X, y), ax=Figure().add_subplot())
    assert len(legend_texts(ax)) == n_classes + 2
    for shown in (legend_texts(ax), [label.get_text() for label in table.get_yticklabels()]):
        assert all(str(100 + dose) in shown[dose] for dose in range(n_classes))


def test_errors_too_many_to_ring_are_still_counted(ax):
    model = gf.LDA.from_parameters([[0, 0], [1, 0]], np.eye(2))
    X, y = model.sample(3000, random_state=0)
    gf.plot.partition(model, X, y, ax=ax)
    assert (marks(ax, "errors"), note(ax)) == ([], "Errors are too many to ring.")
    assert f"({np.count_nonzero(model.predict(X) != y):,} of 3,000 rows)" in title(ax)


def test_rows_that_no_fold_tested_are_left_out_and_counted(plane, ax):
    rows = np.arange(100)
    result = gf.cross_validate(gf.LDA(), *plane, cv=[(rows[rows % 4 > 0], rows[::4])])
    gf.plot.posteriors(result, plane[0], ax=ax)
    assert (len(positions(ax, "points")), note(ax)) == (25, "Left out as not scored: 75 rows.")
