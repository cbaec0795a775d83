"""What a plugin states as data gives the bits of `reference`: chances, masks, barriers, sites."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.machines import assert_same_state
from tests.support.switches import FULL
from tests.support.triton import rules
from tests.support.triton.fake_cuda import FakeCudaDevice
from tests.support.triton.guard import checked_device
from tests.support.triton.kinds import machines_for
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    FUZZY,
    HARD_BUDGET,
    SPARSE,
    TINY,
    both,
    conv,
    problem,
    segmentation,
    use_device,
)
from tests.support.triton.rules import BARRIERS, scattered, two_targets
from tmkit import GraphBatch
from tmkit.base.pacing import Pacer
from tmkit.plugin import (
    BankRule,
    BankSpec,
    Feedback,
    Sites,
    StandardAutomata,
    pack_bits,
    to_chance,
)
from tmkit_triton.device import Limits
from tmkit_triton.standard import StandardBank

CURVED = {"type": "curved", "frozen_clauses": [1]}
HIDING = CURVED | {"type": "hiding"}
PLAIN_ONLY, ONE_TEAM = {"negated_literals": False}, {"one_team": True, "T": 3}
GPU_TILES = Limits()


@pytest.fixture(autouse=True)
def _plugins(own_registry):
    rules.register()


def lived_in_pair(config):
    """Clauses include a few literals from the start, so that matching them tells."""
    rng = np.random.default_rng(0)
    if "type" in config["bank"]:
        return machines_for(config, rng)
    machines = both(config)
    state, n_states = machines[1].state_dict(), machines[1].config["bank"]["n_states"]
    automata = state["ta_state"]
    included = (rng.random(automata.shape) < 3 / automata.shape[1]) & (automata == n_states - 1)
    for machine in machines:
        machine.load_state_dict(state | {"ta_state": automata + included})
    return machines


def assert_learns_alike(machines, x, y):
    before, seen = machines[1].state_dict(), []
    for machine in machines:
        machine.fit(x, y, shuffle=False)
        seen.append(machine.state_dict() | {"votes": machine.votes(x)})
    assert (seen[1]["ta_state"] != before["ta_state"]).any()
    assert_same_state(*seen)


FUSED = {
    "every switch": problem("coalesced", 19, 5, 3, 8, BARRIERS, batch_size=3, **HIDING, **DROPOUT),
    "a site table": scattered("class_owned", 37, 3, 2, 6, PLAIN_ONLY, batch_size=3, **HIDING),
    "fuzzy, two weighted targets": two_targets(9, 3, 5, FUZZY, **CURVED),
    "fuzzy, one team": problem("class_owned", 9, 4, 2, 6, FUZZY, ONE_TEAM, batch_size=3),
    "sparse, focused": problem("coalesced", 9, 4, 3, 5, SPARSE, **CURVED, **FOCUSED),
}
MORE_FUSED = {
    "one team": problem("class_owned", 9, 4, 2, 6, {}, ONE_TEAM, type_i_ii_ratio=2.0),
    "sequential": problem("multi_label", 19, 3, 3, 4, HARD_BUDGET, mode="sequential", **HIDING),
    "every class": problem("coalesced", 5, 3, 5, 5, teach_every_class=True, **CURVED),
    "the widest states": problem(
        "regression", 5, 4, 1, 6, {"n_states": 2**30, "absorbing_exclude": 2**30 - 2, "s": 1.5}
    ),
    "two targets": two_targets(9, 3, 5, BARRIERS | HARD_BUDGET),
    "conv": conv([1, 6, 9], {"patch_size": 3}, "coalesced", 4, 2, 5, batch_size=3, **HIDING),
    "dilated": conv([2, 5, 6], {"patch_size": 2, "dilation": 2}, "coalesced", 4, 2, 4),
    "segmentation": segmentation([1, 2, 3], {"patch_size": 3}, "coalesced", 4, 2, 1, **HIDING),
    "fuzzy, weighted": problem("class_owned", 9, 4, 3, 6, FUZZY, {"weighted": True}, **CURVED),
    "fuzzy, shared": problem("multi_label", 9, 5, 3, 6, FUZZY, batch_size=3, **DROPOUT),
    "fuzzy segmentation": segmentation([1, 2, 3], {"patch_size": 3}, "coalesced", 4, 2, 1, FUZZY),
    "sparse, two targets": two_targets(9, 3, 5, SPARSE, **CURVED),
}
CASES = {name: (GPU_TILES, case) for name, case in (FUSED | MORE_FUSED if FULL else FUSED).items()}
if FULL:
    CASES |= {f"{name}, tiny": (TINY, case) for name, (_, case) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
def test_fused(name, monkeypatch):
    limits, (config, x, y) = CASES[name]
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    machine, reference = lived_in_pair(config)
    machine._model.bank.evaluate = None  # so that declining cannot pass
    assert_learns_alike((machine, reference), x, y)
    if FULL or name == "fuzzy, one team":
        assert machine.execution.learning.fused
        assert machine.execution.prediction.fused
        assert_same_state(machine, reference)
        np.testing.assert_array_equal(machine.clause_model().votes(x), reference.votes(x))


@pytest.mark.interpreted
def test_masks_and_chances_reach_replays(monkeypatch):
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])
    device = use_device(monkeypatch, FakeCudaDevice(monkeypatch, Limits(commits_per_graph=1)))
    config, x, y = problem("coalesced", 5, 6, 2, 6, batch_size=3, **HIDING)
    machines = lived_in_pair(config)
    assert_learns_alike(machines, x, y)
    for machine in machines:
        machine.set_options(type_i_ii_ratio=0.3, frozen_clauses=[0, 4])
    assert_learns_alike(machines, x[:3], y[:3])
    assert (device.counts["captures"], device.counts["replays"]) == (1, 3)

    for machine in machines:
        machine.set_options(frozen_clauses=[])
    assert_learns_alike(machines, x[:3], y[:3])
    assert device.counts["captures"] == 2


@pytest.mark.parametrize(
    "limits",
    [{"low_barrier": 1, "high_barrier": 5}, {"high_barrier": 4, "negated_literals": False}],
    ids=["barriers", "plain only"],
)
def test_apply_hides_literals_and_holds_automata_back(limits, monkeypatch):
    rng, spec = np.random.default_rng(2), BankSpec(3, 37, 4)
    states = rng.integers(8, size=(3, 74), dtype=np.uint8)
    sites = Sites(pack_bits(rng.random((6, 37)) < 0.5), np.array([0, 2, 3, 6]))
    clause, kind = np.repeat([1, 2], 4), np.array([0, 0, 1, 2, 2, 2, 1, 0], np.uint8)
    example, site = rng.integers(3, size=8), rng.integers(6, size=8)
    keys, hidden = rng.integers(2**64, size=8, dtype=np.uint64), rng.integers(-1, 74, size=(3, 30))
    feedback = Feedback(example, 0 * clause, clause, kind, site, keys, 0, None, hidden)
    rule = BankRule(((37, int(to_chance(0.6))),), True, **limits)
    banks = StandardBank(checked_device(monkeypatch, GPU_TILES), spec), StandardAutomata(spec)
    for bank in banks:
        bank.import_state({"ta_state": states})
        bank.apply(sites, feedback, rule)
    assert_same_state(*(bank.export_state() for bank in banks))


@pytest.mark.parametrize("bank", [FUZZY, SPARSE], ids=["fuzzy", "sparse"])
def test_other_kinds_match_many_sites(bank, monkeypatch):
    use_device(monkeypatch, checked_device(monkeypatch, replace(GPU_TILES, scratch_bytes=200)))
    rng = np.random.default_rng(3)
    machines = machines_for(problem("coalesced", 9, 6, 2, 1, bank)[0], rng)
    # Empty groups, and one that spans chunks.
    sites = Sites(pack_bits(rng.random((13, 9)) < 0.5), np.array([0, 0, 1, 11, 11, 13, 13]))
    options = {"features": (2, 8), "start": rng.random((6, 13)) < 0.7, "learning": False}
    assert_same_state(*(vars(each._model.bank.evaluate(sites, **options)) for each in machines))


def test_the_sparse_bank_learns_graphs_by_the_primitives(monkeypatch):
    use_device(monkeypatch, checked_device(monkeypatch, GPU_TILES))
    graphs = GraphBatch.from_edges(
        [[(0, 1), (1, 2), (2, 2)], [(1, 0)], [(0, 1), (1, 0)]],
        symbols=[["A", "B", "A"], ["B", "B", "A"], ["A", "B"]],
    )
    config, _, y = problem("coalesced", 1, 4, 2, 3, SPARSE)
    machines = both(config | {"input": {"type": "graph", "depth": 2, "message_size": 8}})
    for machine in machines:
        machine.fit(graphs, y, epochs=2)
    assert type(machines[0]._model.bank).__module__.startswith("tmkit_triton")
    assert_same_state(*machines)
