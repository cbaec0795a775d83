"""Rows of bits as lists of the features that are set, for banks whose cost follows those."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.base.errors import DataError
from tmkit.base.limits import require_memory
from tmkit.data.arrays import as_array, is_sparse, ranges, shape_of, sparse_entries, starts_of
from tmkit.data.bits import PackedBits, boolean_chunks, check_entries, pack_bits

_ENTRIES_AT_A_TIME = 1 << 20
_ADVICE = "Pass fewer rows at a time."


class SparseBits(PackedBits):
    """`PackedBits` kept as lists of the features that are set.

    Row i has the strictly ascending int32 ``features[starts[i]:starts[i + 1]]``.
    """

    def __init__(self, starts: NDArray[np.int64], features: NDArray[np.int32], n_bits: int) -> None:
        self.starts, self.features, self.n_bits = starts, features, n_bits

    @classmethod
    def of(cls, bits: PackedBits) -> "SparseBits":
        """The same rows as lists."""
        if isinstance(bits, SparseBits):
            return bits
        step = max(1, _ENTRIES_AT_A_TIME // bits.n_bits)
        chunks = (bits.take(slice(i, i + step)).unpack() for i in range(0, len(bits), step))
        return _joined(chunks, bits.n_bits)

    @property
    def words(self) -> NDArray[np.uint64]:
        return pack_bits(as_matrix(self)).words

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: NDArray[np.int64] | slice) -> "SparseBits":
        places, starts = ranges(self.starts, rows)
        return SparseBits(starts, self.features[places], self.n_bits)


def as_matrix(bits: SparseBits) -> Any:
    """The same rows as a Boolean CSR array."""
    from scipy.sparse import csr_array

    ones = np.ones(len(bits.features), np.bool_)
    return csr_array((ones, bits.features, bits.starts), (len(bits), bits.n_bits))


def join_bits(parts: Sequence[PackedBits]) -> PackedBits:
    """The rows of several `PackedBits`, one after the other."""
    n_bits = parts[0].n_bits
    if not isinstance(parts[0], SparseBits):
        return PackedBits(np.concatenate([part.words for part in parts]), n_bits)
    lists = [SparseBits.of(part) for part in parts]
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in lists]))
    return SparseBits(starts, np.concatenate([part.features for part in lists]), n_bits)


def list_bits(x: Any, what: str = "x") -> SparseBits:
    """What `pack_bits` takes, without a bit for any feature that is not set."""
    if isinstance(x, PackedBits):
        return SparseBits.of(x)
    shape = shape_of(x, what)
    n_rows, n_bits = shape[0], math.prod(shape[1:])
    if is_sparse(x) and x.format == "csr" and x.ndim == 2:
        return _from_csr(x, what)
    if entries := sparse_entries(x, what):
        require_memory(40 * len(entries[0]), f"Sorting {what} by row", "Convert it with .tocsr().")
        rows, columns, values = (as_array(part, what) for part in entries)
        check_entries(rows, columns, values, (n_rows, n_bits), what)
        rows, features = _distinct_ones(rows, columns, values, n_bits)
        return SparseBits(starts_of(np.bincount(rows, minlength=n_rows)), features, n_bits)
    return _joined((chunk for _, chunk in boolean_chunks(x, shape, what)), n_bits)


def _from_csr(x: Any, what: str) -> SparseBits:
    """A chunk of rows at a time. The indices of a clean matrix are shared instead of copied."""
    n_rows, n_bits = x.shape
    starts = np.array(x.indptr, np.int64)
    lengths = np.diff(starts)
    stored = min(len(x.indices), len(x.data))
    if len(lengths) != n_rows or starts[0] or lengths.min(initial=0) < 0 or starts[-1] > stored:
        raise DataError(f"{what} is a malformed sparse matrix: indptr does not fit its entries.")
    features, shared = x.indices[: starts[-1]], True
    row = kept = 0
    while row < n_rows:
        end = max(row + 1, np.searchsorted(starts, starts[row] + _ENTRIES_AT_A_TIME, "right") - 1)
        part = slice(starts[row], starts[end])
        rows = np.repeat(np.arange(row, end), lengths[row:end])
        columns, values = x.indices[part], as_array(x.data[part], what)
        check_entries(rows, columns, values, x.shape, what)
        clean = values.all() and ((np.diff(columns) > 0) | (np.diff(rows) > 0)).all()
        if shared and not (clean and features.dtype == np.int32 and features.flags.c_contiguous):
            require_memory(4 * len(features), f"Reading {what}", _ADVICE)
            features, shared = features.astype(np.int32), False
        if not clean:
            rows, columns = _distinct_ones(rows, columns, values, n_bits)
            lengths[row:end] = np.bincount(rows - row, minlength=end - row)
        if not shared:
            features[kept : kept + len(columns)] = columns
        row, kept = end, kept + len(columns)
    return SparseBits(starts_of(lengths), np.asarray(features[:kept], np.int32), n_bits)


def _distinct_ones(
    rows: NDArray[Any], columns: NDArray[Any], values: NDArray[Any], n_bits: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """In order. Stored zeros are absent, and a one that is stored twice is still one."""
    cells = np.sort((rows.astype(np.int64) * n_bits + columns)[values != 0])
    rows, columns = np.divmod(cells[np.diff(cells, prepend=-1) > 0], n_bits)
    return rows, columns.astype(np.int32)


def _joined(chunks: Iterator[NDArray[Any]], n_bits: int) -> SparseBits:
    lengths, features, held = [np.empty(0, np.int64)], [np.empty(0, np.int32)], 0
    for chunk in chunks:
        rows, columns = np.divmod(np.flatnonzero(chunk), n_bits)
        lengths.append(np.bincount(rows, minlength=len(chunk)))
        features.append(columns.astype(np.int32))
        held += 4 * len(columns)
        require_memory(held, "Listing the features that are set", _ADVICE)  # to join them
    return SparseBits(starts_of(np.concatenate(lengths)), np.concatenate(features), n_bits)
