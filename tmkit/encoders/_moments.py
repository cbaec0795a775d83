"""How dates are read: the order of day and month, the century and the time zone."""

import contextlib
import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Annotated, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from tmkit.base.wording import as_text
from tmkit.encoders._cells import MONTH, as_seconds
from tmkit.encoders._coder import Fitting
from tmkit.encoders._problems import EncodingWarning, Fix, Notices
from tmkit.encoders._reading import OR_BLANK, Reading, Spelling, Unreadable, read_rows
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD, _BETWEEN = rf"\d{{4}}|\d\d?|{MONTH}", r"(?:st|nd|rd|th)?([-/年月]|[.,]? |\.)"
# Narrower than pandas and dateutil, which take "2020", "May" and "now" for dates.
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?({_FIELD}){_BETWEEN}({_FIELD})"
    rf"(?:{_BETWEEN}(\d{{4}}|\d\d?))?[.日月]?",
    re.I | re.A,
)
_CLOCK = re.compile(r"(?:T|,? (?:at )?)(?=\d\d?:\d\d)", re.I)
_TIME = re.compile(
    r"([\d:.,]*(?: ?[ap]\.?m\.?)?) ?(Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?", re.I | re.A
)
_TYPED = (dt.date, pd.Period)
_EPOCH = dt.datetime(1970, 1, 1)
_USUAL_YEARS = range(1969, 2036)  # no one would take years of two digits in here for others


class Written(NamedTuple):
    """A date's fields. If it is `swappable`, the day is the one that was written first."""

    year: int
    month: int
    day: int
    seconds: float = 0
    offset: float | None = None  # from UTC, in seconds
    swappable: bool = False
    short_year: bool = False


def as_written(text: str) -> Written | None:
    """None for what does not look like a date, or like a month of some year."""
    if len(text) >= 100:
        return None
    day, *clock = _CLOCK.split(" ".join(text.split()), 1)
    if not (date := _day(day)) or not clock:
        return date
    time = _time(clock[0])
    return time and Written(*date[:3], *time, *date[5:])


@lru_cache(4096)
def _time(text: str) -> tuple[float, float | None] | None:
    """Seconds since midnight, and the offset from UTC."""
    if not (match := _TIME.fullmatch(text)):
        return None
    clock, utc, sign, hours, minutes = match.groups("")
    if (seconds := as_seconds(clock)) is None or seconds > 86400:
        return None
    offset = int(f"{sign}1") * (3600 * int(hours or 0) + 60 * int(minutes or 0))
    return seconds, offset if utc or sign else None


@lru_cache(1 << 14)
def _day(text: str) -> Written | None:
    if not (match := _DATE.fullmatch(text)):
        return None
    first, mark, second, _, third = match.groups("")
    year_leads = len(first) == 4 and first.isdigit()
    year, month, day = (first, second, third) if year_leads else (third, second, first)
    if not third:
        year, month, day = (first, second, "1") if year_leads else (second, first, "1")
        named = month.isalpha() and len(year) == 2 and mark in "-/"  # a spreadsheet's Mar-21
        if not (named or re.fullmatch(r"(19|20)\d\d", year)) or mark == ".":
            return None
    elif first.isalpha():
        month, day = first, second
    numeric = month.isdigit()
    if not (year + day).isdigit() or len(year) == 1:
        return None
    number = int(month) if numeric else _MONTHS.index(month[:3].lower()) + 1
    low, high = sorted([number, int(day)])
    if (numeric and mark in (" ", ", ")) or not 1 <= low <= 12 or high > (31 if third else 12):
        return None
    swappable = numeric and bool(third) and not year_leads
    return Written(int(year), number, int(day), 0, None, swappable, len(year) == 2)


def _fields(moment: dt.date, short_year: bool = False) -> Written:
    if not isinstance(moment, dt.datetime):
        return Written(moment.year, moment.month, moment.day)
    seconds = 3600 * moment.hour + 60 * moment.minute + moment.second
    offset = None if (zone := moment.utcoffset()) is None else zone.total_seconds()
    return Written(moment.year, moment.month, moment.day, seconds, offset, False, short_year)


def _check_format(layout: str) -> str:
    try:
        dt.datetime.strptime("?", layout)
    except (ValueError, re.error) as error:
        if "does not match" not in str(error):
            raise ValueError(f"It is not a date format: {error}") from None
    return layout


DateFormat = Annotated[str, AfterValidator(_check_format)]


def padded(text: str, layout: str) -> str:
    """A date such as 01022020 loses its first digit where it is stored as a number."""
    return text.zfill(len(_EPOCH.strftime(layout))) if text.isdigit() else text


def day_is_first(layout: str | None) -> bool | None:
    """None if the layout does not say, as when the year leads."""
    match = re.match(r"(?:%[aA]\W*)?%(d\W*%m|m\W*%d)", layout or "")
    return None if match is None else match[1].startswith("d")


