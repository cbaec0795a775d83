"""Gives a weight to each rule whose evidence is worth its price.

This is a lasso, solved by Newton steps on a few rules at a time. A rule's price is so many standard
errors of its own evidence. Rows that the machine has not seen say how many.
"""

import math
from dataclasses import dataclass

import numpy as np

from tmkit.base.types import Array, Flags, Integers
from tmkit.refit import _kernels
from tmkit.refit.candidates import Candidates, Measures, Quadratic
from tmkit.refit.features import MAY_FALL, MAY_RISE
from tmkit.refit.losses import Loss, Softmax, log
from tmkit.refit.planes import RowValues

RIDGE = 0.3
# Prices start high, so that the strong rules take their share before the weak ones are judged.
_MARKUPS = (5.6, 4.0, 2.8, 2.4, 2.0, 1.7, 1.4, 1.2, 1.0, 0.85, 0.7, 0.6, 0.5)
_USUAL_MARKUP, _LOWEST_LEVEL = 1.2, 0.35  # where no rows are held out
_PAST_THE_BEST = 1.3  # how much lower prices must get, before a worse loss ends the search
_AS_GOOD, _CLEAR = 0.3, 3.0  # standard errors of the held-out loss
_FOR_HALF_THE_RULES = 0.0125  # the share of that loss which may be given up, to fit on a page
_A_PAGE, _FAR_TOO_MANY = 80, 1000  # rules
_ROUNDS_AT_THE_END = 3
_ERRORS_SQUARED = 0.55  # the price of a rule of one condition; each further one adds as much
_FLAT_PRICE = 0.5  # which a rule of a few rows cannot pay
_DISCOUNT = 0.03  # for each standard error of a weight, so that strong rules are not shrunk
_ALONE, _SHARED = 1.5, 0.7  # on the price, by whether another class has the rule already
_MOST_DISCOUNT = 1.4  # or two huge weights that nearly cancel would come cheap
_ENOUGH_ROWS = 100  # fewer can prove little, and get lower prices rather than no rules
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


@dataclass(frozen=True)
class _Stop:
    """On the way from high prices to low ones."""

    markup: float
    sharing: bool  # classes pay less for a rule that another has
    weights: list[Weights]
    bias: Array
    costs: Array  # the loss on each row that is held out

    @property
    def n_rules(self) -> int:
        return len(np.unique(np.concatenate([each.chosen for each in self.weights])))

    def is_worse(self, other: "_Stop", n_errors: float) -> bool:
        more = self.costs - other.costs
        return bool(more.sum() > n_errors * math.sqrt((more * more).sum()))


def select(pool: Candidates, loss: Loss, unseen: Flags) -> list[Weights]:
    """Adds the weights to the scores. `unseen` rows had no part in making the candidates."""
    if not len(pool):
        return [Weights.none() for _ in range(loss.n_outputs)]
    search = _Search(pool, loss, unseen)
    stops = search.path(sharing=False)
    best = _best(stops) if unseen.any() else stops[-1]
    if unseen.any() and isinstance(loss, Softmax) and _A_PAGE < best.n_rules < _FAR_TOO_MANY:
        best = _best(stops + search.path(sharing=True))
    for output, weights in enumerate(found := best.weights):
        loss.add(output, pool.scores(weights.chosen, weights.values))
        loss.move_bias(output, best.bias[output] - loss.bias[output])
    for _ in range(_ROUNDS_AT_THE_END):
        found = search.after_round(loss, found, best.markup, best.sharing)
    return found


def _least_loss(stops: list[_Stop]) -> _Stop:
    return min(stops, key=lambda stop: float(stop.costs.sum()))


def _best(stops: list[_Stop]) -> _Stop:
    """The fewest rules that are as good as any, or else a page of them that is nearly so."""
    least = _least_loss(stops)
    best = min((s for s in stops if not s.is_worse(least, _AS_GOOD)), key=lambda s: s.n_rules)
    if best.n_rules <= _A_PAGE:
        return best

    def is_worth_it(short: _Stop) -> bool:
        doublings = float(log(np.array(least.n_rules / max(1, short.n_rules)))) / 0.693
        cheap = short.costs.sum() <= (1 + _FOR_HALF_THE_RULES * doublings) * least.costs.sum()
        return bool(cheap) and not short.is_worse(least, _CLEAR)

    return _least_loss([s for s in stops if s.n_rules <= _A_PAGE and is_worth_it(s)] or [best])


