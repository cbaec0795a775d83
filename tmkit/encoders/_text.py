"""Columns of text: a bit for each n-gram of a vocabulary."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from tmkit.descriptions.bit import Bit
from tmkit.encoders._cells import cell_text
from tmkit.encoders._coder import Coder, Flags, Rising
from tmkit.encoders._problems import ColumnError, Notices
from tmkit.encoders._runs import common_runs, runs_among
from tmkit.encoders._source import Column

Analyzer = Literal["word", "char", "char_wb"]
Length = Annotated[int, Field(ge=1, le=32)]

# Unlike scikit-learn's default, this keeps "I" and "5", and leaves "don't" whole. The ranges are
# the vowel marks of Hebrew, Arabic, the Indic scripts and Thai, at which \w alone would split.
# The C export builds its table of letters from this, and restates `_WORD`.
LETTERS = r"[\w\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0e3a\u0e47-\u0e4e]+"
_WORD = re.compile(f"{LETTERS}(?:'{LETTERS})*")

# In characters. Reading in bulk first reads the vocabulary, and takes memory for every word.
_FEWEST_IN_BULK, _CHARACTERS_A_GRAM, _MOST_IN_BULK = 1 << 16, 10, 1 << 27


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

    @property
    def _sizes(self) -> range:
        return range(self.lengths[0], self.lengths[1] + 1)

    def _text(self, cell: Any) -> str:
        if cell is None or self.reading.is_missing(cell):
            return ""
        text = cell_text(cell).replace("\u2019", "'")
        return text.lower() if self.lowercase else text

    def _words_in_bulk(self, cells: Sequence[Any]) -> Iterator[list[str]] | None:
        """None where it is better to take one text at a time."""
        size = sum(len(cell) for cell in cells if isinstance(cell, str))
        least = _FEWEST_IN_BULK + _CHARACTERS_A_GRAM * len(self.vocabulary)
        if self.analyzer != "word" or not least <= size <= _MOST_IN_BULK:
            return None
        return (_WORD.findall(self._text(cell)) for cell in cells)

    def count_grams(self, column: Column, least: int, most: int | None) -> dict[str, int]:
        """The rows of each n-gram that has `least`, and is or ties with one of the `most` first."""
        if texts := self._words_in_bulk([*column.counts]):
            return common_runs(texts, self._sizes, np.array([*column.counts.values()]), least, most)
        counts = Counter[str]()
        for cell, rows in column.counts.items():
            counts.update([*self.grams(cell)] * rows)
        if most and most < len(counts):
            least = max(least, sorted(counts.values())[-most])
        return {gram: count for gram, count in counts.items() if count >= least}

    def grams(self, cell: Any) -> set[str]:
        """Of a plain cell, or of None."""
        text, sizes = self._text(cell), self._sizes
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

        gaps, n_grams = self.reading.find_missing(column), len(self.vocabulary)
        if column.is_typed and not (self.takes_numbers or gaps.all()):
            raise column.remark_at(
                ColumnError, ~gaps, ", but training had text there. Pass strings."
            )
        codes, cells = column.distinct
        if texts := self._words_in_bulk(cells):
            found = runs_among(texts, self._sizes, self.vocabulary)
            bits, starts = found.indices, found.indptr
        else:
            places = self._places
            found = [sorted(map(places.__getitem__, places.keys() & self.grams(c))) for c in cells]
            bits = np.fromiter(chain.from_iterable(found), np.int32)
            starts = np.cumsum([0, *map(len, found)])
        # A last row stands for the missing texts.
        bits = np.append(bits, np.arange(n_grams, n_grams + self.missing_bits, dtype=np.int32))
        parts = np.ones(len(bits), np.uint8), bits, np.concatenate([starts, [len(bits)]])
        distinct = scipy.sparse.csr_matrix(parts, (len(cells) + 1, n_grams + self.missing_bits))
        return distinct[np.where(gaps, len(cells), codes)]

    def fill(self, column: Column, planes: Flags, notices: Notices) -> None:
        rows, bits = self.matrix(column).nonzero()
        planes[bits, rows] = True
