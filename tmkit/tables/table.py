"""A table as it comes out of a file, and what the readers of all formats share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tmkit.base.limits import require_memory


@dataclass(frozen=True)
class Request:
    """What the caller is looking for, and the settings that settle a file's layout."""

    # Names that the header should have. They tell it from a title, and show the separator.
    wanted: Sequence[str] = ()
    # Columns whose cells must stay as written: 007 is not 7. None means all.
    verbatim: Collection[str] | None = ()
    tell: Callable[[str], None] = lambda note: None  # of each part of the file that is passed over
    decimal: str | None = None
    missing: Collection[str] = ()  # besides the usual words
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    no_header: bool = False
    short_rows: bool = False
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """Each column of `cells` has a real type, or is of objects that are yet to be read.

    The index holds the numbers that the user's editor or spreadsheet shows beside the rows, and is
    named "line" or "row".
    """

    name: str
    cells: pd.DataFrame
    # The blank rows and repeated headers that lie above the last row of data.
    skipped_rows: Sequence[int] = ()

    def place(self, number: object) -> str:
        return f"{self.cells.index.name} {number}"


def require_room(name: str, n_rows: int, n_columns: int, bytes_per_cell: int = 16) -> None:
    """A few stray cells, or a key of its own in each record, make a vast table of a small file."""
    what = f"{name}, as a table of {n_rows:,} rows and {n_columns:,} columns,"
    advice = "Remove any stray cells far from the data, or split it."
    require_memory(bytes_per_cell * n_rows * n_columns, what, advice)


def with_data_only(name: str, cells: pd.DataFrame, is_data: Any) -> Table:
    if (is_data := np.asarray(is_data, np.bool_)).all():
        return Table(name, cells)
    more_follows = np.logical_or.accumulate(is_data[::-1])[::-1]
    return Table(name, cells[is_data], cells.index[more_follows & ~is_data].tolist())
