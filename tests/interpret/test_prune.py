import itertools

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.rule_models import (
    KINDS,
    QUICK,
    by_hand,
    machine_of,
    people,
    people_model,
    text_model,
)
from tmkit import ConfigError, DataError, interpret
from tmkit.analysis import prune as pruning
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

EVERY_ROW = np.array(list(itertools.product([0, 1], repeat=4)))
UNPRUNABLE = [("graph", "standard", "class_owned"), ("graph", "standard", "regression")]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in UNPRUNABLE], ids="-".join)
def test_the_smaller_model_votes_by_the_kept_rules_alone(kind):
    machine, x, y = machine_of(*kind)
    before = machine.state_dict()
    whole, pruned = interpret.rules(machine), interpret.prune(machine, 2, x, y)
    assert len(pruned.rules) == 2 < pruned.n_rules_before == len(whole)
    outputs, votes = machine.clause_outputs(x), np.zeros_like(machine.votes(x))
    for rule in pruned.rules:
        assert (rule.text, rule.votes) in [(old.text, old.votes) for old in whole]
        for label, count in rule.votes.items():
            votes[:, label or 0] += count * outputs[:, rule.clauses[0]]
    np.testing.assert_array_equal(pruned.model.votes(x), votes)
    np.testing.assert_equal(machine.state_dict(), before)

    for model, score in (machine, pruned.score_before), (pruned.model, pruned.score_after):
        if kind[2] == "regression":
            assert score == pytest.approx(np.sqrt(np.mean((model.predict(x) - y) ** 2)))
        else:
            right = model.predict(x) == y
            assert score == (right.all(axis=1) if kind[2] == "multi_label" else right).mean()


def test_rules_are_chosen_as_a_set():
    """The two heaviest rules overlap, and the label also needs a light one."""
    machine = by_hand([[0], [0, 6], [1], [3]], [[0, 30], [0, 29], [0, 2], [0, 1]])
    pruned = interpret.prune(machine, 2, EVERY_ROW, EVERY_ROW[:, 0] | EVERY_ROW[:, 1])
    assert [rule.text for rule in pruned.rules] == ["x0", "x1"]
    assert (pruned.score_before, pruned.score_after, pruned.cost) == (0.875, 1, -0.125)
    assert str(pruned) == (
        "2 of 4 rules: accuracy goes from 87.5% to 100.0% on the rows that chose them"
    )


def test_the_search_beats_the_top_of_the_ranking(monkeypatch):
    model, X, y = people_model("regression")
    searched = interpret.prune(model, 4, X, y)
    monkeypatch.setattr(pruning, "_MOST_CANDIDATES", 0)
    ranked = interpret.prune(model, 4, X, y)
    assert len(ranked.rules) == 4
    assert searched.score_after < ranked.score_after < y.std()


def test_regression_makes_up_for_the_votes_that_are_gone():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [0, 100]}
    machine = by_hand([[0], [1], [5]], [4, 3, 3], **options)
    y = 30 + 40 * EVERY_ROW[:, 0]
    np.testing.assert_allclose(
        interpret.prune(machine, 1, EVERY_ROW, y).model.predict(EVERY_ROW), y
    )


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_unit_of_the_target_changes_nothing(unit):
    machine, x, y = machine_of("flat", "standard", "regression")
    config, state = machine.config, machine.state_dict()
    config["output"]["y_range"] = (state.pop("y_range") * unit).tolist()
    (scaled := tmkit.build(config)).load_state_dict(state)
    expected, found = interpret.prune(machine, 2, x, y), interpret.prune(scaled, 2, x, y * unit)
    assert [rule.text for rule in found.rules] == [rule.text for rule in expected.rules]
    assert found.cost / unit == pytest.approx(expected.cost)


def test_a_constant_target_leaves_a_working_model():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [0, 100]}
    pruned = interpret.prune(by_hand([[0], [1]], [4, 3], **options), 1, EVERY_ROW, [100] * 16)
    assert pruned.score_after < pruned.score_before


@pytest.mark.parametrize("task", ["classes", "regression"])
def test_an_estimator_stays_an_estimator(task, tmp_path):
    model, X, y = people_model(task)
    predicted = model.predict(X)
    smaller = interpret.prune(model, 3, X, y).model
    smaller.save(tmp_path / "small.tmk")
    loaded = type(model).load(tmp_path / "small.tmk")
    assert len(loaded.rules()) == 3
    np.testing.assert_array_equal(loaded.predict(X), smaller.predict(X))
    np.testing.assert_array_equal(model.predict(X), predicted)


@pytest.mark.parametrize("task", ["classes", "three classes", "labels", "regression", "text"])
def test_a_refitted_model_keeps_some_of_its_own_rules(task, tmp_path):
    model, X, y = text_model() if task == "text" else people_model(task, refit=True)
    predicted, own = model.predict(X), set(model.get_feature_names_out())
    pruned = interpret.prune(model, 2, X, y)
    assert str(pruned).startswith(f"2 of {len(own):,} rules")
    assert set(pruned.model.get_feature_names_out()) < own
    pruned.model.save(tmp_path / "small.tmk")
    loaded = type(model).load(tmp_path / "small.tmk")
    assert str(loaded.scorecard()) == str(pruned.model.scorecard())
    np.testing.assert_array_equal(loaded.predict(X), pruned.model.predict(X))
    np.testing.assert_array_equal(model.predict(X), predicted)
    if task == "regression":
        outputs = model.transform(X)
        pairs = (outputs[:, pair] for pair in itertools.combinations(range(len(own)), 2))
        errors = (np.linalg.lstsq(np.c_[pair, y * 0 + 1], y)[1] for pair in pairs)
        assert pruned.score_after < 1.05 * np.sqrt(
            min(error[0] for error in errors if len(error)) / len(y)
        )
    if task == "classes":
        assert pruned.model.score(X, y) > 0.9
    if task in ("classes", "regression"):
        bare = interpret.prune(model.clause_model(), 2, model.encode(X), y)
        assert bare.score_after == pruned.score_after


