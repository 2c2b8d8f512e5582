"""A record of the repairs that a fit made, and the words for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from gaussfold.core.backend import Array, any_true, namespace, to_host
from gaussfold.core.diagnosis import Diagnosis, Spreads, number_of
from gaussfold.core.notices import DataError, Notice, listing
from gaussfold.core.rules import Blend, Counts
from gaussfold.core.settings import Names, Settings


@dataclass(frozen=True)
class Repairs:
    """Column positions and class codes, gathered over a batch. `|` joins those of several folds."""

    constant: frozenset[int] = frozenset()
    dependent: frozenset[int] = frozenset()
    separating: frozenset[int] = frozenset()
    short: frozenset[int] = frozenset()
    singular: frozenset[int] = frozenset()
    absent: frozenset[int] = frozenset()
    few_rows: float = 0.0  # the most shrinkage that few rows brought on
    entangled: float = 0.0  # likewise for dependent and separating columns at once

    def __or__(self, other: "Repairs") -> "Repairs":
        if self == _NONE:
            return other
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        both: list[Any] = [max(a, b) if isinstance(a, float) else a | b for a, b in pairs]
        return Repairs(*both)


_NONE = Repairs()


def joined(repairs: Iterable[Repairs]) -> Repairs:
    return reduce(or_, repairs, Repairs())


def _classes(mask: Array) -> frozenset[int]:
    return Names().flagged(mask) if any_true(mask) else frozenset()


def count_repairs(
    counts: Counts, recipe: Blend, shrinkage: Array, entangled: Array, settings: Settings
) -> Repairs:
    """The repairs that follow from the row counts."""
    xp = namespace(shrinkage)
    unasked = settings.shrinkage is None and any_true(shrinkage > 0)
    return Repairs(
        short=_classes(recipe.short),
        singular=_classes(recipe.singular),
        absent=_classes(~counts.present),
        few_rows=float(xp.max(xp.where(entangled, 0.0, shrinkage))) if unasked else 0.0,
        entangled=float(xp.max(xp.where(entangled, shrinkage, 0.0))) if unasked else 0.0,
    )


def column_repairs(diagnosis: Diagnosis, spreads: Spreads, names: Names) -> Repairs:
    if not any_true(~diagnosis.regular):
        return Repairs()
    separating = diagnosis.separator
    if diagnosis.contrasts is not None:
        xp = namespace(separating)
        parts = xp.abs(diagnosis.contrasts) * xp.sqrt(spreads.total)[..., None, :]
        involved = parts > 1e-4 * xp.max(parts, axis=-1, keepdims=True)
        separating = xp.any(involved & separating[..., None], axis=-2)
    flagged = names.flagged
    return Repairs(flagged(diagnosis.constant), flagged(diagnosis.dependent), flagged(separating))


@dataclass(frozen=True)
class _Finding:
    code: str
    cause: str
    repair: str
    remedy: str
    columns: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()


def _findings(repairs: Repairs, settings: Settings) -> Iterator[_Finding]:
    def columns(positions: frozenset[int]) -> tuple[str, tuple[str, ...]]:
        named = tuple(map(settings.names.column, sorted(positions)))
        return f"{'column' if len(named) == 1 else 'columns'} {listing(named)}", named

    def classes(codes: frozenset[int]) -> tuple[str, tuple[Any, ...]]:
        named = tuple(map(settings.names.label, sorted(codes)))
        return f"{'class' if len(named) == 1 else 'classes'} {listing(named)}", named

    if repairs.constant:
        text, named = columns(repairs.constant)
        cause = f"There is no variation in {text}"
        yield _Finding("constant", cause, "dropped", "leave out what is constant", named)
    if repairs.dependent:
        text, named = columns(repairs.dependent)
        cause = f"To within rounding, earlier columns determine {text}"
        remedy = (
            "leave out what is redundant, or correct any row that is extreme in several columns"
        )
        yield _Finding("dependent", cause, "dropped", remedy, named)
    if repairs.separating:
        text, named = columns(repairs.separating)
        cause = (
            f"There is spread between the classes but none within them along {text}, "
            "which may be a label leak"
        )
        repair = "kept, with the total variance / n as the variance"
        yield _Finding("separator", cause, repair, "leave out what gives the label away", named)
    if repairs.entangled:
        cause = (
            "Some columns depend on others and some separate the classes exactly, "
            "as with repeated rows in wide data or a label leak"
        )
        repair = f"shrinkage {repairs.entangled:.3g} applied"
        yield _Finding("entangled", cause, repair, "leave out repeated rows and redundant columns")
    if repairs.few_rows:
        cause = "There are fewer than two rows to a feature"
        repair = f"shrinkage {repairs.few_rows:.3g} applied"
        yield _Finding(
            "few_rows", cause, repair, "use fewer features than rows and set shrinkage=0"
        )
    if repairs.short:
        text, labels = classes(repairs.short)
        cause = f"There are fewer than two rows to a feature in {text}"
        remedy = "set shrinkage=0, if each class has more rows than features"
        yield _Finding("small_class", cause, "pooled covariance borrowed", remedy, (), labels)
    if repairs.singular:
        text, labels = classes(repairs.singular)
        cause = f"The covariance is singular in {text}"
        repair = "pooled covariance borrowed by every class"
        remedy = "use LDA, or leave out the columns that do not vary freely in every class"
        yield _Finding("singular_class", cause, repair, remedy, (), labels)


def notices_of(repairs: Repairs, settings: Settings, where: str = "") -> list[Notice]:
    return [
        Notice(
            found.code,
            f"{found.cause}{where}: {found.repair}. For the textbook estimate, {found.remedy}.",
            found.columns,
            found.classes,
        )
        for found in _findings(repairs, settings)
    ]


def absence_notices(repairs: Repairs, names: Names, where: str = "") -> list[Notice]:
    absent = tuple(map(names.label, sorted(repairs.absent)))
    message = f"There are no usable rows of class {listing(absent)}{where}: it gets probability 0"
    message += " there, and log-loss leaves those rows out." if where else "."
    return [Notice("absent_class", message, (), absent)] if absent else []


def refuse_if_strict(repairs: Repairs, settings: Settings) -> None:
    if settings.strict:
        for found in _findings(repairs, settings):
            raise DataError(
                f"{found.cause}. Turn strict off to have it repaired, or {found.remedy}."
            )


def refuse_unusable(counts: Counts, spreads: Spreads, means: Array, settings: Settings) -> None:
    """Raise the errors that no repair can avoid."""
    xp = namespace(counts.size)
    names = settings.names
    extreme = ~(spreads.total + spreads.rounding < 1e305)
    if any_constant := any_true(spreads.constant):
        extreme |= spreads.constant & xp.any((means != 0) & (xp.abs(means) < 1e-140), axis=-2)
    if any_true(extreme):
        raise DataError(
            f"The values in {listing(map(names.column, sorted(names.flagged(extreme))))} are too "
            "large or too small to square. Rescale them to between 1e-140 and 1e140."
        )
    if not settings.lenient and any_true(number_of(counts.present) < 2):
        only = listing(map(names.label, sorted(_classes(counts.present))))
        raise DataError(
            f"There is only one class, {only}, among the usable rows. "
            "Classification needs two or more: check the label column and any filter."
        )
    if any_true(counts.dof <= 0):
        raise DataError(
            "Each class has only one row to fit on, which leaves no rows to estimate a variance. "
            "Add rows, or check that the label is not an id."
        )
    needs_columns = any_constant and settings.needs_columns and not settings.lenient
    if needs_columns and any_true(xp.all(spreads.constant, axis=-1)):
        raise DataError(
            "There is no usable column: every feature is constant. Choose features that vary."
        )


def refuse_too_few_rows(counts: Counts, diagnosis: Diagnosis, settings: Settings) -> None:
    """Without shrinkage or borrowing, a covariance needs as many spare rows as it has columns."""
    if settings.shrinks or settings.repairs_few_rows:
        return
    p = number_of(diagnosis.kept)
    features = f"{np.max(to_host(p)):,.0f} features"
    remedy = (
        "Leave shrinkage and strict at their defaults, set shrinkage above 0 or use fewer features"
    )
    if any_true(~diagnosis.rank_judged):
        rows = f"{np.min(to_host(counts.total)):,.10g} rows in {counts.size.shape[-1]} classes"
        raise DataError(f"Too few rows: {rows} cannot give a covariance of {features}. {remedy}.")
    short = counts.present & (counts.size - 1 < p)
    if settings.pooling == 0 and any_true(short):
        which = listing(map(settings.names.label, sorted(_classes(short))))
        raise DataError(f"Too few rows in class {which} for a covariance of {features}. {remedy}.")
