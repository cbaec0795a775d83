"""Columns of dates and times: a thermometer on the moment, and bits for its place in cycles."""

import datetime
import re
import warnings
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format
from pydantic import AfterValidator, Field

from tmkit import ConfigError, DataError
from tmkit.base.wording import as_text, listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._coder import Coder, Flags, Notices, Rising
from tmkit.encoders._numbers import is_gap_word
from tmkit.encoders._problems import AmbiguousColumnError, UnreadableDateError
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import find_thresholds

Part = Literal["month", "day", "weekday", "hour"]
PARTS: tuple[Part, ...] = get_args(Part)
Moments = NDArray[np.datetime64]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ISO = "ISO8601"
_MONTH_LAYOUTS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y")
_MONTH_LIKE = re.compile(r"(19|20)\d\d[-/]\d\d|(\d\d?/|[a-z]{3,9}[- ])(19|20)\d\d", re.IGNORECASE)
# Narrower than pandas, which takes "2020", "May" and "now" for dates.
_DATE_LIKE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d?[- ]MONTH,?[- ]\d\d(\d\d)?|MONTH \d\d?,? \d{4})((,? |T)\d\d?:\d\d.*)?".replace(
        "MONTH", r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    ),
    re.IGNORECASE,
)
_ZONE = re.compile(r":\d\d(\.\d+)?\s?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")
_SHORT_YEAR = re.compile(r"\d\d?[-/ ](\d\d?|[A-Za-z]+)[-/ ](?=\d\d\b)")


def looks_like_date(value: object) -> bool:
    if isinstance(value, str):
        return bool(_DATE_LIKE.fullmatch(value))
    return isinstance(value, datetime.date | pd.Period)


def _parse(texts: list[str], layout: str) -> Moments:
    try:
        parsed = pd.to_datetime(texts, format=layout, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise ConfigError(f"{layout!r} is not a date format: {error}") from None
    moments = np.array(parsed.tz_localize(None), "M8[s]")
    # pandas reads the clock for these words, and takes any four digits for a year.
    false = re.compile(r"now|today|\d{4}" if layout == _ISO else "now|today")
    moments[[bool(false.fullmatch(text)) for text in texts]] = np.datetime64("NaT", "s")
    return moments


def _layouts_like(text: str) -> list[str]:
    """pandas guesses from one value, so ask it for both orders of day and month."""
    if short := _SHORT_YEAR.match(text):  # it knows only years of four digits
        text = f"{short[0]}20{text[short.end() :]}"
    text = re.sub(r"\d\d?(:[\d:]+ ?)[AP]M", r"11\1AM", text, flags=re.I)  # and only mornings
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(text, dayfirst=first) for first in (True, False)]
    layouts = [guess.replace("%Y", "%y") if short else guess for guess in guesses if guess]
    # "May" is both the short and the long name.
    layouts += [layout.replace("%B", "%b") for layout in layouts]
    return [layout for layout in dict.fromkeys(layouts) if not re.match("%Y.?%d", layout)]


def layout_of_months(values: list[Any]) -> str | None:
    """The format of values that are all months without a day, such as 2020-03 or Mar 2020."""
    if not all(isinstance(value, str) and _MONTH_LIKE.fullmatch(value) for value in values):
        return None
    return next((each for each in _MONTH_LAYOUTS if not np.isnat(_parse(values, each)).any()), None)


def choose_layout(column: Column, given: str | None, known: str | None = None) -> str:
    """The first of `given` and `known` that reads any of the column's strings, or else their own.

    One format is given for a whole table, whose columns of dates need not be written alike.
    """
    values = [] if column.values.dtype.kind == "M" else column.distinct[1]
    texts = [value for value in values if isinstance(value, str) and not is_gap_word(value)]
    for layout in filter(None, (given, known)):
        if not np.isnat(_parse(texts, layout)).all():
            return layout
    found = _find_layout(column.name, texts, _day_is_first(given or "")) if texts else _ISO
    return found if found != _ISO else given or known or _ISO


def _day_is_first(layout: str) -> bool | None:
    """None if the layout leaves no room for doubt, as when the year leads."""
    match = re.match("%d.%m|%m.%d", layout)
    return None if match is None else match[0].startswith("%d")


def _find_layout(name: str, texts: list[str], day_first: bool | None) -> str:
    """The format that reads most of the strings, unless two disagree."""
    sample = next(filter(looks_like_date, texts), None)
    if sample is None:
        return layout_of_months(texts) or _ISO
    layouts = _layouts_like(sample)
    if day_first is not None:
        layouts = [layout for layout in layouts if _day_is_first(layout) in (None, day_first)]
    readings = {layout: _parse(texts, layout) for layout in [_ISO, *layouts]}
    best = min(readings, key=lambda layout: np.isnat(readings[layout]).sum())
    unread = np.isnat(readings[best])
    for layout, moments in readings.items():
        differs = (moments != readings[best]) & ~unread
        # 01/01/2020 reads alike both ways, but the next file's dates would not.
        swapped = "%m" in layout and "%m" in best and layout != best
        if (np.isnat(moments) == unread).all() and not unread.all() and (differs.any() or swapped):
            raise AmbiguousColumnError(
                name,
                f"Column {name!r} has dates such as {texts[differs.argmax()]!r}, where "
                "either the day or the month could come first.",
                "date_format",
                f"Pass date_format={best!r} or {layout!r}.",
            )
    return best


