"""The best few rules: it adds, drops and swaps them, and moves their thresholds."""

import numpy as np

from tmkit.base.limits import require_memory
from tmkit.base.types import Array, Integers
from tmkit.refit.candidates import Candidates, Quadratic
from tmkit.refit.losses import Loss
from tmkit.refit.selection import RIDGE, Weights, improved, price_level

CONDITIONS_PER_RULE = 3  # for each place in the budget
_ROUNDS = 10
_SHORTLIST = 150
_MOST_NEIGHBOURS = 250
_CONDITION_PRICE = 3.0  # in twice the logarithm of the likelihood
_GRAM_CELLS = 1 << 24
_CLEARLY_LESS = 0.97  # times a loss
_MARKUP = 0.3  # few rules need little shrinking


class _Regression:
    """Least squares on a changing choice of rules, for each output, by the sweep operator.

    The last row and column of a table are the target's.
    """

    def __init__(self, tables: Array) -> None:
        self.tables = tables
        self.is_in = np.zeros(tables.shape[1] - 1, np.bool_)

    def toggle(self, rule: int) -> None:
        column, pivot = self.tables[:, rule].copy(), self.tables[:, rule, rule, None].copy()
        self.tables -= column[:, :, None] * (column / pivot)[:, None, :]
        self.tables[:, rule] = self.tables[:, :, rule] = column / np.abs(pivot)
        self.tables[:, rule, rule] = -1 / pivot[:, 0]
        self.is_in[rule] ^= True

    def worth(self) -> Array:
        """What each rule would add, or what would be lost without it."""
        pivots = np.abs(np.diagonal(self.tables, axis1=1, axis2=2)[:, :-1])
        return np.asarray((self.tables[:, -1, :-1] ** 2 / pivots).sum(axis=0))


def within_budget(
    pool: Candidates, loss: Loss, hints: Integers, most: int, only_hints: bool = False
) -> list[Weights]:
    """`hints` are rules that serve well without a budget, and `loss` has no rule's weight yet."""
    parts, features = [pool.rules[number] for number in hints.tolist()], pool.features
    for _ in range(0 if only_hints else CONDITIONS_PER_RULE):
        parts = [part for rule in parts[:2000] for part in features.without_each_condition(rule)]
        pool.add(parts)
    # Swaps usually help. But a rule that is always right leaves no curvature on its rows, so the
    # quadratic takes it for worthless and swaps it away. So a search without swaps competes.
    only, rival = hints if only_hints else None, loss.twin()
    swapped = _spent(pool, loss, only, most, swaps=True)
    added = _spent(pool, rival, only, most, swaps=False)
    if _cost(rival) >= _CLEARLY_LESS * _cost(loss):
        return swapped
    loss.become(rival)
    return added


def _cost(loss: Loss) -> float:
    return float((loss.costs(np.ones(len(loss.weights), np.bool_)) * loss.weights).sum())


