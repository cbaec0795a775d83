"""Whole tables: picking kinds, matching columns, packing, saving and scikit-learn's contract."""

import copy
import json
import os
import pickle
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.exceptions
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.utils import estimator_checks

import tmkit
from tests.support.machines import assert_same_state
from tests.support.paths import MODEL_FILES
from tmkit.encoders import (
    AmbiguousColumnError,
    CategoryEncoder,
    DateEncoder,
    EncodingWarning,
    ImageEncoder,
    MissingEncoder,
    TableEncoder,
    TextEncoder,
    ThermometerEncoder,
    _state,
    from_dict,
)

KEPT = MODEL_FILES / "encoders_1.json"


def make_table(n=120):
    random = np.random.default_rng(0)
    words = np.array(["the", "room", "was", "clean", "loud", "small", "and", "we", "liked", "it"])
    table = pd.DataFrame(
        {
            "Age": random.integers(1, 80, n).astype(float),
            "Ticket price": random.lognormal(3, 1, n).round(2),
            "Port": random.choice(["Cork", "Hull", "Åbo"], n),
            "Member": random.random(n) < 0.3,
            "Booked": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 9000, n), "h"),
            "Review": [" ".join(random.choice(words, 5)) for _ in range(n)],
        }
    )
    for offset, name in enumerate(["Age", "Port", "Booked", "Review"]):
        table.loc[offset::17, name] = None
    return table


TABLE = make_table()
ENCODER = TableEncoder().fit(TABLE)
BITS = ENCODER.transform(TABLE)


def holds(bit, table):
    """A bit's condition, worked out by pandas."""
    values = table[bit.column]
    if bit.part:
        values = values.dt.day_name() if bit.part == "weekday" else getattr(values.dt, bit.part)
    return {
        "missing": lambda: values.isna(),
        "above": lambda: values > bit.value,
        "at_least": lambda: values >= bit.value,
        "equals": lambda: values == bit.value,
        "contains": lambda: (" " + values + " ").str.contains(f" {bit.value} ", na=False),
    }[bit.kind]()


def test_every_bit_is_what_its_record_says():
    kinds = ["number", "number", "category", "category", "date", "text"]
    assert ENCODER.kinds_ == dict(zip(TABLE, kinds, strict=True))
    assert {bit.part for bit in ENCODER.bits_} == {None, "month", "day", "weekday", "hour"}
    np.testing.assert_array_equal(BITS.T, [holds(bit, TABLE) for bit in ENCODER.bits_])
    assert len(set(ENCODER.get_feature_names_out())) == BITS.shape[1]


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(object),
        lambda table: table.astype("string"),
        lambda table: table.map(lambda cell: "" if pd.isna(cell) else f" {cell} "),
        lambda table: table.to_numpy(),
        lambda table: table.to_numpy().tolist(),
        lambda table: table.to_dict("records"),
        lambda table: table.set_axis([7] * len(table)),
    ],
)
def test_the_same_table_in_another_form(change):
    changed = change(TABLE)
    before = copy.deepcopy(changed)
    np.testing.assert_array_equal(TableEncoder().fit_transform(changed), BITS)
    np.testing.assert_array_equal(ENCODER.transform(changed), BITS)
    assert pd.DataFrame(changed).equals(pd.DataFrame(before))


def test_a_coder_knows_which_bits_a_missing_value_sets():
    with pytest.warns(EncodingWarning, match="Training had no missing value"):
        (row,) = ENCODER.transform([dict.fromkeys(TABLE)])
    known = frozenset().union(*(coder.bits_if_missing for coder in ENCODER._state.coders))
    assert [bit in known for bit in ENCODER.bits_] == row.tolist()


def test_the_order_of_rows_does_not_matter():
    assert TableEncoder().fit(TABLE[::-1]).to_dict() == ENCODER.to_dict()


def test_tiles_and_single_rows_give_the_same_bits(monkeypatch):
    assert ENCODER.transform(TABLE[:0]).shape == ENCODER.transform([]).shape == (0, BITS.shape[1])
    for row in range(5):  # in the first four, a column holds nothing but a gap
        alone = pd.DataFrame([{k: v if pd.notna(v) else np.nan for k, v in TABLE.loc[row].items()}])
        np.testing.assert_array_equal(ENCODER.transform(alone)[0], BITS[row])
    monkeypatch.setattr(_state, "_ROWS_AT_A_TIME", 53)
    np.testing.assert_array_equal(ENCODER.transform(TABLE), BITS)
    wide = np.random.default_rng(0).integers(0, 2 + np.arange(90) % 13, (130, 90))
    wide[:, 40] = np.arange(130) * 3
    for x in wide, scipy.sparse.coo_array(wide):
        encoder = TableEncoder(300).fit(x)
        expected = [wide[:, int(bit.column[1:])] > bit.value for bit in encoder.bits_]
        assert len(expected) > 600
        np.testing.assert_array_equal(encoder.transform(x).T, expected)


