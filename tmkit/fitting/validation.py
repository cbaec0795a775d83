"""The data that `fit` scores after each epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from tmkit.sources.checksums import Checksum
from tmkit.sources.dataset import Dataset
from tmkit.sources.protocols import Reading


class Validation(Protocol):
    def accept(self, reader: Any) -> bool:
        """Check the data, before anything is learned. False if none of its labels counts."""

    def checksum(self) -> int:
        """Scores on other data cannot be compared with these."""

    def score(self, machine: Any) -> dict[str, float]: ...


@dataclass
class HeldOut(Validation):
    x: Any
    y: Any
    scores: Callable[[Dataset], dict[str, float]]

    def accept(self, reader: Reading) -> bool:
        self._data = reader.read(self.x, self.y)
        return self._data.has_labels

    def checksum(self) -> int:
        return Checksum().add(self._data).value()

    def score(self, machine: Any) -> dict[str, float]:
        return self.scores(self._data)
