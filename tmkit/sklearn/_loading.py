"""Opens a file as the kind of estimator that it holds."""

from typing import Any

from tmkit.base.errors import HoldsComposite
from tmkit.base.files import PathLike
from tmkit.core import BackendRequest
from tmkit.sklearn._base import TsetlinEstimator
from tmkit.sklearn._composite import TsetlinComposite


def load(path: PathLike, backend: BackendRequest = None) -> Any:
    """Open a saved `TsetlinClassifier`, `TsetlinRegressor` or `TsetlinComposite`.

    Parameters
    ----------
    path : str or path
        A file from an estimator's ``save``, or from ``tmkit train``.
    backend : str or dict, optional
        As for `tmkit.build`.
    """
    try:
        return TsetlinEstimator.load(path, backend)
    except HoldsComposite:
        pass
    return TsetlinComposite.load(path, backend)
