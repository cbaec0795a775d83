"""From real weights to whole points."""

import math
from typing import Any

import numpy as np

from tmkit.base.types import Array, Task
from tmkit.descriptions.readout import Readout
from tmkit.refit.losses import Loss

_ROUNDING_LOSS = 3e-4  # for each row, in log loss; a regression loses about as much R²
_COARSEST = 0.2  # of a score
_FINEST = 1e-8  # of a regression's range, whose points must fit in 32 bits


def largest_steps(loss: Loss, rules_per_row: Array) -> Array:
    """By output, in the target's unit: the largest point that costs next to nothing to round to."""
    cost = sum(
        float((loss.slopes(k)[1] * (rules_per_row[k] + 1)).sum()) / math.sqrt(loss.noise(k))
        for k in range(loss.n_outputs)
    )
    return np.asarray(largest_step(cost, float(loss.weights.sum())) * loss.scales)


def largest_step(cost: float, weight: float) -> float:
    """`cost` sums the curvature times the rules that fire, over rows that have this weight."""
    # An error spread evenly over a step has a twelfth of its square, and costs half the curvature.
    return min(math.sqrt(24 * _ROUNDING_LOSS * weight / max(cost, 1e-100)), _COARSEST)


def _round_below(value: float) -> float:
    """1, 2 or 5 times a power of ten."""
    digits, exponent = f"{value:.6e}".split("e")
    return float(f"{max(d for d in (1, 2, 5) if d <= float(digits))}e{exponent}")


def readout_for(task: Task, steps: Array, ranges: Any) -> Readout:
    if task != "regression":
        margin = 2 / _round_below(float(steps.min()))
        return Readout(task, round(margin, 6), log_odds=True)
    spans = np.diff(np.reshape(ranges, (-1, 2)))[:, 0]
    # The margin is shared, so only the target that needs the most points gets a round step.
    margin = max(
        span / _round_below(max(step, span * _FINEST))
        for span, step in zip(spans, steps, strict=True)
    )
    return Readout("regression", float(margin), clamp=True, y_range=ranges)


def widened(readout: Readout, ranges: Any) -> Readout:
    """For these ranges, with points that are no larger."""
    if readout.task != "regression" or np.array_equal(readout.ranges, np.reshape(ranges, (-1, 2))):
        return readout
    spans = np.diff(np.reshape(ranges, (-1, 2)))[:, 0]
    margin = min(float((spans / readout.vote_values).max()), 1 / _FINEST)
    return Readout("regression", margin, clamp=True, y_range=ranges)


def scale_of(readout: Readout, n_outputs: int) -> tuple[Array, Array]:
    """By output: the score of no points, and what a point adds to it."""
    if readout.task == "regression":
        return readout.ranges[:, 0], readout.vote_values
    return np.zeros(n_outputs), np.full(n_outputs, 2 / readout.margin)
