"""Machines in states that are hard to reach by learning."""

import numpy as np

from tests.support.triton.problems import both
from tmkit_triton.fuzzy import FuzzyBank
from tmkit_triton.sparse import SparseBank

BANKS = {"sparse": SparseBank, "fuzzy": FuzzyBank}


def lived_in(machine, rng):
    """A state that few rows would never reach: ragged lists, and automata at every edge."""
    state, bank = machine.state_dict(), machine.config["bank"]
    n_features, shape = machine._model.layers.input.n_features, state["ta_state"].shape
    if bank["type"] == "standard":
        limit = bank["n_states"]
        included = rng.random(shape) < rng.choice([1, 4, 16], (shape[0], 1)) / shape[1]
        low, high = rng.choice([0, 1, limit - 1], shape), rng.choice([limit, 2 * limit - 1], shape)
        return state | {"ta_state": np.where(included, high, low)}
    if bank["type"] == "fuzzy":
        limit, top = bank["include_limit"], bank["states_num"] - 1
        included = rng.random(shape) < rng.random((shape[0], 1)) * 6 / n_features
        low, high = (
            rng.choice([0, max(0, limit - 2), limit - 1], shape),
            rng.choice([limit, top], shape),
        )
        return state | {"ta_state": np.where(included, high, low)}

    def lists(*shape):
        """Distinct features, with anything from no gaps to many."""
        choices = np.tile(np.arange(max(n_features, shape[-1])), (*shape[:-1], 1))
        features = rng.permuted(choices, axis=-1)[..., : shape[-1]]
        gaps = rng.random(shape) < rng.choice([0, 0.3, 0.8], (*shape[:-1], 1))
        return np.where(gaps | (features >= n_features), -1, features)

    features, lowest = lists(*shape), -bank["lower_threshold"]
    included = rng.random(shape) < 0.5 / min(n_features, shape[-1])
    states = np.where(included, rng.choice([0, 127], shape), rng.choice([lowest, -2, -1], shape))
    return state | {
        "features": features,
        "ta_state": np.where(features < 0, -128, states),
        "active_literals": lists(*state["active_literals"].shape),
        "active_cursors": rng.integers(bank["active_literals"], size=len(state["active_cursors"])),
    }


def machines_for(config, rng):
    """On the kernels, and on the portable bank."""
    machines = both(config)
    state = lived_in(machines[1], rng)
    for machine in machines:
        machine.load_state_dict(state)
    assert type(machines[0]._model.bank) is BANKS[config["bank"]["type"]]
    assert type(machines[1]._model.bank).__name__.startswith("Portable")
    return machines
