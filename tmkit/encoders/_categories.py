"""Columns of categories."""

import decimal
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tmkit.base.wording import as_text, listed
from tmkit.descriptions.bit import Bit, Value
from tmkit.encoders._cells import ANSWERS, TRUTHS, as_bare_amount, cell_text, gist, is_missing_word
from tmkit.encoders._coder import Coder, Fitting, Flags, Unique
from tmkit.encoders._numbers import EXACT_FLOATS
from tmkit.encoders._problems import EncodingWarning, Fix, Notices
from tmkit.encoders._reading import OR_BLANK, Reading, Unreadable, read_distinct
from tmkit.encoders._source import Column

_SLIP_SHARE = 0.1  # of the rows with the usual spelling
MISSING, _NO_BIT, _UNSEEN = -1, -2, -3  # beside the places of categories


def storable(cell: Any) -> Value:
    if isinstance(cell, float | decimal.Decimal) and math.isfinite(cell):
        return int(cell) if cell == int(cell) else float(cell)
    return cell if isinstance(cell, int | str) else cell_text(cell)


def _number(value: Value) -> Value | None:
    """The number that a cell is, or can only spell."""
    if not isinstance(value, str):
        return +value
    if whole := re.fullmatch(r"([-+]?\d{1,100})(\.0)?", value):
        return int(whole[1])  # a float would merge long codes
    amount = as_bare_amount(value)
    if amount is None or (amount.is_ambiguous and "," in value):
        return None
    return storable(amount.by(".")) if math.isfinite(amount.by(".")) else None


def as_truth(value: Value) -> bool | None:
    return ANSWERS.get(as_text(value).lower().removesuffix(".0"))


def type_of_cell(cell: Any) -> int:
    """0 if it may be missing, and else a number for each type that a column can hold."""
    if is_missing_word(value := storable(cell)):
        return 0
    if str(value).lower() in TRUTHS:
        return 1
    return 2 if _number(value) is None else 3 + _is_plain_number(value)


