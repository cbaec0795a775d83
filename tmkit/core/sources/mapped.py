"""A memory-mapped `x`, read a block at a time in the very order that it would have in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tmkit.core import first_data
from tmkit.core.arrays import as_array
from tmkit.core.checksums import Checksum
from tmkit.core.config import Config
from tmkit.core.dataset import Dataset
from tmkit.core.errors import DataError
from tmkit.core.mapped_rows import MappedRows, located_in_block, row_blocks, rows_per_block
from tmkit.core.permutation_parts import permutation_parts
from tmkit.core.records import Array, Integers
from tmkit.core.resuming import WholeEpoch
from tmkit.core.schedule import shuffle_key
from tmkit.core.sources.base import Learner, Reader
from tmkit.core.sources.in_memory import InMemory
from tmkit.core.targets import participation_chances, require_some_weight, row_weights


class Mapped(InMemory):
    """Data of a single block is simply kept."""

    def complete(self, config: Config) -> Config:
        config = first_data.complete_input(config, self.x)
        size = rows_per_block(self.x, config)
        if len(self.x) <= size:
            return super().complete(config)
        if not config.output.missing():
            return config
        y, digest = self._beside_x(self.y, "y"), None
        for rows in row_blocks(len(y), size):
            with located_in_block(rows):
                found = first_data.digest_targets(config, np.asarray(MappedRows(y, rows)))
            digest = first_data.merge_digests(config, [digest, found])
        return first_data.complete_output(config, digest)

    def accept(self, reader: Reader) -> None:
        self._size = rows_per_block(self.x, reader.layers.config)
        if len(self.x) <= self._size:
            return super().accept(reader)
        self.n_rows, self._reader = len(self.x), reader
        self._y = self._beside_x(self.y, "y")
        self._weights, self._full_weight = None, 0.0
        if self.sample_weight is not None:
            self._weights = self._beside_x(self.sample_weight, "sample_weight")
        checksum = Checksum()
        for rows in row_blocks(self.n_rows, self._size):
            with located_in_block(rows):
                data = self._read(rows, weighted=False)
                reader.check_names(self.x, self.y, data.is_flat)
                checksum.add(data)
                del data  # before the next block is read
                if self._weights is not None:
                    weights = row_weights(np.asarray(MappedRows(self._weights, rows)), len(rows))
                    self._full_weight = max(self._full_weight, float(weights.max()))
        if self._weights is not None:
            full = require_some_weight(self._full_weight)
            for rows in row_blocks(self.n_rows, self._size):
                weights = np.asarray(MappedRows(self._weights, rows))
                checksum.add_array("chances", participation_chances(weights, len(rows), full))
        self._checksum = checksum.value

    def learn_epoch(self, learner: Learner, shuffle: bool) -> None:
        if len(self.x) <= self._size:
            return super().learn_epoch(learner, shuffle)
        model, n_rows = learner.model(), len(self.x)
        step, unfolding = model.layers.config.feedback.options.batch_size, model.layers.unfolding
        per_row = unfolding.examples_per_row if unfolding else 1
        size = max(step, self._size - self._size % step)
        orders: Iterator[Integers] = row_blocks(n_rows, size)
        if shuffle:
            orders = permutation_parts(shuffle_key(model), n_rows, size)
        epoch = WholeEpoch(model.progress, n_rows * per_row, self._checksum, shuffle)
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
        reader = self._reader
        return Dataset.prepare(reader.layers, reader.backend, x, y, weights, self._full_weight)

    def _beside_x(self, values: Any, what: str) -> Array:
        array = np.atleast_1d(as_array(values, what))
        if len(array) != len(self.x):
            raise DataError(f"x has {len(self.x)} rows but {what} has {len(array)}.")
        return array
