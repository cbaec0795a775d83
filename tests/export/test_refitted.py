"""Every export of a refitted estimator gives the predictions of its rules, not of its machine."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.exports import QUICKLY_TRAINED, assert_exact
from tests.support.sql import assert_sql_exact
from tmkit import ConfigError
from tmkit.descriptions.clauses import Clauses
from tmkit.encoders import TableEncoder
from tmkit.export import to_c, to_onnx, to_sql
from tmkit.fitted.rules import as_clause_model
from tmkit.opening import open_model
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

pytestmark = [QUICKLY_TRAINED, pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")]


def people(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "home": rng.choice(["owned", "rented", "other", None], n),
            "income": rng.normal(size=n),
            "member": rng.random(n) < 0.5,
            "since": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        }
    )


X, NEW = people(200, 0), people(100, 1)
NEW.loc[:9, "income"], NEW.loc[5:14, "home"] = [np.nan, np.inf, -np.inf, 0, 9] * 2, "boat"
SCORE = X["income"] + (X["age"] > 40) * X["member"] + (X["home"] == "owned") - X["age"].isna()
TASKS = {
    "two classes": (TsetlinClassifier, np.where(SCORE > 0.5, "yes", "no")),
    "many classes": (TsetlinClassifier, np.digitize(SCORE, [0, 1])),
    "labels": (TsetlinClassifier, pd.DataFrame({"high": SCORE > 0, "old": X["age"] > 50})),
    "a target": (TsetlinRegressor, 1234.5 * SCORE),
    "targets": (TsetlinRegressor, pd.DataFrame({"a": SCORE, "b": X["since"].dt.month / 7})),
}


def assert_all_exact(model, x):
    assert_sql_exact(model, x)
    return assert_exact(model, x)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *((task, {}) for task in TASKS),
        ("many classes", {"max_rules": 4}),
        *((task, {"refit": False}) for task in ("two classes", "labels", "targets")),
    ],
    ids=str,
)
def test_every_task(task, settings):
    kind, y = TASKS[task]
    model = kind(n_clauses=20, epochs=2, **settings).fit(X, y)
    if settings == {"refit": False}:  # whose C and ONNX have their own tests
        votes = assert_sql_exact(model, NEW)
    else:
        votes = assert_all_exact(model, NEW)
        assert (votes != model.machine_.votes(model.encode(NEW))).any()
    assert len(np.unique(votes, axis=0)) > 2


@pytest.mark.parametrize("task", ["a target", "targets"])
def test_a_regression_is_clamped_at_both_ends(task):
    model = TsetlinRegressor(n_clauses=20, epochs=1, max_rules=8).fit(X, TASKS[task][1])
    rules = model.clause_model()
    middle = np.median(rules.votes(model.encode(NEW)), axis=0).astype(int)
    narrow = replace(rules, bias=rules.bias - middle, readout=replace(rules.readout, margin=2.7))
    model._refit = replace(model._refit, model=narrow)
    votes = assert_all_exact(model, NEW)
    assert votes.min() < 0
    assert votes.max() > 3


@pytest.mark.parametrize("kind", [TsetlinClassifier, TsetlinRegressor])
def test_a_model_without_rules(kind):
    x = pd.DataFrame({"a": [0.0, 1.0] * 30})
    model = kind(n_clauses=4, epochs=1).fit(x, [0, 0, 1, 1, 1, 1] * 10)
    assert not model.clause_model().weights.any()
    assert assert_all_exact(model, x).any()


def test_a_file_gives_the_rules_and_a_small_export(tmp_path):
    x = X.join(pd.DataFrame(np.random.default_rng(2).normal(size=(200, 20))).add_prefix("noise"))
    model = TsetlinClassifier(n_clauses=20, epochs=2, max_rules=3).fit(x, TASKS["two classes"][1])
    model.save(path := tmp_path / "model.tmk")
    assert (open_model(path).predict_proba(x) == model.predict_proba(x)).all()
    for export in to_c, to_onnx, to_sql:
        assert export(path) == export(model) != export(model.machine_)
    rules = model.clause_model()
    bits = {rules.meanings[each % rules.clauses.n_features] for each in rules.clauses.literals}
    assert set(re.findall(r't\."(\w+)"', to_sql(model))) == {bit.column for bit in bits}
    assert set(re.findall(r"x->(\w+)", to_c(model))) == {bit.column for bit in bits}
    assert f"uint8_t bits[{-(-len(bits) // 8)}];" in to_c(model)


def test_a_table_of_text_alone():
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in range(1500)]
    x = pd.DataFrame({name: [" ".join(rng.choice(words, 12)) for _ in range(150)] for name in "ab"})
    encoder = TableEncoder(max_words=6000, kinds=dict.fromkeys("ab", "text"))
    model = TsetlinClassifier(epochs=1, encoder=encoder)
    model.fit(x, x["a"].str.contains("w7"))
    assert len(model.encoder_.bits_) > 2000
    assert len(np.unique(assert_exact(model, x[:40], to=["c"]))) > 2
    for export in to_onnx, to_sql:
        with pytest.raises(ConfigError, match="'a' is text"):
            export(model)


def test_a_hundred_thousand_rules():
    rng, n = np.random.default_rng(0), 100_000
    machine = tmkit.build({"bank": {"type": "sparse", "n_clauses": 2}})
    x = (rng.random((2, n)) < 0.01).astype(np.uint8)
    machine.fit(x, [0, 1])
    plain, clauses = machine.clause_model(), Clauses(np.arange(n + 1), np.arange(n), n)
    points, readout = rng.integers(1, 9, n) * [[0], [1]], replace(plain.readout, clamp=False)
    model = as_clause_model(plain, clauses, points, np.array([0, -4500]), readout)
    assert model.matched_by_bank
    assert_exact(model, x)
    with pytest.raises(tmkit.TooLargeError, match="100,000 bits"):
        to_sql(model)
