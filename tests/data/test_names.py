"""Columns count by position, so their names guard the order; and names given for rules."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tmkit
from tests.support.machines import xor_data
from tmkit.sklearn import TsetlinClassifier

X, Y = xor_data(40, n_features=6)
LETTERS = list("abcdef")


@pytest.mark.parametrize("columns", [LETTERS, [*"abcde", 7], range(6), range(1, 7)], ids=str)
@pytest.mark.parametrize("layer", ["flat", {"type": "conv", "patch_size": [2]}], ids=str)
def test_reordered_columns_are_refused(layer, columns):
    table = pd.DataFrame(X, columns=columns)
    machine = tmkit.build({"input": layer})
    machine.fit(table, Y)
    machine = pickle.loads(pickle.dumps(machine))
    np.testing.assert_array_equal(machine.votes(table), machine.votes(X))
    np.testing.assert_array_equal(machine.votes(pd.DataFrame(X)), machine.votes(X))
    with pytest.raises(tmkit.DataError, match="Column 0 of x"):
        machine.predict(table.iloc[:, ::-1])


def test_renaming_features_for_rules_keeps_the_check():
    table, machine = pd.DataFrame(X, columns=LETTERS), tmkit.build({})
    machine.fit(table, Y)
    machine.feature_names = list("UVWXYZ")
    with pytest.raises(tmkit.DataError, match="learned 'a'"):
        machine.predict(table[LETTERS[::-1]])


def test_label_columns_name_the_outputs_and_keep_their_order():
    labels = pd.DataFrame({"p": X[:, 0], "q": X[:, 1]})
    machine = tmkit.build({"output": {"type": "coalesced", "multi_label": True}})
    machine.fit(X, labels)
    assert machine.class_names == ["p", "q"]
    with pytest.raises(tmkit.DataError, match="Column 0 of y is 'q'"):
        machine.fit(X, labels[["q", "p"]])
    with pytest.raises(tmkit.DataError, match="validation data: Column 0 of y"):
        machine.fit(X, labels, validation=(X, labels[["q", "p"]]))


@pytest.mark.parametrize("names", [{"dog": 1, "cat": 0}, {"dog", "cat"}, "ab", ["one"], 2])
def test_names_must_be_a_list_of_the_right_length(names):
    machine = tmkit.build({})
    machine.fit(X, Y)
    with pytest.raises(tmkit.DataError, match="list of 2 names"):
        machine.class_names = names
    with pytest.raises(tmkit.DataError, match="list of 2 names"):
        machine.rules(class_names=names)
    assert machine.class_names is None


@pytest.mark.parametrize("columns", ["FEDCBA", "uvwxyz", ["a ", *"cbdef"]], ids=str)
def test_other_names_are_never_read_by_position(columns):
    machine = tmkit.build({})
    machine.fit(pd.DataFrame(X, columns=LETTERS), Y)
    with pytest.raises(tmkit.DataError, match="but the machine learned"):
        machine.predict(pd.DataFrame(X, columns=list(columns)))


def test_case_and_spaces_count_only_where_they_tell_columns_apart():
    machine = tmkit.build({})
    machine.fit(pd.DataFrame(X, columns=LETTERS), Y)
    recased = pd.DataFrame(X, columns=[" A", *"BCDEF"])
    np.testing.assert_array_equal(machine.votes(recased), machine.votes(X))
    machine = tmkit.build({})
    machine.fit(pd.DataFrame(X, columns=list("aAbcde")), Y)
    with pytest.raises(tmkit.DataError, match="Column 0 of x is 'A'"):
        machine.predict(pd.DataFrame(X, columns=list("Aabcde")))


def test_names_that_come_with_a_later_fit_are_kept():
    machine, table = tmkit.build({}), pd.DataFrame(X, columns=LETTERS)
    machine.fit(X, Y)
    machine.fit(table, Y)
    with pytest.raises(tmkit.DataError, match="learned 'a'"):
        machine.predict(table[LETTERS[::-1]])


@pytest.mark.parametrize("columns", [["p", "q"], [10, 20]], ids=str)
def test_an_estimators_label_columns_go_by_name(columns):
    labels = pd.DataFrame(X[:, :2], columns=columns)
    model = TsetlinClassifier(n_clauses=20, epochs=2).fit(X, labels)
    with pytest.raises(tmkit.DataError, match="y has the columns"):
        model.score(X, labels[columns[::-1]])
    assert model.rules(X, labels[columns[::-1]]) == model.rules(X, labels)
    with pytest.raises(tmkit.DataError, match="y has the columns"):
        model.rules(X, labels.set_axis(["u", "v"], axis=1))


def test_arrow_tables_go_by_name_too():
    x, y = (pa.table(dict(zip(LETTERS, part.T, strict=False))) for part in (X, X[:, :2]))
    machine = tmkit.build({"output": {"type": "coalesced", "multi_label": True}})
    machine.fit(x, y)
    assert (machine.feature_names, machine.class_names) == (LETTERS, ["a", "b"])
    for data in (x.select(LETTERS[::-1]), y), (x, y.select(["b", "a"])):
        with pytest.raises(tmkit.DataError, match="order"):
            machine.fit(*data)
