"""How gaussfold tells users what it repaired or refused."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parent.parent)


class DataError(ValueError):
    """Input that gaussfold cannot use. The message names the cause and the remedy."""


class GaussfoldWarning(UserWarning):
    """The warning that carries a notice."""


@dataclass(frozen=True)
class Notice:
    """A departure from the textbook estimate, or from the input as it was given.

    `code` is stable, for programs; `message` is for people.
    """

    code: str
    message: str
    columns: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return self.message


def warn(notices: Iterable[Notice]) -> None:
    """Raise each notice as a warning that points at the caller's own line."""
    if not (notices := list(notices)):
        return
    level = 1
    frame: FrameType | None = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice.message, GaussfoldWarning, stacklevel=level)


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Quote names for a message: 'a', 'b' and 3 more."""
    names = [repr(item) for item in items]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: float, noun: str, plural: str = "") -> str:
    """'1 row', '2 rows'."""
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"
