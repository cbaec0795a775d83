"""One seed, one model: at every SIMD level and thread count, fused or through the primitives."""

import itertools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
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
from tests.support.machines import assert_same_state
from tests.support.switches import n_examples

AWKWARD = [1, 63, 64, 65, 513]

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")


@st.composite
def cases(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    task, n_outputs = pick(*TASKS), pick(2, 3, 7)
    # One awkward size at a time, or the reference would take minutes.
    sizes = [pick(5, 12, 31, 32, 33), pick(2, 9, 17, 32, 33), pick(20, 45, 70)]
    sizes[pick(0, 1, 2)] = pick(*AWKWARD)
    n_features, n_clauses, n_rows = sizes
    bank, output, feedback = draw_options(pick, task)
    seed = pick(0, 1, 12345, 2**64 - 1)
    config = full_config(task, n_features, n_clauses, n_outputs, bank, output, feedback, seed)
    sample_weight = np.linspace(1, 0, n_rows) if draw(st.booleans()) else None
    return config, *make_data(task, n_rows, n_features, n_outputs, seed), sample_weight


@pytest.mark.long
@settings(max_examples=n_examples(100))
@given(cases())
def test_any_options(case):
    assert_cpu_agrees(*case)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("size", AWKWARD)
@pytest.mark.parametrize("axis", range(3), ids=["features", "clauses", "rows"])
def test_every_awkward_size(task, size, axis):
    sizes = [12, 10, 40]
    sizes[axis] = size
    n_features, n_clauses, n_rows = sizes
    config = full_config(task, n_features, n_clauses, 3, {"s": 3.9})
    assert_cpu_agrees(config, *make_data(task, n_rows, n_features, 3, seed=size))


@pytest.mark.parametrize("task", TASKS)
def test_more_events_on_a_clause_than_a_byte_can_count(task):
    feedback = {"mode": "batch", "batch_size": 1500}
    config = full_config(task, 20, 6, 2, {"boost_true_positive": False}, {"T": 500}, feedback)
    assert_cpu_agrees(config, *make_data(task, 3100, 20, 2, seed=1))


def test_clauses_that_outgrow_their_lists_and_shrink_back():
    config = full_config("class_owned", 200, 10, 3, {"s": 25.0, "n_states": 8})
    state = assert_cpu_agrees(config, *make_data("class_owned", 600, 200, 3, seed=2))
    sizes = (state["ta_state"] >= 8).sum(axis=1)
    assert sizes.min() < 112 < sizes.max()


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
@pytest.mark.parametrize("drop_literal_p", [0.0, 0.3])
def test_small_batches_between_other_ways_to_change_clauses(task, drop_literal_p):
    """Small batches match on a copy of each clause's literals, which must not go stale."""
    feedback = {"mode": "batch", "drop_literal_p": drop_literal_p}
    config = full_config(task, 200, 12, 3, {"s": 6.0, "n_states": 8}, None, feedback)
    x, y = make_data(task, 100, 200, 3, seed=4)
    state = tmkit.build(config).state_dict()
    sizes = np.resize([0, 31, 32, 33, 65, 96, 97, 112, 113, 160, 161, 200], len(state["ta_state"]))
    for row, size, features in zip(state["ta_state"], sizes, x, strict=False):
        row[np.flatnonzero(np.r_[features, ~features])[:size]] = 8

    def votes_and_state(machine):
        machine.load_state_dict(state)
        batches = [slice(32), slice(64), slice(100), slice(50, 82), slice(1), slice(32)]
        votes = {str(i): machine.update(x[rows], y[rows]) for i, rows in enumerate(batches)}
        return votes | machine.state_dict()

    expected = votes_and_state(tmkit.build(config, "reference"))
    for variant in CPU_VARIANTS:
        assert_same_state(votes_and_state(on_cpu(config, *variant)), expected)


BATCHES = {"mode": "batch", "batch_size": 7}


@pytest.mark.parametrize(
    ("task", "n_features", "bank", "feedback"),
    [
        ("class_owned", 500, {"s": 3.0}, {}),
        ("class_owned", 512, {"s": 10.0, "n_states": 4}, {"drop_clause_p": 0.3}),
        ("coalesced", 500, {"s": 2.0, "max_included_literals": 5}, {}),
        ("coalesced", 700, {"max_included_literals": 9, "budget_mode": "hard"}, BATCHES),
        ("multi_label", 481, {"s": 4.0, "boost_true_positive": False, "n_states": 2}, {}),
        ("regression", 500, {"s": 700.0, "init": "random"}, {}),
        ("class_owned", 2100, {"s": 5.0, "n_states": 16}, {}),
    ],
)
def test_wide_rows_whose_forgetting_is_put_off(task, n_features, bank, feedback):
    """Long spans keep a backlog. Primitives, small batches and loading must not make it stale."""
    config = full_config(task, n_features, 8, 2, bank, {"T": 40}, feedback)
    x, y = make_data(task, 560, n_features, 2, seed=5)

    def states(machine):
        machine.fit(x, y)
        early = machine.state_dict()
        with mock.patch.object(machine._model, "fused", None):
            machine.update(x[:3], y[:3])
        machine.update(x[3:6], y[3:6])
        machine.fit(x[:270], y[:270])
        seen = {f"then {name}": value for name, value in machine.state_dict().items()}
        seen["votes"] = machine.votes(x)
        machine.load_state_dict(early)
        machine.fit(x[-270:], y[-270:])
        return seen | machine.state_dict()

    expected = states(tmkit.build(config, "reference"))
    for variant in CPU_VARIANTS:
        assert_same_state(states(on_cpu(config, *variant)), expected)


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
def test_very_wide_rows_in_spans_with_and_without_a_backlog(task):
    config = full_config(task, 4200, 8, 2, {"s": 5.0, "n_states": 8}, {"T": 20})
    x, y = make_data(task, 60, 4200, 2, seed=6)

    def final_state(machine):
        for start, stop in itertools.pairwise([0, 3, 7, 8, 13, 15, 35, 38, 60]):
            machine.fit(x[start:stop], y[start:stop])
        return machine.state_dict()

    expected = final_state(tmkit.build(config, "reference"))
    for variant in CPU_VARIANTS:
        assert_same_state(final_state(on_cpu(config, *variant)), expected)


@pytest.mark.parametrize("n_clauses", [64, 70])
@pytest.mark.parametrize("task", TASKS)
def test_weights_at_the_integer_limit(task, n_clauses):
    output = {"T": 2**30} | ({"weighted": True} if task in ("class_owned", "regression") else {})
    config = full_config(task, 6, n_clauses, 3, {"s": 1.5}, output)
    x, y = make_data(task, 60, 6, 3, seed=3)
    state = tmkit.build(config).state_dict()
    nearly = 2**31 - 1 - np.random.default_rng(0).integers(0, 3, state["weights"].shape)
    state["weights"] = state["weights"] * nearly

    def from_state(machine):
        machine.load_state_dict(state)
        return run(machine, x, y)

    expected = from_state(tmkit.build(config, "reference"))
    assert np.abs(expected["learning votes"]).max() > 2**32
    for variant in CPU_VARIANTS:
        assert_same_state(from_state(on_cpu(config, *variant)), expected)
