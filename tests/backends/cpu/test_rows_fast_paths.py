"""The standard bank's fast paths on flat rows run, and give the reference's bits."""

import numpy as np
import pytest

import tmkit
from tests.support.checked_kernels import NO_CHECKED_COPY, paths_taken
from tests.support.cpu_comparison import full_config, make_data, on_cpu
from tests.support.machines import assert_same_state
from tmkit_cpu import supported_levels

PUT_OFF = {"push put off", "reward put off"}
FOCUSED = {"focused_negative_sampling": True}


def assert_agrees(config, x, y, paths, taken=True, prepare=lambda state: state):
    """Every level agrees with the reference, and the checked one takes all of `paths` or none."""
    start = prepare(tmkit.build(config).state_dict())

    def final_state(machine):
        machine.load_state_dict(start)
        machine.fit(x, y)
        return machine.state_dict()

    expected = final_state(tmkit.build(config, "reference"))
    for level in supported_levels():
        assert_same_state(final_state(on_cpu(config, level, 1)), expected)
    if not NO_CHECKED_COPY:
        with paths_taken() as seen:
            assert_same_state(final_state(on_cpu(config, "checked", 1)), expected)
        assert seen & paths == (paths if taken else set())


def few_near_the_boundary(n_states):
    """As after long training: most states are low, many of them 0, and a few about to cross."""

    def prepare(state):
        rng, shape = np.random.default_rng(0), state["ta_state"].shape
        low = rng.integers(0, min(3, n_states), shape)
        near = n_states - rng.integers(1, min(12, n_states) + 1, shape)
        states = np.where(rng.random(shape) < 24 / shape[1], near, low)
        return state | {"ta_state": states.astype(state["ta_state"].dtype)}

    return prepare


@pytest.mark.parametrize(
    ("task", "n_features", "bank", "feedback"),
    [
        ("class_owned", 512, {"s": 3.0}, {}),
        ("class_owned", 1025, {"s": 400.0}, {}),
        ("coalesced", 1024, {"s": 2.0, "max_included_literals": 6}, FOCUSED),
        ("coalesced", 801, {"s": 3.0, "boost_true_positive": False, "n_states": 20}, {}),
        ("multi_label", 700, {"s": 1.5, "n_states": 9}, {"drop_clause_p": 0.2}),
        ("multi_label", 900, {"s": 2.0, "absorbing_exclude": 1, "absorbing_include": 130}, {}),
        ("class_owned", 8200, {"s": 3.0, "negated_literals": False}, {}),
        ("coalesced", 8200, {"s": 3.0}, {}),
    ],
)
def test_events_that_raise_states_are_put_off(task, n_features, bank, feedback):
    config = full_config(task, n_features, 6, 3, bank, {"T": 60}, feedback)
    x, y = make_data(task, 200_000 // n_features, n_features, 3, seed=1)
    assert_agrees(config, x, y, PUT_OFF, prepare=few_near_the_boundary(bank.get("n_states", 128)))


@pytest.mark.parametrize(
    ("bank", "feedback"),
    [
        ({"max_included_literals": 5, "budget_mode": "hard"}, {}),
        ({"absorbing_include": 128}, {}),
        ({"max_included_literals": 9}, {"mode": "batch", "batch_size": 3}),
    ],
)
def test_some_commits_are_not_put_off(bank, feedback):
    config = full_config("coalesced", 1000, 7, 3, {"s": 2.0, **bank}, {"T": 60}, feedback)
    x, y = make_data("coalesced", 200, 1000, 3, seed=2)
    assert_agrees(config, x, y, {"backlog paid for a commit"}, prepare=few_near_the_boundary(128))


def test_many_clauses_that_owe_all_they_may_or_are_too_long_to_watch():
    def some_never_fire(state):
        state = few_near_the_boundary(128)(state)
        state["ta_state"][::3, [0, 1000]] = 255
        state["ta_state"][1::20, 100:400] = 130
        return state

    config = full_config("coalesced", 1000, 33, 2, {"s": 9.0}, {"T": 10**6})
    x, y = make_data("coalesced", 170, 1000, 2, seed=3)
    assert_agrees(config, x, y, {"ledger full", "too long to watch"}, prepare=some_never_fire)


@pytest.mark.parametrize(("heaviest", "short"), [(32_000, True), (32_760, False)])
@pytest.mark.parametrize("n_features", [20, 2100])
def test_many_outputs_vote_with_weights_of_16_bits_while_they_fit(n_features, heaviest, short):
    config = full_config("coalesced", n_features, 33, 17, {"s": 2.0}, {"T": 10**7}, FOCUSED)
    x, y = make_data("coalesced", 40, n_features, 17, seed=4)

    def heavy(state):
        return few_near_the_boundary(128)(state) | {"weights": state["weights"] * heaviest}

    assert_agrees(config, x, y, {"short weights"}, short, heavy)


@pytest.mark.parametrize(
    ("n_features", "n_clauses", "bank", "weighted", "small"),
    [
        (16, 16, {"s": 3.9, "boost_true_positive": False}, False, True),
        (1, 2, {"s": 1.0, "n_states": 1}, False, True),
        (9, 10, {"s": 400.0, "n_states": 3, "max_included_literals": 2}, False, True),
        (17, 16, {"s": 3.9}, False, False),
        (16, 18, {"s": 3.9, "max_included_literals": 3}, False, False),
        (16, 16, {"s": 3.9}, True, False),
    ],
)
def test_a_tiny_class_plans_ahead(n_features, n_clauses, bank, weighted, small):
    output = {"T": 4, "weighted": weighted}
    config = full_config("class_owned", n_features, n_clauses, 3, bank, output)
    x, y = make_data("class_owned", 200, n_features, 3, seed=5)
    assert_agrees(config, x, y, {"small class"}, small)
