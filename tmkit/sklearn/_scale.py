"""What a regression's votes stand for. It learns on one scale and predicts on another.

The chance of feedback is the squared error, so learning settles where the cubed errors are least.
That lies above the mean of a target with a long upper tail, and can be twice as high. A correction
moves the two ends of the range, and keeps the clauses as they are.
"""

import math
import warnings

import numpy as np
from scipy.optimize import lsq_linear

from tmkit import Machine
from tmkit.base.types import Array
from tmkit.base.wording import counted
from tmkit.core import model_of, rebuilt
from tmkit.descriptions.readout import Range, as_y_range
from tmkit.predicting._storage import Scale

# What is added to the lowest and the highest prediction, as shares of the range: two numbers for
# one target after another.
Correction = list[float]

_STRAYS = 4  # so few targets at an end of the range may be slips
_DIGITS = 4  # rounding keeps the last bits of a BLAS out of the model


def real_range(values: Array, known: Array, where: str) -> Range:
    """A refit's, which spans `known`. Far values are real, unless they are too few to learn."""
    low, high = usual_range(np.append(values, known), _STRAYS)
    low, high = min(low, float(known[0])), max(high, float(known[1]))
    if len(strays := values[(values < low) | (values > high)]):
        warnings.warn(
            f"{counted(len(strays), 'target')}{where} far from all others, such as {strays[0]:g}, "
            f"will count as the nearer of {low:g} and {high:g}. If that is wrong, pass y_range.",
            stacklevel=2,
        )
    return low, high


def usual_range(values: Array, most_outliers: float = math.inf) -> Range:
    """The range without far outliers, beside which other errors would be too small to teach."""
    ordered = np.sort(values[~np.isnan(values)], axis=None)
    outer = int(min(len(ordered) // 100, most_outliers))
    low, high = float(ordered[outer]), float(ordered[-1 - outer])  # which overflow quietly
    if reach := 2 * (high - low):
        ordered = ordered[(low - reach <= ordered) & (ordered <= high + reach)]
    return float(ordered[0]), float(ordered[-1])


def corrected(machine: Machine, correction: Correction | None) -> Scale:
    """The scale to predict with. No prediction on it leaves the one that `machine` learned with."""
    scale = Scale.of(machine)
    if correction is None:
        return scale
    moves = np.reshape(correction, (-1, 2)).tolist()
    return Scale.spanning(list(map(_moved, scale.ranges, moves, _intercepts(machine))), scale.T)


def _moved(ends: Range, move: list[float], least: float) -> Range:
    if least >= 1:
        return ends
    span = ends[1] - ends[0]
    lowest = ends[0] + span * max(0, least + move[0])
    high = ends[1] + span * min(0, move[1])
    low = lowest - (high - lowest) * least / (1 - least)
    return (low, high) if low < high else ends


def best_correction(
    machine: Machine, bits: object, targets: Array, weights: Array | None
) -> Correction | None:
    """The correction with the least squared error on these rows, if their votes tell of one."""
    ranges, moves = Scale.of(machine).ranges, []
    predicted = machine.predict(bits).reshape(len(targets), -1, len(ranges))  # maps have pixels
    targets = targets.reshape(predicted.shape)
    weights = np.ones(len(targets)) if weights is None else weights / weights.max()
    for k, ((low, high), least) in enumerate(zip(ranges, _intercepts(machine), strict=True)):
        known = ~np.isnan(targets[..., k])
        said, wanted = ((each[..., k][known] - low) / (high - low) for each in (predicted, targets))
        moves.append(_best_move(said, wanted.clip(0, 1), weights[known.nonzero()[0]], least))
    return [end for move in moves for end in move or (0.0, 0.0)] if any(moves) else None


def _best_move(predicted: Array, wanted: Array, weights: Array, least: float) -> Range | None:
    """For one target. Its values are shares of its range."""
    said = predicted[weights > 0]
    if not len(said) or said.min() == said.max():
        return None
    shares, root = (predicted - least) / (1 - least), np.sqrt(weights)
    columns = np.column_stack([(1 - shares) * root, shares * root])
    low, high = lsq_linear(columns, wanted * root, (0, 1), method="bvls").x
    to_low, to_high = float(low - least), float(high - 1)
    return (round(to_low, _DIGITS), round(to_high, _DIGITS)) if low < high else None


def _intercepts(machine: Machine) -> list[float]:
    """By target: the votes of the empty clauses, which every row gets, as a share of T."""
    model, margin = model_of(machine), Scale.of(machine).T
    empty = (model.clauses().sizes == 0).astype(np.int32)
    return [int(votes) / margin for votes in model.layers.output.votes(empty[None])[0]]


def can_move(machine: Machine) -> bool:
    """Whether its output has the options that `rescaled` sets."""
    return set(machine.config["output"]) >= {"T", "y_range", "empty_clauses_vote"}


def rescaled(machine: Machine, scale: Scale) -> Machine:
    """The same clauses on another scale. `y_range` is fixed, so that takes a new machine.

    Its empty clauses vote, also if the old scale had taken their votes into its low end.
    """
    if scale == Scale.of(machine) and machine.config["output"]["empty_clauses_vote"]:
        return machine
    options = {"T": scale.T, "y_range": as_y_range(scale.ranges), "empty_clauses_vote": True}
    return rebuilt(machine, options, machine.state_dict())
