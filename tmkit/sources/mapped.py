"""A memory-mapped `x`, read a block at a time in the very order that it would have in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tmkit.base.errors import DataError
from tmkit.base.types import Array, Integers
from tmkit.data.arrays import as_array
from tmkit.data.mapped_rows import MappedRows, located_in_block, row_blocks
from tmkit.data.targets import participation_chances, require_some_weight, row_weights
from tmkit.sources.checksums import Checksum
from tmkit.sources.dataset import Dataset
from tmkit.sources.digests import digest, merge_digests
from tmkit.sources.in_memory import InMemory
from tmkit.sources.permutation_parts import permutation_parts
from tmkit.sources.protocols import Learning, Reading, S
from tmkit.sources.resuming import WholeEpoch


class Mapped(InMemory):
    """Data of a single block is simply kept."""

    def complete(self, sizing: S) -> S:
        sizing = sizing.with_input(self.x)
        size = sizing.rows_per_block(self.x)
        if len(self.x) <= size:
            return super().complete(sizing)
        if not sizing.needs_targets:
            return sizing
        y, seen = self._beside_x(self.y, "y"), None
        for rows in row_blocks(len(y), size):
            with located_in_block(rows):
                found = digest(sizing.targets(np.asarray(MappedRows(y, rows))))
            seen = merge_digests([seen, found])
        return sizing.with_output(seen)

    def accept(self, reader: Reading) -> None:
        self._size = reader.rows_per_block(self.x)
        if len(self.x) <= self._size:
            return super().accept(reader)
        self.n_rows, self._reader = len(self.x), reader
        self._y = self._beside_x(self.y, "y")
        self._weights, self._full_weight = None, 0.0
        if self.sample_weight is not None:
            self._weights = self._beside_x(self.sample_weight, "sample_weight")
        checksum = Checksum()
        reader.check_names(self.x, self.y)
        for rows in row_blocks(self.n_rows, self._size):
            with located_in_block(rows):
                checksum.add(self._read(rows, weighted=False))
                if self._weights is not None:
                    weights = row_weights(np.asarray(MappedRows(self._weights, rows)), len(rows))
                    self._full_weight = max(self._full_weight, float(weights.max()))
        if self._weights is not None:
            full = require_some_weight(self._full_weight)
            for rows in row_blocks(self.n_rows, self._size):
                weights = np.asarray(MappedRows(self._weights, rows))
                checksum.add_array("chances", participation_chances(weights, len(rows), full))
        self._checksum = checksum.value

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        if len(self.x) <= self._size:
            return super().learn_epoch(learner, shuffle)
        n_rows, step, per_row = len(self.x), learner.rows_per_step, learner.examples_per_row
        size = max(step, self._size - self._size % step)
        orders: Iterator[Integers] = row_blocks(n_rows, size)
        if shuffle:
            orders = permutation_parts(learner.shuffle_keys, n_rows, size)
        epoch = WholeEpoch(learner.progress, n_rows * per_row, self._checksum, shuffle)
        done = epoch.done // per_row // size
        learner.advance(done * size)
        runs = (self._run(order) for number, order in enumerate(orders) if number >= done)
        learner.learn(runs, epoch, done * size * per_row)

    def _run(self, order: Integers) -> tuple[Dataset, Integers]:
        """The file is read from front to back, whatever the order of learning."""
        by_row = np.argsort(order)
        places = np.empty_like(order)
        places[by_row] = np.arange(len(order))
        return self._read(order[by_row], weighted=True), places

    def _read(self, rows: Integers, weighted: bool) -> Dataset:
        weights = None
        if weighted and self._weights is not None:
            weights = np.asarray(MappedRows(self._weights, rows))
        x, y = MappedRows(self.x, rows), np.asarray(MappedRows(self._y, rows))
        return self._reader.read(x, y, weights, self._full_weight)

    def _beside_x(self, values: Any, what: str) -> Array:
        array = np.atleast_1d(as_array(values, what))
        if len(array) != len(self.x):
            raise DataError(f"x has {len(self.x)} rows but {what} has {len(array)}.")
        return array
