"""Graph machines, whose messages pass on the device, against the `cpu` backend."""

from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.machines import assert_same_state
from tests.support.switches import FULL
from tests.support.triton import rules
from tests.support.triton.fake_cuda import FakeCudaDevice
from tests.support.triton.guard import checked_device
from tests.support.triton.problems import DROPOUT, FUZZY, HARD_BUDGET, graph, use_device
from tmkit.base.pacing import Pacer
from tmkit_graph.examples import GraphExamples
from tmkit_triton.device import Limits

GPU_TILES = Limits(commits_per_graph=2)
WIDE = replace(GPU_TILES, graphs=4, node_cells=8192)
TYPED = {"depth": 3, "message_size": 37, "n_edge_types": 40, "n_node_types": 2}
SMALL = {"depth": 2, "message_size": 9, "n_edge_types": 2}

CASES = {
    "two words of clauses, two tiles of nodes": (
        GPU_TILES,
        graph([19, 0, 3], 5, TYPED, "coalesced", 35, 2, {"s": [2, 3, 1.5]}, batch_size=3),
    ),
    "in chunks, with hidden literals": (
        replace(WIDE, scratch_bytes=100, clauses=2),
        graph(
            *([4, 1, 7], 3, SMALL | {"shared_node_draw": True}, "multi_label", 4, 2),
            batch_size=2,
            type="hiding",
            **DROPOUT,
        ),
    ),
    "fuzzy": (WIDE, graph([18, 2, 5], 6, SMALL, "class_owned", 2, 2, FUZZY, batch_size=2)),
}
if FULL:
    ONE_HOT = {"depth": 2, "message_encoding": "one_hot", "n_edge_types": 3}
    CASES |= {
        "no messages": (GPU_TILES, graph([3, 40], 70, {"n_node_types": 3}, "regression", 5, 1)),
        "no edges": (GPU_TILES, graph([0, 0, 4], 2, SMALL, "coalesced", 6, 2, batch_size=1)),
        "many nodes": (GPU_TILES, graph([300, 9, 1], 31, ONE_HOT, "coalesced", 12, 3, HARD_BUDGET)),
        "whole words": (
            GPU_TILES,
            graph([5] * 7, 32, SMALL | {"message_size": 160}, "coalesced", 8, 2, mode="sequential"),
        ),
        "fuzzy, in chunks": (
            replace(WIDE, scratch_bytes=1500, clauses=8),
            graph([6, 20, 0, 9], 6, TYPED, "class_owned", 14, 3, FUZZY, batch_size=3, **DROPOUT),
        ),
    }


def reading_machines(config):
    """On triton and cpu. Each clause but the last tests a literal or two, in any layer."""
    machines = [tmkit.build(config, backend) for backend in ("triton", "cpu")]
    state, rng = machines[1].state_dict(), np.random.default_rng(0)
    for clause in state["ta_state"][:-1]:
        clause[rng.integers(len(clause), size=4 if "LF" in config["bank"] else 2)] += 1
    for machine in machines:
        machine.load_state_dict(state)
    return machines


@pytest.mark.parametrize("name", CASES)
def test_fused(name, monkeypatch, own_registry):
    rules.register()
    limits, (config, x, y) = CASES[name]
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])

    def seen_on(machine):
        before, seen = machine.state_dict()["ta_state"], {"outputs": machine.clause_outputs(x)}
        machine.fit(x, y)
        seen |= machine.state_dict() | {"votes": machine.votes(x, learning=True)}
        assert seen["outputs"].any()
        assert (seen["ta_state"] > before).any()
        return seen

    machine, twin = reading_machines(config)
    expected = seen_on(twin)
    monkeypatch.setattr(GraphExamples, "match", None)  # which passes messages on the host
    assert_same_state(seen_on(machine), expected)


@pytest.mark.interpreted
def test_replays_see_other_edges_on_the_same_nodes(monkeypatch):
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])
    device = use_device(monkeypatch, FakeCudaDevice(monkeypatch, WIDE))
    config, x, y = graph([5, 4], 3, SMALL, "coalesced", 6, 2, batch_size=2)
    machines = reading_machines(config)
    first = machines[0]._model.layers.prepare(x, None).geometry()
    turned = replace(first, edges=first.edges[:, [1, 0, 2]].copy())
    for geometry in first, turned:
        monkeypatch.setattr(GraphExamples, "geometry", lambda self, given=geometry: given)
        for machine in machines:
            machine.fit(x, y)
    assert_same_state(*machines)
    assert (device.counts["captures"], device.counts["replays"]) == (1, 2)
    assert device.downloaded.count((2, 6)) == 2  # the weights after each span
