"""A weight of 2 equals a repeated row, and a row of weight 0 is absent."""

import numpy as np
import pytest
from drawn import boundary, marks, note, positions, title
from matplotlib.figure import Figure

import gaussfold as gf

WEIGHTS = np.arange(100) % 4


@pytest.fixture
def both(plane):
    """Draw a figure from weighted rows, and from repeated ones."""
    X, y = plane[0].to_numpy(), plane[1].to_numpy()

    def draw(figure, columns=slice(None), model=None):
        rows, repeats = X[:, columns], np.repeat(np.arange(100), WEIGHTS)
        model = model or gf.QDA().fit(rows, y, WEIGHTS)
        return (
            figure(model, rows, y, sample_weight=WEIGHTS, ax=Figure().add_subplot()),
            figure(model, rows[repeats], y[repeats], ax=Figure().add_subplot()),
        )

    return draw


@pytest.mark.parametrize("name", ["partition", "posteriors", "contours", "canonical_scores"])
def test_the_same_points_and_error_rate(name, both):
    weighted, repeated = both(getattr(gf.plot, name))
    assert len(positions(weighted, "points")) == np.count_nonzero(WEIGHTS)
    places = [np.unique(positions(ax, "points").round(9), axis=0) for ax in (weighted, repeated)]
    np.testing.assert_array_equal(*places)
    assert title(weighted) == title(repeated).replace("rows", "by weight")
    assert note(weighted) == "Heavier rows have larger markers."


@pytest.mark.parametrize("name", ["densities", "canonical_scores"])
def test_the_same_histograms(name, both):
    bars = [marks(ax, "histogram") for ax in both(getattr(gf.plot, name), slice(1))]
    assert len(bars[0]) == 3
    for weighted, repeated in zip(*bars, strict=True):
        np.testing.assert_allclose(weighted.get_data().values, repeated.get_data().values)


def test_the_same_refitted_pairs(both):
    weighted, repeated = (grid[0, 0] for grid in both(gf.plot.pairs, model=gf.QDA()))
    np.testing.assert_allclose(boundary(weighted), boundary(repeated), atol=1e-7)


def test_a_markers_area_follows_its_weight(plane, ax):
    (dots,) = marks(gf.plot.points(plane[0], sample_weight=WEIGHTS, ax=ax), "points")
    np.testing.assert_allclose(dots.get_sizes() / dots.get_sizes().min(), WEIGHTS[WEIGHTS > 0])


def test_a_result_brings_its_weights(plane, ax):
    result = gf.cross_validate(gf.LDA(), *plane, sample_weight=WEIGHTS)
    gf.plot.canonical_scores(result, plane[0], ax=ax)
    assert title(ax).startswith(f"Held-out error rate {1 - result.accuracy:.1%} ")
    assert title(ax).endswith(f"of {WEIGHTS.sum()} by weight)")
