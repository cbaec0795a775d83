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
from typing import IO, Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.encoders._cells import MISSING_WORDS, as_bare_amount
from tmkit.encoders._names import find_columns, folded
from tmkit.encoders._problems import ColumnError, Fix
from tmkit.encoders._source import IN_DOUBT, MARK_OF_FILE
from tmkit.plugin import Array
from tmkit.tables import headers
from tmkit.tables.table import Request, Table, require_room, with_data_only

_SEPARATORS = (",", ";", "\t", "|", " ")
_LONGEST_CELL = 1 << 24
# Before pandas 3.1, the default parser could be off in the last digit.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


@dataclass(frozen=True)
class _Text:
    """A file that can be read many times, and one way to cut it into cells."""

    name: str
    open_text: Callable[[], IO[str]]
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
        with self.open_text() as file:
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
                raise DataError(
                    f"{self.name}, line {line}: a quote is not closed at the end of its cell, or "
                    f"the cell has over {_LONGEST_CELL:,} characters. Inside a quoted cell, "
                    'write a quote as "".'
                ) from None

    def _without_nul(self, line: str) -> str:
        if "\0" in line:  # at which pandas would end the cell
            raise ColumnError(
                f"{self.name} holds NUL characters, which plain text does not. Remove them.",
                Fix("encoding", ("utf-16-le", "utf-16-be"), "if it is in UTF-16"),
            )
        return line


def read_delimited(name: str, open_text: Callable[[], IO[str]], request: Request) -> Table:
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        text = _Text(name, open_text)
        separator = request.separator or _find_separator(text, request)
        return _read(replace(text, separator=separator), request)
    finally:
        csv.field_size_limit(limit)


def _read(text: _Text, request: Request) -> Table:
    head = _head(text, request)
    header, at = headers.settle_header(text.name, "line", head, request)
    names, sample = list(map(headers.tidy, header)), [cells for _, cells in head[at:] if cells]
    # A wrong header makes every row look ragged, so its own message goes first.
    if headers.count_matches(names, request.wanted) < len(set(map(folded, request.wanted))):
        fixes = [Fix("header_line", (), "if that is not its header"), Fix("separator")]
        fixes = [] if request.no_header else [*fixes, headers.NO_HEADER]
        find_columns(request.wanted, names, (), text.name, fixes)
    start = at and head[at - 1][0] + sum(cell.count("\n") for cell in head[at - 1][1])
    first = 0
    if _has_row_names(text, start, header, sample):
        request.tell(f"{text.name}: left out the row names that start each line.")
        header, names, first = ["", *header], ["", *names], 1
    text, lines, is_data, width = _checked_rows(text, start, header, request)
    index = pd.Index(lines, name="line")
    if not is_data.any():
        return Table(text.name, pd.DataFrame(None, index[:0], [n for n in names if n], object))

    require_room(text.name, len(lines), width)
    # Text is many times larger and slower than numbers. So pandas types the columns that can mean
    # nothing else: whole numbers, and those that prove a decimal point.
    verbatim = None if request.verbatim is None else set(map(folded, request.verbatim))
    typed, points = {}, False
    for n, name in enumerate(names):
        amounts = [as_bare_amount(cell) for cell in set(headers.column_of(sample, n))]
        if name and verbatim is not None and folded(name) not in verbatim and all(amounts):
            marks = {amount.proves for amount in amounts if amount} - {None}
            proven = request.decimal != "," and marks == {"."}
            if amounts and (proven or not marks):
                typed[n] = "iuf" if proven or request.decimal == "." else "iu"
            points |= proven
    cells = _cells(text, start, width, typed).iloc[:, first : len(names)]
    cells = cells.set_axis(index).set_axis(names[first:], axis=1)
    # Semicolons are what spreadsheets use where the comma may be the decimal mark.
    cells.attrs[MARK_OF_FILE] = "." if points else IN_DOUBT if text.separator == ";" else None
    return with_data_only(text.name, cells, is_data)


def _has_row_names(text: _Text, start: int, header: list[str], sample: list[list[str]]) -> bool:
    """R writes no name above them. With commas, an unquoted value may have added the cell."""
    if {len(row) for row in sample} != {len(header) + 1} or not any(row[-1] for row in sample):
        return False
    with text.opened(start) as file:
        quoted = file.read(1) == '"'
    return len({row[0] for row in sample}) == len(sample) and (quoted or text.separator != ",")


def _head(text: _Text, request: Request) -> list[tuple[int, list[str]]]:
    skipped = (request.header_line or 1) - 1
    return list(itertools.islice(text.rows(skipped, strict=False), headers.HEAD_ROWS))


