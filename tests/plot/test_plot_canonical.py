"""Canonical scores show no separation that new rows would lack."""

import numpy as np
import pytest
from drawn import marks, note, positions, title
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.model_selection import GroupShuffleSplit

import gaussfold as gf

Y = np.arange(60) // 20  # in order, as the points are drawn
NOISE = np.random.default_rng(0).normal(size=(60, 200))


def drawn(*arguments, **options):
    return gf.plot.canonical_scores(*arguments, ax=Figure().add_subplot(), **options)


def explained(ax):
    """The share of the points' variance that lies between the classes."""
    classes = [np.asarray(dots.get_offsets()) for dots in marks(ax, "points")]
    within = np.concatenate([points - points.mean(axis=0) for points in classes])
    return 1 - within.var(axis=0).sum() / np.concatenate(classes).var(axis=0).sum()


@pytest.mark.parametrize(
    "model",
    [gf.LDA(), gf.QDA(), gf.NaiveBayes(), gf.Stepwise(gf.LDA(), max_features=10)],
    ids=repr,
)
def test_wide_noise_does_not_separate(model):
    model.fit(NOISE, Y)
    honest, naive = drawn(model, NOISE, Y), drawn(model, NOISE, Y, hold_out=False)
    assert explained(honest) < 0.15 < 0.6 < explained(naive)
    assert (honest.get_xlabel(), title(honest)) == ("LD1, held out", "")
    assert "fitted without it (10 folds)" in note(honest)
    assert "training rows separate better" in note(naive)


def test_wide_signal_separates_as_new_rows_do():
    centres = 0.35 * np.random.default_rng(1).normal(size=(3, 200))[Y]
    model = gf.LDA().fit(NOISE + centres, Y)
    fresh = drawn(model, np.random.default_rng(2).normal(size=NOISE.shape) + centres, Y)
    assert "held out" not in fresh.get_xlabel()
    assert explained(fresh) > 0.7
    assert explained(drawn(model, NOISE + centres, Y)) == pytest.approx(explained(fresh), abs=0.08)


def test_each_fold_is_a_rigid_copy_of_its_refitted_scores():
    result = gf.cross_validate(gf.LDA(), NOISE, Y, cv=4)
    ax = drawn(result, NOISE)
    points = positions(ax, "points")
    for fold in range(4):
        test = result.folds == fold
        expected = gf.LDA().fit(NOISE[~test], Y[~test]).transform(NOISE[test])
        np.testing.assert_allclose(pdist(points[test]), pdist(expected), atol=1e-8)
    np.testing.assert_array_equal(positions(ax, "errors"), points[result.predicted != Y])
    assert title(ax).startswith(f"Held-out error rate {1 - result.accuracy:.1%}")


@pytest.mark.parametrize("cv", [5, GroupShuffleSplit(30, test_size=0.3, random_state=0)], ids=str)
def test_a_results_groups_are_held_out_together(cv):
    groups = np.arange(60) // 2
    twins = NOISE[groups] + 0.1 * np.random.default_rng(1).normal(size=NOISE.shape)
    result = gf.cross_validate(gf.NaiveBayes(), twins, Y, cv=cv, groups=groups)
    assert explained(drawn(result, twins)) < 0.45 < explained(drawn(result.model, twins, Y))


def test_where_folds_cannot_be_fitted_the_caveat_remains():
    X = NOISE[:, :56]
    ax = drawn(gf.LDA(shrinkage=0).fit(X, Y), X, Y)
    assert "held out" not in ax.get_xlabel()
    assert "training rows separate better" in note(ax)


def test_the_axes_of_a_quadratic_model_never_come_from_the_test_rows(wine):
    X, y = wine
    ax = drawn(gf.QDA().fit(X[::2], y[::2]), X[1::2])
    expected = gf.LDA().fit(X[::2], y[::2]).transform(X[1::2])
    np.testing.assert_allclose(positions(ax, "points"), expected, atol=1e-9)
