"""The refit of graphs: whether each pattern occurs is a column, and the refit of tables chooses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from tmkit.base.types import Flags
from tmkit.core import ClauseModel
from tmkit.data.bits import pack_bits
from tmkit.data.names import Names
from tmkit.descriptions.bit import Bit
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.nodes import NodeLayout
from tmkit.descriptions.readout import Readout
from tmkit.fitted.rules import as_clause_model
from tmkit.graphs.matching import Matcher
from tmkit.graphs.patterns import Link, Pattern, Unfolder, as_clauses
from tmkit.refit.budget import within_budget
from tmkit.refit.examples import Examples
from tmkit.refit.features import Features
from tmkit.refit.graph_rows import GraphRows
from tmkit.refit.losses import Loss
from tmkit.refit.planes import Rule
from tmkit.refit.results import Refit
from tmkit.refit.rule_set import RuleSet
from tmkit.refit.solver import Solver, Wishes, _as_rule_set, rules_of

_NODES_TO_SHORTEN_ON = 100_000
_SLACK = 0.02  # a condition goes if a pattern then loses at most this share of its evidence
_LARGEST = 200  # conditions of a pattern whose neighbours are still looked into


class PatternTable:
    """The same problem with a flat input, whose bit j says that pattern j occurs in a graph."""

    def __init__(
        self, machine: ClauseModel, examples: Examples, wishes: Wishes, earlier: Refit | None
    ) -> None:
        self._machine = _reading_every_bit(machine)
        self._nodes = cast(NodeLayout, self._machine.layout.nodes)
        held = _voting(earlier.model) if earlier else {}
        if wishes.only_its_clauses:
            found = list(_voting(machine).values())
        else:
            found = _candidates(machine, examples)
        self._patterns = list(dict.fromkeys([*held.values(), *found]))
        matcher = _matcher(self._machine, examples)
        fired = np.column_stack([matcher.fires(pattern) for pattern in self._patterns])
        self.examples = replace(examples, bits=pack_bits(fired))
        self.machine = self._flat(
            machine, self._patterns, np.zeros((machine.n_outputs, fired.shape[1]))
        )
        self.earlier = earlier
        if earlier:
            clauses = list(held)
            flat = self._flat(earlier.model, list(held.values()), earlier.model.weights[:, clauses])
            self.earlier = replace(earlier, model=flat, support=earlier.support[clauses])

    def _flat(
        self, model: ClauseModel, patterns: list[Pattern], weights: np.ndarray
    ) -> ClauseModel:
        numbers = {pattern: number for number, pattern in enumerate(self._patterns)}
        bits = np.array([numbers[pattern] for pattern in patterns], np.int32)
        return replace(
            model,
            clauses=Clauses(np.arange(len(bits) + 1), bits, len(numbers)),
            weights=weights.astype(np.int32),
            shared=True,
            config=model.config | {"input": {"type": "flat", "n_features": len(numbers)}},
            input_state={},
            matched_by_bank=False,
            names=Names(),
            meanings=(),
        )

    def solver(self, machine: ClauseModel, examples: Examples, wishes: Wishes) -> Solver:
        return _WholePatterns(machine, examples, wishes, [max(1, p.size) for p in self._patterns])

    def as_graphs(self, found: Refit) -> Refit:
        """The clauses that only send messages have no points."""
        flat = found.model
        chosen = [self._patterns[rule[0]] if rule else Pattern() for rule in rules_of(flat)]
        clauses = as_clauses(self._nodes, chosen)
        more = 0, len(clauses) - len(chosen)
        points, readout = np.pad(flat.weights, ((0, 0), more)), cast(Readout, flat.readout)
        model = as_clause_model(self._machine, clauses, points, flat.bias, readout)
        return replace(found, model=model, support=np.pad(found.support, more))


class _Sized(Features):
    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__([Bit(str(n), "flag", n) for n in range(len(sizes))], False, {})
        self._sizes = sizes

    def n_conditions(self, rule: Rule) -> int:
        return sum(self._sizes[bit] for bit in rule)

    def size(self, rule: Rule) -> float:
        return self.n_conditions(rule)


class _WholePatterns(Solver):
    """Each rule is one bit, since two patterns at different nodes make no clause."""

    def __init__(
        self, machine: ClauseModel, examples: Examples, wishes: Wishes, sizes: Sequence[int]
    ) -> None:
        self._sizes = sizes
        super().__init__(machine, examples, wishes)

    @cached_property
    def _features(self) -> Features:
        return _Sized(self._sizes)

    def _best_few(self, loss: Loss, hints: RuleSet, most: int) -> RuleSet:
        pool, numbers, _ = self._pool(self._clauses)
        return _as_rule_set(pool, within_budget(pool, loss, numbers, most, only_hints=True), None)


def _reading_every_bit(machine: ClauseModel) -> ClauseModel:
    """A model without rules, whose input also reads the bits that were kept from the machine."""
    width = cast(NodeLayout, machine.layout.nodes).n_features(1)
    empty = Clauses(np.zeros(2, np.int64), np.empty(0, np.int32), width)
    points = np.zeros((machine.n_outputs, 1))
    return as_clause_model(machine, empty, points, points[:, 0], cast(Readout, machine.readout))


def _matcher(machine: ClauseModel, examples: Examples) -> Matcher:
    nodes = cast(NodeLayout, machine.layout.nodes)
    return Matcher(nodes.geometry(cast(GraphRows, examples.bits).batch))


def _voting(model: ClauseModel) -> dict[int, Pattern]:
    """By clause. It has at least one, as a model needs."""
    unfolder = Unfolder(cast(NodeLayout, model.layout.nodes), model.clauses)
    voting = np.flatnonzero(model.weights_by_clause().any(axis=1)).tolist()
    return {clause: unfolder.pattern(clause) for clause in voting or [0]}


def _candidates(machine: ClauseModel, examples: Examples) -> list[Pattern]:
    """Every single bit, and the machine's clauses without what adds nothing to their evidence."""
    nodes = cast(NodeLayout, machine.layout.nodes)
    found = [Pattern(((bit, True),)) for bit in range(nodes.n_own + nodes.n_unread)]
    found += [Pattern(((bit, False),)) for bit in range(nodes.n_own)]
    # The rows that were kept from the machine must stay fair judges.
    seen = examples.take(np.flatnonzero(~examples.unseen & (examples.weights > 0)))
    size = cast(GraphRows, seen.bits).batch.n_nodes / len(seen)
    seen = seen.thinned(max(200, int(_NODES_TO_SHORTEN_ON / max(1, size))), machine.config["seed"])
    matcher, unfolder = _matcher(machine, seen), Unfolder(nodes, machine.clauses)
    evidence = _Evidence(seen, cast(Readout, machine.readout).task == "multi_class")
    for pattern in dict.fromkeys(map(unfolder.pattern, range(len(machine.clauses)))):
        found.append(_shortened(pattern, _Keeper(lambda p: evidence(matcher.fires(p)), pattern)))
    return [pattern for pattern in found if pattern.size]


