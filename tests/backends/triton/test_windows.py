"""Fused convolution and segmentation."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.machines import assert_same_state
from tests.support.triton.guard import checked_device
from tests.support.triton.problems import (
    DROPOUT,
    FOCUSED,
    HARD_BUDGET,
    both,
    conv,
    segmentation,
    use_device,
)
from tmkit_triton.bank import DenseBank
from tmkit_triton.device import Limits

# The guard and the interpreter pay for each program, so those that only cut patches are wide.
GPU_TILES = Limits(cut_words=1024)
SMALL = Limits(commits_per_graph=2, clauses=2, examples=2, sites=4, cut_words=256, patch_words=2)
VOLUME = {"patch_size": [2, 1, 2], "stride": [2, 1, 3]}

CASES = {
    "two tiles of patches, and two of events": (
        GPU_TILES,
        conv([1, 24, 25], {"patch_size": [2, 3]}, "multi_label", 2, 2, 4, {}, {"T": 200}),
    ),
    "a volume in runs of patches": (
        replace(SMALL, scratch_bytes=500, clauses=4),
        conv([2, 6, 6, 11], VOLUME, "coalesced", 3, 3, 3, HARD_BUDGET, batch_size=2, **DROPOUT),
    ),
    "a series in chunks of clauses": (
        replace(SMALL, scratch_bytes=150),
        conv(
            [2, 36],
            {"patch_size": [3], "position_encoding": False},
            *("class_owned", 3, 2, 3, {}, {"weighted": True}),
            batch_size=2,
            **FOCUSED,
        ),
    ),
    "one patch": (
        SMALL,
        conv([1, 2, 3], {"patch_size": [2, 3]}, "regression", 2, 1, 3, mode="sequential"),
    ),
    "pixels in commits within steps": (
        Limits(),
        segmentation(
            [3, 3, 4],
            {
                "patch_size": [4, 3],
                "position_encoding": 2,
                "patches_per_commit": 10,
                "pixel_order": "shuffle",
                "ignore_index": 1,
                "class_feedback_p": [0.5, 1, 1],
            },
            *("coalesced", 5, 3, 3),
            batch_size=2,
            **DROPOUT,
        ),
    ),
    "voxels in chunks": (
        replace(SMALL, scratch_bytes=150, clauses=4, examples=8),
        segmentation(
            [2, 3, 1, 4],
            VOLUME | {"padding": [1, 0, 2], "position_encoding": True, "patches_per_commit": 8},
            *("multi_label", 3, 2, 2),
        ),
    ),
}


def with_short_clauses(machines):
    """Clauses that match some patches and not others, and one that is empty."""
    state, rng = machines[0].state_dict(), np.random.default_rng(0)
    for clause in state["ta_state"][:-1]:
        clause[rng.integers(len(clause), size=3)] += 1
    for machine in machines:
        machine.load_state_dict(state)
    return machines


@pytest.mark.parametrize("name", CASES)
def test_fused(name, monkeypatch):
    limits, (config, x, y) = CASES[name]
    use_device(monkeypatch, checked_device(monkeypatch, limits))
    monkeypatch.delattr(DenseBank, "evaluate")  # so that declining cannot pass
    seen = []
    for machine in with_short_clauses(both(config)):
        before = machine.state_dict()["ta_state"]
        votes = {"votes": machine.votes(x), "learning": machine.votes(x[1:], learning=True)}
        machine.fit(x, y)
        seen.append(votes | machine.state_dict())
        assert votes["votes"].any()
        assert (seen[-1]["ta_state"] > before).any()
    assert_same_state(*seen)
