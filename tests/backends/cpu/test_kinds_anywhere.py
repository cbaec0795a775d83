"""The fuzzy and sparse kernels on every input and output, against the portable banks."""

import os
import random

import numpy as np
import pytest

import tmkit
from tests.support.cpu_comparison import (
    CPU_VARIANTS,
    TASKS,
    draw_options,
    full_config,
    make_data,
    on_cpu,
    run,
)
from tests.support.graphs import random_batch
from tests.support.machines import assert_same_state
from tmkit.core import loop
from tmkit.plugin import Sites, pack_bits

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")
N_CASES = int(os.getenv("TMKIT_TEST_EXAMPLES", "4"))


def rows(pick, task, seed):
    n_features = pick(12, 1, 65, 200)
    return {"n_features": n_features}, *make_data(task, pick(9, 40, 70), n_features, 3, seed)


def images(pick, task, seed):
    shape, patch = pick(([1, 5, 7], [2, 3]), ([2, 700], [4]), ([1, 2700], [3]), ([1, 160], [150]))
    layer = {"type": "conv", "input_shape": shape, "patch_size": patch}
    layer |= {"stride": [pick(1, 1, 2)] * len(patch), "position_encoding": shape[1] < 200}
    x, y = make_data(task, 12, np.prod(shape), 3, seed)
    return layer, x.reshape(12, *shape), y


def pixels(pick, task, seed):
    layer = {"type": "segmentation", "input_shape": [2, 4, 5], "patch_size": pick(3, 7)}
    layer |= {"patches_per_commit": pick(16, None), "pixel_order": pick("raster", "shuffle")}
    y = make_data(task, 40, 1, 3, seed)[1]
    y = np.moveaxis(y.reshape(2, 4, 5, 3), -1, 1) if task == "multi_label" else y.reshape(2, 4, 5)
    return layer, make_data(task, 2, 40, 3, seed)[0].reshape(2, 2, 4, 5), y


def graphs(pick, task, seed):
    shape = {"n_features": pick(5, 70), "n_edge_types": 2, "n_node_types": pick(1, 3)}
    layer = {"type": "graph", "depth": pick(2, 3, 1), "message_size": pick(3, 65), **shape}
    x = random_batch(pick([3, 0, 1, 8, 2] * 3, [65, 5, 513, 7]), **shape, seed=seed)
    layer["shared_node_draw"] = pick(False, True)
    return layer, x, make_data(task, len(x), 1, 3, seed)[1]


def fuzzy_bank(pick):
    include_limit, states_num = pick((128, 256), (1, 2), (3, 5))
    bank = {
        "type": "fuzzy",
        "LF": pick(4, 1, 5, 75, 32767),
        "L": pick(8, 150),
        "S": pick(None, 1.5),
    }
    return bank | {"include_limit": include_limit, "states_num": states_num}


def draw_case(number, inputs, draw_bank):
    generator = random.Random(f"{inputs.__name__} {number}")

    def pick(*values):
        return generator.choice(values)

    task, bank = TASKS[number % len(TASKS)], draw_bank(pick)
    _, output, feedback = draw_options(pick, task)
    n_clauses = pick(10, 4, 34)
    if task == "regression":
        output["T"] = pick(2, 5) * n_clauses * bank.get("LF", 1)
        output["weighted"] |= bank["type"] == "sparse"
    layer, x, y = inputs(pick, task, number)
    config = full_config(task, 1, n_clauses, 3, bank, output, feedback, number)
    return config | {"input": layer}, x, y


def assert_fused_agrees(config, x, y, monkeypatch, state=None, variants=CPU_VARIANTS):
    def seen_on(machine):
        if state is not None:
            machine.load_state_dict(state)
        return run(machine, x, y)

    expected = seen_on(tmkit.build(config, "reference"))
    monkeypatch.delattr(loop, "_commit")
    for variant in variants:
        machine = on_cpu(config, *variant)
        assert_same_state(seen_on(machine), expected)
    assert machine.execution.prediction.fused


def with_literals(config, share):
    """A state in which so many of the literals are included."""
    state, limit = tmkit.build(config).state_dict(), config["bank"].get("include_limit", 128)
    state["ta_state"][np.random.default_rng(0).random(state["ta_state"].shape) < share] = limit
    return state


@pytest.mark.parametrize("number", range(N_CASES))
@pytest.mark.parametrize("inputs", [rows, images, pixels, graphs])
def test_fuzzy_is_fused(inputs, number, monkeypatch):
    config, x, y = draw_case(number, inputs, fuzzy_bank)
    state = with_literals(config, 0.1) if number % 3 else None
    some = CPU_VARIANTS[number % min(4, len(CPU_VARIANTS)) :: 4]
    assert_fused_agrees(config, x, y, monkeypatch, state, some)


