"""How a column's cells are read. `fit` decides it once, and it is saved with the encoder.

`Reading.read` is a function of one cell, so a row never depends on the others of its batch.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from tmkit.encoders._cells import (
    MISSING_WORDS,
    are_codes,
    as_amount,
    as_bare_amount,
    is_missing_word,
)
from tmkit.encoders._problems import AmbiguousColumnError, ColumnError, Fix, Notices
from tmkit.encoders._source import Column, Source, plain

Mark = Literal[".", ","]
_SAMPLE = 500
OR_BLANK = "Correct it, or leave it blank."


class Record(BaseModel):
    """Checked alike when it comes from a fit and from a file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    def changed(self, **fields: Any) -> Self:
        """Unlike `model_copy`, it keeps nothing that was cached."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | fields
        )


@dataclass(frozen=True)
class Spelling:
    """What the user says of a whole table, and then what its columns of numbers show."""

    missing: Sequence[str] | None = None
    decimal: Mark | None = None
    date_format: str | None = None
    usual_mark: str | None = None
    usual_missing: tuple[str, ...] = ()

    @property
    def missing_among_numbers(self) -> list[str]:
        """Besides the words that can mean nothing else there."""
        return [word for word in map(plain, self.missing or ()) if word]

    @property
    def missing_among_words(self) -> list[str]:
        """A dash or "None" counts only if the table has it among numbers too."""
        if self.missing is None:
            return list(dict.fromkeys([*MISSING_WORDS, *self.usual_missing]))
        return self.missing_among_numbers


def spelling_of(source: Source, unused: Collection[int] = (), **options: Any) -> Spelling:
    """The columns at the `unused` positions have no say."""
    marks, words = set(), set()
    gaps = Reading(missing=Spelling(**options).missing_among_numbers)
    for position in set(source.untyped()).difference(unused):
        column = source.column(position, "")
        head = (plain(cell) for cell in column.values[:20] if isinstance(cell, str))
        if not all(as_amount(cell) or gaps.lacks(cell) for cell in head):  # most columns of words
            continue
        try:
            cells = gaps.present(column)
        except ColumnError:  # it may be left out
            continue
        # A sample that does not depend on the order of the rows.
        texts = sorted(cell for cell in cells if isinstance(cell, str))
        amounts = list(map(as_amount, texts[:: 1 + len(texts) // _SAMPLE]))
        if cells and all(amounts) and not are_codes(cells):
            marks |= {amount.proves for amount in amounts if amount}
            words |= column.counts.keys() - column.filled.keys()
    proven = {*marks, source.mark_of_file} & {".", ","}
    mark = proven.pop() if len(proven) == 1 else None
    return Spelling(**options, usual_mark=mark, usual_missing=tuple(sorted(words)))


class Unreadable(Exception):
    """What to say of a cell after its place, and the settings that would read it."""

    def __init__(self, rest: str, *fixes: Fix) -> None:
        self.rest, self.fixes = rest, fixes

    def at(self, column: Column, cell: Any) -> ColumnError:
        kind = AmbiguousColumnError if self.fixes else ColumnError
        return column.remark(kind, cell, self.rest, *self.fixes)


def read_distinct(column: Column, read: Callable[[Any], Any]) -> list[Any]:
    try:
        return [read(cell := each) for each in column.distinct[1]]
    except Unreadable as error:
        raise error.at(column, cell) from None


def read_rows(column: Column, read: Callable[[Any], float]) -> NDArray[np.float64]:
    return np.array([*read_distinct(column, read), math.nan], np.float64)[column.distinct[0]]


class Reading(Record):
    missing: list[str] = Field(default_factory=list)

    @cached_property
    def missing_numbers(self) -> frozenset[float]:
        """Such as -999, which is then missing however it is written or stored."""
        amounts = filter(None, map(as_bare_amount, self.missing))
        return frozenset(amount.by(getattr(self, "decimal", None)) for amount in amounts)

    @cached_property
    def _gaps(self) -> frozenset[Any]:
        return frozenset(["", *self.missing, *self.missing_numbers])

    def is_missing(self, cell: Any) -> bool:
        if cell in self._gaps:
            return not isinstance(cell, bool)
        amount = as_bare_amount(cell) if self.missing_numbers else None
        return bool(amount and amount.by(getattr(self, "decimal", None)) in self.missing_numbers)

    def lacks(self, cell: Any) -> bool:
        """Whether it is missing among numbers, dates or times."""
        return is_missing_word(cell) or self.is_missing(cell)

    def present(self, column: Column) -> dict[Any, int]:
        """The rows of each distinct cell that it does not lack."""
        if not self.missing:
            return column.filled
        return {cell: rows for cell, rows in column.filled.items() if not self.is_missing(cell)}

    def read(self, cell: Any) -> Any:
        """The value of a plain cell. Raises Unreadable."""
        return None if self.is_missing(cell) else cell

    def read_floats(self, column: Column, notices: Notices) -> NDArray[np.float64]:
        """For readings that give floats, with NaN for a missing value."""
        return read_rows(column, self.read)

    def find_missing(self, column: Column) -> NDArray[np.bool_]:
        if column.is_numeric and not self.missing_numbers:
            return np.asarray(pd.isna(column.values))
        codes, cells = column.distinct
        return np.array([*map(self.is_missing, cells), True])[codes]

    def respelled(self, spelling: Spelling) -> Self:
        """For data that is written otherwise than that of training."""
        missing = [*self.missing, *spelling.missing_among_numbers]
        return self.changed(missing=list(dict.fromkeys(missing)))
