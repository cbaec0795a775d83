"""Puts the attributes of nodes, or of edges, through the table encoder."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from tmkit import DataError
from tmkit.base.types import Array, Integers
from tmkit.base.wording import as_text, counted, listed
from tmkit.descriptions.bit import Bit
from tmkit.encoders._categories import CategoryCoder
from tmkit.encoders._cells import as_amount
from tmkit.encoders._coder import Unique
from tmkit.encoders._problems import EncodingWarning, announce
from tmkit.encoders._reading import Record
from tmkit.encoders._rows import blank_words
from tmkit.encoders._state import Columns
from tmkit.encoders._table import TableEncoder
from tmkit.graphs.arrays import owners_of
from tmkit.graphs.matching import plane_of

_MOST_SYMBOLS = 100
_FEW_INTEGERS = 20  # so few are taken for labels


class Attribute(Record):
    """One value, a vector of some `width`, or a set with a column for each of its `members`."""

    name: str
    width: int = Field(default=1, ge=1, le=1 << 20)
    members: Unique[str] | None = None

    @classmethod
    def of(cls, name: str, rows: Array) -> Self:
        if not _has_sets(rows):
            return cls(name=name, width=_width(rows))
        counts = Counter(member for cell in rows for member in _members(cell))
        commonest = sorted(counts, key=lambda member: (-counts[member], member))
        return cls(name=name, members=sorted(commonest[:_MOST_SYMBOLS]))

    @property
    def column_names(self) -> list[str]:
        if self.members is not None:
            return [f"{self.name} has {member}" for member in self.members]
        return [f"{self.name}[{at}]" for at in range(self.width)] if self.width > 1 else [self.name]

    def columns(self, rows: Array) -> dict[str, Array]:
        if self.width > 1 and rows.ndim == 1 and pd.isna(rows).all():  # no vector shows the width
            rows = np.full((len(rows), self.width), np.nan)
        if _width(rows) != self.width:
            raise DataError(
                f"The attribute {self.name!r} has {counted(_width(rows), 'value')}, but had "
                f"{self.width} in training."
            )
        if self.members is not None:
            sets = list(map(_members, rows))
            values = [np.array([each in own for own in sets], np.bool_) for each in self.members]
        elif _has_sets(rows):
            raise DataError(f"The attribute {self.name!r} holds a set, but had none in training.")
        else:
            values = [rows] if self.width == 1 else list(rows.T)
        return dict(zip(self.column_names, values, strict=True))


def _width(rows: Array) -> int:
    return 1 if rows.ndim == 1 else int(rows.shape[1])


def _has_sets(rows: Array) -> bool:
    return rows.dtype == object and rows.ndim == 1 and frozenset in set(map(type, rows))


def _members(cell: Any) -> frozenset[str]:
    if isinstance(cell, frozenset):
        return cell
    return frozenset() if pd.isna(cell) else frozenset([as_text(cell)])


def _frame(columns: Mapping[str, Array], starts: Integers, item: str) -> pd.DataFrame:
    """A message about a row then names its graph."""
    index = pd.Index(owners_of(starts), name=f"{'an' if item == 'edge' else 'a'} {item} of graph")
    return pd.DataFrame({k: pd.Series(v, dtype=v.dtype) for k, v in columns.items()}).set_axis(
        index
    )


def _are_symbols(values: Array) -> bool:
    """The table encoder would take a few whole numbers for amounts, and "c" for a slip of "C"."""
    if values.dtype.kind in "fb":
        return False
    try:
        distinct = pd.Series(values, dtype=values.dtype).dropna().unique().tolist()
    except TypeError:  # the table encoder says what is wrong
        return False
    if all(isinstance(value, str) for value in distinct):
        return len(distinct) <= _MOST_SYMBOLS and not all(map(as_amount, distinct))
    whole = all(isinstance(value, int | np.integer | str) for value in distinct)
    are_truths = all(isinstance(value, bool) for value in distinct)
    return whole and len(distinct) <= _FEW_INTEGERS and not are_truths


def _are_bit_vectors(rows: Array) -> bool:
    """Such as one-hot ones. Elsewhere 0 and 1 are two labels, and a third may come."""
    return rows.ndim == 2 and rows.shape[1] > 1 and bool(np.isin(rows, (0, 1)).all())


def _for_any_symbol(coder: Any) -> Any:
    """A column of numbers would refuse a new word, and one of words a new number."""
    if not isinstance(coder, CategoryCoder) or coder.reading.holds == "truths":
        return coder
    return coder.changed(
        reading=coder.reading.changed(holds="codes"),
        categories=list(map(as_text, coder.categories)),
        typical=None if coder.typical is None else as_text(coder.typical),
    )


class _SymbolCoder(CategoryCoder):
    """Another spelling is another symbol: "c" is an aromatic carbon, and "CA" is no calcium."""

    @cached_property
    def _alike(self) -> dict[Any, list[str]]:
        return {key: found for key, found in super()._alike.items() if not isinstance(key, str)}


def _open_to_new_symbols(coder: Any) -> Any:
    if not isinstance(coder, CategoryCoder):
        return coder
    if coder.slips or coder.others:  # training itself may have joined spellings
        return coder.changed(others=True)
    fields = {name: getattr(coder, name) for name in CategoryCoder.model_fields}
    return _SymbolCoder(**fields).changed(others=True)


class AttributeTable(Record):
    """The attributes that got bits, and how."""

    attributes: list[Attribute]
    columns: Columns | None

    @model_validator(mode="after")
    def _supply_the_columns(self) -> Self:
        names = {name for each in self.attributes for name in each.column_names}
        if self.columns is not None and not names.issuperset(self.columns.used):
            raise ValueError("each column must come from one of the attributes")
        return self

    @classmethod
    def fit(
        cls,
        given: Mapping[str, Array],
        starts: Integers,
        item: str,
        n_bits: int,
        labels: Collection[str],
        kinds: Mapping[str, str],
    ) -> Self:
        usable = {name: rows for name, rows in given.items() if rows.size}
        attributes = [Attribute.of(n, rows) for n, rows in usable.items() if kinds.get(n) != "drop"]
        columns, chosen, owners = {}, dict[str, Any](), {}
        for each in attributes:
            are_bits = _are_bit_vectors(given[each.name])
            for name, values in each.columns(given[each.name]).items():
                if name in columns:
                    raise DataError(f"Two {item} attributes both give a column {name!r}.")
                columns[name], owners[name] = values, each.name
                are_symbols = each.name in labels or (not are_bits and _are_symbols(values))
                if kind := kinds.get(each.name, "category" if are_symbols else None):
                    chosen[name] = kind
        if not columns:
            return cls(attributes=[], columns=None)
        encoder = TableEncoder(n_bits, max_categories=_MOST_SYMBOLS, kinds=chosen)
        state = encoder.fit(_frame(columns, starts, item))._fitted()
        coders, used = list(map(_for_any_symbol, state.coders)), {owners[n] for n in state.used}
        return cls(
            attributes=[each for each in attributes if each.name in used],
            columns=state.changed(coders=coders, names=state.used, left_out={}) if used else None,
        )

    @property
    def bits(self) -> tuple[Bit, ...]:
        return self.columns.bits if self.columns else ()

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.attributes]

    @cached_property
    def _lenient(self) -> Columns | None:
        """In a table a new category reads as the commonest, but a new element is no carbon."""
        if self.columns is None:
            return None
        return self.columns.changed(coders=list(map(_open_to_new_symbols, self.columns.coders)))

    def pack(self, given: Mapping[str, Array], starts: Integers, item: str) -> Array:
        """The words of each row's bits."""
        if self.columns is None or self._lenient is None or not starts[-1]:
            return blank_words(int(starts[-1]), len(self.bits))
        columns: dict[str, Array] = {}
        for each in self.attributes:
            rows = given[each.name] if each.name in given else self._absent(each, given, item)
            shape = int(starts[-1]), *rows.shape[1:]
            columns |= each.columns(np.broadcast_to(rows, shape))
            announce(_new_members(each, rows, starts))
        frame = _frame({name: columns[name] for name in self.columns.used}, starts, item)
        words = self._lenient.pack(frame).words
        if item == "node":  # on an edge it makes a new type, which has a notice of its own
            announce(_new_symbols(self.columns, frame, words))
        return words

    def _absent(self, attribute: Attribute, given: Collection[str], item: str) -> Array:
        """A row of missing values, if training had such."""
        row = np.full((1, attribute.width)[: 1 + (attribute.width > 1)], None)
        own = attribute.columns(row)
        may_lack = any(bit.kind == "missing" and bit.column in own for bit in self.bits)
        if not (may_lack or attribute.members is not None):
            raise DataError(
                f"No {item} has the attribute {attribute.name!r}, which the model learned from. "
                f"They have {listed(given) or 'none'}."
            )
        return row


