"""A fitted table: finds its columns in new data, and packs their bits."""

import contextlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_validator

from tmkit import ConfigError, DataError
from tmkit.base.wording import as_text
from tmkit.data.packed_rows import PackedRows
from tmkit.descriptions.bit import Bit
from tmkit.encoders._categories import CategoryCoder
from tmkit.encoders._coder import Coder, MissingCoder, Unique
from tmkit.encoders._dates import DateCoder
from tmkit.encoders._moments import DateFormat
from tmkit.encoders._names import find_columns
from tmkit.encoders._numbers import NumberCoder
from tmkit.encoders._problems import Notices, Remark, announce
from tmkit.encoders._reading import Mark, Record, Spelling, Unreadable
from tmkit.encoders._rows import PlaneWriter, blank_words
from tmkit.encoders._source import Column, Source, plain
from tmkit.encoders._text import TextCoder
from tmkit.encoders._times import TimeCoder

AnyCoder = Annotated[
    NumberCoder | CategoryCoder | MissingCoder | DateCoder | TimeCoder | TextCoder,
    Field(discriminator="kind"),
]

NO_BITS = "it has nothing that tells rows apart"
WORDS_PER_COLUMN = 1000
_ROWS_AT_A_TIME = 1 << 14
_BITS_AT_A_TIME = 1 << 24
_SHORT_COLUMN = 4096  # below so many bits, a call for each column costs more than comparing them


# The spellings of a missing value. It is natural to give -999 as a number.
Words = tuple[Annotated[str, BeforeValidator(as_text)], ...]


class SpellingOptions(Record):
    missing: Words | None
    decimal: Mark | None
    date_format: DateFormat | None


def options_in(parameters: Any) -> dict[str, Any]:
    """Those of an encoder's parameters that say how cells are written, and are set."""
    given = {name: getattr(parameters, name, None) for name in SpellingOptions.model_fields}
    return {name: value for name, value in given.items() if value is not None}


