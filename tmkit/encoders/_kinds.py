"""Tells from its values what kind of column this is."""

import datetime
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmkit.encoders._cells import CURRENCY, MONTH, TRUTHS, Amount, are_codes, as_seconds, cell_text
from tmkit.encoders._moments import DateReading, padded
from tmkit.encoders._numbers import (
    FEW,
    NAMELIKE,
    NumberReading,
    amounts_in,
    are_spans,
    merged_integers,
    usual_unit,
)
from tmkit.encoders._problems import AmbiguousColumnError, ColumnError, EncodingWarning, Fix
from tmkit.encoders._reading import Reading, Spelling
from tmkit.encoders._source import Column
from tmkit.encoders._thresholds import Floats
from tmkit.encoders._times import LATEST, TimeReading

Kind = Literal["number", "category", "date", "time", "text", "missing", "drop"]

_ENOUGH_ROWS = 20  # below this, that values seldom repeat says nothing
_NEARLY_ALL = 0.9
# Without regard to case, since headers get retyped. That takes a list of words that end in "id".
_ID_NAME = re.compile(r".*id|id[\W_].*|index|key|no\.?|#|row[\W_]?(n\w*)?|unnamed: \d+", re.I)
_ORDINARY_NAME = re.compile(r".*(paid|acid|lipid|fluid|liquid|solid|grid)|(.*[\W_])?[ab]id", re.I)
_VERSION = re.compile(r"(1[0-2]|\d)(\.[1-9]?\d){2}")  # a date would have 01.02.21, or 31.1.21
_RATIO = re.compile(r"\d:\d\d")
# Dates that lack a year, are in another language, name a quarter or a week, or are impossible.
_NEARLY_A_DATE = re.compile(
    rf"\d\d?\W+({MONTH})|({MONTH})\W+\d\d?|.{{0,12}}\b\d\d?\W+[^\W\d]{{3,}}\W+(\w+ )?(19|20)\d\d"
    r"|q[1-4]\W*(\d\d){1,2}|\d{4}\W*[qw]\d\d?|\d\d?[-./]\d\d?[-./]\d\d(\d\d)?\b.*"
    rf"|\d{{4}}[-./]\d\d?[-./]\d\d?\b.*|\W?\d\d?\W?({MONTH})\W?\d\d.*"
    rf"|(\w+\W+)?({MONTH})\W+\d\d?\W[\W\d]*(\w+ )?(19|20)\d\d",
    re.I,
)


@dataclass(frozen=True)
class Guess:
    kind: Kind
    doubt: EncodingWarning | None = None  # a cell that speaks for another kind
    identifier: str | None = None  # why it looks like one


