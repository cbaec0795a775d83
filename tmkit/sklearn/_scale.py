"""What a regression's votes stand for. It learns on one scale and predicts on another.

The chance of feedback is the squared error, so learning settles where the cubed errors are least.
That lies above the mean of a target with a long upper tail, and can be twice as high. A correction
moves the two ends of the range, and keeps the clauses as they are.
"""

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.optimize import lsq_linear

from tmkit import Machine
from tmkit.core import model_of, rebuilt
from tmkit.sklearn._targets import Array

# What is added to the lowest and the highest prediction, as shares of the range.
Correction = tuple[float, float]

_DIGITS = 4  # rounding keeps the last bits of a BLAS out of the model


class Scale(BaseModel):
    """Votes from 0 to T stand for values from `low` to `high`."""

    model_config = ConfigDict(strict=True, frozen=True)

    low: float
    high: float
    T: float

    @classmethod
    def of(cls, machine: Machine) -> "Scale":
        output = machine.config["output"]
        return cls(low=output["y_range"][0], high=output["y_range"][1], T=output["T"])


def usual_range(values: Array) -> tuple[float, float]:
    """The range without far outliers, beside which other errors would be too small to teach."""
    ordered = np.sort(values, axis=None)
    low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
    if reach := 2 * (high - low):
        ordered = ordered[(low - reach <= ordered) & (ordered <= high + reach)]
    return float(ordered[0]), float(ordered[-1])


def corrected(machine: Machine, correction: Correction | None) -> Scale:
    """The scale to predict with. No prediction on it leaves the one that `machine` learned with."""
    scale = Scale.of(machine)
    if correction is None or (least := _intercept(machine)) >= 1:
        return scale
    span = scale.high - scale.low
    lowest = scale.low + span * max(0, least + correction[0])
    high = scale.high + span * min(0, correction[1])
    low = lowest - (high - lowest) * least / (1 - least)
    return Scale(low=low, high=high, T=scale.T) if low < high else scale


def best_correction(
    machine: Machine, bits: object, targets: Array, weights: Array | None
) -> Correction | None:
    """The correction with the least squared error on these rows, if their votes tell of one."""
    scale, least = Scale.of(machine), _intercept(machine)
    span = scale.high - scale.low
    predicted = (machine.predict(bits).reshape(len(targets), -1) - scale.low) / span
    counted = predicted if weights is None else predicted[weights > 0]
    if counted.min() == counted.max():
        return None
    shares = (predicted - least) / (1 - least)
    wanted = ((targets.reshape(shares.shape) - scale.low) / span).clip(0, 1)
    root = 1.0 if weights is None else np.sqrt(weights / weights.max())[:, None]
    columns = np.column_stack([((1 - shares) * root).ravel(), (shares * root).ravel()])
    low, high = lsq_linear(columns, (wanted * root).ravel(), (0, 1), method="bvls").x
    to_low, to_high = float(low - least), float(high - 1)
    return (round(to_low, _DIGITS), round(to_high, _DIGITS)) if low < high else None


def _intercept(machine: Machine) -> float:
    """The votes of the empty clauses, which every row gets, as a share of T."""
    model = model_of(machine)
    empty = (model.clauses().sizes == 0).astype(np.int32)
    return int(model.layers.output.votes(empty[None])[0, 0]) / Scale.of(machine).T


def can_move(machine: Machine) -> bool:
    """Whether its output has the options that `rescaled` sets."""
    return set(machine.config["output"]) >= {"T", "y_range", "empty_clauses_vote"}


def rescaled(machine: Machine, scale: Scale) -> Machine:
    """The same clauses on another scale. `y_range` is fixed, so that takes a new machine.

    Its empty clauses vote, also if the old scale had taken their votes into its low end.
    """
    if scale == Scale.of(machine) and machine.config["output"]["empty_clauses_vote"]:
        return machine
    options = {"T": scale.T, "y_range": [scale.low, scale.high], "empty_clauses_vote": True}
    return rebuilt(machine, options, machine.state_dict())
