"""Telling a file's format from its first bytes: programs often give text the ending .xls."""

import gzip
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from gaussfold.messages import DataError, mention
from gaussfold.tables.delimited import DelimitedReader
from gaussfold.tables.excel import ExcelReader
from gaussfold.tables.options import ReadOptions
from gaussfold.tables.parquet import ParquetReader
from gaussfold.tables.reader import TableReader
from gaussfold.tables.statistics_files import read_arff, read_labelled_file, read_r_data
from gaussfold.tables.text_file import TextFile

_START_BYTES = 1 << 16
_BOM = rb"(?:\xef\xbb\xbf)?"
_ZIP = rb"PK\x03\x04"
_READABLE = {
    "Parquet": rb"PAR1\x15",
    "Excel": _ZIP + rb"|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "R data": rb"RD[XAB][23]\n|X\n\0\0\0[\2\3]",
    "ARFF": _BOM + rb"(?:\s|%[^\r\n]*+)*+(?i:@relation)\s",
}
# For files that have no mark at their start, or have it under another compression.
_BY_ENDING = {".parquet": "Parquet", ".dta": "Stata"} | dict.fromkeys(
    (".rds", ".rda", ".rdata"), "R data"
)
_PACKED = {
    "a ZIP archive": _ZIP,
    "a bzip2 archive": rb"BZh[1-9]1AY",
    "an xz archive": rb"\xfd7zXZ",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb"(?s:.{257})ustar[\0 ][\0 0]",
}
_FOREIGN = {
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\1\2\5]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\2-\5]",
    "an SQLite database": rb"SQLite format 3\0",
    "an Access database": rb"\0\x01\0\0Standard (?:Jet|ACE)",
    "an SPSS portable file": rb"(?s:.{40})ASCII SPSS PORT FILE",
    "a PDF document": rb"%PDF-",
    "an RTF document": rb"\{\\rtf",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a JSON file": _BOM + rb'\s*+(?:\[\s*+[\[{]|\{\s*+"[^"\n]*+"\s*+:)',
    "an HTML or XML file": _BOM + rb"\s*+<(?i:!doctype|html|\?xml|table)\b",
    "a Git LFS pointer to the data": rb"version https://git-lfs",
}


def reader_for(path: Path, name: str, options: ReadOptions) -> TableReader:
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if gzipped := start.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            start = file.read(_START_BYTES)  # The reader reports any damage.
    kind = _matching(start, _READABLE) or _BY_ENDING.get(path.suffix.lower())
    if gzipped and kind not in (None, "R data", "ARFF"):
        raise DataError(f"{name} cannot be read: it is gzipped {kind}; unpack it first.")
    if kind is None or (kind == "Excel" and _is_other_zip(path)):
        if packed := _matching(start, _PACKED):
            raise DataError(f"{name} cannot be read: it is {packed}; unpack the table from it.")
        # Whoever gives a delimiter knows that it is a table, however it starts.
        if options.delimiter is None and (foreign := _matching(start, _FOREIGN)):
            raise DataError(f"{name} cannot be read: it is {foreign}; save the table as CSV.")
        return DelimitedReader(TextFile(path.absolute(), name, options.encoding), options)
    if kind == "Excel":
        return ExcelReader(path, name, options)
    if options.transpose:
        raise DataError(
            f"{name} is in the {kind} format, and "
            + mention.reader_option("transpose")
            + " is for text and Excel files; save it as CSV."
        )
    readers = {"Parquet": ParquetReader, "R data": read_r_data, "ARFF": read_arff}
    if kind in readers:
        return readers[kind](path, name, options)
    return read_labelled_file(path, name, kind, options)


def _matching(start: bytes, patterns: dict[str, bytes]) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.match(pattern, start)), None)


def _is_other_zip(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return not any(entry.startswith(("xl/", "content.xml")) for entry in archive.namelist())
    return False
