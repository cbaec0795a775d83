"""Finds the header among titles and notes, and columns by their names."""

import difflib
import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from tmkit import DataError
from tmkit.base.wording import counted, listed
from tmkit.cli.streams import note
from tmkit.cli.tables.source import Request

# The top of a file, from --header-line on: the number of each row, and its cells.
Head = Sequence[tuple[int, Sequence[str]]]

HEAD_ROWS = 200


def tidy(name: str) -> str:
    """The name as it looks: one kind of space, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


@functools.lru_cache(4096)  # every cell at the top of a file passes here, for each separator
def folded(name: str) -> str:
    return tidy(name).casefold().replace(" ", "").replace("_", "")


def count_matches(cells: Iterable[str], wanted: Iterable[str]) -> int:
    return len(set(map(folded, cells)) & set(map(folded, wanted)))


def likeliest_header(head: Head, request: Request) -> int:
    """Its place in `head`: the first row with the most wanted names that is as wide as the data."""
    if request.header_line is not None:
        return 0
    extents = [_extent(cells) for _, cells in head]
    tally = Counter(filter(None, extents))
    usual = max(tally, key=lambda extent: (tally[extent], extent), default=1)
    wanted = set(map(folded, request.wanted))

    def merit(at: int) -> tuple[int, bool, bool]:
        cells, filled = head[at][1], _filled(head[at][1])
        # One column may lack a name: that of an index.
        spans = extents[at] >= usual and len(filled) >= max(usual - 1, 1)
        return len(wanted.intersection(map(folded, cells))), spans, bool(filled)

    return max(range(len(head)), key=merit)


def settle_header(name: str, unit: str, head: Head, request: Request) -> int:
    """As `likeliest_header`, but refuses a doubtful one, and says what was skipped."""
    if request.header_line is not None:
        if not (head and _filled(head[0][1])):
            raise DataError(f"{name} has no header in {unit} {request.header_line}.")
        return 0
    if not any(_filled(cells) for _, cells in head):
        raise DataError(f"{name} is empty.")
    at = likeliest_header(head, request)
    number, header = head[at]
    above = [(other, filled) for other, cells in head[:at] if (filled := _filled(cells))]
    for other, filled in above:
        if len(set(filled)) >= len(set(_filled(header))) > 1:
            raise DataError(
                f"{name}: both {unit} {other} and {unit} {number} could be the header. Choose "
                "with --header-line. If the file has none, add a row of column names."
            )
    if above:
        note(f"{name}: skipped {counted(len(above), unit)} above the header in {unit} {number}.")
    return at


def find_columns(name: str, columns: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The file's spelling of each wanted name. An exact match goes before a loose one."""
    exact, loose = Counter(columns), dict[str, list[str]]()
    taken = set(map(tidy, wanted))
    for column in columns:
        if column not in taken:
            loose.setdefault(folded(column), []).append(column)
    found, absent = [], []
    for one in wanted:
        matches = [tidy(one)] * exact[tidy(one)] or loose.pop(folded(one), [])
        if len(matches) > 1:
            raise DataError(
                f"{name} has {len(matches)} columns named {one!r}. Rename all but one of them."
            )
        found += matches
        absent += [] if matches else [one]
    if absent:
        spare = {folded(column): column for column in columns if column not in found}
        near = difflib.get_close_matches(folded(absent[0]), spare, n=1)
        hint = f" Did you mean {spare[near[0]]!r}?" if near else ""
        raise DataError(
            f"{name} has no column {listed(absent)}.{hint} Its columns are {listed(columns, 20)}. "
            "If that is not its header, give --header-line or --separator."
        )
    return found


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _extent(cells: Sequence[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)
