"""Users' tables as named columns, whatever container they come in."""

import copy
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.data.arrays import is_sparse
from tmkit.encoders._cells import Amount, as_amount, is_missing_word
from tmkit.encoders._problems import CellTypeError, Fix, Remark

R = TypeVar("R", bound=Remark)

# In a DataFrame's `attrs`: what its file shows of the decimal mark beyond the cells that are text.
# It is "." or ",", or IN_DOUBT where even 1.250 could be either.
MARK_OF_FILE = "tmkit.decimal"
IN_DOUBT = "?"


@dataclass(frozen=True)
class Column:
    name: str
    values: Any  # a NumPy or pandas array
    labels: Any  # of the rows, for messages
    mark_of_file: str | None = None
    # What a reading has made of the cells, since a fit asks several times.
    parsed: dict[Any, Any] = field(default_factory=dict, init=False)

    @cached_property
    def is_numeric(self) -> bool:
        if self.values.dtype == object:
            return infer_dtype(self.values) in ("floating", "integer", "mixed-integer-float")
        return self.values.dtype.kind in "iuf"

    @property
    def is_typed(self) -> bool:
        """Whether its type says that no cell is text."""
        return self.values.dtype.kind in "bmM" or self.is_numeric

    @cached_property
    def distinct(self) -> tuple[NDArray[np.intp], list[Any]]:
        """Each row's place in a list of the distinct cells, or -1 if it is missing or blank."""
        values = self.values
        if isinstance(values, np.ndarray):
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype == object and infer_dtype(values).startswith("mixed"):
            truths = np.array([isinstance(value, bool | np.bool_) for value in values])
            values = values.copy()
            values[truths] = values[truths].astype(str)  # or else True and 1 would be one cell
        try:
            codes, found = pd.factorize(values)
        except (TypeError, NotImplementedError):
            raise CellTypeError(
                f"Column {self.name!r} holds lists or records, but each cell of the argument "
                "must be a string, a date or a number.",
                Fix("kinds", ({self.name: "drop"},), "to leave it out of training"),
                column=self.name,
            ) from None
        if found.dtype.kind == "f":  # through their digits, so that a float32 of 0.1 is 0.1
            found = np.asarray(found).astype(str).astype(np.float64)
        places: dict[Any, int] = {}
        cells = map(plain, found if found.dtype.kind in "mM" else found.tolist())
        merged = [-1 if v == "" else places.setdefault(v, len(places)) for v in cells]
        return np.array([*merged, -1], np.intp)[codes], list(places)

    @cached_property
    def counts(self) -> dict[Any, int]:
        """The rows of each distinct cell."""
        codes, cells = self.distinct
        return dict(zip(cells, np.bincount(codes + 1)[1:].tolist(), strict=True))

    @cached_property
    def filled(self) -> dict[Any, int]:
        """`counts`, less the words that are missing among numbers, dates and times."""
        return {cell: rows for cell, rows in self.counts.items() if not is_missing_word(cell)}

    @cached_property
    def amounts(self) -> dict[Any, Amount]:
        """Of the distinct cells that are numbers, written or stored."""
        return {cell: amount for cell in self.distinct[1] if (amount := as_amount(cell))}

    def remark(self, kind: type[R], cell: Any, rest: str, *fixes: Fix) -> R:
        """An error or a notice about the first row that has `cell`, which may be None."""
        codes, cells = self.distinct
        return self.remark_at(
            kind, codes == (-1 if cell is None else cells.index(cell)), rest, *fixes
        )

    def remark_at(self, kind: type[R], rows: NDArray[np.bool_], rest: str, *fixes: Fix) -> R:
        row, cell = self.labels[at := int(rows.argmax())], plain(self.values[at])
        what = "a missing value" if pd.isna(cell) or cell == "" else listed([cell])
        place = f"{getattr(self.labels, 'name', None) or 'row'} {row}"
        problem = f"Column {self.name!r} has {what} in {place}{rest}"
        return kind(problem, *fixes, column=self.name, cell=cell, row=row)


def plain(cell: Any) -> Any:
    """As Python's own type. A string loses the spaces around it."""
    if isinstance(cell, str):
        return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell.strip())
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return pd.array([cell])[0]
    if isinstance(cell, np.generic):
        cell = cell.item()
    return plain(cell.decode(errors="backslashreplace")) if isinstance(cell, bytes) else cell


