"""The sparse bank's options and state."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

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
    DataError,
    Flags,
    InputLayer,
    KindSpec,
    Problem,
    Settings,
    State,
    Task,
    to_chance,
)
from tmkit_sparse.portable import (
    FREE,
    FREE_STATE,
    MOST_SLOTS,
    TOP_STATE,
    PortableSparseBank,
    stored_literals,
)

_FEWEST_ACTIVE, _MOST_ACTIVE, _ACTIVE_IN_ALL = 100, 5000, 1 << 22
_VOCABULARY = 1000  # so many active literals are taken for words


class SparseOptions(BankOptions):
    s: float | None = Field(
        None,
        ge=1,
        description="Specificity: a literal is forgotten with chance 1/`s`. By default 2, or 1.15 "
        "with 1,000 active literals or more.",
    )
    active_literals: int | None = Field(
        None,
        ge=1,
        le=MOST_SLOTS,
        description="How many features each output keeps at hand for its clauses to take in. By "
        "default the number of features, from 100 to 5,000, and fewer past 800 outputs.",
    )
    lower_threshold: int = Field(
        40,
        ge=6,
        le=126,
        description="A literal that sinks this many states below inclusion leaves its clause. "
        "Below about 20, good literals are lost too.",
    )
    max_clause_size: int | None = Field(
        None,
        ge=1,
        le=MOST_SLOTS,
        description="How many plain literals a clause can store, included or not, and as many "
        "negated ones. By default 100, or 256 with 1,000 active literals or more.",
    )
    dynamic: bool = Field(
        True,
        description="New active literals replace the oldest. Otherwise the first ones stay for "
        "good, which fails on a wide vocabulary.",
    )
    negated_literals: bool = Field(
        True, description="Clauses may ask that a feature is absent. Text needs that."
    )
    boost_true_positive: bool = Field(
        True, description="Type I feedback always rewards a true literal of a clause that fired."
    )
    max_included_literals: int | None = Field(
        None,
        ge=1,
        lt=1 << 31,
        description="A soft budget: a clause with more included literals is not reinforced.",
    )

    fixed = frozenset(
        {"n_clauses", "active_literals", "lower_threshold", "max_clause_size", "negated_literals"}
    )


class SparseKind(BankKind):
    """Clauses that store only the literals in use, for rows with a few of very many features."""

    name = "sparse"
    Options = SparseOptions
    default_output = "coalesced"
    reads_sparse = True
    arrays_by_output = frozenset({"active_literals", "active_cursors"})

    def __init__(
        self, options: SparseOptions, n_clauses: int, n_features: int, n_outputs: int
    ) -> None:
        room = min(n_features, _MOST_ACTIVE, _ACTIVE_IN_ALL // n_outputs)
        a = options.active_literals or max(_FEWEST_ACTIVE, room)
        # A clause learns text as a long list of negated words, so rare ones must get in and stay.
        usual_s, usual_size = (1.15, 256) if a >= _VOCABULARY else (2.0, 100)
        size = options.max_clause_size or usual_size
        self._chosen = {"s": options.s or usual_s, "active_literals": a, "max_clause_size": size}
        self.options = options.model_copy(update=self._chosen)  # so a shard does not choose again
        n_lists = 1 + options.negated_literals
        slots, features = (n_clauses, n_lists, size), (FREE, n_features - 1)
        settings = {
            "n_outputs": n_outputs,
            "n_lists": n_lists,
            "max_clause_size": size,
            "active_literals": a,
            "lower_threshold": options.lower_threshold,
        }
        arrays = {
            "features": ArraySpec(slots, np.int32, features),
            "ta_state": ArraySpec(slots, np.int8, (FREE_STATE, TOP_STATE)),
            "active_literals": ArraySpec((n_outputs, a), np.int32, features),
            "active_cursors": ArraySpec((n_outputs,), np.int32, (0, a - 1)),
        }
        self.spec = KindSpec(self.name, n_clauses, n_features, settings, arrays)

    def chosen_options(self) -> dict[str, Any]:
        return self._chosen

    @classmethod
    def output_defaults(cls, task: Task) -> dict[str, Any]:
        return {"weighted": True} if task == "regression" else {}

    @classmethod
    def margin_factor(cls, options: SparseOptions, task: Task) -> int:
        """Text gains from yet more, but narrow tables lose, and so do short lists."""
        is_sized = options.active_literals or options.max_clause_size
        return 4 if task == "multi_class" and not is_sized else 1

    @classmethod
    def feedback_defaults(cls, task: Task) -> dict[str, Any]:
        return {"focused_negative_sampling": task == "multi_class"}

    @classmethod
    def starting_options(cls, options: SparseOptions, problem: Problem) -> dict[str, Any]:
        usual = problem.usual_options()
        if problem.words:
            usual["bank"] |= {"s": 8.0, "negated_literals": False}
            usual["bank"] |= {"active_literals": 200, "max_clause_size": 32}
        return usual

    @classmethod
    def check_neighbours(
        cls, options: SparseOptions, input: Any, output: Any, output_options: Any
    ) -> None:
        if getattr(output_options, "one_team", False):
            raise ConfigError(
                "The sparse bank keeps active literals for each class, so it cannot have one team "
                "for both. Leave one_team out, or use the coalesced output."
            )
        n_clauses, weighted = options.n_clauses, getattr(output_options, "weighted", True)
        only_upwards = output.task(output_options) == "regression" and getattr(
            output, "keep_sign", False
        )
        if only_upwards and not (weighted and n_clauses < output_options.T):
            raise ConfigError(
                f"Regression on the sparse bank needs weighted clauses and a T above their number, "
                f"{n_clauses}. Otherwise the empty clauses overshoot every target, and no literal "
                "ever becomes active."
            )

    def kernels_need(self, input: InputLayer) -> Ability:
        return Ability(0) if input.site == "row" else Ability.MANY_SITES

    def automata_per_clause(self) -> int:
        return self.spec.settings["max_clause_size"] * self.spec.settings["n_lists"]

    def memory_needed(self) -> int:
        slots = self.spec.n_clauses * (self.automata_per_clause() + 128)  # rows are padded
        return 24 * (slots + math.prod(self.spec.arrays["active_literals"].shape))

    def create(self, backend: Backend) -> ClauseBank:
        return PortableSparseBank(self.spec)

    def kernel_spec(self) -> KindSpec:
        return self.spec

    def shard(self, clauses: range, outputs: range | None) -> "SparseKind":
        if outputs is None:
            raise ConfigError(
                "The sparse bank's shared clauses all feed the same active literals, and take "
                "their new literals from them. With the class_owned output, each class has its own."
            )
        part = type(self)(self.options, len(clauses), self.spec.n_features, len(outputs))
        part.spec = replace(part.spec, first_clause=clauses.start)
        return part

    def initial_state(self, seed: int) -> State:
        # Each array's lowest value is the one that means empty.
        return {
            name: np.full(a.shape, a.bounds[0], a.dtype) for name, a in self.spec.arrays.items()
        }

    def checked_state(self, state: State) -> State:
        checked = self.spec.checked(state)
        states, lowest = checked["ta_state"], -self.options.lower_threshold
        if not np.where(checked["features"] == FREE, states == FREE_STATE, states >= lowest).all():
            raise DataError(
                f"ta_state must be {FREE_STATE} in the free slots, where features is {FREE}, and "
                f"at least {lowest} in the others."
            )
        for name in ("features", "active_literals"):
            if _has_repeats(checked[name]):
                raise DataError(f"{name} holds a feature twice in one list.")
        return checked

    def rule(self, part_ends: tuple[int, ...]) -> Settings:
        options = self.options
        return {
            "forget_chance": int(to_chance(1 / self._chosen["s"])),
            "boost": options.boost_true_positive,
            "budget": options.max_included_literals or -1,
            "dynamic": options.dynamic,
        }

    def included_mask(self, state: State) -> Any:
        from scipy.sparse import csr_array

        included = state["ta_state"] >= 0
        cells = included.nonzero()[0], stored_literals(state["features"], self.spec)[included]
        shape = self.spec.n_clauses, 2 * self.spec.n_features
        return csr_array((included[included], cells), shape)

    def clause_form(self) -> ClauseForm:
        return ClauseForm()

    def holding(self, clauses: Clauses) -> State:
        state, (_, n_lists, n_slots) = self.initial_state(0), self.spec.arrays["features"].shape
        negated, features = np.divmod(clauses.literals, clauses.n_features)
        lists = 2 * clauses.owners + negated
        slots = np.arange(len(lists)) - np.searchsorted(lists, lists)
        if negated.max(initial=0) >= n_lists or slots.max(initial=0) >= n_slots:
            raise DataError("These clauses do not fit the lists of the sparse bank.")
        places = clauses.owners, negated, slots
        state["features"][places], state["ta_state"][places] = features, 0
        return state

    def silenced(self, state: State, dropped: Flags) -> State:
        own = {name: state[name].copy() for name in self.spec.arrays}
        own["ta_state"][dropped] = np.minimum(own["ta_state"][dropped], -1)
        return own


def _has_repeats(lists: Array) -> bool:
    ordered = np.sort(lists)
    return bool(((ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] != FREE)).any())
