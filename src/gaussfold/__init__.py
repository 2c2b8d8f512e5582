"""Gaussian Bayes classification with exact cross-validation for about the price of one fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaussfold.classifiers import LDA as LDA
    from gaussfold.classifiers import QDA as QDA
    from gaussfold.classifiers import RDA as RDA
    from gaussfold.classifiers import RDACV as RDACV
    from gaussfold.classifiers import NaiveBayes as NaiveBayes
    from gaussfold.classifiers import Stepwise as Stepwise
    from gaussfold.formula.design import Design as Design
    from gaussfold.formula.model_frame import model_design as model_design
    from gaussfold.formula.model_frame import model_frame as model_frame
    from gaussfold.inference.box_m import box_m as box_m
    from gaussfold.inference.canonical import canonical as canonical
    from gaussfold.inference.comparison import compare as compare
    from gaussfold.inference.permutation import permutation_test as permutation_test
    from gaussfold.messages.notices import DataError as DataError
    from gaussfold.messages.notices import GaussfoldWarning as GaussfoldWarning
    from gaussfold.messages.notices import Notice as Notice
    from gaussfold.modelfile.save_load import load as load
    from gaussfold.modelfile.save_load import save as save
    from gaussfold.neuro.decoding import decode as decode
    from gaussfold.neuro.decoding import searchlight as searchlight
    from gaussfold.report import write_report as write_report
    from gaussfold.tables.reading import read_table as read_table
    from gaussfold.validation.driver import cross_validate as cross_validate
    from gaussfold.validation.driver import evaluate as evaluate

__version__ = "0.1.0"

# Names load on first use, so that the command line pays only for what it runs.
_HOMES = {
    "LDA": "classifiers",
    "QDA": "classifiers",
    "NaiveBayes": "classifiers",
    "RDA": "classifiers",
    "RDACV": "classifiers",
    "Stepwise": "classifiers",
    "cross_validate": "validation.driver",
    "evaluate": "validation.driver",
    "permutation_test": "inference.permutation",
    "compare": "inference.comparison",
    "decode": "neuro.decoding",
    "searchlight": "neuro.decoding",
    "canonical": "inference.canonical",
    "box_m": "inference.box_m",
    "DataError": "messages.notices",
    "GaussfoldWarning": "messages.notices",
    "Notice": "messages.notices",
    "Design": "formula.design",
    "model_design": "formula.model_frame",
    "model_frame": "formula.model_frame",
    "read_table": "tables.reading",
    "write_report": "report",
    "save": "modelfile.save_load",
    "load": "modelfile.save_load",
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
