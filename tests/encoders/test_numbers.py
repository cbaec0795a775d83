"""Columns of numbers, and their thresholds."""

import datetime as dt
import decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tests.support.encoded_tables import column, names, set_bits
from tmkit.encoders import (
    Bit,
    EncodingWarning,
    ThermometerEncoder,
)


def thresholds(values, *arguments, **options):
    encoder = ThermometerEncoder(*arguments, **options).fit(column(values))
    return [bit.value for bit in encoder.bits_]


def test_pytsetlinmachines_rule():
    assert thresholds(range(11), 4, strategy="distinct") == [1, 3, 6, 8]
    assert thresholds(range(4), 10, strategy="distinct") == [1, 2, 3]
    encoder = ThermometerEncoder(4, strategy="distinct").fit(column(range(11)))
    assert set_bits(encoder, column([0, 3])) == [[], ["c >= 1", "c >= 3"]]


def test_pytsetlinmachines_rule_adds_its_step_in_floats():
    for m in range(26, 80):
        z, expected = 0.0, []
        for _ in range(25):
            expected.append(1 + int(z))
            z += m / 25
        assert thresholds(range(m + 1), 25, strategy="distinct") == expected
    assert thresholds(range(31), 25, strategy="distinct") != [1 + i * 30 // 25 for i in range(25)]


def test_uniform_thresholds():
    assert thresholds([0, 0.01, 1], 9, strategy="uniform") == [i / 10 for i in range(1, 10)]
    assert thresholds([-1.7e308, 1.7e308], 1, strategy="uniform") == [0]


def test_quantiles_are_round_and_share_the_rows_evenly():
    values = np.random.default_rng(0).lognormal(3, 1, 5000)
    cuts = thresholds(values, 9)
    np.testing.assert_allclose([(values <= t).mean() for t in cuts], np.r_[1:10] / 10, atol=0.016)
    assert all(t == round(t, 1) for t in cuts)


def test_few_values_are_all_told_apart_and_a_common_one_takes_one_bit():
    assert thresholds([1] * 500 + [2, 3, 4], 3) == [1, 2, 3]
    cuts = thresholds([0] * 9000 + list(range(1, 1001)), 10)
    assert (len(cuts), cuts[0]) == (10, 0)
    assert thresholds([5, 5, 5]) == []


@settings(max_examples=60)
@given(
    st.lists(
        st.floats(-1e300, 1e300)
        | st.sampled_from([np.nan, np.inf, -np.inf])
        | st.integers(-3, 3).map(float),
        min_size=1,
        max_size=30,
    ),
    st.integers(1, 8),
    st.sampled_from(["quantile", "uniform", "distinct"]),
)
def test_any_floats_give_distinct_useful_bits_in_any_row_order(values, n_bits, strategy):
    x = np.array(values)[:, None]
    encoder = ThermometerEncoder(n_bits, strategy=strategy).fit(x)
    assert encoder.bits_ == ThermometerEncoder(n_bits, strategy=strategy).fit(x[::-1]).bits_
    cuts = [bit.value for bit in encoder.bits_ if bit.kind != "missing"]
    n_gaps = max(0, len({v for v in values if not np.isnan(v)}) - 1)
    assert min(1, n_gaps) <= len(cuts) <= n_bits
    assert all(a < b for a, b in pairwise(cuts))
    bits = encoder.transform(x)[:, : len(cuts)]
    np.testing.assert_array_equal(bits, x >= cuts if strategy == "distinct" else x > cuts)
    assert bits.any(axis=0).all()
    assert not bits.all(axis=0).any()
    if strategy != "uniform" and n_gaps <= n_bits:
        assert len(np.unique(bits, axis=1).T) == n_gaps


def test_float32_and_float64_give_the_same_bits():
    wide = np.random.default_rng(0).normal(20, 1, (200, 5)).round(1)
    forms = wide, wide.astype(np.float32), wide.astype(np.float32).astype(np.float64)
    expected = ThermometerEncoder(60).fit_transform(wide)
    for fitted in forms:
        encoder = ThermometerEncoder(60).fit(fitted)
        for given_form in forms:
            np.testing.assert_array_equal(encoder.transform(given_form), expected)


@pytest.mark.parametrize("strategy", ["quantile", "uniform", "distinct"])
def test_one_nan_leaves_the_other_99_as_before_and_has_its_own_bit(strategy):
    clean = np.random.default_rng(0).normal(size=(99, 1))
    before = ThermometerEncoder(strategy=strategy).fit_transform(clean)
    encoder = ThermometerEncoder(strategy=strategy)
    bits = encoder.fit_transform(np.insert(clean, 40, np.nan, axis=0))
    np.testing.assert_array_equal(np.delete(bits, 40, axis=0), np.c_[before, np.zeros(99)])
    assert bits[40].tolist() == [0] * 16 + [1]
    assert encoder.bits_[-1] == Bit("x0", "missing")


def test_a_gap_that_training_did_not_have():
    gaps = pd.DataFrame({"c": [2, None, None]}, index=[7, 8, 9])
    assert names(encoder := ThermometerEncoder().fit(column([1, 2, 2]))) == ["c > 1"]
    with pytest.warns(EncodingWarning, match="'c' has a missing value in row 8") as caught:
        assert encoder.transform(gaps).tolist() == [[1]] * 3
    assert [warning.filename for warning in caught] == [__file__]
    always = ThermometerEncoder(always_missing_bit=True).fit(column([1, 2]))
    assert set_bits(always, gaps)[1] == ["c is missing"]


@pytest.mark.parametrize(
    "same",
    [
        column([1, 20, None, 300], "Int64"),
        column([1, 20, None, 300], "Float32"),
        column([1, 20, None, 300], "Sparse[float]"),
        column([1, 20, None, 300], "category"),
        column([1, 20.0, None, 300], object),
        column([1, 20.0, pd.NA, 300], object),
        column([" 1", "+2e1", "N/A", "300."]),
        column([np.int8(1), "20", " ", decimal.Decimal(300)]),
        column(["1,0", "20,00", "-", "300"]),
        np.ma.masked_equal([[1], [20], [-9], [300]], -9),
        np.array([[1], [20], [np.nan], [300]], ">f2"),
        np.array([["1"], ["20"], [""], ["300"]]),
        [[1], [20], [None], [300]],
        [{"c": 1}, {"c": 20}, {}, {"c": 300}],
        {"c": [1, 20, None, 300]},
    ],
)
def test_numbers_however_they_are_stored(same):
    expected = [[0, 0, 0], [1, 0, 0], [0, 0, 1], [1, 1, 0]]
    assert ThermometerEncoder().fit_transform(same).tolist() == expected
    fitted = ThermometerEncoder().fit(column([1, 20, None, 300]))
    assert fitted.transform(same).tolist() == expected


@pytest.mark.parametrize("word", ["ten", "1_000", "1,500", "$3", "0x10", dt.date(2020, 1, 1)])
def test_a_word_among_numbers_is_refused_at_prediction(word):
    with pytest.raises(tmkit.DataError, match=r"'c' has .* in row 1"):
        ThermometerEncoder().fit(column([1, 2])).transform(column([1, word]))
