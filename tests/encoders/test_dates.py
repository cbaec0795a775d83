"""Columns of dates and of times."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.encoded_tables import column, set_bits
from tmkit.encoders import (
    AmbiguousColumnError,
    Bit,
    DateEncoder,
    EncodingWarning,
    TableEncoder,
    from_dict,
)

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
