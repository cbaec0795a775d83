"""Gives a weight to each rule whose evidence is worth its price.

This is a lasso, solved by Newton steps on a few rules at a time. A rule's price is so many standard
errors of its own evidence, and so needs no held-out rows. docs/refit.md gives the reasons.
"""

import math
from dataclasses import dataclass

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.refit import _kernels
from tmkit.refit.candidates import Candidates, Measures, Quadratic
from tmkit.refit.features import MAY_FALL, MAY_RISE
from tmkit.refit.losses import Loss
from tmkit.refit.planes import RowValues

RIDGE = 0.2
# Prices start high, so that the strong rules take their share before the weak ones are judged.
_MARKUPS = (4.0, 3.0, 2.2, 1.7, 1.3, 1.0, 1.0, 1.0)
_LAST_ROUNDS = 2  # in which no rule comes in
_ERRORS_SQUARED = 0.55  # the price of a rule of one condition; each further one adds as much
_FLAT_PRICE = 0.7  # which a rule of a few rows cannot pay
_DISCOUNT = 0.08  # for each standard error of a weight, so that strong rules are not shrunk
_ENOUGH_ROWS = 200  # fewer can prove little, and get lower prices rather than no rules
_FEWEST_NEW, _MOST_NEW = 60, 300  # in a round
_MANY_OUTPUTS = 32


@dataclass
class Weights:
    """Of one output."""

    chosen: Integers  # among the candidates
    values: Array

    @classmethod
    def none(cls) -> "Weights":
        return cls(np.empty(0, np.int64), np.empty(0))


def select(pool: Candidates, loss: Loss) -> list[Weights]:
    found = [Weights.none() for _ in range(loss.n_outputs)]
    if not len(pool):
        return found
    considered = [_considered(pool, loss, output) for output in range(loss.n_outputs)]
    for number, markup in enumerate(_MARKUPS + (1.0,) * _LAST_ROUNDS):
        markup *= price_level(loss)
        for output, weights in enumerate(found):
            near = Quadratic(pool, loss, output)
            if number < len(_MARKUPS):
                weights = _with_promising(near, weights, considered[output], markup)
            found[output] = improved(near, weights, markup)
    return found


def price_level(loss: Loss) -> float:
    """Where the rules explain nearly everything, what is left is no longer mostly noise."""
    few_rows = min(1.0, math.sqrt(float(loss.weights.sum()) / _ENOUGH_ROWS))
    return few_rows * math.sqrt(math.sqrt(loss.unexplained()))


def _considered(pool: Candidates, loss: Loss, output: int) -> Integers:
    """Among very many outputs, each looks only at the rules that lean its way most."""
    everything = np.arange(len(pool))
    if loss.n_outputs <= _MANY_OUTPUTS:
        return everything
    leaning = RowValues((loss.errors(output)[0] > 0) * 1.0, 1.0, pool.on_rows.every_row)
    hits = leaning.sums(pool.planes, everything, pool.n_fired)
    ranked = np.argsort(-hits * hits / pool.n_fired, kind="stable")
    most = len(pool) * _MANY_OUTPUTS // loss.n_outputs
    return np.union1d(ranked[:most], np.flatnonzero(pool.sizes == 1))


def _prices(near: Quadratic, chosen: Integers, measures: Measures, markup: float) -> Array:
    errors = np.sqrt(np.maximum(measures.curves, 0) * _ERRORS_SQUARED * near.pool.sizes[chosen])
    return np.asarray(markup * math.sqrt(near.noise) * (errors + _FLAT_PRICE))


def _with_promising(near: Quadratic, old: Weights, among: Integers, markup: float) -> Weights:
    among = np.setdiff1d(among, old.chosen, assume_unique=True)
    measures = near.measure(among)
    surplus = np.abs(measures.slopes) - _prices(near, among, measures, markup)
    promise = surplus / np.sqrt(np.maximum(measures.curves, 0) + RIDGE)
    promise[~near.pool.permits(among, measures.slopes)] = 0
    best = np.argsort(-promise, kind="stable")[: min(_MOST_NEW, _FEWEST_NEW + len(old.chosen) // 2)]
    new = np.sort(among[best[promise[best] > 0]])
    return Weights(np.append(old.chosen, new), np.append(old.values, np.zeros(len(new))))


def improved(near: Quadratic, old: Weights, markup: float) -> Weights:
    """One Newton step. Rules whose weight becomes 0 are left out."""
    if not len(old.chosen):
        return old
    measures, signs = near.measure(old.chosen), near.pool.signs[old.chosen]
    strength = np.abs(old.values) * np.sqrt(np.maximum(measures.curves, 0) / near.noise)
    prices = _prices(near, old.chosen, measures, markup) / (1 + _DISCOUNT * strength)
    values, ridge = old.values.copy(), RIDGE * near.noise
    _kernels.descend(
        near.gram(old.chosen, measures),
        measures.slopes.copy(),
        values,
        np.where(signs & MAY_RISE, prices, np.inf),
        np.where(signs & MAY_FALL, prices, np.inf),
        ridge,
        100,
        1e-3 * near.noise,
    )
    penalty = prices * (np.abs(values) - np.abs(old.values))
    penalty += ridge / 2 * (values * values - old.values * old.values)
    share = near.move(old.chosen, measures, values - old.values, float(penalty.sum()))
    if share < 1:
        values = old.values + share * (values - old.values)
    return Weights(old.chosen[values != 0], values[values != 0])
