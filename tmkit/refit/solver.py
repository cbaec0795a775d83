"""Sends each kind of bit to the method that suits it: a table's to planes, and words to lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.core import ClauseModel
from tmkit.data.bits import pack_bits
from tmkit.data.sparse_bits import SparseBits
from tmkit.descriptions.bit import Bit
from tmkit.refit import _kernels
from tmkit.refit.budget import CONDITIONS_PER_RULE, within_budget
from tmkit.refit.candidates import Candidates
from tmkit.refit.examples import Examples
from tmkit.refit.features import Features
from tmkit.refit.losses import Loss
from tmkit.refit.planes import Planes, Rule, counts, parted
from tmkit.refit.rule_set import RuleSet
from tmkit.refit.selection import Weights, select
from tmkit.refit.words import fit_words, rows_of

_WORDS_IN_A_BUDGET = 1000


@dataclass(frozen=True)
class Wishes:
    max_rules: int | None = None
    directions: Mapping[str, int] = field(default_factory=dict)  # by column: 1 rises, -1 falls
    ranges: Any = None  # of a regression: the lowest and highest value of each target
    all_words: bool = False  # the bits are a bag of words, whatever they are called
    only_its_clauses: bool = False  # within `max_rules`, as they are, and no single bits


def rules_of(model: ClauseModel) -> list[Rule]:
    return parted(model.clauses.starts, model.clauses.literals)


def _meanings(model: ClauseModel, features: Sequence[int]) -> list[Bit]:
    """A bit that has no meaning is a column of its own, named by its number."""
    known = model.meanings
    return [known[number] if known else Bit(str(number), "flag", number) for number in features]


class Solver:
    def __init__(self, machine: ClauseModel, examples: Examples, wishes: Wishes) -> None:
        self._wishes, self._seed = wishes, machine.config["seed"]
        self._clauses, self._machine = rules_of(machine), machine
        self._bits, self._unseen = examples.bits, examples.unseen
        self._only_words = (wishes.all_words or bool(self._features.is_word.all())) and not (
            wishes.only_its_clauses and (machine.clauses.literals >= examples.bits.n_bits).any()
        )

    @cached_property
    def _features(self) -> Features:
        """Slow for millions of words, which do without it."""
        every = _meanings(self._machine, range(self._bits.n_bits))
        return Features(every, self._wishes.all_words, self._wishes.directions)

    @cached_property
    def _planes(self) -> Planes:
        return Planes(self._bits)

    @cached_property
    def _lists(self) -> SparseBits:
        return SparseBits.of(self._bits)

    def scores(self, rules: RuleSet) -> Array:
        """(outputs, rows)."""
        if self._only_words:
            return np.asarray((rows_of(rules.rules, self._lists).T @ rules.weights.T).T)
        planes, every = self._planes.of(rules.rules), np.arange(len(rules.rules))
        by_output = [_kernels.weighted_rows(planes, every, w.copy()) for w in rules.weights]
        return np.array(by_output)[:, : len(self._bits)]

    def support(self, rules: Sequence[Rule]) -> Array:
        if self._only_words:
            return np.asarray(np.diff(rows_of(rules, self._lists).indptr) / len(self._bits))
        return counts(self._planes.of(rules)) / len(self._bits)

    def solve(self, loss: Loss, held: Sequence[Rule]) -> RuleSet:
        """Adds their weights to the scores. `held` rules count against the budget already."""
        most, start = self._wishes.max_rules, loss.twin()
        if most is not None and self._wishes.only_its_clauses:
            given = RuleSet(self._clauses, np.ones((loss.n_outputs, len(self._clauses))))
            return self._best_few(loss, given, most)
        free = RuleSet.joined([self._of_table(loss, held), self._of_words(loss)])
        if most is None:
            return free
        every = {*held, *free.rules}
        n_conditions = sum(map(len if self._only_words else self._features.n_conditions, every))
        if len(every) <= most and n_conditions <= CONDITIONS_PER_RULE * most:
            return free
        loss.become(start)
        if not held:
            return self._best_few(loss, free, most)
        new = self._best_few(start, free, most - len(held)).rules if most > len(held) else []
        pool, _, to_all = self._pool([*held, *new])
        return _as_rule_set(pool, select(pool, loss, self._unseen), to_all)

    def _parts(self, of_words: bool) -> list[Rule]:
        """Of the clauses: their table literals, or the words that they contain, and single bits."""
        n = self._bits.n_bits
        if self._only_words and not self._machine.meanings:  # most of them may never occur
            wanted, singles = np.arange(2 * n) < n, np.unique(self._lists.features).tolist()
        else:
            is_word = self._features.is_word
            wanted = np.append(is_word, is_word & False) if of_words else np.tile(~is_word, 2)
            wanted &= ~np.tile(self._features.is_spare, 2)
            singles = np.flatnonzero(wanted[:n]).tolist()
        parts = dict.fromkeys(tuple(x for x in clause if wanted[x]) for clause in self._clauses)
        return [*((bit,) for bit in singles), *(part for part in parts if len(part) > 1)]

    def _of_table(self, loss: Loss, held: Sequence[Rule]) -> RuleSet:
        if self._only_words:
            return RuleSet.none(loss.n_outputs)
        pool = Candidates(self._planes, self._features)
        pool.add(held)
        pool.add_shortened(self._parts(of_words=False))
        return _as_rule_set(pool, select(pool, loss, self._unseen), None)

    def _of_words(self, loss: Loss) -> RuleSet:
        if not (rules := self._parts(of_words=True)):
            return RuleSet.none(loss.n_outputs)
        fired = rows_of(rules, self._lists)
        return RuleSet(rules, fit_words(fired, loss, self._seed, optional=not self._only_words))

    def _best_few(self, loss: Loss, hints: RuleSet, most: int) -> RuleSet:
        only_hints = self._wishes.only_its_clauses
        support = self.support(hints.rules)
        worth = np.abs(hints.weights).sum(axis=0) * np.sqrt(support * (1 - support))
        kept = np.argsort(-worth, kind="stable")[: max(_WORDS_IN_A_BUDGET, 4 * most)]
        listed = (
            hints.rules if only_hints and not self._only_words else [hints.rules[j] for j in kept]
        )
        pool, numbers, to_all = self._pool(listed)
        if not (self._only_words or only_hints):
            pool.add_shortened(self._parts(of_words=False))
        return _as_rule_set(pool, within_budget(pool, loss, numbers, most, only_hints), to_all)

    def _pool(self, rules: Sequence[Rule]) -> tuple[Candidates, Integers, list[int] | None]:
        """With the numbers of these rules in it, and the features that it has, if not all."""
        if not self._only_words:
            pool = Candidates(self._planes, self._features)
            return pool, pool.add(rules), None
        used = sorted({word for rule in rules for word in rule} or {0})
        columns = rows_of([(word,) for word in used], self._lists).T.tocsr()
        features = Features(_meanings(self._machine, used), True, {})
        pool, number = (
            Candidates(Planes(pack_bits(columns)), features),
            {w: n for n, w in enumerate(used)},
        )
        return pool, pool.add([tuple(number[word] for word in rule) for rule in rules]), used


def _as_rule_set(pool: Candidates, found: list[Weights], to_all: list[int] | None) -> RuleSet:
    chosen = np.unique(np.concatenate([each.chosen for each in found]))
    weights = np.zeros((len(found), len(chosen)))
    for own, each in zip(weights, found, strict=True):
        own[np.searchsorted(chosen, each.chosen)] = each.values
    rules = [pool.rules[number] for number in chosen.tolist()]
    return RuleSet([tuple(to_all[x] for x in rule) for rule in rules] if to_all else rules, weights)
