"""The rows that were left out for a missing value."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host
from gaussfold.data.features import Schema
from gaussfold.messages import DataError, Message, Notice, counted, mention
from gaussfold.messages.message import Mention

NOTHING_TO_SCORE = "No row can be scored: each lacks its label, or has weight 0."


@dataclass(frozen=True)
class Omissions:
    """How many rows were read, and how many of them lacked a label or a feature."""

    n_rows: int
    n_left_out: int
    n_unlabelled: int
    per_column: Host  # missing values in each input column
    n_partial: int = 0  # rows that lacked a feature, and were kept

    @classmethod
    def none(cls, n_rows: int, n_features: int) -> "Omissions":
        return cls(n_rows, 0, 0, np.zeros(n_features, np.int64))

    def __add__(self, other: "Omissions") -> "Omissions":
        return Omissions(
            self.n_rows + other.n_rows,
            self.n_left_out + other.n_left_out,
            self.n_unlabelled + other.n_unlabelled,
            self.per_column + other.per_column,
            self.n_partial + other.n_partial,
        )


def omission_notices(
    omissions: Omissions, schema: Schema, fitting: bool, strict: bool = False
) -> list[Notice]:
    partial = f"{counted(omissions.n_partial, 'row')} lacked a feature: scored from the others."
    kept = [Notice("partial", partial)] * bool(omissions.n_partial and not fitting)
    if not omissions.n_left_out:
        return kept
    worst = np.argsort(-omissions.per_column, kind="stable")[
        : np.count_nonzero(omissions.per_column)
    ]
    causes = [f"{schema.name(at)!r} ({omissions.per_column[at]:,})" for at in worst[:5].tolist()]
    causes += [f"{len(worst) - 5:,} more columns"] * (len(worst) > 5)
    causes += [f"the label ({omissions.n_unlabelled:,})"] * (omissions.n_unlabelled > 0)
    cause = (
        f"{omissions.n_left_out:,} of {counted(omissions.n_rows, 'row')} "
        f"{'has' if omissions.n_left_out == 1 else 'have'} a missing value, in {', '.join(causes)}"
    )
    columns = tuple(map(schema.name, worst.tolist()))
    if fitting and (strict or 2 * omissions.n_left_out > omissions.n_rows):
        why = mention.option("strict") + " allows none" if strict else "that is over half of them"
        raise DataError(
            Message(Mention("columns", columns, cause))
            + ", and "
            + why
            + ". Leave out those columns, impute them, or drop those rows; "
            + "or fit a plain model with "
            + mention.option("incomplete", 'incomplete="use"', "use_incomplete")
            + "."
        )
    what = "the fit and the scores" if fitting else "the scores"
    return [Notice("missing", f"{cause}: left out of {what}.", columns), *kept]


def refuse_empty(any_rows: bool | np.bool_) -> None:
    if not any_rows:
        raise DataError("There are no rows to fit: there are none, or every sample weight is zero.")
