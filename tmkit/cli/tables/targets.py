"""The columns to be predicted: which rows have them, and whether they are classes or amounts."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.cli.labels import MOST_NUMBERED_CLASSES, printable_names
from tmkit.cli.tables.cells import Cells
from tmkit.cli.tables.source import Table
from tmkit.cli.tables.spellings import lookalikes
from tmkit.plugin import Array

_MOST_CLASSES = 1000
_TRUTHS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


def rows_with_targets(cells: Cells, names: Sequence[str], partly_labelled: bool) -> Table:
    table = cells.table
    gaps = np.array([_is_gap(cells, name) for name in names])
    lacking = gaps.sum(axis=0) >= (len(names) if partly_labelled else 1)
    what = " or ".join(map(repr, names))
    if lacking.all():
        raise DataError(f"{table.name} has no rows{f' with a {what}' if len(lacking) else ''}.")
    if not lacking.any():
        return table
    spelled = {
        values.texts[at]
        for values in map(cells.values, names)
        for at in np.unique(values.codes[lacking])
    }
    words = ", ".join(map(repr, sorted(spelled & cells.likely_gaps - {""})))
    hint = f" To keep {words} as a label, list only the true gaps with --missing." if words else ""
    warnings.warn(
        f"Left out {counted(int(lacking.sum()), 'row')} with no {what}, starting in "
        f"{table.place(table.cells.index[lacking.argmax()])}.{hint}",
        stacklevel=1,
    )
    return table.with_cells(table.cells[~lacking])


def _is_gap(cells: Cells, name: str) -> Array:
    values = cells.values(name)
    return values.spread([text in cells.gaps for text in values.texts], bool)


def read_targets(cells: Cells, names: Sequence[str], task: str | None) -> tuple[Any, str]:
    """The targets and the task, which is judged from them unless it is given."""
    if len(names) > 1:
        task = task or _likely_task_of_several(cells, names)
        read = _amounts if task == "regression" else _flags
        return cells.frame({name: read(cells, name) for name in names}), task
    (name,) = names
    task = task or _likely_task(cells, name)
    return (_labels if task == "classification" else _amounts)(cells, name), task


def _amounts(cells: Cells, name: str) -> Array:
    """With NaN for a missing value."""
    amounts, _ = cells.numbers(name, "Correct it, leave it blank, or give --task classification.")
    gaps = _is_gap(cells, name)
    if not (usable := np.isfinite(amounts) | gaps).all():
        values = cells.values(name)
        where = cells.where(values, values.codes[usable.argmin()])
        raise DataError(f"{where}, which is not a finite number. Correct it, or leave it blank.")
    if not len(known := amounts[~gaps]):
        raise DataError(f"{name!r} is missing in every row, so there is nothing to learn.")
    if known.min() == known.max():
        raise DataError(f"{name!r} is {known[0]:g} in every row, so there is nothing to learn.")
    return np.where(gaps, np.nan, amounts)


def _likely_task_of_several(cells: Cells, names: Sequence[str]) -> str:
    """One column of amounts is enough, since the others may be counts."""
    tasks = (_likely_task(cells, name) for name in names if (_truths(cells, name) < 0).any())
    return "regression" if "regression" in tasks else "classification"


def _likely_task(cells: Cells, name: str) -> str:
    values, amounts = cells.values(name), cells.amounts(name)
    if not cells.is_mostly_numbers(values, amounts.values):
        return "classification"
    if words := amounts.words:
        raise DataError(
            f"{cells.where(values, words[0])} among numbers. Correct it, count it as a gap with "
            "--missing, or make it a class with --task classification."
        )
    distinct = np.unique(values.spread(amounts.values, np.float64)[~_is_gap(cells, name)])
    # A table of twelve houses has only twelve prices, but none of them repeats.
    few = len(distinct) <= min(MOST_NUMBERED_CLASSES, max(2, len(values.codes) / 2))
    whole = (np.isfinite(distinct) & (distinct == np.floor(distinct))).all()
    return "classification" if few and whole else "regression"


def _labels(cells: Cells, name: str) -> Array:
    values = cells.values(name)
    used, codes = np.unique(values.codes, return_inverse=True)
    texts = printable_names([values.texts[at] for at in used])
    labels = _as_whole_numbers(texts)
    if labels is None:
        labels = np.array(texts, object)
        for one, other, *_ in lookalikes(texts)[:1]:
            message = f"{name!r} has both {one!r} and {other!r}, which count as two classes."
            warnings.warn(message, stacklevel=1)
    gaplike = cells.likely_gaps.intersection(texts)
    if gaplike and len(texts) > 2 and cells.request.missing is None:
        message = f"{min(gaplike)!r} counts as a class of {name!r}. If it is a gap, give --missing."
        warnings.warn(message, stacklevel=1)
    count = len(set(labels.tolist()))
    if count < 2:
        raise DataError(f"{name!r} holds a single class, {texts[0]!r}, and needs two.")
    if count > _MOST_CLASSES or count == len(codes) > MOST_NUMBERED_CLASSES:
        raise DataError(
            f"{name!r} has {count:,} different labels in {len(codes):,} rows, such as "
            f"{texts[0][:80]!r}. Classes must repeat, and number at most {_MOST_CLASSES:,}."
        )
    return np.asarray(labels[codes])


def _as_whole_numbers(texts: list[str]) -> Array | None:
    """Only if they would be printed as they were written, or mix 1 with 1.0: 007 stays text."""
    series = pd.Series(texts, dtype=object)
    if not series.str.fullmatch(r"(0|-?[1-9][0-9]{0,17})([.,]0)?").all():
        return None
    whole = np.array([int(text.removesuffix(".0").removesuffix(",0")) for text in texts])
    floats = whole.astype(np.float64)
    return floats if list(map(str, floats.tolist())) == texts else whole


def _truths(cells: Cells, name: str) -> Array:
    """1 or 0, also for a missing value, or else -1."""
    values = cells.values(name)
    flags = [_TRUTHS.get(text.lower().removesuffix(".0"), -1) for text in values.texts]
    return np.asarray(values.spread(flags, np.int8) * ~_is_gap(cells, name))


def _flags(cells: Cells, name: str) -> Array:
    """With NaN for a missing value."""
    values, column, gaps = cells.values(name), _truths(cells, name), _is_gap(cells, name)
    if (column < 0).any():
        raise DataError(
            f"{cells.where(values, values.codes[column.argmin()])}. With several targets, each "
            "holds 0 and 1, true and false, or yes and no; for amounts, give --task regression."
        )
    return np.where(gaps, np.nan, column) if gaps.any() else column
