"""Regression: votes from 0 to T span the range of the targets."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tmkit import ConfigError, DataError, Machine
from tmkit.core import model_of, rebuilt
from tmkit.descriptions.readout import as_y_range
from tmkit.plugin import Array, as_array, finite_column, shape_of
from tmkit.torch._base import TsetlinMachineBase, plain
from tmkit.torch._clauses import Names
from tmkit.torch._module import Settings, UnshapedError
from tmkit.torch._recent import RecentRows

_CALIBRATION = "calibration"  # the state dict's key


class RegressionTsetlinMachine(TsetlinMachineBase):
    """Predicts one number. Every clause votes upwards, and 0 to `T` votes span the targets.

    Learning does not settle at the mean of the targets. So, once it has learned from 100 rows,
    the model calibrates itself on the latest 4,096 whenever it next predicts or is saved. It keeps
    those rows in memory only. A calibrated model's state dict has the extra key ``calibration``.

    Parameters
    ----------
    n_features, n_clauses, T, s
        As in `TsetlinMachine`, but `n_clauses` counts all the clauses.
    y_range : (float, float), optional
        The lowest and highest prediction. Targets outside it are clipped, with a warning. By
        default it widens to hold every target that the model learns from.
    weighted, max_weight
        As in `TsetlinMachine`.

    Attributes
    ----------
    empty_clauses_vote : bool
        Empty clauses are the intercept, so they vote in ``eval()`` mode too. Set this to False for
        torchtsetlin's predictions, which leave them out and are not calibrated.
    n_outputs : int
        Always 1.
    """

    _saved_settings = (*TsetlinMachineBase._saved_settings, "_y_range", "_range_grows")

    weights: Tensor
    n_outputs = 1
    clamp_prediction_votes = True
    empty_clauses_vote = True
    _calibrated: tuple[float, float] | None = None  # what 0 and T votes stand for in prediction
    _range_grows = False  # if it came from the targets
    _recent: RecentRows | None = None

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
        return super()._empty_clauses_vote() or self.empty_clauses_vote

    @property
    def y_min(self) -> float | None:
        """The low end of the range, or None while that is unknown."""
        return None if self._y_range is None else self._y_range[0]

    @property
    def y_max(self) -> float | None:
        """The high end of the range."""
        return None if self._y_range is None else self._y_range[1]

    def set_range(self, y_min: float, y_max: float) -> None:
        """Fix what 0 and `T` votes stand for. The clauses stay, and a calibration is dropped."""
        self._rebuild({"_y_range": (float(y_min), float(y_max)), "_range_grows": False})
        self._calibrated = self._recent = None

    # Calibration

    def calibrate(self, x: Any, y: Any) -> None:
        """Calibrate on these training rows instead of the latest ones, until it learns more.

        As `tmkit.sklearn.TsetlinRegressor` does, this fits what the votes stand for by least
        squares. The clauses stay as they are, and predictions stay within the range.
        """
        if not self.empty_clauses_vote:
            raise ConfigError("calibrate needs the intercept, so set empty_clauses_vote to True.")
        with self._evaluating(x) as (_, rows):
            targets = _values(super()._targets(y, 1))
            if not 0 < len(targets) == shape_of(rows)[0]:
                raise DataError(f"x has {shape_of(rows)[0]} rows, and y has {len(targets)}.")
            self._calibrate(rows, targets)

    def _calibrate(self, rows: Any, targets: Array) -> None:
        from tmkit.sklearn import _scale  # scikit-learn is slow to import

        machine = self._as_it_learns()
        correction = _scale.best_correction(machine, rows, targets.astype(float), None)
        self._calibrated = _scale.corrected(machine, correction).ranges[0]
        if self._recent:
            self._recent.is_used = True

    def _calibration(self) -> tuple[float, float] | None:
        """Up to date. A loaded one serves until there are enough new rows to replace it."""
        if not self.empty_clauses_vote:
            return None
        if (recent := self._recent) and recent.are_enough and not recent.is_used:
            self._calibrate(*recent.joined())
        return self._calibrated

    def update(self, x: Any, y: Any, sequential: bool | None = None) -> Tensor:
        """Learn a batch. Returns each example's votes from before its feedback, clipped to T."""
        old_range = self._y_range
        votes = super().update(x, y, sequential)
        if self._recent is None:
            earlier_rows = model_of(self._machine()).progress.examples - len(votes)
            still_holds = self._calibrated is not None and self._y_range == old_range
            self._recent = RecentRows(earlier_rows * still_holds)
        self._recent.add(self._rows(x), as_array(y, "y").reshape(-1))
        return votes

    def reset_parameters(self) -> None:
        """Start again with the same sizes and range, as a model that was just built."""
        super().reset_parameters()
        self._calibrated = self._recent = None

    # State dicts and pickles

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # A tensor, because `dict(state)` and safetensors drop `_metadata`, and a model that had
        # lost its calibration would predict with a bias and no error.
        if ends := self._calibration():
            both = torch.tensor([self._y_range, ends], dtype=torch.float64, device=self.device)
            destination[prefix + _CALIBRATION] = both

    def _load_from_state_dict(
        self, state_dict: Mapping[str, Any], prefix: str, metadata: Mapping[str, Any], *rest: Any
    ) -> None:
        state, saved = dict(state_dict), metadata.get("tmkit", {})
        if (both := state.pop(prefix + _CALIBRATION, None)) is not None and isinstance(saved, dict):
            metadata = {**metadata, "tmkit": saved | {_CALIBRATION: both}}
        super()._load_from_state_dict(state, prefix, metadata, *rest)

    def _take_state(self, given: Mapping[str, Tensor], saved: Settings) -> None:
        ends = saved.get("_calibrated")  # where earlier versions kept it
        if _CALIBRATION in saved:
            both = as_array(saved[_CALIBRATION], _CALIBRATION)
            if both.shape != (2, 2):
                raise DataError(f"{_CALIBRATION} has shape {both.shape}, but must be (2, 2).")
            saved, ends = saved | {"_y_range": as_y_range(both[0])}, both[1]
        ends = None if ends is None else as_y_range(ends)
        grows = {} if saved.get("_y_range") is None else {"_range_grows": False}
        super()._take_state(given, grows | saved)
        if "ta_state" in given:  # a calibration belongs to the clauses that it was made for
            self._calibrated, self._recent = ends, None

    def __getstate__(self) -> dict[str, Any]:
        self._calibration()
        return super().__getstate__() | {"_recent": None}  # a saved model holds no training rows

    # The scale of the votes

    def _as_it_learns(self) -> Machine:
        machine = super().to_machine()
        machine.set_options(empty_clauses_vote=bool(self.empty_clauses_vote))
        return machine

    def to_machine(self) -> Machine:
        """A copy as a `tmkit.Machine` that predicts the same, to save, export or interpret."""
        machine = self._as_it_learns()
        if (ends := self._calibration()) is None:
            return machine
        return rebuilt(machine, {"y_range": ends}, machine.state_dict())

    def _start_and_width(self, calibrated: bool = True) -> tuple[float, float]:
        if self._y_range is None:
            raise UnshapedError(
                "The range of the targets is unknown. Give y_range, or call set_range or update. "
                "A state dict from torchtsetlin does not hold it."
            )
        low, high = (calibrated and self._calibration()) or self._y_range
        return low, high - low

    def _require_sizes(self) -> None:
        super()._require_sizes()
        self._start_and_width(calibrated=False)

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = super()._targets(y, n_rows)
        if self._y_range is None or self._range_grows:
            self._widen_range(y)
        return y

    def _widen_range(self, y: Any) -> None:
        """That changes what a vote stands for, which the next calibration makes up for."""
        values = _values(y)
        ends = [*(self._y_range or ()), *((values.min(), values.max()) if len(values) else ())]
        if not ends or min(ends) == max(ends):
            raise DataError("The first targets have no range. Give y_range=(lowest, highest).")
        if (wider := (float(min(ends)), float(max(ends)))) != self._y_range:
            self._rebuild({"_y_range": wider, "_range_grows": True})

    def predict(self, x: Any) -> Tensor:
        """A calibrated value for each example."""
        start, width = self._start_and_width()
        with self._predicting():
            return self.forward(x).squeeze(-1) / self.T * width + start

    def _conversion(self) -> tuple[float, float]:
        """A loop that converts each batch's votes must not calibrate for each."""
        is_learning = self.training and self._recent is not None and not self._recent.is_used
        return self._start_and_width(calibrated=not is_learning)

    def votes_to_targets(self, votes: Tensor) -> Tensor:
        """The values that votes stand for: as in `predict`, or amid training as in learning."""
        start, width = self._conversion()
        return votes.squeeze(-1) / self.T * width + start

    def targets_to_votes(self, y: Tensor) -> Tensor:
        """The reverse of `votes_to_targets`, clipped to 0 to `T`."""
        start, width = self._conversion()
        return ((y - start) / width).clamp(0, 1) * self.T

    def rules(self, feature_names: Names = None, skip_empty: bool = True) -> list[str]:
        """`IF ... THEN +0.25` for each clause: what it adds to the prediction."""
        per_vote, weights = self._start_and_width()[1] / self.T, self.weights.tolist()
        conditions = self._conditions(feature_names, skip_empty)
        return [f"IF {text} THEN +{weights[j] * per_vote:.4g}" for j, text in conditions.items()]


def _values(y: Any) -> Array:
    return finite_column(y, "y", "one value per example")
