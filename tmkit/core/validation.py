"""The data that `fit` scores after each epoch."""

from typing import Any, Protocol

from tmkit.core.checksums import Checksum
from tmkit.core.dataset import score_votes
from tmkit.core.errors import DataError
from tmkit.core.prediction import Prediction
from tmkit.core.sources.base import Reader


class Validation(Protocol):
    def accept(self, reader: Reader) -> None:
        """Check the data, before anything is learned."""

    def checksum(self) -> int:
        """Scores on other data cannot be compared with these."""

    def score(self, machine: Prediction) -> dict[str, float]: ...


class HeldOut(Validation):
    def __init__(self, x: Any, y: Any) -> None:
        self._x, self._y = x, y

    def accept(self, reader: Reader) -> None:
        self._data = reader.read(self._x, self._y)
        require_labels(self._data.has_labels)

    def checksum(self) -> int:
        return Checksum().add(self._data).value()

    def score(self, machine: Prediction) -> dict[str, float]:
        with machine._lock:
            votes = self._data.counted_votes(machine._votes(self._data.examples, learning=False))
            return score_votes(machine._shaped().layers, votes, self._data.counted_y)


def require_labels(found: bool) -> None:
    if not found:
        raise DataError("Every label in y is ignored.")
