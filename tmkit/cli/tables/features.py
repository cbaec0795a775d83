"""A table's columns as an encoder takes them, for training and for prediction."""

import shlex
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.cli.tables import numbers
from tmkit.cli.tables.cells import Cells
from tmkit.cli.tables.source import cell_text
from tmkit.cli.tables.spellings import by_gist, gist, lookalikes

_MOST_CATEGORIES = 1000  # past this it is text, or an identifier
_SLIP_SHARE = 0.1  # of the rows with the usual spelling


@dataclass(frozen=True)
class Expected:
    """What a model knows of one of its columns."""

    name: str
    kind: str
    unit: str = ""
    skips_words: bool = False
    categories: Collection[str] = field(default_factory=frozenset)
    date_layout: str = ""


def for_training(
    cells: Cells, names: list[str], kinds: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns, and the units of those that have one."""
    columns, units = {}, {}
    for name in names:
        columns[name], unit = _guess(cells, name, kinds.get(name))
        if pd.isna(columns[name]).all():
            warnings.warn(f"{cells.table.name}: {name!r} has no values.", stacklevel=1)
        if unit:
            units[name] = unit
    return cells.frame(columns), units


def _guess(cells: Cells, name: str, kind: str | None) -> tuple[Any, str]:
    if kind in ("category", "text"):
        return cells.texts(name), ""
    if cells.is_typed(name):
        return cells.typed(name), ""
    values, amounts = cells.values(name), cells.amounts(name)
    words = amounts.words
    if not (kind == "number" or cells.is_mostly_numbers(values, amounts.values)):
        return _without_slips(cells, name), ""
    if not words or any(numbers.is_number(values.texts[at]) for at in words):
        return cells.numbers(name, "Correct it.", skip_words=True)
    # The encoder judges the words, and must see the numbers around them for what they are.
    plain = [
        text if number is None else None if pd.isna(number) else cell_text(number)
        for text, number in zip(values.texts, amounts.values, strict=True)
    ]
    return values.spread(plain), amounts.unit


def _without_slips(cells: Cells, name: str) -> Any:
    """A rare spelling of a category joins the usual one. Two common ones may be meant to differ."""
    values, counts = cells.values(name), Counter[str]()
    for text, count in zip(values.texts, values.counts, strict=True):
        if text not in cells.gaps:
            counts[text] += count
    if len(counts) > _MOST_CATEGORIES or all(gist(text) in ("true", "false") for text in counts):
        return cells.texts(name)
    usual, apart = {}, []
    for group in lookalikes(text for text, _ in counts.most_common()):
        for text in group[1:]:
            if counts[text] <= _SLIP_SHARE * counts[group[0]]:
                usual[text] = group[0]
            else:
                apart.append(f"both {group[0]!r} and {text!r}")
    if usual:
        slip, flag = next(iter(usual)), shlex.quote(f"{name}=category")
        warnings.warn(
            f"{cells.where(values, values.texts.index(slip))}, which is read as {usual[slip]!r}. "
            f"To keep such rare spellings apart, give --kind {flag}.",
            stacklevel=1,
        )
    if apart:
        warnings.warn(
            f"{cells.table.name}: {name!r} has {apart[0]}, which count as two categories.",
            stacklevel=1,
        )
    return values.spread([usual.get(t, t) if t in counts else None for t in values.texts])


def for_prediction(cells: Cells, expected: Mapping[str, Expected]) -> pd.DataFrame:
    """`expected` is by the file's names, and the result has the model's."""
    return cells.frame({each.name: _read(cells, name, each) for name, each in expected.items()})


def _read(cells: Cells, name: str, expected: Expected) -> Any:
    column = cells.table.cells[name]
    if column.dtype.kind in "mM":
        return column
    if expected.kind == "number":
        return _amounts(cells, name, expected)
    if expected.kind == "date":
        return cells.dates(name, expected.date_layout)
    if expected.kind == "category":
        return _categories(cells, name, expected.categories)
    return cells.texts(name)


def _categories(cells: Cells, name: str, known: Collection[str]) -> Any:
    """Each value in the model's spelling, if it has exactly one."""
    values, alike = cells.values(name), by_gist(known)

    def spelling(text: str) -> str | None:
        if text in known:
            return text
        if text in cells.likely_gaps:
            return None
        if len(matches := alike.get(gist(text), ())) == 1:
            return next(iter(matches))
        number = cells.number_in(text) if numbers.is_number(text) else None
        return cell_text(number) if number is not None and cell_text(number) in known else text

    spelled = list(map(spelling, values.texts))
    if new := [at for at, text in enumerate(spelled) if text is not None and text not in known]:
        rows = counted(int(np.isin(values.codes, new).sum()), "row")
        warnings.warn(
            f"{cells.where(values, new[0])}, which is none of the model's categories. It has no "
            f"category for this column in {rows}.",
            stacklevel=1,
        )
    return values.spread(spelled)


def _amounts(cells: Cells, name: str, expected: Expected) -> Any:
    amounts, unit = cells.numbers(name, "Correct it, or leave it blank.", expected.skips_words)
    # A bare number is taken to be in the unit of training, but 45% may be either 45 or 0.45.
    if unit != expected.unit and (unit or (expected.unit == "%" and pd.notna(amounts).any())):
        now, then = (f"in {each!r}" if each else "without a unit" for each in (unit, expected.unit))
        raise DataError(
            f"{cells.table.name}: {name!r} has numbers {now}, but in training they were {then}. "
            "Write them as they were."
        )
    return amounts
