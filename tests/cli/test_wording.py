"""The library's messages come out in terms of flags and of the file's own rows.

They are rewritten by pattern, so each pattern is tried here on the real message.
"""

import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest
from support import blobs
from terminal_support import IRIS, PENGUINS, attempt

from gaussfold.cli import wording
from gaussfold.estimators import dataset

TOO_LARGE = "evaluate iris.csv Species~. --model qda"
CASES = {
    "evaluate ragged.csv y~.": "set --delimiter or --header-row",
    "evaluate headless.csv V5~.": "set --header-row to 1",
    "evaluate thousands.csv y~.": "set --decimal to",
    "evaluate scale.sav y~.": "--missing and --categorical change that",
    "evaluate iris.csv Petal.Length~.": "use --split, as in --split median",
    "evaluate faults.csv y~.-w-site-inf-huge-code1-code2": "pass it as --groups",
    "evaluate faults.csv y~log(a)": "rows out with --where",
    "evaluate few.csv y~a+b+c+d": "use --shrinkage 0",
    "evaluate few.csv y~. --shrinkage 0": "Leave out --shrinkage and --strict, set --shrinkage",
    "evaluate faults.csv y~a+flat --strict": "Leave out --strict to have it repaired",
    "evaluate penguins.csv species~body_mass_g --strict": "--strict allows none",
    TOO_LARGE: "or --model naive-bayes or diagonal-lda",
    "fit few.csv y~. --model rda --shrinkage 0 -o m": "Give --pooling",
    "evaluate faults.csv y~a+partly_flat --model qda": "use --model lda, or",
    "plot iris.csv Species~. --kind partition -o f.png": "or use --kind pairs or canonical",
    "plot penguins.csv species~sex --model naive-bayes -o f.png": "Use --kind confusion or roc",
    "evaluate iris.csv Species~. --cv 151": "Use --cv loo",
    "evaluate iris.csv Species~. --threshold 0.3": "--threshold needs two classes, and there are 3."
    " Use --costs",
    "evaluate few.csv y~a --threshold 0.3 --costs p=2": "--threshold and --costs both",
    "evaluate iris.csv Species~. --components 3": "--components is 3",
    "evaluate iris.csv Species~. --priors setosa=1": "--priors has no entry",
    "evaluate iris.csv Species~. --costs 0,1;1,0": "--costs must be",
    "plot few.csv y~a+b --kind ellipses --probability 2 -o f.png": "--probability must be",
    # The faults stand in row 8 of the file, which is not the eighth row that is kept.
    "evaluate faults.csv y~inf --where id>3": "at row 8 of faults.csv. Correct the value, or mark"
    " it as missing (NA)",
    "evaluate faults.csv y~a --where id>3 --weights w": "The weight is -1.0 at row 8 of",
    "evaluate faults.csv y~a --where id>3 --weights site": "The weight is missing at row 8 of",
    "evaluate faults.csv y~a --where id>3 --groups site": "The group is missing at row 8 of",
    "evaluate faults.csv y~code1+code2 --where id>3": "The values at row 8 of faults.csv",
    "evaluate faults.csv y~huge --model qda --where id>8 --test-where 'id BETWEEN 4 AND 8'": (
        "Row 8 of faults.csv is so far"
    ),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    pyreadstat = pytest.importorskip("pyreadstat")
    monkeypatch.chdir(tmp_path)
    for path in (IRIS, PENGUINS):
        shutil.copy(path, tmp_path)
    (tmp_path / "headless.csv").write_text(IRIS.read_text().partition("\n")[2])
    (tmp_path / "ragged.csv").write_text("y,a\np,1\nq,2,3\np,4\nq,5\n")
    (tmp_path / "thousands.csv").write_text("y;a\np;1.234\nq;2.345\n")
    X, y = blobs(60, 2, K=2)
    random = np.random.default_rng(0)
    few = pl.DataFrame(random.normal(size=(8, 7)), list("abcdefg"), orient="row")
    few.with_columns(y=pl.Series(["p", "q"] * 4)).write_csv("few.csv")

    def in_row_8(value, others):
        return np.where(np.arange(60) == 7, value, others)

    frame = pl.DataFrame({"y": y, "id": np.arange(60) + 1, "a": X[:, 0]})
    frame.with_columns(
        flat=1.5,
        partly_flat=np.where(y == y[0], 0.5, X[:, 1]),
        inf=in_row_8(np.inf, X[:, 0]),
        huge=in_row_8(1e200, X[:, 0]),
        code1=in_row_8(1e12, X[:, 0]),
        code2=in_row_8(1e12, X[:, 1]),
        w=in_row_8(-1, 1),
        site=in_row_8(np.nan, np.arange(60) % 5),
    ).write_csv("faults.csv")
    scale = frame.select("y", a=pl.col("id") % 5)
    pyreadstat.write_sav(scale, "scale.sav", variable_value_labels={"a": {0: "never"}})


def said(line):
    with pytest.MonkeyPatch.context() as patch:
        if line == TOO_LARGE:
            patch.setattr(dataset, "_WORKING_COPIES", 10**15)
        _, out, err = attempt(*shlex.split(line))
    return " ".join((out + err).split())


@pytest.mark.parametrize("line", CASES)
def test_a_message_is_in_the_terms_of_the_command_line(line):
    assert CASES[line] in said(line)


def test_every_pattern_matches_a_real_message(monkeypatch):
    unmatched = set(wording._IN_FLAGS)

    class Watching:
        @staticmethod
        def sub(pattern, replacement, message):
            message, times = re.subn(pattern, replacement, message)
            if times:
                unmatched.discard(pattern)
            return message

    monkeypatch.setattr(wording, "re", Watching)
    for line in CASES:
        said(line)
    assert not unmatched
