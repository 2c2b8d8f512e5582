"""A cell that rules the fit is named."""

import numpy as np
import pytest
from scipy import sparse
from support import SQUARE, blobs, codes

import gaussfold as gf


def extreme(result):
    notices = result.notices_ if hasattr(result, "notices_") else result.notices
    [notice] = [notice for notice in notices if notice.code == "extreme"]
    return notice


@pytest.mark.parametrize("model", [*SQUARE, gf.RDACV(), gf.Stepwise()], ids=repr)
def test_every_model_names_the_cell(model):
    X, y = blobs(300)
    X[123, 2] = 999
    for result in (gf.cross_validate(model, X, y, 3), type(model)(**model.get_params()).fit(X, y)):
        assert "'x2' is 999 at row index 123" in extreme(result).message
        assert extreme(result).columns == ("x2",)


@pytest.mark.parametrize(("n", "count"), [(20, 1), (300, 1), (300, 45), (20_000, 3)])
@pytest.mark.parametrize("scale", ["continuous", "binary", "five-point"])
def test_codes_are_found_on_any_scale(n, count, scale):
    for seed in range(10):
        X, y = blobs(n, 2, 2, seed)
        X = {"continuous": X, "binary": X > 0.5, "five-point": X.round().clip(-2, 2)}[scale] * 1.0
        X[np.random.default_rng(seed).choice(n, count, replace=False), 1] = -999
        assert "'x1' is -999" in extreme(gf.NaiveBayes().fit(X, y)).message


def test_batches_count_rows_from_the_start_and_judge_by_the_whole():
    X, y = blobs(3000)
    for value, named in ((999, True), (60, False)):
        X[2950, 0], model = value, gf.LDA()
        for rows in np.split(np.arange(3000), 30):
            model.partial_fit(X[rows], y[rows])
        assert any("row index 2950" in str(notice) for notice in model.notices_) == named


def test_maps_name_the_cell():
    X, y = blobs(60, 20, 2)
    X[7, 13], X[3, 13] = 999, np.nan
    decoded = gf.decode(gf.LDA(), X.reshape(60, 4, 5), y)
    assert "'feature 2 at time 3' is 999 at row index 7" in extreme(decoded).message
    mapped = gf.searchlight(gf.LDA(), X, y, sparse.eye_array(20))
    assert "'feature 13' is 999 at row index 7" in extreme(mapped).message


@pytest.mark.parametrize("n", [12, 100, 10_000])
def test_skew_sparseness_and_distant_classes_are_not_extreme(n):
    random, y = np.random.default_rng(0), np.arange(n) % 6
    columns = [
        *random.exponential(size=(20, n)),
        *random.normal(size=(20, n)),
        255.0 * (np.arange(n) == 5),
        random.normal(size=n) + 1000 * (y == 0),
    ]
    model = gf.NaiveBayes().fit(np.transpose(columns), y)
    assert "extreme" not in (codes(model) if model.notices_ else [])
