"""Rows that come anew for each epoch, as augmented images do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tmkit.sources.in_memory import InMemory
from tmkit.sources.protocols import Learning, Reading


@dataclass(frozen=True)
class ChangingRows:
    first: Any  # for a machine's first epoch
    of_epoch: Callable[[int], Any]  # for a later one, by the number of epochs before it


def changing(first: Any, of_epoch: Callable[[int], Any] | None) -> Any:
    """What to pass to `fit` as its `x`."""
    return ChangingRows(first, of_epoch) if of_epoch else first


class Changing(InMemory):
    def __init__(self, rows: ChangingRows, y: Any, sample_weight: Any) -> None:
        super().__init__(rows.first, y, sample_weight)
        self._rows = rows

    def accept(self, reader: Reading) -> None:
        self._reader = reader
        super().accept(reader)

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        if epoch := learner.progress.epochs:
            del self.x, self.data, self._checksum  # before the next rows are made
            self.x = self._rows.of_epoch(epoch)
            self.accept(self._reader)
        super().learn_epoch(learner, shuffle)
