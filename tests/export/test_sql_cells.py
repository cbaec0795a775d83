"""SQL reads each cell as the encoder does, or stops. The models' votes are their encoders' bits."""

import datetime as dt
import decimal
import math
import sqlite3
import unicodedata

import numpy as np
import pandas as pd
import pytest

from tests.support.exports import QUICKLY_TRAINED, set_clauses, showing_bits
from tests.support.sql import DIALECTS, STOPPED, assert_sql_exact, block, run_sql
from tmkit import ConfigError, DataError
from tmkit.encoders import CategoryEncoder, DateEncoder, TableEncoder, ThermometerEncoder
from tmkit.export import to_sql
from tmkit.export._sql import dialects
from tmkit.export._storage import white_space

pytestmark = [QUICKLY_TRAINED, pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")]


def assert_same_bits(model, x, **options):
    """Both as they are and negated, where a NULL must count as true."""
    bits = assert_sql_exact(model, x, **options)
    assert (bits == model.encoder_.transform(x)).all()
    assert bits.any(axis=0).all()
    n_bits = bits.shape[1]
    set_clauses(model.machine_, np.eye(n_bits, 2 * n_bits, n_bits))
    assert (assert_sql_exact(model, x, **options) == 1 - bits).all()
    set_clauses(model.machine_, np.eye(n_bits, 2 * n_bits))


def assert_stops(model, name, cells, only=DIALECTS):
    for dialect in only:
        query = to_sql(model, dialect=dialect)
        for cell in cells:
            with pytest.raises(STOPPED, match=f"Column '+{name}'+ must"):
                run_sql(query, dialect, pd.DataFrame({name: [cell]}))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_float_is_written_exactly(dialect):
    rng, writer = np.random.default_rng(0), dialects.DIALECTS[dialect]
    values = rng.integers(0, 2**64, 300, np.uint64).view(np.float64).tolist()
    values += [
        round(rng.normal() * 10.0 ** int(e), int(d)) for e, d in rng.integers(16, size=(600, 2))
    ]
    values += [0.0, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 2.0**63, 1e15, 1e22]
    values = list(filter(math.isfinite, values))
    for write in writer.real, lambda value: f"CAST({writer.number(value)} AS DOUBLE)":
        query = "SELECT " + ", ".join(f"{write(v)} AS v{at}" for at, v in enumerate(values))
        found = [each[0] for each in run_sql(query, dialect, pd.DataFrame({"a": [1]})).values()]
        assert found == values
        assert set(map(type, found)) == {float}
    assert [writer.number(each) for each in (30.0, -0.1, 1e-7)] == ["30", "-0.1", "0.0000001"]


@pytest.mark.parametrize("strategy", ["uniform", "distinct"])
def test_numbers_on_a_threshold(strategy):
    x = pd.DataFrame(
        {"a": [-0.3, 0, 0.1, 0.1 + 0.2, 0.7], "b": [1e-320, 1e-40, 2**53, 1e300, np.nan]}
    )
    model = showing_bits(ThermometerEncoder(7, strategy=strategy), x)
    cuts = np.array([bit.value for bit in model.encoder_.bits_ if bit.value is not None])
    edges = [*np.nextafter(cuts, np.inf), *cuts, *np.nextafter(cuts, -np.inf)]
    edges += [np.nan, np.inf, -np.inf, -0.0]
    assert_same_bits(model, pd.DataFrame({"a": edges, "b": edges}))


def test_numbers_of_every_type():
    x = pd.DataFrame({"a": [0, 0.1, 0.3, 1, 2.0**53, np.nan]})
    encoder = TableEncoder(strategy="distinct", missing=["-999", "gone"], kinds={"a": "number"})
    model = showing_bits(encoder, x)
    decimals = ["0.1", "0.29999999999999998", "0.29999999999999995", "-999"]
    for cells in (
        np.array([0.1, 0.3, 0.099999994, np.nan], np.float32),
        pd.array([0, 1, 2**53 - 1, 2**63 - 1, -999, None], "Int64"),
        pd.array([0, 1, None], "Int8"),
        pd.array([True, False, None], "boolean"),
        [*map(decimal.Decimal, decimals), None],
        ["", " NA ", "None", "gone", "-", "-999", None],
    ):
        assert_sql_exact(model, pd.DataFrame({"a": cells}))
    written = pd.DataFrame({"a": ["0.3", " 1e-1", "-999.0", "+1", "n/a", "-inf"]})
    assert_sql_exact(model, written, dialects=["duckdb"])
    assert_sql_exact(model, pd.DataFrame({"a": [0.3, "NA", "", 1]}), dialects=["sqlite"])
    assert_stops(model, "a", ["$12", "1,5", "1_0", "many", dt.date(2020, 1, 1)])
    assert_stops(model, "a", ["0.3"], only=["sqlite"])  # which may misread its last bit


@pytest.mark.parametrize(
    ("written", "numbers", "says"),
    [
        (["$1,200.50", "$3", "$(7)"], [1200.5, 3, -7], "45 for 45$"),
        (["45%", "3%", "80%"], [45, 3, 80], "45 for 45%"),
        (["1.250", "2,5", "3,75"], [1250, 2.5, 3.75], "'a': a number\n"),
    ],
)
def test_units_and_decimal_commas_need_numbers(written, numbers, says):
    x = pd.DataFrame({"a": written})
    model = showing_bits(TableEncoder(kinds={"a": "number"}), x)
    assert_same_bits(model, x, stored=pd.DataFrame({"a": numbers}))
    assert says in to_sql(model)
    assert_stops(model, "a", written[:1])


@pytest.mark.parametrize("missing", [None, ["-999", "gone"]])
def test_what_training_did_not_have(missing):
    x = pd.DataFrame(
        {
            "amount": [0.1, 0.3, 0.7],
            "holed": [1, 2, np.nan],
            "code": pd.Categorical([1, 5, 5]),
            "flag": [True, True, False],
            "word": ["a", "b", "b"],
            "grade": ["None", "Mild", "Mild"],
            "day": pd.to_datetime(["2020-01-01", "2021-06-15", "2022-12-31"]),
            "note": ["x", None, "y"],
            "mark": [1.5, np.nan, 2],
        }
    )
    kinds = {"note": "missing", "mark": "missing"}
    model = showing_bits(TableEncoder(missing=missing, kinds=kinds), x)
    new = pd.DataFrame({name: [np.nan, -999, 2] for name in ("amount", "holed", "code", "mark")})
    new = new.assign(flag=np.nan, word=["gone", "NA", "c"], grade=["", "NONE", "x"], day=pd.NaT)
    new["note"] = ["\u3000NA\t", "-999.0", "gone"]
    assert_same_bits(model, pd.concat([x.astype({"code": int, "flag": int}), new]))


def test_truths_and_numbered_categories():
    x = pd.DataFrame(
        {
            "flag": pd.array([True, False, None, True], "boolean"),
            "code": [0.1, -1, 3, np.nan],
            "long": pd.array([2**53, 2**53 + 1, 7, None], "Int64"),
        }
    )
    model = showing_bits(CategoryEncoder(), x)
    assert_same_bits(model, x)
    for new in (
        {"flag": ["TRUE", " no", "Y", "none"], "code": [0.1, 2, np.inf, np.nan]},
        {"flag": [1.0, 0.0, np.nan, 1.0], "long": [str(2**53 + 1), "007", "7.0", "None"]},
        {"long": [7.0, 8.0, np.nan, 7.5]},
    ):
        assert_sql_exact(model, x.assign(**new))
    assert_sql_exact(model, x.astype({"code": "f4"}), dialects=["duckdb"])
    assert_stops(showing_bits(CategoryEncoder(), x[["flag"]]), "flag", [2, "maybe"])
    assert_stops(showing_bits(CategoryEncoder(), x[["long"]]), "long", ["x", f"0{2**53 + 1}"])


WORDS = [
    "red",
    "Red wine",
    "GRÜN",
    "Straße",
    "Львів",
    "한글",
    "etc.",
    "a*[b]?é",
    "yes",
    "US",
    "us",
]
CODES = ["007", "12", "12.0", "1.10", "-5", "1,000", "A7", "5-7", "1", "9007199254740993"]


def misspelled(word, rng):
    def wide(text):
        return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)

    changes = [
        *(str.upper, str.lower, str.swapcase, str.title, str.casefold, wide),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text + rng.choice([".", " .", "..", "  .", "\t.", "0", ".0", "x", "é", "-"]),
        lambda text: rng.choice(["0", "+", "-", "x", "İ", "\u200b"]) + text,
        lambda text: text.replace(" ", rng.choice(["  ", "   ", "\t", "\xa0", ""])),
        lambda text: text.join(rng.choice(list(white_space()), 2)),
        lambda text: text[1:],
    ]
    for at in rng.integers(len(changes), size=rng.integers(1, 4)):
        word = changes[at](word)
    return word


