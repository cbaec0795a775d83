"""From a file of any format to its named columns and its rows of data."""

import io
import json
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from tmkit import DataError, TmkitError
from tmkit.base.extras import require_extra
from tmkit.encoders._cells import as_amount
from tmkit.encoders._problems import ColumnError, Fix
from tmkit.encoders._source import plain
from tmkit.tables import headers
from tmkit.tables.delimited import read_delimited
from tmkit.tables.files import DataFile
from tmkit.tables.table import Request, Table, require_room
from tmkit.tables.workbooks import read_workbook

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|somme):?", re.I)
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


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
                    records[number] = {**_decoded(line)}
            except (json.JSONDecodeError, TypeError):
                raise DataError(
                    f"{file.name} is read as JSON Lines, but line {number} is not one whole object."
                ) from None
    require_room(file.name, len(records), len(set().union(*records.values())))
    cells = pd.DataFrame(list(records.values()), pd.Index(records, name="line"), dtype=object)
    return Table(file.name, cells.rename(columns=headers.tidy))


def _decoded(line: str) -> Any:
    """A text that was cut within an emoji has half of it, which no encoding can write."""
    value = json.loads(line)
    if "\\ud" in line or "\\uD" in line:
        text = json.dumps(value, ensure_ascii=False)
        return json.loads(_HALF_A_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text))
    return value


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
        parquet = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
        # Repeated values take next to no room in the file.
        require_room(file.name, parquet.metadata.num_rows, parquet.metadata.num_columns, 1)
        columns = parquet.read(use_threads=False)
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
        return read_workbook(file.name, stream, request)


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
            with np.errstate(over="ignore", invalid="ignore"):  # such a sum equals no total
                added = np.nansum([part.by(mark) for part in parts])
            if total and added and math.isclose(added, total.by(mark), rel_tol=1e-4):
                request.tell(f"{table.name}: skipped the totals in {table.place(cells.index[-1])}.")
                return replace(table, cells=cells.iloc[:-1])
    return table
