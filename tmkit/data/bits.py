"""Checks that data is Boolean and packs it, 64 features to a word."""

import math
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tmkit.base.errors import DataError
from tmkit.base.limits import require_memory
from tmkit.data._pack_bytes import pack_bytes
from tmkit.data.arrays import as_array, row_chunks, shape_of, sparse_entries


class PackedBits:
    """Rows of ``n_bits`` bits. Feature f is bit f % 64 of word f // 64, and spare bits are zero.

    Never change one: a backend may keep a copy on its device. It may also subclass this for data
    that is there, and fetch `words` only on demand.
    """

    def __init__(self, words: NDArray[np.uint64], n_bits: int) -> None:
        self._words = words
        self.n_bits = n_bits

    @property
    def words(self) -> NDArray[np.uint64]:
        """(rows, words) uint64."""
        return self._words

    def __len__(self) -> int:
        return len(self._words)

    def take(self, rows: NDArray[np.int64] | slice) -> "PackedBits":
        """Those rows alone."""
        return PackedBits(self.words[rows], self.n_bits)

    def unpack(self) -> NDArray[np.bool_]:
        """As a Boolean (rows, ``n_bits``)."""
        require_memory(len(self) * self.n_bits, "Unpacking bits", "Pass fewer rows at a time.")
        octets = self.words.view(np.uint8)
        return np.unpackbits(octets, axis=1, count=self.n_bits, bitorder="little").view(np.bool_)


def pack_bits(x: Any, what: str = "x") -> PackedBits:
    """Check any accepted input of zeros and ones, and pack it, flattened after its first axis."""
    if isinstance(x, PackedBits):
        return x
    shape = shape_of(x, what)
    n_rows, n_bits = shape[0], math.prod(shape[1:])
    n_words = -(-n_bits // 64)
    require_memory(n_rows * n_words * 8, f"Packing {what}", "Pass fewer rows at a time.")
    words = np.empty((n_rows, n_words), np.uint64)
    if type(x) is np.ndarray and _pack_plain(x, words):
        return PackedBits(words, n_bits)
    if entries := sparse_entries(x, what):
        words.fill(0)
        _pack_sparse(entries, (n_rows, n_bits), words.view(np.uint8), what)
    else:
        for start, chunk in boolean_chunks(x, shape, what):
            flags = chunk if chunk.itemsize == 1 else chunk != 0
            pack_bytes(np.ascontiguousarray(flags), words[start : start + len(chunk)])
    return PackedBits(words, n_bits)


def _pack_plain(x: NDArray[Any], words: NDArray[np.uint64]) -> bool:
    """In one pass, if `x` is dense bytes. A bad value is left for the long way to find and name."""
    if x.dtype.char not in "Bb?" or not x.flags.c_contiguous:
        return False
    return pack_bytes(x, words) <= 1


def boolean_chunks(x: Any, shape: tuple[int, ...], what: str) -> Iterator[tuple[int, NDArray[Any]]]:
    for start, chunk in row_chunks(x, shape, what):
        if not _is_boolean(chunk):
            row, column = map(int, np.argwhere((chunk != 0) & (chunk != 1))[0])
            refuse_value(what, chunk[row, column], start + row, column)
        yield start, chunk


def refuse_value(what: str, value: object, row: int, column: int) -> NoReturn:
    raise DataError(
        f"{what} must hold only 0 and 1, but has {value} in row {row}, column {column}. Turn raw "
        f"values into bits first: with a threshold such as `{what} > 0`, or an encoder such as "
        "tmkit.encoders.TableEncoder or ImageEncoder."
    )


def _is_boolean(values: NDArray[Any]) -> bool:
    if values.dtype.kind == "b" or values.size == 0:
        return True
    if values.dtype.kind == "f":
        return bool(((values == 0) | (values == 1)).all())
    return bool(values.max() <= 1 and (values.dtype.kind == "u" or values.min() >= 0))


def check_entries(
    rows: NDArray[Any],
    columns: NDArray[Any],
    values: NDArray[Any],
    shape: tuple[int, int],
    what: str,
) -> None:
    for indices, size in zip((rows, columns), shape, strict=True):
        if len(indices) and not 0 <= indices.min() <= indices.max() < size:
            raise DataError(f"{what} is a malformed sparse matrix: an index is outside {shape}.")
    if not _is_boolean(values):
        bad = np.flatnonzero((values != 0) & (values != 1))[0]
        refuse_value(what, values[bad], rows[bad], columns[bad])


def _pack_sparse(
    entries: tuple[NDArray[Any], ...], shape: tuple[int, int], octets: NDArray[np.uint8], what: str
) -> None:
    """Stored zeros are absent, and a one that is stored twice is still one."""
    step = 1 << 20
    for start in range(0, len(entries[0]), step):
        rows, columns, values = (as_array(part[start : start + step], what) for part in entries)
        check_entries(rows, columns, values, shape, what)
        bits = ((values != 0) << (columns & 7)).astype(np.uint8)
        np.bitwise_or.at(octets, (rows, columns >> 3), bits)
