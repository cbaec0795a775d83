"""Tells what kind of data a file holds, by its first bytes."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from tmkit import DataError

_READABLE = (
    "tmkit reads CSV, TSV, JSON Lines (.jsonl), ARFF and libsvm, all also gzipped, and Parquet, "
    ".xlsx, .npz and .npy."
)
_GZIP = b"\x1f\x8b"
_BAD_ZIP = zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError, OSError
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_KIND_OF_SUFFIX = {".npz": "numpy", ".npy": "numpy", ".xlsx": "excel", ".parquet": "parquet"}
_FOREIGN_SUFFIXES = (".toml", ".tmk", ".pkl", ".feather", ".bz2", ".xz", ".zst")
_STARTS = {
    "JSON Lines": re.compile(rb'[\s\x80-\xff]*\{\s*"'),
    "ARFF": re.compile(rb"(%.*\n|[\s\x80-\xff])*@relation\s", re.I),
    "JSON": re.compile(rb'[\s\x80-\xff]*\[\s*\{\s*"'),
    # A label, and features by their numbers. Not a time in a table: 1 10:30 x.
    "libsvm": re.compile(
        rb"(#.*\n|[-+\d.]+ *\r?\n)*[-+\d.,eE]+([ \t]+(qid|\d+):[-+\d.eE]+)+"
        rb"[ \t]*([\r\n#]|\S*\Z)"
    ),
}


class DataFile:
    """A file that can be opened many times, even if it is a pipe. `-` is standard input."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self._content = None
        if self.name == "-":
            self.name = "standard input"
            self._content = sys.stdin.buffer.read() if sys.stdin else b""
        elif not path.is_file():
            self._content = path.read_bytes()
        with self.open_raw() as file:
            self._start = file.read(8)
        self.kind = self._kind()

    @property
    def is_on_disk(self) -> bool:
        return self._content is None

    def open(self) -> IO[bytes]:
        """Its bytes, decompressed if it is gzipped."""
        if not self._start.startswith(_GZIP):
            return self.open_raw()
        source = self.path if self._content is None else self.open_raw()
        return io.BufferedReader(gzip.open(source))

    def open_raw(self) -> IO[bytes]:
        return open(self.path, "rb") if self._content is None else io.BytesIO(self._content)

    def _kind(self) -> str:
        """One of numpy, excel, parquet, text and those in _STARTS."""
        suffix = self.path.suffix.lower()
        if self._start.startswith(b"\x93NUMPY"):
            return "numpy"
        if self._start.startswith(b"PAR1\x15"):
            return "parquet"
        if self._start.startswith(_OLD_EXCEL):
            raise DataError(
                f"{self.name} is an old .xls workbook, or has a password. Save it as .xlsx or CSV."
            )
        if self._start.startswith(b"PK\x03\x04"):
            with self.open_raw() as file, suppress(*_BAD_ZIP):
                members = zipfile.ZipFile(file).namelist()
                if "xl/workbook.xml" in members:
                    return "excel"
                if any(member.endswith(".npy") for member in members):
                    return "numpy"
                raise DataError(f"{self.name} is a zip archive of another kind. {_READABLE}")
            if suffix not in _KIND_OF_SUFFIX:
                raise DataError(f"{self.name} is a truncated or damaged zip archive.")
        if suffix in _FOREIGN_SUFFIXES:
            raise DataError(f"{self.name} is not a data file. {_READABLE}")
        # The reader of each kind will say what is wrong with the file.
        start = b""
        with self.open() as file, suppress(OSError, EOFError, zlib.error):
            start = file.read(1 << 16)
        kind = next((kind for kind, pattern in _STARTS.items() if pattern.match(start)), "text")
        is_nested = re.fullmatch(rb'[^\n]*":\s*\{[^\n]*\s*', start)  # a config, not a record
        if kind == "JSON" or (suffix == ".json" and (kind != "JSON Lines" or is_nested)):
            raise DataError(
                f"{self.name} is not a data file, but one JSON value. A list of records is read "
                "as JSON Lines, with a record on each line, as `jq -c '.[]'` writes them."
            )
        return _KIND_OF_SUFFIX.get(suffix, kind)
