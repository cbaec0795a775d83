"""A regression's intercept, and the margin of a machine that learns weights."""

import numpy as np
import pytest

import tmkit
from tests.support.machines import machine_in_state
from tmkit import interpret
from tmkit.sklearn import TsetlinRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.random((1500, 200)) < 0.02
Y = 10 + 5 * X[:, 0] + 5 * X[:, 1] - 6 * X[:, 2] + RANDOM.normal(size=1500) * 0.3


def test_an_empty_clause_is_the_intercept(backend):
    output = {"type": "regression", "weighted": True, "T": 10, "y_range": [100, 200]}
    machine = machine_in_state(backend, output, [[3, 3], [4, 3]], [2, 5])
    for x in [[0], [1]], np.array([[0], [1]], np.uint8):  # the second takes the short way
        assert machine.predict(x).tolist() == [120, 170]
    assert machine.clause_outputs([[0], [1]]).tolist() == [[1, 0], [1, 1]]
    assert machine.rules() == ["IF TRUE THEN +20", "IF x0 THEN +50"]
    assert sorted(map(str, interpret.rules(machine))) == ["IF always THEN +20", "IF x0 THEN +50"]
    assert interpret.explain(machine, [1]).summary == "Prediction: 170 = 100 + 7 votes of 10"
    machine.set_options(empty_clauses_vote=False)
    assert machine.predict([[0], [1]]).tolist() == [100, 150]


@pytest.mark.parametrize(
    "config",
    [
        {"output": "regression"},
        {"output": {"type": "regression", "weighted": True}},
        {"bank": "sparse", "output": "regression"},
    ],
    ids=["plain", "weighted", "sparse"],
)
def test_default_settings_predict_the_mean(config):
    means = []
    for seed in range(5):  # 15 votes span the whole range, so one machine's intercept wanders
        machine = tmkit.build(config | {"seed": seed})
        history = machine.fit(X, Y, epochs=20, validation=(X, Y))
        means.append((predicted := machine.predict(X)).mean())
    assert np.mean(means) == pytest.approx(Y.mean(), rel=0.1)
    assert history[-1]["val_rmse"] == pytest.approx(np.sqrt(np.mean((predicted - Y) ** 2)))
    pruned = interpret.prune(machine, 3, X, Y)
    assert len(pruned.rules) <= 3
    assert pruned.model.predict(X).mean() == pytest.approx(Y.mean(), rel=0.02)


@pytest.mark.parametrize("granularity", ["epoch", "batch"])
def test_dropped_clauses_do_not_raise_the_predictions(granularity):
    x = np.random.default_rng(1).random((500, 6)) < 0.5
    y = x[:, :3] @ [1.0, 2.0, 3.0]
    config = {
        "bank": {"n_clauses": 400, "s": 2.0},
        "output": {"type": "regression", "weighted": True},
        "feedback": {"drop_clause_p": 0.5, "drop_granularity": granularity},
    }
    machine = tmkit.build(config)
    machine.fit(x, y, epochs=30)
    assert machine.predict(x).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize(
    "layer", [{"type": "conv", "patch_size": [2]}, {"type": "segmentation", "patch_size": [3]}]
)
def test_windows_predict_with_the_votes_that_they_learn_by(layer, backend):
    x = X[:20, :6].reshape(20, 1, 6)
    y = Y[:20] if layer["type"] == "conv" else 3 + x[:, 0]
    machine = tmkit.build({"input": layer, "output": {"type": "regression", "T": 200}}, backend)
    machine.fit(x, y)
    assert machine.state_summary()["empty_clauses"]
    np.testing.assert_array_equal(machine.votes(x), machine.votes(x, learning=True))


def test_a_regressors_history_scores_it_with_its_intercept():
    model = TsetlinRegressor(n_clauses=100, epochs=20, config={"bank": "sparse"})
    model.fit(X, Y, validation=(X, Y))
    assert model.machine_.state_summary()["empty_clauses"]
    assert model.history_[-1]["val_rmse"] < 1.2 * Y.std()


@pytest.mark.parametrize(
    ("n_clauses", "output", "margin"),
    [
        (100, {}, 15),
        (100, {"weighted": True}, 200),
        (100, {"weighted": True, "T": 15}, 15),
        (100, {"weighted": True, "max_weight": 1}, 15),
        (100, {"weighted": True, "max_weight": 4}, 40),
        (100, {"type": "coalesced"}, 100),
        (4, {"type": "coalesced"}, 15),
        (100, {"type": "regression"}, 15),
        (100, {"type": "regression", "weighted": True}, 600),
        (100, {"type": "regression", "weighted": True, "max_weight": 3}, 200),
        (2**30, {"weighted": True}, 2**30),
    ],
)
def test_t_follows_the_clauses_where_weights_are_learned(n_clauses, output, margin):
    machine = tmkit.build({"bank": {"n_clauses": n_clauses}, "output": output})
    assert machine.config["output"]["T"] == margin
