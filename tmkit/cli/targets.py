"""The columns to be predicted: which rows have them, and whether they are classes or amounts.

Their cells are read as the encoder would read them.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.cli.labels import LARGEST_AMOUNT, MOST_NUMBERED_CLASSES, printable_names
from tmkit.encoders import ColumnError
from tmkit.encoders._categories import as_truth, by_gist
from tmkit.encoders._cells import cell_text, is_missing_word
from tmkit.encoders._kinds import mostly_numbers, words_among
from tmkit.encoders._numbers import NumberReading, amounts_in, are_spans
from tmkit.encoders._problems import Fix, announce
from tmkit.encoders._reading import Reading, Spelling
from tmkit.encoders._source import Column
from tmkit.plugin import Array

_MOST_CLASSES = 1000
_AS_CLASSES = Fix("task", ("classification",), "to make it a class")


@dataclass(frozen=True)
class Target:
    column: Column
    spelling: Spelling
    skips_words: bool = False

    def gaps(self) -> Array:
        return Reading(missing=self.spelling.missing_among_words).find_missing(self.column)

    def numbers(self) -> Array:
        notices: dict[Any, Any] = {}
        reading = NumberReading.fit(self.column, self.spelling, self.skips_words)
        numbers = reading.read_floats(self.column, notices)
        announce(notices.values())
        return numbers

    def likely_task(self) -> str:
        rows = Reading(missing=self.spelling.missing_among_numbers).present(self.column)
        amounts = amounts_in(self.column, rows)
        if not mostly_numbers(rows, amounts):
            durations = len(rows) > MOST_NUMBERED_CLASSES and are_spans(rows, amounts)
            return "regression" if durations else "classification"
        if word := next(iter(words_among(rows, amounts)), None):
            as_gap = Fix("missing", (word,), "to leave such rows out")
            raise self.column.remark(ColumnError, word, ", among numbers.", as_gap, _AS_CLASSES)
        numbers = self.numbers()
        distinct = np.unique(numbers := numbers[~np.isnan(numbers)])
        # A table of twelve houses has only twelve prices, but none of them repeats.
        few = len(distinct) <= min(MOST_NUMBERED_CLASSES, max(2, len(numbers) / 2))
        whole = (np.isfinite(distinct) & (distinct == np.floor(distinct))).all()
        return "classification" if few and whole else "regression"

    def amounts(self) -> Array:
        """With NaN for a missing value."""
        if (infinite := np.isinf(amounts := self.numbers())).any():
            raise self.column.remark_at(ColumnError, infinite, ", which is not a finite number.")
        if (vast := np.abs(amounts) > LARGEST_AMOUNT).any():
            fix = Fix("missing", (), "if it stands for a missing value")
            raise self.column.remark_at(ColumnError, vast, ", which is too large to learn.", fix)
        return amounts

    def truths(self) -> Array:
        """1 or 0, NaN for a missing value, or else -1."""
        codes, cells = self.column.distinct
        truths = [-1 if (truth := as_truth(cell)) is None else truth for cell in cells]
        return np.where(self.gaps(), np.nan, np.array([*truths, 0])[codes])

    def flags(self) -> Array:
        if (others := (truths := self.truths()) < 0).any():
            rest = ". With several targets, each holds 0 and 1, true and false, or yes and no."
            raise self.column.remark_at(
                ColumnError, others, rest, Fix("task", ("regression",), "for amounts")
            )
        return truths

    def labels(self, rows: Array) -> Array:
        name, (codes, cells) = self.column.name, self.column.distinct
        used, codes = np.unique(codes[rows], return_inverse=True)
        texts = printable_names([cell_text(cells[at]) for at in used])
        if (labels := _as_whole_numbers(texts)) is None:
            labels = np.array(texts, object)
            for one, other, *_ in [each for each in by_gist(texts).values() if len(each) > 1][:1]:
                message = f"{name!r} has both {one!r} and {other!r}, which count as two classes."
                warnings.warn(message, stacklevel=1)
        gaplike = list(filter(is_missing_word, texts))
        if gaplike and len(texts) > 2 and self.spelling.missing is None:
            message = f"{gaplike[0]!r} counts as a class of {name!r}. If it is not, give --missing."
            warnings.warn(message, stacklevel=1)
        if (count := len(set(labels.tolist()))) < 2:
            raise DataError(f"{name!r} holds a single class, {texts[0]!r}, and needs two.")
        if count > _MOST_CLASSES or count == len(codes) > MOST_NUMBERED_CLASSES:
            raise DataError(
                f"{name!r} has {count:,} different labels in {len(codes):,} rows, such as "
                f"{texts[0][:80]!r}. Classes must repeat, and number at most {_MOST_CLASSES:,}."
            )
        return np.asarray(labels[codes])


def read_targets(
    targets: Sequence[Target], task: str | None, partly_labelled: bool
) -> tuple[Array, Any, str]:
    """Which rows have targets, those targets, and the task, which is judged unless it is given."""
    several = len(targets) > 1
    if task is None:  # one column of amounts is enough, since the others may be counts
        tasks = (each.likely_task() for each in targets if not several or (each.truths() < 0).any())
        task = "regression" if "regression" in tasks else "classification"
    if task == "classification" and not several:
        rows = _rows_with_targets(targets, targets[0].gaps())
        return rows, targets[0].labels(rows), task
    read = Target.amounts if task == "regression" else Target.flags
    y = pd.DataFrame({each.column.name: read(each) for each in targets})
    gaps = y.isna().to_numpy()
    y = y[rows := _rows_with_targets(targets, gaps.all(1) if partly_labelled else gaps.any(1))]
    for name, count in y.nunique().items():
        if count < 2 and task == "regression":
            what = f"{y[name].max():g}" if count else "missing"
            raise DataError(f"{name!r} is {what} in every row, so there is nothing to learn.")
    if task == "classification" and y.notna().all(axis=None):
        y = y.astype(np.int8)
    return rows, y if several else y.to_numpy()[:, 0], task


def _rows_with_targets(targets: Sequence[Target], lacking: Array) -> Array:
    what, first = " or ".join(repr(each.column.name) for each in targets), targets[0].column
    if lacking.all():
        raise DataError(f"The table has no rows with a {what}.")
    if lacking.any():
        codes, cells = first.distinct
        words = [cells[at] for at in np.unique(codes[lacking]) if at >= 0]
        shown = ", ".join(map(repr, sorted(filter(is_missing_word, words))))
        hint = f" To keep {shown} as a label, list only the missing values with --missing." * bool(
            shown
        )
        warnings.warn(
            f"Left out {counted(int(lacking.sum()), 'row')} with no {what}, starting in "
            f"{first.labels.name} {first.labels[lacking.argmax()]}.{hint}",
            stacklevel=1,
        )
    return ~lacking


def _as_whole_numbers(texts: list[str]) -> Array | None:
    """Only if they would be printed as they were written, or mix 1 with 1.0: 007 stays text."""
    matches = [re.fullmatch(r"(0|-?[1-9][0-9]{0,17})([.,]0)?", text) for text in texts]
    if not all(matches):
        return None
    whole = np.array([int(match[1]) for match in matches if match])
    floats = whole.astype(np.float64)
    return floats if list(map(str, floats.tolist())) == texts else whole
