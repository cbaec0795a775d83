"""The fitted state of one column: plain data that reads its cells, and names and sets its bits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from tmkit import DataError
from tmkit.descriptions.bit import Bit, Value
from tmkit.encoders._problems import EncodingWarning, Notices
from tmkit.encoders._reading import Reading, Record, Spelling
from tmkit.encoders._source import Column
from tmkit.encoders._target_cuts import target_columns

Flags = NDArray[np.bool_]
T = TypeVar("T")
MOST_MISSING_BITS = 1 << 16


def _rising(values: Sequence[Any]) -> Sequence[Any]:
    if any(a >= b for a, b in pairwise(values)):
        raise ValueError("must be strictly rising")
    return values


def _unique(values: Sequence[Any]) -> Sequence[Any]:
    if len(set(values)) < len(values):
        raise ValueError("must not repeat a value")
    return values


Rising = Annotated[list[T], AfterValidator(_rising)]
Unique = Annotated[list[T], AfterValidator(_unique)]


@dataclass(frozen=True)
class Fitting:
    """What a column is fitted with, besides its cells and its encoder's parameters."""

    y: Any
    spelling: Spelling
    notices: Notices
    most: int = 1 << 62  # thresholds, categories or n-grams, where a stream has only so much room

    def targets(self, n_rows: int) -> NDArray[np.float64]:
        """`y` as numbers, for thresholds that follow it."""
        if self._targets.shape[1] != n_rows:
            raise DataError(f"X has {n_rows} rows but y has {self._targets.shape[1]}.")
        return self._targets

    @cached_property
    def _targets(self) -> NDArray[np.float64]:
        return target_columns(self.y)


class Coder(Record):
    kind: str
    column: str
    reading: Reading
    # One if training had missing values. A stream fills the room that it keeps with more.
    missing_bits: Annotated[int, Field(ge=0, le=MOST_MISSING_BITS)]

    def value_bits(self) -> list[Bit]:
        raise NotImplementedError

    def bits(self) -> list[Bit]:
        return self.value_bits() + [Bit(self.column, "missing")] * self.missing_bits

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        """Set `planes`, which is (value bits, rows) and all False. Returns the missing rows."""
        raise NotImplementedError

    def fill(self, column: Column, planes: Flags, notices: Notices) -> None:
        first = len(planes) - self.missing_bits
        planes[first:] = self.fill_values(column, planes[:first], notices)

    def fill_one(self, cell: Any, width: int, notices: Notices) -> Flags:
        planes, cells = np.zeros((width, 1), np.bool_), np.empty(1, object)
        cells[0] = cell
        self.fill(Column(self.column, cells, [0]), planes, notices)
        return planes[:, 0]

    @cached_property
    def bits_if_missing(self) -> frozenset[Bit]:
        """Those that a missing value sets: its own, or those of the value that stands in."""
        bits = self.bits()
        return frozenset(compress(bits, self.fill_one(None, len(bits), {})))

    def mask(self, cell: Any) -> int | None:
        """The value bits of one plain cell as an integer, or None to leave the cell to `fill`."""
        return None


class OrderedCoder(Coder):
    """Of numbers, dates or times, which its reading gives as floats."""

    # Stands in for a missing value that has no bit: the median.
    typical: float | None = None

    def compare(self, values: NDArray[np.float64], planes: Flags) -> None:
        raise NotImplementedError

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        values = self.reading.read_floats(column, notices)
        gaps = np.isnan(values)
        if not self.missing_bits and gaps.any():
            if self.typical is not None:
                values = np.where(gaps, self.typical, values)
            if (self.column, "gaps") not in notices:
                what = "lower than any other" if self.typical is None else "the median"
                rest = f". Training had no missing value there, so it reads as {what}."
                notices[self.column, "gaps"] = column.remark_at(EncodingWarning, gaps, rest)
        self.compare(values, planes)
        return gaps


def gaps_or_typical(values: NDArray[np.float64]) -> dict[str, Any]:
    """Those two fields of an OrderedCoder. A column that is missing throughout has neither."""
    if n_gaps := np.count_nonzero(np.isnan(values)):
        return {"missing_bits": int(n_gaps < len(values))}
    median = np.partition(values, middle := (len(values) - 1) // 2)[middle]
    return {"missing_bits": 0, "typical": float(np.nan_to_num(median)) + 0.0}


class MissingCoder(Coder):
    kind: Literal["missing"] = "missing"
    # Set if the bits are room for a column that a stream has yet to vary: its one value, if any.
    seen: Annotated[list[Value], Field(max_length=1)] | None = None

    @classmethod
    def fit(cls, column: Column, fitting: Fitting) -> "MissingCoder":
        reading = Reading(missing=fitting.spelling.missing_among_words)
        reading.find_missing(column)  # so that `fit` refuses the cells that `transform` would
        return cls(column=column.name, reading=reading, missing_bits=1)

    def value_bits(self) -> list[Bit]:
        return []

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        return self.reading.find_missing(column)
