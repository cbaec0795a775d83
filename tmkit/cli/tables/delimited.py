"""CSV and TSV.

The csv module finds the layout and checks every row, since pandas pads a short row and lets a
stray quote swallow lines without a word. Then pandas reads the cells.
"""

import csv
import itertools
import sys
import warnings
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import TextIOWrapper
from typing import IO, Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.cli.tables import headers, numbers
from tmkit.cli.tables.gaps import sure_gaps
from tmkit.cli.tables.source import Request, Table, with_data_only
from tmkit.plugin import Array

_SEPARATORS = (",", ";", "\t", "|")
_LONGEST_CELL = 1 << 24
# Before pandas 3.1, the default parser could be off in the last digit.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


class _QuoteError(DataError):
    pass


@dataclass(frozen=True)
class _Text:
    """A file that can be read many times, and one way to cut it into cells."""

    name: str
    open_bytes: Callable[[], IO[bytes]]
    encoding: str
    separator: str = ","
    quoted: bool = True

    @property
    def dialect(self) -> dict[str, Any]:
        return {
            "delimiter": self.separator,
            "quoting": csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            "skipinitialspace": True,
        }

    @contextmanager
    def opened(self, skipped_lines: int = 0) -> Iterator[IO[str]]:
        with TextIOWrapper(self.open_bytes(), self.encoding) as file:
            deque(itertools.islice(file, min(skipped_lines, sys.maxsize)), maxlen=0)
            yield file

    def rows(self, skipped_lines: int = 0, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """The line on which each row starts, and its cells."""
        with self.opened(skipped_lines) as file:
            reader = csv.reader(map(self._without_nul, file), strict=strict, **self.dialect)
            line = skipped_lines + 1
            try:
                for cells in reader:
                    yield line, cells
                    line = skipped_lines + reader.line_num + 1
            except csv.Error:
                raise _QuoteError(
                    f"{self.name}, line {line}: a quote is not closed at the end of its cell, or "
                    f"the cell has over {_LONGEST_CELL:,} characters. Inside a quoted cell, "
                    'write a quote as "".'
                ) from None

    def _without_nul(self, line: str) -> str:
        if "\0" in line:
            raise DataError(
                f"{self.name} holds NUL bytes, which plain text does not. Remove them or, if it is "
                "in UTF-16, give --encoding utf-16-le or utf-16-be."
            )
        return line


def read_delimited(name: str, open_bytes: Callable[[], IO[bytes]], request: Request) -> Table:
    encoding = "utf-8-sig" if request.encoding in (None, "utf-8") else request.encoding
    text = _Text(name, open_bytes, encoding)
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        return _read(text, request)
    except UnicodeError:
        raise DataError(
            f"{name} is not {request.encoding or 'UTF-8'} text. Name its encoding with "
            "--encoding: Excel's plain CSV is often cp1252, and its Unicode text is utf-16."
        ) from None
    finally:
        csv.field_size_limit(limit)


def _read(text: _Text, request: Request) -> Table:
    text = replace(text, separator=request.separator or _find_separator(text, request))
    head = _head(text, request)
    at = headers.settle_header(text.name, "line", head, request)
    header, sample = head[at][1], [cells for _, cells in head[at + 1 :]]
    names = list(map(headers.tidy, header))
    # A wrong header makes every row look ragged, so its own message goes first.
    if headers.count_matches(names, request.wanted) < len(set(map(headers.folded, request.wanted))):
        headers.find_columns(text.name, names, request.wanted)
    start = head[at][0] + sum(cell.count("\n") for cell in header)
    text, lines, is_data, width = _checked_rows(text, start, header)
    if not is_data.any():
        return Table(text.name, pd.DataFrame(columns=names, dtype=object), "line")

    gaps = sure_gaps(request.missing)
    columns = [{row[n].strip() for row in sample if n < len(row)} - gaps for n in range(len(names))]
    verbatim = set(map(headers.folded, names if request.verbatim is None else request.verbatim))
    numeric = [n for n, values in enumerate(columns) if all(map(numbers.is_number, values))]
    decimal = request.decimal or _decimal_mark(text, [columns[n] for n in numeric])
    typed = [n for n in numeric if headers.folded(names[n]) not in verbatim]
    cells = _cells(text, start, width, len(names), typed, decimal, gaps)
    cells = cells.set_axis(lines).set_axis(names, axis=1)
    return with_data_only(Table(text.name, cells, "line", decimal), is_data)


def _head(text: _Text, request: Request) -> list[tuple[int, list[str]]]:
    skipped = (request.header_line or 1) - 1
    return list(itertools.islice(text.rows(skipped, strict=False), headers.HEAD_ROWS))


def _find_separator(text: _Text, request: Request) -> str:
    """The one that shows the most wanted names, and then gives the most even rows."""

    def merit(separator: str) -> tuple[int, bool, float, int]:
        try:
            head = _head(replace(text, separator=separator), request)
        except _QuoteError:
            head = []
        if not head:
            return 0, False, 0.0, 0
        at = headers.likeliest_header(head, request)
        header = head[at][1]
        widths = [len(cells) for _, cells in head[at:] if cells] or [0]
        even = widths.count(len(header)) / len(widths)
        return headers.count_matches(header, request.wanted), len(header) > 1, even, len(header)

    return max(_SEPARATORS, key=merit)


def _checked_rows(text: _Text, start: int, header: list[str]) -> tuple[_Text, Array, Array, int]:
    """Many programs write TSV with no quoting, so that a quote is a character like any other.

    That is the reading if it gives even rows, while quoting fails or runs lines together.
    """
    unquoted = replace(text, quoted=False)
    if text.separator != "\t" or next(unquoted.rows(start - 1))[1] != header:
        return text, *_scan(text, start, header)
    with suppress(DataError):
        lines, is_data, width = _scan(text, start, header)
        with text.opened(start) as file:
            if sum(1 for _ in file) == len(lines):
                return text, lines, is_data, width
    with suppress(DataError):
        return unquoted, *_scan(unquoted, start, header)
    return text, *_scan(text, start, header)


def _scan(text: _Text, start: int, header: list[str]) -> tuple[Array, Array, int]:
    """Each row's line, whether it holds data, and the most cells in a row."""
    lines, is_data, widest = array("q"), array("b"), len(header)
    needed = max(at for at, name in enumerate(header, 1) if name.strip())
    spare = None
    for line, cells in text.rows(start):
        # Files that were joined together repeat their header.
        has_data = any(map(str.strip, cells)) and cells != header
        if has_data:
            # Empty cells past the header are harmless if every row has them. In one row alone,
            # they are more likely a sign that its cells have shifted.
            spare = max(len(cells), len(header)) if spare is None else spare
            if not needed <= len(cells) <= spare or any(map(str.strip, cells[len(header) :])):
                raise _ragged(text, line, len(cells), needed)
        lines.append(line)
        is_data.append(has_data)
        widest = max(widest, len(cells))
    return np.array(lines), np.array(is_data, dtype=bool), widest


def _ragged(text: _Text, line: int, count: int, needed: int) -> DataError:
    advice = (
        "The file may be cut short; if the line is a note, remove it."
        if count < needed
        else f"Put quotes around a value that holds {text.separator!r}, or give --separator."
    )
    return DataError(
        f"{text.name}, line {line} has {counted(count, 'cell')}, but the header has {needed}. "
        f"{advice}"
    )


def _decimal_mark(text: _Text, columns: list[set[str]]) -> str | None:
    cells = set[str]().union(*columns)
    if proven := numbers.proven_marks(cells):
        return proven.pop() if len(proven) == 1 else None
    # Semicolons are what spreadsheets use where the comma may be the decimal mark.
    return None if text.separator == ";" or any("," in cell for cell in cells) else "."


def _cells(
    text: _Text,
    start: int,
    width: int,
    n_columns: int,
    typed: list[int],
    decimal: str | None,
    gaps: frozenset[str],
) -> pd.DataFrame:
    """Text is many times larger and slower than numbers, so pandas types the plain columns."""

    def read(columns: list[int], typed: set[int]) -> pd.DataFrame:
        with text.opened(start) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame: pd.DataFrame = pd.read_csv(
                _WithHeader(text.separator.join(map(str, range(width))) + "\n", file),
                usecols=columns,
                dtype={n: object for n in columns if n not in typed},
                na_values=dict.fromkeys(typed, gaps),
                keep_default_na=False,
                skip_blank_lines=False,
                decimal=decimal or ".",
                **text.dialect,
                **_EXACT_FLOATS,
            )
        return frame.set_axis(columns, axis=1)

    cells = read(list(range(n_columns)), set(typed))
    trusted = "iuf" if decimal else "iu"
    if doubtful := [n for n in typed if cells[n].dtype.kind not in trusted]:
        cells[doubtful] = read(doubtful, set())
    return cells


class _WithHeader:
    """A text file with a line put before it.

    pandas takes the width of a table from its first line, which may be blank or a short one.
    """

    def __init__(self, line: str, file: IO[str]) -> None:
        self._line, self._file = line, file

    def read(self, size: int = -1) -> str:
        line, self._line = self._line, ""
        return line + self._file.read(size)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain([self._line], self._file)
