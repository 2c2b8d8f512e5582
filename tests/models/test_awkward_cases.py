"""Each table in data/cases breaks some other tool."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold
from support import (
    PLAIN,
    SQUARE,
    assert_same_log_proba,
    blobs,
    case,
    codes,
    no_warnings,
    point_of,
    refitted,
    textbook,
)

import gaussfold as gf

plain = pytest.mark.parametrize("model", PLAIN, ids=repr)
dense = pytest.mark.parametrize("model", PLAIN[:2], ids=repr)


def fitted_log_proba(model, X, y):
    return model.fit(X, y).predict_log_proba(X)


@plain
@pytest.mark.parametrize(
    "name", ["scale_all_1em13", "scale_one_1e13", "scale_one_1e6", "shift_1e9"]
)
def test_units_and_offsets_change_nothing(model, name):
    with no_warnings():
        assert_same_log_proba(
            fitted_log_proba(model, *case(name)), fitted_log_proba(model, *case("base"))
        )
        for cv in ("loo", 5):
            ours, base = (
                gf.cross_validate(model, *case(n), cv=cv).log_proba for n in (name, "base")
            )
            assert_same_log_proba(ours, base)


@plain
@pytest.mark.parametrize("repeats", [1, 3334])
def test_float32_is_summed_in_float64(model, repeats):
    X, y = case("float32_offset_1e4")
    X, y = np.tile(X.to_numpy(np.float32), (repeats, 1)), np.tile(y.to_numpy(), repeats)
    with no_warnings():
        assert_same_log_proba(
            fitted_log_proba(model, X, y), fitted_log_proba(model, X.astype(float), y)
        )


@plain
def test_a_constant_column_is_dropped(model):
    with pytest.warns(gf.GaussfoldWarning, match="'x4'"):
        ours = fitted_log_proba(model, *case("const_column_0p1"))
    assert [(n.code, n.columns) for n in model.notices_] == [("constant", ("x4",))]
    assert_same_log_proba(ours, fitted_log_proba(model, *case("base")))


@dense
@pytest.mark.parametrize("name", ["dup_column", "onehot_sum1"])
def test_a_dependent_column_is_dropped(model, name):
    X, y = case(name)
    ours = fitted_log_proba(model, X, y)
    assert [(n.code, n.columns) for n in model.notices_] == [("dependent", (X.columns[-1],))]
    assert_same_log_proba(ours, fitted_log_proba(model, X.iloc[:, :-1], y))


@dense
def test_dependence_allows_for_the_rounding_of_float32(model):
    X, y = blobs(200)
    X = (X + 100).astype(np.float32)
    assert codes(model.fit(np.c_[X, X[:, 0] / 3 + X[:, 1]], y)) == ["dependent"]


@plain
@pytest.mark.parametrize("name", ["nearcollinear_cond1e8", "nearcollinear_cond1e12"])
def test_signal_in_a_small_difference_is_kept(model, name):
    X, y = case(name)
    with no_warnings():
        ours = fitted_log_proba(model, X, y)
    assert (ours.argmax(axis=1) == textbook(X, y, X, *point_of(model)).argmax(axis=1)).all()
    if isinstance(model, gf.LDA):
        assert round(model.score(X, y), 2) == 0.97


@plain
@pytest.mark.parametrize("name", ["base", "one_class_far_1e5"])
def test_the_textbook_posteriors(model, name):
    X, y = case(name)
    assert_same_log_proba(fitted_log_proba(model, X, y), textbook(X, y, X, *point_of(model)), 1e-11)


@pytest.mark.parametrize(
    ("pooling", "shrinkage"), [(0.3, 0), (0.3, 0.4), (1, 0.4), (0, 0.4), (1, 1), (0.5, 1)]
)
def test_the_whole_square_follows_the_formula(pooling, shrinkage):
    X, y = case("base")
    ours = fitted_log_proba(gf.RDA(pooling, shrinkage), X, y)
    assert_same_log_proba(ours, textbook(X, y, X, pooling, shrinkage), 1e-12)


@dense
@pytest.mark.parametrize(
    ("name", "columns"),
    [("separator_int", ("x3",)), ("separator_only", ("x1",)), ("separator_combo", ("x1", "x3"))],
)
def test_a_separator_is_kept_and_named(model, name, columns):
    X, y = case(name)
    assert model.fit(X, y).score(X, y) == 1
    [notice] = model.notices_
    assert (notice.columns, "leak" in notice.message) == (columns, True)
    assert gf.cross_validate(model, X, y).accuracy == 1


def test_a_separators_variance_is_its_total_over_n():
    X, y = case("separator_int")
    assert_allclose(gf.LDA().fit(X, y).covariance_[2, 2], X.x3.var() / len(X))


def test_dependent_and_separating_columns_together_are_shrunk():
    X, y = blobs(60)
    X = np.c_[X, np.eye(3)[y]]
    model = gf.LDA().fit(X, y)
    assert codes(model) == ["separator", "entangled"]
    assert_allclose(model.predict_log_proba(X), fitted_log_proba(gf.LDA("auto"), X, y))


@plain
@pytest.mark.parametrize(
    "name", ["const_in_one_class", "class_nk_eq_p", "class_nk_eq_p_plus1", "singleton_class"]
)
def test_classes_borrow_pooled_spread_where_needed(model, name):
    X, y = case(name)
    sizes, p = y.value_counts().sort_index(), X.shape[1]
    borrowed, named = 0, ()
    if name == "const_in_one_class" and not isinstance(model, gf.LDA):
        borrowed, named = (
            (p if isinstance(model, gf.QDA) else 1),
            tuple(sizes.index[X.x4.groupby(y).var() == 0]),
        )
    elif isinstance(model, gf.QDA):
        borrowed, named = np.clip(2 * p - (sizes - 1), 0, p), (sizes.idxmin(),)
    elif isinstance(model, gf.NaiveBayes) and name == "singleton_class":
        borrowed, named = 1, (sizes.idxmin(),)
    assert_same_log_proba(
        fitted_log_proba(model, X, y), textbook(X, y, X, *point_of(model), borrowed)
    )
    assert sum((notice.classes for notice in model.notices_), ()) == named


@dense
def test_wide_data_is_shrunk_by_oas(model):
    X, y = case("wide_n24_p60")
    model.fit(X, y)
    p, dof = X.shape[1], len(X) - y.nunique()
    squares = ((X - X.groupby(y).transform("mean")).corr().to_numpy() ** 2).sum()
    expected = ((1 - 2 / p) * squares + p * p) / ((dof + 1 - 2 / p) * (squares - p))
    assert_allclose(model.shrinkage_, min(expected, 1))
    assert f"{model.shrinkage_:.3g}" in model.notices_[0].message


AWKWARD = [
    "wide_n24_p60", "loo_outlier_30", "loo_outlier_1e8", "loo_outlier_1e12", "loo_spike_column",
    "class_nk_eq_p", "class_nk_eq_p_plus1", "singleton_class", "const_in_one_class", "onehot_sum1",
    "separator_combo", "separator_int", "one_class_far_1e5", "const_column_0p1",
]  # fmt: skip


@pytest.mark.parametrize("model", SQUARE, ids=repr)
@pytest.mark.parametrize("name", AWKWARD)
def test_cross_validation_equals_refitting(model, name):
    X, y = (part.to_numpy() for part in case(name))
    assert_same_log_proba(gf.cross_validate(model, X, y).log_proba, refitted(model, X, y))
    folds = list(KFold(6, shuffle=True, random_state=0).split(X))
    assert_same_log_proba(
        gf.cross_validate(model, X, y, cv=folds).log_proba, refitted(model, X, y, folds)
    )


@plain
def test_far_rows_keep_their_log_posteriors(model):
    (X, y), query = case("base"), case("far_query.query")
    expected = textbook(X, y, query, *point_of(model))
    assert_allclose(model.fit(X, y).predict_log_proba(query), expected, rtol=1e-9, atol=1e-45)


@plain
def test_columns_are_matched_by_name(model):
    X, y = case("base")
    assert_allclose(model.fit(X, y).predict_proba(case("reordered.query")), model.predict_proba(X))


def test_identical_means_give_the_prior():
    X, y = case("identical_means")
    model = gf.LDA().fit(X, y)
    assert_allclose(model.predict_proba(X), np.tile(model.priors_, (len(X), 1)), atol=1e-12)
    assert np.isfinite(model.transform(X)).all()


@plain
def test_a_row_without_a_label_is_left_out_and_counted(model):
    X, y = case("missing_label")
    cv, known = gf.cross_validate(model, X, y), y.notna().to_numpy()
    assert (cv.n, codes(cv)) == (59, ["missing"])
    assert_allclose(cv.proba[known], gf.cross_validate(model, X[known], y[known]).proba)
    assert_allclose(cv.proba[~known], model.fit(X[known], y[known]).predict_proba(X[~known]))


@plain
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("one_class", "only one class"),
        ("all_constant", "constant"),
        ("one_row_per_class", "only one row"),
    ],
)
def test_hopeless_tables_get_an_error_that_names_the_cause(model, name, cause):
    for attempt in (
        model.fit,
        lambda X, y: gf.cross_validate(model, X, y),
        lambda X, y: gf.cross_validate(model, X, y, cv=2),
    ):
        with pytest.raises(gf.DataError, match=cause):
            attempt(*case(name))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("const_column_0p1", "'x4'"), ("dup_column", "'x4'"), ("separator_int", "'x3'"),
        ("const_in_one_class", "singular"), ("class_nk_eq_p", "Too few rows in class"),
        ("wide_n24_p60", "Too few rows"), ("missing_label", "the label"),
    ],
)  # fmt: skip
def test_strict_turns_each_repair_into_an_error(name, cause):
    with pytest.raises(gf.DataError, match=cause):
        gf.QDA(strict=True).fit(*case(name))


def test_a_number_for_shrinkage_gives_exactly_that_point():
    X, y = case("class_nk_eq_p_plus1")
    for model in (gf.QDA(shrinkage=0), gf.QDA(strict=True)):
        with no_warnings():
            assert_same_log_proba(fitted_log_proba(model, X, y), textbook(X, y, X, 0))
        with pytest.raises(gf.DataError, match="Too few rows"):
            gf.cross_validate(model, X, y)
    with pytest.raises(gf.DataError, match="Too few rows"):
        gf.LDA(shrinkage=0).fit(*blobs(30, 200))


@pytest.mark.parametrize("smallest", range(7, 19))
def test_the_repairs_do_not_leak_the_label(smallest):
    """With 8 features, from p − 1 to 2p + 2 rows. A hard switch at p + 1 gives an AUC of 0.92."""
    random, y = np.random.default_rng(smallest), np.repeat([0, 1], [40, smallest])
    aucs = [gf.cross_validate(gf.QDA(), random.normal(size=(len(y), 8)), y).auc for _ in range(60)]
    assert np.mean(aucs) < 0.56


def test_fading_in_shrinkage_rescues_nearly_square_data():
    random, y = np.random.default_rng(0), np.arange(2060) % 2
    scores = []
    for _ in range(10):
        X = random.normal(size=(2060, 58)) + 0.35 * y[:, None]
        scores.append(
            [clone(m).fit(X[:60], y[:60]).score(X[60:], y[60:]) for m in (gf.LDA(), gf.LDA(0))]
        )
    default, textbook_estimate = np.mean(scores, axis=0)
    assert default > 0.8
    assert textbook_estimate < 0.62


@pytest.mark.parametrize("seed", range(8))
def test_rounding_in_scaled_weights_decides_no_rule(seed):
    X, y = blobs(12, 10, 2, seed)
    shares = np.random.default_rng(seed).random(12) / 24
    found = [gf.LDA(0).fit(X, y, k * shares).covariance_ for k in (1, 0.3, 0.7, 0.1)]
    assert_allclose(found, [found[0]] * 4)


@plain
def test_a_float32_column_of_few_steps_is_kept(model):
    X, y = blobs(200, 3, 2)
    X[:, 0], X[:, 1] = 1e7 + np.arange(200) % 3 + y, 1e6 + (np.arange(200) < 6)
    X = X.astype(np.float32)
    assert_same_log_proba(
        fitted_log_proba(model, X, y), fitted_log_proba(model, X.astype(float), y)
    )


def test_a_far_row_of_negligible_weight_changes_nothing():
    X, y = blobs()
    weighted = gf.LDA().fit(np.r_[[[1e12] * 4], X], np.r_[0, y], np.r_[1e-40, np.full(90, 2)])
    assert_allclose(
        weighted.covariance_, gf.LDA().fit(X, y, np.full(90, 2)).covariance_, rtol=1e-12
    )


@pytest.mark.parametrize("rows", [[0], [77], [77, 78, 150], list(range(77, 137))])
@pytest.mark.parametrize("columns", [slice(None), slice(2, 4)])
@pytest.mark.parametrize("model", [gf.LDA(), gf.QDA(), gf.RDACV(), gf.Stepwise(gf.LDA())])
def test_a_row_that_drowns_the_others_is_named(model, rows, columns):
    X, y = blobs(200, 4, 2)
    X[rows, columns] = 99999999
    for work in (
        lambda: clone(model).fit(X * [1e-9, 1, 1e9, 3], y),
        lambda: gf.cross_validate(model, X, y),
        lambda: gf.cross_validate(model, X, y, cv=5),
    ):
        with pytest.raises(gf.DataError, match=rf"row index {rows[0]}\b.*'x3'.*99999999"):
            work()


def test_a_drowning_row_is_named_by_its_place_among_all_batches():
    X, y = blobs(200, 4)
    X[130] = 99999999
    model = gf.LDA()
    for rows in np.split(np.arange(200), 4):
        model.partial_fit(X[rows], y[rows])
    with pytest.raises(gf.DataError, match="row index 130 are so extreme"):
        model.predict(X)


@pytest.mark.parametrize("sigma", [3.5, 4, 5])
def test_a_heavy_tail_with_a_rounded_total_is_not_refused(sigma):
    for seed in range(10):
        random = np.random.default_rng(seed)
        a, b = np.exp(random.normal(8, sigma, 5000)) * random.uniform(0.1, 1, (2, 5000))
        model = gf.LDA().fit(np.round(np.c_[a, b, a + b]), np.arange(5000) % 2)
        assert set(codes(model) if model.notices_ else []) <= {"dependent", "extreme"}


def test_a_model_that_a_row_drowns_is_not_saved(tmp_path):
    X, y = blobs(200, 2)
    X[10] = 1e10
    with pytest.raises(gf.DataError, match="row index 10 are so extreme"):
        gf.save(gf.LDA().partial_fit(X, y), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_far_rows_that_hide_nothing_give_the_textbook_estimate():
    X, y = blobs(60, 3, 2)
    X[4] = 99999
    assert_same_log_proba(gf.LDA().fit(X, y).predict_log_proba(X), textbook(X, y, X, 1), 1e-6)
    X[4] = 99999999
    shrunk = gf.LDA(shrinkage=0.1).fit(X, y)
    assert_same_log_proba(shrunk.predict_log_proba(X), textbook(X, y, X, 1, 0.1))
    X[4, 1:] = 0
    assert codes(gf.LDA().fit(np.c_[X, 2 * X[:, 0]], y)) == ["extreme", "dependent"]
