"""What a refit gives, and how far later rows may correct it."""

import math
from dataclasses import dataclass

import numpy as np

from tmkit.base.types import Array
from tmkit.core import ClauseModel
from tmkit.refit.examples import Examples, lots, mean_of


@dataclass(frozen=True)
class Refit:
    model: ClauseModel
    support: Array  # by clause: the share of the training rows on which it fires
    n_rows: int  # that it has learned from
    mean_weight: float = 1.0  # of those


def standing(examples: Examples, n_rows: int, earlier: Refit | None) -> tuple[float, int, float]:
    """The share of `n_rows` like these in the weight of all rows, and their number and mean."""
    weight, n_all = mean_of(examples.weights), n_rows + (earlier.n_rows if earlier else 0)
    own = weight * (n_rows / n_all)
    past = earlier.mean_weight * (earlier.n_rows / n_all) if earlier else 0.0
    return own / (own + past) if earlier else 1.0, n_all, own + past or weight


def nudges_for(machine: ClauseModel, shape: tuple[int, int], share: float, n_all: int) -> Array:
    """Corrections of under half a point must add up over time, so chance does their rounding."""
    if share >= 0.5:
        return np.zeros(shape)
    places = np.arange(math.prod(shape)) + (n_all << 32) % (1 << 62)
    return (lots(machine.config["seed"], places).reshape(shape) - 0.5) * 0.999
