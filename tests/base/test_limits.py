"""What cannot fit is refused before anything is allocated, with the size that it needs."""

import numpy as np
import pytest

import tmkit
from tests.support.machines import assert_same_state, small_machine
from tmkit.base import limits


def shaped(n_clauses, n_features, n_classes=2):
    return {
        "input": {"n_features": n_features},
        "bank": {"n_clauses": n_clauses},
        "output": {"n_classes": n_classes},
    }


@pytest.fixture
def _little_memory(monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 50 << 20)


@pytest.mark.parametrize(
    "sizes",
    [(10**7, 10**7), (2**32, 2**32), (2**63, 1), (10**400, 1), (2, 10**400), (2, 2, 2**62)],
    ids=range(6),
)
def test_a_model_too_large_for_any_machine(backend, sizes):
    with pytest.raises(tmkit.TooLargeError, match=r"needs [\d,.]+ GiB"):
        tmkit.build(shaped(*sizes), backend)


@pytest.mark.parametrize("sizes", [(2**29 + 1, 1), (2, 2**28 + 1), (2, 1, 2**20 + 1)])
def test_sizes_past_the_limits_whatever_the_memory(sizes, monkeypatch):
    monkeypatch.setattr(limits, "_free_memory", lambda: 2**70)
    monkeypatch.setattr("tmkit_class_owned.ClassOwnedOutput.reset", lambda *_: pytest.fail("built"))
    with pytest.raises(tmkit.TooLargeError, match="past the limit"):
        tmkit.build(shaped(*sizes))


def test_the_backlog_counts_towards_a_model(monkeypatch):
    """A clause of 512 features takes 2,968 bytes without its backlog, and 3,788 with it."""
    monkeypatch.setattr(limits, "_free_memory", lambda: 3400 * 40_000)
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        tmkit.build(shaped(20_000, 512))


def test_a_model_that_the_first_data_makes_too_large():
    machine = tmkit.build({"bank": {"n_clauses": 10**12}})
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        machine.fit([[0], [1]], [0, 1])
    with pytest.raises(tmkit.TooLargeError, match="label 1000000000"):
        tmkit.build({}).fit([[0], [1]], [0, 10**9])


@pytest.mark.usefixtures("_little_memory")
def test_data_and_results_too_large():
    machine, x, y = small_machine()
    before = machine.state_dict()
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        machine.predict(np.broadcast_to(x[0], (10**12, 12)))
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        machine.clause_outputs(np.broadcast_to(x[0], (10**6, 12)))
    for learner in machine, tmkit.build({}):
        with pytest.raises(tmkit.TooLargeError, match="GiB"):
            learner.fit(x, np.broadcast_to(y[0], 10**13))
    assert_same_state(machine, before)


@pytest.mark.usefixtures("_little_memory")
def test_too_many_labels_to_unpack():
    config = {"bank": {"n_clauses": 1}, "output": {"type": "coalesced", "multi_label": True}}
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        tmkit.build(config).fit(
            np.ones((10**4, 1)), np.broadcast_to(True, (10**4, 10**4)), epochs=0
        )


@pytest.mark.usefixtures("_little_memory")
def test_a_commit_too_large_changes_nothing():
    machine, x, y = small_machine(backend="reference")
    before = machine.state_dict()
    with pytest.raises(tmkit.TooLargeError, match="smaller batches"):
        machine.update(np.tile(x, (1000, 1)), np.tile(y, 1000), sequential=False)
    assert_same_state(machine, before)
