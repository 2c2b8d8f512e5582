from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def ax():
    return Figure(figsize=(6.2, 4.2), layout="constrained").add_subplot()


@pytest.fixture(scope="session")
def plane():
    table = pl.read_csv(EXAMPLES / "plane.csv")
    return table.select("x", "y"), table["class"]


@pytest.fixture(scope="session")
def two_classes(plane):
    X, y = plane
    return X.filter(y < 3), y.filter(y < 3)


@pytest.fixture(scope="session")
def wine():
    table = pl.read_csv(EXAMPLES / "wine.csv")
    return table.drop("cultivar"), table["cultivar"]


@pytest.fixture(scope="session")
def ten_classes():
    random, y = np.random.default_rng(0), np.arange(400) % 10
    return 4 * random.normal(size=(10, 3))[y] + random.normal(size=(400, 3)), y
