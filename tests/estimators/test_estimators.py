import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import exceptions
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import tmkit
from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state, xor_data
from tmkit import ConfigError, DataError
from tmkit.callbacks import EarlyStopping
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

X, LEAVES, SPEND = customers()
NEW_X, NEW_LEAVES, NEW_SPEND = customers(seed=1)

_WEIGHTS = (
    "A weight is the chance that a row takes part, so it equals repeating the row only on average."
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", [small_classifier, small_regressor])
def test_scikit_learns_checks(make):
    results = check_estimator(make(), expected_failed_checks=EXPECTED_FAILURES)
    assert sum(result["status"] == "passed" for result in results) > 40
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(EXPECTED_FAILURES)


# Tables


def test_columns_are_matched_by_name():
    model = small_classifier().fit(X, LEAVES)
    assert model.feature_names_in_.tolist() == ["age", "plan", "noise"]
    shuffled = NEW_X[["noise", "plan", "age"]].assign(extra=1)
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(NEW_X))
    with pytest.raises(DataError, match="plan"):
        model.predict(NEW_X.drop(columns="plan"))


def test_ready_made_bits_are_matched_by_name_too():
    x, y = xor_data(200, 3)
    table = pd.DataFrame(x, columns=["a", "b", "c"])
    model = small_classifier(encoder="passthrough").fit(table, y)
    np.testing.assert_array_equal(model.predict(table[["c", "b", "a"]].assign(d=5)), y)
    with pytest.raises(DataError, match="such as 'b'"):
        model.predict(table[["a", "c"]])


def test_no_rows_give_empty_results():
    model = small_classifier().fit(X, LEAVES)
    assert model.predict(X[:0]).shape == model.decision_function(X[:0]).shape == (0,)
    assert model.predict_proba(X[:0]).shape == (0, 2)
    with pytest.raises(DataError, match="no rows"):
        model.fit(X[:0], LEAVES[:0])


def test_rules_and_importances_are_in_the_tables_terms():
    model = TsetlinClassifier().fit(X, LEAVES)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_names_in_[model.feature_importances_.argmin()] == "noise"
    assert "plan" in str(model.rules(X, LEAVES)[:5])


def test_a_refused_fit_changes_nothing_and_a_new_fit_forgets_the_old():
    model = small_classifier().fit(X, LEAVES)
    before = model.predict_proba(X)
    with pytest.raises(DataError, match="validation data: y holds 'other'"):
        model.fit(X[["age"]], LEAVES, validation=(X[:1], ["other"]))
    np.testing.assert_array_equal(model.predict_proba(X), before)
    model.fit(*xor_data(100))
    assert not hasattr(model, "feature_names_in_")
    assert len(model.history_) == 10


@pytest.mark.parametrize("error", [tmkit.NotFittedError, exceptions.NotFittedError])
def test_an_unfitted_estimator_says_so(error):
    for use in (lambda m: m.predict(X), lambda m: m.rules(), lambda m: m.save("never.tmk")):
        with pytest.raises(error, match="not fitted"):
            use(TsetlinRegressor())
    assert not hasattr(TsetlinRegressor(), "feature_importances_")


# Parameters


def test_one_seed_gives_one_model_everywhere():
    first = small_classifier(epochs=1, n_jobs=1).fit(X[:60], LEAVES[:60])
    for same in ({"n_jobs": 2}, {"n_jobs": -1}, {"backend": "reference"}, {"random_state": 0}):
        other = small_classifier(epochs=1, **same).fit(X[:60], LEAVES[:60])
        assert_same_state(first.machine_, other.machine_)
        np.testing.assert_array_equal(first.decision_function(X), other.decision_function(X))
    other = small_classifier(epochs=1, random_state=1).fit(X[:60], LEAVES[:60])
    assert (first.machine_.included_mask() != other.machine_.included_mask()).any()


def test_a_fitted_estimator_moves_to_the_backend_that_is_set():
    model = small_regressor(backend="cpu", n_jobs=2).fit(X, SPEND)
    before = model.predict(X)
    assert model.set_params(n_jobs=1).machine_.config["backend"]["threads"] == 1
    with pytest.raises(ConfigError, match="abacus"):
        model.set_params(backend="abacus")
    assert model.backend == "cpu"
    assert model.set_params(backend="reference").machine_.config["backend"]["type"] == "reference"
    assert (model.predict(X) == before).all()


