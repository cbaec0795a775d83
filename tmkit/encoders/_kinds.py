"""Tells from its values what kind of column this is."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmkit.base.wording import listed
from tmkit.encoders._categories import as_truth
from tmkit.encoders._dates import layout_of_months, looks_like_date
from tmkit.encoders._numbers import (
    PLAIN_NUMBERS,
    as_number,
    is_dressed_number,
    is_gap_word,
    read_numbers,
)
from tmkit.encoders._problems import AmbiguousColumnError
from tmkit.encoders._source import Column
from tmkit.encoders._times import as_seconds

Kind = Literal["number", "category", "date", "time", "text", "missing", "drop"]

_FEW = 10  # so many distinct values can be categories, whatever they look like
_ENOUGH_ROWS = 20  # below this, that values seldom repeat says nothing
_NEARLY_ALL = 0.9
# Without regard to case, since headers get retyped. That takes a list of words that end in "id".
_ID_NAME = re.compile(r".*id|id[\W_].*|index|key|no\.?|#|row[\W_]?(n\w*)?|unnamed: \d+", re.I)
_ORDINARY_NAME = re.compile(r".*(paid|acid|lipid|fluid|liquid|solid|grid)|(.*[\W_])?[ab]id", re.I)
_MEASUREMENT = re.compile(r"[-+]?\d[\d.,]*\s?(\D{1,12})")


@dataclass(frozen=True)
class Guess:
    kind: Kind
    notice: str | None = None
    identifier: str | None = None  # why it looks like one


def guess_kind(column: Column, named: bool) -> Guess:
    dtype = column.values.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b":
        return Guess("category")
    if dtype.kind in "mM":
        return Guess("date" if dtype.kind == "M" else "number")
    if column.is_numeric:
        return _numbers(column, named)
    codes, distinct = column.distinct
    counts = np.bincount(codes + 1)[1:].tolist()
    rows = {value: n for value, n in zip(distinct, counts, strict=True) if not is_gap_word(value)}
    if not rows or all(as_truth(value) is not None for value in rows):
        return Guess("category")
    half = sum(rows.values()) / 2
    if sum(n for value, n in rows.items() if looks_like_date(value)) > half:
        return Guess("date")
    if len(rows) > _FEW:  # a few may as well be ratios such as 1:20, or seasons such as 2010-11
        if layout_of_months(list(rows)):
            return Guess("date")
        if sum(n for value, n in rows.items() if as_seconds(value) is not None) > half:
            return Guess("time")
    words = {value: n for value, n in rows.items() if as_number(value) is None}
    if not words:
        return _numbers(column, named)
    word = min(words, key=words.__getitem__)
    problem = (
        f"Column {column.name!r} looks like numbers, but has {listed([word])} in "
        f"{column.row_of(codes == distinct.index(word))}."
    )
    n_rows, with_unit = sum(rows.values()), _share_a_unit(words)
    numeric = with_unit or mostly_numbers(rows, words)
    # A few values, none of them a rarity, are categories such as 2, 4 and "5 or more".
    if numeric and (len(rows) > _FEW or words[word] < max(2, n_rows / 50)):
        advice = _advice(column.name, with_unit or is_dressed_number(word))
        raise AmbiguousColumnError(column.name, problem, "kinds", advice)
    doubtful = numeric or sum(words.values()) <= n_rows / 2
    notice = f"{problem} It is read as categories." if doubtful else None
    if sum(counts) < _ENOUGH_ROWS or len(distinct) <= max(_FEW, sum(counts) / 2):
        many = len(distinct) > 10 * _FEW or sum(counts) < _ENOUGH_ROWS
        return Guess("text" if many and _is_prose(distinct) else "category", notice)
    if _is_prose(distinct):
        return Guess("text")
    kind: Kind = "text" if _words_per_value(distinct) >= 2 else "category"
    return Guess(kind, identifier=f"{len(distinct):,} distinct values in {sum(counts):,} rows")


def _numbers(column: Column, named: bool) -> Guess:
    """An array's columns are never identifiers: whoever made it has chosen its features."""
    values = read_numbers(column, False, {}) if named else np.empty(0)
    n_rows = len(values)
    if n_rows < _ENOUGH_ROWS or not (values == np.floor(values)).all():
        return Guess("number")
    name = column.name.strip()
    named_like_one = _ID_NAME.fullmatch(name) and not _ORDINARY_NAME.fullmatch(name)
    if named_like_one and len(np.unique(values)) >= _NEARLY_ALL * n_rows:
        return Guess("number", identifier="whole numbers that seldom repeat")
    # Twice the count, so that the row numbers of a shuffled training share are caught too.
    dense = n_rows >= 5 * _ENOUGH_ROWS and values.min() >= 0 and values.max() <= 2 * n_rows
    if dense and len(np.unique(values)) == n_rows:
        return Guess("number", identifier="it numbers the rows")
    return Guess("number")


def mostly_numbers(rows: dict[Any, int], words: dict[Any, int]) -> bool:
    """Ticket numbers, a quarter of which have letters, are not. Numbers and "unknown" are."""
    true_words = {value: n for value, n in words.items() if not is_dressed_number(value)}
    n_numbers = len(rows) - len(true_words)
    share = 1 - sum(true_words.values()) / sum(rows.values())
    few_words = len(true_words) <= _FEW / 2 and n_numbers > len(true_words)
    return few_words or max(share, n_numbers / len(rows)) >= _NEARLY_ALL


def _share_a_unit(words: dict[Any, int]) -> bool:
    """Such as "71 kg" and "80 kg", and unlike the seats "7A" and "8F"."""
    matches = (_MEASUREMENT.fullmatch(str(word)) for word in words)
    units = {match and match[1] for match in matches}
    return len(words) > _FEW and len(units) == 1 and None not in units


def _advice(name: str, dressed: bool) -> str:
    if dressed:
        return f"{PLAIN_NUMBERS} For categories, pass kinds={ {name: 'category'} }."
    return (
        f"Correct it, or pass kinds={ {name: 'number'} } to count words as missing, or "
        f"{ {name: 'category'} } to read every value as a category."
    )


def _words(distinct: list[Any]) -> list[list[str]]:
    """Of a sample that does not depend on the order of the rows."""
    texts = sorted(map(str, distinct))
    return [text.split() for text in texts[:: max(1, len(texts) // 1000)]]


def _words_per_value(distinct: list[Any]) -> float:
    return float(np.mean([len(words) for words in _words(distinct)]))


def _is_prose(distinct: list[Any]) -> bool:
    """Names and addresses have several words too, but few, and they start with capitals."""
    sample = _words(distinct)
    starts = [word[0].islower() for words in sample for word in words]
    length = len(starts) / len(sample)
    return length >= 8 or (length >= 3 and sum(starts) > len(starts) / 2)
