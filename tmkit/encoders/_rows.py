"""Writes encoded rows at eight bits to a byte."""

import numpy as np
from numpy.typing import NDArray

from tmkit.plugin import require_memory

_PLANES_AT_A_TIME = 256


def blank_words(n_rows: int, n_bits: int) -> NDArray[np.uint64]:
    n_words = -(-n_bits // 64)
    require_memory(8 * n_rows * n_words, "Encoding X", "Use fewer bits, or fewer rows at a time.")
    return np.zeros((n_rows, n_words), np.uint64)


class PlaneWriter:
    """Hands out planes, which hold one bit of every row, and packs them in order into `words`.

    In a plane, comparing a column with a threshold writes one contiguous run.
    """

    def __init__(self, words: NDArray[np.uint64], most_at_once: int) -> None:
        self._octets = words.view(np.uint8)
        shape = max(_PLANES_AT_A_TIME, most_at_once + 8), len(words)
        self._planes = np.zeros([size + -size % 8 for size in shape], np.bool_)
        self._first_octet = self._used = 0

    def take(self, count: int) -> NDArray[np.bool_]:
        """The next `count` planes, all False. They can be written until the next call."""
        if self._used + count > len(self._planes):
            self.flush()
        self._used += count
        return self._planes[self._used - count : self._used, : len(self._octets)]

    def flush(self) -> None:
        # Packs before it transposes, and eight rows at once: np.packbits is slow across rows.
        eights = self._planes[: self._used + -self._used % 8].view(np.uint64)
        packed = eights[::8].copy()
        for bit in range(1, 8):
            packed |= eights[bit::8] << np.uint64(bit)
        octets = self._octets[:, self._first_octet : self._first_octet + len(packed)]
        octets |= packed.view(np.uint8)[:, : len(octets)].T
        eights[:] = 0
        # The next planes go on in the octet where these ended.
        self._first_octet += self._used // 8
        self._used %= 8