def test_a_regressor_reports_why_its_machine_refused_the_first_data():
    model = small_regressor(config={"input": {"type": "conv", "patch_size": 9}})
    with pytest.raises(DataError, match="does not fit"):
        model.fit(np.arange(64).reshape(4, 4, 4), [1, 2, 3, 4])


def test_a_gap_that_is_spelled_out_is_no_quantity():
    with pytest.raises(DataError, match="'nan', which is no number"):
        small_regressor().fit(X[:3], ["1", "nan", "2"])


def test_a_structured_array_is_a_table():
    records = X.to_records(index=False)
    assert_same_state(*(small_classifier().fit(x, LEAVES).machine_ for x in (X, records)))


def test_label_columns_may_mix_booleans_and_integers():
    y = pd.DataFrame({"young": X.age < 50, "pro": (X.plan == "pro") * 1})
    model = small_classifier().fit(X, y)
    assert_same_state(model.machine_, small_classifier().fit(X, y.astype(int)).machine_)
    assert model.score(X, y) == model.score(X, y.astype(int)) > 0.8


def test_parameters_overrule_the_config_and_the_config_the_defaults():
    config = {"bank": {"n_clauses": 6, "s": 7.0}, "output": "coalesced", "seed": 5}
    given = copy.deepcopy(config)
    used = small_classifier(config=given, T=33, n_jobs=2).fit(X, LEAVES).machine_.config
    assert (used["bank"]["n_clauses"], used["bank"]["s"], used["seed"]) == (20, 7, 5)
    assert (used["output"]["type"], used["output"]["T"]) == ("coalesced", 33)
    assert used["backend"]["threads"] == 2
    assert given == config


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clauses": "many"}, "n_clauses"),
        ({"s": 0.5}, "bank.s"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 2.5}, "epochs"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"encoder": StandardScaler()}, "Pipeline"),
        ({"encoder": TableEncoder}, "an instance"),
        ({"encoder": FrozenEstimator(TableEncoder())}, "fitted first"),
        ({"config": "conv"}, "dict of slots"),
        ({"config": {"bank": {"clauses": 5}}}, "Did you mean 'n_clauses'"),
        ({"config": {"output": "regression"}}, "TsetlinRegressor"),
        ({"config": {"output": {"n_classes": 3}}}, "y has 2 classes"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"class_weight": {"Leaves": 2}}, "'Leaves', which is not among"),
        ({"class_weight": {"leaves": -1}}, "at least 0"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ConfigError, match=message):
        small_classifier(**parameters).fit(X[:40], LEAVES[:40])


def test_validation_and_callbacks():
    model = small_classifier(epochs=500)
    model.fit(X, LEAVES, validation=(NEW_X, NEW_LEAVES), callbacks=[EarlyStopping(2)])
    assert 2 < len(model.history_) < 500
    assert model.history_[-1]["val_accuracy"] == model.score(NEW_X, NEW_LEAVES)


@pytest.mark.parametrize(("make", "y"), [(small_classifier, LEAVES), (small_regressor, SPEND)])
def test_ctrl_c_keeps_what_was_learned(make, y):
    def interrupt(machine, record):
        if record["epoch"] == 8:
            raise KeyboardInterrupt

    model = make()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, callbacks=[interrupt])
    assert len(model.history_) == 8
    assert_same_state(model.machine_, make(epochs=8).fit(X, y).machine_)


# Weights


