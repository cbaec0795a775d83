"""What the refit makes of data whose truth is known."""

import hashlib
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import TunedThresholdClassifierCV

from tests.support.estimators import noisy_table, quick
from tmkit import ClauseModel, ConfigError
from tmkit.refit import _kernels, fit, held_out
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

X, ODDS, YES = noisy_table(3000, 0)
NEW_X, NEW_ODDS, NEW_YES = noisy_table(3000, 1)
THREE = np.digitize(ODDS + np.random.default_rng(2).normal(size=len(X)), [-1, 1])


def test_probabilities_are_near_the_true_ones_with_few_small_weights():
    model = quick(TsetlinClassifier).fit(X, YES)
    chances, rules = model.predict_proba(NEW_X), model.clause_model()
    assert log_loss(NEW_YES, chances) < log_loss(NEW_YES, expit(NEW_ODDS)) + 0.03
    bins = (5 * chances[:, 1]).astype(int)
    assert np.abs(np.bincount(bins, chances[:, 1] - expit(NEW_ODDS))).sum() < 0.02 * len(bins)
    assert len(rules.clauses) < 60
    assert np.abs(rules.weights).max() < 128
    np.testing.assert_array_equal(rules.predict_proba(model.encode(NEW_X)), chances)
    np.testing.assert_allclose(expit(2 * model.decision_function(NEW_X)), chances[:, 1])


def test_a_sum_of_rules_is_found_as_it_is():
    bits = pd.DataFrame(list(itertools.product([0, 1], repeat=6)) * 10, columns=list("abcdef"))
    y = 100 + 20 * bits.a - 50 * bits.b * bits.c
    model = quick(TsetlinRegressor).fit(bits, y)
    np.testing.assert_allclose(model.predict(bits), y, atol=0.5)
    assert not {c.column for rule in model.rules() for c in rule.conditions} - set("abc")


def test_four_rows_are_enough_for_xor():
    x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert TsetlinClassifier().fit(x, [0, 1, 1, 0]).predict(x).tolist() == [0, 1, 1, 0]


def test_noise_gets_hardly_any_rules():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1500, 30)), rng.random(1500) < 0.3
    chances = quick(TsetlinClassifier).fit(x, y).predict_proba(rng.normal(size=(500, 30)))
    assert np.abs(chances[:, 1] - y.mean()).mean() < 0.03