class _Search:
    def __init__(self, pool: Candidates, loss: Loss, unseen: Flags) -> None:
        self._pool, self._loss, self._unseen = pool, loss, unseen
        self._considered = [_considered(pool, loss, output) for output in range(loss.n_outputs)]

    def path(self, sharing: bool) -> list[_Stop]:
        loss, unseen = self._loss.twin(~self._unseen), self._unseen
        found, stops = [Weights.none() for _ in range(loss.n_outputs)], list[_Stop]()
        for markup in _MARKUPS if unseen.any() else [m for m in _MARKUPS if m >= _USUAL_MARKUP]:
            found = self.after_round(loss, found, markup, sharing)
            costs = loss.costs(unseen) * self._loss.weights[unseen]
            stops.append(_Stop(markup, sharing, found, loss.bias.copy(), costs))
            least = _least_loss(stops)
            if markup < least.markup / _PAST_THE_BEST and stops[-1].is_worse(least, 1):
                break
        return stops

    def after_round(
        self, loss: Loss, old: list[Weights], markup: float, sharing: bool
    ) -> list[Weights]:
        users = np.bincount(
            np.concatenate([each.chosen for each in old]), minlength=len(self._pool)
        )
        lowest = 0.0 if self._unseen.any() else _LOWEST_LEVEL
        markup, new = markup * price_level(loss, lowest), []
        for output, weights in enumerate(old):
            users[weights.chosen] -= 1
            markups = markup * (
                np.where(users, _SHARED, _ALONE) if sharing else np.ones(len(users))
            )
            near = Quadratic(self._pool, loss, output)
            weights = _with_promising(near, weights, self._considered[output], markups)
            new.append(improved(near, weights, markups[weights.chosen]))
            users[new[-1].chosen] += 1
        return new


def price_level(loss: Loss, lowest: float = 0.0) -> float:
    """Where the rules explain nearly everything, what is left is no longer mostly noise."""
    few_rows = min(1.0, math.sqrt(float(loss.weights.sum()) / _ENOUGH_ROWS))
    return few_rows * max(lowest, math.sqrt(math.sqrt(loss.unexplained())))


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


def _prices(near: Quadratic, chosen: Integers, measures: Measures, markup: Array | float) -> Array:
    errors = np.sqrt(np.maximum(measures.curves, 0) * _ERRORS_SQUARED * near.pool.sizes[chosen])
    return np.asarray(markup * math.sqrt(near.noise) * (errors + _FLAT_PRICE))


def _with_promising(near: Quadratic, old: Weights, among: Integers, markups: Array) -> Weights:
    among = np.setdiff1d(among, old.chosen, assume_unique=True)
    measures = near.measure(among)
    surplus = np.abs(measures.slopes) - _prices(near, among, measures, markups[among])
    promise = surplus / np.sqrt(np.maximum(measures.curves, 0) + RIDGE)
    promise[~near.pool.permits(among, measures.slopes)] = 0
    best = np.argsort(-promise, kind="stable")[: min(_MOST_NEW, _FEWEST_NEW + len(old.chosen) // 2)]
    new = np.sort(among[best[promise[best] > 0]])
    return Weights(np.append(old.chosen, new), np.append(old.values, np.zeros(len(new))))


def improved(near: Quadratic, old: Weights, markup: Array | float) -> Weights:
    """One Newton step. Rules whose weight becomes 0 are left out."""
    if not len(old.chosen):
        return old
    measures, signs = near.measure(old.chosen), near.pool.signs[old.chosen]
    strength = np.abs(old.values) * np.sqrt(np.maximum(measures.curves, 0) / near.noise)
    prices = _prices(near, old.chosen, measures, markup) / np.minimum(
        1 + _DISCOUNT * strength, _MOST_DISCOUNT
    )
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
