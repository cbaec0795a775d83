import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, train_test_split
from threadpoolctl import threadpool_limits

from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state
from tmkit import ConfigError
from tmkit.encoders import EncodingWarning, TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, TuningWarning
from tmkit.tune import search

X, LEAVES, SPEND = customers()
NEW_X, _, NEW_SPEND = customers(seed=1)

# Defaults. Any warning fails a test, so these also show that the defaults draw none.


def test_no_arguments_classify_well():
    assert cross_val_score(TsetlinClassifier(), *load_wine(return_X_y=True), cv=3).mean() > 0.94


def test_no_arguments_regress_about_as_well_as_boosting():
    x, new_x, y, new_y = train_test_split(*make_friedman1(600, 6, random_state=0), random_state=0)
    own, peer = TsetlinRegressor(), HistGradientBoostingRegressor()
    with threadpool_limits(1):  # boosting's threads crawl on a busy machine
        assert own.fit(x, y).score(new_x, new_y) > peer.fit(x, y).score(new_x, new_y) - 0.03


def test_no_arguments_on_titanic_as_it_comes():
    if not (path := Path(os.environ.get("TMKIT_DATA", "."), "titanic.csv")).exists():
        pytest.skip("TMKIT_DATA does not hold titanic.csv")
    survived = (table := pd.read_csv(path)).pop("Survived")
    x, new_x, y, new_y = train_test_split(table, survived, random_state=0)
    with pytest.warns(EncodingWarning, match="identifier"):
        model = TsetlinClassifier().fit(x, y)
    assert model.score(new_x, new_y) > 0.78


@pytest.mark.parametrize(
    ("kind", "y", "n_clauses"),
    [
        (TsetlinClassifier, LEAVES, 400),
        (TsetlinClassifier, X.plan, 200),
        (TsetlinClassifier, np.stack([X.age > 40, X.age > 60], axis=1), 400),
        (TsetlinRegressor, SPEND, 1600),
        (TsetlinRegressor, np.tile(SPEND, (10, 1)).T, 1200),
    ],
)
def test_the_default_machine_has_the_documented_size(kind, y, n_clauses):
    model = kind(epochs=1).fit(X[:40], y[:40])
    assert model.machine_.config["bank"]["n_clauses"] == n_clauses


def test_the_margin_follows_the_users_clause_count():
    few, many = (small_classifier(n_clauses=n, epochs=1).fit(X, LEAVES) for n in (10, 100))
    assert many.machine_.config["output"]["T"] == 10 * few.machine_.config["output"]["T"]


def test_a_wide_table_gets_fewer_bits_a_column():
    x = np.random.default_rng(0).normal(size=(30, 600))
    model = small_classifier().fit(x, np.arange(30) % 2)
    assert 2 * 600 <= len(model.encoder_.bits_) <= 4096


def test_a_stream_predicts_with_the_votes_of_its_empty_clauses():
    model, learned = small_regressor(refit=False, T=150, s=1.5, y_range=(-100, 110), epochs=20), []
    model.set_params(encoder=FrozenEstimator(TableEncoder().fit(X)))  # with no spare bits
    with pytest.warns(TuningWarning, match="too wide"):
        clone(model).fit(X, SPEND, callbacks=lambda machine, _: learned.append(machine))
    for _ in range(20):
        model.partial_fit(X, SPEND)
    assert model.machine_.state_summary()["empty_clauses"] > 3
    votes = learned[-1].votes(model.encode(X), learning=True)[:, 0]
    np.testing.assert_array_equal(model.machine_.votes(model.encode(X))[:, 0], votes)
    assert model.predict(X).mean() == pytest.approx(SPEND.mean(), abs=0.5)


def test_a_long_tail_does_not_drag_predictions_up():
    y = SPEND * np.random.default_rng(0).exponential(size=len(X))
    learned = []
    model = small_regressor(encoder=TableEncoder(4))
    model.fit(X, y, callbacks=lambda machine, _: learned.append(machine))
    assert learned[-1].predict(model.encode(X)).mean() > 1.15 * y.mean()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)
    assert y.min() <= model.predict(NEW_X).min() <= model.predict(NEW_X).max() <= y.max()


