"""Files of earlier format versions, read as the current one."""

from collections.abc import Callable
from typing import Any, TypeAlias

from gaussfold.core.array.backend import Host

ReadArray: TypeAlias = Callable[..., Host]


def migrated(record: dict[str, Any], array: ReadArray) -> tuple[dict[str, Any], ReadArray]:
    return _from_version_1(record, array) if record["version"] == 1 else (record, array)


def _from_version_1(record: dict[str, Any], array: ReadArray) -> tuple[dict[str, Any], ReadArray]:
    """Its models took all weights as counts, and never widened: they must predict as they did."""
    fitted = {name: record[name] for name in ("known", "levels", "factor_rows", "surface", "steps")}
    options = record["options"] | {"weighting": "counts", "widens": False}

    def converted(name: str, *shape: int) -> Host:
        values = array("weight" if name == "squares" else name, *shape)
        if not record["known"]:
            return values
        # Known parameters were stored as the moments of 2⁷⁰ rows.
        if name == "scatter":
            weight = array("weight", record["classes"]["value"]["shape"][0])
            return (values.T / (weight if len(values) > 1 else weight.sum())).T
        return values * {"rows": 0.0, "weight": 2.0**-70}.get(name, 1.0)

    return record | {"fitted": fitted, "options": options, "whole_weights": True}, converted