def guess_kind(column: Column, named: bool, spelling: Spelling) -> Guess:
    dtype = column.values.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return Guess("category")
    if dtype.kind in "mM":
        return Guess("date") if dtype.kind == "M" else _spans(TimeReading().read_floats(column, {}))
    if spelling.date_format and _fit_exactly(column, spelling):
        return Guess("date")
    if column.is_numeric:
        return _numbers(column, named, spelling)
    rows = Reading(missing=spelling.missing_among_numbers).present(column)
    if not rows or all(str(cell).lower() in TRUTHS for cell in rows):
        return Guess("category")
    if are_codes(rows):
        return _strings(column, spelling)
    n_rows, amounts = sum(rows.values()), amounts_in(column, rows)
    if _are_dates(column, rows, amounts, spelling):
        return Guess("date")
    # A few may as well be ratios, such as 1:20.
    if are_spans(rows, amounts) and (
        len(rows) > FEW or not all(_RATIO.fullmatch(str(c)) for c in rows)
    ):
        return _spans(np.array(list(map(as_seconds, rows)), np.float64))
    if _are_names(rows, amounts):
        return _strings(column, spelling)
    words = words_among(rows, amounts)
    if len(rows) <= FEW:  # "2-" is a grade sooner than it is minus two
        words |= {cell: rows[cell] for cell in amounts if re.fullmatch(r"\d-", str(cell))}
    if not words:
        return _numbers(column, named, spelling)
    word, numeric = min(words, key=words.__getitem__), mostly_numbers(rows, amounts)
    # A few values, none of them a rarity, are categories such as 2, 4 and "5 or more". With a
    # unit, they are the answers on a form: "< 1 year" to "10+ years".
    few = 2 * FEW if all(amount.unit.isalpha() for amount in amounts.values()) else FEW
    if numeric and (len(rows) > few or words[word] < max(2, n_rows / 50)):
        fixes = [Fix("kinds", ({column.name: "category"},), "to read every value as a category")]
        rest = ", in another unit than its other numbers. Write them alike."
        if word not in amounts or (amounts[word].unit.isalpha() and not usual_unit(rows, amounts)):
            fixes.insert(0, Fix("kinds", ({column.name: "number"},), "to count words as missing"))
            rest = ", among numbers. Correct it, or leave it blank."
        raise column.remark(AmbiguousColumnError, word, rest, *fixes)
    notice = None
    if numeric or sum(words.values()) <= n_rows / 2:
        notice = column.remark(EncodingWarning, word, ", among numbers.")
    elif 2 * len(dates := [c for c in rows if _NEARLY_A_DATE.fullmatch(str(c)[:99])]) > len(rows):
        rest = ", which looks like a date but cannot be read as one."
        fix = Fix("date_format", (), "if one fits them")
        notice = column.remark(EncodingWarning, dates[0], rest, fix)
    return _strings(column, spelling, notice)


