"""Regression: every clause votes upwards, and votes from 0 to T span the range of the targets."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import field_validator

from tmkit.plugin import (
    Array,
    DataError,
    Integers,
    OutputLayer,
    Readout,
    State,
    TableOptions,
    TableOutput,
    Task,
    as_array,
    finite_column,
    hookimpl,
    to_chance,
)

TMKIT_ABI_VERSION = 1


class RegressionOptions(TableOptions):
    weighted: bool = False
    y_range: tuple[float, float] | None = None
    empty_clauses_vote: bool = True

    fixed = inferred = frozenset({"y_range"})

    @field_validator("y_range")
    @classmethod
    def _rising(cls, y_range: tuple[float, float] | None) -> tuple[float, float] | None:
        if y_range is not None and not 0 < y_range[1] - y_range[0] < math.inf:
            raise ValueError("must be [lowest, highest], a finite distance apart")
        return y_range


class RegressionOutput(TableOutput):
    name = "regression"
    Options = RegressionOptions
    shared = True
    keep_sign = True

    @classmethod
    def task(cls, options: RegressionOptions) -> Task:
        return "regression"

    @classmethod
    def empty_clauses_vote(cls, options: RegressionOptions) -> bool:
        return options.empty_clauses_vote

    @classmethod
    def infer(cls, options: RegressionOptions, y: Any) -> dict[str, Any]:
        if options.y_range:
            return {}
        values = _values(y)
        if not len(values):
            raise DataError("y has no rows.")
        if values.min() == values.max():
            raise DataError(
                f"Every target is {values[0]:g}, so their range is unknown. Set output.y_range to "
                "[lowest, highest]."
            )
        return {"y_range": (values.min(), values.max())}

    @classmethod
    def infer_from_state(
        cls, options: RegressionOptions, n_clauses: int, state: State
    ) -> dict[str, Any]:
        return {"y_range": as_array(state["y_range"], "y_range")} if "y_range" in state else {}

    @property
    def n_outputs(self) -> int:
        return 1

    def reset(self, seed: int) -> None:
        self.weights = np.ones((1, self.n_clauses), np.int32)

    def state(self) -> State:
        return {"weights": self.weights[0].copy(), "y_range": np.array(self.options.y_range)}

    def load_state(self, state: State) -> None:
        own = list(self.options.y_range)
        if (given := as_array(state.get("y_range", own), "y_range").tolist()) != own:
            raise DataError(f"The state has y_range {given}, but this machine has {own}.")
        self.weights = self.checked_weights(state, (self.n_clauses,))[None].copy()

    def encode_targets(self, y: Any) -> Array:
        values, (low, high) = _values(y), self.options.y_range
        limited = values.clip(low, high)
        # A float32 target misses a range end such as 0.1 by rounding alone, which is no news.
        if (np.abs(values - limited) > 1e-6 * (high - low)).any():
            warnings.warn(
                f"Some targets lie outside y_range, {low:g} to {high:g}. The machine can neither "
                "learn nor predict past its ends; set output.y_range to widen it.",
                stacklevel=2,
            )
        return to_chance((limited - low) / (high - low)).astype(np.int32)[:, None]

    def readout(self) -> Readout:
        return Readout("regression", self.margin, y_range=self.options.y_range)

    def predict(self, votes: Integers) -> Array:
        return self.readout().predict(votes)

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        error = self.predict(votes) - _values(y)
        return {"rmse": float(np.sqrt(np.mean(error**2))), "mae": float(np.abs(error).mean())}

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        weight, (low, high) = int(self.weights[0, clause]), self.options.y_range
        return {"weight": weight, "verdict": f"+{weight * (high - low) / self.margin:.4g}"}


def _values(y: Any) -> Array:
    return finite_column(y, "y", "one value per example").astype(np.float64)


@hookimpl
def tmkit_outputs() -> list[type[OutputLayer]]:
    return [RegressionOutput]
