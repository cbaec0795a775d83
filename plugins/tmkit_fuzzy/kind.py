"""The fuzzy bank's options and state."""

import math
import warnings
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from tmkit.plugin import (
    Ability,
    Array,
    ArraySpec,
    Backend,
    BankKind,
    BankOptions,
    ClauseBank,
    ClauseForm,
    Clauses,
    ConfigError,
    Flags,
    InputLayer,
    KindSpec,
    Problem,
    Settings,
    State,
    Task,
    dense_feature_count,
)
from tmkit_fuzzy.portable import PortableFuzzyBank

_DEFAULT_FORGET_COUNT = 4
_REGRESSION_CLAUSES = 1000
_SMALL_PATCH = 4  # cells a side
_BOOKKEEPING_BYTES = 2000  # per clause: its included literals, and outputs on coming examples
_WORKING_BYTES = 150  # per literal: the planes on which two threads match


_USUAL_LF, _USUAL_L = 4, 16
_FEW_FEATURES = 128  # below which clauses of the usual width settle for good on a blank patch


class FuzzyOptions(BankOptions):
    LF: int | None = Field(
        None,
        ge=1,
        lt=1 << 15,
        description="A clause's votes if none of its literals is false; each that is costs one. "
        "By default 4, or half the number of features if that is less.",
    )
    L: int | None = Field(
        None,
        ge=1,
        lt=1 << 31,
        description="A clause on this many features or more is not reinforced, though Type II "
        "feedback can still add to it. By default 16, or 8 with fewer than 128 features.",
    )
    S: float | None = Field(
        None,
        ge=1,
        description="With F features, a silent clause forgets F/`S` literals of each sign, "
        "rounded half to even. By default it forgets 4.",
    )
    include_limit: int = Field(
        128,
        ge=1,
        description="The state from which a literal is included. With a higher one, included "
        "literals leave sooner.",
    )
    states_num: int = Field(256, ge=2, le=256, description="How many states an automaton has.")

    fixed = frozenset({"n_clauses", "LF", "include_limit", "states_num"})

    @model_validator(mode="after")
    def _consistent(self) -> "FuzzyOptions":
        if self.include_limit >= self.states_num:
            raise ValueError("include_limit must be below states_num, or nothing is ever included")
        return self


class FuzzyKind(BankKind):
    """Clauses that still vote, but less, when a few of their literals are false."""

    name = "fuzzy"
    Options = FuzzyOptions

    def __init__(
        self, options: FuzzyOptions, n_clauses: int, n_features: int, n_outputs: int
    ) -> None:
        self.options = options
        self.shape = n_clauses, 2 * n_features
        # A clause is silent only if LF literals fail, and it cannot learn without that.
        self._worth = options.LF or max(1, min(_USUAL_LF, n_features // 2))
        self._width = options.L or _USUAL_L // (2 if n_features < _FEW_FEATURES else 1)
        settings = {"LF": self._worth} | options.model_dump(include={"include_limit", "states_num"})
        states = ArraySpec(self.shape, np.uint8, (0, options.states_num - 1))
        self.spec = KindSpec(self.name, n_clauses, n_features, settings, {"ta_state": states})

    def chosen_options(self) -> dict[str, Any]:
        return {"LF": self._worth, "L": self._width}

    @classmethod
    def output_defaults(cls, task: Task) -> dict[str, Any]:
        return {"weighted": True} if task == "regression" else {}

    @classmethod
    def feedback_defaults(cls, task: Task) -> dict[str, Any]:
        return {"teach_every_class": task == "multi_class"}

    @classmethod
    def starting_options(cls, options: FuzzyOptions, problem: Problem) -> dict[str, Any]:
        worth = options.LF or _USUAL_LF
        if problem.task == "regression":
            # Clauses as wide as a classifier's learn the noise by heart.
            return {"bank": {"n_clauses": _REGRESSION_CLAUSES, "L": worth}, "output": {}}
        n_clauses = problem.given["bank"].get("n_clauses", problem.usual_clauses(0.25))
        given = problem.given["output"]
        if given.get("weighted", problem.shared) and given.get("max_weight") != 1:
            margin = n_clauses * worth
        else:
            margin = round(math.sqrt(n_clauses / 2 * worth))
        # With this many clauses, narrow ones gain only where a whole patch can be blank.
        is_small = np.max(problem.given["input"].get("patch_size", math.inf)) <= _SMALL_PATCH
        bank = {"n_clauses": n_clauses, "L": None if is_small else _USUAL_L}
        return {"bank": bank, "output": {"T": float(margin)}}

    @classmethod
    def check_neighbours(
        cls, options: FuzzyOptions, input: Any, output: Any, output_options: Any
    ) -> None:
        owned = not getattr(output, "shared", True) and output.task(output_options) == "multi_class"
        if owned and options.n_clauses % 2:
            raise ConfigError(
                "bank: n_clauses must be even: empty clauses vote, and so must cancel out."
            )

    def kernels_need(self, input: InputLayer) -> Ability:
        return Ability(0) if input.site == "row" else Ability.MANY_SITES

    @classmethod
    def count_features(cls, state: State) -> int:
        return dense_feature_count(state)

    def memory_needed(self) -> int:
        clauses, literals = self.shape
        return clauses * (3 * literals + _BOOKKEEPING_BYTES) + literals * _WORKING_BYTES

    def create(self, backend: Backend) -> ClauseBank:
        return PortableFuzzyBank(self.spec)

    def kernel_spec(self) -> KindSpec:
        return self.spec

    def shard(self, clauses: range, outputs: range | None) -> "FuzzyKind":
        part = type(self)(self.options, len(clauses), self.spec.n_features, len(outputs or ()))
        part.spec = replace(part.spec, first_clause=clauses.start)
        return part

    def initial_state(self, seed: int) -> State:
        return {"ta_state": np.full(self.shape, self.options.include_limit - 1, np.uint8)}

    def checked_state(self, state: State) -> State:
        return self.spec.checked(state)

    def rule(self, part_ends: tuple[int, ...]) -> Settings:
        n_features, specificity = self.spec.n_features, self.options.S
        if specificity is None:
            count = min(_DEFAULT_FORGET_COUNT, n_features)
        elif not (count := round(n_features / Fraction(specificity))):
            warnings.warn(
                f"bank.S is {specificity:g}, at least twice the {n_features} features, so silent "
                "clauses never forget. Lower it, or leave it out.",
                stacklevel=1,
            )
        return {"L": self._width, "forget_count": count}

    def included_mask(self, state: State) -> Array:
        return np.asarray(state["ta_state"] >= self.options.include_limit)

    def clause_form(self) -> ClauseForm:
        return ClauseForm(self._worth, empty_clauses_vote=True)

    def holding(self, clauses: Clauses) -> State:
        return {"ta_state": clauses.mask() * np.uint8(self.options.include_limit)}

    def silenced(self, state: State, dropped: Flags) -> State:
        """An empty clause votes in full. LF features included both ways always miss LF times."""
        n_features, automata = self.spec.n_features, state["ta_state"].copy()
        if n_features < self._worth:
            raise ConfigError(
                f"With LF {self._worth} and only {n_features:,} feature{'s' * (n_features > 1)}"
                ", a fuzzy clause cannot be made to miss often enough to be silent."
            )
        both_ways = np.arange(2 * n_features) % n_features < self._worth
        automata[dropped] = np.where(both_ways, self.options.states_num - 1, 0)
        return {"ta_state": automata}

    def qualify(self, expression: str) -> str:
        if self._worth == 1:
            return expression
        return f"{expression} (worth {self._worth}, less 1 for each that fails)"
