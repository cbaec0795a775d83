"""What a machine takes from the first data or state that it sees."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.core.arrays import shape_of
from tmkit.core.config import Config, Slot
from tmkit.core.dataset import unfolded
from tmkit.core.errors import ConfigError, DataError
from tmkit.core.records import State
from tmkit.core.targets import class_labels, finite_column, refuse_identifiers


def has_no_rows(x: Any) -> bool:
    return getattr(x, "shape", (None,))[:1] == (0,) or (isinstance(x, list | tuple) and not x)


@dataclass(frozen=True)
class Targets:
    """Those that count, or a few that show the output layer as much as all of them would."""

    values: Any
    n_examples: int


def complete_config(config: Config, x: Any, y: Any) -> Config:
    config = complete_input(config, x)
    return complete_output(config, _counted_targets(config, y))


def complete_input(config: Config, x: Any) -> Config:
    if has_no_rows(x):
        raise DataError("x has no rows.")
    layer = config.input
    return replace(config, input=_filled(layer, layer.component.infer(layer.options, x)))


def complete_output(config: Config, targets: Targets | None) -> Config:
    if targets is None:
        raise DataError("Every label in y is ignored.")
    layer = config.output
    inferred = layer.component.infer(layer.options, targets.values)
    if config.task == "multi_class" and (missing := layer.missing()):
        n_classes = len(np.unique(class_labels(targets.values)))
        refuse_identifiers(n_classes, targets.n_examples, missing[0])
    return replace(config, output=_filled(layer, inferred))


def _counted_targets(config: Config, y: Any) -> Targets | None:
    """With a row per example. None if none counts."""
    if unfolding := config.input.component(config.input.options).unfolding():
        y, counted = unfolded(unfolding, y, config.task)
        if counted is not None:
            return Targets(y[counted], int(counted.sum())) if counted.any() else None
    return Targets(y, math.prod(shape_of(y, "y")[:1]) if config.task == "multi_class" else 0)


def digest_targets(config: Config, y: Any) -> Targets | None:
    """Of one part of `y`."""
    return _digest(config, _counted_targets(config, y))


def merge_digests(config: Config, digests: Iterable[Targets | None]) -> Targets | None:
    found = [digest for digest in digests if digest is not None]
    if found and config.task in ("multi_class", "regression"):
        values = np.concatenate([digest.values for digest in found])
        return _digest(config, Targets(values, sum(digest.n_examples for digest in found)))
    return found[0] if found else None


def _digest(config: Config, targets: Targets | None) -> Targets | None:
    if targets is None or config.task == "other":
        return targets
    if config.task == "multi_class":
        return replace(targets, values=np.unique(class_labels(targets.values)))
    if config.task == "regression":
        y = finite_column(targets.values, "y", "one value per example")
        return replace(targets, values=np.array([y.min(), y.max()])) if len(y) else None
    return replace(targets, values=np.zeros((1, *shape_of(targets.values, "y")[1:]), np.bool_))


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