@pytest.mark.parametrize(
    ("categories", "extra"),
    [(WORDS, "commonest"), (WORDS, "others"), (CODES, "commonest"), (CODES, "missing")],
)
def test_any_spelling_reads_as_in_the_encoder_or_stops(categories, extra):
    rng = np.random.default_rng(len(extra))
    trained = [*categories * 2, categories[0], *{"missing": [None], "others": ["z"]}.get(extra, [])]
    encoder = CategoryEncoder(min_count=2, missing=["NA", "-999"])
    model = showing_bits(encoder, pd.DataFrame({"a": trained}))
    n_bits, coder = len(encoder.bits_), encoder._fitted().coders[0]
    if extra != "commonest":  # so that only some categories are named
        set_clauses(
            model.machine_, np.eye(n_bits, 2 * n_bits) * (np.arange(n_bits) % 3 < 2)[:, None]
        )
    plain = [
        *trained,
        None,
        "",
        " NA ",
        "-999",
        "-999.0",
        "true",
        "TRUE",
        "new",
        "Zürich",
        "66-75",
        "-",
    ]
    plain += (
        ["RED.", "red  wine", "grün", "Львів.".upper(), "Львів".swapcase()]
        if coder.reading.holds == "words"
        else ["7", "1.1", "250.83", "E11.9", "1.2.3", "12E"]
    )
    cells = [
        misspelled(rng.choice([*categories, "NA", "1000", "7", "\u22125", "(5)"]), rng)
        for _ in range(400)
    ]

    query, db, read = to_sql(model, dialect="sqlite"), sqlite3.connect(":memory:"), []
    db.execute("CREATE TABLE data AS SELECT NULL AS a")
    for cell in cells:
        db.execute("UPDATE data SET a = ?", [cell])
        try:
            db.execute(query).fetchall()
            read.append(cell)
        except STOPPED as error:
            assert "Column ''a'' must" in str(error) or "Column 'a' must" in str(error)  # noqa: PT017
    db.close()
    assert len(cells) / 2 < len(read) < len(cells)
    assert_sql_exact(model, pd.DataFrame({"a": [*plain, *read]}))
    assert_stops(model, "a", [cell for cell in cells if cell not in read][:2], only=["duckdb"])


