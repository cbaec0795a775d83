"""From real weights to whole points, in a `ClauseModel`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.base.limits import MAX_WEIGHT
from tmkit.base.types import Array, Task
from tmkit.core import ClauseModel
from tmkit.descriptions.clauses import ClauseForm, Clauses
from tmkit.descriptions.readout import Readout
from tmkit.refit.losses import Loss

_ROUNDING_LOSS = 3e-4  # for each row, in log loss; a regression loses about as much R²
_COARSEST = 0.2  # of a score
_FINEST = 1e-8  # of a regression's range, whose points must fit in 32 bits
_DENSE_CELLS = 1 << 24  # clauses by literals; past that, lists of literals match faster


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


def as_clause_model(
    machine: ClauseModel, clauses: Clauses, points: Array, bias: Array, readout: Readout
) -> ClauseModel:
    """With the machine's input, labels and names. `points` is (outputs, clauses)."""
    config = machine.config
    as_lists = machine.layout.is_row and 2 * len(clauses) * clauses.n_features > _DENSE_CELLS
    if as_lists:
        bank = {
            "type": "sparse",
            "n_clauses": len(clauses),
            "max_clause_size": max(1, int(clauses.sizes.max())),
            "negated_literals": bool((clauses.literals >= clauses.n_features).any()),
        }
        config = config | {"bank": bank}
    if nodes := machine.layout.nodes:
        every_bit = {"n_features": nodes.n_own + nodes.n_unread, "n_unread": 0}
        config = config | {"input": config["input"] | every_bit}
    return replace(
        machine,
        clauses=clauses,
        weights=points.clip(-MAX_WEIGHT, MAX_WEIGHT).astype(np.int32),
        shared=True,
        bias=bias.clip(-MAX_WEIGHT, MAX_WEIGHT).astype(np.int64),
        form=ClauseForm(),
        readout=readout,
        config=config,
        matched_by_bank=as_lists,
        input_state={} if nodes else machine.input_state,  # codes are by clause
    )
