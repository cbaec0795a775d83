import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.rule_models import (
    QUICK,
    machine_of,
    people,
    people_model,
    reads_true,
    text_model,
)
from tmkit import ConfigError, DataError
from tmkit.sklearn import TsetlinClassifier

NUMBERS = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["a", "b", "noise"])
BOTH = (NUMBERS.a > 0.4) & (NUMBERS.b > 0.4)


def small():
    return TsetlinClassifier(**QUICK | {"refit": True})


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("task", ["three classes", "regression"])
def test_each_column_is_where_its_name_holds(task, refit):
    (model, _, _), (X, _) = people_model(task, refit), people(20, seed=1)
    names, found = model.get_feature_names_out(), model.transform(X)
    assert found.tolist() == [
        [reads_true(name, row) for name in names] for row in X.to_dict("records")
    ]
    points = model.scorecard().to_frame().set_index("rule").filter(like="points")
    totals = points.iloc[0].to_numpy() + found @ points.loc[names].to_numpy()
    np.testing.assert_array_equal(totals, model.clause_model().votes(model.encode(X)))
    assert model.transform(X[:0]).shape == (0, len(names))


def test_a_text_gives_a_sparse_matrix():
    model, X, _ = text_model()
    found = model.transform(X[:50])
    assert sparse.issparse(found)
    np.testing.assert_array_equal(
        found.toarray(), model.clause_model().clause_outputs(model.encode(X[:50]))
    )
    good = model.get_feature_names_out().tolist().index('review contains "good"')
    assert found[:, good].toarray().ravel().tolist() == X[:50].str.contains("good").tolist()


def test_pandas_output_has_the_rules_and_the_index():
    X = NUMBERS.set_axis(np.arange(200)[::-1])
    model = small().set_output(transform="pandas")
    frame = model.fit_transform(X, BOTH.to_numpy())
    assert frame.index.equals(X.index)
    assert set(frame) == {rule.text for rule in model.scorecard().rules}
    assert isinstance(model.predict_proba(X), np.ndarray)
    texts = pd.Series(["a good film", "a bad film"] * 20, np.arange(40) + 7, name="review")
    frame = model.fit(texts, [1, 0] * 20).transform(texts)
    assert frame.index.equals(texts.index)
    assert frame['review contains "good"'].tolist() == [1, 0] * 20


def test_in_a_pipeline_the_rules_have_the_names_of_the_columns():
    pipeline = make_pipeline(StandardScaler(), small(), LogisticRegression()).fit(NUMBERS, BOTH)
    assert pipeline.score(NUMBERS, BOTH) > 0.95
    names = " ".join(pipeline[:-1].get_feature_names_out())
    assert "a > " in names or "a <= " in names
    assert "x0" not in names
    assert "x0" in " ".join(pipeline[1].get_feature_names_out())


def test_others_still_treat_it_as_a_classifier():
    alone = small().fit(NUMBERS, BOTH)
    chances = alone.predict_proba(NUMBERS)
    last_step = make_pipeline(small()).set_output(transform="pandas").fit(NUMBERS, BOTH)
    voting = VotingClassifier([("rules", small())], voting="soft").fit(NUMBERS, BOTH)
    for model in last_step, voting:
        assert is_classifier(model)
        np.testing.assert_allclose(model.predict_proba(NUMBERS), chances)
    stacking = StackingClassifier([("rules", small())], cv=2).fit(NUMBERS, BOTH)
    np.testing.assert_allclose(stacking.transform(NUMBERS), chances[:, 1:])
    selector = SelectFromModel(clone(alone)).fit(NUMBERS, BOTH)
    assert selector.get_feature_names_out().tolist() == ["a", "b"]


def test_a_new_fit_has_new_columns():
    model = small().fit(NUMBERS, NUMBERS.a > 0.5)
    first = model.get_feature_names_out().tolist()
    assert model.fit(NUMBERS, NUMBERS.b > 0.5).get_feature_names_out().tolist() != first


def test_refusals():
    with pytest.raises(DataError, match="not equal to feature_names_in_"):
        people_model()[0].get_feature_names_out(["a"])
    with pytest.raises(DataError, match="number of features, 3, not 1"):
        small().fit(NUMBERS.to_numpy(), BOTH).get_feature_names_out(["a"])
    _, x, y = machine_of("segmentation", "standard", "coalesced")
    model = TsetlinClassifier(config={"input": {"type": "segmentation"}}, **QUICK).fit(x, y)
    with pytest.raises(ConfigError, match="at pixels"):
        model.transform(x)