@pytest.mark.parametrize("length", [20, 2700])
def test_fuzzy_on_a_table_of_sites(length, monkeypatch):
    config = full_config("coalesced", 1, 10, 3, {"type": "fuzzy", "LF": 2})
    config["input"] = {"type": "conv", "input_shape": [2, length], "patch_size": [4]}
    config["input"] |= {"dilation": [2], "position_encoding": length < 200}
    x, y = make_data("coalesced", 12, 2 * length, 3, seed=0)
    state, x = with_literals(config, 0.2), x.reshape(12, 2, length)
    assert_fused_agrees(config, x, y, monkeypatch, state)


def test_fuzzy_clauses_too_long_for_a_list(monkeypatch):
    config = full_config("coalesced", 1, 6, 3, {"type": "fuzzy", "LF": 140})
    config["input"] = {"type": "conv", "input_shape": [1, 160], "patch_size": [150]}
    x, y = make_data("coalesced", 12, 160, 3, seed=0)
    assert_fused_agrees(config, x[:, None], y, monkeypatch, with_literals(config, 0.8))


@pytest.mark.parametrize("weighted", [False, True])
def test_fuzzy_commits_of_pixels_that_outlast_their_planes(weighted, monkeypatch):
    bank, feedback = {"type": "fuzzy"}, {"mode": "batch", "batch_size": 1}
    config = full_config("class_owned", 1, 4, 2, bank, {"weighted": weighted}, feedback)
    config["input"] = {"type": "segmentation", "patch_size": 3, "patches_per_commit": 300}
    x = np.random.default_rng(0).random((1, 27, 27)) < 0.5
    assert_fused_agrees(config, x, np.roll(x, 1, axis=2).astype(int), monkeypatch)


@pytest.mark.parametrize(
    ("shape", "patch", "stride", "task", "full_output"),
    [
        ([1, 6, 7], [3, 2], [1, 1], "class_owned", 4),
        ([2, 3, 5, 8], [2, 2, 3], [1, 2, 3], "coalesced", 5),
        ([1, 9], [5], [2], "regression", 1),
    ],
)
def test_fuzzy_prediction_across_many_images(shape, patch, stride, task, full_output):
    config = full_config(task, 1, 10, 3, {"type": "fuzzy", "LF": full_output})
    config["input"] = {"type": "conv", "input_shape": shape, "patch_size": patch, "stride": stride}
    state, x = with_literals(config, 0.2), np.random.default_rng(0).random((530, *shape)) < 0.5
    votes = []
    for machine in tmkit.build(config, "reference"), *(on_cpu(config, *v) for v in CPU_VARIANTS):
        machine.load_state_dict(state)
        votes.append(machine.votes(x))
    assert votes[0].std(axis=0).all()
    assert (np.array(votes) == votes[0]).all()


def test_fuzzy_regression_of_several_targets():
    config = full_config("regression", 12, 10, 2, {"type": "fuzzy"}, {"y_range": [[0, 1], [-1, 0]]})
    x, y = make_data("regression", 40, 12, 2, seed=0)
    y = np.column_stack([y, -y])
    expected = run(tmkit.build(config, "reference"), x, y)
    assert_same_state(run(on_cpu(config, *CPU_VARIANTS[0]), x, y), expected)


def sparse_bank(pick):
    return {"type": "sparse", "lower_threshold": 6, "max_clause_size": pick(4, 65)}


@pytest.mark.parametrize("number", range(N_CASES // 2))
@pytest.mark.parametrize("inputs", [images, pixels, graphs])
@pytest.mark.parametrize("bank", [fuzzy_bank, sparse_bank])
def test_the_primitives_learn_alike(bank, inputs, number):
    config, x, y = draw_case(3 * number, inputs, bank)
    machine = on_cpu(config, *CPU_VARIANTS[number % len(CPU_VARIANTS)])
    assert machine._model.fused is not None
    machine._model.fused = None
    assert_same_state(run(machine, x, y), run(tmkit.build(config, "reference"), x, y))


@pytest.mark.parametrize("features", [None, (0, 0), (3, 66), (64, 70)])
@pytest.mark.parametrize("kind", ["fuzzy", "sparse"])
def test_any_sites_are_evaluated_alike(kind, features):
    rng, (x, y) = np.random.default_rng(0), make_data("coalesced", 70, 70, 3, seed=0)
    machine = tmkit.build({"bank": {"type": kind, "n_clauses": 10}, "output": "coalesced"}, "cpu")
    machine.fit(x, y, epochs=8)
    sites = Sites(pack_bits(x), np.array([0, 0, 1, 40, 40, 70, 70]))
    request = {"features": features, "start": rng.random((10, 70)) < 0.7}
    request |= {"learning": False, "dropped_literals": rng.random(140) < 0.2}
    found = machine._model.bank.evaluate(sites, **request)
    expected = machine.to("reference")._model.bank.evaluate(sites, **request)
    np.testing.assert_array_equal(found.per_site, expected.per_site)
    np.testing.assert_array_equal(found.outputs, expected.outputs)
    assert expected.outputs.any()
