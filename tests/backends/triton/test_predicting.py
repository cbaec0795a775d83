"""A prediction waits for the device once, and finds the weights there."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import tmkit
import tmkit.torch
from tests.support.triton.fake_cuda import FakeCudaDevice, NoHiddenWaits
from tests.support.triton.problems import (
    FUZZY,
    SPARSE,
    both,
    conv,
    graph,
    problem,
    segmentation,
    use_device,
)
from tmkit.base.pacing import Pacer
from tmkit_triton.device import Limits

pytestmark = pytest.mark.interpreted

WEIGHTS = 3, 5  # their shape, which nothing else has
SIZES = "coalesced", 5, 3, 40
CASES = {
    "flat": problem("coalesced", 9, 5, 3, 40),
    "fuzzy": problem("coalesced", 9, 5, 3, 40, FUZZY),
    "sparse": problem("coalesced", 9, 5, 3, 40, SPARSE | {"active_literals": 4}),
    "conv": conv([1, 7], {"patch_size": 2}, *SIZES),
    "segmentation": segmentation([1, 2], {"patch_size": 2}, *SIZES),
    "graph": graph([2] * 40, 4, {"depth": 2, "message_size": 8}, *SIZES[:3]),
}


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])
    return use_device(monkeypatch, FakeCudaDevice(monkeypatch, Limits()))


@pytest.mark.parametrize("name", CASES)
def test_one_wait_a_call_however_many_chunks(name, device, monkeypatch):
    config, x, _ = CASES[name]
    device.limits = replace(device.limits, scratch_bytes=500)
    monkeypatch.setattr(device, "launch", lambda *args, **kwargs: None)
    machine = tmkit.build(config, "triton")
    machine.load_state_dict(machine.state_dict())
    inputs = [x, x] if name in ("graph", "sparse") else [x, torch.from_numpy(x)]
    for given in inputs:
        device.counts.clear()
        device.downloaded.clear()
        with NoHiddenWaits():
            machine.predict(given)
        assert device.counts["waits"] == 1
        assert len(device.downloaded) > 1
        # Nothing waited for the packing, so what reads its result must follow it.
        assert bool(device.counts["events followed"]) == torch.is_tensor(given)
    assert device.uploaded.count(WEIGHTS) == 1


def test_what_is_too_large_to_stage_is_waited_for(device, monkeypatch):
    config, x, _ = CASES["flat"]
    machine, reference = both(config)
    monkeypatch.setattr("tmkit_triton.device._MOST_STAGED_BYTES", 100)
    device.counts.clear()
    np.testing.assert_array_equal(machine.votes(x, True), reference.votes(x, True))
    assert device.counts["waits"] == 3


def test_weights_cross_only_when_the_host_has_changed_them(device):
    config, x, y = problem("coalesced", 9, 5, 3, 8)
    machines, x = both(config), np.ones_like(x)  # so that the clauses go on firing

    def uploads_after(change):
        device.uploaded.clear()
        before = machines[1].votes(x, learning=True)
        for machine in machines:
            change(machine)
        found, expected = (machine.votes(x, learning=True) for machine in machines)
        np.testing.assert_array_equal(found, expected)
        assert (expected != before).any()
        return device.uploaded.count(WEIGHTS)

    def load(machine):
        state = machine.state_dict()
        machine.load_state_dict(state | {"weights": state["weights"] + 3})

    def write(machine):
        machine._model.layers.output.weights[1] += 2

    def learn_by_primitives(machine):
        fused, machine._model.fused = machine._model.fused, None
        machine.fit(x, y)
        machine._model.fused = fused

    assert uploads_after(lambda machine: machine.fit(x, y)) == 1
    assert uploads_after(lambda machine: machine.fit(x, y)) == 0
    assert [uploads_after(change) for change in (load, write, learn_by_primitives)] == [1, 1, 1]


def test_a_torch_buffer_that_is_written_in_place(device, monkeypatch):
    monkeypatch.setenv("TMKIT_BACKEND", "triton")
    module, x = tmkit.torch.CoalescedTsetlinMachine(9, 3, 5, 100, 2.0, seed=0), torch.ones(1, 9) > 0
    module.ta_state[:, 0] += 1  # every clause fires
    weights = module.weights
    for step in 0, 2, 5:
        weights.data[0] += step
        for _ in range(2):
            assert module(x).tolist() == [weights.sum(0).tolist()]
    assert device.uploaded.count(WEIGHTS) == 3
