"""Lists and counts in words."""

from collections.abc import Iterable
from typing import Any


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Quote names for a message: 'a', 'b' and 3 more."""
    names = [repr(item) for item in items]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: float, noun: str, plural: str = "") -> str:
    """'1 row', '2 rows'."""
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"
