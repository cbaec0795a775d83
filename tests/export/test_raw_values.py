"""Exports with their encoder: every bit of it is checked, on and around its edges."""

import sys
import unicodedata
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.exports import (
    QUICKLY_TRAINED,
    assert_exact,
    run_c,
    run_onnx,
    scramble,
    set_clauses,
    showing_bits,
)
from tmkit import ConfigError
from tmkit.encoders import (
    CategoryEncoder,
    DateEncoder,
    ImageEncoder,
    TableEncoder,
    TextEncoder,
    ThermometerEncoder,
)
from tmkit.encoders._kinds import Kind
from tmkit.export import _encoders, to_c, to_onnx
from tmkit.export._c import strings
from tmkit.export._storage import white_space
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

pytestmark = [QUICKLY_TRAINED, pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")]

QUICK = {"n_clauses": 20, "epochs": 1, "backend": "cpu", "refit": False}


def assert_same_bits(model, x, **options):
    bits = assert_exact(model, x, **options)
    assert (bits == model.encoder_.transform(x)).all()
    assert bits.any(axis=0).all()
    assert not bits.all(axis=0).any()


def around(values, dtype):
    values = np.array(values, dtype)
    special = np.array([np.nan, np.inf, -np.inf, 0, -0.0], dtype)
    return np.concatenate([values, *(np.nextafter(values, far) for far in special[1:3]), special])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("strategy", ["uniform", "distinct"])
def test_numbers_on_a_threshold(strategy, dtype):
    x = np.array([[-0.3, 0, 0.1, 0.3, 0.7], [5] * 5, [1e-46, 1e-40, 2**24 + 1, 1e30, np.nan]]).T
    model = showing_bits(ThermometerEncoder(9, strategy=strategy), x)
    edges = around([bit.value for bit in model.encoder_.bits_ if bit.value is not None], dtype)
    assert_same_bits(model, np.stack([edges] * 3, axis=1), dtype=dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_categories(dtype):
    words = ["red", "redder", "r.d", "a b", "grün", "한글", "😀", "(x|y)*\\", "two\nlines", None]
    columns = {
        "word": words,
        "code": np.resize([0, 3, -1, 0.1, np.nan], 10).astype(dtype),
        "long code": pd.array(np.resize([2**53, 2**53 + 1, 7, None], 10), "Int64"),
        "flag": pd.array(np.resize([True, False, None], 10), "boolean"),
        "note": np.resize([1.5, np.nan], 10),
    }
    kinds = dict.fromkeys(columns, CategoryEncoder()) | {"note": "missing"}
    x = pd.DataFrame(columns)
    model = showing_bits(TableEncoder(kinds=kinds), x)
    unseen = ["re", "Red", "redd", "rad", "xy", "NA", "", " \t", "red\u200b", "\nred\n\n"]
    unseen += ["GRÜN", "red.", "A B", "null"]
    unseen += [f"{space}grün{space * 2}" for space in white_space()]
    unseen += [unicodedata.normalize("NFD", word) for word in (" grün", "한글", "grü", "grùn")]
    new = x.sample(len(unseen), replace=True, random_state=0).assign(word=unseen)
    new["code"] = np.resize(np.array([2, np.inf, -0.0, 3.5], dtype), len(new))
    assert_same_bits(model, pd.concat([x, new]), dtype=dtype)


@pytest.mark.parametrize("max_categories", [6, 20], ids=["with others", "closed"])
def test_a_category_in_any_letter_case_and_spacing(max_categories):
    words = ["New York", "iPhone", "Na", "U.S..", "Ὁδός Ä", "ab", "AB", "zoo"]
    x = pd.DataFrame({"word": np.repeat(words, range(9, 1, -1))})
    encoder = TableEncoder(kinds={"word": CategoryEncoder(max_categories=max_categories)})
    model = showing_bits(encoder, x)
    new = ["new York", "NEW  YORK.", "new\tyork .", "newyork", "new york..", "new york c", "new"]
    new += ["IPhone", "i Phone", "iphone. ", "NA", "nA", "na.", "u.s..", "u.s.", "U.S", ".", ". ."]
    new += ["ὁΔΌς  ä.", "ὉδόΣ ä", "aB", "ab.", "ZoO", ".zoo"]
    assert_same_bits(model, pd.concat([x, pd.DataFrame({"word": new})]))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("missing", [None, ["-999", "gone"]])
def test_what_training_did_not_have(dtype, missing):
    x = pd.DataFrame(
        {
            "amount": [0.1, 0.3, 0.7],
            "holed": [1, 2, np.nan],
            "code": pd.Categorical([1, 5, 5]),
            "flag": [True, True, False],
            "word": ["a", "b", "b"],
            "grade": ["None", "Mild", "Mild"],
            "day": pd.to_datetime(["2020-01-01", "2021-06-15", "2022-12-31"]),
        }
    )
    model = showing_bits(TableEncoder(missing=missing), x)
    new = pd.DataFrame({name: [np.nan, -999, 2] for name in ("amount", "holed", "code")})
    new = new.assign(flag=np.nan, word=["gone", "NA", "c"], grade=["", "NONE", "x"], day=pd.NaT)
    assert_same_bits(model, pd.concat([x.astype({"code": int, "flag": int}), new]), dtype=dtype)
    numbers = x[["amount", "holed", "code"]].to_numpy(float)
    model = showing_bits(TableEncoder(missing=missing, kinds={"x2": "category"}), numbers)
    assert_same_bits(model, np.vstack([numbers, new.iloc[:, :3]]).astype(dtype), dtype=dtype)


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_dates(zone):
    def table(seconds):
        moments = pd.Series(np.append(np.array(seconds, "M8[s]"), np.datetime64("NaT", "s")))
        moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments
        return pd.DataFrame({"from": moments, "to": moments[::-1].array})

    rng = np.random.default_rng(0)
    model = showing_bits(DateEncoder(30), table(rng.integers(-(10**9), 10**9, 400)))
    edges = [bit.value for bit in model.encoder_.bits_ if bit.kind == "at_least"]
    edges += [f"{year:04}-03-01" for year in (2, 1600, 1900, 1968, 1970, 2000, 2024, 2100, 9999)]
    edges = np.array([*edges, "1970-01-01", "2025-01-01"], "M8[s]").view("i8")
    anywhen = rng.integers(-6 * 10**10, 25 * 10**10, 100)
    assert_same_bits(model, table(np.concatenate([edges - 1, edges, anywhen])))


def test_clock_times():
    model = showing_bits(TableEncoder(kinds={"x0": "time"}), [["9:00"], ["14:30"], ["25:10"], [""]])
    seconds = [0, 32459, 32460, 52259, 52260, 99999]
    clock = [[f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}"] for s in seconds]
    bits = model.encoder_.transform([*clock, [""]]).tolist()
    assert len(np.unique(bits, axis=0)) == 4
    x = np.array([*seconds, np.nan])[:, None]
    assert run_c(to_c(model), x)[0] == run_onnx(to_onnx(model), x)[0] == bits


def test_every_kind_of_column_is_exported():
    assert set(get_args(Kind)) - {"drop"} == set(_encoders._READERS)


@pytest.mark.parametrize("lowercase", [True, False])
def test_text(lowercase):
    pieces = [*"abAB  '\u2019_-\n\u00a0é\u00c9\u0130\u212a5ж\u0416日😀\U00010400", "a'b", "कि", "i"]
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(pieces, rng.integers(25))) for _ in range(300)]
    x = pd.DataFrame({"words": [None, *texts], "characters": [*texts, " "]})
    kinds = {
        "words": TextEncoder(150, ngram_range=(1, 3), lowercase=lowercase),
        "characters": TextEncoder(150, analyzer="char", ngram_range=(2, 3), lowercase=lowercase),
    }
    model = showing_bits(TableEncoder(kinds=kinds), x[:12].assign(characters=[*texts[:11], None]))
    x["words"] = x["words"].str.normalize("NFC")
    x["characters"] = x["characters"].str.normalize("NFC")
    assert_same_bits(model, x, to=["c"])
    with pytest.raises(ConfigError, match=r"'words' is text.*Export to C"):
        to_onnx(model)


def test_a_missing_word_is_no_text():
    x = pd.DataFrame({"note": ["na na", "so good", None], "word": ["a", "b", "b"]})
    model = showing_bits(TableEncoder(kinds={"note": TextEncoder()}), x)
    assert_same_bits(model, pd.concat([x, x.assign(note=["NA", " null ", "Na"])]), to=["c"])


def test_a_stream_with_bits_to_spare():
    x = pd.DataFrame({"a": np.arange(9.0), "late": 0.0, "never": 1.0})
    model = TsetlinClassifier(**QUICK).partial_fit(x, np.arange(9) % 2)
    x["late"] = np.resize([0, 5, np.nan], 9)
    scramble(model.partial_fit(x, np.arange(9) % 2).machine_, 2)
    assert len(np.unique(assert_exact(model, x), axis=0)) > 3


def test_what_the_c_assumes_of_unicode():
    edges = strings._letter_edges()
    capitals = [capital for capital in strings._capitals() if capital != "\u0130"]
    smalls = [capital.lower() for capital in capitals]
    assert all(len(small) == 1 and small.lower() == small for small in smalls)
    ranks = [np.searchsorted(edges, list(map(ord, each)), "right") for each in (capitals, smalls)]
    assert (ranks[0] % 2 == ranks[1] % 2).all()
    assert not any(map(str.isspace, map(chr, range(0x10000, sys.maxunicode + 1))))


@pytest.mark.parametrize(
    ("shape", "stored", "dtype", "input_layer"),
    [
        ((5, 6), "uint8", None, {}),
        ((5, 6, 3), "uint8", "float32", {"type": "conv", "patch_size": 2, "stride": [1, 2]}),
        ((2, 5, 6), "float32", "float32", {"type": "conv", "patch_size": [2, 2, 3]}),
        ((2, 5, 6), "float64", None, {}),
    ],
)
def test_images(shape, stored, dtype, input_layer):
    rng = np.random.default_rng(0)
    levels = [0, 25, 26, 127, 128, 255] if stored == "uint8" else np.arange(11) / 10
    x = rng.choice(levels, (40, *shape)).astype(stored)
    encoder = ImageEncoder("thermometer", n_bits=9) if len(shape) > 2 else ImageEncoder()
    model = TsetlinClassifier(**QUICK, encoder=encoder, config={"input": input_layer})
    scramble(model.fit(x, np.arange(40) % 3).machine_, 6 if input_layer else 3)
    assert len(np.unique(assert_exact(model, x, dtype=dtype), axis=0)) > 10
    assert ("model_votes(const uint8_t *x" in to_c(model)) == (stored == "uint8")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": range(80),
            "sold": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=80), "D"),
            "age": np.where(rng.random(80) < 0.1, np.nan, rng.integers(18, 80, 80)),
            "home": rng.choice(["owned", "rented", None], 80),
            "income": rng.normal(size=80),
        }
    )


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [-(2**63), 2**40], [3, 7], [False, True], [-1.0, 1e20]], ids=str
)
@pytest.mark.parametrize("refit", [False, True])
def test_a_table_gives_the_users_labels(table, labels, refit):
    y = np.array(labels)[(table["age"] > 40).astype(int)]
    model = TsetlinClassifier(**QUICK | {"refit": refit}).fit(table, y)
    assert_exact(model, table)
    assert set(model.predict(table).tolist()) == set(labels)


