"""Gaussian Bayes classification with exact cross-validation for about the price of one fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaussfold.analysis.box_m import box_m as box_m
    from gaussfold.analysis.canonical import canonical as canonical
    from gaussfold.classifiers import LDA as LDA
    from gaussfold.classifiers import QDA as QDA
    from gaussfold.classifiers import RDA as RDA
    from gaussfold.classifiers import RDACV as RDACV
    from gaussfold.classifiers import NaiveBayes as NaiveBayes
    from gaussfold.classifiers import Stepwise as Stepwise
    from gaussfold.core.notices import DataError as DataError
    from gaussfold.core.notices import GaussfoldWarning as GaussfoldWarning
    from gaussfold.core.notices import Notice as Notice
    from gaussfold.evaluation.comparison import compare as compare
    from gaussfold.evaluation.cross_validation import cross_validate as cross_validate
    from gaussfold.evaluation.cross_validation import evaluate as evaluate
    from gaussfold.evaluation.decoding import decode as decode
    from gaussfold.evaluation.decoding import searchlight as searchlight
    from gaussfold.evaluation.permutation import permutation_test as permutation_test
    from gaussfold.io.dataset import model_design as model_design
    from gaussfold.io.dataset import model_frame as model_frame
    from gaussfold.io.design import Design as Design
    from gaussfold.io.model_file import load as load
    from gaussfold.io.model_file import save as save
    from gaussfold.io.reading import read_table as read_table
    from gaussfold.report import write_report as write_report

__version__ = "0.1.0"

# Names load on first use, so that the command line pays only for what it runs.
_HOMES = {
    "LDA": "classifiers",
    "QDA": "classifiers",
    "NaiveBayes": "classifiers",
    "RDA": "classifiers",
    "RDACV": "classifiers",
    "Stepwise": "classifiers",
    "cross_validate": "evaluation.cross_validation",
    "evaluate": "evaluation.cross_validation",
    "permutation_test": "evaluation.permutation",
    "compare": "evaluation.comparison",
    "decode": "evaluation.decoding",
    "searchlight": "evaluation.decoding",
    "canonical": "analysis.canonical",
    "box_m": "analysis.box_m",
    "DataError": "core.notices",
    "GaussfoldWarning": "core.notices",
    "Notice": "core.notices",
    "Design": "io.design",
    "model_design": "io.dataset",
    "model_frame": "io.dataset",
    "read_table": "io.reading",
    "write_report": "report",
    "save": "io.model_file",
    "load": "io.model_file",
}
__all__ = [*_HOMES, "plot"]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("gaussfold.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'gaussfold' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"gaussfold.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
