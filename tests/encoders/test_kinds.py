"""How a table's encoder picks the kind of each column, and how that is overruled."""

import os
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.encoded_tables import TABLE, beside_another, overruled
from tmkit.encoders import (
    AmbiguousColumnError,
    CategoryEncoder,
    DateEncoder,
    EncodingWarning,
    ImageEncoder,
    TableEncoder,
    TextEncoder,
    ThermometerEncoder,
)

N = 120
SHUFFLED = np.random.default_rng(0).permutation(N)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("passenger", SHUFFLED * 5 // 4),
        ("CustomerID", SHUFFLED * 7919),
        ("customerid", (SHUFFLED * 7919).astype(str)),
        ("Unnamed: 0", np.arange(30)),
        ("customer_id", [None, *SHUFFLED * 7919]),
        ("c", 2**60 + SHUFFLED),
        ("c", [f"user{i}@example.invalid" for i in SHUFFLED]),
        ("c", [f"Surname{i}, Mr. Given Middle" for i in SHUFFLED]),
        ("c", [f"PC {i}" if i % 4 == 0 else str(1000 + i) for i in SHUFFLED]),
    ],
)
def test_identifiers_are_left_out_with_a_notice(name, values):
    table = beside_another(values, name)
    with pytest.warns(EncodingWarning, match=f"{name!r} is left out: it looks like an identifier"):
        encoder = TableEncoder().fit(table)
    assert (list(encoder.left_out_), list(encoder.kinds_)) == ([name], ["other"])
    assert encoder.transform(table[["other"]]).shape == (len(table), 1)
    assert name in TableEncoder(max_categories=N, kinds={name: "category"}).fit(table).kinds_


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("year", 1900 + SHUFFLED, "number"),
        ("Amount paid", SHUFFLED * 7919, "number"),
        ("id", SHUFFLED / 7, "number"),
        ("store_id", SHUFFLED % 9, "number"),
        ("c", [*map(str, SHUFFLED % 40), "NA", "?"], "number"),
        ("c", pd.Categorical(SHUFFLED % 3), "category"),
        ("c", [f"{i % 20}{'AF'[i % 2]}" for i in SHUFFLED], "category"),
        ("c", ["agree to some extent", "do not agree at all"] * 30, "category"),
        ("c", ["May", "June", "now"], "category"),
        ("c", ["1:10", "1:20", "1:50"], "category"),
        ("c", [f"20{n:02}-{n + 1:02}" for n in range(20)] * 2, "category"),
        ("c", 2**60 + SHUFFLED % 8, "category"),
        ("c", 2**60 + SHUFFLED * 10**9, "number"),
        ("c", [0, np.inf], "number"),
        ("c", ["0", "$1.50", "$(2.00)", "$ -"], "number"),
        ("c", ["1 day", "2 days"], "number"),
        ("c", ["3G", "4G", "5G"], "category"),
        ("c", ["5-speed", "6-speed"], "category"),
        ("c", ["1Story", "2Story"] * 40 + ["1.5Fin", "SLvl"] * 9 + ["2.5Unf"], "category"),
        ("c", ["1Story", "2Story"] * 90 + ["1.5Fin", "2.5Unf", "SLvl"], "category"),
        ("c", ["1Story", "2Story"], "category"),
        ("c", ["2XL", "3XL"], "category"),
        ("c", ["10-19", "20-29"], "category"),
        ("c", [f"192.168.100.{n}" for n in range(95, 125)] * 3, "category"),
        ("c", [f"+34 612 345 {n}" for n in range(100, 130)] * 3, "category"),
        ("c", ["1st", "2nd", "3rd"], "category"),
        ("c", ["9 AM", "11 AM", "2 PM"], "time"),
        ("c", ["08:30", "09:00"], "time"),
        ("c", ["137:30:05", "2:00:00"], "number"),
        ("c", ["2020-01", "2020-02"], "date"),
        ("c", ["31.12.2020", "1.2.2021", ""], "date"),
    ],
)
def test_columns_that_need_no_notice(name, values, kind):
    assert TableEncoder().fit(beside_another(values, name)).kinds_[name] == kind


@pytest.mark.parametrize(
    "form",
    [
        "{}-Mar",
        "{}. März 2021",
        "Q1 19{}",
        "{}.13.2021",
        "{}JAN2020",
        "Jan {} 10:00:00 2020",
        "2.1.{}",
    ],
)
def test_dates_that_cannot_be_read_are_never_silently_categories(form):
    with pytest.warns(EncodingWarning, match="in row 0, which looks like a date"):
        TableEncoder().fit(beside_another([form.format(day) for day in range(13, 29)] * 3))


def test_a_date_format_makes_dates_of_the_numbers_that_it_writes():
    table = pd.DataFrame({"day": [20210503, 20221231], "n": [202011, 20201301]})
    assert TableEncoder(date_format="%Y%m%d").fit(table).kinds_ == {"day": "date", "n": "number"}