def read_dates(column: Column, layout: str) -> tuple[Moments, bool | None]:
    """Whole seconds, in UTC if the values have time zones; and whether they do, if any shows."""
    if column.values.dtype.kind == "M":
        index = pd.DatetimeIndex(column.values)
        zoned = index.tz is not None
        moments = np.array(index.tz_convert(None) if zoned else index, "M8[s]")
        return moments, None if np.isnat(moments).all() else zoned
    codes, distinct = column.distinct
    texts = [_as_text(value) for value in distinct]
    moments = _parse(texts, layout)
    # Another file may hold true dates, or ISO 8601, where the training file had a local format.
    again = [place for place in np.flatnonzero(np.isnat(moments)) if looks_like_date(texts[place])]
    moments[again] = _parse([texts[place] for place in again], _ISO)
    for place in np.flatnonzero(np.isnat(moments)):
        if not is_gap_word(texts[place]):
            raise UnreadableDateError(
                f"Column {column.name!r} is read as dates in the format {layout}, but has "
                f"{listed([distinct[place]])} in {column.row_of(codes == place)}. Correct it, "
                "leave it blank, or give another date format."
            )
    zones = {bool(_ZONE.search(text)) for text in texts if not is_gap_word(text)}
    if len(zones) > 1:
        raise DataError(f"Column {column.name!r} mixes times with and without a time zone.")
    return np.append(moments, np.datetime64("NaT", "s"))[codes], next(iter(zones), None)


def _as_text(value: Any) -> str:
    if isinstance(value, pd.Period):
        value = value.start_time
    return value.isoformat() if isinstance(value, datetime.date) else as_text(value)


def _part(moments: Moments, part: Part) -> NDArray[np.float64]:
    field = "day_of_week" if part == "weekday" else part
    return np.asarray(getattr(pd.DatetimeIndex(moments), field), np.float64)


def _are_months(moments: Moments) -> bool:
    return bool((moments == moments.astype("M8[M]")).all())


def _cut_moments(moments: Moments, n_bits: int) -> list[str]:
    """In the coarsest unit that has enough distinct values, or that loses nothing."""
    for unit in ("M",) if _are_months(moments) else ("D", "h", "m", "s"):
        ticks = moments.astype(f"M8[{unit}]")
        if (ticks == moments).all() or len(np.unique(ticks)) > n_bits:
            break
    cuts = np.unique(np.floor(find_thresholds(ticks.astype(np.float64), n_bits, "quantile")))
    starts = (cuts.astype(np.int64) + 1).astype(ticks.dtype)
    shown = starts.astype("M8[D]" if unit in "MD" else "M8[s]")
    return [str(start).replace("T", " ") for start in shown]


def _check_moment(text: str) -> str:
    np.datetime64(text, "s")
    return text


_Moment = Annotated[
    str, Field(pattern=r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?$"), AfterValidator(_check_moment)
]


class DateCoder(Coder):
    kind: Literal["date"] = "date"
    layout: str
    zoned: bool
    moments: Rising[_Moment]
    cycles: dict[Literal["month", "day", "hour"], Rising[float]]
    weekdays: Rising[Annotated[int, Field(ge=0, le=6)]]

    unflagged_gaps = "earlier than every date"

    @classmethod
    def fit(
        cls, column: Column, n_bits: int, parts: tuple[Part, ...], layout: str | None
    ) -> "DateCoder":
        layout = choose_layout(column, layout)
        moments, zoned = read_dates(column, layout)
        known = moments[~np.isnat(moments)]
        if ((known < np.datetime64("0001")) | (known >= np.datetime64("10000"))).any():
            raise DataError(f"Column {column.name!r} has a date outside the years 1 to 9999.")
        weekdays = np.unique(_part(known, "weekday")).astype(int).tolist()
        if _are_months(known):
            weekdays = []
        return cls(
            column=column.name,
            missing_bit=len(known) < len(moments),
            layout=layout,
            zoned=bool(zoned),
            moments=_cut_moments(known, n_bits),
            cycles={
                part: find_thresholds(_part(known, part), n_bits, "quantile")
                for part in parts
                if part != "weekday"
            },
            weekdays=weekdays if "weekday" in parts and len(weekdays) > 1 else [],
        )

    def _cycles(self) -> list[tuple[Part, list[float]]]:
        """In a fixed order, since JSON's keys have none."""
        return [(p, self.cycles[p]) for p in ("month", "day", "hour") if p in self.cycles]

    def value_bits(self) -> list[Bit]:
        return [
            *(Bit(self.column, "at_least", moment) for moment in self.moments),
            *(Bit(self.column, "above", t, part) for part, cuts in self._cycles() for t in cuts),
            *(Bit(self.column, "equals", _WEEKDAYS[day], "weekday") for day in self.weekdays),
        ]

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        moments, zoned = read_dates(column, self.layout)
        if zoned not in (None, self.zoned):
            had, has = ("no", "a") if zoned else ("a", "no")
            raise DataError(
                f"Column {self.column!r} has {has} time zone, and had {had} time zone in training."
            )
        np.concatenate(
            [
                moments >= np.array(self.moments, "M8[s]")[:, None],
                *(_part(moments, part) > np.array(cuts)[:, None] for part, cuts in self._cycles()),
                _part(moments, "weekday") == np.array(self.weekdays)[:, None],
            ],
            out=planes,
        )
        return np.isnat(moments)
