"""The ways to read a fitted estimator."""

from typing import Any

import numpy as np

from tmkit import Machine
from tmkit.sklearn._targets import Array


class Readable:
    def _fitted(self) -> Machine:
        raise NotImplementedError

    def rules(self, X: Any = None, y: Any = None) -> Any:
        """The rules in the data's own units. With data, they have support and precision."""
        from tmkit.analysis.rules import rules

        return rules(self, X, y)

    @property
    def feature_importances_(self) -> Array:
        """How much the rules rest on each input column. The values sum to 1."""
        from tmkit.analysis.importance import importance

        self._fitted()
        return np.asarray(importance(self))
