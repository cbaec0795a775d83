"""Columns of text: a bit for each n-gram of a vocabulary."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from tmkit.descriptions.bit import Bit
from tmkit.encoders._cells import cell_text
from tmkit.encoders._coder import Coder, Flags, Rising
from tmkit.encoders._problems import ColumnError, Notices
from tmkit.encoders._source import Column

Analyzer = Literal["word", "char", "char_wb"]
Length = Annotated[int, Field(ge=1, le=32)]

# Unlike scikit-learn's default, this keeps "I" and "5", and leaves "don't" whole. The ranges are
# the vowel marks of Hebrew, Arabic, the Indic scripts and Thai, at which \w alone would split.
# The C export builds its table of letters from this, and restates `_WORD`.
LETTERS = r"[\w\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0e3a\u0e47-\u0e4e]+"
_WORD = re.compile(f"{LETTERS}(?:'{LETTERS})*")


def ascending(lengths: Sequence[int]) -> Sequence[int]:
    if lengths[0] > lengths[1]:
        raise ValueError("The shortest length comes first")
    return lengths


def _pieces(text: str, sizes: range) -> set[str]:
    return {text[at : at + n] for n in sizes for at in range(len(text) - n + 1)}


@lru_cache(1 << 15)
def _pieces_of_word(word: str, sizes: range) -> tuple[str, ...]:
    return tuple(_pieces(f" {word} ", sizes))


class TextCoder(Coder):
    kind: Literal["text"] = "text"
    analyzer: Analyzer
    lengths: Annotated[list[Length], Field(min_length=2, max_length=2), AfterValidator(ascending)]
    lowercase: bool
    vocabulary: Rising[str]
    takes_numbers: bool = True  # a whole column of them, as it had in training

    def grams(self, cell: Any) -> set[str]:
        """Of a plain cell, or of None."""
        if cell is None or self.reading.is_missing(cell):
            return set()
        text = cell_text(cell).replace("\u2019", "'")
        text = text.lower() if self.lowercase else text
        sizes = range(self.lengths[0], self.lengths[1] + 1)
        if self.analyzer == "char":
            return _pieces(re.sub(r"\s\s+", " ", text), sizes)
        if self.analyzer == "char_wb":
            return set().union(*(_pieces_of_word(word, sizes) for word in set(text.split())))
        words = _WORD.findall(text)
        runs = (zip(*(words[at:] for at in range(n)), strict=False) for n in sizes if n > 1)
        return {*words * (1 in sizes), *map(" ".join, chain.from_iterable(runs))}

    def value_bits(self) -> list[Bit]:
        return [Bit(self.column, "contains", gram) for gram in self.vocabulary]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {gram: place for place, gram in enumerate(self.vocabulary)}

    def matrix(self, column: Column) -> Any:
        """All the column's bits, as CSR."""
        import scipy.sparse

        gaps, places = self.reading.find_missing(column), self._places
        if column.is_typed and not (self.takes_numbers or gaps.all()):
            raise column.remark_at(
                ColumnError, ~gaps, ", but training had text there. Pass strings."
            )
        codes, cells = column.distinct
        found = [sorted(map(places.__getitem__, places.keys() & self.grams(c))) for c in cells]
        found.append(list(range(len(places), len(places) + self.missing_bits)))
        bits = np.fromiter(chain.from_iterable(found), np.int32)
        starts = np.cumsum([0, *map(len, found)])
        shape = len(found), len(places) + self.missing_bits
        distinct = scipy.sparse.csr_matrix((np.ones(len(bits), np.uint8), bits, starts), shape)
        return distinct[np.where(gaps, len(cells), codes)]

    def fill(self, column: Column, planes: Flags, notices: Notices) -> None:
        rows, bits = self.matrix(column).nonzero()
        planes[bits, rows] = True
