"""Labels that differ only in how they were typed: 'Bunt' once among 'bunt'."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

from gaussfold.core.notices import Notice, counted, listing

_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\ufeff"))


def _key(label: str) -> str:
    visible = label.translate(_INVISIBLE)
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split()).removesuffix(".")


def _groups(labels: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[_key(label)].append(label)
    return groups


def settle_spellings(
    column: str, counts: Mapping[str, int], merge: bool
) -> tuple[dict[str, str], list[Notice]]:
    """Map stray spellings to the commonest one, with a notice for each clash."""
    corrections, notices = {}, []
    for key, group in _groups(sorted(counts)).items():
        usual, *others = sorted(group, key=lambda label: -counts[label])
        if not others:
            continue
        strays = sum(counts[label] for label in others)
        # In short codes, such as the genotypes AA, Aa and aa, case often has a meaning.
        meaningful = len(key) <= 2 and 10 * strays > counts[usual]
        if merge and not meaningful:
            corrections.update(dict.fromkeys(others, usual))
            code = "spellings_merged"
            message = (
                f"In column {column!r}, {listing(others)} ({counted(strays, 'row')}) was read as "
                f"{usual!r}; to keep them apart, name the column in the text option."
            )
        else:
            code = "spellings_kept"
            message = (
                f"In column {column!r}, {listing([usual, *others])} are kept apart; "
                "if they mean the same, spell them alike."
            )
        notices.append(Notice(code, message, columns=(column,)))
    return corrections, notices


def respelled(labels: pl.Series, known: Iterable[str]) -> pl.Series:
    """Give each label its known spelling, where exactly one fits."""
    groups = _groups(known)
    corrections = {
        label: group[0]
        for label in labels.drop_nulls().unique()
        if len(group := groups.get(_key(label), [])) == 1 and group[0] != label
    }
    return labels.replace(corrections) if corrections else labels


def spelled_like(label: str, known: Iterable[str]) -> list[str]:
    """The known labels that differ from `label` only in how they were typed, if at all."""
    return _groups(known).get(_key(label), [])
