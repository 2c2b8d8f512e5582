"""Finding the column that a user means."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from gaussfold.messages import DataError, listing, mention

NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])", re.ASCII)
WORD = re.compile(r"\.*\w[\w.]*")
_HYPHENATED = re.compile(r"\w[\w.]*(?:-\w[\w.]*)+")


def _without_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _without_punctuation(name: str) -> str:
    return re.sub(r"[\W_]+", "", _without_case(name))


class ColumnNames:
    """Column names, matched across case and punctuation when that is unambiguous.

    `whereabouts` can say where else in the file an unknown name stands.
    """

    def __init__(
        self, columns: Iterable[str], whereabouts: Callable[[str], str | None] | None = None
    ) -> None:
        self._columns, self._whereabouts = dict.fromkeys(columns), whereabouts

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def candidates(self, name: str) -> list[str]:
        """The columns that match best: exactly, else across case, else across punctuation."""
        if name in self._columns:
            return [name]
        similar = self._by_letters.get(_without_punctuation(name), [])
        same = [column for column in similar if _without_case(column) == _without_case(name)]
        return same or (similar if _without_punctuation(name) else [])

    def find(self, name: str) -> str:
        """The one column that `name` means."""
        matches = self.candidates(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise DataError(f"{name!r} matches {listing(matches)}; spell one of them exactly.")
        advice = self._whereabouts and self._whereabouts(name)
        if not advice:
            keys = difflib.get_close_matches(_without_punctuation(name), self._by_letters)
            nearest = [column for key in keys for column in self._by_letters[key]]
            advice = f"nearest: {listing(nearest)}" if nearest else f"the table has {listing(self)}"
        raise DataError("There is no column " + mention.columns([name]) + "; " + advice + ".")

    def punctuated_at(self, text: str, start: int) -> str | None:
        """A name such as `novelty-SAME` or `Mass (g)` that is written unquoted at `start`."""
        for length in self._punctuated_lengths:
            spelling = text[start : start + length]
            ends_here = not re.match(r"[\w.]", text[start + length : start + length + 1])
            if spelling.lower() in self._punctuated and ends_here:
                if self._could_be_arithmetic(spelling):
                    raise DataError(
                        f"{spelling!r} is a column and also a calculation; write `{spelling}` "
                        "for the column, or put spaces around the operator."
                    )
                return spelling
        run = _HYPHENATED.match(text, start)
        if run and self.candidates(run[0]) and not self._could_be_arithmetic(run[0]):
            return run[0]
        return None

    def _could_be_arithmetic(self, spelling: str) -> bool:
        parts = re.split(r"[-+*/:]", spelling)
        return len(parts) > 1 and all(
            self.candidates(part) or NUMBER.fullmatch(part) for part in parts
        )

    @cached_property
    def _by_letters(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for column in self._columns:
            index[_without_punctuation(column)].append(column)
        return dict(index)

    @cached_property
    def _punctuated(self) -> set[str]:
        return {
            column.lower()
            for column in self._columns
            if not WORD.fullmatch(column) and re.search(r"[^\W\d]", column)
        }

    @cached_property
    def _punctuated_lengths(self) -> list[int]:
        return sorted({len(name) for name in self._punctuated}, reverse=True)
