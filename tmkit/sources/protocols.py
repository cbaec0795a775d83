"""What a source of rows and the machine that learns them ask of each other."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self, TypeVar

from tmkit.base.types import Array, Integers
from tmkit.sources.dataset import Dataset
from tmkit.sources.digests import Targets
from tmkit.sources.resuming import Epoch, Progress


class Sizing(Protocol):
    """A machine that has yet to take its sizes from the first data."""

    def with_input(self, x: Any) -> Self: ...

    @property
    def needs_targets(self) -> bool: ...

    def rows_per_block(self, x: Array) -> int:
        """Of a memory map. This needs the input's sizes, as `targets` does."""

    def targets(self, y: Any) -> Targets | None:
        """None if none of them counts."""

    def with_output(self, targets: Targets | None) -> Self: ...


S = TypeVar("S", bound=Sizing)


def sized_by(sizing: S, x: Any, y: Any) -> S:
    sizing = sizing.with_input(x)
    return sizing.with_output(sizing.targets(y))


class Reading(Protocol):
    """A machine that checks data, and packs it."""

    def rows_per_block(self, x: Array) -> int: ...

    def read(
        self, x: Any, y: Any, sample_weight: Any = None, full_weight: float | None = None
    ) -> Dataset: ...

    def check_names(self, x: Any, y: Any) -> None:
        """Of tables whose rows reach `read` without their names."""


class Learning(Protocol):
    """A machine during one epoch."""

    advance: Callable[[int], object]  # told of rows that are passed over

    @property
    def progress(self) -> Progress: ...

    @property
    def rows_per_step(self) -> int: ...

    @property
    def examples_per_row(self) -> int: ...

    def order(self, n_rows: int, shuffle: bool, first_row: int = 0) -> Integers:
        """Of the chunk that starts at `first_row` of the epoch."""

    def shuffle_keys(self, rows: Array) -> Array:
        """The keys by which `order` sorts the rows of a lone chunk."""

    def learn(
        self, runs: Iterable[tuple[Dataset, Integers]], epoch: Epoch, offset: int = 0
    ) -> None:
        """Learn rows in the given orders, from the epoch's example `offset` on."""

    def finish_epoch(self) -> None:
        """Of an epoch whose length was not known."""


class Source(Protocol):
    n_rows: int | None  # of an epoch, once the data is accepted; a stream does not know

    def complete(self, sizing: S) -> S:
        """With the sizes that the config leaves to the first data."""

    def accept(self, reader: Reading) -> None:
        """Check as much of the data as can be checked before learning."""

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        """The next epoch, or the rest of one that was interrupted on this data."""
