"""Columns of dates: a thermometer on the moment, and bits for its place in cycles."""

from typing import Annotated, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from tmkit.descriptions.bit import Bit
from tmkit.encoders._coder import Fitting, Flags, OrderedCoder, Rising, gaps_or_typical
from tmkit.encoders._moments import DateReading
from tmkit.encoders._problems import ColumnError
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats, find_thresholds

Part = Literal["month", "day", "weekday", "hour"]
PARTS: tuple[Part, ...] = get_args(Part)
Moments = NDArray[np.datetime64]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the seconds of the years 1 to 9999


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


class DateCoder(OrderedCoder):
    kind: Literal["date"] = "date"
    reading: DateReading
    typical: Annotated[float, Field(ge=_FIRST, le=_LAST)] | None = None
    moments: Rising[_Moment]
    cycles: dict[Literal["month", "day", "hour"], Rising[float]]
    weekdays: Rising[Annotated[int, Field(ge=0, le=6)]]

    @classmethod
    def fit(
        cls, column: Column, fitting: Fitting, n_bits: int, parts: tuple[Part, ...] = PARTS
    ) -> "DateCoder":
        reading = DateReading.fit(column, fitting)
        seconds, n_bits = reading.read_floats(column, {}), min(n_bits, fitting.most)
        if (outside := (seconds < _FIRST) | (seconds > _LAST)).any():
            problem = f"Column {column.name!r} has a date outside the years 1 to 9999."
            raise ColumnError(problem, column=column.name, row=column.labels[outside.argmax()])
        known = seconds[~np.isnan(seconds)].astype("M8[s]")
        parts = parts if fitting.most > 1 else ()
        weekdays = [] if _are_months(known) else np.unique(_part(known, "weekday")).tolist()
        return cls(
            column=column.name,
            reading=reading,
            moments=_cut_moments(known, n_bits),
            cycles={
                part: find_thresholds(_part(known, part), n_bits, "quantile")
                for part in parts
                if part != "weekday"
            },
            weekdays=list(map(int, weekdays)) if "weekday" in parts and len(weekdays) > 1 else [],
            **gaps_or_typical(seconds),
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

    def compare(self, values: Floats, planes: Flags) -> None:
        moments = values.astype("M8[s]")
        np.concatenate(
            [
                moments >= np.array(self.moments, "M8[s]")[:, None],
                *(_part(moments, part) > np.array(cuts)[:, None] for part, cuts in self._cycles()),
                _part(moments, "weekday") == np.array(self.weekdays)[:, None],
            ],
            out=planes,
        )