def _strings(column: Column, spelling: Spelling, notice: EncodingWarning | None = None) -> Guess:
    # A word for a missing value counts no more than an empty cell does.
    rows = Reading(missing=spelling.missing_among_words).present(column) or column.counts
    distinct, n_rows = list(rows), sum(rows.values())
    repeat = n_rows >= _ENOUGH_ROWS and len(distinct) <= max(FEW, n_rows / 2)
    if repeat and len(distinct) <= 10 * FEW:
        return Guess("category", notice)
    sample = sorted(map(str, distinct))[:: max(1, len(distinct) // 1000)]  # in any order of rows
    starts = [word[0].islower() for text in sample for word in text.split()]
    length = len(starts) / len(sample)
    # Names and addresses have several words too, but few, and they start with capitals.
    is_prose = length >= 8 or (length >= 3 and sum(starts) > len(starts) / 2)
    if repeat or n_rows < _ENOUGH_ROWS:
        return Guess("text" if is_prose else "category", notice)
    if is_prose or (length >= 3 and _words_recur(sample)):
        return Guess("text")
    kind: Kind = "text" if length >= 2 else "category"
    return Guess(kind, notice, f"{len(distinct):,} distinct values in {n_rows:,} rows")


def _words_recur(texts: list[str]) -> bool:
    """As in titles or a bank's entries, and not in names. Words that all have do not count."""
    counts = Counter(word for text in texts for word in set(text.split()))
    telling = [count for count in counts.values() if count < len(texts)]
    return sum(telling) > 3 * len(telling)


def _are_dates(
    column: Column, rows: dict[Any, int], amounts: dict[Any, Amount], spelling: Spelling
) -> bool:
    half = sum(rows.values()) / 2
    if sum(map(rows.__getitem__, amounts)) >= half:
        return False
    if not spelling.date_format and all(_VERSION.fullmatch(str(cell)) for cell in rows):
        return False
    dates = DateReading().respelled(spelling).dates_in(column)
    return sum(rows[cell] for cell in dates if cell not in amounts) > half


def _are_names(rows: dict[Any, int], amounts: dict[Any, Amount]) -> bool:
    """A few values such as 1Story, 1.5Fin and SLvl, or 2XL and 3XL. Not 1 day and 2 days."""
    units = {amount.unit for amount in amounts.values()} if len(rows) <= FEW else set()
    if not units or not all(unit.isalpha() and not CURRENCY.fullmatch(unit) for unit in units):
        return False
    return len(units) > 1 or units.pop()[0].isupper()


def _fit_exactly(column: Column, spelling: Spelling) -> bool:
    """Numbers such as 20210503 are dates only if the user's format writes every one of them."""
    layout, reading = str(spelling.date_format), Reading(missing=spelling.missing_among_numbers)
    cells = (padded(cell_text(cell), layout) for cell in reading.present(column))
    with suppress(ValueError):
        fits = {datetime.datetime.strptime(cell, layout).strftime(layout) == cell for cell in cells}
        return fits == {True}
    return False


def _spans(seconds: Floats) -> Guess:
    """Times are cut at whole seconds and named by the clock. Other durations are numbers."""
    known = seconds[~np.isnan(seconds)]
    fits = len(known) and known.min() >= 0 and known.max() < LATEST
    return Guess("time" if fits and (known.max() >= 3600 or not (known % 1).any()) else "number")


def _numbers(column: Column, named: bool, spelling: Spelling) -> Guess:
    """An array's columns are never identifiers: whoever made it has chosen its features."""
    name, kind, head = column.name.strip(), column.values.dtype.kind, column.values[:100]
    named_like_one = _ID_NAME.fullmatch(name) and not _ORDINARY_NAME.fullmatch(name)
    if kind == "f" and not spelling.missing and (head > np.floor(head)).any():
        return Guess("number")
    if not column.is_typed and any(
        a.proves and a.by(None) % 1 > 0 for a in column.amounts.values()
    ):
        return Guess("number")
    try:
        values = NumberReading.fit(column, spelling).read_floats(column, {})
    except ColumnError:  # the fit raises it again, with advice
        return Guess("number")
    # Unlike nanoseconds on a clock, codes differ in little but their last digits.
    merged = merged_integers(column, values)
    if merged and (len(column.counts) <= 10 * FEW or 2 * len(merged) > len(column.counts)):
        return _strings(column, spelling) if named else Guess("category")
    known = values[~gaps] if (gaps := np.isnan(values)).any() else values
    n_rows = len(known)
    if not named or n_rows < _ENOUGH_ROWS or (kind not in "iu" and (known > np.floor(known)).any()):
        return Guess("number")
    if named_like_one and len(np.unique(known)) + len(merged) >= _NEARLY_ALL * n_rows:
        return Guess("number", identifier="whole numbers that seldom repeat")
    # Twice the count, so that the row numbers of a shuffled training share are caught too.
    dense = n_rows >= 5 * _ENOUGH_ROWS and known.min() >= 0 and known.max() <= 2 * n_rows
    if dense and known.max() >= n_rows - 1 and len(np.unique(known)) == n_rows:
        return Guess("number", identifier="it numbers the rows")
    return Guess("number")


def words_among(rows: dict[Any, int], amounts: dict[Any, Amount]) -> dict[Any, int]:
    """The cells that are not numbers in the column's unit."""
    units = "", usual_unit(rows, amounts)
    return {c: n for c, n in rows.items() if c not in amounts or amounts[c].unit not in units}


def mostly_numbers(rows: dict[Any, int], amounts: dict[Any, Amount]) -> bool:
    """Ticket numbers, a quarter of which have letters, are not. Numbers and "unknown" are.

    So are numbers in a few units, unlike the seats 7A and 8F, or addresses.
    """
    words = words_among(rows, amounts)
    units = {amounts[cell].unit for cell in words if cell in amounts}
    if len(units) <= FEW / 2:
        units = {unit for unit in units if not NAMELIKE.fullmatch(unit)}
        words = {c: n for c, n in words.items() if c not in amounts or amounts[c].unit not in units}
    n_numbers = len(rows) - len(words)
    share = 1 - sum(words.values()) / max(1, sum(rows.values()))
    few_words = len(words) <= FEW / 2 and n_numbers > len(words)
    nearly_all = max(share, n_numbers / max(1, len(rows))) >= _NEARLY_ALL
    return bool(rows) and (few_words or nearly_all) and not _are_names(rows, amounts)
