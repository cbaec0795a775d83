"""Data that is packed once and kept for every epoch."""

from collections.abc import Callable
from functools import cache
from typing import Any

from tmkit.core import first_data
from tmkit.core.checksums import Checksum
from tmkit.core.config import Config
from tmkit.core.resuming import WholeEpoch
from tmkit.core.schedule import row_order
from tmkit.core.sources.base import Learner, Reader, Source


class InMemory(Source):
    def __init__(self, x: Any, y: Any, sample_weight: Any) -> None:
        self.x, self.y, self.sample_weight = x, y, sample_weight

    def complete(self, config: Config) -> Config:
        return first_data.complete_config(config, self.x, self.y)

    def accept(self, reader: Reader) -> None:
        self.data = data = reader.read(self.x, self.y, self.sample_weight)
        self.n_rows = data.n_rows
        self._checksum: Callable[[], int] = cache(lambda: Checksum().add(data).value())

    def learn_epoch(self, learner: Learner, shuffle: bool) -> None:
        model = learner.model()
        epoch = WholeEpoch(model.progress, len(self.data.examples), self._checksum, shuffle)
        learner.learn([(self.data, row_order(model, self.data.n_rows, shuffle))], epoch)