@pytest.mark.parametrize(
    "config", [{}, {"input": {"type": "conv", "patch_size": 8, "stride": 4}}], ids=["flat", "conv"]
)
def test_a_table_gives_the_targets_units(table, config):
    model = TsetlinRegressor(**QUICK | {"n_clauses": 60}, encoder=TableEncoder(), config=config)
    scramble(model.fit(table, 1000 * table["income"]).machine_, 4)
    assert len(np.unique(assert_exact(model, table))) > 10


@pytest.mark.parametrize("bank", [{}, {"type": "fuzzy", "LF": 3}], ids=["standard", "fuzzy"])
def test_thresholds_that_others_imply(bank):
    """They are left out, except from fuzzy clauses, where each one that fails counts."""
    x = np.append(np.arange(9.0), np.nan)[:, None]
    config = {"bank": bank, "output": {"type": "class_owned", "weighted": False}}
    model = TsetlinClassifier(**QUICK, config=config).fit(x, np.arange(10) % 2)
    scramble(model.machine_, 3)
    assert len(np.unique(assert_exact(model, x), axis=0)) > 3
    set_clauses(model.machine_, np.tile(np.isin(range(18), [0, 1, 2, 14, 15]), (40, 1)))
    assert not assert_exact(model, x).any()  # as many for each class as against it
    included = np.zeros((40, 18), bool)
    included[0, [0, 1, 2, 14, 15]] = True
    set_clauses(model.machine_, included)
    assert f"model_sizes[] = {{\n    {5 if bank else 2}," in to_c(model)


