"""Every kind of machine, on bits: its exports give exactly its votes and predictions."""

import itertools
import math

import numpy as np
import pytest
from scipy import sparse

import tmkit
from tests.support.exports import assert_exact, run_onnx, scramble, set_clauses
from tests.support.machines import SMALL_OUTPUTS, small_machine, small_task
from tmkit.export import to_c, to_onnx
from tmkit.export._onnx import votes as onnx_votes

EVERY_ROW = np.array(list(itertools.product((0, 1), repeat=4)))
HEAVIEST = 2**31 - 1


def assert_varied_and_exact(machine, x):
    assert len(np.unique(assert_exact(machine, x), axis=0)) > 3


def by_hand(output, clauses, weights=None, bank=None, n_features=4):
    """`clauses` lists literals, where n_features + i is NOT x[i]."""
    per_class = len(clauses) // output.get("n_classes", 1)
    config = {"input": {"n_features": n_features}, "bank": {"n_clauses": per_class, **(bank or {})}}
    machine = tmkit.build(config | {"output": output}, "cpu")
    included = [np.isin(np.arange(2 * n_features), literals) for literals in clauses]
    set_clauses(machine, included, weights)
    return machine


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_learned_flat_machines(task):
    machine, x, _ = small_machine(task, "cpu")
    assert_varied_and_exact(machine, x)


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_the_sparse_bank(task):
    config, x, y = small_task(task, n_rows=200)
    config["bank"] |= {"type": "sparse", "negated_literals": task != "multi_label"}
    machine = tmkit.build(config | {"output": config["output"] | {"T": 40}}, "cpu")
    machine.fit(sparse.csr_array(x), y, epochs=5)
    assert_varied_and_exact(machine, x)


@pytest.mark.parametrize("tolerance", [1, 3])
def test_the_fuzzy_bank(tolerance):
    _, x, y = small_task()
    machine = tmkit.build({"bank": {"type": "fuzzy", "n_clauses": 10, "LF": tolerance}}, "cpu")
    machine.fit(x, y, epochs=3)
    assert_varied_and_exact(machine, x)


def test_fuzzy_clauses_vote_when_empty_or_contradictory():
    output = {"type": "class_owned", "n_classes": 2}
    machine = by_hand(output, [[], [0, 4], [1, 5, 2, 3], []], bank={"type": "fuzzy", "LF": 3})
    assert assert_exact(machine, EVERY_ROW)[[0, -1]].tolist() == [[1, -3], [1, -1]]


@pytest.mark.parametrize(
    ("task", "shape", "options"),
    [
        ("class_owned", (2, 19), {"patch_size": [4], "stride": [3]}),
        ("coalesced", (1, 7, 9), {"patch_size": [3, 2]}),
        ("multi_label", (3, 8, 6), {"patch_size": [2, 3], "stride": [3, 2]}),
        ("regression", (2, 4, 5, 6), {"patch_size": [2, 3, 2], "stride": [2, 1, 3]}),
        ("class_owned", (1, 5, 4), {"patch_size": 3, "position_encoding": False}),
        ("coalesced", (2, 3, 3), {"patch_size": 3}),
    ],
)
def test_convolution(task, shape, options):
    config, _, y = small_task(task)
    x = np.random.default_rng(1).random((len(y), *shape)) < 0.3
    config |= {
        "input": {"type": "conv", "input_shape": shape, **options},
        "bank": {"n_clauses": 41},
    }
    machine = tmkit.build(config, "cpu")
    machine.fit(x, y)
    assert_varied_and_exact(scramble(machine, 4), x)


def test_clauses_of_position_alone():
    """They hold wherever their region has a patch, also where empty clauses are silent."""
    machine = tmkit.build(
        {
            "input": {"type": "conv", "input_shape": [1, 4], "patch_size": [2]},
            "bank": {"n_clauses": 4},
            "output": {"type": "regression", "weighted": True, "y_range": [0, 15]},
        }
    )
    clauses = [[2], [3, 6], [], [0, 2, 7]]  # at >= 1; at >= 2 and at < 1; empty; x[0] at 1
    set_clauses(machine, [np.isin(range(8), each) for each in clauses], [1, 2, 4, 8])
    assert assert_exact(machine, EVERY_ROW)[:, 0].tolist() == (5 + 8 * EVERY_ROW[:, 1]).tolist()
    machine.set_options(empty_clauses_vote=False)
    assert assert_exact(machine, EVERY_ROW)[:, 0].tolist() == (1 + 8 * EVERY_ROW[:, 1]).tolist()


