"""Targets from which an output layer takes its sizes, when they come a part at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.base.errors import DataError
from tmkit.base.types import Array, Task
from tmkit.data.arrays import as_array, shape_of
from tmkit.data.targets import class_labels, finite_column


@dataclass(frozen=True)
class Targets:
    """Those that count, with a row per example."""

    task: Task
    values: Any
    n_examples: int  # that they stand for


def digest(targets: Targets | None) -> Targets | None:
    """A few that show the output layer as much as all of them would."""
    if targets is None or targets.task == "other":
        return targets
    if targets.task == "multi_class":
        return replace(targets, values=np.unique(class_labels(targets.values)))
    if targets.task == "regression":
        y = as_array(targets.values, "y")
        ends = [_ends(column) for column in (y.T if y.ndim == 2 and y.shape[1] > 1 else [y])]
        values = np.stack(ends, axis=1) if len(ends) > 1 else ends[0]
        return replace(targets, values=values) if len(values) else None
    return replace(targets, values=np.zeros((1, *shape_of(targets.values, "y")[1:]), np.bool_))


def _ends(column: Array) -> Array:
    """NaN is passed over. Whether it may be there is checked when the rows are read."""
    finite_column(np.where(np.isnan(column), 0, column), "y", "one value per example")
    return np.array(
        [np.fmin.reduce(column, None), np.fmax.reduce(column, None)] if len(column) else []
    )


def merge_digests(digests: Iterable[Targets | None]) -> Targets | None:
    found = [each for each in digests if each is not None]
    if found and found[0].task in ("multi_class", "regression"):
        if len({each.values.shape[1:] for each in found}) > 1:
            raise DataError("The parts of y have different numbers of columns.")
        values = np.concatenate([each.values for each in found])
        return digest(Targets(found[0].task, values, sum(each.n_examples for each in found)))
    return found[0] if found else None
