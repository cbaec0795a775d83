"""Takes a machine through a case, in each of the ways that must not change the model."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tmkit.abi.abilities import abilities_of
from tmkit.abi.records import Ability
from tmkit.base.errors import ConfigError
from tmkit.core import (
    BackendRequest,
    FirstData,
    FusedBank,
    Machine,
    build,
    get_registry,
    load,
    model_of,
    parse_config,
    start_backend,
)
from tmkit.plugin import GatherInput
from tmkit.sources.protocols import sized_by
from tmkit.testing._compare import Seen, named, record, require_same_run, seen_state
from tmkit.testing._machine_cases import InputSample, MachineCase, gather_data, input_sample
from tmkit.testing._probe_policy import PROBE_POLICY, register_probe

Way = Callable[[Machine, BackendRequest, int], Machine]
"""What is done to a machine before each numbered step of learning or predicting."""


def case_data(case: MachineCase, n_rows: int, part: int) -> tuple[Any, Any]:
    config = parse_config(case.config)
    input_type, make = config.input.component.name, case.make
    if make is None:
        sample = input_sample(config.input.component)
        if issubclass(config.input.component, GatherInput):
            sample = InputSample({}, gather_data)
        if sample is None or config.task == "other":
            raise ConfigError(
                f"No data can be made up for the input {input_type!r} with the output "
                f"{config.output.component.name!r}. Pass x and y."
            )
        make = sample.make
    return make(config.to_dict(), config.task, n_rows, part)


def check_machine(case: MachineCase, backend: BackendRequest, label: str) -> None:
    """Every way of running the case on `backend` equals a plain run on `reference`."""
    feedback = case.config.get("feedback", {})
    if feedback.get("type") == PROBE_POLICY:
        register_probe()
        able = Ability.HIDDEN in abilities_of(model_of(new_machine(case, backend)).bank)
        if feedback.get("hides") and feedback["mode"] == "batch" and not able:
            return  # tmkit refuses that for such a bank
    with named(f"Case {case.name!r} on reference"):
        expected = record(_run(case, "reference", _untouched))
    with named(f"Case {case.name!r} on {label}"):
        require_same_run(_run(case, backend, _untouched), expected)
        ways = dict(_UNFUSED) if model_of(new_machine(case, backend)).fused else {}
    if case.every_way:
        ways |= _INTERRUPTED
    else:
        ways.pop(_GENERIC, None)  # taking turns reaches both paths at half the cost
    for name, way in ways.items():
        with named(f"Case {case.name!r} on {label}, {name}"):
            require_same_run(_run(case, backend, way), expected)


def uses_the_backend(case: MachineCase, request: dict[str, Any]) -> bool:
    """False for a kind of bank that would run on its portable bank."""
    bank = case.config["bank"].get("type")
    backend = start_backend(request, "batch").slot.component.name
    return bank is None or get_registry().kernels(bank, backend) is not None


def new_machine(case: MachineCase, backend: BackendRequest) -> Machine:
    """A machine that has its bank already, so that a way can act on its very first step."""
    config = sized_by(FirstData(parse_config(case.config)), *case_data(case, case.rows, 0)).config
    return build(config.to_dict(), backend)


def _run(case: MachineCase, backend: BackendRequest, way: Way) -> Iterator[Seen]:
    x, y = case_data(case, case.rows, 0)
    sample_weight = np.linspace(1, 0, len(y)) if case.sample_weight else None
    machine = way(new_machine(case, backend), backend, 0)
    machine.fit(x, y, sample_weight=sample_weight, progress=False)
    yield from seen_state("after the first epoch", machine.state_dict())
    yield "votes after the first epoch", machine.votes(x)

    for step in (1, 2):
        machine = way(machine, backend, step)
        batch = case_data(case, max(2, case.rows // 4), step)
        yield f"the result of update {step}", machine.update(*batch)
        yield from seen_state(f"after update {step}", machine.state_dict())
        yield f"votes after update {step}", machine.votes(x)
        yield f"clause_outputs after update {step}", machine.clause_outputs(batch[0])

    machine.set_options(**case.later_options)
    machine.resample_dropout()
    machine = way(machine, backend, 3)
    machine.fit(x, y, sample_weight=sample_weight, progress=False)
    yield from seen_state("after the second epoch", machine.state_dict())
    machine = way(machine, backend, 4)
    yield "votes(learning=True) at the end", machine.votes(x, learning=True)
    yield "predict at the end", machine.predict(x)


def _untouched(machine: Machine, backend: BackendRequest, step: int) -> Machine:
    return machine


def _fused_when(wanted: Callable[[int], bool]) -> Way:
    def way(machine: Machine, backend: BackendRequest, step: int) -> Machine:
        model = model_of(machine)
        if isinstance(model.bank, FusedBank):
            model.fused = model.bank if wanted(step) else None
        return machine

    return way


def _saved(machine: Machine, backend: BackendRequest, step: int) -> Machine:
    with tempfile.TemporaryDirectory() as folder:
        machine.save(Path(folder, "model.tmk"))
        return load(Path(folder, "model.tmk"), backend)


def _pickled(machine: Machine, backend: BackendRequest, step: int) -> Machine:
    copy: Machine = pickle.loads(pickle.dumps(machine))
    return copy


def _moved(machine: Machine, backend: BackendRequest, step: int) -> Machine:
    return machine.to(backend if backend and step % 2 == 0 else "reference")


_GENERIC = "without fused operations"
_UNFUSED: dict[str, Way] = {
    _GENERIC: _fused_when(lambda step: False),
    "fused and generic in turn": _fused_when(lambda step: step % 2 == 0),
}
_INTERRUPTED: dict[str, Way] = {
    "saved and loaded between steps": _saved,
    "pickled between steps": _pickled,
    "moved to reference and back between steps": _moved,
}
