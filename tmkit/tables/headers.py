"""Finds the header among titles and notes."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from tmkit import DataError
from tmkit.base.wording import counted, listed
from tmkit.encoders._cells import as_amount, as_bare_amount, is_missing_word
from tmkit.encoders._names import folded
from tmkit.encoders._problems import ColumnError, Fix
from tmkit.tables.table import Request

# The top of a file, from the given header on: the number of each row, and its cells.
Head = Sequence[tuple[int, Sequence[str]]]

HEAD_ROWS = 200
NO_HEADER = Fix("no_header", (), "to call the columns x0, x1 and so on")
_MOST_SUBHEADERS = 3


def tidy(name: str) -> str:
    """The name as it looks: one kind of space, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def count_matches(cells: Iterable[str], wanted: Iterable[str]) -> int:
    return len(set(map(folded, cells)) & set(map(folded, wanted)))


def likeliest_header(head: Head, request: Request) -> int:
    """Its place in `head`: the first row with the most wanted names that is as wide as the data."""
    if request.header_line is not None or request.no_header:
        return 0
    extents = [extent(cells) for _, cells in head]
    tally = Counter(filter(None, extents))
    usual = max(tally, key=lambda extent: (tally[extent], extent), default=1)
    wanted = set(map(folded, request.wanted))

    def merit(at: int) -> tuple[int, bool, bool]:
        cells, filled = head[at][1], _filled(head[at][1])
        # One column may lack a name: that of an index.
        spans = extents[at] >= usual and len(filled) >= max(usual - 1, 1)
        return len(wanted.intersection(map(folded, cells))), spans, bool(filled)

    return max(range(len(head)), key=merit)


def settle_header(name: str, unit: str, head: Head, request: Request) -> tuple[list[str], int]:
    """The header, and the place in `head` where the data starts. Says what was skipped."""
    if request.header_line is not None and not (head and _filled(head[0][1])):
        raise DataError(f"{name} has no header in {unit} {request.header_line}.")
    if not any(_filled(cells) for _, cells in head):
        raise DataError(f"{name} is empty.")
    if request.no_header:
        widths = Counter(len(cells) for _, cells in head if _filled(cells))
        return [f"x{at}" for at in range(widths.most_common(1)[0][0])], 0
    at = likeliest_header(head, request)
    number, header = head[at]
    below = [cells for _, cells in head[at + 1 :]]
    is_named = count_matches(header, request.wanted) > 1 or request.header_line is not None
    if not is_named and _looks_like_data(header, below):
        raise ColumnError(
            f"{name} seems to have no header: {unit} {number} looks like the rows below it.",
            NO_HEADER,
            Fix("header_line", (number,), "if it is the header"),
        )
    above = [(other, filled) for other, cells in head[:at] if (filled := _filled(cells))]
    for other, filled in above:
        if len(set(filled)) >= len(set(_filled(header))) > 1:
            raise ColumnError(
                f"{name}: both {unit} {other} and {unit} {number} could be the header.",
                Fix("header_line", (other, number)),
                NO_HEADER,
            )
    if above:
        skipped = counted(len(above), unit)
        request.tell(f"{name}: skipped {skipped} above the header in {unit} {number}.")
    more, data = 0, [cells for cells in below[_MOST_SUBHEADERS:] if cells != header]
    while more < _MOST_SUBHEADERS and data:
        cells = ["" if cell.strip() in request.missing else cell.strip() for cell in below[more]]
        place, shown = f"{unit} {head[at + more + 1][0]}", listed(_filled(cells), 3)
        if not (is_header := _is_subheader(cells, data)):
            if is_header is None:
                request.tell(f"{name}: {place} is unlike the rest, but is read as data: {shown}.")
            break
        request.tell(f"{name}: skipped {place}, which continues the header: {shown}.")
        more += 1
    return list(header), at + 1 + more


def column_of(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    """Its cells that have a value."""
    cells = (row[at].strip() for row in rows if at < len(row))
    return [cell for cell in cells if not is_missing_word(cell)]


def _looks_like_data(header: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether it has only numbers, or words of which those above repeating values come again."""
    cells = [cell.strip() for cell in header]
    counting = ([str(at + first) for at in range(len(cells))] for first in (0, 1))  # as pandas has
    words = [
        at for at, cell in enumerate(cells) if not (is_missing_word(cell) or as_bare_amount(cell))
    ]
    if cells in counting or (words and header in below):
        return False
    again = False
    for at in words:
        if cells[at] in (column := column_of(below, at)):
            again = True
        elif len(column) >= 2 * len(set(column)) or all(map(as_amount, column)):
            return False
    return again or not words


def _is_subheader(row: Sequence[str], data: Sequence[Sequence[str]]) -> bool | None:
    """As are units, types or questions: unlike the data in every cell, and plainly so in two.

    One is enough if the rest of a wide row is empty. None if they may be just rare categories.
    """
    plainly, sure = 0, len(row) > 2 and len(set(row)) == 1
    for at, cell in enumerate(row):
        if not is_missing_word(cell):
            if as_amount(cell) or cell in (column := column_of(data, at)):
                return False
            numbers = all(map(as_amount, column))
            if column and (numbers or len(column) >= 10 * len(set(column))):
                plainly, sure = plainly + 1, sure or numbers or cell.endswith("?")
    return (plainly > 1 or plainly == len(_filled(row)) == 1 < len(row) - 1) and (sure or None)


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def extent(cells: Sequence[str]) -> int:
    """How many there are up to the last that is filled."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)
