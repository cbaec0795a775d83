"""Columns of clock times without a date, such as 14:30 or 2:30 PM."""

import datetime
import re
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tmkit.base.wording import listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._coder import Coder, Flags, Notices, Rising
from tmkit.encoders._numbers import is_gap_word
from tmkit.encoders._problems import UnreadableDateError
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats, find_thresholds

# Hours go past 24 in timetables, and in the time that something took.
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?(?:\s?([ap])\.?m\.?)?", re.I)


def as_seconds(value: object) -> int | None:
    """Since 00:00. None for what is no clock time."""
    if not (isinstance(value, str | datetime.time) and (match := _CLOCK.fullmatch(str(value)))):
        return None
    hours, minutes, seconds = (int(field or 0) for field in match.groups()[:3])
    if half := match[4]:
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (half in "pP")
    return 3600 * hours + 60 * minutes + seconds


def _read(column: Column) -> Floats:
    codes, distinct = column.distinct
    read = [as_seconds(value) for value in distinct]
    for place, value in enumerate(distinct):
        if read[place] is None and not is_gap_word(value):
            raise UnreadableDateError(
                f"Column {column.name!r} is read as times such as 14:30, but has "
                f"{listed([value])} in {column.row_of(codes == place)}. Correct it, or leave it "
                "blank."
            )
    return np.array([*read, None], np.float64)[codes]


class TimeCoder(Coder):
    kind: Literal["time"] = "time"
    seconds: Rising[Annotated[int, Field(ge=0, lt=100 * 3600)]]

    unflagged_gaps = "earlier than every time"

    @classmethod
    def fit(cls, column: Column, n_bits: int) -> "TimeCoder":
        """Cuts at whole hours or minutes where those have enough distinct values."""
        seconds = _read(column)
        known = seconds[~np.isnan(seconds)]
        for unit in 3600, 60, 1:
            if not (known % unit).any() or len(np.unique(known // unit)) > n_bits:
                break
        cuts = {(int(cut) + 1) * unit for cut in find_thresholds(known // unit, n_bits, "quantile")}
        return cls(column=column.name, missing_bit=len(known) < len(seconds), seconds=sorted(cuts))

    def value_bits(self) -> list[Bit]:
        """The times are padded, so that as text they sort as they do on the clock."""
        times = (f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in self.seconds)
        return [Bit(self.column, "at_least", time.removesuffix(":00")) for time in times]

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        seconds = _read(column)
        np.greater_equal(seconds, np.array(self.seconds)[:, None], out=planes)
        return np.isnan(seconds)
