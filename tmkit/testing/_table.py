"""Which layers run on which backends."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from tmkit.base.errors import ConfigError, DataError
from tmkit.core import Config, component_of, get_registry, parse_config, why_unavailable
from tmkit.testing._backend import check_primitives
from tmkit.testing._machine_cases import MACHINE_CASES, MODES, MachineCase, input_sample
from tmkit.testing._machine_run import check_machine, new_machine
from tmkit.testing._primitive_cases import PRIMITIVE_CASES
from tmkit.testing._probe_policy import register_probe

_SLOTS = ("input", "bank", "output")


@dataclass
class Table:
    backends: Sequence[str]
    quick: bool
    notes: dict[str, None] = field(default_factory=dict)  # reasons, in order and once each
    failed: bool = False

    def rows(self) -> Iterator[list[str]]:
        """The heading, the primitives, then each combination of the installed layers."""
        register_probe()
        yield [*_SLOTS, *self.backends]
        yield ["(primitives)", "standard", "", *(self._primitives(b) for b in self.backends)]
        for types in itertools.product(
            *(sorted(get_registry().components(slot)) for slot in _SLOTS)
        ):
            yield [*types, *(self._layers(types, backend) for backend in self.backends)]

    def _primitives(self, backend: str) -> str:
        cases = [case for case in PRIMITIVE_CASES if case.quick or not self.quick]
        return self._status(
            backend, [partial(check_primitives, c, {"type": backend}) for c in cases]
        )

    def _layers(self, types: tuple[str, ...], backend: str) -> str:
        by_mode = {mode: self._layers_in_mode(types, mode, backend) for mode in MODES}
        if len(set(by_mode.values())) == 1:
            return by_mode[MODES[0]]
        return ", ".join(f"{mode} {status}" for mode, status in by_mode.items())

    def _layers_in_mode(self, types: tuple[str, ...], mode: str, backend: str) -> str:
        if (sample := input_sample(component_of("input", types[0]))) is None:
            return self._noted("no data", f"The input {types[0]!r} needs check_layer with x and y.")
        config = {
            "input": {"type": types[0], **sample.options},
            "bank": {"type": types[1], "n_clauses": 6},
            "output": types[2],
            "feedback": {"mode": mode},
        }
        plain = MachineCase(f"{'/'.join(types)}, {mode}", config, rows=7 if self.quick else 23)
        try:
            if parse_config(config).task == "other":
                reason = f"The output {types[2]!r} needs check_layer with x and y."
                return self._noted("no data", reason)
            new_machine(plain, "reference")
        except (ConfigError, DataError) as error:
            # Data that a layer cannot take says nothing of the backends either.
            status = "refused" if isinstance(error, ConfigError) else "no data"
            return self._noted(status, f"{'/'.join(types)}: {error}")
        cases = [
            case
            for case in MACHINE_CASES
            if (case.quick or not self.quick) and _key(parse_config(case.config)) == (*types, mode)
        ]
        return self._status(
            backend, [partial(check_machine, case, backend, backend) for case in (plain, *cases)]
        )

    def _status(self, backend: str, checks: Sequence[Callable[[], None]]) -> str:
        if reason := why_unavailable(get_registry().components("backend")[backend]):
            return self._noted("unavailable", f"{backend}: {reason}")
        try:
            for check in checks:
                check()
        except AssertionError as error:
            self.failed = True
            return self._noted("failed", str(error))
        return "passed"

    def _noted(self, status: str, reason: str) -> str:
        self.notes[f"{status}: {reason}"] = None
        return status


def _key(config: Config) -> tuple[str, ...]:
    return *(slot.component.name for slot in config.slots[:3]), config.feedback.options.mode
