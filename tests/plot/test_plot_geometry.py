"""What is drawn is what the model says."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from drawn import boundary, legend_texts, marks, positions, title
from matplotlib.path import Path as Outline
from scipy import stats

import gaussfold as gf

FADE = Path(__file__).parents[3] / "shared" / "data" / "fade_same.csv"


@pytest.mark.parametrize(
    ("model", "errors"), [(gf.LDA(), 6), (gf.QDA(), 7), (gf.NaiveBayes(), 6)], ids=repr
)
def test_the_edge_is_the_models_boundary(model, errors, two_classes, ax):
    X, y = two_classes
    gf.plot.partition(model.fit(X, y), X, y, ax=ax)
    assert len(boundary(ax)) > 100
    assert np.abs(model.boundary()(boundary(ax))).max() < 1e-7
    wrong = model.predict(X) != y.to_numpy()
    np.testing.assert_array_equal(positions(ax, "errors"), X.to_numpy()[wrong])
    np.testing.assert_allclose(positions(ax, "means"), model.means_)
    assert f"({errors} of 70 rows)" in title(ax)


@pytest.mark.parametrize(
    ("rule", "posterior"), [({"threshold": 0.9}, 0.9), ({"costs": [[0, 1], [4, 0]]}, 0.2)]
)
def test_the_edge_follows_the_decision_rule(rule, posterior, two_classes, ax):
    model = gf.QDA(**rule).fit(*two_classes)
    gf.plot.partition(model, *two_classes, ax=ax)
    np.testing.assert_allclose(model.predict_proba(boundary(ax))[:, 1], posterior, atol=1e-8)


@pytest.mark.parametrize("costs", [None, [[0, 5, 1], [1, 0, 2], [3, 1, 0]]])
def test_each_region_holds_the_points_predicted_for_its_class(costs, plane, ax):
    model = gf.QDA(costs=costs).fit(*plane)
    gf.plot.partition(model, *plane, ax=ax)
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    probes = np.random.default_rng(0).uniform(low, high, (2000, 2))
    for code, label in enumerate(model.classes_):
        rings = marks(ax, f"region-{code}")[0].get_paths()[0].to_polygons()
        inside = sum(Outline(ring).contains_points(probes) for ring in rings) % 2 == 1
        assert np.mean(inside != (model.predict(probes) == label)) <= 0.001


def test_edges_stop_where_three_classes_meet(plane, ax):
    model = gf.LDA().fit(*plane)
    gf.plot.partition(model, *plane, ax=ax)
    edges = marks(ax, "boundary")[0].get_segments()
    assert len(edges) == 3
    for edge in edges:
        _, second, best = np.sort(model.predict_log_proba(edge)).T
        np.testing.assert_allclose(best, second, atol=1e-9)
        assert np.ptp(model.predict_log_proba(edge[[0, -1]]), axis=1).min() < 1e-9


def test_a_region_smaller_than_a_grid_cell_is_found(ax):
    y = np.arange(100) % 2
    X = np.random.default_rng(0).normal(size=(100, 2)) * np.where(y, 1e-4, 1)[:, None]
    gf.plot.partition(gf.QDA().fit(X, y), X, y, ax=ax)
    assert Outline(boundary(ax)).contains_points(X[y == 1]).all()


def test_scale_and_offset_change_nothing(two_classes, ax):
    X, y = two_classes
    scale, offset = np.array([1e-13, 1.0]), np.array([0, 1e9])
    moved = X.to_numpy() * scale + offset
    gf.plot.partition(gf.QDA().fit(moved, y), moved, y, ax=ax)
    odds = gf.QDA().fit(X, y).boundary()((boundary(ax) - offset) / scale)
    assert np.abs(odds).max() < 1e-4


@pytest.mark.parametrize("probability", [0.5, 0.9])
def test_an_ellipse_holds_its_probability(probability, ax):
    covariances = [[[4e12, -1.5e3], [-1.5e3, 1e-6]], [[1e12, 0], [0, 4e-6]]]
    model = gf.QDA.from_parameters([[0, 0], [3e6, 1e-3]], covariances)
    gf.plot.ellipses(model, probability, ax=ax)
    X, y = model.sample([20_000, 20_000], random_state=0)
    for code, line in enumerate(marks(ax, "ellipse")):
        outline = line.get_xydata()
        np.testing.assert_allclose(model.typicality(outline)[:, code], 1 - probability)
        inside = Outline(outline).contains_points(X[y == code])
        assert inside.mean() == pytest.approx(probability, abs=0.015)


def test_contours_are_lines_of_equal_density(plane, ax):
    model = gf.NaiveBayes().fit(*plane)
    lines = marks(gf.plot.contours(model, *plane, ax=ax), "ellipse")
    assert len(lines) == 12
    for number, line in enumerate(lines):
        assert np.ptp(model.log_density(line.get_xydata())[:, number % 3]) < 1e-9


def colours_by_row(ax, X):
    colours = np.concatenate([dots.get_facecolors() for dots in marks(ax, "points")])
    found = dict(zip(map(tuple, positions(ax, "points")), colours, strict=True))
    return np.array([found[tuple(row)][:3] for row in X.to_numpy()])


@pytest.mark.parametrize("positive", [1, 2])
def test_colour_runs_from_red_to_blue_with_the_held_out_posterior(positive, two_classes, ax):
    X, y = two_classes
    result = gf.cross_validate(gf.LDA(), X, y, positive=positive)
    gf.plot.posteriors(result, X, ax=ax)
    p = result.proba[:, positive - 1]
    np.testing.assert_allclose(colours_by_row(ax, X), np.c_[1 - p, 0 * p, p], atol=0.005)


def test_with_more_classes_colour_is_the_posterior_of_the_true_one(plane, ax):
    X, y = plane
    model = gf.QDA().fit(X, y)
    gf.plot.posteriors(model, X, y, ax=ax)
    true = model.predict_proba(X)[np.arange(100), y.to_numpy() - 1]
    np.testing.assert_allclose(colours_by_row(ax, X)[:, 2], true, atol=0.005)


@pytest.mark.skipif(not FADE.exists(), reason="the table cannot ship with the package")
def test_the_memory_study_figure(ax):
    table = pl.read_csv(FADE, infer_schema_length=None)
    table = table.filter(pl.col("subject").str.starts_with("subA"))
    X = table.select("novelty-SAME", "memory-SAME")
    y = (table["memory"] > table["memory"].median()).cast(int)
    result = gf.cross_validate(gf.LDA(covariance="mle"), X, y, refit_priors=True)
    gf.plot.posteriors(result, X, ax=ax)
    np.testing.assert_allclose(colours_by_row(ax, X)[:3, 2], [0.3872, 0.3428, 0.9785], atol=0.005)
    assert [line.get_linestyle() for line in marks(ax, "ellipse")] == ["--", "--"]
    assert legend_texts(ax) == ["class 0", "class 1", "class mean", "50% of a class"]


def test_each_pair_is_refitted(wine, ax):
    X, y = wine
    names = ["proline", "alcohol", "hue"]
    grid = gf.plot.pairs(gf.QDA(priors="equal"), X, y, names, ax=ax)
    assert grid.shape == (2, 2)
    for across, down in [(0, 1), (0, 2), (1, 2)]:
        pair, panel = X.select(names[across], names[down]), grid[down - 1, across]
        model = gf.QDA(priors="equal").fit(pair, y)
        assert title(panel) == f"error rate {1 - model.score(pair, y):.1%}"
        _, second, best = np.sort(model.predict_log_proba(boundary(panel))).T
        np.testing.assert_allclose(best, second, atol=0.01)


def test_of_many_features_pairs_shows_the_most_separating(wine, ax):
    X, y = wine
    grid = gf.plot.pairs(gf.LDA().fit(X, y), X, y, ax=ax)
    shown = {panel.get_xlabel() for panel in grid[-1]} | {grid[-1, 0].get_ylabel()}
    assert shown == set(np.array(X.columns)[np.argsort(-gf.canonical(X, y).feature_f)[:5]])
    assert "5 most separating of 13" in grid[0, 0].figure.get_supxlabel()


@pytest.mark.parametrize("model", [gf.LDA(), gf.QDA()], ids=repr)
def test_canonical_scores_are_ldas(model, wine, ax):
    X, y = wine
    gf.plot.canonical_scores(model.fit(X, y), X, y, ax=ax)
    expected = gf.LDA().fit(X, y).transform(X)
    np.testing.assert_allclose(np.sort(positions(ax, "points"), 0), np.sort(expected, 0), atol=1e-9)


def test_on_one_canonical_axis_the_boundary_splits_the_predictions(two_classes, ax):
    X, y = two_classes
    model = gf.LDA(threshold=0.8).fit(X, y)
    (cut,) = marks(gf.plot.canonical_scores(model, X, y, ax=ax), "boundary")
    above = model.transform(X)[:, 0] > cut.get_xdata()[0]
    np.testing.assert_array_equal(above, model.predict(X) == 2)


def test_densities_and_their_crossings(two_classes, ax):
    X, y = two_classes[0].select("x"), two_classes[1]
    model = gf.QDA().fit(X, y)
    gf.plot.densities(model, X, y, "x", ax=ax)
    for code, (line, bars) in enumerate(
        zip(marks(ax, "density"), marks(ax, "histogram"), strict=True)
    ):
        normal = stats.norm(model.means_[code, 0], model.variances_[code, 0] ** 0.5)
        x, heights = line.get_data()
        np.testing.assert_allclose(heights, model.priors_[code] * normal.pdf(x))
        heights, edges, _ = bars.get_data()
        assert heights @ np.diff(edges) == pytest.approx(model.priors_[code])
    cuts = [line.get_xdata()[:1] for line in marks(ax, "boundary")]
    np.testing.assert_allclose(model.predict_proba(cuts), 0.5, atol=1e-8)


def test_a_class_that_the_model_lacks_keeps_its_histogram(plane, two_classes, ax):
    gf.plot.densities(gf.LDA().fit(*two_classes), *plane, ax=ax)
    heights, edges, _ = marks(ax, "histogram")[2].get_data()
    assert heights @ np.diff(edges) == pytest.approx((plane[1] == 3).mean())


def test_a_straight_region_is_stored_as_its_corners(two_classes, ax):
    gf.plot.partition(gf.LDA().fit(*two_classes), *two_classes, ax=ax)
    assert 4 <= len(marks(ax, "region-0")[0].get_paths()[0].vertices) < 10
