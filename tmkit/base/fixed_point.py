"""The one place where real numbers become integers, because float rounding varies by device."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

CHANCE_BITS = 30
ONE = 1 << CHANCE_BITS  # certainty as a chance, and the margin T as a level
SCALE_BITS = 24  # of multipliers that may exceed 1


def to_chance(probability: ArrayLike) -> NDArray[np.int64]:
    """A probability as the nearest whole number of 1 / ``ONE``.

    Scaling by a power of two is exact, so this rounds once.
    """
    return np.asarray(np.rint(np.asarray(probability, np.float64) * ONE), np.int64)


@dataclass(frozen=True)
class Margin:
    """The margin T, as a ``cap`` and a ``reciprocal`` that scale votes without dividing."""

    cap: int
    reciprocal: int

    @classmethod
    def of(cls, margin: float) -> "Margin":
        """From the number T."""
        return cls(*_cap_and_reciprocal(float(margin)))

    def levels(self, votes: NDArray[np.int64]) -> NDArray[np.int64]:
        """The votes, clipped to ±T, on a scale from ``-ONE`` to ``ONE``."""
        size = np.minimum(np.abs(votes), self.cap) * self.reciprocal >> CHANCE_BITS
        return np.asarray(np.sign(votes) * np.minimum(size, ONE), np.int64)


@lru_cache(64)  # a policy asks at every commit
def _cap_and_reciprocal(margin: float) -> tuple[int, int]:
    # Votes are integers, so every T below 1 saturates exactly as T = 1 does.
    exact = max(Fraction(margin), Fraction(1))
    return math.ceil(exact), math.ceil(ONE * ONE / exact)