def _spent(
    pool: Candidates, loss: Loss, only: Integers | None, most: int, swaps: bool
) -> list[Weights]:
    found, chosen = [Weights.none() for _ in range(loss.n_outputs)], np.empty(0, np.int64)
    n_rounds = _ROUNDS if swaps else _ROUNDS // 2
    for number in range(n_rounds):
        near = [pool.rules[each] for each in chosen.tolist() if swaps and only is None]
        neighbours = pool.add([other for rule in near for other in pool.features.neighbours(rule)])
        among = np.arange(len(pool)) if only is None else only
        # The loss is near a quadratic only for small moves, so the budget is spent in parts.
        room = min(most, -(-most * (number + 1) * 2 // _ROUNDS))
        chosen = _chosen_again(pool, loss, found, chosen, (among, neighbours), room, swaps)
        for output in range(loss.n_outputs):
            found[output] = _on(chosen, found[output], pool, loss, output)
        loss.settle_bias(1)
        for _ in range(3 if number + 1 < n_rounds else 6):
            markup = _MARKUP * price_level(loss)
            for output in range(loss.n_outputs):
                every = _on(chosen, found[output], pool, loss, output)
                found[output] = improved(Quadratic(pool, loss, output), every, markup)
    return found


def _on(chosen: Integers, old: Weights, pool: Candidates, loss: Loss, output: int) -> Weights:
    """The weights of `chosen`, which are sorted. Those of other rules leave the scores."""
    stays, values = np.isin(old.chosen, chosen), np.zeros(len(chosen))
    values[np.searchsorted(chosen, old.chosen[stays])] = old.values[stays]
    if not stays.all():
        loss.add(output, pool.scores(old.chosen[~stays], -old.values[~stays]))
    return Weights(chosen, values)


def _shortlist(nears: list[Quadratic], among: Integers, most: int) -> Integers:
    promise, pool = np.zeros(len(among)), nears[0].pool
    for near in nears:
        found = near.measure(among)
        gains = found.slopes**2 / (np.maximum(found.curves, 0) + RIDGE) / near.noise
        promise += gains * pool.permits(among, found.slopes)
    return among[np.argsort(-promise / np.sqrt(pool.sizes[among]), kind="stable")[:most]]


def _chosen_again(
    pool: Candidates,
    loss: Loss,
    found: list[Weights],
    chosen: Integers,
    sources: tuple[Integers, Integers],
    room: int,
    swaps: bool,
) -> Integers:
    nears = [Quadratic(pool, loss, output) for output in range(loss.n_outputs)]
    width = max(20, int(np.sqrt(_GRAM_CELLS / loss.n_outputs)) // 2)
    limits = min(width, max(_SHORTLIST, room)), min(width, _MOST_NEIGHBOURS)
    lists = [_shortlist(nears, *each) for each in zip(sources, limits, strict=True)]
    rules = np.unique(np.concatenate([chosen, *lists]))
    if not len(rules):
        return rules
    require_memory(
        16 * len(nears) * (len(rules) + 1) ** 2, f"Choosing {room:,} rules", "Lower max_rules."
    )
    tables = np.zeros((len(nears), len(rules) + 1, len(rules) + 1))
    for table, near, weights in zip(tables, nears, found, strict=True):
        measures = near.measure(rules)
        gram = near.gram(rules, measures)
        held = (gram[np.searchsorted(rules, weights.chosen)] * weights.values[:, None]).sum(axis=0)
        table[:-1, :-1] = gram / near.noise + RIDGE * np.eye(len(rules))
        table[-1, :-1] = table[:-1, -1] = (measures.slopes + held) / near.noise
    regression = _Regression(tables)
    for place in np.searchsorted(rules, chosen).tolist():
        regression.toggle(place)
    _search(regression, pool, rules, room, _CONDITION_PRICE * price_level(loss) ** 2, swaps)
    return rules[regression.is_in]


def _search(
    fit: _Regression, pool: Candidates, rules: Integers, room: int, price: float, swaps: bool
) -> None:
    lengths = np.array([pool.features.n_conditions(pool.rules[each]) for each in rules.tolist()])

    def add_best() -> bool:
        # Each place that is still free keeps two conditions, or long rules would take them all.
        free = room - int(fit.is_in.sum())
        spare = CONDITIONS_PER_RULE * room - lengths[fit.is_in].sum() - 2 * (free - 1)
        gains = fit.worth() - price * pool.sizes[rules]
        signs_fit = pool.permits(rules, fit.tables[:, -1, :-1]).any(axis=0)
        gains[fit.is_in | (lengths > spare) | ~signs_fit] = 0
        if free < 1 or gains.max() <= 0:
            return False
        fit.toggle(int(gains.argmax()))
        return True

    while add_best():
        pass
    members = np.flatnonzero(fit.is_in & swaps)
    # The weakest first. Each gives up its place, and may well win it back.
    for place in members[np.argsort(fit.worth()[members], kind="stable")][:40].tolist():
        fit.toggle(place)
        add_best()
