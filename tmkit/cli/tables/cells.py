"""Reads what cells mean where that depends on who saved the file: gaps, decimal marks and units.

Whether a column is then numbers, categories, dates or text is for the encoder to say.
"""

import decimal
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.cli.streams import note
from tmkit.cli.tables import numbers
from tmkit.cli.tables.advice import in_terms_of_flags
from tmkit.cli.tables.gaps import likely_gaps, sure_gaps
from tmkit.cli.tables.source import Request, Table, cell_text
from tmkit.encoders._dates import choose_layout
from tmkit.encoders._kinds import mostly_numbers
from tmkit.encoders._source import Column
from tmkit.plugin import Array


@dataclass(frozen=True)
class Values:
    """A column as its distinct values, so that each is read once."""

    name: str
    codes: Array  # each row's place in `texts`
    texts: list[str]
    # The places of those that the file itself stores as numbers. No mark is in doubt there.
    stored: dict[int, float]

    @property
    def counts(self) -> list[int]:
        return list(np.bincount(self.codes, minlength=len(self.texts)).tolist())

    def as_written(self) -> list[str]:
        return [self.texts[at] for at in self.codes.tolist()]

    def spread(self, values: list[Any], dtype: Any = object) -> Array:
        return np.array(values, dtype)[self.codes]


@dataclass(frozen=True)
class Amounts:
    """For each distinct value its number, NaN for a gap, or None for a word."""

    values: list[float | None]
    unit: str

    @property
    def words(self) -> list[int]:
        return [at for at, value in enumerate(self.values) if value is None]