# Matching columns


def test_columns_are_matched_by_name():
    retyped = TABLE.rename(columns=lambda name: f"\ufeff {name.upper().replace(' ', '  ')} ")
    for same in TABLE.iloc[:, ::-1], TABLE.assign(extra=[{}] * len(TABLE)), retyped:
        np.testing.assert_array_equal(ENCODER.transform(same), BITS)


def test_columns_that_cannot_be_matched():
    with pytest.raises(tmkit.DataError, match="lacks the columns 'Age', 'Port'"):
        ENCODER.transform(TABLE.drop(columns=["Age", "Port"]))
    with pytest.raises(tmkit.DataError, match="could be 'Age': 'age', 'AGE'"):
        ENCODER.transform(TABLE.rename(columns={"Age": "age"}).assign(AGE=1))
    with pytest.raises(tmkit.DataError, match="5 features, but TableEncoder is expecting 6"):
        ENCODER.transform(TABLE.to_numpy()[:, 1:])
    with pytest.raises(tmkit.DataError, match="More than one column is named 'Age'"):
        TableEncoder().fit(TABLE[["Age", "Port", "Age"]])


def test_names_that_differ_only_in_case():
    table = pd.DataFrame({"ab": [0, 1], "AB": [1, 0]})
    encoder = TableEncoder().fit(table)
    assert encoder.transform(table[["AB", "ab"]]).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(tmkit.DataError, match="lacks the column 'AB'"):
        encoder.transform(table[["ab"]])
    with pytest.raises(tmkit.DataError, match="Spell it exactly"):
        encoder.transform(pd.DataFrame({"Ab": [0]}))


def test_numbered_columns_are_matched_by_number():
    table = pd.DataFrame(np.eye(3))
    np.testing.assert_array_equal(TableEncoder().fit(table).transform(table[[2, 0, 1]]), table)
    encoder = TableEncoder().fit(table[[1, 2]])
    np.testing.assert_array_equal(encoder.transform(table), table[[1, 2]])
    with pytest.raises(tmkit.DataError, match="lacks the column '2'"):
        encoder.transform(table[[0, 1]])


# Picking kinds

N = 120
SHUFFLED = np.random.default_rng(0).permutation(N)


def beside_another(values, name="c"):
    return pd.DataFrame({name: values, "other": np.arange(len(values)) % 2})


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


def overruled():
    kinds = {"age": ThermometerEncoder(2, strategy="distinct"), "Port": "missing", "Member": "drop"}
    kinds |= {"Booked": DateEncoder(1, parts=("month",)), "Review": TextEncoder(2)}
    return TableEncoder(np.int64(1), kinds=kinds)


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


def test_a_refused_fit_changes_nothing():
    encoder = copy.deepcopy(ENCODER)
    with pytest.raises(tmkit.DataError):
        encoder.fit(beside_another([1, 2, "oops"]))
    assert encoder.to_dict() == ENCODER.to_dict()
    for error in tmkit.NotFittedError, sklearn.exceptions.NotFittedError:
        with pytest.raises(error):
            TableEncoder().transform(TABLE)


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


# Packed rows


@pytest.mark.parametrize("bank", ["standard", "sparse", "fuzzy"])
def test_a_machine_reads_packed_rows_as_it_reads_bits(bank, backend):
    packed, y = ENCODER.pack(TABLE), np.arange(len(TABLE)) % 2
    for rows in slice(3, 50, 2), [5, 1, 5], y == 0:
        np.testing.assert_array_equal(packed[rows], BITS[rows])
    machines = [tmkit.build({"bank": {"type": bank, "n_clauses": 4}}, backend) for _ in range(2)]
    for machine, x in zip(machines, (pickle.loads(pickle.dumps(packed)), BITS), strict=True):
        machine.fit(x[:40], y[:40], validation=(x[::3], y[::3]))
    assert_same_state(*machines)
    np.testing.assert_array_equal(machines[0].votes(packed), machines[1].votes(BITS))
    with pytest.raises(tmkit.DataError, match="features per row"):
        machines[0].predict(overruled().fit(TABLE).pack(TABLE))


