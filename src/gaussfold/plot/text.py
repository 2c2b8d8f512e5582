"""Names and numbers as a figure writes them."""

import textwrap
from collections.abc import Sequence
from itertools import takewhile
from numbers import Real
from string import digits
from typing import Any
from unicodedata import east_asian_width

from gaussfold.messages import printable


def plain(name: Any, width: int, lines: int = 1) -> str:
    """A user's text as matplotlib will show it literally, wrapped to about `width` letters.

    Text that is too long for its lines loses its middle.
    """
    text = printable(str(name))
    doubles = sum(east_asian_width(letter) in "WF" for letter in text)
    width = max(width * len(text) // max(len(text) + doubles, 1), 4)
    if len(text) > width:
        wrapped = textwrap.wrap(text, width) or [""]
        if len(wrapped) > lines:
            kept = width * lines - 1
            if len(text) > kept + 1:
                text = f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"
            wrapped = [text[start : start + width] for start in range(0, len(text), width)]
        text = "\n".join(wrapped)
    return text.replace("$", r"\$")


def distinct(names: Sequence[Any], width: int, lines: int = 1) -> list[str]:
    """`plain` of each. Names that it would make alike lose the start that they share."""
    shown = [plain(name, width, lines) for name in names]
    alike: dict[str, list[int]] = {}
    for at, text in enumerate(shown):
        alike.setdefault(text, []).append(at)
    for group in alike.values():
        texts = [str(names[at]) for at in group]
        if len(set(texts)) > 1:
            shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
            start = len(texts[0][: len(list(shared))].rstrip(digits))  # a number stays whole
            for at, text in zip(group, texts, strict=True):
                shown[at] = plain(f"…{text[start:]}", width, lines)
    return shown


def class_name(label: Any) -> str:
    """A bare number would not read as a class."""
    return f"class {label}" if isinstance(label, Real) else str(label)


def written(count: float) -> str:
    """A number of rows, or a sum of weights."""
    return f"{count:,.0f}" if count % 1 == 0 or count > 999 else f"{count:.3g}"
