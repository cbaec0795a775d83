"""Opens a model file as whatever it holds."""

from typing import Any

import tmkit
from tmkit.base.errors import HoldsClauseModel, HoldsComposite
from tmkit.base.files import PathLike
from tmkit.core import BackendRequest, load


def open_model(
    path: PathLike, backend: BackendRequest = None, only_to_predict: bool = False
) -> Any:
    """A `Machine`, an estimator or a `ClauseModel`. Only an estimator imports scikit-learn.

    With `only_to_predict`, an estimator of tables or text comes as its predicting half.
    """
    try:
        machine = load(path, backend)
    except HoldsClauseModel:
        return tmkit.ClauseModel.load(path, backend)
    except HoldsComposite:
        from tmkit.sklearn import TsetlinComposite

        return TsetlinComposite.load(path, backend)
    if "estimator" not in machine.metadata:
        return machine
    if only_to_predict:
        from tmkit.predicting._tables import table_model

        if half := table_model(machine):
            return half
    from tmkit import sklearn

    return sklearn.load(path, backend)
