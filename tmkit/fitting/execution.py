"""Finds out whether a model runs in fused kernels, by offering them a row that is no lesson."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.abi.abilities import abilities_of, learned_by_kernel, needs_of_span
from tmkit.abi.plugin_results import masked
from tmkit.abi.records import Ability, Dropout, Span
from tmkit.base.errors import DataError
from tmkit.base.fixed_point import to_chance

_LACKING = {
    Ability.CHANCES: "a table of chances",
    Ability.TARGETS: "several regression targets",
    Ability.TAUGHT: "a mask of taught outputs",
    Ability.FROZEN: "frozen clauses",
    Ability.HIDDEN: "hidden literals",
}


@dataclass(frozen=True)
class Route:
    """True if the work is fused. Otherwise it takes the generic loop, for this `reason`."""

    reason: str | None = None

    @property
    def fused(self) -> bool:
        return self.reason is None

    def __bool__(self) -> bool:
        return self.fused

    def __str__(self) -> str:
        return "fused" if self.fused else f"generic loop, because {self.reason}"


@dataclass(frozen=True, repr=False)
class Execution:
    backend: str
    learning: Route
    prediction: Route

    def __repr__(self) -> str:
        return f"On {self.backend}\n  learning: {self.learning}\n  prediction: {self.prediction}"


def execution_of(model: Any) -> Execution:
    layers, name = model.layers, model.backend.name
    kernels = f"the {name} backend's kernels for the {layers.kind.name} bank"
    geometry, table, reason = _geometry(model), layers.output.table(), None
    if model.fused is None:
        reason = f"the {name} backend has no fused kernels for this {layers.kind.name} bank"
        reason += " with these options and this input" * (name != "reference")
    elif table is None:
        reason = (
            f"the {layers.output.name} output has no `table`; a TableOutput has one unless it "
            "overrides `votes`, `voters` or `learn`"
        )
    elif geometry is None:
        reason = f"the {layers.input.name} input has no `geometry`; a GatherInput has one"
    if reason:
        return Execution(name, Route(reason), Route(reason))
    declined = (
        f"{kernels} do not take the {layers.input.name} input with the {layers.output.name} output"
    )
    predicts = model.fused.predict_span(geometry, 0, 1, table, False) is not None
    learning = _why_not_learned(model, geometry, kernels, f"{declined} and these options")
    return Execution(name, Route(learning), Route(None if predicts else declined))


def _geometry(model: Any) -> object | None:
    try:
        return model.layers.prepare(model.layers.input.sample_row(), model.backend).geometry()  # type: ignore[no-any-return]
    except DataError:  # it takes other data than its `sample_row`
        return None


def _why_not_learned(model: Any, geometry: object, kernels: str, declined: str) -> str | None:
    layers = model.layers
    teaching, output, options = layers.teaching, layers.output, layers.config.feedback.options
    if teaching is None:
        return (
            f"the {layers.policy.name} policy has no `teaching`; a StandardPolicy has one unless "
            "it overrides `select`"
        )
    wide = layers.config.task != "multi_class"
    size = 1 if options.mode == "sequential" else min(2, options.batch_size)
    chances = (to_chance(p) for p in (options.drop_clause_p, options.drop_literal_p))
    span = Span(
        layers.config.seed,
        model.progress.examples,
        np.zeros(size, np.int64),
        np.zeros((size, output.n_outputs if wide else 1), np.int32),
        np.zeros(size, np.bool_),
        size,
        size,
        Dropout(0, options.drop_granularity == "batch", *map(int, chances)),
    )
    span = masked(span, layers.policy, output, layers.input.n_features, layers.frozen)
    table = output.table()
    needs = needs_of_span(teaching, span.masks, len(table.weights))
    if Ability.HIDDEN in needs & ~abilities_of(model.bank) and size > 1:
        return f"{kernels} do not take hidden literals, so `fit` needs sequential mode"
    if lacking := needs & ~abilities_of(model.fused):
        return f"{kernels} do not take {' or '.join(_LACKING[each] for each in lacking)}"
    taken = learned_by_kernel(model.fused, geometry, span, layers.rule, table, teaching, None)
    return None if taken else declined
