"""An estimator's parameters as plain JSON, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from tmkit import ConfigError, encoders
from tmkit.predicting._storage import as_plain

# These say where and how a fit runs. Like the backend of a machine, they are no part of a model.
_NOT_SAVED = ("backend", "n_jobs", "progress")


def parameters_to_json(parameters: Mapping[str, Any], seed: int) -> dict[str, Any]:
    plain = {name: value for name, value in parameters.items() if name not in _NOT_SAVED}
    if isinstance(plain["random_state"], np.random.RandomState | np.random.Generator):
        plain["random_state"] = seed
    if isinstance(plain["config"], Mapping):
        plain["config"] = {k: v for k, v in plain["config"].items() if k != "backend"}
    if isinstance(plain.get("class_weight"), Mapping):  # JSON would turn its labels into strings
        plain["class_weight"] = list(plain["class_weight"].items())
    if isinstance(constraints := plain["monotonic_cst"], Mapping):
        plain["monotonic_cst"] = {str(name): direction for name, direction in constraints.items()}
    if isinstance(plain.get("augment"), encoders.Augmentation):
        plain["augment"] = asdict(plain["augment"])
    if isinstance(plain["encoder"], FrozenEstimator):
        plain["encoder"] = "frozen"
    elif hasattr(plain["encoder"], "to_dict"):
        plain["encoder"] = plain["encoder"].to_dict()
    try:
        return dict(as_plain(plain))
    except (AttributeError, TypeError, ValueError) as error:
        raise ConfigError(f"The estimator's parameters must be plain data: {error}.") from None


def parameters_from_json(plain: Mapping[str, Any], fitted_encoder: Any) -> dict[str, Any]:
    parameters = dict(plain)
    if isinstance(plain.get("class_weight"), list):
        parameters["class_weight"] = dict(plain["class_weight"])
    if plain.get("y_range") is not None:
        parameters["y_range"] = tuple(
            tuple(each) if isinstance(each, list) else each for each in plain["y_range"]
        )
    if plain.get("encoder") == "frozen":
        parameters["encoder"] = FrozenEstimator(fitted_encoder)
    elif isinstance(plain.get("encoder"), dict):
        parameters["encoder"] = encoders.from_dict(plain["encoder"])
    return parameters
