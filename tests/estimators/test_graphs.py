"""The estimators on raw graphs."""

import json
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import tmkit
from tests.support.raw_graphs import as_data, molecule, molecules
from tmkit import interpret, plot
from tmkit.encoders import EncodingWarning
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

X, Y = molecules(260)
TRAIN, TEST = (X[:160], Y[:160]), (X[160:], Y[160:])
SMALL = {"n_clauses": 20, "epochs": 5, "n_jobs": 1}


@pytest.fixture(scope="module")
def model():
    return TsetlinClassifier(n_jobs=1).fit(*TRAIN)


def test_the_defaults_find_the_group_and_say_it(model):
    assert model.score(*TEST) == 1
    assert model.rules()[0].text in {
        f"a node with atom = {a} and a neighbour via bond = double (atom = {b})"
        for a, b in ("NO", "ON")
    }


def test_an_explanation_and_its_picture_show_the_deciding_nodes(model):
    graph = molecule("CONOCNO", "--=-=-", ["$a$", *"bcdef", (1, 2)])
    found = interpret.explain(model, graph)
    assert set(list(found.node_votes)[:2]) == {"c", "d"}
    assert found.total == np.diff(model.clause_model().votes(model.encode(graph)))[0, 0]
    assert "'c'" in found.text()
    assert json.loads(json.dumps(found.to_dict()))["node_votes"][0]["node"] in "cd"
    figure = plot.deciding_nodes(model, graph, top=1, figure=Figure())
    colours = figure.axes[1].collections[1].get_facecolors()
    assert np.flatnonzero(colours[:, :3].min(axis=1) < 0.95).tolist() == [2, 3]


def test_saved_and_pickled_models_predict_and_read_alike(model, tmp_path):
    model.save(tmp_path / "m.tmk")
    model.clause_model().save(tmp_path / "rules.tmk")
    for twin in load(tmp_path / "m.tmk"), pickle.loads(pickle.dumps(model)):
        assert (twin.predict_proba(X) == model.predict_proba(X)).all()
        assert twin.rules() == model.rules()
    bare = tmkit.ClauseModel.load(tmp_path / "rules.tmk")
    assert {rule.text for rule in interpret.rules(bare)} == {rule.text for rule in model.rules()}


def test_new_symbols_and_edge_types_do_not_stop_it(model):
    with pytest.warns(EncodingWarning):
        assert model.predict(
            [molecule("SNOCCCC", "#=----"), molecule("CCCCCNS", "#----=")]
        ).tolist() == [1, 0]


def test_a_graph_batch_goes_to_the_machine_as_it_is_less_what_is_new():
    words = tmkit.GraphBatch.from_symbols(["AB", "BB"] * 20)
    model = TsetlinClassifier(**SMALL).fit(words, [1, 0] * 20)
    assert (model.encoder_, model._refit, model.encode(words)) == (None, None, words)
    new = tmkit.GraphBatch.from_edges(
        [[(0, 1)]] * 2, symbols=["ZA", "BB"], edge_types=[["up"], ["left"]]
    )
    with pytest.warns(EncodingWarning, match="'Z'|'up'"):
        assert model.predict(new).tolist() == [1, 0]


def test_a_budget_of_rules_on_data_objects():
    data = list(map(as_data, X))
    model = TsetlinClassifier(max_rules=1, **SMALL).fit(data[:160], Y[:160])
    assert (len(model.scorecard().rules), model.score(data[160:], Y[160:])) == (1, 1)


def test_a_deeper_model_opens_whole(tmp_path):
    model = TsetlinClassifier(config={"input": {"depth": 3}, "output": "coalesced"}, **SMALL)
    model.fit(*TRAIN).save(tmp_path / "m.tmk")
    assert model.machine_.config["input"]["depth"] == 3
    assert (load(tmp_path / "m.tmk").predict_proba(X) == model.predict_proba(X)).all()


def test_a_regression_counts_and_can_be_pruned():
    y = np.array([[sum(a == b for _, a in graph.nodes(data="atom")) for b in "NO"] for graph in X])
    model = TsetlinRegressor(**SMALL).fit(X[:160], y[:160])
    assert model.score(X[160:], y[160:]) > 0.9
    smaller = interpret.prune(model, 2, X[:160], y[:160]).model
    assert 0.3 < smaller.score(X[160:], y[160:]) < 0.9


def test_a_stream_goes_on_after_saving(tmp_path):
    model = TsetlinClassifier(n_jobs=1)
    for first in [0, 60] * 4:
        model.partial_fit(X[first : first + 60], Y[first : first + 60])
    model.save(tmp_path / "m.tmk")
    assert load(tmp_path / "m.tmk").partial_fit(X[120:160], Y[120:160]).score(*TEST) > 0.95
