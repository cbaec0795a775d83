"""Keyed random draws, scheme 1. :doc:`/internals/learning-rules` is the specification.

A draw is a pure function of a path of integers, so no generator state exists to be shared,
saved or ordered between threads. Paths give 64-bit *keys*. Where one key must yield thousands
of draws (one per clause or literal), `words` stretches it with a single multiplication each.
"""

from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmkit.base.fixed_point import CHANCE_BITS

DRAW_SCHEME = 1

Keys = NDArray[np.uint64]


class Purpose(IntEnum):
    """The first step of every path. Plugins pick their own numbers from 2**16 upwards."""

    INITIAL_STATE = 1
    INITIAL_WEIGHT = 2
    SHUFFLE = 3
    TAKE_PART = 4
    NEGATIVE = 5
    SELECT = 6
    MOVE = 7
    SITE = 8
    REPAIR = 9
    DROP_CLAUSE = 10
    DROP_LITERAL = 11
    SHUFFLE_STEP = 12
    MESSAGE_CODE = 13
    SYMBOL_CODE = 14
    SAMPLE_LITERAL = 15
    REFIT_ROW = 16
    AUGMENT = 17


def derive(key: ArrayLike, *path: ArrayLike) -> Keys:
    """Follow ``path`` from ``key``. Here and below, arguments broadcast against each other."""
    z: NDArray[Any] = np.asarray(key, np.uint64)
    with np.errstate(over="ignore"):
        for step in path:
            z = z + (np.asarray(step).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
            z = z ^ z >> 31
    return np.asarray(z)


def stream(seed: int, purpose: int, *path: ArrayLike) -> Keys:
    """The keys of one purpose. The seed is a step, so that related seeds are not related keys."""
    return derive(_root(int(seed), int(purpose)), *path)


@lru_cache(256)
def _root(seed: int, purpose: int) -> np.uint64:
    return np.uint64(derive(0, np.uint64(seed), purpose))


def salt(index: ArrayLike) -> NDArray[np.uint32]:
    """A fixed, random-looking, one-to-one code of ``index``, which kernels can tabulate.

    The low half stays as it is: two salts that agreed there would give related words.
    """
    i = np.asarray(index).astype(np.uint32)
    with np.errstate(over="ignore"):
        h = ((i & 0xFFFF) + 1) * np.uint32(0x9E3779B1)
        h = (h ^ h >> 15) * np.uint32(0x85EBCA6B)
        h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
    return np.asarray(i ^ h & np.uint32(0xFFFF0000))


def words(key: ArrayLike, index: ArrayLike) -> NDArray[np.uint32]:
    """The 32-bit word of ``key`` at ``index``. Different indices never give the same word."""
    keys = np.asarray(key, np.uint64)
    with np.errstate(over="ignore"):
        product = (salt(index) ^ keys.astype(np.uint32)) * ((keys >> 32).astype(np.uint32) | 1)
    return np.asarray(product ^ product >> 16)


def happens(key: ArrayLike, index: ArrayLike, chance: ArrayLike) -> NDArray[np.bool_]:
    """True with the fixed-point probability ``chance``."""
    return np.asarray(words(key, index) >> 32 - CHANCE_BITS < np.asarray(chance))


def literal_hits(key: ArrayLike, literal: ArrayLike, chance: ArrayLike) -> NDArray[np.bool_]:
    """Like `happens`, but from one byte per literal, so a word serves four.

    A byte resolves only 1/256. The key's top bits round the threshold up or down, which makes
    the mean over events exact.
    """
    spare_bits = CHANCE_BITS - 8
    keys, literals = np.asarray(key, np.uint64), np.asarray(literal).astype(np.uint32)
    threshold = (np.asarray(chance) + (keys >> 64 - spare_bits).astype(np.int64)) >> spare_bits
    return np.asarray((words(keys, literals >> 2) >> 8 * (literals & 3) & 0xFF) < threshold)


def below(key: ArrayLike, bound: ArrayLike) -> NDArray[np.int64]:
    """A uniform integer from 0 to ``bound`` - 1."""
    return np.asarray((np.asarray(key, np.uint64) >> 1).astype(np.int64) % np.asarray(bound))


def permutation(key: ArrayLike, n: int) -> NDArray[np.int64]:
    """A uniform ordering of 0 ... n - 1."""
    # With the index in the low bits there are no ties, and a plain sort beats an argsort.
    index = np.arange(n, dtype=np.uint64)
    low = np.uint64((1 << n.bit_length()) - 1)
    return np.asarray(np.sort(derive(key, index) & ~low | index) & low, np.int64)
