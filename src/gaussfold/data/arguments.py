"""Checks that arguments of several kinds share."""

from numbers import Integral, Real
from typing import Any

from gaussfold.core.array.backend import Host
from gaussfold.messages import DataError, listing, mention


def is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1


def is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def code_of(label: Any, classes: Host, argument: str) -> int:
    labels = classes.tolist()
    if label not in labels:
        raise DataError(
            mention.option(argument)
            + " names "
            + mention.classes([label])
            + f", but the classes are {listing(labels)}."
        )
    return int(labels.index(label))
