"""Regression: votes from 0 to T span the range of the targets."""

import warnings
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from tmkit import ConfigError, DataError, Machine
from tmkit.core import rebuilt
from tmkit.descriptions.readout import as_y_range
from tmkit.plugin import finite_column, shape_of
from tmkit.torch._base import TsetlinMachineBase, plain
from tmkit.torch._clauses import Names
from tmkit.torch._module import Settings, UnshapedError


class RegressionTsetlinMachine(TsetlinMachineBase):
    """Every clause votes upwards. Without `y_range`, the first batch's range is taken.

    Empty clauses are the intercept, so they vote in `eval()` mode too. Set the attribute
    `empty_clauses_vote` to False for torchtsetlin's predictions, which leave them out.
    """

    _saved_settings = (*TsetlinMachineBase._saved_settings, "_y_range", "_calibrated")

    weights: Tensor
    n_outputs = 1
    clamp_prediction_votes = True
    empty_clauses_vote = True
    _calibrated: tuple[float, float] | None = None  # what 0 and T votes stand for in prediction

    def __init__(
        self,
        n_features: int | None,
        n_clauses: int,
        T: float,
        s: float = 10.0,
        *,
        y_range: tuple[float, float] | None = None,
        weighted: bool = False,
        max_weight: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.n_clauses, self.T = plain(n_clauses), float(T)
        self.weighted, self.max_weight = bool(weighted), max_weight
        self._y_range = None if y_range is None else tuple(map(float, y_range))
        super().__init__(n_features, n_clauses, s=s, **kwargs)

    def _output_slot(self) -> Settings:
        return {
            "type": "regression",
            "T": self.T,
            "weighted": self.weighted,
            "max_weight": self.max_weight,
            "y_range": (0, 1) if self._y_range is None else self._y_range,
            "empty_clauses_vote": False,  # so that `evaluate_clauses` can leave them off
        }

    def _empty_clauses_vote(self) -> bool:
        return self.training or self.empty_clauses_vote

    @property
    def y_min(self) -> float | None:
        return None if self._y_range is None else self._y_range[0]

    @property
    def y_max(self) -> float | None:
        return None if self._y_range is None else self._y_range[1]

    def set_range(self, y_min: float, y_max: float) -> None:
        """Say what votes of 0 and of T stand for. The clauses stay as they are."""
        self._rebuild({"_y_range": (float(y_min), float(y_max)), "_calibrated": None})

    def calibrate(self, x: Any, y: Any) -> None:
        """Remove the bias of the predictions on these training rows, until the next `update`.

        Learning does not settle at the mean. As `TsetlinRegressor` does, this fits what the votes
        stand for by least squares. The clauses stay, and predictions stay within `y_range`.
        """
        from tmkit.sklearn import _scale  # scikit-learn is slow to import

        if not self.empty_clauses_vote:
            raise ConfigError("calibrate needs the intercept, so set empty_clauses_vote to True.")
        with self._evaluating(x) as (_, rows):
            targets = finite_column(super()._targets(y, 1), "y", "one value per example")
            if not 0 < len(targets) == shape_of(rows)[0]:
                raise DataError(f"x has {shape_of(rows)[0]} rows, and y has {len(targets)}.")
            machine = self._as_it_learns()
            correction = _scale.best_correction(machine, rows, targets.astype(float), None)
            self._calibrated = _scale.corrected(machine, correction).ranges[0]

    def update(self, x: Any, y: Any, sequential: bool | None = None) -> Tensor:
        """Learn a batch. Returns each example's votes from before its commit, clipped to T."""
        votes = super().update(x, y, sequential)
        self._calibrated = None
        return votes

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._calibrated = None

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        if (ends := saved.get("_calibrated")) is not None:
            ends = as_y_range(ends)
        super()._take_state(given, saved)
        if "ta_state" in given:  # a calibration belongs to the clauses that it was made for
            self._calibrated = ends

    def _as_it_learns(self) -> Machine:
        machine = super().to_machine()
        machine.set_options(empty_clauses_vote=bool(self.empty_clauses_vote))
        return machine

    def to_machine(self) -> Machine:
        """A copy as a `tmkit.Machine` that predicts the same, to save, export or interpret."""
        machine = self._as_it_learns()
        if self._calibrated is None:
            return machine
        return rebuilt(machine, {"y_range": self._calibrated}, machine.state_dict())

    def _start_and_width(self) -> tuple[float, float]:
        if self._y_range is None:
            raise UnshapedError(
                "The range of the targets is unknown. Give y_range, or call set_range or update. "
                "A state dict from torchtsetlin does not hold it."
            )
        low, high = self._calibrated or self._y_range
        return low, high - low

    def _require_sizes(self) -> None:
        super()._require_sizes()
        self._start_and_width()

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = super()._targets(y, n_rows)
        if self._y_range is None:
            self._take_range(y)
            warnings.warn(
                f"y_range is now {self._y_range}, that of the first batch. No prediction can lie "
                "outside it, so give y_range if you know it.",
                stacklevel=3,
            )
        return y

    def _take_range(self, y: Any) -> None:
        values = finite_column(y, "y", "one value per example")
        if not len(values) or values.min() == values.max():
            raise DataError("The first targets have no range. Give y_range=(lowest, highest).")
        self.set_range(values.min(), values.max())

    def predict(self, x: Any) -> Tensor:
        """A value per example."""
        self._start_and_width()
        return self.votes_to_targets(self.forward(x))

    def votes_to_targets(self, votes: Tensor) -> Tensor:
        start, width = self._start_and_width()
        return votes.squeeze(-1) / self.T * width + start

    def targets_to_votes(self, y: Tensor) -> Tensor:
        start, width = self._start_and_width()
        return ((y - start) / width).clamp(0, 1) * self.T

    def rules(self, feature_names: Names = None, skip_empty: bool = True) -> list[str]:
        """`IF ... THEN +0.25` for each clause: what it adds to the prediction."""
        per_vote, weights = self._start_and_width()[1] / self.T, self.weights.tolist()
        conditions = self._conditions(feature_names, skip_empty)
        return [f"IF {text} THEN +{weights[j] * per_vote:.4g}" for j, text in conditions.items()]
