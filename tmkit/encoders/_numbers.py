"""Columns of numbers, however they are stored, and their thermometer."""

import contextlib
import datetime
import decimal
import math
import numbers
import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._coder import Coder, Flags, Notices, Rising
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats, Strategy, find_thresholds

# Among numbers or dates these can mean nothing else. Among categories, "NA" may be Namibia.
_GAP_WORDS = frozenset(
    ["na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "."]
)
# Narrower than float(), which takes 1_000.
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|(?ai:inf|infinity))")
_DRESSED_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£¥]?\s?-?(\d{1,3}([\s,.']\d{3})+|\d+)([.,]\d+)?\s?[%$€£¥]?\)?"
)


def is_gap_word(value: object) -> bool:
    return isinstance(value, str) and value.lower() in _GAP_WORDS


def is_dressed_number(value: object) -> bool:
    """Such as 1,5 or $1,200 or 45%: a number, but which one depends on where it was written."""
    return isinstance(value, str) and bool(_DRESSED_NUMBER.fullmatch(value))


def as_number(value: Any) -> float | None:
    """NaN for a spelling of "missing", and None for what is no number. Durations are seconds."""
    if isinstance(value, str):
        if _NUMBER.fullmatch(value):
            return float(value)
        return math.nan if is_gap_word(value) else None
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, numbers.Real | decimal.Decimal):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    return None


def read_numbers(column: Column, skip_words: bool, notices: Notices) -> Floats:
    values = column.values
    if values.dtype.kind in "biuf":
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values, np.float64)
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
    if column.is_numeric:
        with contextlib.suppress(TypeError, OverflowError):  # pandas.NA, or a huge integer
            return np.asarray(values, np.float64)
    if values.dtype.kind == "m":
        return np.asarray(pd.Series(values).dt.total_seconds().to_numpy(float, na_value=np.nan))
    codes, distinct = column.distinct
    read = [as_number(value) for value in distinct]
    words = [place for place, number in enumerate(read) if number is None]
    refused = [
        place
        for place in words
        if not (skip_words and isinstance(distinct[place], str))
        or is_dressed_number(distinct[place])
    ]
    if refused:
        word = distinct[refused[0]]
        advice = PLAIN_NUMBERS if is_dressed_number(word) else "Correct it, or leave it blank."
        raise DataError(
            f"Column {column.name!r} is read as numbers, but has {listed([word])} in "
            f"{column.row_of(codes == refused[0])}. {advice}"
        )
    if words:
        notices.setdefault(
            (column.name, "words"),
            f"Column {column.name!r} is read as numbers, so these count as missing: "
            f"{listed(distinct[place] for place in words)}.",
        )
    return np.array([*read, None], np.float64)[codes]


PLAIN_NUMBERS = "Write numbers with a decimal point, and without thousands marks or units."


class NumberCoder(Coder):
    kind: Literal["number"] = "number"
    comparison: Literal["above", "at_least"]
    thresholds: Rising[float]
    skip_words: bool

    unflagged_gaps = "lower than every threshold"

    @classmethod
    def fit(
        cls,
        column: Column,
        notices: Notices,
        n_bits: int,
        strategy: Strategy,
        skip_words: bool = False,
    ) -> "NumberCoder":
        values = read_numbers(column, skip_words, notices)
        return cls(
            column=column.name,
            missing_bit=bool(np.isnan(values).any()),
            comparison="at_least" if strategy == "distinct" else "above",
            thresholds=find_thresholds(values, n_bits, strategy),
            skip_words=skip_words,
        )

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, self.comparison, threshold) for threshold in self.thresholds]

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        values = read_numbers(column, self.skip_words, notices)
        compare = np.greater if self.comparison == "above" else np.greater_equal
        compare(values, np.array(self.thresholds)[:, None], out=planes)
        return np.isnan(values)