@pytest.mark.parametrize("input_layer", [{}, {"type": "conv", "patch_size": [2]}])
def test_a_model_with_no_literal(input_layer):
    machine = tmkit.build({"input": input_layer, "bank": {"n_clauses": 4}}, "cpu")
    machine.fit(EVERY_ROW, np.arange(16) % 3)
    set_clauses(machine, np.zeros_like(machine.included_mask()))
    assert not assert_exact(machine, EVERY_ROW).any()


def test_idle_and_equal_clauses_take_no_room():
    output = {"type": "coalesced", "n_outputs": 2}
    clauses = [[0, 5], [], [1, 5], [0, 5], [2], [3], [3]]
    weights = [[1, 2], [9, 9], [9, 9], [3, -7], [0, 0], [4, -4], [-4, 4]]
    machine = by_hand(output, clauses, weights)
    assert_exact(machine, EVERY_ROW)
    assert to_c(machine) == to_c(by_hand(output, [[0, 5]], [[4, -5]]))
    assert "static const int8_t model_weights[] = {\n    4, -5,\n};" in to_c(machine)


def test_huge_weights_neither_overflow_nor_round():
    output = {"type": "coalesced", "n_outputs": 3}
    weights = [[HEAVIEST, HEAVIEST, -HEAVIEST]] * 5 + [[0, 1, -HEAVIEST]]
    machine = by_hand(output, [[0], [0], [0], [1], [2], [3]], weights)
    votes = assert_exact(machine, EVERY_ROW)
    assert votes[-1].tolist() == [5 * HEAVIEST, 5 * HEAVIEST + 1, -6 * HEAVIEST]
    machine.set_options(clamp_prediction_votes=True, T=2**30)
    assert_exact(machine, EVERY_ROW)


@pytest.mark.parametrize("margin", [3, 2.5, 0.5, math.nextafter(3, 4)])
def test_clamped_votes_tie_as_in_the_machine(margin):
    output = {"type": "coalesced", "n_outputs": 2, "T": margin, "clamp_prediction_votes": True}
    weights = [[1, 1], [2, 2], [4, 4], [-7, -6], [0, 1]]
    machine = by_hand(output, [[0], [1], [2], [3], [7]], weights)
    assert (assert_exact(machine, EVERY_ROW) @ [-1, 1] == 1).all()
    assert set(machine.predict(EVERY_ROW)) == {0, 1}


@pytest.mark.parametrize(("margin", "y_range"), [(13, [0.1, 0.7]), (7.3, [-1e300, 3e-7])])
def test_regression_to_the_last_bit(margin, y_range):
    output = {"type": "regression", "weighted": True, "T": margin, "y_range": y_range}
    assert_varied_and_exact(by_hand(output, [[0], [1], [2], [3]], [1, 2, 4, 8]), EVERY_ROW)


@pytest.mark.parametrize("n_features", [128, 129, 32769])
def test_literals_at_the_edge_of_their_type(n_features):
    output = {"type": "coalesced", "n_outputs": 2}
    clauses = [[2 * n_features - 1], list(range(1, 2 * min(n_features, 300), 2))[:128]]
    machine = by_hand(output, clauses, [[127, -128], [128, 1]], n_features=n_features)
    x = np.array([np.zeros(n_features), np.ones(n_features), np.arange(n_features) % 2], np.uint8)
    assert assert_exact(machine, x)[0].tolist() == [127, -128]


@pytest.mark.parametrize("input_layer", [{}, {"type": "conv", "patch_size": [9]}])
def test_large_models_go_by_lists_and_row_by_row(input_layer, monkeypatch):
    monkeypatch.setattr(onnx_votes, "_MOST_DENSE_CELLS", 0)
    monkeypatch.setattr(onnx_votes, "_MOST_VALUES_A_ROW", 0)
    x = np.random.default_rng(0).integers(0, 2, (30, 40))
    config = {"input": input_layer, "bank": {"n_clauses": 6}, "output": {"weighted": True}}
    machine = tmkit.build(config, "cpu")
    machine.fit(x, np.arange(30) % 10)
    model = to_onnx(scramble(machine, 3))
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    operators = [node.op_type for node in loop.attribute[0].g.node]
    assert "CumSum" in operators
    assert "MatMul" not in operators
    assert run_onnx(model, x)[0] == machine.votes(x).tolist()


@pytest.mark.parametrize(
    ("y_range", "margin"),
    [([1e-50, 3e-50], 4), ([0, 1 + 1e-9], 4), ([-1e-300, 1], 1 + 1e-9)],
    ids=["offset", "width", "margin"],
)
def test_constants_that_float32_would_round_to_0_or_1(y_range, margin):
    output = {"type": "regression", "y_range": y_range, "T": margin}
    machine = tmkit.build({"input": {"n_features": 4}, "bank": {"n_clauses": 2}, "output": output})
    set_clauses(machine, np.eye(2, 8, dtype=bool))
    assert assert_exact(machine, EVERY_ROW).any()
