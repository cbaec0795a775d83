"""Each kind of column gives the bits that its names state."""

import datetime as dt
import decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tmkit.encoders import (
    AmbiguousColumnError,
    Bit,
    CategoryEncoder,
    ColumnError,
    DateEncoder,
    EncodingWarning,
    MissingEncoder,
    TableEncoder,
    TextEncoder,
    ThermometerEncoder,
    from_dict,
)


def column(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def thresholds(values, *arguments, **options):
    encoder = ThermometerEncoder(*arguments, **options).fit(column(values))
    return [bit.value for bit in encoder.bits_]


def names(encoder):
    return encoder.get_feature_names_out().tolist()


def set_bits(encoder, x):
    rows = encoder.transform(x)
    rows = rows.toarray() if scipy.sparse.issparse(rows) else rows
    return [encoder.get_feature_names_out()[row == 1].tolist() for row in rows]


# Numbers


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
    with pytest.warns(EncodingWarning, match="'c' has a missing value in row 8") as caught:
        assert set_bits(ThermometerEncoder().fit(column([1, 2, 2])), gaps) == [["c > 1"]] * 3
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


# Categories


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


# Dates

DAYS = pd.Series(pd.to_datetime(["2021-05-03", "2021-05-30", None, "2022-12-01"]))


def test_date_bits():
    encoder = DateEncoder().fit(column(DAYS))
    assert set_bits(encoder, column(DAYS[[0, 2]])) == [
        ["day(c) > 1", "weekday(c) = Monday"],
        ["c is missing"],
    ]
    assert Bit("c", "above", 10, "month") in encoder.bits_
    assert not any(bit.part == "hour" for bit in encoder.bits_)
    assert DateEncoder(parts=()).fit_transform(DAYS).tolist() == [
        [0, 0, 0],
        [1, 0, 0],
        [0, 0, 1],
        [1, 1, 0],
    ]


def test_times_within_a_day_are_told_apart():
    times = pd.Series(pd.date_range("1969-12-31 23:59:58", periods=5, freq="s"))
    assert DateEncoder(parts=()).fit_transform(times).sum(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
        *("%m/%d/%y", "%d-%b-%y", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y %H:%M", "%Y%m%d"),
        *("%m/%d/%Y %I:%M %p", "%d %B %Y %I:%M:%S %p"),
        *("%d.%m.%y", "%A, %B %d, %Y", "%a %d %b %y", "%d. %B %Y", "%Y年%m月%d日", "%b. %d, %Y"),
    ],
)
def test_dates_however_they_are_written(layout):
    written, expected = DAYS.dt.strftime(layout).fillna("n/a"), DateEncoder().fit_transform(DAYS)
    encoder = DateEncoder().fit(written)
    for same in written, DAYS, DAYS.dt.date, DAYS.dt.to_period("D"), DAYS.dt.strftime("%F"):
        np.testing.assert_array_equal(encoder.transform(same), expected)


@pytest.mark.parametrize("dates", [["01/02/2020", "03/04/2020"], ["01/01/2020", "01/01/2021"]])
def test_day_or_month_first_is_never_guessed(dates):
    with pytest.raises(
        AmbiguousColumnError, match="date_format='%d/%m/%Y' or date_format='%m/%d/%Y'"
    ):
        DateEncoder().fit(dates)


def test_the_format_of_training_holds_at_prediction():
    encoder = DateEncoder(date_format="%d/%m/%Y").fit(["01/02/2020", "03/04/2020"])
    assert "weekday(x0) = Saturday" in set_bits(encoder, ["01/02/2020"])[0]
    for wrong in "02/13/2020", "now", "soon", 2020:
        with pytest.raises(tmkit.DataError, match=f"{wrong!r} in row 1"):
            encoder.transform(["01/02/2020", wrong])
    with pytest.raises(tmkit.DataError, match="'1234' in row 1"):
        DateEncoder().fit(["2020-01-01", "1234"])


def test_one_date_format_serves_columns_that_are_written_otherwise():
    days = pd.Series(pd.to_datetime(["2020-02-01", "2020-04-03", "2021-05-06"]))
    layouts = "%d/%m/%Y", "%d.%m.%Y %H:%M", "%B %d, %Y", "%Y/%m/%d"
    table = pd.DataFrame({layout: days.dt.strftime(layout) for layout in layouts})
    expected = np.tile(DateEncoder().fit_transform(days), len(layouts))
    np.testing.assert_array_equal(
        DateEncoder(date_format=layouts[0]).fit_transform(table), expected
    )


@pytest.mark.parametrize("layout", ["%Y-%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y"])
def test_months_without_a_day(layout):
    months = pd.Series(pd.date_range("2019-01", periods=30, freq="MS"))
    written = column(months.dt.strftime(layout))
    encoder = TableEncoder().fit(written)
    assert {bit.part for bit in encoder.bits_} == {None, "month"}
    assert {bit.value[-3:] for bit in encoder.bits_ if not bit.part} == {"-01"}
    np.testing.assert_array_equal(encoder.transform(written), DateEncoder().fit_transform(months))


@pytest.mark.parametrize("step", ["17min", "7s"])
def test_clock_times(step):
    times = pd.Series(pd.date_range("2020-01-01 00:10", periods=80, freq=step))
    written = times.dt.strftime("%H:%M:%S")
    encoder = from_dict(TableEncoder().fit(column([*written, "n/a"])).to_dict())
    *cuts, gap = encoder.bits_
    assert len(cuts) == 16
    assert [bit.value for bit in cuts] == sorted(bit.value for bit in cuts)
    expected = [times.dt.time >= dt.time.fromisoformat(bit.value) for bit in cuts]
    for same in written, times.dt.time, times.dt.strftime("%I:%M:%S %p"):
        np.testing.assert_array_equal(encoder.transform(column(same)).T[:-1], expected)
    assert set_bits(encoder, column([None])) == [[str(gap)]]
    for wrong in "13:00 PM", "9:60", 930, "2020-01-01 10:00":
        with pytest.raises(tmkit.DataError, match=f"{wrong!r} in row 1"):
            encoder.transform(column(["9:30", wrong]))
    with pytest.raises(AmbiguousColumnError, match=r"'late' in row 80.*if they are not times"):
        TableEncoder().fit(column([*written, "late"]))


@pytest.mark.parametrize(("first", "last"), [(1950, 1994), (1931, 2004), (2021, 2055)])
def test_years_of_two_digits_stay_in_order(first, last):
    days = pd.Series([pd.Timestamp(year, 3, 25) for year in range(first, last + 1)])
    with pytest.warns(EncodingWarning, match=f"read as {first} to {last}"):
        encoder = DateEncoder().fit(days.dt.strftime("%m/%d/%y"))
    expected = DateEncoder().fit_transform(days)
    for rows in slice(None), slice(1), slice(-1, None):
        found = encoder.transform(days[rows].dt.strftime("%m/%d/%y"))
        np.testing.assert_array_equal(found, expected[rows])


def test_dates_are_read_one_by_one_unless_told_how():
    encoder = DateEncoder().fit(DAYS)
    assert set_bits(encoder, ["30/05/2021", "05/30/2021"]) == set_bits(encoder, DAYS[[1, 1]])
    with pytest.raises(AmbiguousColumnError, match="read_as with date_format"):
        encoder.transform(["30/05/2021", "03/05/2021"])
    encoder.read_as(date_format="%d/%m/%Y")
    assert set_bits(encoder, ["03/05/2021"]) == set_bits(encoder, DAYS[:1])


@pytest.mark.parametrize(
    "values",
    [
        [5.0, 1.0, 900.0],
        pd.to_datetime(["2020-06-02", "2001-01-01", "2022-12-30"]),
        ["12:00", "01:00", "23:00"],
    ],
)
def test_a_first_missing_value_reads_as_the_median(values):
    encoder = TableEncoder().fit(column(values))
    with pytest.warns(EncodingWarning, match="reads as the median"):
        assert set_bits(encoder, column([None])) == set_bits(encoder, column(values[:1])) != [[]]


def test_afternoons():
    encoder = DateEncoder(parts=("hour",)).fit(["1/2/2020 3:04 PM", "1/20/2020 9:00 AM"])
    assert set_bits(encoder, ["1/2/2020 2:00 AM", "1/2/2020 2:00 PM"]) == [[], ["hour(x0) > 10"]]


def test_time_zones():
    utc = pd.Series(pd.date_range("2020-03-28", periods=9, freq="7h", tz="UTC"))
    encoder, local = DateEncoder().fit(utc), utc.dt.tz_convert(dt.timezone(dt.timedelta(hours=9)))
    for same in local, local.astype(str), local.astype(object):
        np.testing.assert_array_equal(encoder.transform(same), encoder.transform(utc))
    with pytest.raises(tmkit.DataError, match="has no time zone, but"):
        encoder.transform(utc.dt.tz_localize(None))
    with pytest.raises(tmkit.DataError, match="has a time zone, but"):
        DateEncoder().fit(["2020-01-01 10:00Z", "2020-01-01 10:00"])


# Text


def test_text_bits():
    encoder = TextEncoder().fit(["Not good", "I don\u2019t", None])
    bits = encoder.transform(["NOT, good " * 256, "i don't know", " ", "other"])
    assert (bits.format, bits.dtype, bits.sum(axis=1).T.tolist()) == ("csr", "u1", [[3, 3, 1, 0]])
    assert set_bits(encoder, ["don't", None]) == [['x0 contains "don\'t"'], ["x0 is missing"]]
    assert encoder.transform([]).shape == (0, 7)


def vocabulary(texts, y=None, **options):
    return [bit.value for bit in TextEncoder(**options).fit(texts, y).bits_]


@pytest.mark.parametrize(
    "options",
    [
        {"max_features": 30, "ngram_range": (1, 3)},
        {"max_features": None, "ngram_range": (2, 4), "min_count": 2, "lowercase": False},
        {"max_features": 20, "select": "chi2"},
        {"ngram_range": (9, 9)},
    ],
)
def test_many_texts_at_once_give_the_bits_of_one_at_a_time(options, monkeypatch):
    rng, words = np.random.default_rng(0), ["a", "B", "b", "don't", "é,", "7", "!"]
    texts = [" ".join(rng.choice(words, rng.integers(0, 8))) for _ in range(120)]
    texts, new = [*texts[:80], None, 7, "NA", *texts[:9]], [*texts[80:], "a new b", None]

    def encoded():
        encoder = TextEncoder(**options).fit(texts, np.arange(len(texts)) % 2)
        return encoder.to_dict(), encoder.transform(new)

    state, bits = encoded()
    monkeypatch.setattr("tmkit.encoders._text._FEWEST_IN_BULK", -np.inf)
    monkeypatch.setattr("tmkit.encoders._text.TextCoder.grams", None)
    in_bulk, found = encoded()
    assert in_bulk == state
    for part in "data", "indices", "indptr":
        np.testing.assert_array_equal(getattr(found, part), getattr(bits, part), strict=True)


def test_choosing_the_vocabulary():
    texts, words = (
        ["the good film", "the bad film", "the good", "the bad a"],
        {"ngram_range": (1, 1)},
    )
    assert vocabulary(texts, max_features=2, **words) == ["bad", "the"]
    assert vocabulary(texts, min_count=3) == ["the"]
    assert vocabulary(texts, list("ynyn"), max_features=2, select="chi2", **words) == [
        "bad",
        "good",
    ]
    assert vocabulary(["Abc"], analyzer="char", ngram_range=(2, 2), lowercase=False) == ["Ab", "bc"]
    within_words = vocabulary(["No!\ta"], analyzer="char_wb", ngram_range=(3, 4))
    assert within_words == [" a ", " no", " no!", "no!", "no! ", "o! "]
    labelled = vocabulary(
        ["a", "a b", "c", "c"], ["y", "n", None, None], max_features=1, select="chi2", **words
    )
    assert labelled == ["b"]
    assert vocabulary(["हिन्दी भाषा"], **words) == ["भाषा", "हिन्दी"]
    assert vocabulary(["!", "!?"]) == []
    with pytest.raises(tmkit.DataError, match="needs the labels"):
        vocabulary(texts, select="chi2")
    with pytest.raises(tmkit.DataError, match="not a str"):
        vocabulary("one text")


def test_each_text_column_has_its_own_words():
    table = pd.DataFrame({"title": ["a", "b"], "body": ["b", "c"]})
    assert set_bits(TextEncoder().fit(table), table[["body", "title"]])[0] == [
        'title contains "a"',
        'body contains "b"',
    ]
