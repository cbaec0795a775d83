"""Reads rows of a memory-mapped array without keeping them, or their pages, in memory."""

import math
import mmap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from tmkit.base.errors import located
from tmkit.base.types import Array, Integers

_BLOCK_BITS = 1 << 27
_BLOCK_EXAMPLES = 1 << 17  # each also has a target, a place in the order and so on
_RESIDENT_BYTES = 1 << 23  # of the file, at a time
_NEIGHBOURHOOD = 1 << 21  # the system may map this much around a page that is read


def _memmap_under(x: Any) -> "np.memmap[Any, Any] | None":
    """A copy of a memmap keeps the type, and a view of one may lose it."""
    while isinstance(x, np.ndarray) and not isinstance(x.base, mmap.mmap):
        x = x.base
    return x if isinstance(x, np.memmap) else None


def is_mapped(x: Any) -> bool:
    plain = type(x) in (np.ndarray, np.memmap) and x.ndim > 1 and x.dtype.kind in "biuf"
    return plain and _memmap_under(x) is not None


def rows_per_block(x: Array, as_lists: bool, examples_per_row: int) -> int:
    bits = max(1, math.prod(x.shape[1:])) * (8 if as_lists else 1)
    return max(1, min(_BLOCK_BITS // bits, _BLOCK_EXAMPLES // examples_per_row))


def row_blocks(n_rows: int, size: int) -> Iterator[Integers]:
    return (np.arange(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def located_in_block(rows: Integers) -> AbstractContextManager[None]:
    return located(f"the block whose row 0 is row {rows[0]} of the data")


def in_blocks(x: Array, size: int, prepare: Callable[[Any], Any]) -> Iterator[Any]:
    def read(rows: Integers) -> Any:
        with located_in_block(rows):
            return prepare(MappedRows(x, rows))

    prepare(x[:0])  # a wrong shape is no fault of the first block
    return map(read, row_blocks(len(x), size))


class MappedRows:
    """Some rising rows of an array, copied only on conversion, so that packing goes by parts."""

    def __init__(self, array: Array, rows: Integers) -> None:
        self._array, self._rows = np.asarray(array), rows
        self.shape, self.dtype = (len(rows), *array.shape[1:]), array.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, part: slice) -> "MappedRows":
        return MappedRows(self._array, self._rows[part])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        found = np.empty(self.shape, self.dtype)
        _copy_rows(self._array, self._rows, found)
        return np.asarray(found, dtype)


def _copy_rows(array: Array, rows: Integers, found: Array) -> None:
    """A stretch of the file at a time. In Fortran order, that is some columns."""
    strides = np.abs(array.strides) * (np.array(array.shape) > 1)
    axis = int(strides.argmax())
    width = max(1, _RESIDENT_BYTES // max(1, int(strides[axis])))
    if axis and width < array.shape[axis]:
        for column in range(0, array.shape[axis], width):
            slab = (slice(None),) * axis + (slice(column, column + width),)
            _copy_rows(array[slab], rows, found[slab])
        return
    start, reach = 0, len(array) if axis else width
    while start < len(rows):
        stop = int(np.searchsorted(rows, rows[start] + reach))
        first, end = rows[start], rows[stop - 1] + 1
        adjacent = end - first == stop - start
        found[start:stop] = array[first:end] if adjacent else array[rows[start:stop]]
        _release(array[first:end])
        start = stop


def _release(view: Array) -> None:
    """Take its pages out of this process. The system's cache still has them, if there is room."""
    whole = _memmap_under(view)
    if whole is None or whole.mode == "c" or not view.size:
        return  # the changes to a copy-on-write map exist nowhere but in its pages
    mapping: Any = whole.base
    origin = np.frombuffer(mapping, np.uint8).ctypes.data
    low, high = (address - origin for address in byte_bounds(view))
    low = max(0, low - low % _NEIGHBOURHOOD - _NEIGHBOURHOOD)
    mapping.madvise(mmap.MADV_DONTNEED, low, high + _NEIGHBOURHOOD - low)
