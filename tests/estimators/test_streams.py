"""`partial_fit` and what its first chunk shows nothing of: columns, classes and targets."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tmkit import DataError
from tmkit.encoders import EncodingWarning, TextEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

RANDOM = np.random.default_rng(0)
A, LATE = RANDOM.normal(size=3000), (np.arange(3000) >= 600) & (RANDOM.random(3000) < 0.5)
Y = (A > 0) ^ LATE


@pytest.mark.parametrize("is_empty", [False, True])
@pytest.mark.parametrize(
    ("usual", "other"),
    [(False, True), (5.0, 7.5), ("Oslo", "Rio"), ("2020-01-01", "2021-06-15"), ("08:00", "09:30")],
)
def test_a_column_that_varies_only_later_is_learned(usual, other, is_empty, tmp_path):
    x = pd.DataFrame({"a": A, "late": np.where(LATE, other, usual)})
    model = TsetlinClassifier(n_clauses=40)
    model.partial_fit(x[:300].assign(late=None) if is_empty else x[:300], Y[:300])
    model.save(tmp_path / "model.tmk")  # a column goes on waiting in a saved model
    model = load(tmp_path / "model.tmk")
    for start in range(300, 3000, 300):
        model.partial_fit(x[start : start + 300], Y[start : start + 300])
    assert model.score(x[600:], Y[600:]) > 0.9
    assert model.machine_.feature_names == model.encoder_.get_feature_names_out().tolist()


@pytest.mark.parametrize(("usual", "other"), [(5.0, 7.5), (None, 7.5), ("Oslo", "Rio")])
def test_the_rows_so_far_stay_when_a_column_first_varies(usual, other):
    y = np.arange(600) >= 300  # sorted, so that no chunk tells the classes apart by itself
    x = pd.DataFrame({"a": A[:600], "late": np.where(y, other, usual)})
    x.loc[[*range(20), 599], "late"] = None
    model = TsetlinClassifier(n_clauses=20)
    for rows in slice(300), slice(300, 600):
        model.partial_fit(x[rows], y[rows], classes=[False, True])
    np.testing.assert_array_equal(model._stream.sample.examples().bits.unpack(), model.encode(x))
    assert model.score(x, y) > 0.99


@pytest.mark.parametrize(("first", "later"), [(5.0, [7.5, 9.0]), ("Oslo", ["Rio", "Lima"])])
def test_the_first_chunks_constant_stays_apart_from_later_values(first, later):
    x = pd.DataFrame({"a": A[:600], "late": [first] * 300 + later * 150})
    model = TsetlinClassifier(n_clauses=20)
    for rows in slice(300), slice(300, 600):
        model.partial_fit(x[rows], Y[rows])
    assert len(np.unique(model.encode(x.assign(a=A[0])), axis=0)) == 3


def test_the_rows_so_far_stay_when_a_new_category_takes_a_spare_bit():
    x = pd.DataFrame({"shop": ["Oslo", "Rio", None] * 100 + ["Oslo", "Lima", None] * 100})
    model = TsetlinClassifier(n_clauses=20)
    for rows in slice(300), slice(300, 600):
        model.partial_fit(x[rows].assign(a=A[rows]), Y[rows])
    sample = model._stream.sample.examples().bits.unpack()
    np.testing.assert_array_equal(sample, model.encode(x.assign(a=A[:600])))


def test_a_class_that_comes_by_itself_is_refused_after_a_load():
    x, y = np.sort(A[:600])[:, None], np.arange(600) // 300
    model = TsetlinClassifier(n_clauses=20).partial_fit(x[:300], y[:300], classes=[0, 1])
    loaded = pickle.loads(saved := pickle.dumps(model))
    with pytest.raises(DataError, match=r"All 300 rows are of the class 1.*Mix the classes"):
        loaded.partial_fit(x[300:], y[300:])
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))
    for rows in slice(300), slice(300, 302), slice(200, 400):  # known, by chance, and mixed
        pickle.loads(saved).partial_fit(x[rows], y[rows])
    assert model.partial_fit(x[300:], y[300:]).score(x, y) > 0.95


def test_later_targets_widen_the_range_and_later_classes_are_refused():
    x, y = A[:1200, None], A[:1200] + 10 * (np.arange(1200) >= 600) * (A[:1200] > 0)
    model = TsetlinRegressor(n_clauses=20).partial_fit(x[:600], y[:600])
    assert model.partial_fit(x[600:], y[600:]).predict([[1.0]])[0] > y[:600].max()
    model = TsetlinClassifier(n_clauses=20).partial_fit(x, y > 0)
    with pytest.raises(DataError, match="first partial_fit, as `classes`"):
        model.partial_fit(x[:2], [1, 2])


def test_a_column_that_differs_only_between_chunks():
    model = TsetlinClassifier(n_clauses=10)
    for year in 2020, 2020, 2021:
        model.partial_fit(pd.DataFrame({"a": A[:50], "year": year}), Y[:50])
    assert "year > 2020" in model.machine_.feature_names
    assert len(model.feature_importances_) == 2
    assert all(rule.text.count("missing") <= 1 for rule in model.rules())


def test_a_column_of_text_that_starts_empty():
    model = TsetlinClassifier(n_clauses=10, encoder=TextEncoder())
    for notes in [None, None], [None, None], ["call back", "done"]:
        model.partial_fit(pd.DataFrame({"title": ["a", "b"], "note": notes}), [0, 1])
    assert 'note contains "done"' in model.machine_.feature_names


def test_a_refused_chunk_settles_nothing():
    model = TsetlinClassifier(n_clauses=10).partial_fit(pd.DataFrame({"a": A, "b": 0}), Y)
    with pytest.raises(DataError, match="'a' has 'oops'"):
        model.partial_fit(pd.DataFrame({"a": ["oops", 1], "b": [1, 2]}), Y[:2])
    assert model.encoder_.kinds_["b"] == "missing"


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_after_fit_there_is_no_room_but_a_notice():
    x = pd.DataFrame({"a": A, "late": LATE})
    model = TsetlinClassifier(n_clauses=10, epochs=1).fit(x[:300], Y[:300])
    with pytest.warns(EncodingWarning, match="'late' varies here"):
        model.partial_fit(x, Y)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
@pytest.mark.filterwarnings("ignore:.*no spare bit")
@pytest.mark.parametrize("bank", ["standard", "fuzzy", "sparse"])
def test_new_categories_leave_what_a_plain_machine_knows_of_missing_values(bank):
    city = np.resize(np.array(["Oslo", "Rio", "Bern", None], object), len(A))
    x = pd.DataFrame({"a": A, "city": city})
    y = (A > 0) ^ (gaps := x["city"].isna())
    model = TsetlinClassifier(refit=False, config={"bank": bank}, random_state=0).partial_fit(x, y)
    before = model.score(x[gaps], y[gaps])
    later = x[:16].assign(city=[f"Town {letter}" for letter in "abcdefghijklmnop"])
    model.partial_fit(later, y[:16], sample_weight=np.zeros(16))
    assert model.score(x[gaps], y[gaps]) >= before - 0.03 > 0.7
    if bank == "standard":
        names = [str(bit) for bit in model.encoder_.bits_]
        assert model._bit_counts[names.index("city = Town a")] == 1