def test_one_seed_gives_these_very_models_on_every_processor():
    """The data is made of integers, so that nothing but tmkit can differ."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.integers(0, 100, (520, 4)))
    amount = x[0] * (x[1] > 40) + x[2] + rng.integers(0, 50, 520)
    texts = [" ".join(f"w{v // 9}_{k}" for k, v in enumerate(row)) for row in x.to_numpy()]
    cases = [
        (quick(TsetlinClassifier), x, amount > 100),
        (quick(TsetlinClassifier, max_rules=5), x, amount // 90),
        (quick(TsetlinRegressor), x, amount),
        (quick(TsetlinClassifier), texts, amount > 100),
    ]

    def digest(n_jobs):
        found = hashlib.sha256()
        for model, *data in cases:
            rules = model.set_params(n_jobs=n_jobs).fit(*data).clause_model()
            for array in rules.clauses.starts, rules.clauses.literals, rules.weights, rules.bias:
                found.update(array.astype("<i8").tobytes())
        return found.hexdigest()[:16]

    try:
        _kernels.use_level(0)
        plainly = digest(1)
    finally:
        _kernels.use_level(2)
    assert plainly == digest(2) == "d53e9f4f34188f88"


@pytest.mark.parametrize(
    ("kind", "y", "least"),
    [
        (TsetlinClassifier, YES, 0.72),
        (TsetlinClassifier, THREE, 0.6),
        (TsetlinClassifier, np.stack([YES, X.a > 0], axis=1), 0.68),
        (TsetlinRegressor, ODDS, 0.9),
        (TsetlinRegressor, np.stack([ODDS, 1000 * X.a], axis=1), 0.75),
    ],
    ids=["two", "three", "labels", "amount", "amounts"],
)
def test_a_budget_holds(kind, y, least):
    model = quick(kind, max_rules=5).fit(X[:1000], y[:1000])
    rules = {rule.conditions for rule in model.rules() if rule.conditions}
    assert 3 <= len(rules) <= 5
    assert sum(len({c.column for c in conditions}) for conditions in rules) <= 15
    assert model.score(X[1000:], y[1000:]) > least


@pytest.mark.parametrize("kind", [TsetlinClassifier, TsetlinRegressor])
@pytest.mark.parametrize("max_rules", [None, 6])
def test_monotonic_scores_on_every_cell_even_against_the_data(kind, max_rules):
    x = X[:1000].assign(day=pd.date_range("2020-01-01", periods=1000))
    x.loc[::9, "a"] = np.nan
    wavy = ODDS[:1000] + np.sin(3 * X.a[:1000]) + 2 * (x.day.dt.month > 6)
    y = wavy if kind is TsetlinRegressor else wavy > 1
    constraints = {"a": 1, "b": -1, "day": 1}
    model = quick(kind, monotonic_cst=constraints, max_rules=max_rules).fit(x, y)
    model.partial_fit(x[:400], y[:400])
    score = getattr(model, "decision_function", model.predict)
    grids = {"a": np.linspace(-4, 4, 90), "b": np.linspace(-4, 4, 90), "day": x.day[:990:11]}
    for name, direction in constraints.items():
        rows = x[:40].loc[np.repeat(range(40), 90)].assign(**{name: np.tile(grids[name], 40)})
        steps = np.diff(score(rows).reshape(40, 90)) * direction
        assert steps.min() >= 0
        assert steps.max() > 0 or name != "a"


def test_monotonic_bits_go_by_position():
    x = np.random.default_rng(0).integers(0, 2, (300, 3))
    model = quick(TsetlinRegressor, encoder="passthrough", monotonic_cst=[1, -1, 0])
    said = model.fit(x, x @ [5, 3, -2]).predict([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    assert np.sign(np.round(said[1:] - said[0])).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"monotonic_cst": {"z": 1}}, YES, "names 'z', but X has"),
        ({"monotonic_cst": {"a": 2}}, YES, "give 1, -1 or 0"),
        ({"monotonic_cst": [1]}, YES, "each of the 5 columns"),
        ({"monotonic_cst": {"kind": 1}}, YES, "'kind' is read as categories"),
        ({"monotonic_cst": {"a": 1}}, THREE, "needs two classes"),
        ({"monotonic_cst": {"a": 1}, "refit": False}, YES, "monotonic_cst needs the refit"),
        ({"max_rules": 3, "config": {"bank": "fuzzy"}}, YES, "max_rules needs the refit"),
        ({"max_rules": 0}, YES, "at least 1"),
        ({"refit": "yes"}, YES, "True or False"),
    ],
)
def test_wishes_that_cannot_be_met_are_refused(options, y, message):
    with pytest.raises(ConfigError, match=message):
        quick(TsetlinClassifier, **options).fit(X[:100], y[:100])


def test_weights_move_the_odds_by_their_ratio_whatever_their_scale():
    def mean_odds(*weights, **options):
        model = quick(TsetlinClassifier, **options).fit(X, YES, *weights)
        return 2 * model.decision_function(NEW_X).mean()

    by_class = mean_odds(class_weight={True: 4})
    assert by_class - mean_odds() == pytest.approx(np.log(4), abs=0.15)
    assert mean_odds(np.where(YES, 4, 1) / 1024) == by_class


def test_a_class_of_little_weight_is_still_told_apart():
    model = quick(TsetlinClassifier, class_weight={True: 1000}).fit(X, YES)
    assert roc_auc_score(NEW_YES, model.decision_function(NEW_X)) > 0.8


@pytest.mark.parametrize("refit", [False, True])
def test_one_heavy_row_does_not_starve_the_others(refit):
    weights = np.where(X.index == 0, 1e4, 1)
    model = quick(TsetlinClassifier, refit=refit).fit(X, ODDS > 0, weights)
    assert model.score(NEW_X, NEW_ODDS > 0) > 0.88


def test_rare_tails_of_a_column_and_of_the_target_are_learned():
    rare = X.c > np.quantile(X.c, 0.993)
    assert (quick(TsetlinClassifier).fit(X, rare).predict(X) == rare).all()
    said = quick(TsetlinRegressor).fit(X, 100 + X.a + 900 * rare).predict(X)
    assert said[rare].mean() == pytest.approx(1000, abs=10)
    assert np.abs(said - 100 - X.a)[~rare].mean() < 1


def test_predictions_stay_within_a_given_range():
    with pytest.warns(UserWarning, match="outside y_range"):
        said = quick(TsetlinRegressor, y_range=(-1, 2)).fit(X, ODDS).predict(NEW_X)
    assert (said.min(), said.max()) == (-1, 2)


def test_a_threshold_can_be_tuned():
    rare = YES & (X.index % 4 == 0)
    tuned = TunedThresholdClassifierCV(quick(TsetlinClassifier), cv=2).fit(X, rare)
    assert tuned.best_threshold_ < 0.3
    assert tuned.predict(X)[rare].mean() > 0.6


def test_very_many_rows_are_sampled_and_rare_classes_stay(monkeypatch):
    monkeypatch.setattr(fit, "_MOST_ROWS", 600)
    y = (X.a > 2) & YES
    chances = quick(TsetlinClassifier).fit(X, y).predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.25)
    assert roc_auc_score(y, chances) > 0.98


def test_many_classes():
    x = np.random.default_rng(0).integers(0, 6, (400, 2))
    assert TsetlinClassifier(n_clauses=10, epochs=5).fit(x, x @ [6, 1]).score(x, x @ [6, 1]) == 1


def test_the_rows_held_out_are_a_fifth_of_each_class_that_has_weight():
    labels, weights = np.repeat([0, 1, 2], [900, 100, 4]), np.arange(1004) >= 100
    unseen = held_out(labels, weights, 0)
    assert np.bincount(labels[unseen], minlength=3).tolist() == [160, 20, 0]
    assert weights[unseen].all()
    assert not held_out(labels[:499], None, 0).any()


def test_the_rules_save_by_themselves(tmp_path):
    model = quick(TsetlinRegressor).fit(X, ODDS)
    model.clause_model().save(tmp_path / "rules.tmk")
    loaded = ClauseModel.load(tmp_path / "rules.tmk")
    np.testing.assert_array_equal(loaded.predict(model.encode(NEW_X)), model.predict(NEW_X))
