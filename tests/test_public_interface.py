"""Every public name is typed and documented, and its example runs."""

import ast
import doctest
import inspect
import re
import shutil
from collections import Counter
from typing import Any

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from support import ROOT

import gaussfold as gf

RECORDS = {"DataError", "GaussfoldWarning", "Notice", "Design", "plot"}
PUBLIC = {name: getattr(gf, name) for name in gf.__all__ if name not in RECORDS}
PUBLIC |= {f"plot.{name}": getattr(gf.plot, name) for name in gf.plot.__all__}
METHODS = """fit partial_fit merge predict predict_proba predict_log_proba decision_function score
    transform log_density mahalanobis typicality with_priors with_costs boundary sample
    from_parameters"""
CALLABLES = PUBLIC | {f"LDA.{name}": getattr(gf.LDA, name) for name in METHODS.split()}


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_typed_and_documented(name):
    signature, text = inspect.signature(CALLABLES[name]), inspect.getdoc(CALLABLES[name])
    assert signature.return_annotation not in (Any, signature.empty)
    for parameter in signature.parameters.values():
        if parameter.name != "self":
            assert parameter.annotation not in (Any, parameter.empty), parameter
            assert re.search(rf"(?m)^(\w+, )?\**{parameter.name}\b(, \w+)?( : |$)", text), parameter


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    request.addfinalizer(lambda: pyplot.close("all"))
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, {"gf": gf, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_no_class_name_means_two_things():
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / "src").rglob("*.py"))
    nodes = [node for tree in trees for node in tree.body]
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    names += [node.target.id for node in nodes if isinstance(node, ast.AnnAssign)]
    assert [name for name, times in Counter(names).items() if times > 1] == []
