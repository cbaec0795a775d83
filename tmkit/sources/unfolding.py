"""Rows that hold many examples. Other inputs get `ROW_IS_EXAMPLE`, so that nothing has to ask."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tmkit.base.limits import require_memory
from tmkit.base.types import Array, Flags, Integers, Task
from tmkit.data.arrays import shape_of


class _RowIsExample:
    """The `Unfolding` of every other input."""

    examples_per_row, commit_size, shuffles = 1, None, False

    def unfold(self, y: Any, task: Task) -> tuple[Any, None]:
        return y, None

    def chances(self, targets: Array) -> None:
        return None

    def fold(self, values: Array) -> Array:
        return values

    def score(self, output: Any, task: Task, votes: Integers, y: Any) -> dict[str, float]:
        return dict(output.score(votes, y))


ROW_IS_EXAMPLE: Any = _RowIsExample()


def unfolded(unfolding: Any, y: Any, task: Task) -> tuple[Any, Flags | None]:
    """Targets with a row per example, once it is clear that copies and masks of them will fit."""
    if unfolding is not ROW_IS_EXAMPLE:
        shape = shape_of(y, "y")
        given, wanted = math.prod(shape), math.prod(shape[:1]) * unfolding.examples_per_row
        require_memory(max(2 * given, 24 * wanted), "Reading y", "Pass fewer rows at a time.")
    by_example, counted = unfolding.unfold(y, task)
    return by_example, counted


class ExampleOrder:
    """The examples of some rows, in the order that they are learned."""

    def __init__(
        self,
        unfolding: Any,
        rows: Integers,
        step_size: int,
        shuffle: Callable[[int, int], Integers],  # of a step, by its first counter and its size
    ) -> None:
        self._unfolding, self._rows, self._step_size = unfolding, rows, step_size
        self._shuffle, self._shuffled_step, self._shuffled = shuffle, -1, rows[:0]

    def between(self, start: int, stop: int, counter: int) -> Integers:
        """`counter` is that of the example at `start`."""
        if self._unfolding is ROW_IS_EXAMPLE:
            return self._rows[start:stop]
        positions, per_row = np.arange(start, stop), self._unfolding.examples_per_row
        if self._unfolding.shuffles:
            for first in range(start - start % self._step_size, stop, self._step_size):
                order = self._step_order(first, counter - start + first)
                part = positions[max(first - start, 0) : first - start + self._step_size]
                part[:] = first + order[part - first]
        row, within = np.divmod(positions, per_row)
        return np.asarray(self._rows[row] * per_row + within)

    def _step_order(self, first: int, counter: int) -> Integers:
        """Kept, because shuffling a large step can take longer than each of its many spans."""
        if self._shuffled_step != first:
            size = min(self._step_size, len(self._rows) * self._unfolding.examples_per_row - first)
            require_memory(32 * size, "Shuffling a step's pixels", "Use a smaller batch_size.")
            self._shuffled_step, self._shuffled = first, self._shuffle(counter, size)
        return self._shuffled
