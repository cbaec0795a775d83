"""Regression: votes from 0 to T span the range of the targets."""

import warnings
from typing import Any

from torch import Tensor

from tmkit import DataError
from tmkit.plugin import finite_column
from tmkit.torch._base import TsetlinMachineBase, plain
from tmkit.torch._clauses import Names
from tmkit.torch._module import Settings, UnshapedError


class RegressionTsetlinMachine(TsetlinMachineBase):
    """Every clause votes upwards. Without `y_range`, the first batch's range is taken."""

    _saved_settings = (*TsetlinMachineBase._saved_settings, "_y_range")

    weights: Tensor
    n_outputs = 1
    clamp_prediction_votes = True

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
            "empty_clauses_vote": False,  # in eval() mode, as in torchtsetlin
        }

    @property
    def y_min(self) -> float | None:
        return None if self._y_range is None else self._y_range[0]

    @property
    def y_max(self) -> float | None:
        return None if self._y_range is None else self._y_range[1]

    def set_range(self, y_min: float, y_max: float) -> None:
        """Say what votes of 0 and of T stand for. The clauses stay as they are."""
        self._rebuild({"_y_range": (float(y_min), float(y_max))})

    def _start_and_width(self) -> tuple[float, float]:
        if self._y_range is None:
            raise UnshapedError(
                "The range of the targets is unknown. Give y_range, or call set_range or update. "
                "A state dict from torchtsetlin does not hold it."
            )
        return self._y_range[0], self._y_range[1] - self._y_range[0]

    def _require_sizes(self) -> None:
        super()._require_sizes()
        self._start_and_width()

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = super()._targets(y, n_rows)
        if self._y_range is None:
            values = finite_column(y, "y", "one value per example")
            if not len(values) or values.min() == values.max():
                raise DataError("The first targets have no range. Give y_range=(lowest, highest).")
            self.set_range(values.min(), values.max())
            warnings.warn(
                f"y_range is now {self._y_range}, that of the first batch. No prediction can lie "
                "outside it, so give y_range if you know it.",
                stacklevel=3,
            )
        return y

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
