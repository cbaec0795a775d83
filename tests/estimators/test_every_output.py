"""Estimators with several targets, one team of clauses, or targets that are partly known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from tests.support.machines import assert_same_state
from tests.support.outputs import AMOUNTS, CLASSES, LABELS, ONE_TEAM, PARTLY, X, with_unknowns
from tmkit import ConfigError, DataError
from tmkit.callbacks import EarlyStopping
from tmkit.interpret import prune
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, TuningWarning, load
from tmkit.tune import search

NAMES = ["size", "price", "rate"]
TABLE = pd.DataFrame(AMOUNTS, columns=NAMES)
SMALL = {"n_clauses": 20, "epochs": 8, "encoder": "passthrough"}


def regressor(**parameters):
    return TsetlinRegressor(**SMALL | {"T": 40} | parameters)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(X, TABLE)


def test_each_target_is_learned_on_its_own_scale(fitted):
    scores = r2_score(AMOUNTS, fitted.predict(X), multioutput="raw_values")
    assert scores.min() > 0.6
    weights = np.arange(len(X))
    expected = r2_score(AMOUNTS, fitted.predict(X), sample_weight=weights)
    assert fitted.score(X, TABLE, weights) == pytest.approx(expected)
    as_learned = r2_score(AMOUNTS, fitted._as_it_learned().predict(X), multioutput="raw_values")
    assert (scores >= as_learned - 1e-6).all()
    assert {rule.label for rule in fitted.rules(X, TABLE)} == set(NAMES)


def test_a_saved_regressor_goes_on_with_columns_in_any_order(fitted, tmp_path):
    fitted.save(tmp_path / "model.tmk")
    one, other = load(tmp_path / "model.tmk"), load(tmp_path / "model.tmk")
    np.testing.assert_array_equal(one.predict(X), fitted.predict(X))
    assert one.score(X, TABLE[NAMES[::-1]]) == fitted.score(X, AMOUNTS)
    one.partial_fit(X, TABLE[NAMES[::-1]])
    other.partial_fit(X, AMOUNTS)
    assert_same_state(one.machine_, other.machine_)
    for y in TABLE.set_axis(list("abc"), axis=1), AMOUNTS[:, :2], AMOUNTS[:, 0]:
        for call in one.partial_fit, one.score:
            with pytest.raises(DataError, match="y has"):
                call(X, y)


def test_a_pruned_regressor_is_saved(fitted, tmp_path):
    smaller = prune(fitted, 5, X, TABLE).model
    smaller.save(tmp_path / "model.tmk")
    np.testing.assert_array_equal(load(tmp_path / "model.tmk").predict(X), smaller.predict(X))


def test_ranges_are_given_for_each_target_or_for_all(tmp_path):
    with pytest.warns(TuningWarning, match="in column 1"):
        regressor(y_range=(0, 3), epochs=1).fit(X, AMOUNTS[:, [0, 2]])
    model = regressor(y_range=((0, 3), (0, 0.01)), epochs=1)
    model.fit(X, AMOUNTS[:, [0, 2]]).save(tmp_path / "model.tmk")
    assert load(tmp_path / "model.tmk").y_range == model.y_range
    for y in AMOUNTS, AMOUNTS[:, 0]:
        with pytest.raises(ConfigError, match="2 pairs"):
            model.fit(X, y)
    with pytest.raises(DataError, match="column 1 is 0"):
        regressor().fit(X, AMOUNTS * [1, 0, 1] + 0)


def test_weightless_rows_change_nothing():
    weights, spoiled = np.arange(len(X)) % 3, AMOUNTS.copy()
    spoiled[weights == 0] = 1e9
    one, other = (regressor(epochs=1).fit(X, y, weights) for y in (AMOUNTS, spoiled))
    np.testing.assert_array_equal(one.predict(X), other.predict(X))


def test_early_stopping_counts_the_targets_alike():
    stopping = EarlyStopping(2)
    model = regressor(epochs=3)
    model.fit(X, TABLE, validation=(X, TABLE[NAMES[::-1]]), callbacks=[stopping])
    best = min(model.history_, key=lambda record: record["val_scaled_rmse"])
    assert stopping.best_epoch == best["epoch"]


def test_partly_known_targets():
    y = with_unknowns(AMOUNTS)
    with pytest.raises(DataError, match="partly_labelled"):
        regressor().fit(X, y)
    nullable = pd.DataFrame(y).astype("Float64")
    model = regressor(config={"output": PARTLY}, epochs=8).fit(X, nullable)
    assert model.score(X, AMOUNTS) > 0.6
    pairs = zip(y.T, model.predict(X).T, ~np.isnan(y.T), strict=True)
    expected = np.mean([r2_score(true[known], said[known]) for true, said, known in pairs])
    assert model.score(X, y) == pytest.approx(expected)
    model.partial_fit(X[:9], y[:9])
    with pytest.raises(DataError, match="infinite"):
        model.partial_fit(X, y + np.inf)


@pytest.mark.parametrize("refit", [False, True])
def test_partly_known_labels(refit):
    y = with_unknowns(LABELS)
    with pytest.raises(DataError, match="partly_labelled"):
        TsetlinClassifier(**SMALL).fit(X, y)
    nullable = pd.DataFrame(y).astype("boolean")
    model = TsetlinClassifier(**SMALL | {"epochs": 1}, config={"output": PARTLY}, refit=refit)
    model.set_params(max_rules=1 if refit else None)  # so that it makes mistakes
    model.fit(X, nullable, validation=(X, y))
    some = ~np.isnan(y).all(axis=1)
    expected = ((model.predict(X) == y) | np.isnan(y)).all(axis=1)[some].mean()
    assert model.score(X, nullable) == model.history_[-1]["val_accuracy"] == expected < 1
    with pytest.raises(DataError, match="column of 0 and 1"):
        model.fit(X, y[:, 0])


@pytest.mark.parametrize("bank", ["standard", "fuzzy"])
def test_one_team(bank, tmp_path):
    y = np.array(["no", "yes"])[CLASSES]
    config = {"bank": bank, "output": ONE_TEAM}
    model = TsetlinClassifier(**SMALL | {"epochs": 20}, config=config).fit(X, y)
    assert model.score(X, y) > 0.9
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X) == "yes")
    model.save(tmp_path / "model.tmk")
    loaded = load(tmp_path / "model.tmk")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ConfigError, match="2 classes"):
        model.fit(X, np.arange(len(X)) % 3)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
@pytest.mark.parametrize(("kind", "y"), [(TsetlinRegressor, AMOUNTS), (TsetlinClassifier, LABELS)])
def test_a_search(kind, y):
    model = kind(**SMALL | {"epochs": 1}, config={"output": PARTLY})
    result = search(model, X[::-1][:44], with_unknowns(y)[::-1][:44], n_trials=2, cv=2)
    assert np.isfinite(result.best_score)
    assert result.best_estimator.predict(X).shape == y.shape
