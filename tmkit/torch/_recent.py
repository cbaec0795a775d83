"""The rows that a regression has learned last, on which it calibrates its predictions."""

from collections import deque
from typing import Any

import numpy as np

from tmkit.plugin import Array, PackedBits, pack_bits

_FEWEST_ROWS = 100  # a line through fewer can be further off than the bias that it removes
_MOST_ROWS = 4096
_MOST_BITS = 1 << 26  # they are unpacked to a byte each


class RecentRows:
    """The latest ones, and no sample of all, so that they follow targets that drift."""

    def __init__(self, earlier_rows: int = 0) -> None:
        """A calibration on `earlier_rows` gives way only to as many new ones, or to a full set."""
        self._enough = max(_FEWEST_ROWS, earlier_rows)
        self._batches: deque[tuple[PackedBits, Array]] = deque()
        self._count = 0
        self.is_used = False  # since the last rows were added

    def add(self, rows: Any, targets: Array) -> None:
        bits = pack_bits(rows)
        most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_BITS // bits.n_bits))
        self._enough = min(self._enough, most)
        if len(targets) > most:  # one large batch may be sorted
            chosen = np.linspace(0, len(targets) - 1, most).astype(np.int64)
            bits, targets = bits.take(chosen), targets[chosen]
        self._batches.append((bits, targets.astype(np.float64)))
        self._count += len(targets)
        while self._count - len(self._batches[0][1]) >= most:
            self._count -= len(self._batches.popleft()[1])
        self.is_used = False

    @property
    def are_enough(self) -> bool:
        return self._count >= self._enough

    def joined(self) -> tuple[Array, Array]:
        bits, targets = zip(*self._batches, strict=True)
        words = np.concatenate([each.words for each in bits])
        return PackedBits(words, bits[0].n_bits).unpack(), np.concatenate(targets)
