"""Columns of clock times without a date, such as 14:30 or 2:30 PM, and of short durations."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tmkit.descriptions.bit import Bit
from tmkit.encoders._cells import as_seconds
from tmkit.encoders._coder import Fitting, Flags, OrderedCoder, Rising, gaps_or_typical
from tmkit.encoders._numbers import seconds_of
from tmkit.encoders._problems import Notices
from tmkit.encoders._reading import OR_BLANK, Reading, Unreadable
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats, find_thresholds

LATEST = 100 * 3600  # a bit's name has two digits for the hour


class TimeReading(Reading):
    def read(self, cell: Any) -> float:
        if self.lacks(cell):
            return math.nan
        if (seconds := as_seconds(cell)) is None:
            raise Unreadable(f", which is not a time such as 14:30. {OR_BLANK}")
        return seconds

    def read_floats(self, column: Column, notices: Notices) -> Floats:
        is_typed = column.values.dtype.kind == "m"
        return seconds_of(column.values) if is_typed else super().read_floats(column, notices)


class TimeCoder(OrderedCoder):
    kind: Literal["time"] = "time"
    reading: TimeReading
    seconds: Rising[Annotated[int, Field(ge=0, lt=LATEST)]]

    @classmethod
    def fit(cls, column: Column, fitting: Fitting, n_bits: int) -> "TimeCoder":
        """Cuts at whole hours or minutes where those have enough distinct values."""
        reading = TimeReading(missing=fitting.spelling.missing_among_numbers)
        seconds, n_bits = reading.read_floats(column, {}), min(n_bits, fitting.most)
        known = np.floor(seconds[~np.isnan(seconds)]).clip(0, LATEST - 1)
        for unit in 3600, 60, 1:
            if not (known % unit).any() or len(np.unique(known // unit)) > n_bits:
                break
        cuts = {(int(cut) + 1) * unit for cut in find_thresholds(known // unit, n_bits, "quantile")}
        return cls(
            column=column.name, reading=reading, seconds=sorted(cuts), **gaps_or_typical(seconds)
        )

    def value_bits(self) -> list[Bit]:
        """The times are padded, so that as text they sort as they do on the clock."""
        times = (f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in self.seconds)
        return [Bit(self.column, "at_least", time.removesuffix(":00")) for time in times]

    def compare(self, values: Floats, planes: Flags) -> None:
        np.greater_equal(values, np.array(self.seconds)[:, None], out=planes)
