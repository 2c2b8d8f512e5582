"""One design for models that were fitted to separate tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gaussfold.formula.parser import Factor
from gaussfold.formula.response_split import Split
from gaussfold.messages import DataError, listing
from gaussfold.tables.spellings import spelled_like

_REMEDY = "fit both with one design, as 'gaussfold fit --like MODEL' does"


def merged_fields(a: Any, b: Any) -> dict[str, Any]:
    """Of two designs. Classes, and the levels of naive Bayes, may differ; all else must agree."""
    if a.response != b.response:
        raise DataError(f"One model predicts {a.response!r}, the other {b.response!r}; {_REMEDY}.")
    if odd := sorted(set(a.feature_names) ^ set(b.feature_names)):
        raise DataError(f"Only one of the models has {listing(odd)}; {_REMEDY}.")
    if isinstance(a.classes[0], str) != isinstance(b.classes[0], str):
        raise DataError(f"One model's classes are text, and the other's numbers; {_REMEDY}.")
    if isinstance(a.classes[0], str):
        _refuse_respellings(a.response, list(map(str, a.classes)), list(map(str, b.classes)))
    theirs = {factor.name: factor for factor in b.factors}
    factors = {f: _merged_factor(f, theirs.get(f.name, f), a) for f in a.factors}
    classes = sorted({*a.classes, *b.classes})
    kinds = set(map(type, classes))
    return {
        "terms": tuple(tuple(factors[factor] for factor in term) for term in a.terms),
        "classes": tuple(classes if len(kinds) == 1 else map(float, classes)),
        "reading": a.reading | b.reading,
        "split": _merged_split(a.split, b.split),
    }


def _refuse_respellings(column: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    for label in sorted(set(theirs) - set(ours)):
        if similar := spelled_like(label, set(ours) - set(theirs)):
            raise DataError(
                f"{column!r} has {similar[0]!r} in one model and {label!r} in the other; {_REMEDY}."
            )


def _merged_factor(a: Factor, b: Factor, design: Any) -> Factor:
    if a.levels == b.levels:
        return a
    as_dummies = not design.keep_categories or any(a in t and len(t) > 1 for t in design.terms)
    if as_dummies or a.levels is None or b.levels is None:
        ours, theirs = (listing(f.levels) if f.levels else "numbers" for f in (a, b))
        raise DataError(f"{a.name!r} has {ours} in one model and {theirs} in the other; {_REMEDY}.")
    _refuse_respellings(a.name, a.levels, b.levels)
    return replace(a, levels=tuple(sorted({*a.levels, *b.levels})))


def _merged_split(a: Split | None, b: Split | None) -> Split | None:
    if a is None and b is None:
        return None
    if a is None or b is None or a.cuts != b.cuts:
        ours, theirs = (f"cut at {listing(s.cuts)}" if s else "not cut" for s in (a, b))
        raise DataError(
            f"The response is {ours} in one model and {theirs} in the other; {_REMEDY}."
        )
    return a
