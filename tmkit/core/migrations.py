"""Brings what an earlier format version saved up to the current one."""

from typing import Any

import numpy as np

from tmkit.base.types import State
from tmkit.core.config import Config
from tmkit.core.model import Layers


def migrated(version: int, config: Config, metadata: dict[str, Any], arrays: State) -> Config:
    """In format 1, no regression let its empty clauses vote in prediction.

    They vote from now on where they are the intercept that it learned. They stay silent where
    `y_range` was already moved to make up for them, by an estimator or by pruning.
    """
    option = "empty_clauses_vote"
    if version > 1 or not hasattr(config.output.options, option):
        return config
    made_up_for = "estimator" in metadata or (bool(arrays) and _was_pruned(config, arrays))
    return config.with_options({option: not made_up_for})


def _was_pruned(config: Config, arrays: State) -> bool:
    """Pruning empties clauses and gives each a weight of 1. Learning keeps their sum below T."""
    layers = Layers(config)
    included = layers.kind.included_mask(layers.kind.checked_state(arrays))
    layers.load_state(arrays)
    weights = layers.output.state()["weights"][np.asarray(included.sum(axis=1)).ravel() == 0]
    untaught = config.output.options.weighted and len(weights) > 0 and (weights == 1).all()
    return bool(untaught or weights.sum(dtype=np.int64) >= layers.output.margin)
