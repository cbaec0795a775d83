"""Regression: every clause votes upwards, and votes from 0 to T span the range of a target.

With several targets, each owns a run of clauses.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from tmkit.plugin import (
    Array,
    DataError,
    Flags,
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
    shape_of,
    to_chance,
)

TMKIT_ABI_VERSION = 1


Range = tuple[float, float]


class RegressionOptions(TableOptions):
    weighted: bool = Field(
        False,
        description="Learn a weight for each clause, which is far more precise. It is the "
        "default on the sparse and fuzzy banks.",
    )
    y_range: Range | Annotated[tuple[Range, ...], Field(min_length=2)] | None = Field(
        None,
        description="`[lowest, highest]`, or a list of such pairs for several targets. No "
        "prediction lies outside it, and targets that do are clipped, with a "
        "warning. Keep it tight: an error teaches by the square of its share of the "
        "range.",
    )
    empty_clauses_vote: bool = Field(
        True,
        description="Empty clauses vote in prediction, as the intercept. Pruned models have "
        "`false`.",
    )
    partly_labelled: bool = Field(
        False,
        description="NaN in `y` is a target that is not known. It teaches nothing, and counts "
        "in no score.",
    )

    fixed = inferred = frozenset({"y_range"})

    @field_validator("y_range")
    @classmethod
    def _rising(cls, y_range: Any) -> Any:
        for low, high in np.reshape(y_range or (), (-1, 2)).tolist():
            if not 0 < high - low < math.inf:
                raise ValueError("must be [lowest, highest], a finite distance apart")
        return y_range


class RegressionOutput(TableOutput):
    """One number per example, or several. Every clause votes upwards, and the votes from 0 to `T`
    span `y_range`.
    """

    name = "regression"
    Options = RegressionOptions
    shared = True
    keep_sign = True

    def __init__(self, options: RegressionOptions, n_clauses: int) -> None:
        super().__init__(options, n_clauses)
        self.lows, self.highs = np.reshape(options.y_range or (), (-1, 2)).T
        self.shared = len(self.lows) == 1  # type: ignore[misc]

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
        values = _values(y, options.partly_labelled)
        if not len(values):
            raise DataError("y has no rows.")
        ranges = []
        for number, column in enumerate(values.T):
            known = column[~np.isnan(column)]
            where = f" in column {number}" * (values.shape[1] > 1)
            if not len(known) or known.min() == known.max():
                raise DataError(
                    f"Every target{where} is {known[0] if len(known) else math.nan:g}, so their "
                    "range is unknown. Set output.y_range to [lowest, highest]"
                    f"{' for each column' * bool(where)}."
                )
            ranges.append((known.min(), known.max()))
        return {"y_range": ranges if len(ranges) > 1 else ranges[0]}

    @classmethod
    def infer_from_state(
        cls, options: RegressionOptions, n_clauses: int, state: State
    ) -> dict[str, Any]:
        return {"y_range": as_array(state["y_range"], "y_range")} if "y_range" in state else {}

    @property
    def n_outputs(self) -> int:
        return len(self.lows)

    def reset(self, seed: int) -> None:
        self.weights = np.ones((self.n_outputs, self.clauses_per_output), np.int32)

    def state(self) -> State:
        return {"weights": self.weights.flatten(), "y_range": np.array(self.options.y_range)}

    def load_state(self, state: State) -> None:
        own = np.array(self.options.y_range).tolist()
        if (given := as_array(state.get("y_range", own), "y_range").tolist()) != own:
            raise DataError(f"The state has y_range {given}, but this machine has {own}.")
        weights = self.checked_weights(state, (self.n_clauses,))
        self.weights = weights.reshape(self.n_outputs, -1).copy()

    def encode_targets(self, y: Any) -> Array:
        values, low, high = self._targets(y), self.lows, self.highs
        limited = values.clip(low, high)
        # A float32 target misses a range end such as 0.1 by rounding alone, which is no news.
        for k in np.flatnonzero((np.abs(values - limited) > 1e-6 * (high - low)).any(axis=0))[:1]:
            warnings.warn(
                f"Some targets{f' in column {k}' * (len(low) > 1)} lie outside y_range, "
                f"{low[k]:g} to {high[k]:g}. The machine can neither learn nor predict past its "
                "ends; set output.y_range to widen it.",
                stacklevel=2,
            )
        levels = to_chance(np.nan_to_num((limited - low) / (high - low)))
        return np.where(np.isnan(values), -1, levels).astype(np.int32)

    def known_targets(self, targets: Array) -> Flags | None:
        return targets >= 0 if self.options.partly_labelled else None

    def readout(self) -> Readout:
        return Readout("regression", self.margin, y_range=self.options.y_range)

    def predict(self, votes: Integers) -> Array:
        return self.readout().predict(votes)

    def score(self, votes: Integers, y: Any) -> dict[str, float]:
        error = self.predict(votes).reshape(len(votes), self.n_outputs) - self._targets(y)
        if not (known := ~np.isnan(error)).any():
            raise DataError("Every target in y is NaN, so there is nothing to score.")
        scores = {
            "rmse": _root_mean_square(error[known]),
            "mae": float(np.abs(error[known]).mean()),
        }
        if self.n_outputs == 1:
            return scores
        # Targets may be in different units, and the largest would decide the other scores.
        shares = error / (self.highs - self.lows)
        return {"scaled_rmse": _root_mean_square(shares[known])} | scores

    def clause_info(self, clause: int, names: Sequence[str]) -> dict[str, Any]:
        target, weight = clause // self.clauses_per_output, int(self.weights.flat[clause])
        verdict = f"+{weight * float(self.highs[target] - self.lows[target]) / self.margin:.4g}"
        if self.n_outputs == 1:
            return {"weight": weight, "verdict": verdict}
        return {"target": target, "weight": weight, "verdict": f"{names[target]} {verdict}"}

    def _targets(self, y: Any) -> Array:
        values = _values(y, self.options.partly_labelled)
        if values.shape[1] != self.n_outputs:
            raise DataError(
                f"y has shape {shape_of(y, 'y')}, but must hold "
                f"{'one value' if self.n_outputs == 1 else f'{self.n_outputs} values'} per example."
            )
        return values


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _values(y: Any, with_gaps: bool) -> Array:
    """(examples, targets). NaN is a target that is not known."""
    values = as_array(y, "y")
    columns = values.T if values.ndim == 2 and values.shape[1] else [values]
    if len(columns) > 1 and not with_gaps and len(gaps := np.argwhere(np.isnan(values))):
        raise DataError(
            f"y is nan in row {gaps[0, 0]}, column {gaps[0, 1]}. Drop or fill in such rows first, "
            "or set output.partly_labelled to learn from the targets that are known."
        )
    for column in columns:
        known = np.where(np.isnan(column), 0, column) if with_gaps else column
        finite_column(known, "y", "one value, or one row of values, per example")
    return np.asarray(values.reshape(len(values), len(columns)), np.float64)


@hookimpl
def tmkit_outputs() -> list[type[OutputLayer]]:
    return [RegressionOutput]