@pytest.mark.parametrize("bare", [False, True])
def test_pruning_keeps_a_model_monotonic(bare):
    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["a", "b"])
    model = TsetlinRegressor(monotonic_cst={"a": 1}, **QUICK | {"refit": True}).fit(X, X.a + X.b)
    rising, other_way = X.assign(a=np.sort(X.a), b=0.5), X.b - X.a + 1
    if bare:
        pruned = interpret.prune(model.clause_model(), 4, model.encode(X), other_way).model
    else:
        pruned = interpret.prune(model, 4, X, other_way).model.clause_model()
    assert np.diff(pruned.predict(model.encode(rising))).min() >= 0
    assert np.ptp(pruned.predict(model.encode(X))) > 0.3


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("how", ["class_weight", "sample_weight in fit", "sample_weight in both"])
def test_pruning_keeps_the_recall_that_weights_gave(how, refit):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((2000, 3)), columns=["a", "b", "c"])
    y = random.random(2000) < 0.01 + 0.2 * (X.a > 0.7) + 0.1 * (X.b > 0.8) + 0.02 * X.c
    weights = None if how == "class_weight" else np.where(y, 9.0, 1.0)
    settings = {"refit": refit, "class_weight": "balanced" if weights is None else None}
    model = TsetlinClassifier(**QUICK | settings).fit(X, y, weights)
    pruned = interpret.prune(
        model, 3 if refit else 6, X, y, sample_weight=weights if "both" in how else None
    )
    assert len(pruned.rules) < pruned.n_rules_before + refit
    before, after = model.predict(X), pruned.model.predict(X)
    assert after[y].mean() > before[y].mean() - 0.1 > 0.5
    assert after[~y].mean() < before[~y].mean() + 0.15


@pytest.mark.parametrize("refit", [False, True])
def test_pruning_keeps_what_weights_did_to_a_regression(refit):
    random = np.random.default_rng(0)
    X, trusted = pd.DataFrame(random.random((400, 2))), random.random(400) < 0.3
    y, weights = X[0] + X[1] + 2 * trusted, np.where(trusted, 50.0, 1.0)
    model = TsetlinRegressor(**QUICK | {"refit": refit}).fit(X, y, weights)
    for given in None, weights:
        pruned = interpret.prune(model, 1, X, y, sample_weight=given).model
        assert pruned.predict(X).mean() == pytest.approx(np.average(y, weights=weights), abs=0.3)


@pytest.mark.parametrize("refit", [False, True])
def test_probabilities_do_not_collapse_to_a_half(refit):
    model, X, y = people_model("classes", refit)
    assert np.ptp(interpret.prune(model, 2, X, y).model.predict_proba(X)[:, 1]) > 0.5


def test_the_cost_is_measured_on_the_validation_rows():
    (model, X, y), held_out = people_model(), people(100, seed=1)
    pruned = interpret.prune(model, 3, X, y, validation=held_out)
    assert pruned.rules == interpret.prune(model, 3, X, y).rules
    assert pruned.cost == pytest.approx(model.score(*held_out) - pruned.model.score(*held_out))
    assert str(pruned).endswith("on the validation rows")


def test_room_for_every_rule_gives_a_copy():
    model, X, y = people_model()
    pruned = interpret.prune(model, 10**9, X, y)
    assert (pruned.cost, pruned.rules) == (0, model.rules(X, y))
    assert pruned.model.machine_ is not model.machine_


def test_refusals():
    model, X, y = people_model()
    for k in 0, -1, 2.5, True, "3":
        with pytest.raises(ConfigError, match="k must be a whole number"):
            interpret.prune(model, k, X, y)
    with pytest.raises(DataError, match="both X and y"):
        interpret.prune(model, 3, X, None)
    with pytest.raises(DataError, match="every row is zero"):
        interpret.prune(model, 3, X, y, sample_weight=np.zeros(len(y)))
    with pytest.raises(DataError, match="sample_weight"):
        interpret.prune(model, 3, X, y, sample_weight=[1, 2])
    with pytest.raises(ConfigError, match="a pair"):
        interpret.prune(model, 3, X, y, validation=X)
    for kind in UNPRUNABLE:
        machine, x, y = machine_of(*kind)
        with pytest.raises(ConfigError, match="send their messages"):
            interpret.prune(machine, 1, x, y)
    fuzzy = tmkit.build({"bank": {"type": "fuzzy", "n_clauses": 4, "LF": 5}})
    fuzzy.fit(EVERY_ROW, EVERY_ROW[:, 0])
    with pytest.raises(ConfigError, match="LF 5 and only 4 features"):
        interpret.prune(fuzzy, 1, EVERY_ROW, EVERY_ROW[:, 0])
