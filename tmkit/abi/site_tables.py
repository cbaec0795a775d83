"""Sites that a table gathers from the bits of a row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmkit.base.types import Integers
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.data.sparse_bits import SparseBits

GATHER_ON, GATHER_OFF = -1, -2

_BITS_AT_A_TIME = 1 << 20


def octets_of(bits: PackedBits, rows: Integers) -> tuple[NDArray[np.uint8], Integers]:
    """Packed rows as bytes, and where `rows` are among them. Of lists, only those are packed."""
    if isinstance(bits, SparseBits):
        needed, rows = np.unique(rows, return_inverse=True)
        bits = bits.take(needed)
    return bits.words.view(np.uint8), rows


@dataclass(frozen=True, eq=False)
class SiteTable:
    """It cuts out sites as a `Window` does."""

    positions: NDArray[np.int32]  # (sites, features)

    @property
    def n_patches(self) -> int:
        return len(self.positions)

    @property
    def n_features(self) -> int:
        return int(self.positions.shape[1])

    def patches(self, bits: PackedBits, rows: Integers, patches: Integers) -> PackedBits:
        """The features of site `patches[i]` of row `rows[i]`."""
        words = np.empty((len(rows), -(-self.n_features // 64)), np.uint64)
        octets, row_of = octets_of(bits, rows)
        step = _BITS_AT_A_TIME // self.n_features + 1
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            index = self.positions[patches[part]]
            read = octets[row_of[part, None], index.clip(0) >> 3] >> (index & 7) & 1
            words[part] = pack_bits(np.where(index < 0, index == GATHER_ON, read != 0)).words
        return PackedBits(words, self.n_features)
