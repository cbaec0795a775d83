"""Streams, validation and early stopping predict on the right scale at every step."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error

import tmkit
from tests.support.estimators import noisy_table, quick
from tmkit import ModelFileError
from tmkit.callbacks import EarlyStopping
from tmkit.refit import examples
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

X, ODDS, YES = noisy_table(2000, 0)
NEW_X, NEW_ODDS, NEW_YES = noisy_table(2000, 1)
SKEWED = np.exp(0.5 * X.a + 0.8 * np.random.default_rng(3).normal(size=len(X)))
BOTH = pytest.mark.parametrize("refit", [False, True])


def loss(model):
    return log_loss(NEW_YES, model.predict_proba(NEW_X))


@BOTH
def test_a_stream_of_skewed_targets_has_the_right_mean_after_each_chunk(refit):
    model = quick(TsetlinRegressor, refit=refit, y_range=(0, 40))
    for end in range(400, 2001, 400):
        model.partial_fit(X[end - 400 : end], SKEWED[end - 400 : end])
        assert model.predict(X[:end]).mean() == pytest.approx(SKEWED[:end].mean(), rel=0.05)


def test_a_stream_ends_near_a_fit_even_if_it_repeats_or_is_sampled(monkeypatch):
    whole, model = loss(quick(TsetlinClassifier).fit(X, YES)), quick(TsetlinClassifier)
    for start in list(range(0, 2000, 500)) * 6:
        model.partial_fit(X[start : start + 500], YES[start : start + 500])
    assert loss(model) < whole + 0.02
    monkeypatch.setattr(examples, "_STREAM_ROWS", 900)
    model, order = quick(TsetlinClassifier).partial_fit(X[:200], YES[:200]), np.argsort(YES)
    for rows in np.split(order, 8):  # one class after the other
        model.partial_fit(X.iloc[rows], YES[rows])
    assert len(model._stream.sample.examples()) == 900
    assert loss(model) < whole + 0.04


@pytest.mark.parametrize("max_rules", [None, 5])
def test_new_rows_correct_a_fit_by_their_share(max_rules):
    def after(*chunk, **options):
        model = quick(TsetlinRegressor, max_rules=max_rules).fit(X, ODDS)
        model.partial_fit(*chunk, **options)
        assert len(model.clause_model().clauses) <= (max_rules or 1000)
        return (model.predict(NEW_X) - NEW_ODDS).mean()

    assert after(X[:500], ODDS[:500] + 1) == pytest.approx(0.2, abs=0.06)
    assert after(X[:500], ODDS[:500] + 1, sample_weight=1e-6) == pytest.approx(0, abs=0.06)


def test_no_training_row_is_saved_or_pickled_and_learning_goes_on(tmp_path):
    model = quick(TsetlinClassifier).partial_fit(X[:1000], YES[:1000])
    model.save(tmp_path / "m.tmk")
    row = model.encode(X[:8]).words.tobytes()
    assert row in pickle.dumps(model._stream)
    assert row not in pickle.dumps(model) + (tmp_path / "m.tmk").read_bytes()
    for twin in load(tmp_path / "m.tmk"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert loss(twin.partial_fit(X[1000:], YES[1000:])) < loss(model)


@BOTH
def test_early_stopping_follows_the_estimators_own_predictions(refit):
    model, stop = quick(TsetlinRegressor, refit=refit), EarlyStopping(2, restore_best=True)
    y = SKEWED if refit else SKEWED.clip(0.1, 10)  # a plain machine warns of other targets
    model.fit(X[:600], y[:600], validation=(X[600:], y[600:]), callbacks=[stop])
    best = min(record["val_rmse"] for record in model.history_)
    assert root_mean_squared_error(y[600:], model.predict(X[600:])) == pytest.approx(best)


def test_an_interrupted_fit_is_refitted():
    def interrupt(machine, record):
        raise KeyboardInterrupt

    model = quick(TsetlinClassifier)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, YES, callbacks=[interrupt])
    np.testing.assert_array_equal(
        model.predict_proba(X), quick(TsetlinClassifier, epochs=1).fit(X, YES).predict_proba(X)
    )


@pytest.mark.parametrize(
    "change",
    [
        {"literals": [1 << 20]},
        {"sizes": []},
        {"weights": [[1], [1, 2]]},
        {"bias": [1, 2, 3]},
        {"support": [2.0]},
        {"readout": {"task": "regression", "margin": 1}},
    ],
    ids=str,
)
def test_damaged_rules_are_refused(change, tmp_path):
    machine = quick(TsetlinClassifier, max_rules=1).fit(X[:100], YES[:100]).machine_
    machine.metadata["estimator"]["refit"] |= change
    machine.save(tmp_path / "m.tmk")
    with pytest.raises(ModelFileError):
        load(tmp_path / "m.tmk")
    if "support" not in change:  # which a machine has no use for
        with pytest.raises(ModelFileError, match="rules are damaged"):
            tmkit.load(tmp_path / "m.tmk")