def _new_symbols(columns: Columns, frame: pd.DataFrame, words: Array) -> Sequence[EncodingWarning]:
    notices, end = [], 0
    for coder, width in zip(columns.coders, columns.widths, strict=True):
        end += width
        if isinstance(coder, CategoryCoder) and not coder.others:
            known = np.zeros(len(frame), np.bool_)
            for bit in range(end - width, end):
                known |= plane_of(words, bit)
            if not known.all():
                new = frame[coder.column][~known]
                notices.append(_new_symbol(new.index[0], new.tolist()[0], coder.column))
    return notices


def _new_members(attribute: Attribute, rows: Array, starts: Integers) -> Sequence[EncodingWarning]:
    if attribute.members is None or len(attribute.members) == _MOST_SYMBOLS:
        return []  # a full list may lack some that training had
    known = frozenset(attribute.members)
    for row, cell in enumerate(rows):
        if new := _members(cell) - known:
            return [_new_symbol(owners_of(starts)[row], min(new), attribute.name)]
    return []


def _new_symbol(graph: int, symbol: Any, column: str) -> EncodingWarning:
    return EncodingWarning(
        f"Graph {graph} has {listed([symbol])} for {column!r}. Training had no such symbol, so it "
        "counts as none of those that it had.",
        column=column,
    )
