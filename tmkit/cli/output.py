"""Writes a table of results, in which the user's text stays text."""

import csv
import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from tmkit import ConfigError, DataError, TooLargeError
from tmkit.base.extras import require_extra
from tmkit.base.files import replacing
from tmkit.cli.formulas import defused
from tmkit.tables.workbooks import SHEET_ROWS

_FORMATS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
_SHEET_COLUMNS, _CELL_LENGTH = 16_384, 32_767


def check_format(path: Path) -> str:
    ending = next(filter(path.name.lower().endswith, _FORMATS), None)
    if ending is None:
        raise ConfigError(f"The name of the output must end in one of {', '.join(_FORMATS)}.")
    if ending == ".xlsx":
        require_extra("excel", str(path))
    if ending == ".parquet":
        require_extra("parquet", str(path))
    return ending


def write_table(frame: pd.DataFrame, path: Path) -> None:
    ending = check_format(path)
    with replacing(path) as file:
        if ending == ".parquet":
            frame.to_parquet(file, index=False)
        elif ending == ".xlsx":
            _write_workbook(frame, file)
        else:
            stream: Any = gzip.GzipFile("", "wb", 6, file, 0) if ending.endswith(".gz") else file
            with io.TextIOWrapper(stream, "utf-8", newline="") as text:
                write_csv(frame, text, "\t" if ending.startswith(".tsv") else ",")


def write_csv(frame: pd.DataFrame, file: IO[str], separator: str = ",") -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows(map(defused, row) for row in _rows(frame))


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    yield tuple(frame.columns)
    yield from frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)


def _write_workbook(frame: pd.DataFrame, file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) >= SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise TooLargeError(
            f"A sheet holds {SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} cells. Write CSV or Parquet."
        )
    rows = list(_rows(frame))
    for text in (cell for row in rows for cell in row if isinstance(cell, str)):
        if len(text) > _CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
            raise DataError(
                f"A sheet cannot hold {text[:40]!r}, which is too long or has a control "
                "character. Write CSV or Parquet."
            )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell_of(value: Any) -> Any:
        # A sheet would round a long whole number, such as an id, to 15 digits.
        if isinstance(value, int | float) and not (isinstance(value, int) and abs(value) >= 10**15):
            return value
        cell = WriteOnlyCell(sheet, None if value is None else str(value))
        cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
        return cell

    for row in rows:
        sheet.append(list(map(cell_of, row)))
    book.save(file)