@pytest.mark.parametrize("outlier", [1e6, -9999])
@pytest.mark.parametrize(
    ("refit", "message"), [(False, "outside y_range, 18 to 109"), (True, "nearer of 18 and 109")]
)
def test_a_far_outlier_is_reported_and_spoils_nothing(outlier, refit, message):
    with pytest.warns(UserWarning, match=message):
        model = small_regressor(refit=refit).fit(X, SPEND.where(X.index > 0, outlier))
    assert model.score(NEW_X, NEW_SPEND) > 0.9


def test_rare_targets_among_zeros_are_no_outliers():
    y = np.where(X.index < 2, 50.0, 0.0)
    assert small_regressor().fit(X.assign(rare=y), y).predict(X.assign(rare=y))[0] > 25


# Advice


def test_saturated_votes_draw_advice_that_helps():
    x, y = load_wine(return_X_y=True)
    with pytest.warns(TuningWarning, match=r"saturated.*Raise T to ([\d.]+)") as caught:
        TsetlinClassifier(T=1, epochs=20).fit(x, y)
    assert caught[0].filename == __file__
    advised = float(str(caught[0].message).split("Raise T to ")[1].split()[0])
    TsetlinClassifier(T=advised, epochs=20).fit(x, y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"T": 3}, "only 4 different predictions"),
        ({"T": 800, "config": {"output": {"weighted": False}}}, "only the lowest 25%"),
    ],
)
def test_a_regressions_margin_draws_advice(parameters, message):
    with pytest.warns(TuningWarning) as caught:
        small_regressor(**parameters).fit(X, SPEND)
    assert message in str(caught[0].message)


def test_a_range_that_is_far_too_wide_draws_advice_that_helps():
    weights, y = X.index > 0, SPEND.where(X.index > 0, 500)  # a row without weight does not count
    with pytest.warns(TuningWarning, match="from 18 to 109, .* of -500 to 500") as caught:
        wide = small_regressor(refit=False, y_range=(-500, 500)).fit(X, y, weights)
    assert [warning.filename for warning in caught] == [__file__]
    roomy = small_regressor(refit=False, y_range=(0, 150)).fit(X, y, weights)
    assert roomy.score(NEW_X, NEW_SPEND) > 0.9 > 0.5 > wide.score(NEW_X, NEW_SPEND)


def test_dead_clauses_draw_advice_that_helps():
    model = small_classifier(refit=False, n_clauses=100, s=200, config={"bank": {"init": "random"}})
    with pytest.warns(TuningWarning, match=r"Dead clauses: \d+ of 200 .*Lower s"):
        before = model.fit(X, LEAVES).score(X, LEAVES)
    assert model.set_params(s=4).fit(X, LEAVES).score(X, LEAVES) > before


def test_empty_clauses_draw_advice_unless_learning_has_hardly_begun():
    def forget(machine, record):
        state = machine.state_dict()
        state["ta_state"][5:] = 0
        machine.load_state_dict(state)

    with pytest.warns(TuningWarning, match=r"Dead clauses: 3\d of 40 are empty. Raise T or s"):
        small_classifier(epochs=4).fit(X, LEAVES, callbacks=[forget])
    small_classifier(epochs=3).fit(X, LEAVES, callbacks=[forget])


# The search


def test_a_search_beats_a_poor_start_and_keeps_what_was_set():
    start = TsetlinRegressor(n_clauses=30, epochs=10, config={"bank": {"s": 3.0}})
    folds = KFold(2, shuffle=True, random_state=0)
    found = search(start, X, SPEND, n_trials=8, cv=folds)
    assert found.initial_score == cross_val_score(start, X, SPEND, cv=folds).mean()
    assert found.best_score > found.initial_score
    assert found.best_params.keys() == {"T", "encoder"}
    assert not hasattr(start, "machine_")
    start.set_params(**found.best_params)
    assert found.best_score == cross_val_score(start, X, SPEND, cv=folds).mean()
    assert_same_state(found.best_estimator.machine_, start.fit(X, SPEND).machine_)


