"""Small machines and their data."""

import numpy as np

import tmkit
from tmkit.core.backend_choice import start_backend
from tmkit.plugin import BankSpec


def assert_same_state(first, second):
    """Two machines, or two state dicts, are equal bit for bit."""
    first, second = (m if isinstance(m, dict) else m.state_dict() for m in (first, second))
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name, strict=True)


def xor_data(n_rows, n_features=12, noise=0.0, seed=0):
    """y = x0 xor x1, with a share of the labels flipped."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2, (n_rows, n_features), dtype=np.uint8)
    return x, (x[:, 0] ^ x[:, 1] ^ (rng.random(n_rows) < noise)).astype(np.int64)


def bare_bank(backend, states, n_states):
    """A backend's standard bank that holds `states`, with no machine around it."""
    spec = BankSpec(len(states), len(states[0]) // 2, n_states)
    bank = start_backend({"type": backend}, "sequential").backend.create_bank(spec)
    bank.import_state({"ta_state": np.array(states, spec.state_dtype)})
    return bank


def machine_in_state(backend, output, states, weights, n_clauses=None):
    """A machine with N = 4 and s = 1 that holds the given automata and weights."""
    bank = {"n_clauses": n_clauses or len(states), "n_states": 4, "s": 1}
    machine = tmkit.build({"bank": bank, "output": output}, backend)
    machine.load_state_dict({"ta_state": states, "weights": weights})
    return machine


SMALL_OUTPUTS = {
    "class_owned": {"type": "class_owned", "weighted": True},
    "coalesced": {"type": "coalesced"},
    "multi_label": {"type": "coalesced", "multi_label": True},
    "regression": {"type": "regression", "weighted": True},
}


def small_task(task="class_owned", n_rows=60, **feedback):
    """(config, x, y) over 12 features, with three classes or labels."""
    x, _ = xor_data(n_rows)
    config = {"bank": {"n_clauses": 10, "s": 3.9}, "output": dict(SMALL_OUTPUTS[task])}
    y = x[:, :3] if task == "multi_label" else x[:, :2].sum(axis=1, dtype=np.int64)
    return config | {"feedback": feedback}, x, y


def small_machine(task="class_owned", backend=None, **feedback):
    """(machine, x, y) after an epoch of `small_task`."""
    config, x, y = small_task(task, **feedback)
    machine = tmkit.build(config, backend)
    machine.fit(x, y)
    return machine, x, y


def trained(config, *data, backend=None, **options):
    machine = tmkit.build(config, backend)
    machine.fit(*data, **options)
    return machine


def accuracy(predicted, y):
    assert predicted.shape == y.shape
    return (predicted == y).reshape(len(y), -1).all(axis=1).mean()


def median_score(config, make_data, n_rows, epochs, score, noise=0.0):
    """Over seeds 0 to 8, on new rows without noise."""
    scores = []
    for seed in range(9):
        x, y = make_data(n_rows, noise=noise, seed=seed)
        machine = tmkit.build(config | {"seed": seed})
        machine.fit(x, y, epochs=epochs)
        x, y = make_data(1000, seed=1000 + seed)
        scores.append(score(machine.predict(x), y))
    return np.median(scores)
