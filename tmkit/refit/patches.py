"""The refit of a convolution, whose clauses each say a little and so all get points."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.core import ClauseModel, draws
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.data.packed_rows import PackedRows
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.readout import Readout
from tmkit.fitted.rules import as_clause_model
from tmkit.fitting.epochs import progress_bar
from tmkit.refit.descent import Descent
from tmkit.refit.examples import Examples, capped, lots
from tmkit.refit.losses import exp, log
from tmkit.refit.planes import Planes, Rule, counts, flattened
from tmkit.refit.points import largest_step, readout_for
from tmkit.refit.results import Refit, nudges_for, standing
from tmkit.refit.shares import Shares, fit_shares
from tmkit.refit.solver import rules_of

_ROWS_IN_ALL, _MOST_PASSES = 200_000, 30
_PACES = 1.5, 0.3, 0.05  # first steps; on few or noisy rows, a slower one learns less by heart
_MANY_ROWS = 20_000  # which need only the first pace, and can spare the rows that were kept back
_LEAST_CORRECTION = 0.1  # of a pace, for rows that follow many others
_ROWS_FOR_SUPPORT = 4096
_HEAVIEST = 4  # times a usual row's weight
_OUTPUTS_AT_A_TIME, _FEWEST_ROWS_AT_A_TIME = 1 << 24, 1024
_CURVATURE = 0.5  # of the loss on a row that is in doubt
_THINNING = 3  # on the way to `max_rules`, one rule in so many stays for the next round


@dataclass(frozen=True)
class Passes:
    """What the refit of images goes through."""

    changed: Callable[[int], PackedBits] | None = None  # the rows as augmented, by a number from 1
    at_least: int = 1
    progress: bool | None = False


@dataclass(frozen=True)
class _Weighed:
    rules: list[Rule]
    weights: Array  # (classes, rules)
    bias: Array
    support: Array

    def best(self, count: int) -> "_Weighed":
        """Those that move the scores most, with nothing learned yet."""
        spread = np.abs(self.weights - self.weights.mean(axis=0)).max(axis=0)
        worth = spread * np.sqrt(self.support * (1 - self.support))
        kept = np.sort(np.argsort(-worth, kind="stable")[:count])
        rules = [self.rules[j] for j in kept.tolist()]
        return _Weighed(rules, 0 * self.weights[:, kept], 0 * self.bias, self.support[kept])


def refit_patches(
    machine: ClauseModel,
    examples: Examples,
    max_rules: int | None,
    earlier: Refit | None,
    n_rows: int,
    passes: Passes,
) -> Refit:
    share, n_all, mean_weight = standing(examples, n_rows, earlier)
    count = min(_MOST_PASSES, max(math.ceil(_ROWS_IN_ALL / n_all), passes.at_least))
    trainer = _Trainer(machine, examples, replace(passes, at_least=count), share)
    found = trainer.trained(trainer.start(earlier))
    while max_rules is not None and len(found.rules) > max_rules:
        found = trainer.trained(found.best(max(max_rules, len(found.rules) // _THINNING)))
    step = largest_step(_CURVATURE * (float(found.support.sum()) + 1), 1.0)
    readout = readout_for("multi_class", np.array(step), None)
    if earlier and share < 0.5:
        readout = cast(Readout, earlier.model.readout)
    nudges = nudges_for(machine, (machine.n_outputs, len(found.rules) + 1), share, n_all)
    model, support = _in_points(machine, found, readout, nudges)
    return Refit(model, support.round(6), n_all, mean_weight)


class _Trainer:
    """`share` is that of these rows in all that the rules have to stand for."""

    def __init__(
        self, machine: ClauseModel, examples: Examples, passes: Passes, share: float
    ) -> None:
        self._machine, self._examples, self._passes, self._share = machine, examples, passes, share
        self._seed = machine.config["seed"]
        self._weights = capped(examples.weights, examples.targets, _HEAVIEST)

    def start(self, earlier: Refit | None) -> _Weighed:
        """New clauses join earlier rules only if most of the rows are new."""
        held = rules_of(earlier.model) if earlier else []
        new = [rule for rule in rules_of(self._machine) if rule and self._share >= 0.5]
        rules = list(dict.fromkeys([*held, *new])) or [()]
        sample = self._examples.bits.take(self._order(0)[:_ROWS_FOR_SUPPORT])
        fired = PackedBits(_fired(self._matcher(rules), sample), len(rules))
        support = counts(Planes(fired).features) / len(sample)
        weights = np.zeros((self._machine.n_outputs, len(rules)))
        if earlier is None:
            totals = np.bincount(self._examples.targets, self._weights, len(weights)) + 0.1
            return _Weighed(rules, weights, log(totals / totals.max()), support)
        step = 2 / cast(Readout, earlier.model.readout).margin
        weights[:, : len(held)] = earlier.model.weights * step
        support[: len(held)] += (1 - self._share) * (earlier.support - support[: len(held)])
        return _Weighed(rules, weights, earlier.model.bias * step, support)

    def trained(self, start: _Weighed) -> _Weighed:
        """The rows that the machine did not see choose the pace, and calibrate the scores."""
        examples, matcher = self._examples, self._matcher(start.rules)
        judges = np.flatnonzero(examples.unseen & (self._weights > 0))
        is_small = len(judges) > 0 and int(np.count_nonzero(self._weights)) < _MANY_ROWS
        paces = [pace * max(self._share, _LEAST_CORRECTION) for pace in _PACES[: 1 + 2 * is_small]]
        judged, whole = (
            {pace: Descent(start.weights, start.bias, start.support) for pace in some}
            for some in (paces, paces * is_small)
        )
        self._descend(matcher, judged, whole)
        pace, shares = paces[0], Shares(np.ones(1), np.zeros(len(start.bias)))
        if len(judges):
            fired = _fired(matcher, examples.bits.take(judges))
            rows = examples.targets[judges], self._weights[judges]
            verdicts = {pace: _verdict(each.scores(fired), *rows) for pace, each in judged.items()}
            pace = min(paces, key=lambda each: verdicts[each][0])
            shares = verdicts[pace][1]
        chosen, factor = (whole or judged)[pace], float(shares.of_members[0])
        return replace(start, weights=chosen.weights * factor, bias=shares.total([chosen.bias]))

    def _descend(
        self, matcher: ClauseModel, judged: dict[float, Descent], whole: dict[float, Descent]
    ) -> None:
        """The steps fall to 0, and the last pass has the images as they are."""
        examples, n_passes, changed = self._examples, self._passes.at_least, self._passes.changed
        n_rows, size = np.count_nonzero(self._weights), _rows_at_a_time(matcher)
        with progress_bar(n_passes * int(n_rows), self._passes.progress, "refit") as bar:
            for left in range(n_passes, 0, -1):
                bits = changed(left - 1) if changed and left > 1 else examples.bits
                order = self._order(left)
                to_go = (left - np.arange(len(order)) / len(order)) / n_passes
                for first in range(0, len(order), size):
                    rows, steps = order[first : first + size], to_go[first : first + size]
                    fired, labels = _fired(matcher, bits.take(rows)), examples.targets[rows]
                    for pace, descent in judged.items():
                        descent.learn(fired, labels, pace * steps * ~examples.unseen[rows])
                    for pace, descent in whole.items():
                        descent.learn(fired, labels, pace * steps)
                    if bar is not None:
                        bar.update(len(rows))

    def _order(self, number: int) -> Integers:
        """As many rows as have weight, each drawn about as often as its weight says."""
        running, count = np.cumsum(self._weights), int(np.count_nonzero(self._weights))
        key = draws.stream(self._seed, draws.Purpose.REFIT_ROW, (1 << 61) + number, 0)
        offset = 0.01 + 0.98 * lots(self._seed, np.array([(1 << 61) + number]))[0]
        rows = np.searchsorted(running, (np.arange(count) + offset) * (running[-1] / count))
        return np.asarray(rows[draws.permutation(key, count)])

    def _matcher(self, rules: list[Rule]) -> ClauseModel:
        points = np.zeros((self._machine.n_outputs, len(rules)))
        return _as_model(self._machine, rules, points, points[:, 0], self._machine.readout)


def _rows_at_a_time(matcher: ClauseModel) -> int:
    """Whole tiles of the kernels."""
    tiles = _OUTPUTS_AT_A_TIME // len(matcher.clauses) // _FEWEST_ROWS_AT_A_TIME
    return _FEWEST_ROWS_AT_A_TIME * max(1, tiles)


def _fired(matcher: ClauseModel, bits: PackedBits) -> Array:
    """The clauses' outputs, packed."""
    size, rows = _rows_at_a_time(matcher), PackedRows(bits.words, matcher.layout.shape or ())
    parts = (rows[first : first + size] for first in range(0, len(rows), size))
    return np.concatenate([pack_bits(matcher.clause_outputs(part) != 0).words for part in parts])