def test_packing_never_holds_a_byte_for_each_bit():
    x = np.random.default_rng(0).random((100_000, 10), np.float32)
    encoder = ThermometerEncoder(64, strategy="uniform").fit(x[:100])
    machine = tmkit.build({"bank": {"n_clauses": 2}})
    tracemalloc.start()
    try:
        machine.fit(encoder.pack(x), x[:, 0] > 0.5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(x) * len(encoder.bits_) / 3


# Saving

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 5, 6, 2))
AWKWARD = pd.DataFrame(
    {"<b>": ["=1+1", "\U0001f600", "\0"], 5: [2**70, 1, 0], "f": [0.1, np.inf, 1e-320]}
)


@pytest.mark.parametrize(
    ("encoder", "x"),
    [
        (TableEncoder(), TABLE),
        (overruled(), TABLE),
        (TableEncoder(), AWKWARD.astype({5: object})),
        (CategoryEncoder(), AWKWARD),
        (MissingEncoder(), TABLE.to_numpy()),
        (TextEncoder(analyzer="char"), TABLE["Review"]),
        (ImageEncoder("adaptive", block_size=3), IMAGES),
        (ImageEncoder("thermometer"), IMAGES / 255),
    ],
)
def test_an_encoder_comes_back_from_a_model_file(encoder, x, tmp_path):
    assert repr(from_dict(encoder.to_dict())) == repr(encoder).replace("np.int64(1)", "1")
    machine = tmkit.build({})
    machine.metadata["encoder"] = clone(encoder).fit(x).to_dict()
    machine.save(tmp_path / "model.tmk")
    stored = json.dumps(tmkit.load(tmp_path / "model.tmk").metadata["encoder"], sort_keys=True)
    twin, encoder = from_dict(json.loads(stored)), encoder.fit(x)
    assert list(map(repr, twin.bits_)) == list(map(repr, encoder.bits_))
    assert not (twin.transform(x) != encoder.transform(x)).sum()
    assert clone(twin).fit(x).to_dict() == twin.to_dict() == encoder.to_dict()


def test_encoders_saved_by_the_first_release_give_the_same_bits():
    kept = json.loads(KEPT.read_text(encoding="utf-8"))
    assert len(kept) == 3
    for case in kept:
        encoder = from_dict(case["encoder"])
        bits = encoder.transform(case["x"]).reshape(len(case["bits"]), -1)
        assert ["".join(map(str, row)) for row in bits] == case["bits"]
        assert encoder.get_feature_names_out().tolist() == case["names"]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "newer tmkit"),
        (["type"], "os.system", "no encoder called"),
        (["parameters", "n_bits"], "many", "n_bits"),
        (["parameters", "other"], 1, "no parameter 'other'"),
        (["parameters", "kinds"], {"Age": {}}, "type"),
        (["state", "names"], ["Age"], "encoded or left out"),
        (["state", "coders", 0, "kind"], "eval", "coders.0"),
        (["state", "coders", 0, "thresholds"], [2.0, 1.0], "rising"),
        (["state", "coders", 0, "thresholds"], [float("nan")], "finite"),
        (["state", "coders", 2, "categories"], ["a", "a"], "repeat"),
        (["state", "coders", 2, "categories"], [1], "must be words"),
        (["state", "coders", 0, "reading", "decimal"], ";", "decimal"),
        (["state", "coders", 4, "reading", "layout"], "%Q", "not a date format"),
        (["state", "coders", 4, "moments"], ["2020-13-01"], "moments"),
        (["state", "coders", 4, "weekdays"], [7], "weekdays"),
        (["state", "coders", 5, "lengths"], [1, 10**9], "lengths"),
    ],
)
def test_a_damaged_description_is_refused(path, value, message):
    holder = damaged = ENCODER.to_dict()
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with pytest.raises(tmkit.ModelFileError, match=message):
        from_dict(damaged)
    with pytest.raises(tmkit.ModelFileError):
        from_dict(value)


# scikit-learn


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
@pytest.mark.parametrize(
    "kind", [TableEncoder, ThermometerEncoder, CategoryEncoder, MissingEncoder]
)
def test_scikit_learns_checks(kind):
    estimator_checks.check_estimator(kind(), on_skip=None)
    estimator_checks.check_transformer_get_feature_names_out(kind.__name__, kind())
    estimator_checks.check_transformer_get_feature_names_out_pandas(kind.__name__, kind())


def test_in_a_column_transformer_with_pandas_output():
    parts = (ThermometerEncoder(2), ["Age"]), (DateEncoder(1, parts=()), "Booked")
    joined = make_column_transformer(*parts, verbose_feature_names_out=False)
    bits = joined.set_output(transform="pandas").fit_transform(TABLE)
    assert bits["Age is missing"].tolist() == TABLE["Age"].isna().tolist()
    assert bits.shape == (len(TABLE), 5)
