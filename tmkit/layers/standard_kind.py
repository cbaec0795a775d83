"""The standard bank: an automaton for every literal of every clause. Backends supply it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from tmkit.abi.abilities import abilities_of, needs_of_rule
from tmkit.abi.records import BankRule, BankSpec
from tmkit.base.errors import ConfigError, DataError
from tmkit.base.fixed_point import ONE, to_chance
from tmkit.base.limits import MAX_STATES
from tmkit.base.options import BankOptions, Options
from tmkit.base.types import Array, Flags, State
from tmkit.core import Backend, BankKind, ClauseBank, draws
from tmkit.data.arrays import dense_feature_count, state_array
from tmkit.descriptions.clauses import ClauseForm
from tmkit.descriptions.problem import Problem
from tmkit.layers.standard_automata import StandardAutomata

_DRAWS_AT_A_TIME = 1 << 20
_BOOKKEEPING_BYTES = 920  # per clause: padding and the lists of included literals
_WORKING_BYTES = 150  # per literal: the planes on which two threads match
_MOST_BACKLOG_BYTES = 3076  # per clause
# s and the budget of literals, for clauses that are to be refitted
_TO_REFIT = {
    "two_classes": (9.0, 64),
    "multi_class": (4.0, 16),
    "multi_label": (4.0, 16),
    "regression": (2.0, 64),
}

Specificity = Annotated[float, Field(ge=1)]


class StandardOptions(BankOptions):
    """The `Options` of `StandardKind`, which :doc:`/reference/options` describes.

    They are ``s``, ``n_states``, ``boost_true_positive``, ``max_included_literals``,
    ``budget_mode``, ``init``, ``negated_literals``, ``absorbing_exclude``, ``absorbing_include``
    and ``literal_sampling``.
    """

    s: Specificity | tuple[Specificity, ...] = Field(
        10.0,
        description="Specificity. Literals are forgotten with chance 1/s, so a larger `s` gives "
        "longer clauses. A graph may have a list, with one for each layer.",
    )
    n_states: int = Field(
        128,
        ge=1,
        le=MAX_STATES,
        description="States of an automaton on each side of the boundary between excluding and "
        "including.",
    )
    boost_true_positive: bool = Field(
        True,
        description="Always reinforce the true literals of a firing clause, instead of with "
        "chance (s - 1)/s.",
    )
    max_included_literals: int | None = Field(
        None, ge=1, lt=1 << 31, description="A budget of literals per clause."
    )
    budget_mode: Literal["soft", "hard"] = Field(
        "soft",
        description='`"soft"` slows growth at the budget, and a clause may exceed it. `"hard"` '
        "lets no clause grow past it, though one may start there with "
        '`init="random"`.',
    )
    init: Literal["boundary", "random"] = Field(
        "boundary",
        description='`"boundary"` starts every literal just excluded, and `"random"` on either '
        "side of the boundary.",
    )
    negated_literals: bool = Field(True, description="With `false`, rules have no NOT.")
    absorbing_exclude: int | None = Field(
        None,
        ge=0,
        description="A state below `n_states` - 1. An automaton that falls to it is excluded "
        "for good, as in the Contracting machine.",
    )
    absorbing_include: int | None = Field(
        None,
        description="A state from `n_states` up. An automaton that rises to it is included for "
        "good.",
    )
    literal_sampling: float = Field(
        1.0,
        gt=0,
        le=1,
        description="The share of literals that each clause may use. The others start at "
        "`absorbing_exclude`, and stay there.",
    )

    fixed = frozenset(
        {"n_clauses", "n_states", "init", "negated_literals"}
        | {"absorbing_exclude", "absorbing_include", "literal_sampling"}
    )

    @model_validator(mode="after")
    def _barriers(self) -> "StandardOptions":
        low, high, n = self.absorbing_exclude, self.absorbing_include, self.n_states
        if low is not None and low >= n - 1:
            raise ValueError(f"absorbing_exclude must be below {n - 1}, where automata start")
        if high is not None and not n <= high < 2 * n:
            raise ValueError(f"absorbing_include must be a state that includes, {n} to {2 * n - 1}")
        if low is None and self.literal_sampling < 1:
            raise ValueError("literal_sampling needs absorbing_exclude, where the others wait")
        return self


class StandardKind(BankKind):
    """The default bank. A clause has an automaton for every literal, and is the AND of those that
    it includes.

    Attributes
    ----------
    options, spec, shape
        Its `StandardOptions`, its `BankSpec`, and (clauses, 2F).
    """

    name: ClassVar[str] = "standard"
    Options: ClassVar[type[Options]] = StandardOptions

    def __init__(
        self, options: StandardOptions, n_clauses: int, n_features: int, n_outputs: int
    ) -> None:
        self.options = options
        self.spec = BankSpec(n_clauses, n_features, options.n_states)
        self.shape = n_clauses, 2 * n_features

    @classmethod
    def starting_options(cls, options: StandardOptions, problem: Problem) -> dict[str, Any]:
        usual = problem.usual_options()
        if problem.refit:
            kind = "two_classes" if problem.n_outputs == 2 else problem.task
            s, budget = _TO_REFIT["regression" if problem.task == "regression" else kind]
            # A budget would be used up by negated words, which are nearly always true.
            unlimited = problem.words_beside or problem.mostly_zeros
            if problem.patches:
                (s, budget), unlimited = _TO_REFIT["multi_class"], False
            usual["bank"] |= {"s": s, "max_included_literals": None if unlimited else budget}
        if problem.refit or problem.task == "regression":
            return usual
        if problem.mostly_zeros:
            # Nearly every negated literal is true: they would use up a budget, and must fade fast.
            usual["bank"] = {"n_clauses": problem.usual_clauses(0.5), "s": 1.5}
            usual["feedback"]["drop_clause_p"] = 0.5
        else:  # short clauses, like dropout, suit a small table and hold a large one back
            usual["bank"]["s"] = round(problem.by_size(4, 6), 1)
            budget = round(problem.by_size(8, 32))
            usual["bank"]["max_included_literals"] = None if problem.words_beside else budget
        return usual

    @classmethod
    def count_features(cls, state: State) -> int:
        return dense_feature_count(state)

    def memory_needed(self) -> int:
        clauses, literals = self.shape
        per_clause = 2 * literals * self.spec.state_dtype.itemsize + _BOOKKEEPING_BYTES
        return clauses * (per_clause + self._backlog_bytes()) + literals * _WORKING_BYTES

    def _backlog_bytes(self) -> int:
        """A bound on what the cpu backend keeps for a clause whose feedback it puts off."""
        return min(3 * self.shape[1] // 4 + 52, _MOST_BACKLOG_BYTES)

    def create(self, backend: Backend) -> ClauseBank:
        bank = backend.create_bank(self.spec)
        lacking = needs_of_rule(self._plain_rule(())) & ~abilities_of(bank)
        return StandardAutomata(self.spec) if lacking else bank

    def shard(self, clauses: range, outputs: range | None) -> "StandardKind":
        part = type(self)(self.options, len(clauses), self.spec.n_features, len(outputs or ()))
        part.spec = replace(part.spec, first_clause=clauses.start)
        return part

    def initial_state(self, seed: int) -> State:
        states = np.full(self.shape, self.spec.n_states - 1, self.spec.state_dtype)
        options, (clauses, literals) = self.options, self.shape

        def drawn(purpose: int, chance: int) -> Iterator[tuple[Array, Flags]]:
            keys, step = (
                draws.stream(seed, purpose, np.arange(clauses)),
                _DRAWS_AT_A_TIME // literals + 1,
            )
            for first in range(0, clauses, step):
                part = slice(first, first + step)
                yield states[part], draws.happens(keys[part, None], np.arange(literals), chance)

        if options.init == "random":
            for part, included in drawn(draws.Purpose.INITIAL_STATE, ONE // 2):
                part += included
        if options.literal_sampling < 1:
            chance = int(to_chance(options.literal_sampling))
            for part, sampled in drawn(draws.Purpose.SAMPLE_LITERAL, chance):
                part[~sampled] = options.absorbing_exclude
        if not options.negated_literals:
            states[:, literals // 2 :] = 0
        return {"ta_state": states}

    def checked_state(self, state: State) -> State:
        bounds = 0, 2 * self.spec.n_states - 1
        states = state_array(state, "ta_state", self.shape, bounds, self.spec.state_dtype)
        negated = states[:, self.spec.n_features :]
        if not self.options.negated_literals and negated.max() >= self.spec.n_states:
            raise DataError(
                "The state includes negated literals, and bank.negated_literals is off."
            )
        return {"ta_state": states}

    def rule(self, part_ends: tuple[int, ...]) -> BankRule:
        options = self.options
        ends, each_s = (
            (part_ends, options.s)
            if isinstance(options.s, tuple)
            else (part_ends[-1:], (options.s,))
        )
        if len(each_s) != len(ends):
            raise ConfigError(
                f"bank.s has {len(each_s)} values, and the input has {len(ends)} layer(s). Give "
                "one number, or one for each layer of a graph."
            )
        forget = tuple((end, int(to_chance(1 / s))) for end, s in zip(ends, each_s, strict=True))
        return self._plain_rule(forget)

    def _plain_rule(self, forget: tuple[tuple[int, int], ...]) -> BankRule:
        options = self.options
        return BankRule(
            forget=forget,
            boost=options.boost_true_positive,
            budget=options.max_included_literals,
            hard_budget=options.budget_mode == "hard",
            low_barrier=options.absorbing_exclude,
            high_barrier=options.absorbing_include,
            negated_literals=options.negated_literals,
        )

    def included_mask(self, state: State) -> Array:
        return np.asarray(state["ta_state"] >= self.spec.n_states)

    def clause_form(self) -> ClauseForm:
        return ClauseForm()

    def silenced(self, state: State, dropped: Flags) -> State:
        automata = state["ta_state"].copy()
        automata[dropped] = np.minimum(automata[dropped], self.spec.n_states - 1)
        return {"ta_state": automata}
