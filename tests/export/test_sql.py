"""Whole models as SQL: every task, any name, many rules, refusals and the command line."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.command_line import Run, refusal
from tests.support.exports import QUICKLY_TRAINED, scramble
from tests.support.machines import small_machine, small_task
from tests.support.sql import DIALECTS, STOPPED, assert_sql_exact, block, run_sql
from tmkit import ConfigError, TooLargeError
from tmkit.descriptions.clauses import Clauses
from tmkit.encoders import CategoryEncoder, TableEncoder
from tmkit.export import to_sql
from tmkit.export._sql import outcomes
from tmkit.sklearn import TsetlinClassifier

pytestmark = QUICKLY_TRAINED

AWKWARD = [
    *('"', "'", "\\", "a\\'; b", 'x" FROM t; DROP TABLE data; --', "*/ x /*", "--", "a\nb"),
    *("a\r\nb", "a\xa0b", "é1", "É1", "日本", "{}", "%s", "$1", "?1", ":a", "\u202ex", "true", "t"),
    *("select", "points_t", "best score", "all shares", "t (cells)", "cells", "prediction"),
]


def named(x):
    return pd.DataFrame(x).add_prefix("x")


@pytest.mark.parametrize("task", ["class_owned", "coalesced", "multi_label", "regression"])
def test_machines_and_their_clause_models(task):
    machine, x, _ = small_machine(task)
    votes = assert_sql_exact(scramble(machine), x, stored=named(x))
    assert len(np.unique(votes, axis=0)) > 5
    model = machine.clause_model()
    readout = replace(model.readout, margin=7.5, clamp=True)
    moved = replace(model, readout=readout, bias=model.bias - int(np.median(votes)))
    assert_sql_exact(moved, x, stored=named(x.astype(bool)))


def test_fuzzy_clauses():
    _, x, y = small_task()
    machine = tmkit.build({"bank": {"type": "fuzzy", "LF": 3, "n_clauses": 6}})
    machine.fit(x, y)
    assert len(np.unique(assert_sql_exact(scramble(machine, 4), x, stored=named(x)))) > 5


def test_bits_go_by_the_columns_of_training():
    config, x, y = small_task()
    frame, machine = pd.DataFrame(x, columns=list("abcdefghijkl")), tmkit.build(config)
    machine.fit(frame, y)
    machine.class_names, machine.feature_names = ["no", "one", "two"], list("mnopqrstuvwx")
    assert_sql_exact(scramble(machine), frame, stored=frame.iloc[:, ::-1])
    for dialect in DIALECTS:
        for wrong in None, 2:
            with pytest.raises(STOPPED, match="must hold 1 or 0"):
                run_sql(to_sql(machine, dialect=dialect), dialect, frame.map(lambda _: wrong))  # noqa: B023


@pytest.mark.parametrize(
    "labels", [[-(2**63), 2**63 - 1], [False, True], [-1.0, 1e20], ["a", "A"]], ids=str
)
def test_labels_keep_their_type(labels):
    x = pd.DataFrame({"a": np.arange(40.0)})
    model = TsetlinClassifier(epochs=1, max_rules=2).fit(x, np.repeat(labels, 20))
    assert_sql_exact(model, x)
    found = run_sql(to_sql(model), "duckdb", x)["prediction"]
    assert [repr(found[0]), repr(found[-1])] == list(map(repr, labels))


@pytest.fixture(scope="module")
def awkward():
    x = pd.DataFrame(np.eye(len(AWKWARD), dtype=int), columns=AWKWARD)
    x[AWKWARD[0]] = np.roll(np.array(AWKWARD, object), 1)
    model = TsetlinClassifier(n_clauses=4, epochs=1, encoder=CategoryEncoder(), refit=False)
    scramble(model.fit(x, AWKWARD).machine_, 2)
    return model, x


@pytest.mark.parametrize("table", ["Cells", AWKWARD[4] + "\n'"])
def test_any_text_serves_as_a_name_a_category_and_a_label(awkward, table):
    assert len(np.unique(assert_sql_exact(*awkward, table=table), axis=0)) > 20


@pytest.mark.parametrize("dialect", DIALECTS)
def test_kept_columns_have_their_own_names(awkward, dialect):
    model, x = awkward
    result = run_sql(to_sql(model, dialect=dialect, keep=AWKWARD), dialect, x)
    assert dict(list(result.items())[: len(AWKWARD)]) == x.to_dict("list")
    assert result["prediction_"] == model.predict(x).tolist()


def test_names_that_sql_cannot_tell_apart():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["a", "A", ""])
    model = TsetlinClassifier(epochs=1).fit(x, x.sum(axis=1) > 0)
    with pytest.raises(ConfigError, match=r"'a', 'A' are one to SQL.*columns=\{'A'"):
        to_sql(model)
    with pytest.raises(ConfigError, match="has no name"):
        to_sql(model, columns={"A": "b"})
    columns = {"A": "b", "": "c"}
    assert_sql_exact(model, x, stored=x.rename(columns=columns), columns=columns)
    # SQLite takes a quoted name that it cannot find for a string.
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        run_sql(to_sql(model, dialect="sqlite", columns=columns), "sqlite", x[["a"]])


def with_rules(n_features, clauses, weights, **fields):
    """A refitted kind of model, with those lists of literals."""
    output = {"type": "coalesced", "n_outputs": len(weights)}
    machine = tmkit.build({"bank": {"n_clauses": 2}, "output": output})
    machine.fit(np.zeros((len(weights), n_features), np.uint8), np.arange(len(weights)))
    model, starts = machine.clause_model(), np.cumsum([0, *map(len, clauses)])
    return replace(
        model,
        clauses=Clauses(starts, np.concatenate(clauses), n_features),
        weights=np.array(weights, np.int32),
        readout=replace(model.readout, clamp=False, log_odds=True, **fields),
    )


def test_thousands_of_rules_with_sums_past_32_bits():
    rng = np.random.default_rng(0)
    clauses = [np.sort(rng.choice(40, 3, replace=False)) for _ in range(2000)]
    weights = rng.integers(2**30, size=2000) * [[0], [1]]
    x = rng.integers(0, 2, (20, 20), np.uint8)
    assert assert_sql_exact(with_rules(20, clauses, weights), x, stored=named(x)).max() > 2**32


def test_a_long_rule_and_many_classes():
    x = np.tri(3, 1100, 1097, np.uint8)
    model = with_rules(1100, [np.arange(1100)], [[0], [1]])
    assert assert_sql_exact(model, x, stored=named(x), dialects=["sqlite"])[:, 1].tolist() == [
        0,
        0,
        1,
    ]
    weights, x = np.random.default_rng(0).integers(-9, 9, (130, 2)), np.tri(3, 2, -1, np.uint8)
    assert_sql_exact(with_rules(2, [[0], [1]], weights), x, stored=named(x))


def test_too_large_a_query_is_refused(monkeypatch):
    with pytest.raises(TooLargeError, match="2,001 bits"):
        to_sql(with_rules(2001, [np.arange(2001)], [[0], [1]]))
    with pytest.raises(TooLargeError, match="columns at once"):
        to_sql(with_rules(1, [[0]], np.ones((1001, 1))))
    monkeypatch.setattr(outcomes, "_MOST_CONDITIONS", 3)
    with pytest.raises(TooLargeError, match="4 conditions"):
        to_sql(with_rules(2, [[0, 1]], [[2], [1]]))


def test_text_is_refused_only_if_a_rule_reads_it():
    x = pd.DataFrame({"note": ["so good", "so bad"] * 20, "size": np.repeat([1.0, 2.0], 20)})
    model = TsetlinClassifier(epochs=1, max_rules=1, encoder=TableEncoder(kinds={"note": "text"}))
    assert_sql_exact(model.fit(x, x["size"]), x, stored=x[["size"]])
    with pytest.raises(ConfigError, match=r"'note' is text.*export to C"):
        to_sql(model.fit(x, x["note"]))
    bits = pd.DataFrame(model.encoder_.transform(x), columns=model.encoder_.get_feature_names_out())
    assert_sql_exact(model, x, stored=bits, encoder=False)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dialect": "oracle"}, "'duckdb' or 'sqlite'"),
        ({"table": ""}, "not empty"),
        ({"table": ()}, "table is a name"),
        ({"table": "a\0b"}, "ends at a NUL"),
        ({"table": "\ud800"}, "not valid Unicode"),
        ({"keep": 1}, "list of names"),
        ({"keep": [1]}, "is a string"),
        ({"columns": ["a"]}, "is a dict"),
        ({"columns": {"y": "a"}}, "names 'y'"),
        ({"columns": {"x0": None}}, "is a string"),
    ],
)
def test_refusals_write_nothing(options, reason, tmp_path):
    with pytest.raises(ConfigError, match=reason):
        to_sql(small_machine()[0], tmp_path / "model.sql", **options)
    assert not list(tmp_path.iterdir())


def test_a_convolution_is_refused():
    machine = tmkit.build({"input": {"type": "conv", "patch_size": 2}, "bank": {"n_clauses": 2}})
    machine.fit(np.zeros((2, 3, 3), np.uint8), [0, 1])
    with pytest.raises(ConfigError, match="C or ONNX"):
        to_sql(machine)


def test_the_command_line(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, run = np.random.default_rng(0), Run(capsys)
    x = pd.DataFrame({"age": rng.integers(18, 80, 100), "home": rng.choice(["öwn", "rent"], 100)})
    x.assign(y=np.where((x["age"] > 50) & (x["home"] == "rent"), "a", "b")).to_csv(
        "a.csv", index=False
    )
    run("train a.csv --target y --epochs 2 -o a.tmk")
    expected = run("predict a.tmk a.csv")

    for _ in range(2):  # an earlier export is replaced
        run("export a.tmk --to sql")
    assert Path("a.sql").read_text("utf-8") == to_sql("a.tmk")
    assert block(run_sql(to_sql("a.tmk"), "duckdb", x), "prediction") == [[e] for e in expected]
    run(
        "export a.tmk -o b.sql --dialect sqlite --schema main --table a.b "
        "--keep id --column age years"
    )
    with closing(sqlite3.connect(":memory:")) as db:
        x.rename(columns={"age": "years"}).to_sql("a.b", db, index_label="id")
        rows = db.execute(Path("b.sql").read_text("utf-8")).fetchall()
    assert [row[:2] for row in rows] == list(enumerate(expected))
    for line, reason in [
        ("", "Choose a format"),
        ("-o b.txt", "Choose a format"),
        ("--to c -o b.sql", "ends in .sql"),
        ("--to c --table a", "--table does not apply"),
        ("--to sql --dtype float32", "--dtype does not apply"),
        ("--to sql --prefix a", "--prefix does not apply"),
    ]:
        assert reason in refusal(f"export a.tmk {line}", capsys)
