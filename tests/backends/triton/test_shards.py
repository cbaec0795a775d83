"""Shards learn on the device, and only their votes leave it between commits."""

from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.machines import assert_same_state
from tests.support.shards import N_ROWS, WEIGHTS, sharded_epoch
from tests.support.switches import FULL
from tests.support.triton import rules
from tests.support.triton.fake_cuda import FakeCudaDevice
from tests.support.triton.guard import checked_device
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    FUZZY,
    HARD_BUDGET,
    SPARSE,
    conv,
    problem,
    segmentation,
    use_device,
)
from tmkit.base.pacing import Pacer
from tmkit.core import loop
from tmkit.plugin import Dropout, Span, Whole
from tmkit_triton.bank import TritonBank
from tmkit_triton.device import Limits

LIMITS = Limits(cut_words=4096, plane_words=4096, narrow_slots=4096)
TRITON, CPU = {"type": "triton"}, {"type": "cpu"}
TWO_COMMITS = {"batch_size": 14, **DROPOUT}
WEIGHTED, WINDOW = {"weighted": True, "T": 4}, {"patch_size": 2}

CASES = {
    "by class": problem("class_owned", 9, 4, 5, N_ROWS, HARD_BUDGET, WEIGHTED, **TWO_COMMITS),
    "by class, focused": conv(
        [1, 5], WINDOW, "class_owned", 2, 3, N_ROWS, **TWO_COMMITS, **FOCUSED
    ),
}
if FULL:
    MASKS = {"type": "hiding", "frozen_clauses": [1, 6], **TWO_COMMITS}
    CASES |= {
        "masks, by class": problem("class_owned", 9, 4, 3, N_ROWS, **MASKS),
        "masks, by clause": problem("multi_label", 9, 8, 3, N_ROWS, **MASKS),
        "two targets": rules.two_targets(9, 6, N_ROWS, **TWO_COMMITS),
        "conv": conv([1, 5], WINDOW, "coalesced", 6, 3, N_ROWS, **TWO_COMMITS),
        "segmentation": segmentation([1, 2], WINDOW, "coalesced", 6, 3, N_ROWS, **TWO_COMMITS),
        "fuzzy": problem("class_owned", 9, 4, 3, N_ROWS, FUZZY, **TWO_COMMITS),
        "sparse": problem("class_owned", 9, 4, 3, N_ROWS, SPARSE, **TWO_COMMITS),
        "sequential": problem("coalesced", 9, 6, 3, N_ROWS, mode="sequential", **DROPOUT),
    }
BY_CLAUSE = problem("coalesced", 9, 7, 3, N_ROWS, HARD_BUDGET, **TWO_COMMITS)


@pytest.fixture(autouse=True)
def _whole_spans(monkeypatch, own_registry):
    rules.register()
    monkeypatch.setattr(Pacer, "spans", lambda self, start, stop, *_, **__: [(start, stop)])
    monkeypatch.delattr(loop, "_commit")  # so that declining cannot pass


def assert_shards_learn_as_one(case, backends):
    config, x, y = case
    machine, whole = (tmkit.build(config, "cpu") for _ in range(2))
    for each, epochs in (machine, 2), (whole, 3):
        each.fit(x, y, sample_weight=WEIGHTS, epochs=epochs)
    sums = sharded_epoch(machine, x, y, backends)
    assert_same_state(machine, whole)
    return sums


@pytest.mark.parametrize("name", CASES)
def test_between_two_shards_on_the_cpu(name, monkeypatch):
    use_device(monkeypatch, checked_device(monkeypatch, LIMITS))
    assert_shards_learn_as_one(CASES[name], [CPU, TRITON, CPU])


@pytest.mark.interpreted
def test_two_shards_on_one_card_send_only_votes(monkeypatch):
    device = use_device(monkeypatch, FakeCudaDevice(monkeypatch, LIMITS))
    assert assert_shards_learn_as_one(BY_CLAUSE, [TRITON, TRITON]) == 2
    votes, weights, automata = [(14, 3), (13, 3)] * 2, [(3, 3), (3, 4)], [(3, 18), (4, 18)]
    assert sorted(device.downloaded) == sorted(votes + weights + automata)
    for shape in {*votes, *weights}:
        assert device.uploaded.count(shape) == (votes + weights).count(shape)
    assert (device.counts["captures"], device.counts["replays"]) == (2 * 2, 2 * 2 * 2)


def test_with_the_votes_given_in_advance(monkeypatch):
    use_device(monkeypatch, checked_device(monkeypatch, LIMITS))
    monkeypatch.delattr(TritonBank, "learn_among_shards")
    config, x, y = BY_CLAUSE
    config = config | {"feedback": config["feedback"] | {"batch_size": N_ROWS}}
    assert_shards_learn_as_one((config, x, y), [CPU, TRITON])


@pytest.mark.parametrize(
    "change",
    [{"first_output": -1}, {"first_output": 4}, {"votes": None}, {"votes": np.zeros((2, 3), int)}],
    ids=str,
)
def test_a_shard_outside_its_machine_is_refused(change):
    config, x, y = problem("class_owned", 9, 2, 3, 2, **FOCUSED)
    model = tmkit.build(config, "triton")._shaped()
    layers, whole = model.layers, Whole(2, 6, np.zeros((2, 6), np.int64))
    span = Span(0, 0, np.arange(2), y[:, None], None, 2, 2, Dropout(0, False, 0, 0))
    geometry = layers.prepare(x, model.backend).geometry()
    arguments = geometry, span, layers.rule, layers.output.table(), layers.teaching, None
    with pytest.raises(ValueError, match="A bank was given"):
        model.bank.learn_shard(*arguments, replace(whole, **change))