def test_a_date_that_lost_its_first_zero_as_a_number():
    encoder = TableEncoder(date_format="%d%m%Y")
    expected = TableEncoder().fit(beside_another(["2020-01-01", "2021-03-25"])).bits_
    assert encoder.fit(beside_another([1012020, 25032021])).bits_ == expected


@pytest.mark.parametrize(
    "values",
    [["1", "1-", "2", "2-"], ["< 1 year", *(f"{n} years" for n in range(1, 10)), "10+ years"]],
)
def test_grades_and_the_answers_on_a_form_are_categories(values):
    with pytest.warns(EncodingWarning, match="It is read as categories"):
        encoder = TableEncoder().fit(pd.DataFrame({"c": values * 5}))
    assert [bit.value for bit in encoder.bits_] == sorted(values)


def test_addresses_and_dropped_columns_do_not_show_the_decimal_mark():
    table = pd.DataFrame({"kg": ["1.250", "2.250"], "ip": "192.168.100.101", "floors": "1,2"})
    (bit,) = TableEncoder(kinds={"floors": "drop"}).fit(table).bits_
    assert str(bit) == "kg > 2"


def test_true_beside_one_reads_as_it_does_alone():
    encoder = CategoryEncoder().fit([["1"], ["True"], ["x"]])
    assert encoder.transform([[1], [True]]).tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_missing_number_that_float32_cannot_hold():
    x = np.float32([[-999.9], [1], [2]])
    assert TableEncoder(missing=["-999.9"]).fit_transform(x).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_thresholds_by_the_target_find_a_rare_extreme():
    x = np.arange(1000.0)[:, None]
    y = x[:, 0] > 989
    cuts = {
        strategy: [bit.value for bit in TableEncoder(8, strategy=strategy).fit(x, y).bits_]
        for strategy in ("quantile", "target")
    }
    assert max(cuts["quantile"]) < 950
    assert (max(cuts["target"]), len(cuts["target"])) == (989, 8)
    assert TableEncoder(8, strategy="target").fit(x).bits_ == TableEncoder(8).fit(x).bits_


def test_only_a_table_of_text_alone_gets_max_words():
    texts = [" ".join(f"w{word}" for word in range(n, n + 40)) for n in range(0, 1200, 20)]
    table, encoder = beside_another(texts), TableEncoder(max_words=1500)
    bits = encoder.fit_transform(table[["c"]])
    assert (bits.format, bits.shape) == ("csr", (60, 1500))
    assert not (bits != TextEncoder(1500).fit_transform(texts)).nnz
    assert encoder.fit_transform(table).shape == (60, 1000 + 1)
    assert TableEncoder(max_words=7).fit_transform(table).shape == (60, 7 + 1)
    unrepeated = pd.DataFrame({"c": ["just these few words", "and none of those"]})
    assert encoder.fit_transform(unrepeated).shape == (2, 14)


def test_long_integers_that_must_be_numbers_draw_a_notice():
    with pytest.warns(EncodingWarning, match=f"has {2**60} in row 0, but numbers are compared"):
        ThermometerEncoder().fit([[2**60], [2**60 + 1]])


@pytest.mark.parametrize("dtype", [bool, "u1", "f4"])
def test_many_columns_of_bits_are_fitted_as_each_is_alone(dtype):
    x = (np.random.default_rng(0).random((6, 40)) < np.linspace(-0.2, 1.2, 40)).astype(dtype)
    encoder, alone = TableEncoder().fit(x), TableEncoder(kinds={"x0": "drop"}).fit(x)
    assert encoder.to_dict()["state"]["coders"] == alone.to_dict()["state"]["coders"]
    np.testing.assert_array_equal(encoder.transform(x), x[:, x.min(axis=0) != x.max(axis=0)])


@pytest.mark.parametrize("missing", [None, "NA", "?"])
def test_a_sparse_identifier_is_left_out_however_its_missing_values_are_written(missing):
    cabins = [f"C{row}" if row % 4 == 0 else missing for row in range(200)]
    with pytest.warns(EncodingWarning, match="50 distinct values in 50 rows"):
        assert list(TableEncoder().fit(beside_another(cabins)).left_out_) == ["c"]


@pytest.mark.parametrize("case", [str.upper, str.title, str.lower])
def test_short_phrases_whose_words_recur_are_text_in_any_letter_case(case):
    how, what = ["card payment", "direct debit", "cash back"], ["fuel", "food", "rent", "books"]
    texts = [case(f"{a} {b} branch{n}") for a in how for b in what for n in range(10)]
    table = pd.DataFrame({"entry": texts, "amount": np.arange(120) % 7 / 2})
    assert TableEncoder().fit(table).kinds_["entry"] == "text"


def test_a_lone_identifier_is_kept_and_an_array_has_none():
    with pytest.warns(EncodingWarning, match="kept as there is no other"):
        assert TableEncoder().fit(pd.DataFrame({"x": SHUFFLED, "k": 1})).kinds_ == {"x": "number"}
    assert not TableEncoder().fit(beside_another(SHUFFLED).to_numpy()).left_out_


