"""The support and precision of rules, and their order."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tmkit
from tests.support.plugins import plugin_of
from tests.support.rule_models import (
    EVERY_ROW,
    QUICK,
    by_hand,
    in_another_bank,
    machine_of,
    people_model,
    text_model,
    texts,
)
from tmkit import interpret
from tmkit.analysis import subject
from tmkit.core.predictor import Predictor
from tmkit.descriptions.readout import Readout
from tmkit.sklearn import TsetlinClassifier
from tmkit_coalesced import CoalescedOutput
from tmkit_standard.flat import FlatInput


def test_measures_worked_by_hand():
    machine = by_hand([[0], [1], [2, 3], [0, 4]], [[0, 5, 0], [0, 0, -3], [1, 1, 1], [9, 0, 0]])
    y = np.where(EVERY_ROW[:, 0] & EVERY_ROW[:, 1], 1, np.where(EVERY_ROW[:, 1], 0, 2))
    found = [
        (rule.text, rule.verdict, rule.weight, rule.support, rule.precision, rule.recall)
        for rule in interpret.rules(machine, EVERY_ROW, y)
    ]
    assert found[:2] == [("x1", "not 2", -3, 0.5, 1, 1), ("x0", "1", 5, 0.5, 0.5, 1)]
    assert found[2][:4] == ("x2 and x3", "0", 0, 0.25)
    assert len(found) == 3


def test_with_two_classes_a_vote_against_one_is_for_the_other():
    (rule,) = interpret.rules(by_hand([[0], [0]], [[-3, 0], [0, 2]]))
    assert (str(rule), rule.weight, rule.votes) == ("IF x0 THEN 1", 5, {0: -3, 1: 2})


def test_regression_rules_are_in_the_units_of_the_target():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [100, 150]}
    machine = by_hand([[0], [1, 2]], [4, 1], **options)
    first, never = interpret.rules(machine, EVERY_ROW[8:12], [110, 120, 130, 140])
    assert (first.weight, first.verdict, first.mean_target, first.precision) == (
        20,
        "+20",
        125,
        None,
    )
    assert (never.support, never.mean_target) == (0, None)


def test_a_near_copy_of_a_better_rule_moves_down():
    machine = by_hand([[0], [0, 6], [1]], [[0, 9], [0, 8], [0, 4]])
    x = EVERY_ROW[(EVERY_ROW[:, 2] == 0)]
    assert texts(interpret.rules(machine)) == ["x0", "x0 and not x2", "x1"]
    assert texts(interpret.rules(machine, x, x[:, 0] | x[:, 1])) == ["x0", "x1", "x0 and not x2"]


def test_refitted_rules_that_nearly_cancel_come_last():
    rules = by_hand([[0], [0, 1], [2]], [[0, 90], [0, -88], [0, 9]]).clause_model()
    rules = replace(rules, readout=Readout("multi_class", 20, log_odds=True))
    x = EVERY_ROW[EVERY_ROW[:, 1] == 1]
    assert texts(interpret.rules(rules, x))[0] == "x2"


def test_a_refitted_estimator_knows_the_support_in_training():
    model, X, _ = people_model("classes", refit=True)
    stored, measured = ({r.text: r.support for r in model.rules(data)} for data in (None, X))
    assert stored == pytest.approx(measured, abs=1e-6)


def test_the_best_rules_of_a_text_are_telling_and_need_no_dense_table(monkeypatch):
    model, X, y = text_model()
    outputs = model.clause_model().clause_outputs(model.encode(X)) > 0
    monkeypatch.delattr(Predictor, "clause_outputs")  # which is dense
    rules = model.rules(X, y)
    for found in rules, model.rules():
        best = {(rule.text, rule.label) for rule in found[:2]}
        assert best == {('review contains "good"', True), ('review contains "bad"', False)}
    for rule in rules[:-1:100]:
        fires = outputs[:, rule.clauses[0]]
        assert (rule.support, rule.precision) == (fires.mean(), (y[fires] == rule.label).mean())


def test_many_classes_need_no_table_of_rules_by_classes():
    random = np.random.default_rng(0)
    x, y = random.random((1000, 30)) < 0.5, np.arange(1000)
    machine = tmkit.build({"bank": {"n_clauses": 2}, "output": {"n_classes": 1000}})
    automata = np.zeros((2000, 60), np.uint8)
    np.put_along_axis(automata, random.integers(0, 30, (2000, 5)), 255, axis=1)
    machine.load_state_dict({"ta_state": automata, "weights": np.ones(2000, int)})
    tracemalloc.start()
    rules, peak = interpret.rules(machine, x[:300], y[:300]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 1000
    outputs = machine.clause_outputs(x[:300]) > 0
    for rule in rules[:50]:
        right = (y[:300][outputs[:, rule.clauses[0]]] == rule.label) == (rule.weight > 0)
        assert rule.precision == right.mean()


def test_the_best_rule_is_the_one_that_made_the_labels():
    model, X, y = people_model()
    best = next(rule for rule in interpret.rules(model, X, y) if rule.label == "yes")
    assert {"Age", "Sex"} <= {condition.column for condition in best.conditions}
    assert best.precision > 3 * (y == "yes").mean()


def test_chunks_do_not_change_the_measures(monkeypatch):
    machine, x, y = machine_of("segmentation", "standard", "coalesced")
    whole = interpret.rules(machine, x, y)
    monkeypatch.setattr(subject, "_OUTPUTS_AT_A_TIME", 1)
    assert interpret.rules(machine, x, y) == whole


def test_void_pixels_do_not_count():
    _, x, y = machine_of("segmentation", "standard", "coalesced")
    y = np.array([3, 7, 9])[y]
    y[:, :2] = 255
    config = {"input": {"type": "segmentation", "ignore_index": 255}}
    model = TsetlinClassifier(encoder="passthrough", config=config, **QUICK).fit(x, y)
    rule = interpret.rules(model, x, y)[0]
    fired = model.machine_.clause_map(x)[:, rule.clauses[0], 2:] > 0
    assert rule.support == pytest.approx(fired.mean())
    right = (y[:, 2:][fired] == rule.label) == (rule.weight > 0)
    assert rule.precision == pytest.approx(right.mean())
    numbered = np.where(y == 255, -1, np.searchsorted([3, 7, 9], y))
    assert interpret.rules(model.machine_, x, numbered)[0].precision == rule.precision


def test_every_form_of_data_gives_the_same_rules():
    machine, x, y = machine_of("flat", "standard", "coalesced")
    expected = interpret.rules(machine, x, y)
    shuffled_index = pd.Series(y, np.arange(len(y))[::-1])
    assert interpret.rules(machine, x.tolist(), y.tolist()) == expected
    assert interpret.rules(machine, sparse.coo_matrix(x), y[:, None].astype(float)) == expected
    assert (
        interpret.rules(machine, pd.DataFrame(x, shuffled_index.index), shuffled_index) == expected
    )
    model, X, labels = people_model("labels")
    turned = interpret.rules(model, X.iloc[:, ::-1], labels.iloc[:, ::-1])
    assert turned == interpret.rules(model, X, labels) == model.rules(X, labels)


def test_a_label_that_training_lacked_is_never_right():
    machine = by_hand([[0]], [[0, 1]])
    assert interpret.rules(machine, EVERY_ROW[8:12], [1, 1, 1, 7])[0].precision == 0.75


def test_a_million_features_need_no_dense_mask():
    small, bits, y = machine_of("flat", "standard", "coalesced")
    machine, (rows, features) = in_another_bank(small, "sparse", 200_000), bits.nonzero()
    x = sparse.csr_array((bits[bits], (rows, features * 200_000)), (len(bits), 1_200_000))
    tracemalloc.start()
    wide = interpret.rules(machine, x, y)
    explained = interpret.explain(machine, x[[1]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2_400_000 / 2
    assert [rule.precision for rule in wide] == [
        r.precision for r in interpret.rules(small, bits, y)
    ]
    assert "x200000" in str(wide)
    assert explained.total == small.votes(bits[1:2]).max()


@pytest.mark.usefixtures("own_registry")
def test_the_layers_of_plugins_give_the_same_rules():
    class OwnInput(FlatInput):
        name = "own"

    class OwnOutput(CoalescedOutput):
        name = "own"

    tmkit.register_plugin(plugin_of(input=[OwnInput], output=[OwnOutput]), "own")
    known, _, _ = machine_of("flat", "standard", "coalesced")
    for slot in "input", "output":
        machine = tmkit.build(known.config | {slot: known.config[slot] | {"type": "own"}})
        machine.load_state_dict(known.state_dict())
        assert list(interpret.rules(machine)) == list(interpret.rules(known))
