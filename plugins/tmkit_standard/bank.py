"""The standard bank: an automaton for every literal of every clause. Backends supply it."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tmkit.plugin import (
    MAX_STATES,
    ONE,
    Array,
    Backend,
    BankKind,
    BankOptions,
    BankRule,
    BankSpec,
    ClauseBank,
    ClauseForm,
    ConfigError,
    Flags,
    Problem,
    State,
    dense_feature_count,
    draws,
    state_array,
    to_chance,
)

_DRAWS_AT_A_TIME = 1 << 20
_BOOKKEEPING_BYTES = 920  # per clause: padding and the lists of included literals
_WORKING_BYTES = 150  # per literal: the planes on which two threads match
_MOST_BACKLOG_BYTES = 3076  # per clause

Specificity = Annotated[float, Field(ge=1)]


class StandardOptions(BankOptions):
    s: Specificity | tuple[Specificity, ...] = 10.0  # or one for each layer of a graph
    n_states: int = Field(128, ge=1, le=MAX_STATES)
    boost_true_positive: bool = True
    max_included_literals: int | None = Field(None, ge=1, lt=1 << 31)
    budget_mode: Literal["soft", "hard"] = "soft"
    init: Literal["boundary", "random"] = "boundary"

    fixed = frozenset({"n_clauses", "n_states", "init"})


class StandardBank(BankKind):
    name = "standard"
    Options = StandardOptions

    def __init__(
        self, options: StandardOptions, n_clauses: int, n_features: int, n_outputs: int
    ) -> None:
        self.options = options
        self.spec = BankSpec(n_clauses, n_features, options.n_states)
        self.shape = n_clauses, 2 * n_features

    @classmethod
    def starting_options(cls, options: StandardOptions, problem: Problem) -> dict[str, Any]:
        usual = problem.usual_options()
        if problem.task == "regression":
            return usual
        if problem.mostly_zeros:
            # Nearly every negated literal is true: they would use up a budget, and must fade fast.
            usual["bank"] = {"n_clauses": problem.usual_clauses(0.5), "s": 1.5}
            usual["feedback"]["drop_clause_p"] = 0.5
        else:  # short clauses, like dropout, suit a small table and hold a large one back
            usual["bank"]["s"] = round(problem.by_size(4, 6), 1)
            usual["bank"]["max_included_literals"] = round(problem.by_size(8, 32))
        return usual

    @classmethod
    def count_features(cls, state: State) -> int:
        return dense_feature_count(state)

    def memory_needed(self) -> int:
        clauses, literals = self.shape
        per_clause = 2 * literals * self.spec.state_dtype.itemsize + _BOOKKEEPING_BYTES
        return clauses * (per_clause + self._backlog_bytes()) + literals * _WORKING_BYTES

    def _backlog_bytes(self) -> int:
        """A bound on what the cpu backend keeps for a clause whose forgetting it puts off."""
        return min(3 * self.shape[1] // 4 + 52, _MOST_BACKLOG_BYTES)

    def create(self, backend: Backend) -> ClauseBank:
        return backend.create_bank(self.spec)

    def shard(self, clauses: range, outputs: range | None) -> "StandardBank":
        part = type(self)(self.options, len(clauses), self.spec.n_features, len(outputs or ()))
        part.spec = replace(part.spec, first_clause=clauses.start)
        return part

    def initial_state(self, seed: int) -> State:
        states = np.full(self.shape, self.spec.n_states - 1, self.spec.state_dtype)
        if self.options.init == "random":
            clauses, literals = self.shape
            keys = draws.stream(seed, draws.Purpose.INITIAL_STATE, np.arange(clauses))[:, None]
            step = max(1, _DRAWS_AT_A_TIME // literals)
            for first in range(0, clauses, step):
                part = slice(first, first + step)
                states[part] += draws.happens(keys[part], np.arange(literals), ONE // 2)
        return {"ta_state": states}

    def checked_state(self, state: State) -> State:
        bounds = 0, 2 * self.spec.n_states - 1
        return {
            "ta_state": state_array(state, "ta_state", self.shape, bounds, self.spec.state_dtype)
        }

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
        return BankRule(
            forget=tuple((end, int(to_chance(1 / s))) for end, s in zip(ends, each_s, strict=True)),
            boost=options.boost_true_positive,
            budget=options.max_included_literals,
            hard_budget=options.budget_mode == "hard",
        )

    def included_mask(self, state: State) -> Array:
        return np.asarray(state["ta_state"] >= self.spec.n_states)

    def clause_form(self) -> ClauseForm:
        return ClauseForm()

    def silenced(self, state: State, dropped: Flags) -> State:
        automata = state["ta_state"].copy()
        automata[dropped] = np.minimum(automata[dropped], self.spec.n_states - 1)
        return {"ta_state": automata}
