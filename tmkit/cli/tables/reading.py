"""From a file of any format to its named columns and its rows of data."""

import gzip
import math
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, DataError, TmkitError
from tmkit.base.extras import require_extra
from tmkit.base.wording import listed
from tmkit.cli.file_kinds import DataFile
from tmkit.cli.streams import note
from tmkit.cli.tables import headers, numbers
from tmkit.cli.tables.delimited import read_delimited
from tmkit.cli.tables.source import Request, Table, cell_text, with_data_only

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|somme):?", re.I)


def read_table(file: DataFile, request: Request) -> Table:
    if request.sheet is not None and file.kind != "excel":
        raise ConfigError(f"--sheet is for .xlsx files, and {file.name} is not one.")
    table = {"text": _text, "excel": _excel, "parquet": _parquet}[file.kind](file, request)
    return _without_totals(_without_unnamed_columns(table))


def _text(file: DataFile, request: Request) -> Table:
    try:
        return read_delimited(file.name, file.open, request)
    except (gzip.BadGzipFile, EOFError, zlib.error, pd.errors.ParserError) as error:
        raise DataError(f"{file.name} is truncated or damaged ({error}).") from None


def _parquet(file: DataFile, request: Request) -> Table:
    require_extra("parquet", file.name)
    import pyarrow.parquet

    with _damage_reported(file, "Parquet"), file.open() as stream:
        # Not pandas.read_parquet, whose buffers and copies would stay with the process.
        columns = pyarrow.parquet.ParquetFile(stream, pre_buffer=False).read(use_threads=False)
        cells = columns.to_pandas(split_blocks=True, self_destruct=True)
    pyarrow.default_memory_pool().release_unused()
    if named := [name for name in cells.index.names if name is not None and name not in cells]:
        index = cells.index.to_frame(index=False)[named]
        cells = pd.concat([index, cells.reset_index(drop=True)], axis=1)
    names = [headers.tidy(str(name)) for name in cells.columns]
    cells = cells.set_axis(names, axis=1).set_axis(range(1, len(cells) + 1))
    return Table(file.name, cells, decimal=request.decimal)


def _excel(file: DataFile, request: Request) -> Table:
    require_extra("excel", file.name)
    with _damage_reported(file, ".xlsx"), file.open() as stream, warnings.catch_warnings():
        # Its remarks are about styles and extensions, which hold no data.
        warnings.filterwarnings("ignore", module="openpyxl")
        with pd.ExcelFile(stream, engine="openpyxl") as book:
            grid = _grid(book, _choose_sheet(file.name, book, request))
    head = _head(grid, request)
    number, header = head[headers.settle_header(file.name, "row", head, request)]
    body = grid.loc[number + 1 :]
    has_data = body.map(lambda cell: bool(str(cell).strip())).any(axis=1)
    has_data &= (body != grid.loc[number]).any(axis=1)
    cells = body.set_axis(list(map(headers.tidy, header)), axis=1)
    return with_data_only(Table(file.name, cells, decimal=request.decimal), has_data)


def _choose_sheet(name: str, book: pd.ExcelFile, request: Request) -> str:
    sheets = list(map(str, book.sheet_names))
    if request.sheet is not None:
        for sheet in sheets:
            if sheet.casefold() == request.sheet.casefold():
                return sheet
        raise DataError(f"{name} has no sheet {request.sheet!r}. It has {listed(sheets, 20)}.")
    if len(sheets) == 1:
        return sheets[0]
    merits = {}
    for sheet in sheets:
        head = _head(_grid(book, sheet, headers.HEAD_ROWS + (request.header_line or 0)), request)
        matches = (headers.count_matches(cells, request.wanted) for _, cells in head)
        merits[sheet] = max(matches, default=-1)
    best = [sheet for sheet in sheets if merits[sheet] == max(merits.values())]
    if len(best) > 1:
        raise DataError(f"{name} has the sheets {listed(best, 20)}. Choose one with --sheet.")
    note(f"{name}: reading the sheet {best[0]!r}.")
    return best[0]


def _grid(book: pd.ExcelFile, sheet: str, n_rows: int | None = None) -> pd.DataFrame:
    grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=n_rows)
    # Errors such as #N/A arrive as NaN. Not fillna, with which pandas 2 changes the columns' types.
    return grid.where(grid.notna(), "").set_axis(range(1, len(grid) + 1))


def _head(grid: pd.DataFrame, request: Request) -> headers.Head:
    rows = grid.loc[request.header_line or 1 :].head(headers.HEAD_ROWS)
    return [(row[0], list(map(cell_text, row[1:]))) for row in rows.itertuples(name=None)]


@contextmanager
def _damage_reported(file: DataFile, kind: str) -> Iterator[None]:
    try:
        yield
    except (TmkitError, MemoryError):
        raise
    except Exception as error:  # zipfile, the XML parser and Arrow each have their own
        raise DataError(
            f"{file.name} is not in the {kind} format, or is truncated or damaged ({error})."
        ) from None


def _without_unnamed_columns(table: Table) -> Table:
    cells = table.cells
    unnamed = cells.columns == ""
    for at in np.flatnonzero(unnamed):
        if any(str(cell).strip() for cell in cells.iloc[:, at].dropna()):
            note(f"{table.name}: left out column {at + 1}, which has no name.")
    return table.with_cells(cells.loc[:, ~unnamed]) if unnamed.any() else table


def _without_totals(table: Table) -> Table:
    """A last row that is called a total, and is one: a company may be named Total."""
    cells = table.cells
    if len(cells) < 3 or not any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells.iloc[-1]):
        return table
    for _, column in cells.items():
        for mark in numbers.MARKS:
            if total := _number(column.iloc[-1], mark):
                parts = (_number(cell, mark) for cell in column.iloc[:-1])
                if math.isclose(sum(parts), total, rel_tol=1e-4):
                    place = table.place(cells.index[-1])
                    note(f"{table.name}: skipped the totals in {place}.")
                    return table.with_cells(cells.iloc[:-1])
    return table


def _number(cell: Any, mark: str) -> float:
    return numbers.read_number(str(cell).strip(), mark) or 0.0
