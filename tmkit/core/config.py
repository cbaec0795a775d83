"""Turns a config dict into checked components and options."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from tmkit.abi.backends import Component
from tmkit.base.errors import ConfigError
from tmkit.base.options import suggestion, validated
from tmkit.base.types import Task
from tmkit.core.protocols import BankKind, FeedbackPolicy, InputLayer, OutputLayer
from tmkit.core.registry import get_registry

C = TypeVar("C", bound=Component)

DEFAULT_INPUT = "flat"
LAYER_SLOTS = ("input", "bank", "output", "feedback")
_TOP_LEVEL = (*LAYER_SLOTS, "backend", "seed")


@dataclass(frozen=True)
class Slot(Generic[C]):
    name: str
    component: type[C]
    options: Any

    def to_dict(self) -> dict[str, Any]:
        return {"type": self.component.name, **self.options.model_dump(mode="json")}

    def updated(self, changes: Mapping[str, Any]) -> "Slot[C]":
        values = self.options.model_dump(mode="json") | dict(changes)
        return replace(self, options=parse_options(self.name, self.component, values))

    def missing(self) -> list[str]:
        return sorted(key for key in self.options.inferred if getattr(self.options, key) is None)


@dataclass(frozen=True)
class Config:
    """Everything that decides the model. The backend does not, so it is kept apart."""

    input: Slot[InputLayer]
    bank: Slot[BankKind]
    output: Slot[OutputLayer]
    feedback: Slot[FeedbackPolicy]
    seed: int

    def __post_init__(self) -> None:
        self.output.component.check_clauses(self.output.options, self.bank.options.n_clauses)
        self.feedback.component.check_task(self.feedback.options, self.task)
        self.input.component.check_task(self.input.options, self.task)
        self.bank.component.check_layers(self.to_dict())
        others = self.input.component, self.output.component, self.output.options
        self.bank.component.check_neighbours(self.bank.options, *others)

    @property
    def task(self) -> Task:
        return self.output.component.task(self.output.options)

    @property
    def slots(self) -> tuple[Slot[Any], ...]:
        return self.input, self.bank, self.output, self.feedback

    def to_dict(self) -> dict[str, Any]:
        return {**{slot.name: slot.to_dict() for slot in self.slots}, "seed": self.seed}

    def missing(self) -> list[str]:
        """The options that the first data must still supply."""
        return [f"{slot.name}.{key}" for slot in self.slots for key in slot.missing()]

    def with_options(self, changes: Mapping[str, Any]) -> "Config":
        """Change options by bare name, in whichever slot has them."""
        known = {key for slot in self.slots for key in slot.component.Options.model_fields}
        for key in changes.keys() - known:
            if key in ("seed", "type"):
                raise ConfigError(f"{key!r} cannot change on an existing machine; build a new one.")
            raise ConfigError(f"This machine has no option {key!r}. {suggestion(key, known)}")
        slots: dict[str, Any] = {}
        for slot in self.slots:
            own = {k: v for k, v in changes.items() if k in slot.component.Options.model_fields}
            changed = slots[slot.name] = slot.updated(own) if own else slot
            for key in own.keys() & slot.options.fixed:
                if getattr(changed.options, key) != getattr(slot.options, key):
                    raise ConfigError(
                        f"{slot.name}.{key} defines the state, so it cannot change on an existing "
                        "machine; build a new one."
                    )
        return replace(self, **slots)


def parse_config(config: object) -> Config:
    if not isinstance(config, Mapping):
        raise ConfigError(f"A config is a dict of slots, not a {type(config).__name__}.")
    for key in config.keys() - set(_TOP_LEVEL):
        hint = _home_of(key) or suggestion(key, _TOP_LEVEL)
        raise ConfigError(f"The config has no slot {key!r}. {hint}")
    seed = config.get("seed", 0)
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 1 << 64:
        raise ConfigError(f"seed must be an integer from 0 to 2**64 - 1, not {seed!r}.")

    bank = parse_slot("bank", config.get("bank"), "standard")
    output = _parse_output(config.get("output"), bank)
    feedback = parse_slot(
        "feedback",
        config.get("feedback"),
        output.component.default_policy,
        bank.component.feedback_defaults(output.component.task(output.options)),
    )
    return Config(
        parse_slot("input", config.get("input"), DEFAULT_INPUT), bank, output, feedback, int(seed)
    )


def output_task(value: object) -> Task | None:
    """Of an output slot as the user gave it, or None if that leaves its type open."""
    if not split_slot("output", value, "")[0]:
        return None
    slot: Slot[OutputLayer] = parse_slot("output", value, "")
    return slot.component.task(slot.options)


def _parse_output(value: object, bank: Slot[BankKind]) -> Slot[OutputLayer]:
    """Its defaults come from the bank, and then from the number of clauses."""

    def parsed(defaults: Mapping[str, Any]) -> Slot[OutputLayer]:
        return parse_slot("output", value, bank.component.default_output, defaults)

    plain = parsed({})
    task = plain.component.task(plain.options)
    of_bank = bank.component.output_defaults(task)
    n_clauses = bank.options.n_clauses * bank.component.margin_factor(bank.options, task)
    derived = plain.component.derived_options(parsed(of_bank).options, n_clauses)
    return parsed({**derived, **of_bank})


def split_slot(slot: str, value: object, default_type: str) -> tuple[str, dict[str, Any]]:
    """A slot's type and its other keys."""
    if value is None or isinstance(value, str):
        return default_type if value is None else value, {}
    if not isinstance(value, Mapping):
        raise ConfigError(f"{slot} must be a type name or a dict of options, not {value!r}.")
    values = dict(value)
    type_name = values.pop("type", default_type)
    if not isinstance(type_name, str):
        raise ConfigError(f"{slot}.type must be a name, not {type_name!r}.")
    return type_name, values


def parse_slot(
    slot: str, value: object, default_type: str, defaults: Mapping[str, Any] | None = None
) -> Slot[Any]:
    type_name, values = split_slot(slot, value, default_type)
    component = component_of(slot, type_name)
    accepted = {k: v for k, v in (defaults or {}).items() if k in component.Options.model_fields}
    return Slot(slot, component, parse_options(slot, component, accepted | values))


def component_of(slot: str, type_name: str) -> Any:
    components = get_registry().components(slot)
    if type_name not in components:
        left_out = "".join(
            f" The plugin {plugin.name!r} was left out: {plugin.problem}"
            for plugin in get_registry().plugins
            if plugin.problem
        )
        raise ConfigError(
            f"Unknown {slot} type {type_name!r}. {suggestion(type_name, components)}{left_out}"
        )
    return components[type_name]


def parse_options(slot: str, component: type[Component], values: Mapping[str, Any]) -> Any:
    known = component.Options.model_fields
    for key in values.keys() - known.keys():
        hint = f"{suggestion(key, known)} {_home_of(key)}".strip()
        raise ConfigError(f"The {slot} type {component.name!r} has no option {key!r}. {hint}")
    return validated(component.Options, values, slot)


def _home_of(key: object) -> str:
    """Point a real option that stands in the wrong place to the right one."""
    homes = [
        f"{slot} type {name!r}"
        for slot in (*LAYER_SLOTS, "backend")
        for name, component in get_registry().components(slot).items()
        if key in component.Options.model_fields
    ]
    return f"It is an option of the {' and the '.join(homes)}." if homes else ""