def rare_class(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 51 == 0
    return rng.normal(size=(n_rows, 3)) + y[:, None], y


def test_balancing_classes_at_1_to_50_raises_recall():
    (x, y), (new_x, new_y) = rare_class(2550, 0), rare_class(5100, 1)
    plain, balanced = (
        recall_score(new_y, TsetlinClassifier(class_weight=weight).fit(x, y).predict(new_x))
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.3
    assert cross_val_score(TsetlinClassifier(), x, y, scoring="roc_auc", cv=2).mean() > 0.75


def test_class_and_sample_weights_multiply():
    weights = np.random.default_rng(0).integers(1, 3, len(X))
    first = small_classifier(class_weight={"leaves": 4}).fit(X, LEAVES, weights)
    second = small_classifier().fit(X, LEAVES, weights * np.where(LEAVES == "leaves", 4, 1))
    assert_same_state(first.machine_, second.machine_)


@pytest.mark.parametrize(
    ("make", "y", "wrong"), [(small_classifier, LEAVES, "stays"), (small_regressor, SPEND, 1e6)]
)
def test_the_target_of_a_row_without_weight_does_not_matter(make, y, wrong):
    weights = np.arange(len(X)) % 2
    first, second = (make().fit(X, each, weights) for each in (y, y.where(weights > 0, wrong)))
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    assert_same_state(first.machine_, second.machine_)


# Streams


def test_chunks_continue_a_fit():
    for make, y in ((small_classifier, LEAVES), (small_regressor, SPEND)):
        streamed = make(epochs=15).fit(X, y)
        for _ in range(5):
            streamed.partial_fit(X, y)
        first, second = (
            streamed.machine_.state_dict(),
            make(epochs=20).fit(X, y).machine_.state_dict(),
        )
        for name in first.keys() - {"y_range"}:  # a regression's is corrected by `fit` alone
            np.testing.assert_array_equal(first[name], second[name])
        assert [record["epoch"] for record in streamed.history_] == list(range(1, 21))


def test_a_stream_of_single_rows_learns_5_and_15():
    rows, targets = np.array([[0.0], [1.0]]), [5, 15]
    encoder = FrozenEstimator(TableEncoder().fit(rows))
    with pytest.raises(DataError, match="FrozenEstimator"):
        small_regressor(y_range=(0, 20)).partial_fit(rows[:1], [5])
    with pytest.raises(DataError, match="y_range"):
        small_regressor(encoder=encoder).partial_fit(rows[:1], [5])
    model = small_regressor(encoder=encoder, y_range=(0, 20))
    for step in range(150):
        model.partial_fit(rows[[step % 2]], [targets[step % 2]])
    np.testing.assert_allclose(model.predict(rows), targets, atol=1.5)


def test_classes_that_come_later_are_declared_first():
    first = LEAVES == "stays"
    with pytest.raises(DataError, match="pass `classes`"):
        small_classifier().partial_fit(X[first], LEAVES[first])
    model = small_classifier().partial_fit(X[first], LEAVES[first], classes=["stays", "leaves"])
    for _ in range(10):
        model.partial_fit(X, LEAVES)
    assert model.score(X, LEAVES) > 0.9
    before = model.machine_.state_dict()
    with pytest.raises(DataError, match="'other', which is not among"):
        model.partial_fit(X[:1], ["other"])
    with pytest.raises(DataError, match="at first"):
        model.partial_fit(X, LEAVES, classes=["a", "b"])
    assert_same_state(model.machine_, before)
    with pytest.raises(ConfigError, match="all the data at once"):
        small_classifier(class_weight="balanced").partial_fit(X, LEAVES)


def test_weights_hold_across_chunks():
    model = small_classifier(refit=False, class_weight={"leaves": 1, "stays": 1e-9})
    model.partial_fit(X, LEAVES)
    before, light = model.decision_function(X), LEAVES == "stays"
    model.partial_fit(X[light], LEAVES[light])
    model.partial_fit(X[~light], LEAVES[~light], sample_weight=1e-9)
    np.testing.assert_array_equal(model.decision_function(X), before)


# With the rest of scikit-learn


def test_pipeline_grid_search_and_calibration():
    pipeline = make_pipeline(StandardScaler(), small_regressor())
    assert pipeline.fit(X[["age"]], X.age).score(NEW_X[["age"]], NEW_X.age) > 0.9
    grid = {"encoder__n_bits": np.array([1, 12]), "s": [3.0]}
    found = GridSearchCV(small_regressor(encoder=TableEncoder()), grid, cv=2).fit(X, SPEND)
    assert found.best_params_["encoder__n_bits"] == 12
    calibrated = CalibratedClassifierCV(small_classifier(), cv=2).fit(X, LEAVES)
    assert calibrated.score(NEW_X, NEW_LEAVES) > 0.9


def test_pickles_and_clones():
    model = small_regressor().fit(X, SPEND)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(X, SPEND)):
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))
