"""`check_backend`: a backend against `reference`, on every case."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from tmkit.base.errors import ConfigError
from tmkit.core import merge_requests, start_backend
from tmkit.testing._compare import named, record, require_same_run
from tmkit.testing._machine_cases import MACHINE_CASES, MachineCase
from tmkit.testing._machine_run import check_machine, uses_the_backend
from tmkit.testing._primitive_cases import PRIMITIVE_CASES, PrimitiveCase
from tmkit.testing._primitive_run import run_primitives


def check_backend(
    name: str | Mapping[str, Any], *, quick: bool = False, only: str = "*"
) -> list[str]:
    """Check a backend's primitives and whole machines against ``reference``, bit for bit.

    The cases cover awkward sizes, every option and mode, fused against generic, and saving,
    pickling and moving between steps. A backend that cannot run here raises `tmkit.BackendError`.

    Parameters
    ----------
    name
        Its name, or a slot such as ``{"type": "cpu", "threads": 2}``.
    quick
        Take a few tiny cases, for an emulator such as Triton's interpreter.
    only
        A case's name, or a pattern with ``*``.

    Returns
    -------
    list of str
        The names of the cases that ran. Kinds of bank for which the backend has no kernels are left
        out, since their portable banks never call it.
    """
    request = merge_requests(name, None)
    label = start_backend(request, "batch").slot.component.name

    def wanted(case: PrimitiveCase | MachineCase) -> bool:
        return (case.quick or not quick) and fnmatchcase(case.name, only)

    primitives = [case for case in PRIMITIVE_CASES if wanted(case)]
    machines = [case for case in MACHINE_CASES if wanted(case)]
    if not primitives and not machines:
        raise ConfigError(f"No {'quick ' if quick else ''}case has a name like {only!r}.")
    machines = [case for case in machines if uses_the_backend(case, request)]
    for case in primitives:
        check_primitives(case, request)
    for machine_case in machines:
        check_machine(machine_case, request, label)
    return [case.name for case in primitives] + [case.name for case in machines]


def check_primitives(case: PrimitiveCase, request: dict[str, Any]) -> None:
    reference = start_backend({"type": "reference"}, "batch").backend
    expected = record(run_primitives(case, reference))
    running = start_backend(request, "batch")
    with named(f"Case {case.name!r} on {running.slot.component.name}"):
        require_same_run(run_primitives(case, running.backend), expected)
