"""From a file of any format to its named columns and its rows of data."""

import io
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import numpy as np
import pandas as pd

from tmkit import DataError, TmkitError
from tmkit.base.extras import require_extra
from tmkit.base.wording import listed
from tmkit.encoders._cells import as_amount, cell_text
from tmkit.encoders._problems import ColumnError, Fix
from tmkit.encoders._source import plain
from tmkit.tables import headers
from tmkit.tables.delimited import read_delimited
from tmkit.tables.files import DataFile
from tmkit.tables.table import Request, Table, with_data_only

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|somme):?", re.I)


def read_table(file: DataFile, request: Request) -> Table:
    readers = {"text": _delimited, "JSON Lines": _json_lines, "ARFF": _arff}
    table = (readers | {"excel": _excel, "parquet": _parquet})[file.kind](file, request)
    return _without_totals(_without_unnamed_columns(table, request), request)


def _open_text(file: DataFile, request: Request) -> IO[str]:
    return io.TextIOWrapper(file.open(), request.encoding or "utf-8-sig")


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))


def _delimited(file: DataFile, request: Request) -> Table:
    with _damage_reported(file, "CSV"):
        return read_delimited(file.name, lambda: _open_text(file, request), request)


def _json_lines(file: DataFile, request: Request) -> Table:
    """Not pandas.read_json, which rounds numbers and takes some for dates."""
    records = {}
    with _damage_reported(file, file.kind), _open_text(file, request) as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    records[number] = {**json.loads(line)}
            except (json.JSONDecodeError, TypeError):
                raise DataError(
                    f"{file.name} is read as JSON Lines, but line {number} is not one whole object."
                ) from None
    cells = pd.DataFrame(list(records.values()), pd.Index(records, name="line"), dtype=object)
    return Table(file.name, cells.rename(columns=headers.tidy))


def _arff(file: DataFile, request: Request) -> Table:
    from scipy.io import arff

    advice = " SciPy reads no ARFF that is sparse or has strings or accents: save those as CSV."
    with _damage_reported(file, file.kind, advice), _open_text(file, request) as text:
        # SciPy takes the kind of quote from the first row, and double ones if that has none.
        head, *data = re.split(r"(?im)(?=^@data)", text.read(), maxsplit=1)
        data = [part if set(part) & set('"\\') else part.replace("'", '"') for part in data]
        rows, described = arff.loadarff(io.StringIO("".join([head, *data])))
    columns = {}
    for name, kind in zip(described.names(), described.types(), strict=True):
        values = rows[name]
        if kind == "nominal":  # which may be numbers, and are categories even so
            values = pd.Categorical(np.where(values == b"?", "", values.astype(str)))
        columns[headers.tidy(name)] = values.astype("M8[s]") if kind == "date" else values
    return Table(file.name, _numbered(pd.DataFrame(columns)))


def _parquet(file: DataFile, request: Request) -> Table:
    require_extra("parquet", file.name)
    import pyarrow.parquet

    with _damage_reported(file, "Parquet"), file.open() as stream:
        # Not pandas.read_parquet, whose buffers and copies would stay with the process.
        columns = pyarrow.parquet.ParquetFile(stream, pre_buffer=False).read(use_threads=False)
        cells = columns.to_pandas(split_blocks=True, self_destruct=True, integer_object_nulls=True)
    pyarrow.default_memory_pool().release_unused()
    if named := [name for name in cells.index.names if name is not None and name not in cells]:
        index = cells.index.to_frame(index=False)[named]
        cells = pd.concat([index, cells.reset_index(drop=True)], axis=1)
    names = [headers.tidy(str(name)) for name in cells.columns]
    return Table(file.name, _numbered(cells.set_axis(names, axis=1)))


def _excel(file: DataFile, request: Request) -> Table:
    require_extra("excel", file.name)
    with _damage_reported(file, ".xlsx"), file.open() as stream, warnings.catch_warnings():
        # Its remarks are about styles and extensions, which hold no data.
        warnings.filterwarnings("ignore", module="openpyxl")
        with pd.ExcelFile(stream, engine="openpyxl") as book:
            grid = _grid(book, _choose_sheet(file.name, book, request))
    head = _head(grid, request)
    header, at = headers.settle_header(file.name, "row", head, request)
    body = grid.loc[head[at - 1][0] + 1 :] if at else grid
    has_data = body.map(lambda cell: bool(str(cell).strip())).any(axis=1)
    has_data &= (body.to_numpy() != np.array(header, object)).any(axis=1)
    return with_data_only(
        file.name, body.set_axis(list(map(headers.tidy, header)), axis=1), has_data
    )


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
        raise ColumnError(
            f"{name} has the sheets {listed(best, 20)}.", Fix("sheet", (), "to choose")
        )
    request.tell(f"{name}: reading the sheet {best[0]!r}.")
    return best[0]


def _grid(book: pd.ExcelFile, sheet: str, n_rows: int | None = None) -> pd.DataFrame:
    grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=n_rows)
    # Errors such as #N/A arrive as NaN. Not fillna, with which pandas 2 changes the columns' types.
    return _numbered(grid.where(grid.notna(), ""))


def _head(grid: pd.DataFrame, request: Request) -> headers.Head:
    rows = grid.loc[request.header_line or 1 :].head(headers.HEAD_ROWS)
    return [(row[0], list(map(cell_text, row[1:]))) for row in rows.itertuples(name=None)]


@contextmanager
def _damage_reported(file: DataFile, kind: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (TmkitError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise ColumnError(
            f"{file.name} is not UTF-8 text, or not in the encoding that was given.",
            Fix("encoding", ("utf-16",), 'for Excel\'s "Unicode text"'),
            Fix("encoding", ("cp1252",), "or another code page for its plain CSV"),
        ) from None
    except Exception as error:  # zipfile, the XML parser and Arrow each have their own
        raise DataError(
            f"{file.name} cannot be read as {kind}: it may be truncated or damaged ({error})."
            + advice
        ) from None


def _without_unnamed_columns(table: Table, request: Request) -> Table:
    cells = table.cells
    unnamed = cells.columns == ""
    for at in np.flatnonzero(unnamed):
        if any(str(cell).strip() for cell in cells.iloc[:, at].dropna()):
            request.tell(f"{table.name}: left out column {at + 1}, which has no name.")
    return replace(table, cells=cells.loc[:, ~unnamed]) if unnamed.any() else table


def _without_totals(table: Table, request: Request) -> Table:
    """A last row that is called a total, and is one: a company may be named Total."""
    cells = table.cells
    if len(cells) < 3 or not any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells.iloc[-1]):
        return table
    for _, column in cells.items():
        for mark in ".," if (total := as_amount(plain(column.iloc[-1]))) else ():
            parts = filter(None, (as_amount(plain(cell)) for cell in column.iloc[:-1]))
            added = np.nansum([part.by(mark) for part in parts])
            if total and added and math.isclose(added, total.by(mark), rel_tol=1e-4):
                request.tell(f"{table.name}: skipped the totals in {table.place(cells.index[-1])}.")
                return replace(table, cells=cells.iloc[:-1])
    return table