def _find_separator(text: _Text, request: Request) -> str:
    """The one that shows the most wanted names, and then gives the most even rows."""

    def merit(separator: str) -> tuple[int, bool, bool, float, int]:
        try:
            head = _head(replace(text, separator=separator), request)
        except DataError:  # reading it says so again
            head = []
        if not head:
            return 0, False, False, 0.0, 0
        at = headers.likeliest_header(head, request)
        header = head[at][1]
        widths = [len(cells) for _, cells in head[at:] if cells] or [0]
        even = widths.count(len(header)) / len(widths)
        # Spaces also part the words of one column's name, or a date from its time.
        splits = len(header) > 1 and (separator != " " or even > 0.9)
        matches = headers.count_matches(header, request.wanted)
        return matches, splits, separator != " ", even, len(header)

    return max(_SEPARATORS, key=merit)


def _checked_rows(
    text: _Text, start: int, header: list[str], request: Request
) -> tuple[_Text, Array, Array, int]:
    """Many programs write TSV with no quoting, so that a quote is a character like any other.

    That is the reading if it gives even rows, while quoting fails or runs lines together.
    """
    if text.separator == "\t":
        with suppress(DataError):
            lines, is_data, width = _scan(text, start, header, request)
            with text.opened(start) as file:
                if sum(1 for _ in file) == len(lines):
                    return text, lines, is_data, width
        with text.opened(max(0, start - 1)) as file:
            header_is_quoted = start and '"' in file.readline()
        with suppress(DataError):
            if not header_is_quoted:
                unquoted = replace(text, quoted=False)
                return unquoted, *_scan(unquoted, start, header, request)
    return text, *_scan(text, start, header, request)


def _scan(text: _Text, start: int, header: list[str], request: Request) -> tuple[Array, Array, int]:
    """Each row's line, whether it holds data, and the most cells in a row."""
    lines, is_data, widest = array("q"), array("b"), len(header)
    named = max(at for at, name in enumerate(header, 1) if name.strip())
    # Rows may leave out last columns that no one fills or wants. Any other may have lost a cell.
    wanted = set(map(folded, request.wanted))
    filled = max((at for at, name in enumerate(header, 1) if folded(name) in wanted), default=0)
    spare, shortest = None, (named, 0)
    for line, cells in text.rows(start):
        # Files that were joined together repeat their header.
        has_data = any(map(str.strip, cells)) and cells != header
        if has_data:
            # Empty cells past the header are harmless if every row has them. In one row alone,
            # they are more likely a sign that its cells have shifted.
            spare = max(len(cells), len(header)) if spare is None else spare
            if len(cells) > spare or any(map(str.strip, cells[len(header) :])):
                raise ColumnError(
                    f"{_ragged(text, line, len(cells), named)} Put quotes around a value that "
                    f"holds {text.separator!r}.",
                    Fix("separator", (), "if that does not part its cells"),
                )
            if len(cells) < shortest[0]:
                shortest = len(cells), line
            if filled < named:
                filled = max(filled, headers.extent(cells))
        lines.append(line)
        is_data.append(has_data)
        widest = max(widest, len(cells))
    if shortest[0] < min(named, filled) and not request.short_rows:
        raise ColumnError(
            f"{_ragged(text, shortest[1], shortest[0], named)} The file may be cut short; if the "
            "line is a note, remove it.",
            Fix("short_rows", (), "if rows leave out their last cells where those are empty"),
        )
    if shortest[0] < named and not request.short_rows:
        request.tell(f"{_ragged(text, shortest[1], shortest[0], named)} The rest count as empty.")
    return np.array(lines), np.array(is_data, dtype=bool), widest


def _ragged(text: _Text, line: int, count: int, named: int) -> str:
    return f"{text.name}, line {line} has {counted(count, 'cell')}, but the header has {named}."


def _cells(text: _Text, start: int, width: int, typed: dict[int, str]) -> pd.DataFrame:
    """`typed` has the kinds of type that a column may come in. In any other it is read as text."""
    with text.opened(start) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        cells = pd.read_csv(
            file,
            header=None,
            names=range(width),
            index_col=False,
            dtype={n: object for n in range(width) if n not in typed},
            na_values=dict.fromkeys(typed, ("", *MISSING_WORDS)),
            keep_default_na=False,
            skip_blank_lines=False,
            dtype_backend="numpy_nullable",  # a missing value must not round long integers
            **text.dialect,
            **_EXACT_FLOATS,
        )
    found = cells.dtypes.tolist()
    sure = {n: kinds for n, kinds in typed.items() if found[n].kind in kinds}
    return cells if sure == typed else _cells(text, start, width, sure)