class _Evidence:
    """How much of the targets' variance is explained by whether a pattern occurs."""

    def __init__(self, examples: Examples, are_classes: bool) -> None:
        self._weights = examples.weights / examples.weights.max()
        self._total, targets = float(self._weights.sum()), examples.targets
        columns = np.unique(targets)[:, None] == targets if are_classes else targets.T
        columns = columns.reshape(-1, len(targets)).astype(np.float64)
        known = self._weights * ~np.isnan(columns)
        columns = np.nan_to_num(columns)
        columns /= np.abs(columns).max(axis=1, keepdims=True).clip(min=1e-300)
        means = (columns * known).sum(axis=1) / known.sum(axis=1).clip(min=1e-300)
        columns -= means[:, None]
        spreads = np.sqrt((columns * columns * known).sum(axis=1)).clip(min=1e-12)
        self._centred = np.ascontiguousarray((columns * known / spreads[:, None]).T)

    def __call__(self, fired: Flags) -> float:
        weight, sums = float(self._weights[fired].sum()), self._centred[fired].sum(axis=0)
        spread = weight * (self._total - weight) / self._total
        return float((sums * sums).sum()) / spread if spread > 1e-9 else 0.0


class _Keeper:
    """Accepts a pattern that has nearly as much evidence as the best so far."""

    def __init__(self, evidence: Callable[[Pattern], float], start: Pattern) -> None:
        self._evidence, self._best = evidence, evidence(start)

    def __call__(self, pattern: Pattern) -> bool:
        found = self._evidence(pattern)
        self._best = max(self._best, found)
        return found >= (1 - _SLACK) * self._best


def _shortened(pattern: Pattern, accepts: Callable[[Pattern], bool]) -> Pattern:
    """Tries to do without each condition: the least readable first, then those of neighbours."""
    for link in pattern.links[::-1]:
        fewer = replace(pattern, links=tuple(each for each in pattern.links if each is not link))
        pattern = fewer if accepts(fewer) else pattern
    for literal in sorted(pattern.own, key=lambda each: (each[1], -each[0])):
        fewer = replace(pattern, own=tuple(each for each in pattern.own if each != literal))
        pattern = fewer if accepts(fewer) else pattern
    for place in range(len(pattern.links) if pattern.size <= _LARGEST else 0):
        pattern = _with_shorter_link(pattern, place, accepts)
    return replace(pattern, links=tuple(dict.fromkeys(pattern.links)))


def _with_shorter_link(pattern: Pattern, place: int, accepts: Callable[[Pattern], bool]) -> Pattern:
    wanted, ((edge_type, sender),) = pattern.links[place]

    def having(other: Pattern) -> Pattern:
        links = list(pattern.links)
        links[place] = Link(wanted, ((edge_type, other),))
        return replace(pattern, links=tuple(links))

    return having(_shortened(sender, lambda other: accepts(having(other))))
