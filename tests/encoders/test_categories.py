"""Columns of categories, and of missing values alone."""

import numpy as np
import pandas as pd
import pytest

from tests.support.encoded_tables import column, names, set_bits
from tmkit.encoders import (
    CategoryEncoder,
    ColumnError,
    EncodingWarning,
    MissingEncoder,
    TableEncoder,
)


def test_what_training_did_not_have_reads_as_the_commonest_category():
    new = [[9], [-1], [2], [0.5], [None]]
    with pytest.warns(EncodingWarning, match="reads as the commonest, 1") as caught:
        found = set_bits(CategoryEncoder().fit([[0], [1], [1], [2]]), new)
    assert found == [["x0 = 1"], ["x0 = 1"], ["x0 = 2"], ["x0 = 1"], ["x0 = 1"]]
    assert [(each.message.cell, each.message.row) for each in caught] == [(9, 0), (None, 4)]
    # Where rare values had no bit in training, the machine has learned what that means.
    rare = CategoryEncoder(min_count=2).fit([[0], [1], [1], [None]])
    assert set_bits(rare, new) == [[], [], [], [], ["x0 is missing"]]


def test_categories_are_sorted_and_stripped_and_na_can_be_a_name():
    values = column(["ZA", " NA", "NA ", "", None, "é", "e\u0301"])
    assert names(CategoryEncoder().fit(values)) == ["c = ZA", "c = é", "c is missing"]
    assert names(CategoryEncoder(missing=[]).fit(values))[0] == "c = NA"


def test_a_none_that_pandas_took_for_missing():
    encoder = CategoryEncoder().fit(column(["None", "Mild", "Mild"]))
    assert set_bits(encoder, column([np.nan])) == [["c = None"]]


@pytest.mark.parametrize(
    "forms",
    [
        [[3, 10, None], [3.0, 10.0, np.nan], ["3", "10", "NA"], [3, "10", ""]],
        [[True, False, None], ["TRUE", "false", "n/a"], pd.array([True, False, None])],
        [[0.1, 2.5, None], np.float32([0.1, 2.5, np.nan]), ["0.1", "2.5", None]],
        [[2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]],
        [["a", "1"], ["a", 1], [b"a", b"1"], pd.Categorical(["a", "1"], ["z", "a", "1"])],
    ],
)
def test_a_category_is_the_same_in_any_type(forms):
    first = CategoryEncoder().fit(column(forms[0]))
    expected = first.transform(column(forms[0]))
    assert len(np.unique(expected, axis=0)) == len(expected)
    for form in forms:
        assert names(CategoryEncoder().fit(column(form))) == names(first)
        np.testing.assert_array_equal(first.transform(column(form)), expected)


def test_codes_that_a_reader_turned_into_numbers():
    encoder = CategoryEncoder().fit(column(["007", "A1", "1.1", "1.10"]))
    assert set_bits(encoder, column([7])) == [["c = 007"]]


@pytest.mark.parametrize(
    ("training", "new", "same"),
    [
        (["male", "female"], "Male.", "male"),
        ([True, False], "yes", True),
        (["yes", "no"], False, "no"),
        ([1.5, 2], "1,5", 1.5),
        (["2020-01-02", "x"], pd.Timestamp("2020-01-02"), "2020-01-02"),
    ],
)
def test_a_category_in_another_spelling_or_type(training, new, same):
    assert set_bits(CategoryEncoder().fit(column(training)), column([new])) == [[f"c = {same}"]]


@pytest.mark.parametrize(
    ("kind", "training", "new", "reason"),
    [
        ("category", ["male", "female"], 1, "only words"),
        ("category", [1, 2], "two", "only numbers"),
        ("category", [True, False], "maybe", "true and false"),
        ("category", ["1.1", "1.10"], 1.1, "Pass strings"),
        ("category", [2**60, 2**60 + 1], 2.0**60, "lost its last digits"),
        ("text", ["a b", "a c"], 0.5, "had text"),
        ("number", pd.to_timedelta([1, 9], "D"), 86400, "not a duration"),
        ("number", [1, 2], pd.Timedelta(1, "D"), "not a number"),
        ("number", ["1%", "2%"], 0.5, "are in '%'"),
        ("time", ["1:00", "2:00"], 3600, "not a time"),
        ("date", ["2020-01-01", "2021-01-01"], 1_600_000_000_000, "not a date"),
    ],
)
def test_another_type_that_is_not_certain_is_refused(kind, training, new, reason):
    encoder = TableEncoder(kinds={"c": kind}).fit(column(training))
    for x in column([new]), [{"c": new}]:
        with pytest.raises(ColumnError, match=reason) as caught:
            encoder.transform(x)
        assert (caught.value.column, caught.value.row, caught.value.cell) == ("c", 0, new)


def test_rare_categories():
    values = column(list("dddccbba"))
    assert names(CategoryEncoder(min_count=2).fit(values)) == ["c = b", "c = c", "c = d"]
    assert CategoryEncoder(min_count=9).fit_transform(column(["a", None])).tolist() == [[0], [1]]
    with pytest.warns(EncodingWarning, match="4 categories"):
        assert names(CategoryEncoder(2).fit(values)) == ["c = b", "c = d"]


def test_missing_encoder():
    table = pd.DataFrame({"n": [1, None], "s": [" ", "x"], "d": [pd.NaT, pd.Timestamp(0)], "k": 1})
    assert MissingEncoder().fit_transform(table).tolist() == [[0, 1, 1, 0], [1, 0, 0, 0]]
