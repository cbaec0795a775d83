"""Targets from which an output layer takes its sizes, when they come a part at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.base.types import Task
from tmkit.data.arrays import shape_of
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
        y = finite_column(targets.values, "y", "one value per example")
        return replace(targets, values=np.array([y.min(), y.max()])) if len(y) else None
    return replace(targets, values=np.zeros((1, *shape_of(targets.values, "y")[1:]), np.bool_))


def merge_digests(digests: Iterable[Targets | None]) -> Targets | None:
    found = [each for each in digests if each is not None]
    if found and found[0].task in ("multi_class", "regression"):
        values = np.concatenate([each.values for each in found])
        return digest(Targets(found[0].task, values, sum(each.n_examples for each in found)))
    return found[0] if found else None
