"""A record of the repairs that a fit made, and the words for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from gaussfold.core.array.backend import Array, any_true, namespace, to_host
from gaussfold.core.fit.count_rules import Blend, Counts
from gaussfold.core.fit.diagnosis import Diagnosis, Spreads, number_of
from gaussfold.core.fit.settings import Settings
from gaussfold.core.names import Names
from gaussfold.messages import DataError, Message, Notice, listing, mention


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
    widening: float = 0.0  # the most that a covariance was multiplied by

    def __or__(self, other: "Repairs") -> "Repairs":
        if self == NO_REPAIRS:
            return other
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        both: list[Any] = [max(a, b) if isinstance(a, float) else a | b for a, b in pairs]
        return Repairs(*both)


NO_REPAIRS = Repairs()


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


_NO_SHRINKAGE = mention.option("shrinkage", "set shrinkage=0", "no_shrinkage")


@dataclass(frozen=True)
class _Finding:
    code: str
    cause: str
    repair: str
    remedy: str

    def notice(self, where: str) -> Notice:
        cause = Message(self.cause)
        named = (sum(cause.mentions(subject), ()) for subject in ("columns", "classes"))
        text = cause + f"{where}: {self.repair}. For the textbook estimate, " + self.remedy + "."
        return Notice(self.code, text, *named)


def _findings(repairs: Repairs, names: Names) -> Iterator[_Finding]:
    def columns(positions: frozenset[int]) -> str:
        return ("column " if len(positions) == 1 else "columns ") + names.of_columns(positions)

    def classes(codes: frozenset[int]) -> str:
        return ("class " if len(codes) == 1 else "classes ") + names.of_classes(codes)

    widened = [f"the covariance multiplied by {repairs.widening:.3g}"] * (repairs.widening > 1)
    if repairs.constant:
        cause = "There is no variation in " + columns(repairs.constant)
        yield _Finding("constant", cause, "dropped", "leave out what is constant")
    if repairs.dependent:
        cause = "To within rounding, earlier columns determine " + columns(repairs.dependent)
        remedy = (
            "leave out what is redundant, or correct any row that is extreme in several columns"
        )
        yield _Finding("dependent", cause, "dropped", remedy)
    if repairs.separating:
        cause = "There is spread between the classes but none within them along "
        cause += columns(repairs.separating) + ", which may be a label leak"
        repair = "kept, with the total variance / n as the variance"
        yield _Finding("separator", cause, repair, "leave out what gives the label away")
    if repairs.entangled:
        cause = (
            "Some columns depend on others and some separate the classes exactly, "
            "as with repeated rows in wide data or a label leak"
        )
        repair = " and ".join([f"shrinkage {repairs.entangled:.3g} applied", *widened])
        yield _Finding("entangled", cause, repair, "leave out repeated rows and redundant columns")
    if repairs.few_rows or (widened and not repairs.entangled):
        cause = "There are fewer than two rows to a feature"
        remedy = "use fewer features than rows and " + _NO_SHRINKAGE
        done = [f"shrinkage {repairs.few_rows:.3g} applied"] * bool(repairs.few_rows) + widened
        yield _Finding("few_rows", cause, " and ".join(done), remedy)
    if repairs.short:
        cause = "There are fewer than two rows to a feature in " + classes(repairs.short)
        remedy = _NO_SHRINKAGE + ", if each class has more rows than features"
        yield _Finding("small_class", cause, "pooled covariance borrowed", remedy)
    if repairs.singular:
        cause = "The covariance is singular in " + classes(repairs.singular)
        repair = "pooled covariance borrowed by every class"
        remedy = "use " + mention.option("model", "LDA", "lda")
        remedy += ", or leave out the columns that do not vary freely in every class"
        yield _Finding("singular_class", cause, repair, remedy)


def notices_of(repairs: Repairs, names: Names, where: str = "") -> list[Notice]:
    return [found.notice(where) for found in _findings(repairs, names)]


def absence_notices(repairs: Repairs, names: Names, where: str = "") -> list[Notice]:
    absent = tuple(map(names.label, sorted(repairs.absent)))
    message = f"There are no usable rows of class {listing(absent)}{where}: it gets probability 0"
    message += " there, and log-loss leaves those rows out." if where else "."
    return [Notice("absent_class", message, (), absent)] if absent else []


def refuse_if_strict(repairs: Repairs, settings: Settings) -> None:
    for found in _findings(repairs, settings.names) if settings.strict else ():
        relax = mention.option("strict", "Turn strict off", "not_strict")
        raise DataError(
            found.cause + ". " + relax + " to have it repaired, or " + found.remedy + "."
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
            "The values in "
            + names.of_columns(names.flagged(extreme))
            + " are too large or too small to square. Rescale them to between 1e-140 and 1e140."
        )
    if not settings.lenient and any_true(number_of(counts.present) < 2):
        raise DataError(
            "There is only one class, "
            + names.of_classes(_classes(counts.present))
            + ", among the usable rows. Classification needs two or more: "
            "check the label column and any filter."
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
    remedy = mention.option("shrinkage", "Leave shrinkage and strict at their defaults", "defaults")
    remedy += ", set " + mention.option("shrinkage") + " above 0 or use fewer features."
    if any_true(~diagnosis.rank_judged):
        rows = f"{np.min(to_host(counts.total)):,.10g} rows in {counts.size.shape[-1]} classes"
        raise DataError(f"Too few rows: {rows} cannot give a covariance of {features}. " + remedy)
    short = counts.present & (counts.size - 1 < p)
    if settings.pooling == 0 and any_true(short):
        which = "Too few rows in class " + settings.names.of_classes(_classes(short))
        raise DataError(which + f" for a covariance of {features}. " + remedy)
