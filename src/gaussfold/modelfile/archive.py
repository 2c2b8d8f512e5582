"""The container of a model file: an npz of number arrays, with one JSON entry."""

import io
import json
import math
import re
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from gaussfold.core.array.backend import Host
from gaussfold.fitted.record import expect

RECORD = "model.json"
_DTYPE = re.compile(r"[OT]|[<>|](?:[biuf]\d\d?|[US][1-9]\d{0,4}|[Mm]8\[\d*\w\w?\])")
_MOST_EXPANSION = 200  # We store entries as they are, but someone may have zipped them again.
_JSON_COST = 5  # Parsed JSON takes more memory than arrays do, and is allowed less expansion.
_SPARE_BYTES = 16 << 20  # For labels, whose arrays are as wide as the longest in every item.


def write_archive(file: BinaryIO, record: Mapping[str, Any], arrays: Mapping[str, Host]) -> None:
    """The entries carry no date, so that one model always gives the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(RECORD), json.dumps(record, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                np.save(entry, np.ascontiguousarray(array, "<f8"), allow_pickle=False)


class Archive:
    """Reads a file that may be damaged or hostile. No size that it declares is trusted."""

    def __init__(self, file: BinaryIO) -> None:
        self._budget = _MOST_EXPANSION * file.seek(0, io.SEEK_END)
        self._label_budget = _SPARE_BYTES + self._budget
        self._archive = zipfile.ZipFile(file)
        self._entries = set(self._archive.namelist())

    def record(self) -> Any:
        """The JSON entry, or None if there is none."""
        if RECORD not in self._entries:
            return None
        return json.loads(self._read(RECORD, _JSON_COST), object_hook=self._charged)

    def _charged(self, value: dict[str, Any]) -> dict[str, Any]:
        """Arrays within the record share one budget, which is spent before any is built."""
        if "dtype" in value and "items" in value:
            self._label_budget -= item_type(value).itemsize * len(value["items"])
            expect(self._label_budget >= 0, "its labels claim more than the file can hold")
        return value

    def array(self, name: str, *shape: int) -> Host:
        """Finite numbers in exactly this shape."""
        data = self._read(f"{name}.npy")
        stream = io.BytesIO(data)
        expect(npy.read_magic(stream) == (1, 0), f"{name} is in another array format")
        found, by_columns, dtype = npy.read_array_header_1_0(stream)
        expect(dtype == "<f8", f"{name} holds {dtype}, not float64")
        expect(found == shape, f"{name} has shape {found}, not {shape}")
        expect(len(data) - stream.tell() == 8 * math.prod(shape), f"{name} has the wrong length")
        array = np.frombuffer(data, dtype, offset=stream.tell())
        expect(np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return array.reshape(shape, order="F" if by_columns else "C").copy()

    def _read(self, name: str, cost: int = 1) -> bytes:
        expect(name in self._entries, f"{name} is missing")
        entry = self._archive.getinfo(name)
        self._budget -= cost * entry.file_size
        plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        expect(plain and self._budget >= 0, f"{name} claims more than the file can hold")
        with self._archive.open(entry) as stream:
            return stream.read(entry.file_size)


def item_type(array: Mapping[str, Any]) -> np.dtype[Any]:
    """The type of an array within the record. Its items are a list, and have a stated size."""
    known = _DTYPE.fullmatch(array["dtype"]) and isinstance(array["items"], list)
    expect(known, "an array has an unknown type")
    return np.dtype(str(array["dtype"]))
