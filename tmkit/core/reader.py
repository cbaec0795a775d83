"""Checks data against a machine: the rows that it learns, and those that it is scored on."""

from dataclasses import dataclass
from typing import Any

from tmkit.abi.backends import Backend
from tmkit.base.errors import DataError
from tmkit.base.types import Array
from tmkit.core.model import Layers
from tmkit.data.arrays import whole_numbers
from tmkit.data.mapped_rows import rows_per_block
from tmkit.data.names import Names
from tmkit.data.targets import output_columns, participation_chances
from tmkit.sources.dataset import Dataset
from tmkit.sources.protocols import Reading
from tmkit.sources.unfolding import unfolded


@dataclass
class Reader(Reading):
    """The first named columns that it reads are the ones that later tables must have."""

    layers: Layers
    backend: Backend
    names: Names
    takes_names: bool  # for features and classes, as a machine does from its first data

    def rows_per_block(self, x: Array) -> int:
        return rows_per_block(x, self.layers.reads_sparse, self.layers.unfolding.examples_per_row)

    def read(
        self, x: Any, y: Any, sample_weight: Any = None, full_weight: float | None = None
    ) -> Dataset:
        layers, per_row = self.layers, self.layers.unfolding.examples_per_row
        if not len(examples := layers.prepare(x, self.backend)):
            raise DataError("x has no rows.")
        by_example, counted = unfolded(layers.unfolding, y, layers.config.task)
        targets, n_rows = layers.output.encode_targets(by_example), len(examples) // per_row
        if layers.config.task != "other":
            whole_numbers(targets, f"The encoded targets of the {layers.output.name} output")
        if len(targets) != len(examples):
            raise DataError(f"x has {n_rows} rows but y has {len(targets) // per_row}.")
        chances = None
        if sample_weight is not None:
            chances = participation_chances(sample_weight, n_rows, full_weight)
        self.check_names(x, y)
        return Dataset(examples, per_row, by_example, targets, counted, chances)

    def check_names(self, x: Any, y: Any) -> None:
        labels = output_columns(y, self.layers.config.task, self.layers.output.n_outputs)
        if self.takes_names:  # even if they differ from names that were given for rules
            named = self.names.with_columns(x, labels)
            self.names = named.named_after_columns(features=self.layers.layout.is_row)
            self.takes_names = False
        self.names.check_columns("x", x)
        self.names.check_columns("y", y)
        self.names = self.names.with_columns(x, labels)
