"""Whole tables: their bits, matching columns, packing and scikit-learn's contract."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.exceptions
from sklearn.compose import make_column_transformer
from sklearn.utils import estimator_checks

import tmkit
from tests.support.encoded_tables import TABLE, beside_another, overruled
from tests.support.machines import assert_same_state
from tmkit.encoders import (
    CategoryEncoder,
    DateEncoder,
    EncodingWarning,
    MissingEncoder,
    TableEncoder,
    ThermometerEncoder,
    _state,
)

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


def test_a_refused_fit_changes_nothing():
    encoder = copy.deepcopy(ENCODER)
    with pytest.raises(tmkit.DataError):
        encoder.fit(beside_another([1, 2, "oops"]))
    assert encoder.to_dict() == ENCODER.to_dict()
    for error in tmkit.NotFittedError, sklearn.exceptions.NotFittedError:
        with pytest.raises(error):
            TableEncoder().transform(TABLE)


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