def test_a_search_is_repeatable_and_quiet(capfd):
    options = {"cv": GroupKFold(2), "groups": X.index % 5, "sample_weight": 1 + X.index % 2}
    first, second = (
        search(small_classifier(), X, LEAVES, n_trials=3, scoring="neg_log_loss", **options)
        for _ in range(2)
    )
    assert [(trial.params, trial.value) for trial in first.study.trials] == [
        (trial.params, trial.value) for trial in second.study.trials
    ]
    assert first.study.trials[1].params.keys() == {"T_per_clause", "s", "drop_clause_p", "n_bits"}
    assert first.best_score < 0
    assert capfd.readouterr() == ("", "")


def test_a_search_scores_rows_by_their_weight():
    weights, options = X.index % 3 > 0, {"n_trials": 1, "cv": KFold(2)}
    y = np.where(weights, LEAVES, np.where(LEAVES == "stays", "leaves", "stays"))
    assert search(small_classifier(), X, y, sample_weight=weights, **options).best_score > 0.9
    options["scoring"] = lambda model, x, y: model.score(x, y)  # which takes no weights
    assert search(small_classifier(), X, y, sample_weight=weights, **options).best_score < 0.7


def test_a_search_passes_over_settings_that_the_bank_refuses():
    start = TsetlinRegressor(refit=False, T=2001, epochs=1, config={"bank": "sparse"})
    trials = search(start, X[:20], SPEND[:20], n_trials=4, cv=2).study.trials
    assert len(trials) == 4
    for trial in trials[1:]:
        assert (trial.state.name == "FAIL") == (trial.params["n_clauses"] > 2000)
    assert any(trial.state.name == "FAIL" for trial in trials)


def test_a_search_takes_sparse_labels_and_runs_under_metadata_routing():
    y = np.column_stack([X.age > 40, X.plan == "pro"])
    plain = search(small_classifier(), X, y, n_trials=1, cv=2)
    with config_context(enable_metadata_routing=True):
        other = search(small_classifier(), X, sparse.csr_array(y), n_trials=1, cv=2)
    assert other.best_score == plain.best_score


@pytest.fixture
def clock(monkeypatch):
    """A clock on which an epoch takes a second, and nothing else takes any time."""
    now, learn = [0.0], TsetlinClassifier._learn

    def tick(machine, record):
        now[0] += 1

    def ticking(self, bits, targets, callbacks=(), **options):
        learn(self, bits, targets, [tick, *callbacks], **options)

    monkeypatch.setattr(TsetlinClassifier, "_learn", ticking)
    monkeypatch.setattr("tmkit.tune._now", lambda: now[0])
    return now


def test_the_budget_covers_the_last_fit_and_stops_a_trial_midway(clock):
    found = search(small_classifier(), X, LEAVES, seconds=155)
    assert 145 <= clock[0] <= 156
    assert found.study.trials[-1].state.name == "PRUNED"


def test_too_little_time_gives_the_plain_fit_with_a_warning(clock):
    with pytest.warns(TuningWarning, match="Allow more seconds"):
        found = search(small_classifier(), X, LEAVES, seconds=5)
    assert (found.best_params, clock[0]) == ({}, 10)
    assert found.best_estimator.score(X, LEAVES) > 0.9


@pytest.mark.parametrize(
    "arguments",
    [
        {"estimator": TsetlinClassifier},
        {"seconds": 0},
        {"seconds": np.nan},
        {"seconds": np.inf},
        {"n_trials": 0},
        {"groups": X.index},
        {"scoring": ["accuracy", "f1"]},
        {"random_state": "0"},
        {"cv": []},
    ],
)
def test_bad_search_arguments_are_refused(arguments):
    with pytest.raises(ConfigError, match="|".join([*arguments, "search takes"])):
        search(**{"estimator": small_classifier(), "X": X, "y": LEAVES} | arguments)
