"""The example plugin for Type III feedback, which sends events of its own."""

import importlib.util

import numpy as np
import pytest

import tmkit
from tests.support.paths import ROOT
from tmkit.testing import check_layer, check_services

SOURCE = ROOT / "docs" / "examples" / "tmkit-type-three" / "tmkit_type_three.py"


@pytest.fixture(autouse=True)
def type_three(own_registry):
    spec = importlib.util.spec_from_file_location("tmkit_type_three", SOURCE)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    tmkit.register_plugin(module)


def config(bank=(), **feedback):
    return {
        "bank": {"type": "type_three", "n_clauses": 2, **dict(bank)},
        "feedback": {"type": "type_three", **feedback},
    }


def a_and_b(n_features=2, counter=200, **feedback):
    """Clause 0 votes for class 0, and is the AND of the last two features, a and b."""
    sizes = {"input": {"n_features": n_features}, "output": {"n_classes": 2, "T": 1.0}}
    machine = tmkit.build(config({"s": 1e9}, **{"d": 1e9} | feedback) | sizes)
    state = machine.state_dict()
    state["ta_state"][:] = 50
    state["ta_state"][0, n_features - 2 : n_features] = 200
    state["ta_state"][1:] = 200  # the other clauses contradict themselves
    state["counters"][:] = counter
    machine.load_state_dict(state)
    return machine


def after(machine, rows, labels):
    """Clause 0's counters and flags, for a, b, NOT a and NOT b."""
    machine.update(np.array(rows, bool), np.array(labels))
    state = machine.state_dict()
    return state["counters"][0].tolist(), state["flags"][0].tolist()


def test_counters_and_flags_follow_the_rule():
    machine = a_and_b()
    for row, label, counters, flags in [
        ([1, 1], 0, [199, 199, 200, 200], [1, 1, 1, 1]),  # clear flags: true literals fall
        ([1, 1], 0, [200, 200, 200, 200], [0, 0, 0, 0]),  # set flags: they rise
        ([0, 0], 1, [200, 200, 200, 200], [0, 0, 0, 0]),  # a miss by two does nothing
        ([0, 1], 1, [200, 200, 200, 200], [1, 0, 0, 0]),  # a alone stops a wrong firing
        ([0, 1], 1, [200, 200, 200, 200], [1, 0, 0, 0]),
        ([1, 1], 0, [201, 199, 200, 200], [0, 1, 1, 1]),  # so a gains on b
        ([1, 0], 0, [201, 199, 200, 200], [0, 0, 1, 1]),  # b alone stops a right firing
        ([1, 0], 0, [201, 199, 200, 200], [0, 1, 1, 1]),
        ([1, 1], 1, [200, 199, 200, 200], [1, 1, 1, 1]),  # a wrong firing raises no counter
    ]:
        assert after(machine, [row], [label]) == (counters, flags)


def test_a_batch_reads_the_state_from_before_it_and_its_last_event_sets_a_flag():
    machine = a_and_b(mode="batch")
    assert after(machine, [[1, 1]] * 3, [0, 0, 1]) == ([197, 197, 200, 200], [1, 1, 1, 1])
    rows = [[1, 1], [1, 1], [0, 1]]
    assert after(machine, rows, [0, 0, 1]) == ([199, 199, 200, 200], [1, 0, 0, 0])


def test_a_miss_flags_its_own_literal_beyond_the_first_word():
    _, flags = after(a_and_b(70), [[1] * 69 + [0]], [1])
    assert np.flatnonzero(flags).tolist() == [69]


def test_d_can_be_changed_and_at_one_no_counter_rises():
    machine = a_and_b()
    machine.set_options(d=1.0)
    assert after(machine, [[1, 1]] * 2, [0, 0]) == ([199, 199, 200, 200], [0, 0, 0, 0])


@pytest.mark.parametrize(("counter", "down"), [(128, 0), (127, 1)])
def test_a_counter_that_was_low_before_the_commit_prunes(counter, down):
    machine = a_and_b(counter=counter)
    after(machine, [[1, 1]], [1])  # a vote of T for the wrong class: the chance is 1
    # Type II also pushes NOT a and NOT b up by one.
    assert (machine.state_dict()["ta_state"][0] + down).tolist() == [200, 200, 51, 51]


def test_it_is_the_plain_machine_while_counters_are_high():
    x = np.random.default_rng(0).random((40, 4)) < 0.5
    machines = [tmkit.build(config()), tmkit.build({"bank": {"n_clauses": 2}})]
    for machine in machines:
        machine.fit(x, x[:, :2].sum(axis=1), epochs=1)
    np.testing.assert_array_equal(*(machine.state_dict()["ta_state"] for machine in machines))


def test_it_drops_noisy_copies_of_the_features_that_matter():
    """Over seeds 1 to 10, clauses keep 0.29 to 0.81 as many. Accuracy may go either way."""
    rng = np.random.default_rng(1)
    causes = rng.random((400, 2)) < 0.5
    copies = np.tile(causes, 2) ^ (rng.random((400, 4)) < 0.1)
    x = np.hstack([causes, copies, rng.random((400, 6)) < 0.5])
    y = causes[:, 0] ^ causes[:, 1] ^ (rng.random(400) < 0.1)

    def copies_included(bank, feedback):
        machine = tmkit.build(
            {
                "bank": {"n_clauses": 10, "s": 3.0} | bank,
                "output": {"T": 5.0},
                "feedback": {"mode": "batch", "batch_size": 50} | feedback,
                "seed": 1,
            }
        )
        machine.fit(x, y, epochs=20)
        return np.sum(machine.state_dict()["ta_state"].reshape(20, 2, 12)[..., 2:6] >= 128)

    kind = {"type": "type_three"}
    assert 0 < copies_included(kind, kind | {"d": 5.0}) < 0.9 * copies_included({}, {})


def test_it_conforms():
    check_layer(config(d=2.0, drop_literal_p=0.2), backends=["cpu"], quick=True)
    check_services(config())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"input": {"type": "conv", "patch_size": 2}}, "one site"),
        ({"output": "regression"}, "classes or labels"),
        ({"feedback": "standard"}, "needs"),
        (config({"absorbing_exclude": 10}), "absorbed"),
    ],
)
def test_it_refuses_what_it_cannot_serve(change, reason):
    with pytest.raises(tmkit.ConfigError, match=reason):
        tmkit.build(config() | change)
