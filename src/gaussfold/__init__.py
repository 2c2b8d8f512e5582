"""Gaussian Bayes classification with exact cross-validation for about the price of one fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gaussfold.core.notices import DataError as DataError
    from gaussfold.core.notices import GaussfoldWarning as GaussfoldWarning
    from gaussfold.core.notices import Notice as Notice
    from gaussfold.io.dataset import model_design as model_design
    from gaussfold.io.dataset import model_frame as model_frame
    from gaussfold.io.design import Design as Design
    from gaussfold.io.reading import read_table as read_table

__version__ = "0.1.0"

# Names load on first use, so that the command line pays only for what it runs.
_HOMES = {
    "DataError": "core.notices",
    "GaussfoldWarning": "core.notices",
    "Notice": "core.notices",
    "Design": "io.design",
    "model_design": "io.dataset",
    "model_frame": "io.dataset",
    "read_table": "io.reading",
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
