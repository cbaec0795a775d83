"""`draws.permutation` a part at a time, for orders too long to hold."""

from collections.abc import Callable, Iterator

import numpy as np

from tmkit.base.types import Array, Integers

_SORTED_AT_A_TIME = 1 << 21
_DRAWN_AT_A_TIME = 1 << 14  # stays in cache


def permutation_parts(keys_of: Callable[[Array], Array], n: int, size: int) -> Iterator[Integers]:
    """The permutation sorts by keys. Each sweep draws them all again, and keeps the next range."""
    n_sweeps, low = -(-n // _SORTED_AT_A_TIME), (1 << n.bit_length()) - 1
    left = np.empty(0, np.int64)
    for sweep in range(n_sweeps):
        lowest, end = ((number << 64) // n_sweeps & ~low for number in (sweep, sweep + 1))
        kept = [left.view(np.uint64)]
        for first in range(0, n, _DRAWN_AT_A_TIME):
            index = np.arange(first, min(first + _DRAWN_AT_A_TIME, n), dtype=np.uint64)
            keys = keys_of(index)
            inside = np.flatnonzero(keys - np.uint64(lowest) <= np.uint64(end - lowest - 1))
            kept.append(keys[inside] & ~np.uint64(low) | index[inside])
        ranked = np.concatenate(kept)
        del kept
        ranked[len(left) :].sort()
        ranked &= np.uint64(low)
        whole = len(ranked) - len(ranked) % size
        for first in range(0, whole, size):
            yield ranked[first : first + size].astype(np.int64)
        left = ranked[whole:].astype(np.int64)
        del ranked
    if len(left):
        yield left
