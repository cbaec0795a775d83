"""Data that is packed once and kept for every epoch."""

from collections.abc import Callable
from functools import cache
from typing import Any

from tmkit.sources.checksums import Checksum
from tmkit.sources.protocols import Learning, Reading, S, Source, sized_by
from tmkit.sources.resuming import WholeEpoch


class InMemory(Source):
    def __init__(self, x: Any, y: Any, sample_weight: Any) -> None:
        self.x, self.y, self.sample_weight = x, y, sample_weight

    def complete(self, sizing: S) -> S:
        return sized_by(sizing, self.x, self.y)

    def accept(self, reader: Reading) -> None:
        self.data = data = reader.read(self.x, self.y, self.sample_weight)
        self.n_rows = data.n_rows
        self._checksum: Callable[[], int] = cache(lambda: Checksum().add(data).value())

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        epoch = WholeEpoch(learner.progress, len(self.data.examples), self._checksum, shuffle)
        learner.learn([(self.data, learner.order(self.data.n_rows, shuffle))], epoch)
