"""The fuzzy and sparse banks with every input and output: cases worked by hand, and known tasks."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import r2_score

import tmkit
from tests.support.machines import assert_same_state
from tests.support.windows import including
from tmkit.layers import many_sites
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

ONE_THREAD = {"type": "cpu", "threads": 1}
WINDOWS_OF_THREE = {"type": "conv", "input_shape": [1, 6], "patch_size": [3]}


def one_clause(backend, literals, layer=None, n_features=3, full_output=3, seed=0):
    """With so high a T, a target of 1 all but surely gives Type I. State 4 includes."""
    layer = layer or WINDOWS_OF_THREE | {"position_encoding": False}
    bank = {"type": "fuzzy", "n_clauses": 1, "LF": full_output, "include_limit": 4, "states_num": 8}
    output = {"type": "regression", "y_range": [0, 1], "T": 10**6}
    machine = tmkit.build({"input": layer, "bank": bank, "output": output, "seed": seed}, backend)
    states = np.where(including(n_features, literals), 4, 2)
    machine.load_state_dict(machine.state_dict() | {"ta_state": states})
    return machine


def taught_by(machine, row):
    machine.update([[row]], [1.0])
    return tuple(machine.state_dict()["ta_state"][0].tolist())


def test_a_clause_outputs_its_best_patch(backend):
    x = [[0, 0, 0, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 1, 0, 1], [0, 1, 1, 1, 0, 1]]
    machine, x = one_clause(backend, [0, 1, 2]), np.array(x)[:, None]
    assert machine.clause_outputs(x)[:, 0].tolist() == [0, 1, 2, 3]
    assert machine.votes(x)[:, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(4))
def test_the_best_patch_teaches(backend, seed):
    """The patches 100, 001, 010 and 101 all fire, and the last scores most."""
    machine = one_clause(backend, [0, 1, 2], seed=seed)
    assert taught_by(machine, [1, 0, 0, 1, 0, 1]) == (5, 4, 5, 1, 3, 1)


def test_any_of_the_best_patches_may_teach(backend):
    """011 and 110 score 2, and 001 and 100 only 1."""
    machines = (one_clause(backend, [0, 1, 2], seed=seed) for seed in range(12))
    after = {taught_by(machine, [0, 0, 1, 1, 0, 0]) for machine in machines}
    assert after == {(4, 5, 5, 3, 1, 1), (5, 5, 4, 1, 1, 3)}


def test_only_the_best_nodes_send_and_go_on(backend):
    """The clause asks for both features and for its own message. Node 0 sends to node 1."""
    layer = {"type": "graph", "n_features": 2, "n_edge_types": 1, "n_node_types": 1, "depth": 2}
    layer |= {"message_size": 1, "message_bits": 1}
    features = [[[1, 1], [1, 1]], [[1, 0], [1, 1]], [[1, 0], [0, 1]], [[0, 0], [0, 0]]]
    x = tmkit.GraphBatch.from_edges([[[0, 1]]] * 4, features=np.array(features))
    assert one_clause(backend, [0, 1, 2], layer).votes(x)[:, 0].tolist() == [3, 2, 2, 1]


def marked_task(kind):
    """(input, x, y): which of three marks is among the blanks. For pixels, the one on the left."""
    rng = np.random.default_rng(0)
    if kind == "segmentation":
        marks = rng.integers(0, 3, (8, 25))
        x = np.moveaxis(np.eye(3, dtype=bool)[marks], -1, 1)
        return {"type": kind, "patch_size": [3]}, x, np.pad(marks[:, :-1], [(0, 0), (1, 0)])
    y, x = rng.integers(0, 3, 200), np.zeros((200, 3, 4), bool)
    x[np.arange(200), y, rng.integers(0, 4, 200)] = True
    if kind == "conv":
        return {"type": kind, "patch_size": [2], "position_encoding": False}, x, y
    if kind == "graph":
        chains = [
            ["ABC"[k] if bit else None for bit in row[k]] for row, k in zip(x, y, strict=True)
        ]
        return {"type": kind, "message_size": 8}, tmkit.GraphBatch.from_symbols(chains), y
    return {"type": kind}, x.reshape(200, -1), y


BANKS = {
    "fuzzy": {"type": "fuzzy", "n_clauses": 16, "LF": 2, "L": 3},
    "sparse": {"type": "sparse", "n_clauses": 16, "lower_threshold": 12, "max_clause_size": 16},
}
OUTPUTS = {
    "class_owned": {"type": "class_owned"},
    "coalesced": {"type": "coalesced"},
    "multi_label": {"type": "coalesced", "multi_label": True},
    "regression": {"type": "regression"},
}


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("kind", ["flat", "conv", "segmentation", "graph"])
@pytest.mark.parametrize("bank", BANKS)
def test_every_combination_learns(bank, kind, output):
    layer, x, y = marked_task(kind)
    if output == "multi_label":
        y = np.stack([y > 0, y > 1], axis=1)
    config = {"input": layer, "bank": BANKS[bank], "output": OUTPUTS[output]}
    generic = bank == "sparse" and kind != "flat"
    if generic:
        config["feedback"] = {"mode": "batch", "batch_size": 1 if kind == "segmentation" else 25}
    machine = tmkit.build(config, ONE_THREAD)
    machine.fit(x, y, epochs=20 if not generic else 6 if kind == "conv" else 3)
    predicted = machine.predict(x).ravel()
    if output == "regression":
        assert r2_score(y.ravel(), predicted) > 0.5
    else:
        assert (predicted == y.ravel()).mean() > 0.85


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize("bank", ["fuzzy", "sparse"])
def test_chunks_of_patches_change_nothing(bank, mode, monkeypatch):
    layer, x, y = marked_task("conv")
    bank = BANKS[bank] | {"n_clauses": 6} | ({"lower_threshold": 6} if bank == "sparse" else {})
    config, x, y, states = {"input": layer, "bank": bank, "output": "coalesced"}, x[:15], y[:15], []
    for cells in many_sites.CHUNK_CELLS, 12:
        monkeypatch.setattr(many_sites, "CHUNK_CELLS", cells)
        machine = tmkit.build(config | {"feedback": {"mode": mode, "batch_size": 3}}, "reference")
        machine.fit(x, y)
        assert machine.included_mask().sum()
        states.append(machine.state_dict() | {"votes": machine.votes(x)})
    assert_same_state(*states)


@pytest.mark.parametrize("output", [{}, {"weighted": True}, {"type": "coalesced"}])
def test_a_fuzzy_classifier_reads_digits_by_convolution(output):
    x, y = load_digits(return_X_y=True)
    x = x.reshape(-1, 8, 8) > 7
    config = {"input": {"type": "conv", "patch_size": 5}, "bank": "fuzzy", "output": output}
    model = TsetlinClassifier(config=config, epochs=3, backend=ONE_THREAD, random_state=0)
    assert model.fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.88


def test_a_fuzzy_regressor_learns_with_its_defaults():
    x, y = make_friedman1(600, random_state=0)
    model = TsetlinRegressor(
        config={"bank": "fuzzy"}, epochs=60, backend=ONE_THREAD, random_state=0
    )
    assert model.fit(x[:400], y[:400]).score(x[400:], y[400:]) > 0.75
