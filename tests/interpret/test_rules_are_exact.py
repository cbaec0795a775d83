"""The rules are the model: together they give exactly its votes."""

import json

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.rule_models import (
    KINDS,
    as_read,
    holds,
    machine_of,
    people,
    people_model,
    randomized,
    reads_true,
    votes_by_export,
)
from tmkit import interpret


@pytest.mark.parametrize(
    ("task", "labels"),
    [("classes", ["no", "yes"]), ("labels", ["chosen", "rich", "member"]), ("regression", [None])],
)
@pytest.mark.parametrize("refit", [False, True])
def test_exported_rules_give_the_votes_under_independent_code(task, labels, refit):
    model, _, _ = people_model(task, refit)
    X, _ = people(40, seed=1)
    votes = votes_by_export(interpret.rules(model), X, labels)
    assert votes.any()
    np.testing.assert_array_equal(votes, model.clause_model().votes(model.encode(X)))


@pytest.mark.parametrize("seed", range(6))
def test_the_text_of_any_clause_reads_true_where_it_fires(seed):
    model, (X, _) = randomized(people_model()[0], seed), people(40, seed=1)
    rules, bits = interpret.rules(model), model.encode(X)
    outputs, rows = model.machine_.clause_outputs(bits), X.to_dict("records")
    for rule in rules:
        read = [reads_true(rule.text, row) for row in rows]
        for clause in rule.clauses:
            assert read == outputs[:, clause].astype(bool).tolist(), rule.text
    np.testing.assert_array_equal(
        votes_by_export(rules, X, ["no", "yes"]), model.machine_.votes(bits)
    )


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
@pytest.mark.parametrize("seed", range(3))
def test_rules_stay_exact_on_values_that_training_never_had(seed):
    model, (X, _) = randomized(people_model()[0], seed), people(40, seed=1)
    X.loc[::3, "Sex"], X.loc[1::4, "Port"], X.loc[::5, "Fare"] = "other", "Z", np.nan
    X.loc[1::7, "Sex"] = None
    votes = model.machine_.votes(model.encode(X))
    for rules in interpret.rules(model, new_categories=True), interpret.rules(model, X):
        np.testing.assert_array_equal(votes_by_export(rules, as_read(X), ["no", "yes"]), votes)


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_every_kind_of_machine_is_the_sum_of_its_rules(kind):
    machine, x, y = machine_of(*kind)
    rules, outputs, votes = interpret.rules(machine, x, y), machine.clause_outputs(x), 0
    labels = [None] if kind[2] == "regression" else range(machine.votes(x).shape[1])
    for rule in rules:
        own = outputs[:, rule.clauses]
        assert (own == own[:, :1]).all()
        assert rule.support == pytest.approx((own[:, 0] > 0).mean())
        votes += np.outer(own[:, 0], [rule.votes.get(label, 0) for label in labels])
    np.testing.assert_array_equal(votes, machine.votes(x))
    json.dumps(rules.to_dicts(), allow_nan=False)


@pytest.mark.parametrize("bank", ["standard", "sparse", "fuzzy"])
def test_exported_conditions_on_plain_bits(bank):
    machine, x, _ = machine_of("flat", bank, "class_owned")
    table = pd.DataFrame(x[:30]).add_prefix("x")
    votes = votes_by_export(interpret.rules(machine), table, [0, 1, 2], 1 + (bank == "fuzzy"))
    np.testing.assert_array_equal(votes, machine.votes(x[:30]))


def test_conditions_of_a_window_hold_at_the_pixels_where_it_fires():
    machine, x, _ = machine_of("segmentation", "standard", "class_owned")
    padded, fired = np.pad(x[0], [(0, 0), (1, 0), (1, 0)]), machine.clause_map(x[:1])[0]
    exported = interpret.rules(machine).to_dicts()
    assert {"row", "column"} <= {c["column"] for rule in exported for c in rule["conditions"]}
    for r, c in np.ndindex(5, 6):
        site = {f"x[{z},{i},{j}]": padded[z, r + i, c + j] for z, i, j in np.ndindex(2, 2, 2)}
        for rule in exported:
            read = all(holds(each, site | {"row": r, "column": c}) for each in rule["conditions"])
            assert read == fired[rule["clauses"][0], r, c]


@pytest.mark.parametrize("output", ["class_owned", "coalesced"])
def test_two_bit_xor_is_a_handful_of_rules(output):
    x = np.random.default_rng(0).integers(0, 2, (500, 2))
    y = x[:, 0] ^ x[:, 1]
    machine = tmkit.build({"bank": {"n_clauses": 40, "s": 3}, "output": {"type": output, "T": 20}})
    machine.fit(x, y, epochs=5)
    rules = interpret.rules(machine, x, y)
    assert len(rules) <= 8
    assert sum(len(rule.clauses) for rule in rules) > 30
    assert {(rule.text, rule.label, rule.precision) for rule in rules[:4]} == {
        ("x0 and x1", 0, 1),
        ("not x0 and not x1", 0, 1),
        ("x0 and not x1", 1, 1),
        ("x1 and not x0", 1, 1),
    }
