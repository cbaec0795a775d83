"""Opens a file as the kind of estimator that it holds."""

from typing import Any

from tmkit.base.errors import HoldsComposite
from tmkit.sklearn._base import BackendRequest, Path, TsetlinEstimator
from tmkit.sklearn._composite import TsetlinComposite


def load(path: Path, backend: BackendRequest = None) -> Any:
    """The `TsetlinClassifier`, `TsetlinRegressor` or `TsetlinComposite` saved at `path`."""
    try:
        return TsetlinEstimator.load(path, backend)
    except HoldsComposite:
        pass
    return TsetlinComposite.load(path, backend)
