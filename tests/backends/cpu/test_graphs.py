"""Graphs: the fused kernel against the reference, bit for bit, and what it refuses."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
import tmkit_graph.examples
from tests.support.checked_kernels import NO_CHECKED_COPY, paths_taken
from tests.support.cpu_comparison import (
    CPU_VARIANTS,
    TASKS,
    assert_cpu_agrees,
    draw_options,
    full_config,
    make_data,
    on_cpu,
    run,
)
from tests.support.graphs import graph_config, random_batch
from tests.support.machines import assert_same_state
from tests.support.switches import n_examples
from tmkit import GraphBatch
from tmkit.graphs import arrays_of
from tmkit.plugin import Dropout, PackedBits, Span

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")

ENCODINGS = "random", "double_hashing", "one_hot"


def targets(task, n_rows, n_outputs=2):
    return make_data(task, n_rows, 1, n_outputs, seed=1)[1]


@st.composite
def cases(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    task, n_outputs, seed, depth = pick(*TASKS), pick(2, 3), pick(0, 1, 2), pick(2, 3, 1)
    bank, output, feedback = draw_options(pick, task)
    if pick(False, True):
        bank["s"] = [pick(1.0, 3.9, 30.0) for _ in range(depth)]
    config = full_config(task, 1, pick(9, 3, 33, 65), n_outputs, bank, output, feedback, seed)
    shape = {
        "n_features": pick(5, 1, 64, 70),
        "n_edge_types": pick(2, 1, 5),
        "n_node_types": pick(1, 2, 3),
    }
    config["input"] = shape | {
        "type": "graph",
        "depth": depth,
        "message_encoding": pick(*ENCODINGS),
        "message_size": pick(63, 3, 64, 65, 130),
        "message_bits": pick(2, 1, 3),
        "shared_node_draw": pick(False, True),
    }
    sizes = pick([3, 0, 1, 8, 2] * 3, [1] * 9, [0, 0], [64, 65, 5, 129], [2, 513, 7])
    weights = pick(None, np.linspace(1, 0.2, len(sizes)))
    x = random_batch(sizes, **shape, seed=seed)
    return config, x, targets(task, len(x), n_outputs), weights, pick(*CPU_VARIANTS)


def short_clauses(config, spread=4):
    """A state of about two literals a clause. From empty ones, few would fire on so little data."""
    state, rng = tmkit.build(config).state_dict(), np.random.default_rng(0)
    automata = state["ta_state"]
    boundary = config["bank"].get("n_states", 128)
    automata[:] = rng.integers(max(0, boundary - spread), boundary, automata.shape)
    automata[rng.random(automata.shape) < 2 / automata.shape[1]] = min(
        boundary + 9, 2 * boundary - 1
    )
    return state


def assert_agrees_from(state, config, x, y, weights=None, variant=CPU_VARIANTS[-2]):
    seen = []
    for machine in tmkit.build(config, "reference"), on_cpu(config, *variant):
        machine.load_state_dict(state)
        first = {"first votes": machine.votes(x), "first outputs": machine.clause_outputs(x)}
        seen.append(first | run(machine, x, y, weights))
    assert_same_state(*seen)
    return seen[0]


@settings(max_examples=n_examples(20))
@given(cases())
def test_graphs_with_any_options(case):
    config = case[0]
    for state in tmkit.build(config).state_dict(), short_clauses(config):
        assert_agrees_from(state, *case)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("length", [31, 32, 33, 65])
def test_chains_around_a_word(length, encoding):
    x = GraphBatch.from_symbols(np.random.default_rng(length).integers(0, 6, (10, length)))
    config = graph_config(24, {"s": 3.0}, depth=3, message_encoding=encoding, message_size=32)
    config["input"] |= {"symbols": list(range(6)), "n_node_types": 1}
    config["input"]["edge_type_names"] = ["left", "right"]
    config["output"]["n_outputs"] = 2
    seen = assert_agrees_from(short_clauses(config, 100), config, x, np.arange(10) % 2)
    assert seen["first outputs"].any()
    assert seen["clause outputs"].any()


@pytest.mark.parametrize("mode", ["sequential", "batch"])
def test_every_instruction_set_and_thread_count(mode):
    shape = {"n_features": 5, "n_edge_types": 2, "n_node_types": 2}
    config = graph_config(20, {"s": 1.5}, {"n_outputs": 2}, depth=3, message_size=65, **shape)
    config["feedback"] = {"mode": mode, "batch_size": 4}
    seen = assert_cpu_agrees(config, random_batch([9, 70, 0, 520, 3, 6], **shape), np.arange(6) % 2)
    assert seen["clause outputs"].any()


@pytest.mark.parametrize("mode", ["sequential", "batch"])
def test_long_clauses_on_graphs_of_several_tiles(mode):
    shape = {"n_features": 70, "n_edge_types": 3, "n_node_types": 2}
    config = graph_config(6, {"s": 40.0}, {"n_outputs": 2}, depth=3, message_size=100, **shape)
    config["feedback"] = {"mode": mode, "batch_size": 3, "drop_literal_p": 0.1}
    x, state = random_batch([512, 513, 4, 1100], **shape), short_clauses(config)
    # Three clauses spell out a node's features, its silent inbox bits, and one bit that varies.
    probe = tmkit.build(config)
    probe.load_state_dict(state)
    inboxes = [probe.node_messages(x, layer) for layer in (1, 2)]
    nodes = np.hstack([arrays_of(x).features.unpack(), *inboxes])
    for clause in 0, 1, 2:
        node = nodes[np.flatnonzero(arrays_of(x).node_types.ids == clause % 2)[-1 - clause]]
        state["ta_state"][clause] = np.where(np.r_[node, ~node], 140, 100)
        state["ta_state"][
            clause, np.r_[np.zeros(70, bool), nodes[:, 70:].any(axis=0)].tolist() * 2
        ] = 100
        state["ta_state"][clause, 270 + 70 + state["msg_bits"][3, 0]] = 140
    seen = assert_agrees_from(state, config, x, np.arange(4) % 2)
    assert ((state["ta_state"][:3] >= 128).sum(axis=1) > 112).all()
    assert seen["first outputs"][:, :3].any()
    assert not seen["first outputs"][:, :3].all()


@pytest.mark.parametrize(
    ("kind", "task", "message_size", "feedback"),
    [
        ("standard", "coalesced", 515, {"drop_literal_p": 0.1, "drop_granularity": "batch"}),
        ("standard", "class_owned", 63, {"mode": "batch"}),
        ("fuzzy", "class_owned", 130, {"mode": "batch"}),
    ],
)
def test_a_team_passes_messages_together(kind, task, message_size, feedback):
    """Graphs that are split by clauses and by nodes follow each other, also within a commit."""
    shape = {"n_features": 5, "n_edge_types": 70, "n_node_types": 2}
    config = full_config(task, 1, 10, 2, {"type": kind}, {"T": 30}, feedback | {"batch_size": 3})
    config["input"] = shape | {"type": "graph", "depth": 3, "message_size": message_size}
    x = random_batch([64, 65, 3, 1030, 0, 129, 513, 1, 127, 300, 17], **shape)
    y = np.arange(len(x)) % 2
    start = tmkit.build(config).state_dict()
    if kind == "standard":  # a few clauses need no message, and so fire from the start
        start = short_clauses(config, 100)
        start["ta_state"][:4] = 90
        start["ta_state"][range(4), range(4)] = 200

    def run_from_start(machine):
        machine.load_state_dict(start)
        return run(machine, x, y)

    expected = run_from_start(tmkit.build(config, "reference"))
    assert expected["clause outputs"].any()
    with paths_taken() as paths:
        for variant in CPU_VARIANTS:
            assert_same_state(run_from_start(on_cpu(config, *variant)), expected)
    wanted = {"messages joined", "messages of few nodes", "messages shifted far"}
    if not NO_CHECKED_COPY:
        assert paths >= wanted
        assert ("graph split by nodes" in paths) == (kind == "standard")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("mode", ["sequential", "batch"])
def test_the_cpu_backend_takes_the_fused_path(task, mode):
    config = full_config(task, 1, 6, 2, feedback={"mode": mode})
    config["input"] = {"type": "graph", "depth": 2}
    x, machine = random_batch([4] * 9), tmkit.build(config, "cpu")
    with mock.patch.object(tmkit_graph.examples.GraphExamples, "match") as generic:
        machine.fit(x, targets(task, 9))
        machine.update(x, targets(task, 9))
        assert machine.votes(x).shape[0] == 9
    generic.assert_not_called()


def test_chunks_of_edges_never_change_the_result(monkeypatch):
    config, x = graph_config(depth=3, message_size=20), random_batch([6, 9, 2] * 3, n_edge_types=3)
    whole = run(tmkit.build(config, "reference"), x, np.arange(9) % 2)
    monkeypatch.setattr(tmkit_graph.examples, "CHUNK_CELLS", 70)
    assert_same_state(run(tmkit.build(config, "reference"), x, np.arange(9) % 2), whole)


@pytest.mark.parametrize(
    "change",
    [
        {"edges": np.int32([[0, 1, 0], [0, 3, 0]])},
        {"edges": np.int32([[2, 1, 0], [0, 2, 0]])},
        {"edges": np.int32([[-1, 1, 0], [0, 2, 0]])},
        {"edges": np.int32([[0, 1, -1], [0, 2, 0]])},
        {"edges": np.int32([[0, 1], [0, 2]])},
        {"node_starts": np.array([0, 2, 6])},
        {"node_starts": np.array([0, 7, 5])},
        {"node_starts": np.array([], np.int64)},
        {"edge_starts": np.array([0, 1, 3])},
        {"edge_starts": np.array([0, 2])},
        {"node_types": np.int32([0, 0, 0, 0, 1])},
        {"node_types": np.int32([0, 0, 0, 0])},
        {"codes": np.full((6, 2), 8, np.int32)},
        {"codes": np.full((6, 2), -1, np.int32)},
        {"codes": np.zeros((5, 2), np.int32)},
        {"codes": None},
        {"depth": 0},
        {"depth": 3},
        {"message_size": 7},
        {"message_size": 8.5},
        {"n_node_types": 0},
        {"bits": PackedBits(np.zeros((4, 1), np.uint64), 2)},
        {"bits": PackedBits(np.zeros((5, 1), np.uint64), 3)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_native_bank_refuses_a_bad_geometry(change):
    x = GraphBatch.from_edges([[(0, 1)], [(0, 2)]], symbols=["AB", "ABB"])
    machine = tmkit.build(graph_config(depth=2, message_size=8), "cpu")
    machine.fit(x, [0, 1])
    bank, layers, pair = machine._model.bank, machine._model.layers, np.arange(2)
    good, table = layers.prepare(x, machine._model.backend).geometry(), layers.output.table()
    span = Span(0, 0, pair, pair[:, None], None, 2, 1, Dropout(0, False, 0, 0))
    assert bank.learn_span(good, span, layers.rule, table, layers.teaching, None)
    before, bad = machine.state_dict(), replace(good, **change)
    refused = ValueError, TypeError, AttributeError
    with pytest.raises(refused):
        bank.learn_span(bad, span, layers.rule, table, layers.teaching, None)
    with pytest.raises(refused):
        bank.predict_span(bad, 0, 2, table, False)
    assert_same_state(machine.state_dict(), before)