def test_numbers_in_a_column_of_words_stop_as_in_the_encoder():
    model = showing_bits(CategoryEncoder(), pd.DataFrame({"a": ["red", "blue"]}))
    with pytest.raises(DataError, match="only words"):
        model.predict(pd.DataFrame({"a": [1]}))
    assert_stops(model, "a", [1, "0.5"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_columns_collation_does_not_join_categories(dialect):
    x = pd.DataFrame({"a": ["US", "us", "Us", "x", "x"]})
    model = showing_bits(CategoryEncoder(), x.drop(2))
    result = run_sql(to_sql(model, dialect=dialect), dialect, x, declared=" COLLATE NOCASE")
    assert block(result, "points") == model.encoder_.transform(x).tolist()


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_dates(zone):
    def table(micros):
        moments = pd.Series(np.append(np.array(micros, "M8[us]"), np.datetime64("NaT", "us")))
        moments = moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments
        return pd.DataFrame({"at": moments})

    rng = np.random.default_rng(0)
    model = showing_bits(DateEncoder(5), table(rng.integers(-(10**15), 10**15, 200)))
    edges = [bit.value for bit in model.encoder_.bits_ if bit.kind == "at_least"]
    edges += [f"{year}-03-01" for year in (1968, 1970, 2000, 2024, 2100)]
    edges = np.array(edges, "M8[us]").view("i8")
    x = table(np.concatenate([edges - 1, edges, rng.integers(-(10**15), 4 * 10**15, 100)]))
    assert_same_bits(model, x)
    written = ["2001-02-03T23:59:59.9999", "1969-12-31 04:05", "2001-02-03 04:05:06"]
    written = (
        [w + z for w, z in zip(written, ("Z", "-08:00", "+05:30"), strict=True)]
        if zone
        else [*written, "2001-02-03"]
    )
    assert_sql_exact(model, pd.DataFrame({"at": [*written, "NA", ""]}))
    other = "2001-02-03 04:05:06" + ("" if zone else "+01:00")
    assert_stops(model, "at", [other, "03/02/2001", "2001-02-30", "now", 20010203, 2451545.0])


def test_local_date_formats_need_dates():
    x = pd.DataFrame({"at": ["25/01/2020", "03/02/2021", "04/11/2022"]})
    model = showing_bits(DateEncoder(), x)
    days = pd.to_datetime(x["at"], dayfirst=True).dt.date
    assert_same_bits(model, x, stored=pd.DataFrame({"at": days}))
    assert_stops(model, "at", x["at"][:2])
    swapped = pd.DataFrame({"at": ["2020-25-01", "2021-03-02"]})
    with pytest.raises(ConfigError, match=r"'at' has a date format.*before training"):
        to_sql(showing_bits(DateEncoder(date_format="%Y-%d-%m"), swapped))


def test_times_and_durations():
    clock = pd.DataFrame({"a": ["9:00", "14:30", "25:10", ""]})
    model = showing_bits(TableEncoder(kinds={"a": "time"}), clock)
    written = ["0:00", "9:00:59.999999", "09:01", "14:30:59", "14:31:00", "99:59", "NA", None]
    assert_same_bits(model, pd.DataFrame({"a": written}))
    assert_sql_exact(model, pd.DataFrame({"a": [dt.time(9, 0, 59, 999999), dt.time(14, 31), None]}))
    assert_stops(model, "a", ["2:30 PM", "05:30.2", "9:00:00.5x", ":30", 900])

    spans = pd.DataFrame({"a": pd.to_timedelta([0.1, 0.3, 61.7, 200_000, None], "s")})
    model = showing_bits(ThermometerEncoder(strategy="distinct"), spans)
    assert_same_bits(model, pd.concat([spans, spans - pd.Timedelta(1, "us")]))
    assert_stops(model, "a", [61_700_000_000])  # as pandas stores one in SQLite
