"""Puts a machine's config together: the data's defaults, under `config`, under the parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from tmkit import ConfigError
from tmkit.base.arguments import is_whole
from tmkit.core import DEFAULT_INPUT, FirstData, component_of, parse_config, unfolds
from tmkit.descriptions.layout import Layout

Config = dict[str, Any]

_SLOTS = ("input", "bank", "output", "feedback", "backend")
_PARAMETER_SLOTS = {
    "n_clauses": "bank",
    "s": "bank",
    "max_included_literals": "bank",
    "T": "output",
    "y_range": "output",
}


def has_settings(parameters: Mapping[str, Any]) -> bool:
    """Whether the user has chosen anything of the machine."""
    return any(parameters.get(name) is not None for name in ("config", *_PARAMETER_SLOTS))


def for_probing(config: Config) -> Config:
    """Its input slot, in a config that is complete."""
    return parse_config({"input": config["input"], "seed": config.get("seed", 0)}).to_dict()


def requested_config(parameters: Mapping[str, Any]) -> Config:
    """What the user asked for, with each slot as a dict of its own."""
    given = {} if parameters["config"] is None else parameters["config"]
    if not isinstance(given, Mapping):
        raise ConfigError(f"config must be a dict of slots, not a {type(given).__name__}.")
    config = dict(given) | {slot: as_slot(slot, given.get(slot)) for slot in _SLOTS}
    for name, slot in _PARAMETER_SLOTS.items():
        if parameters.get(name) is not None:
            config[slot][name] = parameters[name]
    if parameters["random_state"] is not None:
        config["seed"] = seed_of(parameters["random_state"])
    return config


def requested_backend(backend: Any, n_jobs: Any) -> Config | None:
    request = as_slot("backend", backend)
    if n_jobs is not None:
        if not is_whole(n_jobs) or n_jobs == 0:
            raise ConfigError(f"n_jobs must be a count of threads, or -1 for all, not {n_jobs!r}.")
        request["threads"] = int(n_jobs if n_jobs > 0 else effective_n_jobs(n_jobs))
    return request or None


def input_of(config: Config) -> Any:
    """The class of its input layer."""
    return component_of("input", config["input"].get("type", DEFAULT_INPUT))


def has_maps(config: Config) -> bool:
    """Whether a row has a target for each of its pixels."""
    return unfolds(input_of(config))


def is_partly_labelled(config: Config) -> bool:
    """Whether a missing value in y is a target that is not known, rather than a mistake."""
    return bool(config["output"].get("partly_labelled"))


def reads_the_row(config: Config, bits: Any) -> bool:
    """Whether the machine's features will be the very bits of a row, and so have their names."""
    return input_of(config).site not in ("patch", "node") and layout_of(config, bits).is_row


def layout_of(config: Config, bits: Any) -> Layout:
    slot = FirstData(parse_config(config)).with_input(bits).config.input
    layer = slot.component(slot.options)
    layer.attach(config["bank"]["n_clauses"], 1, config["seed"])
    return layer.layout()


def as_slot(slot: str, value: Any) -> Config:
    if isinstance(value, str):
        return {"type": value}
    if value is not None and not isinstance(value, Mapping):
        raise ConfigError(f"{slot} must be a type name or a dict of options, not {value!r}.")
    return dict(value or {})


def checked_epochs(epochs: Any) -> int | None:
    if epochs is not None and not (is_whole(epochs) and epochs >= 1):
        raise ConfigError(f"epochs must be None or a whole number of at least 1, not {epochs!r}.")
    return None if epochs is None else int(epochs)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(1 << 31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(1 << 31))
    if not (is_whole(random_state) and 0 <= random_state < 1 << 64):
        raise ConfigError(
            "random_state must be None, an integer from 0 to 2**64 - 1 or a NumPy generator, not "
            f"{random_state!r}."
        )
    return int(random_state)
