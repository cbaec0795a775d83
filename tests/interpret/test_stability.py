from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.support.rule_models import QUICK, people_model
from tmkit import ConfigError, interpret
from tmkit.analysis import stability
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.random((400, 6))).add_prefix("noise").assign(sign=RANDOM.random(400) < 0.3)
Y = X.sign ^ (RANDOM.random(400) < 0.15)


def test_a_real_rule_comes_back_and_one_on_noise_does_not():
    model, *others = (
        TsetlinClassifier(**QUICK, max_included_literals=2, random_state=seed).fit(X, Y)
        for seed in (1, 0, 2)
    )
    predicted, found = model.predict(X), interpret.stability(model, X, Y, n_seeds=3)
    assert found.agreement == pytest.approx(np.mean([m.predict(X) == predicted for m in others]))
    frame = found.to_frame()
    assert frame.rule.tolist() == [rule.text for rule in model.rules(X, Y)]
    on_noise = frame.rule.str.contains("noise")
    assert frame.found_in[~on_noise].tolist() == [2, 2]
    assert frame.found_in[on_noise].mean() < 0.5
    assert found.recurrence == pytest.approx(frame.found_in.mean() / 2)
    assert f"{(frame.found_in == 2).sum()} came back with each of 2 other seeds" in str(found)
    assert f"{len(frame) - 20} more rules" in str(found)
    np.testing.assert_array_equal(model.predict(X), predicted)


def test_an_estimator_that_is_not_fitted_stays_so():
    model = TsetlinRegressor(config={"seed": 7}, **QUICK | {"refit": True})
    found = interpret.stability(model, X, 5.0 * X.sign + X.noise0, n_seeds=2)
    assert (found.rules[0].conditions[0].column, found.found_in[0]) == ("sign", 1)
    assert 0.95 < found.agreement <= 1
    assert "R²" in found.summary
    assert not hasattr(model, "machine_")


def fitted(name, fires, votes):
    return SimpleNamespace(
        subject=SimpleNamespace(task="multi_class"),
        rules=[SimpleNamespace(text=f"{name}{number}") for number in range(len(fires))],
        fires=sparse.csr_array(fires.astype(np.int32)),
        votes=sparse.csr_array(votes.astype(float)),
    )


def test_rules_are_found_by_their_correlation_and_direction(monkeypatch):
    monkeypatch.setattr(stability, "_RULES_AT_A_TIME", 7)
    random = np.random.default_rng(0)
    mine = random.random((100, 500)) < np.linspace(0.02, 0.98, 100)[:, None]
    theirs = mine ^ (random.random((100, 500)) < 0.03 * random.random((100, 1)))
    theirs ^= random.random((100, 1)) < 0.5
    a, b = random.integers(-5, 6, (2, 100, 3))
    along = (3 * a - a.sum(axis=1, keepdims=True)) @ b.T
    expected = (np.corrcoef(mine, theirs)[:100, 100:] * np.sign(along) >= 0.9).any(axis=1)
    assert 20 < expected.sum() < 60
    found = stability._found(fitted("a", mine, a), fitted("b", theirs, b))
    np.testing.assert_array_equal(found, expected)
    assert stability._found(
        fitted("a", mine, a + np.arange(3) * 20), fitted("a", mine, a + np.arange(3) * 20)
    ).all()


def test_refusals():
    model, X, y = people_model()
    with pytest.raises(ConfigError, match="n_seeds must be"):
        interpret.stability(model, X, y, n_seeds=1)
    with pytest.raises(ConfigError, match="not a Machine"):
        interpret.stability(model.machine_, X, y)
    with pytest.raises(ConfigError, match="other labels"):
        interpret.stability(model, X, np.where(y == "yes", "yes", "never"), n_seeds=2)
