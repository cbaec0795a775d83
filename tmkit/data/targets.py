"""Checks targets and sample weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.base.errors import DataError
from tmkit.base.fixed_point import CHANCE_BITS, ONE, to_chance
from tmkit.base.limits import MAX_OUTPUTS, require_at_most, require_memory
from tmkit.base.types import Task
from tmkit.data.arrays import as_array
from tmkit.data.names import column_names

_FEW_CLASSES, _MANY_CLASSES = 32, 1000
_WEIGHT_RULE = "sample_weight must have no negative entry and at least one positive."


def finite_column(values: Any, what: str, expected: str) -> NDArray[Any]:
    """One finite number per example, from shape (n,) or (n, 1), or a `DataError`.

    Its message says that ``what`` must hold the ``expected``.
    """
    column = as_array(values, what)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise DataError(f"{what} has shape {column.shape}, but must hold {expected}.")
    # Checking and encoding take a few doubles for each value.
    require_memory(24 * len(column), f"Reading {what}", "Pass fewer rows at a time.")
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        row = np.flatnonzero(~np.isfinite(column))[0]
        raise DataError(f"{what} is {column[row]} in row {row}. Drop or fill in such rows first.")
    return column


def output_columns(y: Any, task: Task, n_outputs: int) -> Any:
    """`y` if its columns are a machine's outputs, and so give them their names. Otherwise None."""
    several_targets = task == "regression" and len(column_names(y) or ()) == n_outputs > 1
    return y if several_targets or task == "multi_label" else None


def class_labels(y: Any, n_classes: int | None = None) -> NDArray[np.int32]:
    """``y`` as int32 labels from 0, below ``n_classes`` if given, or a `DataError`."""
    labels = finite_column(
        y, "y", "one label per example (for several, use a coalesced output with multi_label)"
    )
    wrong = labels < 0
    if labels.dtype.kind == "f":
        wrong |= labels != np.floor(labels)
    if wrong.any():
        row = np.flatnonzero(wrong)[0]
        raise DataError(
            f"y is {labels[row]} in row {row}, but labels must be the integers 0, 1, 2 and so on. "
            "Number the classes first, as with `np.unique(y, return_inverse=True)`; for "
            "continuous targets use the regression output."
        )
    top = int(labels.max(initial=0))
    if n_classes is not None and top >= n_classes:
        raise DataError(
            f"y is {top} in row {labels.argmax()}, but this machine has {n_classes} classes, 0 to "
            f"{n_classes - 1}. If the first data lacks some, give their number in the output slot."
        )
    require_at_most(top + 1, MAX_OUTPUTS, f"classes, as the label {top} implies,")
    return labels.astype(np.int32)


def count_classes(y: Any, option: str) -> int:
    """The largest label plus 1.

    A single class is a `DataError`, and so are over 16 classes of which fewer than a quarter occur.
    Its message names the output's ``option`` that gives the count instead.
    """
    labels = class_labels(y)
    if not len(labels):
        raise DataError("y has no rows.")
    if labels.min() == labels.max():
        raise DataError(
            f"y holds a single class, {labels[0]}, and a classifier needs at least two. If others "
            f"come later, set output.{option}."
        )
    n_classes, n_seen = int(labels.max()) + 1, int(np.count_nonzero(np.bincount(labels)))
    if n_classes > max(16, 4 * n_seen):
        # Most of the feedback for wrong classes would go to those that do not exist.
        raise DataError(
            f"The label {n_classes - 1} makes {n_classes:,} classes, of which y has only {n_seen}. "
            f"Number the classes from 0, or set output.{option} if the others come later. If it "
            "marks unlabelled pixels, set input.ignore_index."
        )
    return n_classes


def refuse_identifiers(n_classes: int, n_rows: int, option: str) -> None:
    """A column of ids has a class for nearly every row. It takes hours, and teaches nothing."""
    share = 0.5 if n_classes > _MANY_CLASSES else 0.9
    if n_classes > max(_FEW_CLASSES, share * n_rows):
        raise DataError(
            f"y has {n_classes:,} different labels in {n_rows:,} rows, so it looks like "
            "identifiers or amounts, not classes. Choose another target, or use regression. If "
            f"they are classes, give their number as output.{option} in the config."
        )


def share_of_kept_clauses(levels: NDArray[Any], drop_chance: int) -> NDArray[Any]:
    """The part of a regression's encoded targets that falls to the clauses which dropout leaves.

    All clauses vote in prediction. If those that are left learned the whole target, they would
    together predict too high. A target that is not known, -1, stays so, since >> rounds down.
    """
    return (levels.astype(np.int64) * max(1, ONE - drop_chance) >> CHANCE_BITS).astype(levels.dtype)


def participation_chances(
    sample_weight: Any, n_examples: int, full_weight: float | None = None
) -> NDArray[np.int64]:
    """Each example's chance of taking part: its weight relative to the largest, or a given one."""
    weights = row_weights(sample_weight, n_examples)
    largest = float(weights.max())
    if full_weight is None:
        full_weight = require_some_weight(largest)
    elif largest > full_weight:
        raise DataError(
            f"sample_weight reaches {largest:g}, but the weights of chunks must lie from 0 to "
            f"{full_weight:g}: the largest is not known in advance. Divide them all by it."
        )
    return to_chance(weights.astype(np.float64) / full_weight)


def row_weights(sample_weight: Any, n_rows: int) -> NDArray[Any]:
    weights = finite_column(sample_weight, "sample_weight", "one number per example")
    if len(weights) != n_rows:
        raise DataError(f"x has {n_rows} rows but sample_weight has {len(weights)}.")
    if weights.min(initial=0) < 0:
        raise DataError(_WEIGHT_RULE)
    return weights


def require_some_weight(largest: float) -> float:
    if not largest:
        raise DataError(_WEIGHT_RULE)
    return largest
