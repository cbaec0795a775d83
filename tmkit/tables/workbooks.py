"""Excel's .xlsx.

Not pandas.read_excel, which fills the sheet up to its furthest cell before anyone can see its size.
"""

import itertools
from contextlib import closing
from typing import IO, Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.encoders._cells import cell_text
from tmkit.encoders._problems import ColumnError, Fix
from tmkit.tables import headers
from tmkit.tables.table import Request, Table, require_room, with_data_only

SHEET_ROWS = 1_048_576


def read_workbook(name: str, stream: IO[bytes], request: Request) -> Table:
    from openpyxl import load_workbook

    with closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as book:
        sheets = {str(sheet.title): sheet for sheet in book.worksheets}
        grid = _grid(name, sheets[_choose_sheet(name, sheets, request)])
    head = _head(grid, request)
    header, at = headers.settle_header(name, "row", head, request)
    body = grid.loc[head[at - 1][0] + 1 :] if at else grid
    has_data = body.map(lambda cell: bool(str(cell).strip())).any(axis=1)
    has_data &= (body.to_numpy() != np.array(header, object)).any(axis=1)
    return with_data_only(name, body.set_axis(list(map(headers.tidy, header)), axis=1), has_data)


def _choose_sheet(name: str, sheets: dict[str, Any], request: Request) -> str:
    if request.sheet is not None:
        for title in sheets:
            if title.casefold() == request.sheet.casefold():
                return title
        raise DataError(f"{name} has no sheet {request.sheet!r}. It has {listed(sheets, 20)}.")
    if not sheets:
        raise DataError(f"{name} has no sheet of cells.")
    if len(sheets) == 1:
        return next(iter(sheets))
    merits = {}
    for title, sheet in sheets.items():
        head = _head(_grid(name, sheet, headers.HEAD_ROWS + (request.header_line or 0)), request)
        matches = (headers.count_matches(cells, request.wanted) for _, cells in head)
        merits[title] = max(matches, default=-1)
    best = [title for title in sheets if merits[title] == max(merits.values())]
    if len(best) > 1:
        raise ColumnError(
            f"{name} has the sheets {listed(best, 20)}.", Fix("sheet", (), "to choose")
        )
    request.tell(f"{name}: reading the sheet {best[0]!r}.")
    return best[0]


def _grid(name: str, sheet: Any, n_rows: int | None = None) -> pd.DataFrame:
    """Up to the last row and column that have a value."""
    sheet.reset_dimensions()  # programs often state them wrongly
    rows, width, checked = {}, 0, 0
    for number, cells in enumerate(itertools.islice(sheet.rows, n_rows), 1):
        if number > SHEET_ROWS:
            raise DataError(f"{name} is damaged: a sheet cannot have over {SHEET_ROWS:,} rows.")
        if filled := [at for at, cell in enumerate(cells, 1) if cell.value not in (None, "")]:
            rows[number], width = list(map(_value, cells[: filled[-1]])), max(width, filled[-1])
            if number * width >= 2 * checked:  # asking the system takes time
                require_room(name, number, width)
                checked = number * width
    grid = np.full((max(rows, default=0), width), "", object)
    for number, values in rows.items():
        grid[number - 1, : len(values)] = values
    return pd.DataFrame(grid, pd.RangeIndex(1, len(grid) + 1, name="row"), dtype=object)


def _value(cell: Any) -> Any:
    """An error such as #N/A is empty, and 7.0 is the 7 that the sheet shows."""
    if (value := cell.value) is None or cell.data_type == "e":
        return ""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _head(grid: pd.DataFrame, request: Request) -> headers.Head:
    rows = grid.loc[request.header_line or 1 :].head(headers.HEAD_ROWS)
    return [(row[0], list(map(cell_text, row[1:]))) for row in rows.itertuples(name=None)]
