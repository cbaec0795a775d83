"""Packs a large array on several threads, which on one would hold up a short fit."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from tmkit.plugin import DataError, PackedBits, pack_bits, require_memory
from tmkit_cpu import _kernels

PIECE_BYTES = 1 << 22  # whose words are still in cache when they are copied
_PIECES_WORTH_A_THREAD = 16  # on busy cores, starting one may take a time slice


def pack_on_threads(x: Any, requested: int) -> PackedBits | None:
    """None if one thread will do, or if `x` has a bad value, which `pack_bits` then names."""
    if type(x) is not np.ndarray or x.nbytes < 2 * PIECE_BYTES:
        return None
    if x.ndim < 2 or x.dtype.kind not in "biuf" or not x.flags.c_contiguous:
        return None
    step = max(1, PIECE_BYTES // x[0].nbytes)
    starts = range(0, len(x), step)
    threads = _kernels.threads_for(
        requested, len(starts), x.nbytes, _PIECES_WORTH_A_THREAD * PIECE_BYTES
    )
    if threads == 1:
        return None
    # Neighbours share a page of words, which two threads would both clear if they came together.
    left = [start for phase in range(4) for start in starts[phase::4]]
    n_bits = x[0].size
    n_words = -(-n_bits // 64)
    require_memory(len(x) * n_words * 8, "Packing x", "Pass fewer rows at a time.")
    words = np.empty((len(x), n_words), np.uint64)

    def pack_pieces() -> None:
        try:
            while True:
                try:
                    start = left.pop()
                except IndexError:
                    return
                words[start : start + step] = pack_bits(x[start : start + step]).words
        finally:
            left.clear()  # so that an error or Ctrl-C stops the others too

    with suppress(DataError, RuntimeError):  # the latter if there are no threads to be had
        with ThreadPoolExecutor(threads - 1) as pool:
            helpers = [pool.submit(pack_pieces) for _ in range(threads - 1)]
            pack_pieces()
        for helper in helpers:
            helper.result()
        return PackedBits(words, n_bits)
    return None