def test_a_table_that_no_clause_reads(table):
    model = TsetlinClassifier(**QUICK).fit(table, np.arange(80) % 2)
    set_clauses(model.machine_, np.zeros_like(model.machine_.included_mask()))
    assert not assert_exact(model, table).any()


@pytest.mark.parametrize("refit", [False, True])
def test_without_the_encoder_an_export_takes_bits_and_keeps_the_labels(table, refit):
    model = TsetlinClassifier(**QUICK | {"refit": refit})
    model.fit(table, np.where(table["age"] > 40, "old", "young"))
    bits, expected = np.asarray(model.encode(table)), model.predict(table).tolist()
    assert run_c(to_c(model, encoder=False), bits)[1] == expected
    assert run_onnx(to_onnx(model, encoder=False), bits)[1] == expected


@pytest.mark.parametrize(
    ("encoder", "x", "options", "reason"),
    [
        (ImageEncoder("adaptive"), np.arange(50).reshape(2, 5, 5), {}, "adaptive.*encoder=False"),
        (TextEncoder(), ["ΟΔΟΣ", "οδοί"], {}, "sigma.*lowercase=False"),
        (CategoryEncoder(), [["a\0b"], ["c"]], {}, "end at a NUL"),
        (ThermometerEncoder(), [[1e200], [1e300]], {"dtype": "float32"}, "float32 cannot hold"),
        (ThermometerEncoder(), [[1], [2]], {"dtype": "uint8"}, "float32 or float64, not 'uint8'"),
        (TextEncoder(analyzer="char_wb"), ["ab", "cd"], {}, "char_wb"),
        ("passthrough", [[0], [1]], {"dtype": "float32"}, "takes bits"),
    ],
)
def test_refusals(encoder, x, options, reason, tmp_path):
    model = TsetlinClassifier(**QUICK, encoder=encoder).fit(x, [0, 1])
    scramble(model.machine_)
    with pytest.raises(tmkit.ConfigError, match=reason):
        to_c(model, tmp_path / "model.c", **options)
    assert not list(tmp_path.iterdir())
