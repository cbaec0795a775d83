"""Columns of categories, and columns of which only the gaps count."""

import math
import re
from collections import Counter
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmkit.base.wording import as_text, listed
from tmkit.descriptions.bit import Bit, Value
from tmkit.encoders._coder import Coder, Flags, Notices, Unique
from tmkit.encoders._numbers import as_number, is_gap_word
from tmkit.encoders._source import Column

_TRUTHS = {"true": True, "false": False}


def as_truth(value: object) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.lower())
    return value if isinstance(value, bool) else None


def _storable(value: Any) -> Value:
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int | str) else str(value)


def _meaning(value: str) -> Value | None:
    """What a table reader makes of a string when the rest of its column looks the same."""
    if re.fullmatch(r"[-+]?\d{1,100}", value):
        return int(value)  # a float would merge long codes
    truth = as_truth(value)
    return as_number(value) if truth is None else truth


def _of_one_type(distinct: list[Any]) -> list[Value | None]:
    """Booleans or numbers, with None for NA spellings, if that loses nothing. Else strings."""
    values = [_storable(value) for value in distinct]
    known = [value for value in values if not is_gap_word(value)]
    if known and all(as_truth(value) is not None for value in known):
        return [as_truth(value) for value in values]
    if known and all(_plain_number(value) is not None for value in known):
        return [_plain_number(value) for value in values]
    return [as_text(value) for value in values]


def _plain_number(value: Value) -> Value | None:
    """None also for "007" and "1.10", whose spelling may be what tells them apart."""
    if not isinstance(value, str):
        return +value
    number = _meaning(value)
    exact = type(number) is int or (type(number) is float and math.isfinite(number))
    return number if exact and as_text(number) == value else None


class CategoryCoder(Coder):
    kind: Literal["category"] = "category"
    categories: Unique[Value]

    @classmethod
    def fit(
        cls,
        column: Column,
        notices: Notices,
        max_categories: int,
        min_count: int = 1,
        keep_constant: bool = True,
    ) -> "CategoryCoder":
        codes, distinct = column.distinct
        values = _of_one_type(distinct)
        counts: Counter[Any] = Counter()
        for value, count in zip([None, *values], np.bincount(codes + 1).tolist(), strict=True):
            counts[value] += count
        n_gaps = counts.pop(None)
        common = [value for value in sorted(counts) if counts[value] >= min_count]
        if len(common) > max_categories:
            notices[column.name, "categories"] = (
                f"Column {column.name!r} has {len(common):,} categories, and only the commonest "
                f"{max_categories:,} get a bit. Raise max_categories to keep more."
            )
            common = sorted(sorted(common, key=lambda value: -counts[value])[:max_categories])
        # A clause can negate a bit, so one for False would say nothing new.
        categories = common[-1:] if common and isinstance(common[0], bool) else common
        if not keep_constant and len(counts) + bool(n_gaps) < 2:
            categories, n_gaps = [], 0
        return cls(column=column.name, missing_bit=n_gaps > 0, categories=categories)

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, "equals", category) for category in self.categories]

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        codes, distinct = column.distinct
        found = np.array([*self._places(distinct, notices), -1])[codes]
        rows = np.flatnonzero(found >= 0)
        planes[found[rows], rows] = True
        if all(isinstance(category, str) for category in self.categories):
            return codes < 0
        return np.array([*map(is_gap_word, distinct), True])[codes]

    def _places(self, distinct: list[Any], notices: Notices) -> list[int]:
        """The bit of each value, or -1. One file gives 7 for "007" and another does not."""
        exact: dict[Value | None, int] = {
            category: place for place, category in enumerate(self.categories)
        }
        strings = [category for category in self.categories if isinstance(category, str)]
        by_case = {category.casefold(): category for category in strings}
        meanings: dict[object, list[str]] = {}
        for category in strings:
            meanings.setdefault(_meaning(category), []).append(category)
        boolean = any(isinstance(category, bool) for category in self.categories)

        def doubt(value: Value, reason: str) -> None:
            notices.setdefault(
                (self.column, "unseen"),
                f"Column {self.column!r} has {listed([value])}, which sets no bit. {reason}",
            )

        def category_of(value: Value) -> Value | None:
            if value in exact:
                return value
            if not strings:
                meaning = _meaning(value) if isinstance(value, str) else value
                if boolean and meaning not in (0, 1) and not is_gap_word(value):
                    doubt(value, "Training had true and false.")
                elif meaning is None and self.categories:
                    doubt(value, "Training had numbers.")
                return meaning
            if isinstance(value, str):
                if known := by_case.get(value.casefold()):
                    doubt(value, f"Training had {known!r}, and letter case counts in categories.")
                return value
            alike = meanings.get(value, [])
            if len(alike) > 1:
                doubt(value, f"It could be any of {listed(alike)}: read the column as strings.")
            elif meanings.keys() == {None}:
                doubt(value, f"Training had words, such as {listed(strings[:1])}.")
            return alike[0] if len(alike) == 1 else None

        return [exact.get(category_of(_storable(value)), -1) for value in distinct]


class MissingCoder(Coder):
    kind: Literal["missing"] = "missing"

    def value_bits(self) -> list[Bit]:
        return []

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        return find_gaps(column)


def find_gaps(column: Column) -> Flags:
    return np.asarray(pd.isna(column.values)) if column.is_numeric else column.distinct[0] < 0
