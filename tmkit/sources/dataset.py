"""Examples with their targets, checked against a machine before it learns or is scored."""

from dataclasses import dataclass
from typing import Any

from tmkit.base.types import Array, Flags, Integers


@dataclass(frozen=True)
class Dataset:
    examples: Any  # the input layer's `Examples`
    examples_per_row: int
    y: Any  # as given, but with a row per example
    targets: Array  # encoded
    counted: Flags | None  # by example; the others give no feedback and no score
    chances: Integers | None  # of taking part, by row

    @property
    def n_rows(self) -> int:
        return len(self.examples) // self.examples_per_row

    @property
    def has_labels(self) -> bool:
        return self.counted is None or bool(self.counted.any())

    @property
    def counted_y(self) -> Any:
        return self.y if self.counted is None else self.y[self.counted]

    def counted_votes(self, votes: Integers) -> Integers:
        return votes if self.counted is None else votes[self.counted]
