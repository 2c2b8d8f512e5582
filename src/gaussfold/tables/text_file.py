"""A text file, gzipped or not and in any encoding, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import chardet

from gaussfold.messages import DataError, mention

_PEEK_BYTES = 1 << 16
_GZIP_RATIO = 4  # Typical for tables of numbers.


class TextFile:
    """A file on disk or in memory that can be read any number of times."""

    def __init__(self, source: Path | bytes, name: str, encoding: str | None) -> None:
        self._source, self.name = source, name
        with self._open_raw() as raw:
            self.gzipped = raw.read(2) == b"\x1f\x8b"
            self.estimated_bytes = raw.seek(0, io.SEEK_END) * (_GZIP_RATIO if self.gzipped else 1)
        self.encoding = encoding or self._detect_encoding()

    def blocks(self, size: int) -> Iterator[bytes]:
        """Blocks of about `size` bytes, each ending with the end of a record."""
        rest = b""
        for index, piece in enumerate(self._pieces(size)):
            data = rest + (piece if index else piece.removeprefix(codecs.BOM_UTF8))
            end = _last_record_end(data)
            if end:
                yield data[:end]
            rest = data[end:]
        if rest:
            yield rest + b"\n"

    def undecodable(self, place: str = "") -> DataError:
        return DataError(
            mention.file(self.name) + f"{place} is not valid {self.encoding} text; "
            "set " + mention.reader_option("encoding") + ", or save the file as UTF-8."
        )

    def _pieces(self, size: int) -> Iterator[bytes]:
        with self._open() as stream:
            start = stream.read(_PEEK_BYTES)
            stream.seek(0)
            # Decoding text that polars can take as it is would add a third to the reading time.
            usual_line_ends = b"\n" in start and not re.search(rb"\r[^\n]", start)
            if usual_line_ends and codecs.lookup(self.encoding).name in ("utf-8", "ascii"):
                yield from iter(lambda: self._whole_lines(stream, size), b"")
                return
            with io.TextIOWrapper(stream, self.encoding) as text:
                try:
                    yield from iter(lambda: (text.read(size) + text.readline()).encode(), b"")
                except UnicodeError:
                    raise self.undecodable() from None

    def _whole_lines(self, stream: BinaryIO, size: int) -> bytes:
        if self.gzipped:
            return stream.read(size) + stream.readline()
        # Finding the end first saves copying the block.
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline())
        stream.seek(start)
        return stream.read(size)

    def _detect_encoding(self) -> str:
        # Only lines beyond ASCII tell encodings apart, and the first may be the file's last.
        with self._open() as stream:
            sample = stream.readline(16 * _PEEK_BYTES)
            while len(sample) < 32 * _PEEK_BYTES and (block := stream.read(_PEEK_BYTES)):
                block += stream.readline(16 * _PEEK_BYTES)
                if not block.isascii():
                    sample += b"".join(line for line in io.BytesIO(block) if not line.isascii())
        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(sample, encoding_era=era, max_bytes=len(sample) + 1)["encoding"]
        if encoding is None:
            raise DataError(
                f"{self.name} is not a CSV, Excel, Parquet, SPSS or Stata file; "
                "if it is text, set " + mention.reader_option("encoding") + "."
            )
        return encoding

    def _open_raw(self) -> BinaryIO:
        source = self._source
        return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self._open_raw() as raw:
                yield cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if self.gzipped else raw
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(
                mention.file(self.name) + f" cannot be read to its end: {error}."
            ) from None


def _last_record_end(data: bytes) -> int:
    """The position after the last line end that is not inside quotes."""
    last = end = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return end
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', start, end), start
    return last  # No cell has so many lines: the odd quote is an inch mark or a slip.
