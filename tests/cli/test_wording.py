"""The library's messages come out in terms of flags and of the file's own rows."""

import pickle
import shlex
import shutil
from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
from support import blobs
from terminal_support import IRIS, PENGUINS, attempt

import gaussfold as gf
from gaussfold.data import memory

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
            patch.setattr(memory, "_WORKING_COPIES", 10**15)
        _, out, err = attempt(*shlex.split(line))
    return " ".join((out + err).split())


@pytest.mark.parametrize("line", CASES)
def test_a_message_is_in_the_terms_of_the_command_line(line):
    assert CASES[line] in said(line)


@pytest.mark.parametrize("name", ["the text option", "row index 3", "set shrinkage=0", "{0}"])
def test_a_column_keeps_a_name_that_reads_like_a_message(name):
    frame = pl.read_csv("faults.csv")
    frame.select("y", "a", pl.col("flat").alias(name)).write_csv("flat.csv")
    frame.select("y", "a", pl.col("inf").alias(name)).write_csv("inf.csv")
    assert f"no variation in column {name!r}" in said("evaluate flat.csv y~.")
    assert f"Column {name!r} is infinite at row 8 of inf.csv" in said("evaluate inf.csv y~.")


def test_errors_and_warnings_carry_their_facts():
    frame = pl.read_csv("faults.csv")
    with pytest.raises(gf.DataError) as caught:
        gf.LDA().fit(frame["a", "inf"], frame["y"])
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.row, error.columns, error.classes) == (7, ("inf",), ())
    with pytest.raises(gf.DataError) as caught:
        gf.LDA(priors={0: 1}).fit(frame[["a"]], frame["y"])
    assert (caught.value.option, caught.value.classes, caught.value.row) == ("priors", (1,), None)
    with pytest.warns(gf.GaussfoldWarning) as warned:
        model = gf.LDA().fit(frame["a", "flat"], frame["y"])
    assert [one.message.notice for one in warned] == model.notices_


@pytest.mark.parametrize("step", [1, 0.5, "a"])
@pytest.mark.parametrize(("K", "n"), [(3, 5), (4, 7), (12, 20), (20, 400), (21, 41), (21, 400)])
def test_fit_and_model_frame_agree_on_what_is_a_measurement(step, K, n):
    y = [(1 + i % K) * step for i in range(n)]
    frame = pl.DataFrame({"y": y, "x": np.random.default_rng(0).normal(size=n)})
    refused = (K, n) in ([(4, 7), (12, 20), (21, 41), (21, 400)] if step == 0.5 else [(21, 41)])
    for call in (lambda: gf.LDA().fit(frame[["x"]], y), lambda: gf.model_frame(frame, "y ~ x")):
        with pytest.raises(gf.DataError, match="different values") if refused else nullcontext():
            call()
