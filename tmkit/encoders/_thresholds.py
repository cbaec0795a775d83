"""Where a thermometer cuts a column."""

import math
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Strategy = Literal["quantile", "target", "uniform", "distinct"]
Floats = NDArray[np.float64]

# How far a quantile may move to reach a rounder number, as a share of a bin's rows.
_SLACK = 0.15


def find_thresholds(values: Floats, n_bits: int, strategy: Strategy) -> list[float]:
    """Strictly rising, and at most `n_bits`. `distinct` means x >= t, and the others x > t."""
    distinct, counts = np.unique(values[np.isfinite(values)] + 0.0, return_counts=True)  # no -0
    if len(distinct) < 2:
        return []
    if strategy == "distinct":
        return _among_distinct(distinct[1:], n_bits)
    if strategy == "uniform":
        return _uniform(float(distinct[0]), float(distinct[-1]), n_bits)
    gaps = _quantile_gaps(counts, n_bits)
    return sorted({roundest(float(distinct[low]), float(distinct[high])) for low, high in gaps})


def _among_distinct(candidates: Floats, n_bits: int) -> list[float]:
    """pyTsetlinMachine's rule. It adds the step again and again, and the rounding shows."""
    if len(candidates) > n_bits:
        steps = np.full(n_bits - 1, len(candidates) / n_bits)
        candidates = candidates[[0, *np.cumsum(steps).astype(np.int64)]]
    return list(map(float, candidates))


def _uniform(low: float, high: float, n_bits: int) -> list[float]:
    # In exact decimals, so that 0 to 1 is cut at 0.3 and not at 0.30000000000000004.
    start, end = Fraction(str(low)), Fraction(str(high))
    cuts = {float(start + (end - start) * i / (n_bits + 1)) for i in range(1, n_bits + 1)}
    return sorted(cuts - {high})


def _quantile_gaps(counts: NDArray[np.int64], n_bits: int) -> list[tuple[int, int]]:
    """For each cut, the places of two distinct values between which it may lie."""
    if len(counts) <= n_bits + 1:
        return [(place, place + 1) for place in range(len(counts) - 1)]
    # A value that fills several bins counts as one, or a column of mostly zeros gets one bit.
    largest = np.sort(counts)[: -n_bits - 1 : -1]
    rest = counts.sum() - np.concatenate([[0], np.cumsum(largest)])
    per_bin = (rest / np.arange(n_bits + 1, 0, -1)).min()
    below_gap = np.cumsum(np.minimum(counts, per_bin))[:-1] / per_bin
    wanted = np.arange(1, n_bits + 1)
    nearest = np.searchsorted((below_gap[:-1] + below_gap[1:]) / 2, wanted)
    first = np.minimum(nearest, np.searchsorted(below_gap, wanted - _SLACK))
    last = np.maximum(nearest + 1, np.searchsorted(below_gap, wanted + _SLACK))
    return sorted(set(zip(first.tolist(), last.tolist(), strict=True)))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`.

    Where it can, it parts the two in the same way when they are stored as float32.
    """
    floor, ceiling = max(_twins(low)), min(_twins(high))
    if floor >= ceiling:
        floor, ceiling = low, high
    if floor <= 0 < ceiling:
        return 0.0
    start, end = Fraction(str(floor)), Fraction(str(ceiling))
    step = Fraction(10) ** math.floor(math.log10(max(abs(floor), abs(ceiling))))
    while (first := math.ceil(start / step)) > (last := math.ceil(end / step) - 1):
        step /= 10
    cut = float((first + last) // 2 * step)
    return cut if cut < high else low


def _twins(value: float) -> tuple[float, ...]:
    """What a value becomes as a float32, and once that has been printed and read back."""
    if abs(value) > 1e38:
        return (value,)
    single = np.float32(value)
    return value, float(single), float(str(single))