class DateReading(Reading):
    """Any spelling that leaves no doubt is read. The fields settle the others."""

    layout: DateFormat | None = None  # the user's, which is tried first
    day_first: bool | None = None
    first_year: Annotated[int, Field(ge=1, le=9900)] = 1969  # of the 100 that two digits can name
    zoned: bool = False

    @classmethod
    def fit(cls, column: Column, fitting: Fitting) -> Self:
        reading = cls().respelled(fitting.spelling)
        if column.values.dtype.kind == "M":
            return reading.changed(zoned=getattr(column.values, "tz", None) is not None)
        dates = reading.dates_in(column)
        if reading.day_first is None:
            swappable = (date for date in dates.values() if date.swappable)
            shown = Counter(date.day > 12 for date in swappable if date.day > 12 or date.month > 12)
            order = max(sorted(shown), key=shown.__getitem__, default=None)
            reading = reading.changed(day_first=order)
            for cell, date in dates.items():
                # 01/01/2020 reads alike both ways, but the next file's dates would not.
                if date.swappable and order is None:
                    raise _either_order(cell, date).at(column, cell)
        if short := {date.year % 100: cell for cell, date in dates.items() if date.short_year}:
            years = _century(sorted(short))
            reading = reading.changed(first_year=(years[0] + years[-1] + 1) // 2 - 50)
            if not (years[0] in _USUAL_YEARS and years[-1] in _USUAL_YEARS):
                rest = f". Its years are read as {years[0]} to {years[-1]}; if that is the wrong"
                fitting.notices[column.name, "century"] = column.remark(
                    EncodingWarning,
                    short[years[0] % 100],
                    f"{rest} century, write all four digits.",
                )
        zoned = sum(date.offset is not None for date in dates.values())
        return reading.changed(zoned=2 * zoned > len(dates))

    def dates_in(self, column: Column) -> dict[Any, Written]:
        """Those of its cells that look like dates."""
        if (key := (self.layout, *self.missing)) not in column.parsed:
            cells = self.present(column)
            column.parsed[key] = {cell: date for cell in cells if (date := self.written(cell))}
        return cast(dict[Any, Written], column.parsed[key])

    def written(self, cell: Any) -> Written | None:
        if isinstance(cell, _TYPED):
            return _fields(getattr(cell, "start_time", cell))
        text = cell if isinstance(cell, str) else as_text(cell)
        if self.layout:
            with contextlib.suppress(ValueError):
                moment = dt.datetime.strptime(padded(text, self.layout), self.layout)
                date = _fields(moment, "%y" in self.layout)
                return date._replace(offset=0) if text.endswith(("Z", "UTC", "GMT")) else date
        if text[:4].isdigit() and (len(text) == 8 or not text.replace(".", "").isdigit()):
            try:
                return _fields(dt.datetime.fromisoformat(text))
            except ValueError:
                pass
        return as_written(text)

    def read(self, cell: Any, known: Callable[[Any], Written | None] = {}.get) -> float:
        """Whole seconds since 1970, in UTC if the dates have time zones."""
        if (date := known(cell)) is None and self.lacks(cell):
            return math.nan
        if (date := date or self.written(cell)) is None:
            raise Unreadable(f", which is not a date. {OR_BLANK}", Fix("date_format"))
        year, month, day = date[:3]
        if date.swappable and self.day_first is None and day != month and max(day, month) <= 12:
            raise _either_order(cell, date)
        if date.swappable and (month > 12 if self.day_first is None else not self.day_first):
            month, day = day, month
        if date.short_year:
            year = self.first_year + (year - self.first_year) % 100
        if (date.offset is not None) != self.zoned:
            own, usual = ("no", "one") if self.zoned else ("a", "none")
            raise Unreadable(f", which has {own} time zone, but its dates have {usual}.")
        try:
            midnight = 86400.0 * (dt.date(year, month, day).toordinal() - _EPOCH.toordinal())
        except ValueError:
            order = f" with the {'day' if self.day_first else 'month'} first" * date.swappable
            fixes = [Fix("date_format")] * date.swappable
            raise Unreadable(f", which is not a date{order}. {OR_BLANK}", *fixes) from None
        return midnight + int(date.seconds) - (date.offset or 0)

    def read_floats(self, column: Column, notices: Notices) -> Floats:
        if column.values.dtype.kind == "M":
            index = pd.DatetimeIndex(column.values)
            if (index.tz is not None) == self.zoned:
                moments = np.array(index.tz_convert(None) if self.zoned else index, "M8[s]")
                return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
        known = column.parsed.get((self.layout, *self.missing), {})  # in a fit
        return read_rows(column, partial(self.read, known=known.get))

    def respelled(self, spelling: Spelling) -> Self:
        reading, layout = super().respelled(spelling), spelling.date_format
        return reading.changed(layout=layout, day_first=day_is_first(layout)) if layout else reading


def _either_order(cell: str, date: Written) -> Unreadable:
    mark = next((character for character in cell if character in "-/."), "/")
    year = "%y" if date.short_year else "%Y"
    layouts = mark.join(["%d", "%m", year]), mark.join(["%m", "%d", year])
    rest = ", where either the day or the month could come first."
    return Unreadable(rest, Fix("date_format", layouts))


def _century(short: list[int]) -> list[int]:
    """Rising years that end in these digits, and lie as close together as they can.

    The clock plays no part, so that one table always gives one model.
    """
    years = sorted(1969 + (year - 1969) % 100 for year in short)
    if years[-1] in _USUAL_YEARS:
        return years
    start = short[int(np.diff(short, prepend=short[-1] - 100).argmax())]
    years = sorted(start + (year - start) % 100 for year in short)
    middle = (years[0] + years[-1]) // 2
    return [year - middle + 1940 + (middle - 1940) % 100 for year in years]
