"""The estimators take the labels that users have, and give the same ones back."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state, xor_data
from tmkit import DataError
from tmkit.sklearn import TsetlinClassifier

X, LEAVES, SPEND = customers()
NEW_X, NEW_LEAVES, NEW_SPEND = customers(seed=1)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 7]),
        np.array([-1, 1], np.int8),
        np.array([2**63 + 1, 2**63 + 2], np.uint64),
        np.array([10.0, -2.0]),
        np.array([True, False]),
        np.array(["no", "=1+1"]),
        np.array(["nan", "None"], object),
        np.array(["01", "1"]),
    ],
    ids=str,
)
def test_the_users_own_labels_come_back(labels, tmp_path):
    x, y = xor_data(300, 4)
    model = small_classifier().fit(x, labels[y])
    model.save(tmp_path / "model.tmk")
    for each in (model, TsetlinClassifier.load(tmp_path / "model.tmk")):
        np.testing.assert_array_equal(each.predict(x), labels[y], strict=True)
        np.testing.assert_array_equal(each.classes_, np.sort(labels), strict=True)


@pytest.mark.parametrize("dtype", [np.longdouble, np.dtypes.StringDType()])
def test_labels_of_rare_types_are_learned_and_scored(dtype):
    x, y = xor_data(300, 4)
    y = y.astype(int).astype(dtype)
    assert small_classifier().fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("dtype", ["category", "string", object, list])
def test_any_container_of_labels_gives_one_model(dtype):
    y = list(LEAVES) if dtype is list else LEAVES.astype(dtype)
    assert_same_state(*(small_classifier().fit(X, each).machine_ for each in (y, LEAVES)))


def test_a_category_that_never_occurs_is_no_class():
    y = pd.Categorical(LEAVES, ["absent", "stays", "leaves"])
    assert small_classifier().fit(X, y).classes_.tolist() == ["leaves", "stays"]


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
def test_multi_label_and_or_xor_is_exact(container):
    x, xor = xor_data(200, 4)
    y = np.column_stack([x[:, 0] & x[:, 1], x[:, 0] | x[:, 1], xor])
    assert not y.any(axis=1).all()
    model = TsetlinClassifier(n_clauses=60, epochs=30).fit(x, container(y))
    np.testing.assert_array_equal(model.predict(x), y, strict=True)
    np.testing.assert_array_equal(model.predict_proba(x) > 0.5, y)


def test_multi_label_columns_keep_their_names():
    y = pd.DataFrame({"old": X.age > 50, "pro": X.plan == "pro"})
    model = small_classifier().fit(X, y)
    assert model.machine_.class_names == ["old", "pro"]
    for method in (model.partial_fit, model.score):
        with pytest.raises(DataError, match=r"\['pro', 'old'\].*\['old', 'pro'\]"):
            method(X, y[["pro", "old"]])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, "b", np.nan], "2 of its 4 rows, first at position 1"),
        (pd.array([1, 0, None, 1], "Int64"), "1 of its 4 rows"),
        (["a", 1, "b", 2], "holds int and str"),
        ([0.5, 1, 2, 3], "TsetlinRegressor"),
        (["a"] * 4, "one class only"),
        ([0, 1, 0], "4 rows but y has 3"),
        ([[0, 2]] * 4, "MultiOutputClassifier"),
        ([["a"], ["a", "b"], [], ["b"]], "a 0/1 column for each"),
        ("target", "a target for each row"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(DataError, match=message):
        small_classifier().fit(X[:4], y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", "a", "b"], "TsetlinClassifier"),
        ([1, 2, np.inf, 3], "infinite"),
        ([5] * 4, "y_range"),
        ([[[1, 2], [3, 4]]] * 4, "one target a row"),
        (pd.date_range("2020", periods=4), "datetime64"),
    ],
)
def test_bad_quantities_are_refused(y, message):
    with pytest.raises(DataError, match=message):
        small_regressor().fit(X[:4], y)


@settings(max_examples=15)
@given(st.lists(st.integers(-99, 99), min_size=2, max_size=5, unique=True), st.integers(0, 99))
def test_predictions_probabilities_and_scores_agree(labels, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(40, 3)), np.resize(labels, 40)
    model = small_classifier(random_state=seed).fit(x, y)
    new = 3 * rng.normal(size=(50, 3))
    probabilities, scores = model.predict_proba(new), model.decision_function(new)
    chosen = scores.argmax(axis=1) if len(labels) > 2 else (scores > 0).astype(int)
    np.testing.assert_array_equal(model.predict(new), np.sort(labels)[chosen])
    np.testing.assert_array_equal(probabilities.argmax(axis=1), chosen)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
