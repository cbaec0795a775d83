"""The forms that a list of rules takes, and what `rules` refuses."""

import pytest
from sklearn.pipeline import make_pipeline

import tmkit
from tests.support.rule_models import (
    EVERY_ROW,
    by_hand,
    people_model,
)
from tmkit import ConfigError, DataError, NotFittedError, interpret
from tmkit.sklearn import TsetlinClassifier


def test_table_frame_and_slices():
    machine = by_hand([[0], [1, 6]], [[0, 12], [3, 0]], names=["sun", "rain", "wind", "fog"])
    machine.class_names = ["stay", "go"]
    rules = interpret.rules(machine, EVERY_ROW, EVERY_ROW[:, 0])
    assert str(rules).splitlines() == [
        "then  weight  support  precision  if",
        "go        12    50.0%     100.0%  sun",
        "stay       3    25.0%      50.0%  rain and not wind",
    ]
    assert rules[1:].to_frame().to_dict("records") == [
        {
            "rule": "rain and not wind",
            "label": "stay",
            "weight": 3,
            "support": 0.25,
            "precision": 0.5,
            "recall": 0.25,
            "votes": {"stay": 3},
            "clauses": (1,),
        }
    ]
    assert "precision" not in interpret.rules(machine, EVERY_ROW).to_frame()


def test_a_machine_without_rules():
    rules = interpret.rules(by_hand([[], []], [[1, 1], [1, 1]]), EVERY_ROW, EVERY_ROW[:, 0])
    assert (str(rules), len(rules.to_frame()), rules.to_dicts()) == ("No rules.", 0, [])


@pytest.mark.parametrize("refit", [False, True])
def test_a_loaded_estimator_has_the_same_rules(tmp_path, refit):
    model, X, y = people_model("classes", refit)
    model.save(tmp_path / "model.tmk")
    assert TsetlinClassifier.load(tmp_path / "model.tmk").rules(X, y) == interpret.rules(
        model, X, y
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda m, X, y: (TsetlinClassifier(),), NotFittedError, "Call fit first"),
        (lambda m, X, y: (tmkit.build({}),), NotFittedError, "Call fit first"),
        (lambda m, X, y: (make_pipeline(m),), ConfigError, "pass the last step"),
        (lambda m, X, y: ("model.tmk",), ConfigError, "not a str"),
        (lambda m, X, y: (m, None, y), ConfigError, "y needs the X"),
        (lambda m, X, y: (m, X[:0], y[:0]), DataError, "no rows"),
        (lambda m, X, y: (m, X, y[1:]), DataError, r"\(299,\).*\(300,\)"),
        (lambda m, X, y: (m, X, y == "yes"), DataError, "the model knows 'no', 'yes'"),
        (lambda m, X, y: (m, X[:2], ["yes", None]), DataError, "no label in row 1"),
        (lambda m, X, y: (m, X.drop(columns="Age"), y), DataError, "Age"),
        (lambda m, X, y: (m.machine_, X, y), DataError, "encoder|0 and 1|features"),
        (lambda m, X, y: (m.machine_, 3), DataError, "shape"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        interpret.rules(*arguments(*people_model()))
