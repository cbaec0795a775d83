"""The classic classifier: each class owns its clauses, half voting for it and half against."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from tmkit.plugin import (
    Array,
    ClassifierOptions,
    ConfigError,
    OutputLayer,
    State,
    TableClassifier,
    count_classes,
    hookimpl,
    shape_of,
)

TMKIT_ABI_VERSION = 1


class ClassOwnedOptions(ClassifierOptions):
    n_classes: int | None = Field(
        None,
        ge=2,
        description="By default, the largest label of the first data plus 1. Give it if that "
        "data lacks a class.",
    )
    weighted: bool = Field(False, description="Learn a weight for each clause.")
    one_team: bool = Field(
        False,
        description="For two classes: `n_clauses` in all, half for each. The votes are (v, -v).",
    )

    fixed = frozenset({"n_classes", "one_team"})
    inferred = frozenset({"n_classes"})

    @model_validator(mode="after")
    def _two_classes(self) -> "ClassOwnedOptions":
        if self.one_team and self.n_classes not in (None, 2):
            raise ValueError(f"one_team decides between 2 classes, not {self.n_classes}")
        return self


class ClassOwnedOutput(TableClassifier):
    """One class per example. Each class has its own clauses, half for it and half against. It is
    the default output, except with the sparse bank.
    """

    name = "class_owned"
    Options = ClassOwnedOptions
    shared = False
    keep_sign = True

    def __init__(self, options: ClassOwnedOptions, n_clauses: int) -> None:
        super().__init__(options, n_clauses)
        self.mirrored = options.one_team

    @classmethod
    def check_clauses(cls, options: ClassOwnedOptions, n_clauses: int) -> None:
        if n_clauses < 2:
            raise ConfigError(
                "bank.n_clauses must be at least 2 for a class_owned output: one to vote for the "
                "class and one against."
            )

    @classmethod
    def infer(cls, options: ClassOwnedOptions, y: Any) -> dict[str, Any]:
        return {} if options.n_classes else {"n_classes": count_classes(y, "n_classes")}

    @classmethod
    def infer_from_state(
        cls, options: ClassOwnedOptions, n_clauses: int, state: State
    ) -> dict[str, Any]:
        if options.one_team:
            return {"n_classes": 2}
        shape = shape_of(state.get("weights", ()), "weights")
        return {"n_classes": shape[0] // n_clauses} if shape and shape[0] else {}

    @property
    def n_outputs(self) -> int:
        return int(self.options.n_classes)

    def _polarity(self) -> Array:
        n = self.clauses_per_output
        return np.where(np.arange(n) < (n + 1) // 2, 1, -1).astype(np.int32)

    def reset(self, seed: int) -> None:
        self.weights = np.tile(self._polarity(), (self.n_clauses // self.clauses_per_output, 1))

    def state(self) -> State:
        return {"weights": np.abs(self.weights).ravel()}

    def load_state(self, state: State) -> None:
        magnitudes = self.checked_weights(state, (self.n_clauses,))
        self.weights = magnitudes.reshape(-1, self.clauses_per_output) * self._polarity()

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        owner, weight = clause // self.clauses_per_output, int(self.weights.flat[clause])
        if self.mirrored:
            owner, weight = int(weight < 0), abs(weight)
        verdict = names[owner] if weight > 0 else f"NOT {names[owner]}"
        return {
            "class": owner,
            "class_name": names[owner],
            "polarity": 1 if weight > 0 else -1,
            "weight": abs(weight),
            "verdict": f"{verdict} (weight {abs(weight)})" if self.options.weighted else verdict,
        }


@hookimpl
def tmkit_outputs() -> list[type[OutputLayer]]:
    return [ClassOwnedOutput]
