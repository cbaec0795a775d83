"""What tmkit's own packages may ask of a machine, beyond what its users can."""

import copy
from typing import Any

from tmkit.base.types import Integers, State, Task
from tmkit.core.machine import Machine, build
from tmkit.core.model import Model
from tmkit.core.protocols import Examples, InputLayer
from tmkit.data.names import Names
from tmkit.fitting.epochs import Record
from tmkit.fitting.runs import Run
from tmkit.fitting.validation import HeldOut, Validation
from tmkit.sources.protocols import Source


def model_of(machine: Machine) -> Model:
    return machine._shaped()


def task_of(machine: Machine) -> Task:
    return machine._config.task


def has_label_maps(machine: Machine) -> bool:
    return unfolds(machine._config.input.component)


def is_fitted(machine: Machine) -> bool:
    return machine._fitted


def run_of(machine: Machine) -> Run:
    return machine._run


def snapshot_of(machine: Machine) -> tuple[dict[str, Any], State]:
    return machine._snapshot()


def backend_request(machine: Machine) -> dict[str, Any]:
    """As it was asked for, so that `auto` is still `auto`."""
    return machine._running.request


def output_labels(machine: Machine) -> list[Any]:
    return machine._names.labels(machine._shaped().layers.output.n_outputs)


def columns_of(machine: Machine) -> dict[str, list[str]]:
    """Of the tables that it learned from, under `x` and `y`."""
    return copy.deepcopy(machine._names.columns)


def expect_columns(machine: Machine, columns: dict[str, list[str]]) -> None:
    machine._names = Names(columns=columns)


def votes_on(machine: Machine, examples: Examples) -> Integers:
    """Of examples that are prepared already."""
    return machine._votes(examples)


def held_out_for(machine: Machine, x: Any, y: Any) -> Validation:
    """Validation data that the machine scores in this process."""
    return HeldOut(x, y, machine._scores)


def fit_source(machine: Machine, source: Source, *arguments: Any) -> list[Record]:
    """`fit` on any source, given its validation, epochs, shuffle, callbacks and progress."""
    return machine._fit(source, *arguments)


def rebuilt(machine: Machine, output_options: dict[str, Any], state: State) -> Machine:
    """A new machine with that state, whose output may differ even in its fixed options."""
    config = machine.config
    config["output"] |= output_options
    twin = build(config, machine._running.request)
    twin.load_state_dict({name: state[name] for name in state.keys() - output_options.keys()})
    twin._names, twin.metadata = machine._names, copy.deepcopy(machine.metadata)
    return twin


def unfolds(layer: type[InputLayer]) -> bool:
    """Whether a row holds many examples, as an image holds pixels."""
    return layer.unfolding is not InputLayer.unfolding
