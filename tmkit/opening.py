"""Opens a model file as whatever it holds."""

from typing import Any

import tmkit
from tmkit.base.errors import HoldsClauseModel, HoldsComposite
from tmkit.base.files import PathLike
from tmkit.core import BackendRequest, load


def open_model(path: PathLike, backend: BackendRequest = None) -> Any:
    """A `Machine`, an estimator or a `ClauseModel`. Only an estimator imports scikit-learn."""
    try:
        machine = load(path, backend)
    except HoldsClauseModel:
        return tmkit.ClauseModel.load(path, backend)
    except HoldsComposite:
        from tmkit.sklearn import TsetlinComposite

        return TsetlinComposite.load(path, backend)
    if "estimator" not in machine.metadata:
        return machine
    from tmkit import sklearn

    return sklearn.load(path, backend)
