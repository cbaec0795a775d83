"""Users' tables as named columns, whatever container they come in."""

import copy
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.data.names import loose_name
from tmkit.encoders._problems import CellTypeError


@dataclass(frozen=True)
class Column:
    name: str
    values: Any  # a NumPy or pandas array
    labels: Any  # of the rows, for messages

    @property
    def is_numeric(self) -> bool:
        if self.values.dtype == object:
            return infer_dtype(self.values) in ("floating", "integer", "mixed-integer-float")
        return self.values.dtype.kind in "iuf"

    @cached_property
    def distinct(self) -> tuple[NDArray[np.intp], list[Any]]:
        """Each row's place in a list of the distinct values, or -1 if it is missing or blank.

        Values are plain Python, and strings lose the spaces around them.
        """
        values = self.values
        if isinstance(values, np.ndarray):
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        try:
            codes, found = pd.factorize(values)
        except (TypeError, NotImplementedError) as error:
            raise CellTypeError(
                f"Column {self.name!r} cannot be encoded ({error}): each cell of the argument "
                "must be a string, a date or a number."
            ) from None
        if found.dtype.kind == "f":  # through their digits, so that a float32 of 0.1 is 0.1
            found = np.asarray(found).astype(str).astype(np.float64)
        places: dict[Any, int] = {}
        plain = map(_plain, found if found.dtype.kind in "mM" else found.tolist())
        merged = [-1 if v == "" else places.setdefault(v, len(places)) for v in plain]
        return np.array([*merged, -1], np.intp)[codes], list(places)

    def row_of(self, found: NDArray[np.bool_]) -> str:
        return f"row {self.labels[int(found.argmax())]}"


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.array([value])[0]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return _plain(value.decode(errors="backslashreplace"))
    return value


class Source:
    """Nothing is copied whole but a sparse matrix.

    `headers` are a DataFrame's column labels. It counts as `named` unless they are just 0, 1, 2…
    """

    def __init__(self, x: Any, flat_is_column: bool) -> None:
        self._data = data = _two_dimensional(x, flat_is_column)
        self.n_rows, self.n_columns = data.shape
        self.headers: list[str] = []
        self.named = False
        self._labels: Any = range(self.n_rows)
        if isinstance(data, pd.DataFrame):
            self._labels = data.index
            self.headers = [str(name) for name in data.columns]
            self.named = not data.columns.equals(pd.RangeIndex(self.n_columns))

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
        return Column(name, values, self._labels)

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
        return _two_dimensional(x.to_pandas(), flat_is_column)
    if scipy.sparse.issparse(x) and x.ndim == 2:
        return scipy.sparse.csc_array(x)
    if isinstance(x, Mapping) or (isinstance(x, list) and x and isinstance(x[0], Mapping)):
        try:
            return pd.DataFrame(x)
        except (ValueError, TypeError, AttributeError) as error:
            raise DataError(f"X is not a list of records or a dict of columns: {error}") from None
    array = _as_array(x)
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


def find_columns(wanted: Iterable[str], given: Sequence[str], others: Iterable[str]) -> list[int]:
    """Where the wanted columns are. Case and spaces count only where they tell columns apart.

    `others` are names that are known to mean other columns.
    """
    exact, loose, taken = defaultdict(list), defaultdict(list), set(others)
    for position, name in enumerate(given):
        exact[name].append(position)
        if name not in taken:
            loose[loose_name(name)].append(position)
    found = {name: exact.get(name) or loose.get(loose_name(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if not positions]:
        raise DataError(
            f"X lacks the column{'s' * (len(absent) > 1)} {listed(absent, 10)}. It has "
            f"{listed(given, 10)}."
        )
    claims = Counter(positions[0] for positions in found.values())
    for name, positions in found.items():
        if len(positions) > 1:
            alike = listed(given[position] for position in positions)
            raise DataError(f"More than one column could be {name!r}: {alike}. Keep only one.")
        if claims[positions[0]] > 1:
            raise DataError(
                f"Column {given[positions[0]]!r} could be {name!r} or another whose name differs "
                "only in case or spaces. Spell it exactly."
            )
    return [positions[0] for positions in found.values()]
