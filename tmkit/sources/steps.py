"""Cuts the chunks of an epoch into whole steps, so that their sizes never change a model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tmkit.base.fixed_point import ONE
from tmkit.base.types import Integers
from tmkit.sources.dataset import Dataset

Rows = tuple[Dataset, Integers]  # rows, and the order to learn them in
_Join = Callable[[Sequence[tuple[Any, Integers]]], Any]  # a copy of some examples of each part


def whole_steps(runs: Iterable[Rows], rows_per_step: int, join: _Join) -> Iterator[Rows]:
    """The same rows in the same order, cut so that only the last run may end in a short step."""
    waiting: list[Rows] = []
    lacking = rows_per_step
    for data, order in runs:
        if waiting and len(order) >= lacking:
            yield _joined([*waiting, (data, order[:lacking])], join)
            order, waiting, lacking = order[lacking:], [], rows_per_step
        whole = len(order) - len(order) % rows_per_step
        if whole:
            yield data, order[:whole]
        if whole < len(order):
            # A copy, since the chunk is large and its maker may write the next one over it.
            waiting.append(_joined([(data, order[whole:])], join))
            lacking -= len(order) - whole
    if waiting:
        yield _joined(waiting, join)


def _joined(parts: Sequence[Rows], join: _Join) -> Rows:
    per_row = parts[0][0].examples_per_row
    examples, targets, counted, chances = [], [], [], []
    for data, rows in parts:
        taken = (rows[:, None] * per_row + np.arange(per_row)).ravel()
        examples.append((data.examples, taken))
        targets.append(data.targets[taken])
        counted.append(np.full(len(taken), True) if data.counted is None else data.counted[taken])
        chances.append(np.full(len(rows), ONE) if data.chances is None else data.chances[rows])
    arrays = np.concatenate(targets), np.concatenate(counted), np.concatenate(chances)
    joined = Dataset(join(examples), per_row, None, *arrays)
    return joined, np.arange(joined.n_rows)
