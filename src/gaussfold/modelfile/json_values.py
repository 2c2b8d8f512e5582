"""Labels and options as JSON, with their types. Only the types listed here can come back."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from array_api_compat import is_array_api_obj

from gaussfold.core.array.backend import Host, to_host
from gaussfold.messages import DataError
from gaussfold.modelfile.archive import item_type


def stored(value: Any) -> Any:
    """JSON's own types as they are; any other as {"type": name, "value": ...}."""
    if type(value) is list:
        return list(map(stored, value))
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and np.isfinite(value):
        return value
    for name, (kind, write, _) in _TYPES.items():
        if isinstance(value, kind) and not hasattr(type(value), "__members__"):
            return {"type": name, "value": write(value)}
    if is_array_api_obj(value):
        return stored(to_host(value))
    raise DataError(
        f"A model file cannot hold {value!r}, of type {type(value).__name__}; "
        "use text, numbers or dates."
    )


def restored(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(restored, value))
    return _TYPES[value["type"]][2](value["value"]) if isinstance(value, dict) else value


def _write_array(array: Host) -> dict[str, Any]:
    kind = array.dtype.kind
    items = (array.astype(np.int64) if kind in "Mm" else array).ravel().tolist()
    dtype = kind if kind in "OT" else array.dtype.str
    return {"dtype": dtype, "shape": list(array.shape), "items": stored(items)}


def _read_array(record: dict[str, Any]) -> Host:
    dtype, items = item_type(record), restored(record["items"])
    if dtype.kind in "Mm":
        flat = np.array(items, np.int64).astype(dtype)
    else:
        flat = np.fromiter(items, object).astype(dtype)
    return flat.reshape(tuple(record["shape"]))


def _write_moment(moment: datetime) -> list[str | None]:
    return [moment.isoformat(), getattr(moment.tzinfo, "key", None)]


def _read_moment(record: list[Any]) -> datetime:
    moment, zone = datetime.fromisoformat(record[0]), record[1]
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


# NumPy's scalars come first, because some of them are also a float, str or bytes.
_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "scalar": (np.generic, lambda x: _write_array(np.asarray(x)), lambda x: _read_array(x)[()]),
    "array": (np.ndarray, _write_array, _read_array),
    "float": (float, repr, float),
    "tuple": (tuple | range, lambda x: stored(list(x)), lambda x: tuple(restored(x))),
    "mapping": (
        Mapping,
        lambda x: stored([list(pair) for pair in x.items()]),
        lambda x: dict(restored(x)),
    ),
    "datetime": (datetime, _write_moment, _read_moment),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (
        timedelta,
        lambda x: [x.days, x.seconds, x.microseconds],
        lambda x: timedelta(*x),
    ),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "uuid": (UUID, str, UUID),
}
