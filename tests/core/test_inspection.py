"""Rules say what the machine does."""

import re

import numpy as np
import pytest

import tmkit
from tests.support.machines import SMALL_OUTPUTS, machine_in_state, small_machine


def holds(expression, x):
    terms = re.findall(r"(NOT )?x(\d+)", expression)
    true = [x[:, int(feature)] == (not negated) for negated, feature in terms]
    return np.all([np.ones(len(x), bool), *true], axis=0)


def votes_of(verdict, task):
    if task == "regression":
        return [float(verdict) * 60 / 2]  # from the targets' range of 2 back to T = 60
    votes = [0, 0, 0]
    if task == "class_owned":
        against, owner, weight = re.fullmatch(r"(NOT )?(\d) \(weight (\d+)\)", verdict).groups()
        votes[int(owner)] = -int(weight) if against else int(weight)
    else:
        for weight, output in re.findall(r"([+-]\d+) (\d)", verdict):
            votes[int(output)] = int(weight)
    return votes


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_the_printed_rules_give_the_votes(task, backend):
    machine, x, y = small_machine(task, backend)
    for _ in range(2):  # what was read before more learning must not be kept
        rules = [re.fullmatch("IF (.*) THEN (.*)", rule).groups() for rule in machine.rules()]
        votes = sum(np.outer(holds(rule, x), votes_of(verdict, task)) for rule, verdict in rules)
        assert votes.any()
        np.testing.assert_array_equal(np.rint(votes), machine.votes(x))
        machine.fit(x, y)


@pytest.fixture
def machine(backend):
    states = [[4, 3, 0, 7], [3, 3, 3, 3], [4, 0, 4, 0], [0, 7, 0, 0]]
    return machine_in_state(backend, {"weighted": True}, states, [1, 2, 3, 4], n_clauses=2)


def test_every_view_of_known_clauses(machine):
    machine.included_mask()[:] = False  # a copy
    assert machine.included_mask().tolist() == [[1, 0, 0, 1], [0] * 4, [1, 0, 1, 0], [0, 1, 0, 0]]
    assert machine.literal_frequency().tolist() == [2, 1, 1, 1]
    assert machine.clause_literals(np.int64(0)) == {"positive": [0], "negated": [1]}
    assert [machine.clause_expression(j) for j in (0, 1)] == ["x0 AND NOT x1", "TRUE"]
    info = {"clause": 3, "n_literals": 1, "class": 1, "polarity": -1, "weight": 4}
    assert machine.clause_info(3).items() >= info.items()
    assert machine.rules(["wet", "cold"], ["stay", "go"]) == [
        "IF wet AND NOT cold THEN stay (weight 1)",
        "IF wet AND NOT wet THEN go (weight 3)",
        "IF cold THEN NOT go (weight 4)",
    ]
    assert machine.state_summary() == {
        "n_clauses": 4,
        "n_literals": 4,
        "included_literals_mean": 1.25,
        "included_literals_max": 2,
        "empty_clauses": 1,
        "contradictory_clauses": 1,
    }


def test_bad_clauses_and_names(machine):
    for view in machine.clause_literals, machine.clause_expression, machine.clause_info:
        for clause in -1, 4:
            with pytest.raises(tmkit.ConfigError, match="0 to 3"):
                view(clause)
    for names in {"feature_names": ["a"]}, {"feature_names": "ab"}, {"class_names": [1, 2, 3]}:
        with pytest.raises(tmkit.DataError, match="2 names"):
            machine.rules(**names)
    with pytest.raises(tmkit.NotFittedError, match="n_features"):
        tmkit.build({}).rules()


def test_regression_has_no_probabilities():
    machine, x, _ = small_machine("regression")
    for method in machine.predict_proba, machine.confidence:
        with pytest.raises(tmkit.ConfigError, match="use predict"):
            method(x)
