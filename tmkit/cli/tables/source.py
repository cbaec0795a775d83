"""A table as it comes out of a file, and what the readers of all formats share."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tmkit.base.wording import as_text


@dataclass(frozen=True)
class Request:
    """What the command is looking for, and the flags that settle how a file is read."""

    # Names that the header should have. They tell it from a title, and show the separator.
    wanted: Sequence[str] = ()
    # Columns whose cells must stay as written: 007 is not 7. None means all.
    verbatim: Collection[str] | None = ()
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    missing: Sequence[str] | None = None


@dataclass(frozen=True)
class Table:
    """Each column of `cells` has a real type, or is of objects that are yet to be read.

    The index holds the numbers that the user's editor or spreadsheet shows beside the rows.
    """

    name: str
    cells: pd.DataFrame
    unit: str = "row"
    # The decimal mark, where the file leaves no doubt of it.
    decimal: str | None = None
    # The blank rows and repeated headers that lie above the last row of data.
    skipped_rows: Sequence[int] = ()

    def place(self, number: object) -> str:
        return f"{self.unit} {number}"

    def with_cells(self, cells: pd.DataFrame) -> "Table":
        return replace(self, cells=cells)


def with_data_only(table: Table, is_data: Any) -> Table:
    cells, is_data = table.cells, np.asarray(is_data, np.bool_)
    if is_data.all():
        return table
    more_follows = np.logical_or.accumulate(is_data[::-1])[::-1]
    skipped = cells.index[more_follows & ~is_data].tolist()
    return replace(table, cells=cells[is_data], skipped_rows=skipped)


def cell_text(cell: Any) -> str:
    """A spreadsheet's or Parquet file's cell as a CSV file would have it."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return cell.date().isoformat()
    return as_text(cell)
