"""A window that slides over channels of 1-D, 2-D or 3-D bits, and the features it shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.abi.site_tables import GATHER_OFF, GATHER_ON, octets_of
from tmkit.base.limits import require_memory
from tmkit.data.bits import PackedBits, pack_bits

_BITS_AT_A_TIME = 1 << 20


@dataclass(frozen=True)
class Window:
    """A window that slides over one to three axes. In C, ``tmkit_window``.

    A patch shows its window bits (channel slowest, then the offsets in row-major order), and then
    each axis's position bits. Patches are numbered in row-major order of the grid. Every field but
    ``channels`` has an entry for each spatial axis.

    Attributes
    ----------
    channels, shape
        The input's channels, and its length on each axis.
    size, stride, dilation
        The window's cells, its step, and the cells from one offset to the next (None is 1).
    padding
        The zeros before the input. Those after it follow from ``grid``.
    grid, position_bits
        The number of the window's positions, and of the bits that tell them.
    """

    channels: int
    shape: tuple[int, ...]
    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    grid: tuple[int, ...]
    position_bits: tuple[int, ...]
    dilation: tuple[int, ...] | None = None

    @property
    def is_dilated(self) -> bool:
        """If so, it reaches kernels as its `site_table`."""
        return max(self.dilation or (1,)) > 1

    @property
    def n_patches(self) -> int:
        """The patches of one row."""
        return math.prod(self.grid)

    @property
    def n_window_bits(self) -> int:
        """A patch's bits without its position."""
        return self.channels * math.prod(self.size)

    @property
    def n_features(self) -> int:
        """A patch's bits with its position."""
        return self.n_window_bits + sum(self.position_bits)

    def thresholds(self, axis: int) -> NDArray[np.int64]:
        """The grid index from which each position bit of an axis is on."""
        n_bits = self.position_bits[axis]
        return np.arange(1, n_bits + 1) * (self.grid[axis] - 1) // (n_bits + 1) + 1

    @cached_property
    def _offsets(self) -> NDArray[np.int64]:
        """The channel and the spatial offsets of each window bit."""
        offsets = np.indices((self.channels, *self.size)).reshape(len(self.size) + 1, -1)
        offsets[1:] *= np.array(self.dilation or (1,))[:, None]
        return offsets

    def patches(
        self, bits: PackedBits, rows: NDArray[np.int64], patches: NDArray[np.int64]
    ) -> PackedBits:
        """The features of patch ``patches[i]`` of the input in row ``rows[i]``."""
        words = np.empty((len(rows), -(-self.n_features // 64)), np.uint64)
        step = max(1, _BITS_AT_A_TIME // self.n_features)
        octets, row_of = octets_of(bits, rows)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            index, inside, positions = self._cells(patches[part])
            window = (octets[row_of[part, None], index >> 3] >> (index & 7) & inside) != 0
            words[part] = pack_bits(np.concatenate([window, *positions], axis=1)).words
        return PackedBits(words, self.n_features)

    @cached_property
    def site_table(self) -> NDArray[np.int32]:
        """The same patches as the table of a `GatherGeometry`."""
        require_memory(
            32 * self.n_patches * self.n_features, "A dilated window", "Raise the stride."
        )
        index, inside, positions = self._cells(np.arange(self.n_patches))
        constants = [np.where(bits, GATHER_ON, GATHER_OFF) for bits in positions]
        return np.hstack([np.where(inside, index, GATHER_OFF), *constants]).astype(np.int32)

    def _cells(self, patches: NDArray[np.int64]) -> tuple[Any, Any, list[Any]]:
        """Where the window bits lie, which of them are inside the input, and the position bits."""
        index: Any = self._offsets[0]
        inside: Any = True
        positions = []
        for axis, cells in enumerate(self.grid):
            # Not np.unravel_index, which NumPy 2.4 gets wrong on a column of over 8192 entries.
            cell = patches[:, None] // math.prod(self.grid[axis + 1 :]) % cells
            at = cell * self.stride[axis] - self.padding[axis] + self._offsets[axis + 1]
            inside = inside & (at >= 0) & (at < self.shape[axis])
            index = index * self.shape[axis] + at
            positions.append(cell >= self.thresholds(axis))
        return index * inside, inside, positions
