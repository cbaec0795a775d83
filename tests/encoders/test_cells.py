"""What one cell means by itself."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmkit.encoders._cells import as_amount, as_seconds


@settings(max_examples=100)
@given(st.floats(allow_nan=False), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_number_comes_back_exactly(value, marks):
    written = f"{value:,}".translate(str.maketrans(",.", marks))
    assert as_amount(written).by(marks[1]) == value


@pytest.mark.parametrize(
    ("cells", "number", "unit"),
    [
        (["-$12", "$-12", "$(12.00)", "($12.00)", "$ (12)", "$12-", "-12 $", "(12 $)"], -12, "$"),
        (["$ -", "$-", "- $", "$0"], 0, "$"),
        (["1.234,5 €", "€1,234.50", "1\u202f234,5\xa0€"], 1234.5, "€"),
        (["CHF 1'234.5", "1\u2019234.5 CHF"], 1234.5, "CHF"),
        (["₹1,23,456.0"], 123456, "₹"),
        (["\u221245%", "-45 %", "(45%)"], -45, "%"),
        (["2kg", "2 kg", "\uff12 kg"], 2, "kg"),
        (["2 m²", "2m2"], 2, "m²"),
        (["1,200.0 sq ft"], 1200, "sq ft"),
        (["HKD 90", "90 HKD"], 90, "HKD"),
        (["2 km/h"], 2, "km/h"),
        (["-∞", "-Inf", "-infinity"], float("-inf"), ""),
    ],
)
def test_amounts(cells, number, unit):
    assert {(each.by(None), each.unit) for each in map(as_amount, cells)} == {(number, unit)}


@pytest.mark.parametrize(
    "cell",
    ["1,23,4", "1_000", "10²", "1.2.3", "0x1F", "--1", "(-1)", "(1", "e5", "info", "PC 17", "1-2"],
)
def test_what_is_no_number(cell):
    assert as_amount(cell) is None


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["14:30", "2:30 PM", "2:30:00 p.m.", "14h 30m", "PT14H30M", "0 days 14:30:00"], 52200),
        (["137:30:05", "5 days, 17:30:05", "P5DT17H30M5S"], 495005),
        (["2 PM", "2pm", "2 p.m."], 50400),
        (["05:30.5", "0:05:30,5"], 330.5),
        (["-1:00", "-1 days +23:00:00"], -3600),
        (["", "T", "13:00 PM", "9:60", "930"], None),
    ],
)
def test_spans_of_time(cells, seconds):
    assert set(map(as_seconds, cells)) == {seconds}
