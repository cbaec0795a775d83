"""The fuzzy bank: cases worked by hand, and a known task."""

import numpy as np
import pytest

import tmkit
from tests.support import oracle
from tests.support.machines import accuracy, median_score, xor_data
from tmkit.plugin import Feedback, Kind, Sites, pack_bits
from tmkit_fuzzy.kind import FuzzyKind

IA, IB, II = Kind.TYPE_IA, Kind.TYPE_IB, Kind.TYPE_II
EMPTY = [3] * 6


def machine_with(backend, clauses, **options):
    """Two classes of two clauses over three features. States run to 7, and 4 includes."""
    bank = {"type": "fuzzy", "n_clauses": 2, "LF": 2, "include_limit": 4, "states_num": 8}
    machine = tmkit.build({"bank": bank | options, "output": {"n_classes": 2}}, backend)
    states = clauses + [EMPTY] * (4 - len(clauses))
    machine.load_state_dict({"ta_state": states, "weights": [1] * 4})
    return machine


def commit(backend, clause, events, **options):
    """The clause after one commit. Events are (type, row); the n-th has the key 2**40 + n."""
    machine = machine_with(backend, [clause], **options)
    kinds, rows = zip(*events, strict=True)
    each = np.arange(len(events))
    keys = (2**40 + each).astype(np.uint64)
    feedback = Feedback(each, 0 * each, 0 * each, np.array(kinds, np.uint8), each, keys, 0)
    sites = Sites(pack_bits(rows), np.arange(len(rows) + 1))
    machine._model.bank.apply(sites, feedback, machine._model.layers.rule)
    return machine.state_dict()["ta_state"][0].tolist()


def test_a_clause_outputs_lf_less_its_misses_and_an_empty_one_lf(backend):
    machine = machine_with(backend, [[4, 7, 0, 0, 0, 5], [3, 3, 3, 4, 3, 3]])
    x = [[1, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 1]]
    outputs = [[2, 1, 2, 2], [1, 1, 2, 2], [0, 2, 2, 2], [0, 2, 2, 2]]
    for learning in False, True:
        assert machine.clause_outputs(x, learning=learning).tolist() == outputs
        assert machine.votes(x * 5, learning).tolist() == [[1, 0], [0, 0], [-2, 0], [-2, 0]] * 5


@pytest.mark.parametrize(("widest", "after"), [(4, [7, 5, 2, 0, 4, 5]), (3, [7, 5, 2, 0, 3, 4])])
def test_type_i_reinforces_below_l_and_spares_included_misses(backend, widest, after):
    clause = [7, 5, 3, 0, 3, 4]
    assert commit(backend, clause, [(IA, [1, 0, 0])], L=widest) == after


def test_width_counts_a_feature_once(backend):
    assert commit(backend, [4, 3, 3, 4, 3, 3], [(IA, [1, 1, 1])], L=2) == [5, 4, 4, 4, 2, 2]


def test_type_ii_raises_false_excluded_literals(backend):
    assert commit(backend, [3, 3, 5, 0, 3, 3], [(II, [1, 0, 0])]) == [3, 4, 5, 1, 3, 3]


@pytest.mark.parametrize(("specificity", "count"), [(1, 3), (1.2, 3), (2, 2), (5.9, 1)])
def test_silent_type_i_forgets_f_over_s_literals_of_each_sign(backend, specificity, count):
    """3 / 2 rounds to the even 2, and 3 / 1.2 is just over 2.5 since 1.2 is a float."""
    expected = [7] * 6
    for draw in range(2 * count):
        expected[(oracle.word(2**40, draw) * 3 >> 32) + 3 * (draw % 2)] -= 1
    assert commit(backend, [7] * 6, [(IB, [0, 0, 0])], S=specificity) == expected


def test_a_batch_is_judged_by_the_state_before_it(backend):
    events = [(II, [0, 1, 1]), (II, [0, 1, 1]), (IA, [0, 1, 1]), (IA, [1, 1, 1])]
    assert commit(backend, [3, 6, 0, 0, 0, 2], events) == [4, 7, 2, 0, 0, 2]


def test_noisy_xor():
    bank = {"type": "fuzzy", "n_clauses": 20, "S": 4, "L": 4, "LF": 2}
    config = {"bank": bank, "output": {"T": 10}}
    assert median_score(config, xor_data, 5000, 10, accuracy, noise=0.1) >= 0.99


def test_every_wrong_class_is_taught(backend):
    config = {"bank": {"type": "fuzzy", "n_clauses": 40}, "output": {"n_classes": 5}}
    machine = tmkit.build(config, backend)
    machine.update([[0, 1, 1]], [2])
    assert (machine.state_dict()["ta_state"].reshape(5, -1) != 127).any(axis=1).all()


def test_rules_say_that_they_are_fuzzy():
    machine = machine_with(None, [[4, 7, 0, 0, 0, 5]])
    assert machine.rules() == [
        "IF x0 AND x1 AND NOT x2 (worth 2, less 1 for each that fails) THEN 0"
    ]


def test_an_s_that_turns_forgetting_off_warns():
    with pytest.warns(UserWarning, match="never forget"):
        machine_with(None, [], S=6)


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({"bank": {"type": "fuzzy", "n_clauses": 5}}, "must be even"),
        ({"bank": {"type": "fuzzy", "include_limit": 256}}, "below states_num"),
        ({"bank": {"type": "fuzzy", "s": 3}}, "'S'"),
        ({"feedback": {"focused_negative_sampling": True}}, "teach_every_class"),
    ],
)
def test_configs_that_make_no_sense(slots, message):
    with pytest.raises(tmkit.ConfigError, match=message):
        tmkit.build({"bank": "fuzzy"} | slots)


def test_the_defaults_learn_from_few_features():
    x, y = xor_data(1000, 3)
    machine = tmkit.build({"bank": "fuzzy"})
    machine.fit(x, y, epochs=5)
    assert accuracy(machine.predict(x), y) == 1


def test_the_defaults_do_not_settle_on_a_blank_patch():
    rng = np.random.default_rng(0)
    x, y = np.zeros((600, 8, 8), bool), rng.integers(2, size=600)
    for image, is_rising, (row, column) in zip(x, y, rng.integers(7, size=(600, 2)), strict=True):
        image[row : row + 2, column : column + 2] = np.eye(2)[:: 1 - 2 * is_rising]
    machine = tmkit.build({"input": {"type": "conv", "patch_size": 2}, "bank": "fuzzy"})
    machine.fit(x, y, epochs=3)
    assert accuracy(machine.predict(x), y) > 0.99


@pytest.mark.parametrize(
    ("n_features", "LF", "L"), [(1, 1, 8), (7, 3, 8), (127, 4, 8), (128, 4, 16)]
)
def test_what_saved_defaults_stand_for(n_features, LF, L):
    kind = FuzzyKind(FuzzyKind.Options(), 2, n_features, 2)
    assert (kind.spec.settings["LF"], kind.rule((n_features,))["L"]) == (LF, L)
