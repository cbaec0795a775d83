"""What a source of rows and the machine that learns them ask of each other."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from tmkit.core.config import Config
from tmkit.core.dataset import Dataset
from tmkit.core.epochs import Advance
from tmkit.core.interruptions import perform
from tmkit.core.model import Layers, Model
from tmkit.core.names import Names
from tmkit.core.pacing import Pacer, learning_pacer
from tmkit.core.protocols import Backend
from tmkit.core.records import Integers
from tmkit.core.resuming import Epoch
from tmkit.core.schedule import Leg


@dataclass
class Reader:
    """Checks data against a machine. The first named columns that it learns from are kept."""

    layers: Layers
    backend: Backend
    names: Names
    takes_names: bool

    def read(
        self, x: Any, y: Any, sample_weight: Any = None, full_weight: float | None = None
    ) -> Dataset:
        data = Dataset.prepare(self.layers, self.backend, x, y, sample_weight, full_weight)
        self.check_names(x, y, data.is_flat)
        return data

    def check_names(self, x: Any, y: Any, flat: bool) -> None:
        labels = y if self.layers.config.task == "multi_label" else None
        if self.takes_names:  # even if they differ from names that were given for rules
            self.takes_names = False
            self.names = self.names.with_columns(x, labels).named_after_columns(features=flat)
        self.names.check_columns("x", x)
        self.names.check_columns("y", y)
        self.names = self.names.with_columns(x, labels)


@dataclass
class Learner:
    """A machine during one call of `fit`."""

    model: Callable[[], Model]  # asked afresh each time, since a callback may move or change it
    learning: Callable[[], AbstractContextManager[None]]  # entered for every change to it
    advance: Advance = lambda rows: None  # told of the rows that are done
    _pacer: Pacer | None = None

    def learn(
        self, runs: Iterable[tuple[Dataset, Integers]], epoch: Epoch, offset: int = 0
    ) -> None:
        """Learn rows in the given orders, from `offset` in the epoch. Each run is whole steps."""
        for data, order in runs:
            leg, per_row = Leg(self.model(), data, order, epoch, offset), data.examples_per_row
            self._pacer = self._pacer or learning_pacer(leg.model, data.examples)
            self.advance(leg.start // per_row)
            for start, stop in leg.spans(self._pacer, leg.start):
                mark = leg.mark(stop)  # it may read all the data, which Ctrl-C must not wait for
                slow = leg.commit_size > self._pacer.slow_size
                perform(partial(leg.learn_marked, start, stop, mark), self.learning, slow=slow)
                self.advance(stop // per_row - start // per_row)
            offset += leg.length
            del leg, data, order  # before the next run is read


class Source(Protocol):
    n_rows: int | None  # of an epoch, once the data is accepted; a stream does not know

    def complete(self, config: Config) -> Config:
        """The config with the sizes that it leaves to the first data."""

    def accept(self, reader: Reader) -> None:
        """Check as much of the data as can be checked before learning."""

    def learn_epoch(self, learner: Learner, shuffle: bool) -> None:
        """The next epoch, or the rest of one that was interrupted on this data."""