def _verdict(scores: Array, targets: Integers, weights: Array) -> tuple[float, Shares]:
    """The log loss that is left once the scores are calibrated, and how they are."""
    shares = fit_shares([scores], targets, weights)
    total = shares.total([scores])
    total -= total.max(axis=1, keepdims=True)
    costs = log(exp(total).sum(axis=1)) - total[np.arange(len(targets)), targets]
    return float((costs * weights).sum()), shares


def _in_points(
    machine: ClauseModel, found: _Weighed, readout: Readout, nudges: Array
) -> tuple[ClauseModel, Array]:
    """With the support of the rules that got any."""
    real = np.column_stack([found.weights, found.bias]) * (readout.margin / 2)
    if len(real) == 2:  # only the second class gets points
        real, nudges = real - real[0], nudges * [[0], [1]]
    points = np.rint(real[:, :-1] + nudges[:, :-1])
    # The bias makes up for the mean of the rounding errors.
    bias = real[:, -1] + ((real[:, :-1] - points) * found.support).sum(axis=1) + nudges[:, -1]
    kept = points.any(axis=0)
    kept[0] |= not kept.any()  # a bank needs a clause
    rules = [found.rules[j] for j in np.flatnonzero(kept).tolist()]
    return _as_model(machine, rules, points[:, kept], np.rint(bias), readout), found.support[kept]


def _as_model(
    machine: ClauseModel, rules: list[Rule], points: Array, bias: Array, readout: Readout | None
) -> ClauseModel:
    clauses = Clauses(*flattened(rules), machine.clauses.n_features)
    return as_clause_model(machine, clauses, points, bias, cast(Readout, readout))
