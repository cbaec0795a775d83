"""Packed bits that stand for an array, which a machine reads without unpacking them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tmkit.data.bits import PackedBits


class PackedRows(PackedBits):
    """Has the shape of the array that it stands for, and gives rows by slice, numbers or mask."""

    def __init__(self, words: NDArray[np.uint64], row_shape: tuple[int, ...]) -> None:
        super().__init__(words, math.prod(row_shape))
        self.shape = (len(words), *row_shape)

    def __getitem__(self, rows: Any) -> "PackedRows":
        if isinstance(rows, tuple) or (words := self.words[rows]).ndim != 2:
            raise IndexError("Packed rows take a slice, a list of rows or a mask.")
        return PackedRows(np.ascontiguousarray(words), self.shape[1:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.unpack().view(np.uint8).reshape(self.shape), dtype)

    def __repr__(self) -> str:
        return f"<packed bits of shape {self.shape}>"