def by_gist(texts: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[gist(text)].append(text)
    return dict(groups)


class CategoryReading(Reading):
    """`holds` is the type that every cell is converted to. Codes are strings that may be digits."""

    holds: Literal["truths", "numbers", "words", "codes"]

    @classmethod
    def fit(cls, column: Column, fitting: Fitting) -> Self:
        """Booleans or numbers if that loses nothing, as it would of "007" or "1.10"."""
        reading = cls(missing=fitting.spelling.missing_among_words, holds="codes")
        values = [storable(cell) for cell in column.counts if not reading.is_missing(cell)]
        known = [value for value in values if not is_missing_word(value)]
        if known and all(str(value).lower() in TRUTHS for value in known):
            return reading.changed(holds="truths")
        if known and all(_is_plain_number(value) for value in known):
            return reading.changed(holds="numbers")
        has_digits = any(_number(value) is not None for value in known)
        return reading if has_digits else reading.changed(holds="words")

    def read(self, cell: Any) -> Value | None:
        if self.is_missing(cell):
            return None
        value = storable(cell)
        if self.holds in ("words", "codes"):
            return as_text(value)
        found = as_truth(value) if self.holds == "truths" else _number(value)
        if found is None and self.holds == "numbers" and value in ("inf", "-inf"):
            return value
        if found is None and not is_missing_word(cell):
            had = "true and false" if self.holds == "truths" else "numbers"
            raise Unreadable(f", but training had only {had} there. {OR_BLANK}")
        return found


def _is_plain_number(value: Value) -> bool:
    number = _number(value)
    return number is not None and (
        not isinstance(value, str) or value in (as_text(number), f"{number}.0")
    )


class CategoryCoder(Coder):
    """A value that is none of `categories` sets no bit if training had such `others`.

    If not it reads as `typical`, as does a missing value that has no bit. `slips` are the rare
    spellings that training joined to a category.
    """

    kind: Literal["category"] = "category"
    reading: CategoryReading
    categories: Unique[Value]
    typical: Value | None = None
    others: bool = True
    slips: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _be_of_one_type(self) -> Self:
        types = {"truths": (bool,), "numbers": (int, float)}.get(self.reading.holds, (str,))
        if any(type(category) not in types for category in self.categories):
            raise ValueError(f"the categories must be {self.reading.holds}")
        return self

    @classmethod
    def fit(
        cls,
        column: Column,
        fitting: Fitting,
        max_categories: int,
        min_count: int = 1,
        keep_constant: bool = True,
        join_slips: bool = False,
    ) -> "CategoryCoder":
        reading, counts = CategoryReading.fit(column, fitting), Counter[Any]()
        values = read_distinct(column, reading.read)
        for value, rows in zip(values, column.counts.values(), strict=True):
            counts[value] += rows
        counts.pop(None, 0)
        has_gaps = 0 < counts.total() < len(column.values)
        strings = reading.holds in ("words", "codes")
        slips = _join_slips(column, counts, fitting.notices) if join_slips and strings else []
        ranked = sorted(sorted(counts), key=lambda value: -counts[value])
        common = [value for value in ranked if counts[value] >= min_count]
        if len(common) > (most := min(max_categories, fitting.most)) and reading.holds != "truths":
            fitting.notices[column.name, "categories"] = EncodingWarning(
                f"Column {column.name!r} has {len(common):,} categories, and only the commonest "
                f"{most:,} get a bit.",
                Fix("max_categories", (), "to keep more"),
                column=column.name,
            )
        # A clause can negate a bit, so one for False would say nothing new.
        categories = sorted(common)[-1:] if reading.holds == "truths" else sorted(common[:most])
        if not keep_constant and len(counts) + has_gaps < 2:
            categories = []
        return cls(
            column=column.name,
            reading=reading,
            missing_bits=int(has_gaps),
            categories=categories,
            typical=ranked[0] if ranked else None,
            others=len(categories) < len(counts),
            slips=slips,
        )

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, "equals", category) for category in self.categories]

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {category: place for place, category in enumerate(self.categories)}

    @cached_property
    def _alike(self) -> dict[Any, list[str]]:
        """The categories by their gist, and by what pandas makes of them: 7 of "007"."""
        strings = [category for category in self.categories if isinstance(category, str)]
        alike: dict[Any, list[str]] = defaultdict(list, by_gist(strings))
        for category in strings:
            alike[_number(category)].append(category)
            alike["truth", as_truth(category)].append(category)
        return {key: found for key, found in alike.items() if key not in (None, ("truth", None))}

    @property
    def if_missing(self) -> Value | None:
        """What a missing value without a bit reads as: pandas turns a "None" into NaN."""
        words = [category for category in self.categories if is_missing_word(category)]
        return words[0] if len(words) == 1 else self.typical

    def place(self, cell: Any) -> int:
        """Of a plain cell among the categories, or else a negative number."""
        if (value := self.reading.read(cell)) is None:
            return MISSING
        if isinstance(cell, float) and abs(cell) >= EXACT_FLOATS:
            codes = (_number(category) for category in self.categories)
            if any(isinstance(code, int) and code != float(code) == cell for code in codes):
                raise Unreadable(", a float that has lost its last digits. Pass whole numbers.")
        if value in self._places:
            return self._places[value]
        if isinstance(value, str):
            keys = gist(value), _number(value), ("truth", TRUTHS.get(value.lower()))
            for found in filter(None, map(self._alike.get, keys)):
                if len(found) == 1:
                    return self._places[found[0]]
            if self.reading.holds == "words" and _number(value) is not None:
                raise Unreadable(f", but training had only words there. {OR_BLANK}")
        return _NO_BIT if self.others or isinstance(value, bool) else _UNSEEN

    def lacking(self, column: Column) -> list[Value]:
        """The column's values that are none of the categories, the commonest first."""
        rows = Counter[Any]()
        for cell, place in zip(column.counts, read_distinct(column, self.place), strict=True):
            if place in (_NO_BIT, _UNSEEN):
                rows[self.reading.read(cell)] += column.counts[cell]
        are_strings = self.reading.holds != "numbers"  # among those, "inf" can have no bit
        return [value for value, _ in rows.most_common() if isinstance(value, str) == are_strings]

    def mask(self, cell: Any) -> int | None:
        place = self.place(cell)
        if isinstance(cell, str) or self.reading.holds != "codes":
            return 1 << place if place >= 0 else 0 if place == _NO_BIT else None
        return None

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:

        def place_of(cell: Any) -> int:
            if column.is_numeric and len(alike := self._alike.get(cell, ())) > 1:
                raise Unreadable(f", which could be {listed(alike)}. Pass strings.")
            return self.place(cell)

        places = read_distinct(column, place_of)
        found = np.array([*places, MISSING])[column.distinct[0]]
        gaps: Flags = found == MISSING
        stand_ins = [(_UNSEEN, self.typical, "no such category")] * (_UNSEEN in places)
        if not self.missing_bits and self.typical is not None and gaps.any():
            stand_ins.append((MISSING, self.if_missing, "no missing value there"))
        for place, value, lacked in stand_ins:
            if not is_missing_word(value) and (self.column, place) not in notices:
                rest = f". Training had {lacked}, so it reads as the commonest, {listed([value])}."
                notices[self.column, place] = column.remark_at(
                    EncodingWarning, found == place, rest
                )
            found[found == place] = self._places.get(value, _NO_BIT)
        rows = np.flatnonzero(found >= 0)
        planes[found[rows], rows] = True
        return gaps


def _join_slips(column: Column, counts: Counter[Any], notices: Notices) -> list[str]:
    """A rare spelling of a category joins the usual one. Two common ones may be meant to differ."""
    slips = []
    for usual, *rest in by_gist(sorted(counts, key=lambda text: (-counts[text], text))).values():
        if not rest:
            continue
        remark, fixes = f", beside {usual!r}. They count as two categories.", []
        if joined := counts[rest[0]] <= _SLIP_SHARE * counts[usual]:
            remark = f", which is read as {usual!r}."
            fixes = [Fix("kinds", ({column.name: "category"},), "to keep rare spellings apart")]
            counts[usual] += sum(counts.pop(text) for text in rest)
            slips += rest
        if (column.name, joined) not in notices and rest[0] in column.counts:
            notices[column.name, joined] = column.remark(EncodingWarning, rest[0], remark, *fixes)
    return sorted(slips)