class Cells:
    """The columns of one table, whose names must differ."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request = table, request
        self.likely_gaps = likely_gaps(request.missing)
        spelled = (numbers.read_number(text.strip(), ".") for text in request.missing or ())
        self._gap_numbers = [number for number in spelled if number is not None]
        self._values: dict[str, Values] = {}

    def is_typed(self, name: str) -> bool:
        return bool(self.table.cells[name].dtype.kind in "iufmM")

    def typed(self, name: str) -> Any:
        """A column that needs no reading, but for a number such as -999 given to --missing."""
        column = self.table.cells[name]
        if self._gap_numbers and column.dtype.kind in "iuf":
            return column.astype(np.float64).mask(column.isin(self._gap_numbers))
        return column

    def values(self, name: str) -> Values:
        if name not in self._values:
            self._values[name] = self._distinct(name)
        return self._values[name]

    def _distinct(self, name: str) -> Values:
        try:
            codes, found = pd.factorize(self.table.cells[name])
        except (TypeError, NotImplementedError):
            raise DataError(
                f"{self.table.name}: the cells of {name!r} hold lists or records, not single "
                "values. In training, leave it out with --drop."
            ) from None
        cells = [*found.tolist(), ""]
        stored = {at: float(cell) for at, cell in enumerate(cells) if _is_stored_number(cell)}
        texts = [unicodedata.normalize("NFC", cell_text(cell)).strip() for cell in cells]
        return Values(name, codes % len(cells), texts, stored)

    def where(self, values: Values, at: int) -> str:
        """The start of a message about one value."""
        place = self.table.place(self.table.cells.index[(values.codes == at).argmax()])
        return f"{self.table.name}, {place}: {values.name!r} has {values.texts[at][:80]!r}"

    # What the file's columns of numbers say about the others

    @cached_property
    def _number_columns(self) -> list[Values]:
        columns = (self.values(name) for name in self.table.cells if not self.is_typed(name))
        return [
            values
            for values in columns
            if all(text in self.likely_gaps or numbers.is_number(text) for text in values.texts)
            and any(map(numbers.is_number, values.texts))
        ]

    @cached_property
    def gaps(self) -> frozenset[str]:
        """What is missing in a column of text: "-" only if this file has it among numbers too."""
        if self.request.missing is not None:
            return sure_gaps(self.request.missing)
        seen = (self.likely_gaps.intersection(values.texts) for values in self._number_columns)
        return sure_gaps(None).union(*seen)

    @cached_property
    def _usual_mark(self) -> str | None:
        if self.table.decimal:
            return self.table.decimal
        proven = numbers.proven_marks(
            text
            for values in self._number_columns
            for at, text in enumerate(values.texts)
            if at not in values.stored
        )
        return proven.pop() if len(proven) == 1 else None

    # Readings

    def amounts(self, name: str) -> Amounts:
        """Raises only if the column is mostly numbers, and these have two readings."""
        values = self.values(name)
        settled: dict[int, float | None] = dict(values.stored)
        settled |= {at: np.nan for at, text in enumerate(values.texts) if text in self.likely_gaps}
        open_ = {at: text for at, text in enumerate(values.texts) if at not in settled}
        split = {at: numbers.split_unit(text) for at, text in open_.items()}
        units = {unit for number, unit in split.values() if unit or numbers.is_number(number)}
        # In "2 k" among bare numbers, the k is no unit.
        unit = units.pop() if len(units) == 1 and not values.stored else ""
        both = {at: numbers.readings(split[at][0] if unit else open_[at]) for at in open_}
        point, comma = (
            [settled[at] if at in settled else both[at][side] for at in range(len(values.texts))]
            for side in (0, 1)
        )
        read = self._choose_reading(values, point, comma)
        return Amounts([np.nan if number in self._gap_numbers else number for number in read], unit)

    def _choose_reading(
        self, values: Values, point: list[float | None], comma: list[float | None]
    ) -> list[float | None]:
        mark = self.request.decimal
        if mark is None and point.count(None) != comma.count(None):
            mark = "." if point.count(None) < comma.count(None) else ","
        if mark is None and point != comma:
            mark = self._usual_mark
        if mark is None and point != comma and self.is_mostly_numbers(values, point):
            for at, (one, other) in enumerate(zip(point, comma, strict=True)):
                if one and other and abs(one - other) > 0:
                    raise DataError(
                        f"{self.where(values, at)}, which is {one:g} with --decimal point and "
                        f"{other:g} with --decimal comma. Give one."
                    )
        return comma if mark == "," else point

    @staticmethod
    def is_mostly_numbers(values: Values, read: list[float | None]) -> bool:
        rows, words = dict[str, int](), dict[str, int]()
        for text, number, count in zip(values.texts, read, values.counts, strict=True):
            if number is None:
                rows[text] = words[text] = rows.get(text, 0) + count
            elif not np.isnan(number):
                rows[text] = rows.get(text, 0) + count
        return len(words) < len(rows) and mostly_numbers(rows, words)

    def numbers(self, name: str, advice: str, skip_words: bool = False) -> tuple[Array, str]:
        """A column that must be numbers, and its unit."""
        if self.table.cells[name].dtype.kind in "iuf":
            return self.typed(name).to_numpy(np.float64, na_value=np.nan), ""
        values, amounts = self.values(name), self.amounts(name)
        for at in amounts.words:
            text = values.texts[at]
            if numbers.is_number(text):
                raise DataError(
                    f"{self.where(values, at)}, with another decimal mark than is read there. "
                    "Correct it, or check --decimal."
                )
            if not skip_words:
                raise DataError(f"{self.where(values, at)}, which is not a number. {advice}")
        return values.spread(amounts.values, np.float64), amounts.unit

    def texts(self, name: str) -> Array:
        """With None for gaps."""
        values = self.values(name)
        return values.spread([None if text in self.gaps else text for text in values.texts])

    def number_in(self, text: str) -> float | None:
        """For a cell that stands alone, among words."""
        usual = numbers.read_number(text, self.request.decimal or self._usual_mark or ".")
        return numbers.read_number(text, ",") if usual is None else usual

    def dates(self, name: str, trained: str) -> Array:
        """In the layout of training they stay text, which the encoder reads as it did then."""
        values = self.values(name)
        texts = [None if text in self.likely_gaps else text for text in values.texts]
        with in_terms_of_flags(self.table):
            distinct = Column(name, np.array(texts, object), None)
            layout = choose_layout(distinct, self.request.date_format, trained)
        if layout == trained:
            return values.spread(texts)
        if layout != self.request.date_format:
            note(f"{self.table.name}: reading {name!r} as {layout}; training had {trained}.")
        read = pd.to_datetime(texts, format=layout, errors="coerce", utc="%z" in layout)
        # Dates in ISO 8601 are left for the encoder, which refuses anything else.
        moments = [text if pd.isna(at) else at for text, at in zip(texts, read, strict=True)]
        for at, moment in enumerate(moments):
            if isinstance(moment, str) and not moment[:4].isdigit():
                raise DataError(f"{self.where(values, at)}, which does not fit {layout}.")
        return values.spread(moments)

    def frame(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        return pd.DataFrame(columns, index=self.table.cells.index, copy=False)


def _is_stored_number(cell: Any) -> bool:
    return isinstance(cell, int | float | decimal.Decimal) and not isinstance(cell, bool)
