"""Rules, explanations, pruning, reports, files and exports, for the less usual outputs."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.exports import assert_exact, set_clauses
from tests.support.machines import assert_same_state, trained
from tests.support.outputs import AMOUNTS, CASES, X
from tmkit import ClauseModel, ConfigError, DataError, plot
from tmkit.core import model_of
from tmkit.descriptions.readout import Readout, observed_readout
from tmkit.interpret import explain, importance, prune, report, rules

NAMES = ["size", "price", "rate"]


@cache
def machine_for(name):
    config, y = CASES[name]
    return trained(config, X, y, epochs=3), y


@cache
def named():
    y = pd.DataFrame(AMOUNTS, columns=NAMES)
    return trained(CASES["several targets"][0], X, y, epochs=3), y


@pytest.mark.parametrize("name", CASES)
def test_files_and_states_keep_the_predictions(name, tmp_path):
    machine, _ = machine_for(name)
    machine.save(tmp_path / "machine.tmk")
    assert_same_state(tmkit.load(tmp_path / "machine.tmk"), machine)
    fresh = tmkit.build(CASES[name][0])
    fresh.load_state_dict(machine.state_dict())
    machine.clause_model().save(tmp_path / "clauses.tmk")
    loaded = ClauseModel.load(tmp_path / "clauses.tmk")
    assert loaded.readout == machine.clause_model().readout
    for model in fresh, loaded:
        for rows in X, X[:2], X[:0]:
            np.testing.assert_array_equal(model.predict(rows), machine.predict(rows), strict=True)


@pytest.mark.parametrize("name", CASES)
def test_rules_and_reasons_add_up_to_the_votes(name):
    machine, y = machine_for(name)
    found, outputs, votes = rules(machine, X, y), machine.clause_outputs(X), machine.votes(X)
    labels = list(explain(machine, X[0]).votes)
    total = sum(
        np.outer(outputs[:, rule.clauses[0]], [rule.votes.get(label, 0) for label in labels])
        for rule in found
    )
    np.testing.assert_array_equal(total, votes)
    assert [explain(machine, X[5], label=label).total for label in labels] == votes[5].tolist()
    json.dumps(found.to_dicts(), allow_nan=False)
    assert importance(machine, X).sum() == pytest.approx(1)


@pytest.mark.parametrize("name", [name for name in CASES if "partly" in name])
def test_measures_count_only_what_is_known(name):
    machine, y = machine_for(name)
    outputs = machine.clause_outputs(X) > 0
    for rule in rules(machine, X, y):
        column, fires = y.reshape(len(y), -1)[:, rule.label or 0], outputs[:, rule.clauses[0]]
        seen = column[fires & ~np.isnan(column)]
        assert rule.support == pytest.approx(fires.mean())
        if "target" in name:
            assert rule.mean_target == (pytest.approx(seen.mean()) if len(seen) else None)
        else:
            side = rule.weight > 0
            assert rule.precision == pytest.approx((seen == side).sum() / max(len(seen), 1))
            assert rule.recall == pytest.approx((seen == side).sum() / (column == side).sum())


def test_unknown_targets_need_the_option():
    with pytest.raises(DataError, match="nan"):
        rules(machine_for("several targets")[0], X, CASES["partly known targets"][1])


@pytest.mark.parametrize("name", CASES)
def test_a_machine_and_its_clause_model_are_pruned_alike(name):
    machine, y = machine_for(name)
    whole, fixed = (prune(model, 4, X, y) for model in (machine, machine.clause_model()))
    assert 0 < len(whole.rules) <= 4
    np.testing.assert_array_equal(whole.model.votes(X), fixed.model.votes(X))
    assert np.isfinite([whole.score_after, fixed.score_after]).all()
    scores = model_of(machine).layers.output.score(machine.votes(X), y)
    assert whole.score_before == pytest.approx(scores[whole.metric])
    whole.model.fit(X[:2], whole.model.predict(X[:2]))


def test_pruning_serves_targets_of_every_unit():
    """The clauses x0, x1, x2 and x0 give the targets exactly. Those on x3 to x5 are noise."""
    machine = trained(CASES["several targets"][0], X, AMOUNTS, epochs=0)
    features, weights = 3 + np.arange(30) % 3, np.ones(30, int)
    features[[0, 1, 10, 20]], weights[[0, 1, 10, 20]] = (0, 1, 2, 0), (5, 10, 15, 12)
    set_clauses(machine, features[:, None] == np.arange(12), weights)
    np.testing.assert_allclose(prune(machine, 4, X, AMOUNTS).model.predict(X), AMOUNTS, atol=1e-9)


@pytest.mark.parametrize("name", ["several targets", "several targets, fuzzy", "one team, fuzzy"])
def test_exports_are_exact(name):
    assert_exact(machine_for(name)[0], X)


def test_exports_of_shared_and_mirrored_weights_are_exact():
    machine, y = machine_for("several targets")
    smaller = prune(machine.clause_model(), 4, X, y).model
    for model in smaller, machine_for("one team")[0]:
        assert_exact(Unnamed(model), X)


class Unnamed:
    """What `assert_exact` asks of a machine, for a `ClauseModel` too."""

    class_names = None

    def __init__(self, model):
        self.votes, self.predict = model.votes, model.predict
        self.clause_model = getattr(model, "clause_model", lambda: model)


@pytest.mark.parametrize("name", ["partly known targets", "partly known labels"])
def test_reports_show_no_nan(name, tmp_path):
    machine, y = machine_for(name)
    report(machine, tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text()
    assert 'id="scores"' in page
    assert "nan" not in page[page.index("<body>") :].lower()


@pytest.mark.filterwarnings("ignore:Some targets in column")
def test_targets_go_by_their_names():
    machine, y = named()
    found = rules(machine, X, y)
    assert found == rules(machine, X, y[NAMES[::-1]])
    assert {rule.label for rule in found} == set(NAMES)
    assert all(list(rule.votes) == [rule.label] for rule in found)
    assert all(f"THEN {rule.label} +" in str(rule) for rule in found)
    with pytest.raises(DataError, match="Column 0 of y is 'rate'"):
        machine.fit(X, y[NAMES[::-1]])
    with pytest.raises(DataError, match="columns"):
        rules(machine, X, y.set_axis(list("abc"), axis=1))
    assert importance(machine, X, label="price").idxmax() == "x2"


def test_an_explanation_is_in_the_units_of_its_target():
    machine, _ = named()
    why = explain(machine, X[3], label="price")
    assert why.prediction == machine.predict(X)[3, 1]
    assert why.prediction == pytest.approx(min(why.base + why.total * why.vote_value, 700))
    assert str(why).startswith("Prediction of price: ")
    assert explain(machine, X[3]).label == "size"
    assert "price" in plot.explanation(why).axes[0].get_title("right")
    with pytest.raises(ConfigError, match="no rivals"):
        explain(machine, X[3], against="price")


def test_the_ranges_of_an_output_with_no_readout_are_observed():
    class Output:
        margin, n_outputs = 7.5, 2

        def readout(self):
            return None

        def predict(self, votes):
            return [1, -4] + np.minimum(votes, 7.5) / 7.5 * [2, 8]

        def probabilities(self, *_):
            raise ConfigError("It has none.")

        confidence = probabilities

    assert observed_readout(Output(), "regression", False).y_range == ((1, 3), (-4, 4))


def test_a_readout_needs_a_pair_for_each_target():
    with pytest.raises(ConfigError, match="pair for each target"):
        Readout("regression", 1, y_range=(1, 2, 3))
    with pytest.raises(DataError, match="3 outputs"):
        replace(named()[0].clause_model(), readout=Readout("regression", 1))