class Columns(Record):
    names: Unique[str]
    named: bool  # or else the names are x0, x1 and so on
    coders: list[AnyCoder]
    left_out: dict[str, str]

    @model_validator(mode="after")
    def _cover_each_column_once(self) -> Self:
        if sorted([*self.used, *self.left_out]) != sorted(self.names):
            raise ValueError("each column must be either encoded or left out")
        if not all(self._bits_by_column):
            raise ValueError("an encoded column must have bits")
        return self

    @cached_property
    def used(self) -> list[str]:
        return [coder.column for coder in self.coders]

    @cached_property
    def _bits_by_column(self) -> list[list[Bit]]:
        return [coder.bits() for coder in self.coders]

    @cached_property
    def bits(self) -> tuple[Bit, ...]:
        return tuple(bit for bits in self._bits_by_column for bit in bits)

    @cached_property
    def widths(self) -> list[int]:
        return list(map(len, self._bits_by_column))

    @cached_property
    def _positions(self) -> list[int]:
        return find_columns(self.used, self.names, self.left_out)

    def has_many_words(self, max_words: int) -> bool:
        """And nothing else, so that a table's bits are best held as a sparse matrix."""
        many = max_words > WORDS_PER_COLUMN
        return many and {coder.kind for coder in self.coders} - {"missing"} == {"text"}

    def read_as(
        self, missing: Sequence[str] | None, decimal: Mark | None, date_format: str | None
    ) -> Self:
        """For data that is written otherwise than in training."""
        try:
            words = tuple(missing) if isinstance(missing, list) else missing
            given = {"missing": words, "decimal": decimal, "date_format": date_format}
            spelling = Spelling(**options_in(SpellingOptions.model_validate(given)))
        except ValueError as error:
            raise ConfigError(f"read_as cannot take that. {error}") from None
        coders = [coder.changed(reading=coder.reading.respelled(spelling)) for coder in self.coders]
        return self.changed(coders=coders)

    def locate(self, X: Any, flat_is_column: bool, owner: str) -> tuple[Source, list[int]]:
        """`X`, and where in it each coder's column is."""
        if isinstance(X, list | tuple) and not X:  # an empty list cannot show its width
            X = np.empty((0, len(self.names)))
        source = Source(X, flat_is_column)
        if source.headers and source.headers != self.names:
            # Columns that had no names can still show, by their numbers, that they have moved.
            numbered = [f"x{header}" for header in source.headers]
            is_whole = self.named or len(numbered) == len(self.names)
            if is_whole and set(numbered) >= set(self.names):
                return source, find_columns(self.used, numbered, self.names)
            by_name = self.named and (source.named or set(source.headers) & set(self.names))
            if by_name or sorted(source.headers) == sorted(self.names):
                return source, find_columns(self.used, source.headers, self.names)
        if source.n_columns != len(self.names):
            raise DataError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(self.names)} features as input."
            )
        return source, self._positions

    def pack(self, X: Any, flat_is_column: bool = False, owner: str = "the encoder") -> PackedRows:
        notices: Notices = {}
        words = None
        if self.named and type(X) is list and len(X) == 1 and type(X[0]) is dict:
            # Whatever goes wrong is left to the way of tables, which says where.
            with contextlib.suppress(KeyError, TypeError, Unreadable, Remark):
                words = self._pack_record(X[0], notices)
        if words is None:
            try:
                words = self._pack_table(*self.locate(X, flat_is_column, owner), notices)
            except Remark as error:
                error._is_fitted = error.setting != "kinds"
                raise
        announce(notices.values())
        return PackedRows(words, (len(self.bits),))

    def matrix(self, X: Any, flat_is_column: bool = False, owner: str = "the encoder") -> Any:
        """Of columns that are all text: their bits as CSR."""
        import scipy.sparse

        source, positions = self.locate(X, flat_is_column, owner)
        blocks = [
            _sparse_bits(coder, source.column(position, coder.column))
            for coder, position in zip(self.coders, positions, strict=True)
        ] or [scipy.sparse.csr_matrix((source.n_rows, 0), dtype="u1")]
        return blocks[0] if len(blocks) == 1 else scipy.sparse.hstack(blocks, "csr")

    def _pack_record(self, record: dict[str, Any], notices: Notices) -> NDArray[np.uint64]:
        row = first = 0
        for coder, width in zip(self.coders, self.widths, strict=True):
            cell = record[coder.column]
            is_plain = type(cell) in (str, int, float, bool) and cell == cell
            mask = coder.mask(plain(cell)) if is_plain else None
            if mask is None:
                planes = coder.fill_one(cell, width, notices)
                mask = int.from_bytes(np.packbits(planes, bitorder="little").tobytes(), "little")
            row |= mask << first
            first += width
        octets = bytearray(row.to_bytes(8 * -(-first // 64), "little"))
        return np.frombuffer(octets, np.uint64)[None]

    def _pack_table(
        self, source: Source, positions: list[int], notices: Notices
    ) -> NDArray[np.uint64]:
        words = blank_words(source.n_rows, len(self.bits))
        # In tiles, so that neither a long table nor a wide one is ever held as a byte a bit.
        widest = max(self.widths, default=1)
        step = min(_ROWS_AT_A_TIME, max(8, _BITS_AT_A_TIME // widest))
        for start in range(0, source.n_rows, step):
            part = source.rows(slice(start, start + step))
            if self._pack_matrix(part, positions, words[start : start + step]):
                continue
            writer = PlaneWriter(words[start : start + step], widest)
            for coder, position, width in zip(self.coders, positions, self.widths, strict=True):
                coder.fill(part.column(position, coder.column), writer.take(width), notices)
            writer.flush()
        return words

    @cached_property
    def _cuts(self) -> tuple[NDArray[np.float64], str] | None:
        """If every bit is `x > cut` where no value is missing, those cuts and x's kinds of type."""
        cuts, kinds = list[float](), "biuf"
        for coder in self.coders:
            if isinstance(coder, CategoryCoder) and [*map(repr, coder.categories)] == ["True"]:
                cuts.append(0.0)
                kinds = "b"
            elif isinstance(coder, NumberCoder) and coder.reading.takes_numbers_as_they_are:
                below = (math.nextafter(cut, -math.inf) for cut in coder.thresholds)
                cuts += coder.thresholds if coder.comparison == "above" else below
            else:
                return None
            cuts += [math.inf] * coder.missing_bits
        return np.array(cuts), kinds

    def _pack_matrix(self, source: Source, positions: list[int], words: Any) -> bool:
        """All columns at once, if they are short or have a bit or two each. False if not done."""
        width = len(self.bits) / max(1, len(self.coders))
        if (width > 2 and width * source.n_rows > _SHORT_COLUMN) or not (width and self._cuts):
            return False
        (cuts, kinds), cells = self._cuts, source.matrix()
        if cells is None or cells.dtype.kind not in kinds:
            return False
        if cells.dtype.kind == "f" and np.isnan(cells.min()):
            return False
        columns, step = np.repeat(positions, self.widths), max(1, (1 << 18) // len(cuts))
        for start in range(0, len(cells), step):
            bits = cells[start : start + step][:, columns] > cuts
            octets = np.packbits(np.ascontiguousarray(bits), axis=1, bitorder="little")
            words[start : start + step].view(np.uint8)[:, : octets.shape[1]] = octets
        return True


def _sparse_bits(coder: Coder, column: Column) -> Any:
    import scipy.sparse

    if isinstance(coder, TextCoder):
        return coder.matrix(column)
    gaps = coder.reading.find_missing(column)  # of a column that a stream has yet to fill
    return scipy.sparse.csr_matrix(np.repeat(gaps[:, None], coder.missing_bits, 1), dtype=np.uint8)
