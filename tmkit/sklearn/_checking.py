"""Finds the settings that are wrong whatever the data, before a long fit gets to them."""

import numpy as np

from tmkit.core import parse_config
from tmkit.sklearn import _config, _images, _refitting
from tmkit.sklearn._state import EstimatorState


def check_parameters(estimator: EstimatorState) -> None:
    parameters = estimator.get_params(deep=False)
    _config.checked_epochs(estimator.epochs)
    _config.requested_backend(estimator.backend, estimator.n_jobs)
    _refitting.check_parameters(estimator.refit, estimator.max_rules)
    _images.checked_augmentation(getattr(estimator, "augment", False))
    if hasattr(type(estimator.encoder), "_checked_parameters"):
        estimator.encoder._checked_parameters()
    if isinstance(estimator.random_state, np.random.Generator | np.random.RandomState):
        parameters["random_state"] = 0  # it must keep its draw for the fit
    config = _config.requested_config(parameters)
    if estimator._kind == "regressor":
        config["output"].setdefault("type", "regression")
    elif config["output"].get("multi_label") or _config.is_partly_labelled(config):
        config["output"].setdefault("type", "coalesced")
    if "type" not in config["input"]:  # the data chooses it, and with it the options
        config["input"] = {}
    parse_config(config)