def test_constant_columns_give_no_bits_and_are_not_needed():
    table = beside_another([1, 1]).assign(word="a", flag=False, empty=None)
    encoder = TableEncoder().fit(table)
    assert list(encoder.left_out_) == ["c", "word", "flag", "empty"]
    assert encoder.transform(table[["other"]]).tolist() == [[0], [1]]
    gaps = TableEncoder().fit(table.assign(empty=np.nan))
    assert gaps.transform(table.assign(empty="call back", c=[{}, []])).tolist() == [[0], [1]]
    assert TableEncoder().fit_transform([[1, "a"]]).shape == (1, 0)


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ([*SHUFFLED / 2, "unknown"], "unknown"),
        ([*SHUFFLED % 3, "three"], "three"),
        ([1.5, 2.5, "oops"], "oops"),
        (["unknown"] * 200 + list(range(20)), "unknown"),
        ([f"{i},5" for i in range(N)] + ["1.5"], "1.5"),
        ([f"${i},200.50" for i in range(1, 30)] * 4 + ["€5"], "€5"),
        ([f"{i} {'kg' if i % 3 else 'lb'}" for i in range(30)] * 4, "0 lb"),
        (["2020-01-01", "2020-01-02", "soon"], "soon"),
    ],
)
def test_a_stray_word_is_an_error_that_names_it(values, word):
    table = beside_another(values)
    with pytest.raises(AmbiguousColumnError, match=rf"'{word}' in row \d+.*kinds=") as caught:
        TableEncoder().fit(table)
    error = pickle.loads(pickle.dumps(caught.value))  # as from a joblib worker
    assert (error.column, error.setting, str(error)) == ("c", "kinds", str(caught.value))
    assert TableEncoder(max_categories=200, kinds={"c": "category"}).fit(table).kinds_["c"]


def test_numbers_and_words_are_never_silently_categories():
    random = np.random.default_rng(0)
    for _ in range(60):
        numbers = random.integers(0, random.choice([2, 5, 30, 1000]), random.integers(30, 90))
        words = random.integers(0, random.choice([1, 3, 20]), random.integers(1, 30))
        with pytest.raises((AmbiguousColumnError, EncodingWarning), match="'c'"):
            TableEncoder().fit(beside_another([*numbers, *(f"w{word}" for word in words)]))


def test_a_few_values_with_a_common_word_are_categories():
    with pytest.warns(
        EncodingWarning, match="'5more' in row 2, among numbers. It is read as categories"
    ):
        assert TableEncoder().fit(beside_another([2, 4, "5more"] * 9)).kinds_["c"] == "category"


def test_on_request_words_count_as_missing_but_never_dressed_numbers():
    encoder = TableEncoder(kinds={"x0": "number"})
    with pytest.warns(EncodingWarning, match="count as missing: 'oops'"):
        assert encoder.fit_transform([[1], [2], ["oops"]]).tolist() == [[0, 0], [1, 0], [0, 1]]
    with pytest.raises(tmkit.DataError, match="decimal point"):
        encoder.transform([["1,500"]])


def test_kinds_overrule_the_guess():
    encoder = overruled().fit(TABLE)
    assert pd.Series([bit.column for bit in encoder.bits_]).value_counts().to_dict() == {
        **dict.fromkeys(["Age", "Booked", "Review"], 3),
        **dict.fromkeys(["Ticket price", "Port"], 1),
    }
    assert list(encoder.left_out_) == ["Member"]


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (TableEncoder(0), "0 for n_bits"),
        (TableEncoder(10**9), "4096"),
        (TableEncoder(strategy="quantiles"), "'quantile'"),
        (TableEncoder(kinds={"Age": "numeric"}), "one of number, category"),
        (TableEncoder(kinds={"Age": ImageEncoder()}), "one of number, category"),
        (TableEncoder(kinds={"Agee": "drop"}), "lacks the column 'Agee'"),
        (DateEncoder(parts=("year",)), "'month'"),
        (DateEncoder(date_format="%Q"), "not a date format"),
        (TextEncoder(ngram_range=(2, 1)), "shortest"),
        (ImageEncoder(block_size=4), "odd"),
        (ImageEncoder("adaptive", threshold=3), "Only the method 'fixed'"),
    ],
)
def test_bad_parameters(encoder, message):
    with pytest.raises(tmkit.ConfigError, match=message):
        encoder.fit(TABLE)


def test_titanic():
    path = Path(os.environ.get("TMKIT_DATA", ""), "titanic.csv")
    if not path.exists():
        pytest.skip("needs titanic.csv in TMKIT_DATA")
    table = pd.read_csv(path)
    for part in table, table.sample(frac=0.6, random_state=0).rename(columns=str.lower):
        with warnings.catch_warnings(record=True, action="always") as caught:
            left_out = TableEncoder().fit(part).left_out_
        assert [name.lower() for name in left_out] == ["passengerid", "name", "ticket", "cabin"]
        assert len(caught) == 4
