"""What a command has to say, and how it is printed. Users' text always stays text."""

import codecs
import io
import json
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gaussfold.cli.wording import in_flags, worded
from gaussfold.messages import GaussfoldWarning, Notice, Passage, printable
from gaussfold.messages.display import as_text, paragraph

_IN_ASCII = {"−": "-", "×": "x", "²": "^2", "χ": "chi"}


@dataclass
class Outcome:
    """Printed as heading, notices and body; or, if there is a `record`, as that in JSON."""

    heading: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    body: list[Passage] = field(default_factory=list)
    record: dict[str, Any] | None = None
    aside: bool = False  # The command's product is a file or standard output, so talk on stderr.


def show(outcome: Outcome, warned: Sequence[Warning | str] = ()) -> None:
    """`warned` holds the warnings that were raised meanwhile; most repeat a notice."""
    notices = [notice.message for notice in worded(outcome.notices)]
    if outcome.record is not None:
        print(json.dumps(_plain(outcome.record | {"notices": notices}), allow_nan=False))
    else:
        body = [passage for passage in outcome.body if passage not in outcome.notices]
        blocks = [
            "\n".join(map(paragraph, outcome.heading)),
            "\n".join(paragraph(f"Notice: {message}") for message in notices),
            as_text([in_flags(one) if isinstance(one, str) else one for one in body]),
        ]
        if text := "\n\n".join(filter(None, blocks)):
            print(text, file=sys.stderr if outcome.aside else sys.stdout)
    raised = [
        w.notice if isinstance(w, GaussfoldWarning) else Notice("other", str(w)) for w in warned
    ]
    for notice in worded([notice for notice in raised if notice not in outcome.notices]):
        tell(f"Notice: {notice}")


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str, status: int) -> int:
    tell(f"Error: {message}")
    return status


def _plain(value: Any) -> Any:
    """What strict JSON can hold: null for NaN and infinity, and text for a label such as a date."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _IN_ASCII.get(character) or ascii(character)[1:-1], error.start + 1


def tolerate_any_encoding() -> None:
    codecs.register_error("gaussfold", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="gaussfold")
