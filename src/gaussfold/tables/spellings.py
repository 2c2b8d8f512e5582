"""Labels that differ only in how they were typed: 'Bunt' once among 'bunt'."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

from gaussfold.messages import Notice, counted, listing, mention
from gaussfold.tables.columns import as_text

MOST_LABELS = 1000  # A column with more values holds ids or free text.
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\ufeff"))


def _key(label: str) -> str:
    visible = label.translate(_INVISIBLE)
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split()).removesuffix(".")


def alike_labels(labels: Iterable[str]) -> set[str]:
    """The labels that repeat, or differ from another only in how they were typed."""
    return {label for group in _groups(labels).values() if len(group) > 1 for label in group}


def _groups(labels: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[_key(label)].append(label)
    return groups


def _by_value(labels: Iterable[str]) -> dict[str, list[str]]:
    """A column that was read as numbers no longer shows whether it had 1, 1.0 or 01."""
    texts = pl.Series(list(labels), dtype=pl.String)
    numbers = texts.str.replace(",", ".").cast(pl.Float64, strict=False)
    groups = defaultdict(list)
    for value, label in zip(as_text(numbers), texts, strict=True):
        groups[value].append(label)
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
        message: str
        if merge and not meaningful:
            corrections.update(dict.fromkeys(others, usual))
            code = "spellings_merged"
            message = (
                f"In column {column!r}, {listing(others)} ({counted(strays, 'row')}) was read as "
                f"{usual!r}; to keep them apart, name the column in "
                + mention.reader_option("text")
                + "."
            )
        else:
            code = "spellings_kept"
            message = (
                f"In column {column!r}, {listing([usual, *others])} are kept apart; "
                "if they mean the same, spell them alike."
            )
        notices.append(Notice(code, message, columns=(column,)))
    return corrections, notices


def respelled(column: pl.Series, known: Iterable[str]) -> pl.Series:
    """The column as text, with each label in its known spelling where exactly one fits."""
    labels, known = as_text(column), set(known)
    groups = _by_value(known) if column.dtype.is_numeric() else _groups(known)
    corrections = {}
    for label in set(labels.drop_nulls().unique()) - known:
        group, form = groups.get(_key(label), []), unicodedata.normalize("NFC", label)
        same = [one for one in group if unicodedata.normalize("NFC", one) == form]
        if same or len(group) == 1:
            corrections[label] = min(same or group)
    return labels.replace(corrections) if corrections else labels


def spelled_like(label: str, known: Iterable[str]) -> list[str]:
    """The known labels that differ from `label` only in how they were typed, if at all."""
    return _groups(known).get(_key(label), [])
