"""Columns of numbers, however they are written or stored, and their thermometer."""

import bisect
import contextlib
import datetime
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tmkit.base.wording import as_text, listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._cells import CURRENCY, TRUTHS, Amount, as_amount, as_float, as_seconds
from tmkit.encoders._coder import Fitting, Flags, OrderedCoder, Rising, gaps_or_typical
from tmkit.encoders._problems import EncodingWarning, Fix, Notices
from tmkit.encoders._reading import OR_BLANK, Mark, Reading, Spelling, Unreadable, read_rows
from tmkit.encoders._source import IN_DOUBT, Column
from tmkit.encoders._target_cuts import thresholds_by_target
from tmkit.encoders._thresholds import Floats, Strategy, find_thresholds

EXACT_FLOATS = 2**53  # past this, a float cannot hold every whole number
FEW = 10  # so many distinct values can be categories, whatever they look like
NAMELIKE = re.compile(r"[A-Z]|st|nd|rd|th")  # as in the seat 12A, or the 1st class

_EITHER_MARK = Fix("decimal", (".", ","))


def amounts_in(column: Column, cells: dict[Any, int]) -> dict[Any, Amount]:
    """Those of these cells of the column that are numbers."""
    return {cell: amount for cell, amount in column.amounts.items() if cell in cells}


def usual_unit(cells: dict[Any, int], amounts: dict[Any, Amount]) -> str:
    """In "2 k" among bare numbers, the k is no unit. A bare 0 goes with any."""
    rows = defaultdict[str, int](int)
    for cell, amount in amounts.items():
        if amount.unit or amount.by(None):
            rows[amount.unit] += cells[cell]
    unit = min(filter(None, rows), key=lambda each: (-rows[each], each), default="")
    share = rows[unit] / max(1, sum(rows.values()))
    if NAMELIKE.fullmatch(unit):
        return unit if len(amounts) > FEW and share >= 0.9 else ""
    return unit if share >= 0.5 or CURRENCY.fullmatch(unit) else ""


def are_spans(cells: dict[Any, int], amounts: dict[Any, Amount]) -> bool:
    """Whether most are clock times or durations. "5 m" is one only beside the likes of "1h 5m"."""
    spans = [] if len(amounts) == len(cells) else [c for c in cells if as_seconds(c) is not None]
    return 2 * sum(map(cells.__getitem__, spans)) > sum(cells.values()) and not all(
        cell in amounts for cell in spans
    )


def _two_readings(amount: Amount) -> Unreadable:
    point, comma = (as_text(amount.by(mark)) for mark in ".,")
    rest = f", which is {point} with a decimal point and {comma} with a decimal comma."
    return Unreadable(rest, _EITHER_MARK)


class NumberReading(Reading):
    """`decimal` settles cells such as 1,250, and is None if training did not show the mark."""

    decimal: Mark | None = None
    unit: str = ""
    skip_words: bool = False
    durations: bool | None = False  # None in older files, which did not say

    @classmethod
    def fit(cls, column: Column, spelling: Spelling, skip_words: bool = False) -> Self:
        mark: Any = spelling.decimal or spelling.usual_mark
        reading = cls(missing=spelling.missing_among_numbers, decimal=mark, skip_words=skip_words)
        if column.is_typed:
            return reading.changed(durations=True) if column.values.dtype.kind == "m" else reading
        cells = reading.present(column)
        amounts = amounts_in(column, cells)
        if are_spans(cells, amounts):
            return reading.changed(durations=True)
        proofs = Counter(amount.proves for amount in amounts.values() if amount.proves)
        mark = spelling.decimal or max(sorted(proofs), key=proofs.__getitem__, default=mark)
        for cell, amount in amounts.items():
            if amount.proves not in (None, mark):
                rest = f", but the decimal mark there is {mark!r}. {OR_BLANK}"
                raise Unreadable(rest).at(column, cell)
        reading = reading.changed(decimal=mark, unit=usual_unit(cells, amounts))
        if mark is None and any(amount.is_ambiguous for amount in amounts.values()):
            reading.read_floats(column, {})  # 1.250 has a point, unless something says otherwise
            return reading.changed(decimal=".")
        return reading

    @property
    def takes_numbers_as_they_are(self) -> bool:
        return not (self.missing or self.durations or self.unit == "%")

    def read(self, cell: Any, parse: Callable[[Any], Amount | None] = as_amount) -> float:
        """Durations are seconds."""
        if type(cell) in (int, float) and self.takes_numbers_as_they_are:
            return as_float(cell)
        amount = parse(cell)
        is_usual = amount and amount.unit == self.unit and (self.decimal or not amount.is_ambiguous)
        if amount and is_usual and not (self.missing or self.durations):
            return amount.by(self.decimal)
        if self.lacks(cell):
            return math.nan
        if self.durations or (self.durations is None and isinstance(cell, datetime.timedelta)):
            if (seconds := 0.0 if cell in (0, "0") else as_seconds(cell)) is not None:
                return seconds
            if not (self.skip_words and isinstance(cell, str) and not amount):
                raise Unreadable(f", which is not a duration such as 1:30:00. {OR_BLANK}")
        if amount is None and isinstance(cell, str) and cell.lower() in TRUTHS:
            return float(TRUTHS[cell.lower()])
        if amount is None or (amount.unit.isalpha() and not self.unit):
            if self.skip_words and isinstance(cell, str):
                return math.nan
            if amount is None:
                raise Unreadable(f", which is not a number. {OR_BLANK}")
        if amount.is_ambiguous and not self.decimal and abs(amount.by(".")) > abs(amount.by(",")):
            raise _two_readings(amount)  # 1,250. Until a mark is known, 1.250 has a point.
        number = amount.by(self.decimal)
        if number in self.missing_numbers:
            return math.nan
        # A bare number is taken to be in the column's unit, but 45% may be either 45 or 0.45.
        if amount.unit != self.unit and (amount.unit or (self.unit == "%" and number)):
            usual = f"are in {self.unit!r}" if self.unit else "have no unit"
            raise Unreadable(f", but its numbers {usual}. Write them alike.")
        return number

    def read_floats(self, column: Column, notices: Notices) -> Floats:
        values = column.values
        if values.dtype.kind == "m" and self.durations is not False:
            return seconds_of(values)
        if (column.is_numeric or values.dtype.kind == "b") and not (
            self.durations or self.unit == "%"
        ):
            with contextlib.suppress(TypeError, OverflowError):  # pandas.NA, or a huge integer
                read = _floats(values)
                gaps = list(self.missing_numbers)
                if getattr(values.dtype, "itemsize", 8) == 4 and values.dtype.kind == "f":
                    gaps += [float(np.float32(gap)) for gap in gaps if abs(gap) < 1e38]
                return np.where(np.isin(read, gaps), np.nan, read) if gaps else read
        self._refuse_another_mark(column)
        read_cell = partial(self.read, parse=column.amounts.get)
        read = read_rows(column, read_cell)
        if self.skip_words and (column.name, "words") not in notices:
            cells = self.present(column)
            if words := [cell for cell in cells if math.isnan(read_cell(cell))]:
                rest = f". It is read as numbers, so these count as missing: {listed(words)}."
                notices[column.name, "words"] = column.remark(EncodingWarning, words[0], rest)
        return read

    def _refuse_another_mark(self, column: Column) -> None:
        """The other rows never change how 1.250 is read, but they can show it to be wrong."""
        amounts = column.amounts
        unsure = (text for text, each in amounts.items() if not each.proves and each.is_ambiguous)
        if text := next((text for text in unsure if not self.lacks(text)), None):
            shown = {amount.proves for amount in amounts.values()} - {None}
            if not (shown or self.decimal):
                shown = {column.mark_of_file} & {",", IN_DOUBT}
            if shown - {self.decimal or "."}:
                raise _two_readings(amounts[text]).at(column, text)

    def respelled(self, spelling: Spelling) -> Self:
        return super().respelled(spelling).changed(decimal=spelling.decimal or self.decimal)