class Source:
    """Nothing is copied whole but a sparse matrix.

    `headers` are a DataFrame's column labels. It counts as `named` unless they are just 0, 1, 2…
    """

    def __init__(self, x: Any, flat_is_column: bool = False) -> None:
        self._data = data = _two_dimensional(x, flat_is_column)
        self.n_rows, self.n_columns = data.shape
        self.headers: list[str] = []
        self.named = False
        self.mark_of_file = None
        self._labels: Any = range(self.n_rows)
        self._types: list[Any] = []
        if isinstance(data, pd.DataFrame):
            self._labels, self._types = data.index, data.dtypes.tolist()
            self.headers = [str(name) for name in data.columns.tolist()]
            self.named = not data.columns.equals(pd.RangeIndex(self.n_columns))
            self.mark_of_file = data.attrs.get(MARK_OF_FILE)

    def column(self, position: int, name: str) -> Column:
        if isinstance(self._data, pd.DataFrame):
            series = self._data.iloc[:, position]
            values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
        elif isinstance(self._data, np.ndarray):
            values = self._data[:, position]
        else:
            values = _sparse_column(self._data, position)
        if values.dtype.kind == "c":
            raise DataError(f"Complex data not supported, and column {name!r} is complex.")
        return Column(name, values, self._labels, self.mark_of_file)

    def untyped(self) -> list[int]:
        """The positions of the columns that may hold text."""
        types = self._types or [self._data.dtype] * self.n_columns
        return [at for at, dtype in enumerate(types) if dtype.kind in "OSUT"]

    def matrix(self) -> NDArray[Any] | None:
        """All the cells, if they are dense numbers or Booleans of one type."""
        data = self._data
        if isinstance(data, pd.DataFrame) and len(types := set(self._types)) == 1:
            is_plain = isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "biuf"
            data = data.to_numpy() if is_plain else None
        return data if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" else None

    def rows(self, rows: slice) -> "Source":
        if rows.start == 0 and rows.stop >= self.n_rows:
            return self
        part = copy.copy(self)
        part._data = getattr(self._data, "iloc", self._data)[rows]
        part._labels = self._labels[rows]
        part.n_rows = len(part._labels)
        return part


def _sparse_column(matrix: Any, position: int) -> NDArray[Any]:
    values = np.zeros(matrix.shape[0], matrix.dtype)
    stored = slice(*matrix.indptr[position : position + 2])
    np.add.at(values, matrix.indices[stored], matrix.data[stored])
    return values


def _two_dimensional(x: Any, flat_is_column: bool) -> Any:
    if isinstance(x, pd.DataFrame):
        return x
    if isinstance(x, pd.Series):
        return x.to_frame()
    if hasattr(x, "to_pandas"):  # Arrow and Polars
        exact = {"integer_object_nulls": True} if hasattr(x, "schema") else {}
        return _two_dimensional(x.to_pandas(**exact), flat_is_column)
    if is_sparse(x) and x.ndim == 2:
        from scipy.sparse import csc_array

        return csc_array(x)
    if isinstance(x, Mapping) or (isinstance(x, list) and x and isinstance(x[0], Mapping)):
        try:  # records stay objects, or a missing value would round the long integers near it
            return pd.DataFrame(x, dtype=None if isinstance(x, Mapping) else object)
        except (ValueError, TypeError, AttributeError) as error:
            raise DataError(f"X is not a list of records or a dict of columns: {error}") from None
    try:
        array = _as_array(x)
    except ValueError:
        raise DataError(
            f"X must be a table with a row per example, and this {type(x).__name__} is not one. "
            "For graphs, use GraphEncoder."
        ) from None
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim == 1 and flat_is_column:
        return array[:, None]
    if array.ndim == 0:
        raise DataError(f"X must be a table with a row per example, not a {type(x).__name__}.")
    if array.ndim != 2:
        advice = "For images, use ImageEncoder." if array.ndim > 2 else _RESHAPE
        raise DataError(f"X has shape {array.shape}, and a table has rows and columns. {advice}")
    return array


_RESHAPE = (
    "Reshape your data so that every row has as many values: `[X]` is one row, and "
    "`pandas.Series(X)` one column. For a list of texts, use TextEncoder."
)


def _as_array(x: Any) -> NDArray[Any]:
    if np.ma.is_masked(x):
        return np.where(x.mask, np.array(None), x.data)
    # As objects, because NumPy would turn the numbers of a mixed list into strings.
    return np.asarray(x, object if isinstance(x, list | tuple) else None)
