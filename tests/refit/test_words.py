"""Text, alone and beside other columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.estimators import noisy_table, quick
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

# scikit-learn 1.10 calls it alpha, which is 1 / C.
WEAK_PENALTY = {"alpha": 0.1} if "alpha" in LogisticRegression().get_params() else {"C": 10}


def reviews(n_rows, seed):
    """Each of many words leans one way. Returns the texts and how far each leans."""
    leanings, rng = np.random.default_rng(9).normal(size=1500), np.random.default_rng(seed)
    words = (1500 * rng.random((n_rows, 10)) ** 3).astype(int)
    return [" ".join(f"w{word}" for word in row) for row in words], leanings[words].sum(axis=1)


TEXTS, LEANING = reviews(1200, 0)
NEW_TEXTS, NEW_LEANING = reviews(1200, 1)


@pytest.mark.parametrize("cuts", [[0], [-1.5, 1.5]], ids=["two", "three"])
def test_text_is_about_as_accurate_as_tf_idf(cuts, tmp_path):
    y, new_y = np.digitize(LEANING, cuts), np.digitize(NEW_LEANING, cuts)
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(**WEAK_PENALTY))
    model = TsetlinClassifier(epochs=2).fit(TEXTS, y)
    assert model.score(NEW_TEXTS, new_y) > peer.fit(TEXTS, y).score(NEW_TEXTS, new_y) - 0.01
    rules = model.clause_model().clauses
    assert rules.literals.max() < rules.n_features  # no rule asks for a word to be absent
    model.save(tmp_path / "text.tmk")
    loaded = load(tmp_path / "text.tmk").predict_proba(NEW_TEXTS)
    np.testing.assert_array_equal(loaded, model.predict_proba(NEW_TEXTS))


def test_a_table_of_one_text_gives_the_model_of_a_list():
    lone = TsetlinRegressor(epochs=2).fit(pd.DataFrame({"review": TEXTS}), LEANING)
    listed = TsetlinRegressor(epochs=2).fit(TEXTS, LEANING).predict(NEW_TEXTS)
    np.testing.assert_array_equal(lone.predict(pd.DataFrame({"review": NEW_TEXTS})), listed)
    assert np.corrcoef(listed, NEW_LEANING)[0, 1] > 0.75


def test_a_bag_of_words_gives_one_model_dense_or_sparse():
    bag = CountVectorizer(binary=True).fit_transform(TEXTS)
    found = [
        TsetlinClassifier(epochs=2, encoder="passthrough").fit(x, LEANING > 0).predict_proba(x)
        for x in (bag, bag.toarray())
    ]
    np.testing.assert_array_equal(*found)


def test_a_wide_one_hot_table_is_not_taken_for_words():
    rng = np.random.default_rng(0)
    table = np.column_stack([np.arange(3000) % 1000, rng.integers(0, 6, (3000, 6))])
    x, y = OneHotEncoder().fit_transform(table), 5.0 * (table[:, 1] == table[:, 2])
    model = TsetlinRegressor(epochs=15).fit(x[:2000], y[:2000])
    assert model.score(x[2000:], y[2000:]) > 0.95
    bag = CountVectorizer(binary=True).fit_transform(TEXTS)
    machine = TsetlinClassifier(epochs=1).fit(bag, LEANING > 0).machine_
    assert machine.config["bank"]["type"] == "sparse"


def test_a_budget_of_words():
    model = TsetlinClassifier(epochs=2, max_rules=8).fit(TEXTS, LEANING > 0)
    assert len(model.clause_model().clauses) == 8
    assert model.score(NEW_TEXTS, NEW_LEANING > 0) > 0.62


def test_a_text_column_helps_or_is_left_alone():
    (x, odds, yes), (new_x, new_odds, new_yes) = noisy_table(1200, 0), noisy_table(1200, 1)
    with_text, new_with_text = x.assign(note=TEXTS), new_x.assign(note=NEW_TEXTS)

    def losses(y, new_y):
        models = [quick(TsetlinClassifier).fit(each, y) for each in (x, with_text)]
        columns = {c.column for rule in models[1].rules() for c in rule.conditions}
        return *(log_loss(new_y, m.predict_proba(new_with_text)) for m in models), columns

    without, unrelated, columns = losses(yes, new_yes)
    assert unrelated < without + 0.02
    assert "note" not in columns
    without, related, _ = losses(odds + LEANING > 0, new_odds + NEW_LEANING > 0)
    assert related < without - 0.08
