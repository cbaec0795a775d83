"""What a stream's first chunk does not show: columns that do not vary yet, and later categories.

A machine cannot gain bits. So a column gets room, filled with copies of its bit for a missing
value. A constant one is fitted into it by the first chunk in which it varies, and each new category
takes one of the copies.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from tmkit.encoders._categories import CategoryCoder, storable
from tmkit.encoders._coder import MOST_MISSING_BITS, Coder, Fitting, MissingCoder
from tmkit.encoders._problems import ColumnError, EncodingWarning, Notices
from tmkit.encoders._reading import Reading
from tmkit.encoders._source import Column, Source
from tmkit.encoders._state import NO_BITS, Columns

_SPARE_CATEGORIES = 16  # or as many again as the first chunk has


def is_waiting(coder: Coder) -> bool:
    return isinstance(coder, MissingCoder) and coder.seen is not None


def _open(coder: Coder) -> Coder:
    """Later chunks may have new categories, which must not teach as if they were the commonest."""
    return coder.changed(others=True) if isinstance(coder, CategoryCoder) else coder


def _takes_categories(coder: Coder) -> TypeGuard[CategoryCoder]:
    return isinstance(coder, CategoryCoder) and coder.reading.holds != "truths"


def _with_spare_bits(coder: Coder, max_categories: int) -> Coder:
    if _takes_categories(coder) and not coder.others:
        count = len(coder.categories)
        if (room := min(max(_SPARE_CATEGORIES, count), max_categories - count)) > 0:
            coder = coder.changed(missing_bits=min(room + 1, MOST_MISSING_BITS))
    return _open(coder)


def with_room(
    state: Columns, source: Source, fitting: Fitting, n_bits: int, max_categories: int
) -> Columns:
    """Unless no column varies: thresholds from a row or two would be of no use."""
    fitted = {c.column: c for c in state.coders if c.value_bits() or isinstance(c, MissingCoder)}
    if not fitted:
        return state
    coders, left_out = [], {}
    for position, name in enumerate(state.names):
        if name in fitted:
            coders.append(_with_spare_bits(fitted[name], max_categories))
        elif (reason := state.left_out.get(name, NO_BITS)) != NO_BITS:
            left_out[name] = reason
        else:
            column = source.column(position, name)
            coder = MissingCoder.fit(column, fitting)
            seen = [storable(cell) for cell in coder.reading.present(column)][:1]
            room = 1 if column.values.dtype.kind == "b" else n_bits
            coders.append(coder.changed(missing_bits=room + 1, seen=seen))
    return state.changed(coders=coders, left_out=left_out)


def settled(
    state: Columns,
    source: Source,
    positions: list[int],
    fitting: Fitting,
    fit: Callable[..., Coder],
) -> Columns:
    coders: list[Any] = list(state.coders)
    for at, coder in enumerate(coders):
        if is_waiting(coder):
            coders[at] = _settle(coder, source.column(positions[at], coder.column), fitting, fit)
    return state if coders == state.coders else state.changed(coders=coders)


def _settle(
    coder: MissingCoder, column: Column, fitting: Fitting, fit: Callable[..., Coder]
) -> Coder:
    cells = [storable(cell) for cell in coder.reading.present(column)]
    if len({*cells, *(coder.seen or ())}) < 2:
        return coder.changed(seen=cells) if cells and not coder.seen else coder
    if not {*(coder.seen or ())} <= {*cells}:  # the earlier chunks' value needs its own bits too
        values = np.array([*column.values, *(coder.seen or ())], object)
        column = replace(column, values=values, labels=[*column.labels, "of an earlier chunk"])
        fitting = replace(fitting, y=np.concatenate([fitting.y, fitting.y[:1]]))
    room = coder.missing_bits - 1
    for halvings in range(room.bit_length()):  # since a date has thresholds for each of its parts
        new = fit(column, fitting=replace(fitting, most=room >> halvings))
        if 0 < (width := len(new.value_bits())) < coder.missing_bits:
            return _open(new).changed(missing_bits=coder.missing_bits - width)
    return coder


def with_new_categories(
    state: Columns, source: Source, positions: list[int], notices: Notices, max_categories: int
) -> Columns:
    coders: list[Any] = list(state.coders)
    for at, coder in enumerate(coders):
        if not _takes_categories(coder) or (
            coder.others and len(coder.categories) >= max_categories
        ):
            continue
        new = coder.lacking(source.column(positions[at], coder.column))
        taken = new[: max(0, coder.missing_bits - 1)]
        if taken or (new and not coder.others):
            spare = coder.missing_bits - len(taken)
            coders[at] = _open(coder).changed(
                categories=coder.categories + taken, missing_bits=spare
            )
        if len(taken) < len(new):
            notices[coder.column, "no room"] = EncodingWarning(
                f"Column {coder.column!r} has new categories and no spare bit for them, so they "
                "set none. To tell them apart, fit anew on rows that have them all.",
                column=coder.column,
            )
    return state if coders == state.coders else state.changed(coders=coders)


def passed_over(state: Columns, source: Source) -> Iterator[EncodingWarning]:
    """An encoder from `fit` kept no room, so it can only tell of a column that now varies."""
    names = source.headers if source.named else state.names
    for position, name in enumerate(names[: source.n_columns]):
        if state.left_out.get(name) == NO_BITS:
            with suppress(ColumnError):
                if len(Reading().present(source.column(position, name))) > 1:
                    yield EncodingWarning(
                        f"Column {name!r} varies here, but was left out when the encoder was "
                        "fitted. To learn from it, fit anew.",
                        column=name,
                    )
                    return
