"""Capture and replay, and what crosses between host and device."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

import tmkit
from tests.support.machines import assert_same_state
from tests.support.triton.fake_cuda import FakeCudaDevice, Graph
from tests.support.triton.kinds import machines_for
from tests.support.triton.problems import (
    DROPOUT,
    FUZZY,
    HARD_BUDGET,
    SPARSE,
    both,
    conv,
    problem,
    segmentation,
    use_device,
)
from tmkit.base.pacing import Pacer
from tmkit.core import loop
from tmkit.plugin import Dropout, Span
from tmkit_triton import probe
from tmkit_triton.device import Limits

pytestmark = pytest.mark.interpreted


@pytest.fixture
def device(monkeypatch):
    # Spans are otherwise sized by the clock.
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])
    return use_device(monkeypatch, FakeCudaDevice(monkeypatch, Limits(commits_per_graph=4)))


def test_graphs_are_reused_and_never_stale(device):
    config, x, y = problem("coalesced", 9, 6, 3, 25, HARD_BUDGET, batch_size=4, **DROPOUT)
    machine, reference = both(config)

    def on_both(step):
        for each in (machine, reference):
            step(each)
        assert_same_state(machine, reference)

    on_both(lambda each: each.fit(x, y))  # four commits, then three and an empty one
    assert (device.counts["captures"], device.counts["replays"]) == (1, 2)
    changes = {"s": 1.5, "T": 3, "max_included_literals": 2, "max_weight": 9, "drop_clause_p": 0.1}
    on_both(lambda each: each.set_options(**changes))
    on_both(lambda each: each.fit(~x[:15], y[10:], sample_weight=np.arange(15)))
    assert (device.counts["captures"], device.counts["replays"]) == (1, 3)

    # These need other kernels, and going back finds the first graph as it should be.
    on_both(lambda each: each.set_options(drop_literal_p=0.0, boost_true_positive=False))
    on_both(lambda each: each.update(x[:3], y[:3]))
    on_both(lambda each: each.set_options(drop_literal_p=0.5, boost_true_positive=True))
    on_both(lambda each: each.fit(x[:12], y[:12]))
    assert device.counts["captures"] == 2

    # A shorter graph is warmed up while the buffers still hold the last window's commits.
    on_both(lambda each: each.fit(x[:4], y[:4]))
    assert device.counts["captures"] == 3
    assert gc.isenabled()


def test_a_failed_capture_falls_back_to_plain_launches(device, monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("operation not permitted when stream is capturing\nSearch for")

    monkeypatch.setattr(Graph, "record", refuse)
    config, x, y = problem("coalesced", 9, 6, 3, 8, batch_size=4)
    machine, reference = both(config)
    with pytest.warns(RuntimeWarning, match=r"is capturing\), so kernels are launched one by one"):
        machine.fit(x, y, epochs=2)
    reference.fit(x, y, epochs=2)
    assert_same_state(machine, reference)
    assert (device.counts["captures"], device.counts["replays"]) == (1, 0)
    assert gc.isenabled()


def test_the_probe_tells_right_bits_from_wrong(device, monkeypatch):
    assert probe.fault.__wrapped__() is None
    monkeypatch.setattr(Graph, "replay", lambda self: None)
    assert "other ta_state and weights" in probe.fault.__wrapped__()
    monkeypatch.setattr(device, "launch", None)
    assert "failed with TypeError" in probe.fault.__wrapped__()


def test_the_host_does_nothing_for_a_commit(device):
    config, x, y = problem("regression", 5, 2, 1, 12, batch_size=1)
    machine = tmkit.build(config, "triton")
    machine.fit(x[:4], y[:4])
    counts = []
    for n_rows in (4, 12):
        device.counts.clear()
        machine.fit(x[:n_rows], y[:n_rows])
        counts.append(device.counts.copy())
    assert counts[0]["waits"] == counts[1]["waits"] > 0
    assert (counts[1]["launches"], counts[1]["replays"]) == (3, 3)


@pytest.mark.parametrize(
    "case",
    [
        conv([1, 5], {"patch_size": 2}, "regression", 2, 1, 5, batch_size=1),
        segmentation([1, 2], {"patch_size": 2, "patches_per_commit": 2}, "regression", 2, 1, 5),
    ],
    ids=["conv", "segmentation"],
)
def test_windows_replay_with_no_host_in_the_loop(case, device):
    config, x, y = case
    device.limits = replace(device.limits, commits_per_graph=2, cut_words=256)
    machine, reference = both(config)
    counts = []
    # Other images each time, and a short graph that is warmed up on buffers in use.
    for rows in (slice(0, 2), slice(4, 5), slice(3, 5), slice(0, 5)):
        device.counts.clear()
        for each in (machine, reference):
            each.fit(x[rows], y[rows])
        counts.append(device.counts.copy())
    assert_same_state(machine, reference)
    assert counts[2]["waits"] == counts[3]["waits"] > 0
    assert (counts[3]["captures"], counts[3]["replays"]) == (0, 3)


@pytest.mark.parametrize(
    ("bank", "changes"),
    [(SPARSE, {"s": 1.0, "dynamic": False, "drop_literal_p": 0.6}), (FUZZY, {"S": 1.0, "L": 1})],
    ids=["sparse", "fuzzy"],
)
def test_other_kinds_replay_with_no_host_in_the_loop(bank, changes, device):
    config, x, y = problem("class_owned", 9, 2, 2, 12, bank, batch_size=2, drop_literal_p=0.1)
    device.limits = replace(device.limits, commits_per_graph=2, narrow_slots=512)
    machine, reference = machines_for(config, np.random.default_rng(0))
    counts = []
    # Other rows each time, a short graph that is warmed up on buffers in use, and other options.
    for rows, options in ((slice(0, 4), {}), (slice(4, 6), {}), (slice(6, 12), changes)):
        device.counts.clear()
        for each in (machine, reference):
            each.set_options(**options)
            each.fit(x[rows], y[rows])
        counts.append(device.counts.copy())
    assert_same_state(machine, reference)
    assert counts[1]["waits"] == counts[2]["waits"] > 0
    assert (counts[2]["captures"], counts[2]["replays"]) == (0, 2)


def test_data_crosses_once_and_is_let_go(device):
    config, x, y = problem("regression", 70, 2, 1, 7)
    machine, copies = tmkit.build(config, "triton"), []
    residents = machine._model.bank._residents
    machine.fit(
        x, y, epochs=3, callbacks=[lambda *_: copies.extend(map(weakref.ref, residents.values()))]
    )
    assert device.uploaded.count((7, 4)) == 1
    assert [copy() for copy in copies] == [None] * 3


def test_tensors_never_reach_the_host(device, monkeypatch):
    config, x, y = problem("class_owned", 70, 4, 2, 7)
    machine, reference = both(config)
    monkeypatch.setattr("tmkit_triton.bits.DeviceBits.words", None)
    machine.fit(torch.from_numpy(x), y)
    reference.fit(x, y)
    for method in ("votes", "clause_outputs"):
        found = getattr(machine, method)(torch.from_numpy(x))
        np.testing.assert_array_equal(found, getattr(reference, method)(x))
    assert (7, 4) not in device.uploaded


def test_steps_of_several_commits(device):
    """Flat input never asks for these, but the protocol allows them."""
    config, x, y = problem("class_owned", 9, 4, 2, 12)
    dropout = Dropout(7, True, 2**28, 2**28)
    span = Span(3, 100, np.arange(12)[::-1], y[::-1, None], None, 5, 3, dropout)
    seen = []
    for machine in both(config):
        votes, examples = (
            np.zeros((12, 2), np.int64),
            machine._model.layers.prepare(x, machine._model.backend),
        )
        loop.learn_span(machine._model, examples, span, votes)
        seen.append(machine.state_dict() | {"votes": votes})
    assert_same_state(*seen)


def test_scratch_memory_is_bounded(device, monkeypatch):
    device.limits = replace(device.limits, scratch_bytes=1 << 20)
    sizes, zeros = [], device.zeros

    def measured(*shape, **options):
        sizes.append((tensor := zeros(*shape, **options)).nbytes)
        return tensor

    monkeypatch.setattr(device, "zeros", measured)
    monkeypatch.setattr(device, "launch", lambda *args, **kwargs: None)
    monkeypatch.setattr(device, "capture", lambda launches, warm_up: lambda: None)
    config, x, y = problem("class_owned", 64, 2000, 2, 100_000, batch_size=512)
    machine = tmkit.build(config, "triton")
    machine.fit(x[:512], y[:512])
    machine.votes(x)
    machine.clause_outputs(x[:1000])
    assert max(sizes) <= 1 << 20  # uncut, the events alone would take 32 MB

    for make in (conv, segmentation):
        config, x, y = make([1, 50, 50, 50], {"patch_size": 5}, "regression", 1000, 1, 2)
        machine = tmkit.build(config, "triton")
        machine.fit(x, y)
        machine.votes(x)
    assert max(sizes) <= 1 << 20  # uncut, the patches of one volume would take 2 to 3 MB

    # Uncut, the fuzzy tally would take 2 MB, and the sparse rows 6 MB.
    for bank, n_clauses in ((FUZZY, 2000), (SPARSE, 2000), (SPARSE, 2)):
        config, x, y = problem("class_owned", 64, n_clauses, 2, 50_000, bank, batch_size=512)
        machine = tmkit.build(config, "triton")
        machine.fit(x[:512], y[:512])
        device.uploaded.clear()
        machine.votes(x)
        assert max(map(np.prod, device.uploaded)) <= 1 << 18
    assert max(sizes) <= 1 << 20


def test_running_out_of_memory_loses_nothing(device, monkeypatch):
    config, x, y = problem("coalesced", 9, 4, 2, 6)
    machine, reference = both(config)

    def refuse(*shape, **options):
        raise torch.OutOfMemoryError("Tried to allocate 2.00 GiB.")

    with monkeypatch.context() as patch:
        patch.setattr(device, "zeros", refuse)
        with pytest.raises(tmkit.TooLargeError, match=r"out of memory.*2\.00 GiB"):
            machine.fit(x, y)
    with torch.inference_mode():  # buffers made here must still be usable afterwards
        machine.fit(x, y)
    machine.fit(x, y)
    reference.fit(x, y, epochs=2)
    assert_same_state(machine, reference)
