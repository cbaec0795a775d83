"""Cases small enough to work out by hand. With s = 1, every move is certain."""

import numpy as np
import pytest

import tmkit
from tests.support.machines import bare_bank, machine_in_state
from tmkit.plugin import ONE, BankRule, Feedback, Kind, Sites, pack_bits

IA, IB, II = Kind.TYPE_IA, Kind.TYPE_IB, Kind.TYPE_II
# Over one feature, with N = 4: (state of x0, state of NOT x0).
X0, NOT_X0, EMPTY, NEVER = [5, 2], [2, 5], [3, 3], [5, 5]


def sites(rows, group_starts=None):
    return Sites(pack_bits(rows), np.array(group_starts or range(len(rows) + 1)))


def after(backend, states, events, n_states=4, dropped=None, repair_key=0, **rule):
    """One clause's states after a commit of (kind, x) events."""
    bank, index = bare_bank(backend, [states], n_states), np.arange(len(events))
    kinds, rows = zip(*events, strict=True)
    zero, keys = np.zeros_like(index), index.astype(np.uint64)
    dropped = None if dropped is None else np.array(dropped, bool)
    feedback = Feedback(index, zero, zero, np.uint8(kinds), index, keys, repair_key, dropped)
    rule = {"forget": ((len(states) // 2, ONE),), "boost": True} | rule
    bank.apply(sites(rows), feedback, BankRule(**rule))
    return bank.export_state()["ta_state"][0].tolist()


@pytest.mark.parametrize(
    ("kind", "rule", "expected"),
    [
        (IA, {}, [5, 2, 0, 7]),
        (IB, {}, [3, 2, 0, 6]),
        (II, {}, [4, 4, 1, 7]),
        (IA, {"boost": False}, [4, 2, 0, 7]),
        (IA, {"boost": False, "forget": ((2, 0),)}, [5, 3, 0, 7]),
        (IB, {"forget": ((1, 0), (2, ONE))}, [4, 2, 0, 6]),
        (IA, {"budget": 2}, [5, 2, 0, 7]),
        (IA, {"budget": 1}, [3, 2, 0, 6]),
        (II, {"budget": 1}, [4, 4, 1, 7]),
        (II, {"budget": 2, "hard_budget": True}, [4, 3, 1, 7]),
        (II, {"budget": 3, "hard_budget": True}, [4, 4, 1, 7]),
        (IB, {"dropped": [1, 0, 0, 0]}, [4, 2, 0, 6]),
        (IA, {"dropped": [1, 0, 0, 0], "budget": 1}, [4, 2, 0, 6]),
    ],
)
def test_one_event(backend, kind, rule, expected):
    assert after(backend, [4, 3, 0, 7], [(kind, [1, 0])], **rule) == expected


@pytest.mark.parametrize("n", [1, 128, 129, 16384, 16385, 2**30])
def test_states_saturate_at_every_width(backend, n):
    assert after(backend, [2 * n - 1, 0], [(IA, [1])] * 3, n_states=n) == [2 * n - 1, 0]
    assert after(backend, [n - 1, n], [(IA, [1])], n_states=n) == [n, n - 1]


def test_a_batch_is_one_sum_and_one_saturation(backend):
    events = [(IA, [1])] * 2 + [(IA, [0]), (IB, [0])] + [(II, [0])] * 5
    assert after(backend, [1, 7], events) == [1 + 2 - 2 + 3, 7 + 1 - 3]
    assert after(backend, [7, 0], [(IA, [1]), (IA, [0])]) == [7, 0]


def test_a_soft_budget_is_no_bound_and_a_hard_one_keeps_any_literal(backend):
    start, events = [3] * 6, [(IA, [1, 1, 1])]
    assert after(backend, start, events, budget=1) == [4, 4, 4, 2, 2, 2]
    kept = {
        tuple(after(backend, start, events, repair_key=key, budget=1, hard_budget=True))
        for key in range(40)
    }
    assert kept == {(4, 3, 3, 2, 2, 2), (3, 4, 3, 2, 2, 2), (3, 3, 4, 2, 2, 2)}


def test_evaluation(backend):
    bank = bare_bank(backend, [X0, NOT_X0, EMPTY, NEVER], 4)

    def outputs(groups=None, **options):
        return bank.evaluate(sites([[0], [1]], groups), **options).outputs.tolist()

    assert outputs(learning=True) == [[0, 1, 1, 0], [1, 0, 1, 0]]
    assert outputs(learning=False) == [[0, 1, 0, 0], [1, 0, 0, 0]]
    assert outputs([0, 0, 2], learning=True) == [[0, 0, 0, 0], [1, 1, 1, 0]]
    assert outputs(learning=False, features=(0, 0)) == [[1, 1, 0, 1]] * 2
    dropped = np.array([True, False])
    assert outputs(learning=False, dropped_literals=dropped) == [[1, 1, 0, 1], [1, 0, 0, 0]]
    assert outputs(learning=True, start=np.array([[False, True]] * 4)) == [[0] * 4, [1, 0, 1, 0]]


def learned(machine):
    state = machine.state_dict()
    return state["ta_state"].tolist(), state["weights"].tolist()


def test_class_owned_votes(backend):
    output = {"T": 10, "weighted": True}
    clauses = [X0, EMPTY, X0, NOT_X0, X0, EMPTY]  # of three clauses, two vote for their class
    machine = machine_in_state(backend, output, clauses, [5, 7, 2, 3, 1, 4], n_clauses=3)
    assert machine.votes([[1], [0]]).tolist() == [[3, 1], [0, 3]]
    assert machine.votes([[1], [0]], learning=True).tolist() == [[10, -3], [7, -1]]
    assert machine.clause_outputs([[1]]).tolist() == [[1, 0, 1, 0, 1, 0]]
    assert machine.predict([[1], [0]]).tolist() == [0, 1]


def test_class_owned_learns_from_the_worst_mistake(backend):
    output = {"T": 2, "weighted": True, "max_weight": 4}
    machine = machine_in_state(backend, output, [X0] * 4, [1, 4, 4, 1], n_clauses=2)
    assert machine.update([[1]], [0]).tolist() == [[-2, 2]]
    assert learned(machine) == ([[6, 1], [5, 3], [5, 3], [6, 1]], [2, 3, 3, 2])


def test_class_owned_learns_nothing_once_it_is_sure(backend):
    machine = machine_in_state(backend, {"T": 2, "weighted": True}, [X0] * 4, [4, 1, 1, 4], 2)
    machine.fit([[1]] * 50, [0] * 50)
    assert learned(machine) == ([X0] * 4, [4, 1, 1, 4])


def test_a_batch_bounds_each_weight_once(backend):
    output = {"T": 2, "weighted": True, "max_weight": 4}
    machine = machine_in_state(backend, output, [X0] * 4, [1, 4, 4, 1], n_clauses=2)
    assert machine.update([[1]] * 9, [0] * 9, sequential=False).tolist() == [[-2, 2]] * 9
    assert learned(machine) == ([[7, 0], [5, 4], [5, 4], [7, 0]], [4, 1, 1, 4])


def test_a_clause_over_budget_forgets_but_gains_weight(backend):
    both = [5, 5, 2, 2]
    machine = machine_in_state(backend, {"T": 2, "weighted": True}, [both] * 4, [1, 4, 4, 1], 2)
    machine.set_options(max_included_literals=1)
    machine.update([[1, 1]], [0])
    assert learned(machine) == ([[4, 4, 1, 1], *[[5, 5, 3, 3]] * 2, [4, 4, 1, 1]], [2, 3, 3, 2])


def test_coalesced_counts_each_event_and_zero_as_positive(backend):
    output = {"type": "coalesced", "T": 2}
    machine = machine_in_state(backend, output, [X0, X0, NOT_X0], [[0, -1], [-3, 4], [1, 1]])
    machine.update([[1]], [0])
    # Two of Type Ia; two of Type II; one of Type Ib and a silent Type II.
    assert learned(machine) == ([[7, 0], [5, 4], [1, 4]], [[1, -2], [-2, 3], [1, 1]])


@pytest.mark.parametrize(("scale", "expected"), [(1, [[-2, 2, -2]]), (0, [[-2, 3, -2]])])
def test_negative_scale_thins_only_the_labels_that_are_off(backend, scale, expected):
    output = {"type": "coalesced", "multi_label": True, "T": 2}
    machine = machine_in_state(backend, output, [X0], [[-3, 3, 0]])
    machine.set_options(negative_scale=scale)
    assert machine.predict([[1]]).tolist() == [[False, True, False]]
    machine.load_state_dict({"ta_state": [X0], "weights": [[-3, 3, -2]]})
    machine.update([[1]], [[1, 0, 0]])
    assert learned(machine)[1] == expected


def test_focused_sampling_never_picks_a_class_at_minus_t(backend):
    machine = machine_in_state(backend, {"type": "coalesced", "T": 2}, [X0], [[2, -2, 500, -2]])
    machine.set_options(focused_negative_sampling=True)
    machine.update([[1]] * 100, [0] * 100, sequential=False)
    assert learned(machine)[1] == [[2, -2, 400, -2]]


def test_regression(backend):
    output = {"type": "regression", "T": 4, "y_range": [10, 30], "weighted": True}
    machine = machine_in_state(backend, output, [X0, X0, NOT_X0], [3, 2, 1])
    assert machine.predict([[0], [1]]).tolist() == [15, 30]
    machine.update([[1]], [30])  # the vote of 5 counts as T, which is right already
    assert learned(machine) == ([X0, X0, NOT_X0], [3, 2, 1])
    machine.update([[1]], [10])
    assert learned(machine) == ([[5, 3], [5, 3], NOT_X0], [2, 1, 1])


@pytest.mark.parametrize(
    ("output", "weights", "y", "share"),
    [
        ({"type": "regression", "y_range": [0, 1]}, [1] * 2000, [0.3], 0.3**2),
        ({"type": "coalesced", "multi_label": True}, [[1]] * 2000, [[1]], 0.5),
    ],
)
def test_the_share_of_clauses_that_learn(backend, output, weights, y, share):
    machine = machine_in_state(backend, output, [NEVER] * 2000, weights)
    machine.update([[1]], y)
    moved = (machine.state_dict()["ta_state"][:, 0] == 4).mean()
    assert moved == pytest.approx(share, abs=4 * (share * (1 - share) / 2000) ** 0.5)


def voting(backend, votes, **output):
    return machine_in_state(backend, {"type": "coalesced", "T": 10} | output, [X0], [votes])


def test_probabilities_and_confidence(backend):
    machine, odds = voting(backend, [15, 0, -5]), np.exp([[0.5, 0, -0.25]])
    np.testing.assert_allclose(machine.predict_proba([[1]]), [[4 / 7, 2 / 7, 1 / 7]])
    np.testing.assert_allclose(machine.predict_proba([[1]], "softmax", 2), odds / odds.sum())
    assert machine.predict_proba([[1]], "softmax", 5e-324).tolist() == [[1, 0, 0]]
    assert machine.confidence([[1], [0]]).tolist() == [1, 0.5]
    assert voting(backend, [-10, -99]).predict_proba([[1]]).tolist() == [[0.5, 0.5]]
    labels = voting(backend, [15, 0, -5], multi_label=True)
    assert labels.predict_proba([[1]]).tolist() == [[1, 0.5, 0.25]]


@pytest.mark.parametrize("arguments", [("cubic",), ("softmax", 0), ("softmax", np.nan)])
def test_bad_probability_arguments(arguments):
    with pytest.raises(tmkit.ConfigError, match=r"method|temperature"):
        voting("cpu", [1, 2]).predict_proba([[1]], *arguments)


def test_the_larger_vote_wins_unless_clamping_was_asked_for(backend):
    assert voting(backend, [11, 12, 12]).predict([[1]]).tolist() == [1]
    assert voting(backend, [11, 12], clamp_prediction_votes=True).predict([[1]]).tolist() == [0]
