"""What a machine takes from the first data or state that it sees."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError, DataError
from tmkit.base.types import Array, State
from tmkit.core.config import Config, Slot
from tmkit.core.protocols import Unfolding
from tmkit.data.arrays import has_no_rows, shape_of
from tmkit.data.mapped_rows import rows_per_block
from tmkit.data.targets import class_labels, refuse_identifiers
from tmkit.sources.digests import Targets
from tmkit.sources.protocols import Sizing
from tmkit.sources.unfolding import ROW_IS_EXAMPLE, unfolded


@dataclass(frozen=True)
class FirstData(Sizing):
    """A config on its way to having all its sizes."""

    config: Config

    def with_input(self, x: Any) -> "FirstData":
        if has_no_rows(x):
            raise DataError("x has no rows.")
        layer = self.config.input
        inferred = layer.component.infer(layer.options, x)
        return FirstData(replace(self.config, input=_filled(layer, inferred)))

    @property
    def needs_targets(self) -> bool:
        return bool(self.config.output.missing())

    def rows_per_block(self, x: Array) -> int:
        reads_sparse = self.config.bank.component.reads_sparse
        return rows_per_block(x, reads_sparse, self._unfolding().examples_per_row)

    def targets(self, y: Any) -> Targets | None:
        task = self.config.task
        y, counted = unfolded(self._unfolding(), y, task)
        if counted is not None:
            return Targets(task, y[counted], int(counted.sum())) if counted.any() else None
        return Targets(task, y, math.prod(shape_of(y, "y")[:1]) if task == "multi_class" else 0)

    def with_output(self, targets: Targets | None) -> "FirstData":
        if targets is None:
            raise DataError("Every label in y is ignored.")
        layer = self.config.output
        if targets.task == "multi_class" and (missing := layer.missing()):
            n_classes = len(np.unique(class_labels(targets.values)))
            refuse_identifiers(n_classes, targets.n_examples, missing[0])
        inferred = layer.component.infer(layer.options, targets.values)
        return FirstData(replace(self.config, output=_filled(layer, inferred)))

    def _unfolding(self) -> Unfolding:
        return self.config.input.component(self.config.input.options).unfolding() or ROW_IS_EXAMPLE


def config_for_state(config: Config, state: State) -> Config:
    layer, n_features = config.input, config.bank.component.count_features(state)
    if n_features is not None and layer.missing():
        layer = _filled(layer, layer.component.infer_from_state(layer.options, n_features, state))
    output, n_clauses = config.output, config.bank.options.n_clauses
    if output.missing():
        output = _filled(
            output, output.component.infer_from_state(output.options, n_clauses, state)
        )
    config = replace(config, input=layer, output=output)
    if missing := config.missing():
        raise DataError(f"The state does not show {' and '.join(missing)}; give it in the config.")
    return config


def _filled(slot: Slot[Any], inferred: Mapping[str, Any]) -> Slot[Any]:
    """What the config says stands, so that data which disagrees is refused later."""
    new = {key: value for key, value in inferred.items() if getattr(slot.options, key) is None}
    try:
        return slot.updated(new) if new else slot
    except ConfigError as error:
        raise DataError(f"The data does not suit this machine: {error}") from None