def seconds_of(durations: Any) -> Floats:
    return _floats(pd.Series(durations).dt.total_seconds())


def _floats(values: Any) -> Floats:
    if isinstance(values, np.ndarray):
        return np.ascontiguousarray(values, np.float64)
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def merged_integers(column: Column, values: Floats) -> list[Any]:
    """The whole numbers in the column that a float cannot tell from another of them."""
    if column.values.dtype.kind in "fm" or not (
        (values >= EXACT_FLOATS).any() or (values <= -EXACT_FLOATS).any()
    ):
        return []
    cells = [cell for cell in column.counts if re.fullmatch(r"[-+]?\d{16,300}", str(cell))]
    floats = Counter(map(float, set(map(int, cells))))
    return [cell for cell in cells if floats[float(cell)] > 1]


def _with_finite_ends(values: Floats, strategy: Strategy) -> Floats:
    """An infinity counts as a value just past the others. Equal steps span only those."""
    if not np.isinf(values).any():
        return values
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    if strategy == "uniform" and low < high:
        return values
    ends = np.nan_to_num([low - max(1, abs(low)), high + max(1, abs(high))])
    return np.asarray(np.clip(values, *ends))


class NumberCoder(OrderedCoder):
    kind: Literal["number"] = "number"
    reading: NumberReading
    comparison: Literal["above", "at_least"]
    thresholds: Rising[float]

    @classmethod
    def fit(
        cls,
        column: Column,
        fitting: Fitting,
        n_bits: int,
        strategy: Strategy,
        skip_words: bool = False,
    ) -> "NumberCoder":
        reading = NumberReading.fit(column, fitting.spelling, skip_words)
        values = reading.read_floats(column, fitting.notices)
        if merged := merged_integers(column, values):
            rest = (
                ", but numbers are compared to 15 digits, and it differs from another past those."
            )
            fix = Fix("kinds", ({column.name: "category"},), "to tell them apart")
            fitting.notices[column.name, "long"] = column.remark(
                EncodingWarning, merged[0], rest, fix
            )
        finite, n_bits = _with_finite_ends(values, strategy), min(n_bits, fitting.most)
        if strategy == "target" and fitting.y is not None:
            thresholds = thresholds_by_target(finite, fitting.targets(len(finite)), n_bits)
        else:
            thresholds = find_thresholds(finite, n_bits, strategy)
        return cls(
            column=column.name,
            reading=reading,
            comparison="at_least" if strategy == "distinct" else "above",
            thresholds=thresholds,
            **gaps_or_typical(values),
        )

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, self.comparison, threshold) for threshold in self.thresholds]

    def compare(self, values: Floats, planes: Flags) -> None:
        compare = np.greater if self.comparison == "above" else np.greater_equal
        compare(values, np.array(self.thresholds)[:, None], out=planes)

    def passed(self, value: float) -> int:
        """How many of the thresholds."""
        find = bisect.bisect_left if self.comparison == "above" else bisect.bisect_right
        return find(self.thresholds, value)

    def mask(self, cell: Any) -> int | None:
        value = self.reading.read(cell)
        return None if math.isnan(value) else (1 << self.passed(value)) - 1
