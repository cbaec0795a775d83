"""What a slot asks of the classes that plugins register for it."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import pluggy

from tmkit.base.errors import ConfigError
from tmkit.base.options import Options

ABI_VERSION = 1


@dataclass(frozen=True)
class Contract:
    """What a slot asks of its components."""

    hook: str
    protocol: type
    options: type[Options] | None  # None for kernels, which no config names
    required: str  # the protocol's members that have no default, which would do nothing


def components_of(name: str, namespace: object, hooks: ModuleType) -> dict[tuple[str, str], Any]:
    """Call a plugin's hooks, on a manager of its own so that a failure leaves nothing behind.

    `hooks` holds their specifications, and `CONTRACTS` by slot.
    """
    written_for = getattr(namespace, "TMKIT_ABI_VERSION", None)
    if written_for != ABI_VERSION:
        claim = (
            "does not set TMKIT_ABI_VERSION"
            if written_for is None
            else f"was written for ABI version {written_for!r}"
        )
        raise ConfigError(
            f"The plugin {name!r} {claim}, and this tmkit has ABI version {ABI_VERSION}."
        )
    manager = pluggy.PluginManager("tmkit")
    manager.add_hookspecs(hooks)
    try:
        manager.register(namespace, name)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise ConfigError(f"The plugin {name!r} has a bad hook: {error}") from error

    components: dict[tuple[str, str], Any] = {}
    for slot, contract in hooks.CONTRACTS.items():
        for classes in getattr(manager.hook, contract.hook)():
            if not isinstance(classes, Iterable):
                raise ConfigError(f"{contract.hook} of the plugin {name!r} must return a list.")
            for component in classes:
                key = slot, checked_name(component, contract, slot, name)
                _check_members(component, contract, *key, name)
                if key in components:
                    raise ConfigError(f"The plugin {name!r} adds the {slot} type {key[1]!r} twice.")
                components[key] = component
    if not components:
        raise ConfigError(f"The plugin {name!r} adds nothing. Mark its hooks with @hookimpl.")
    return components


def kernels_name(bank: str, backend: str) -> str:
    return f"{bank} on {backend}"


def checked_name(component: Any, contract: Contract, slot: str, plugin: str) -> str:
    if contract.options is None:
        bank, backend = getattr(component, "bank", None), getattr(component, "backend", None)
        if isinstance(component, type) and isinstance(bank, str) and isinstance(backend, str):
            return kernels_name(bank, backend)
        raise ConfigError(
            f"{contract.hook} of the plugin {plugin!r} returned {component!r}. It must return "
            "classes whose `bank` and `backend` are names."
        )
    name, options = getattr(component, "name", None), getattr(component, "Options", None)
    # One of tmkit's base classes may read more options than the slot does.
    bases = (
        b for b in getattr(component, "__mro__", ()) if b.__module__.startswith("tmkit.layers.")
    )
    needed = next((vars(b)["Options"] for b in bases if "Options" in vars(b)), contract.options)
    if not (
        isinstance(component, type)
        and isinstance(name, str)
        and name
        and isinstance(options, type)
        and issubclass(options, needed)
    ):
        raise ConfigError(
            f"{contract.hook} of the plugin {plugin!r} returned {component!r}. It must return "
            f"classes with a `name` and with `Options` that extend {needed.__name__}."
        )
    if (slot, name) == ("backend", "auto"):
        raise ConfigError(f"The plugin {plugin!r} names a backend 'auto', which is reserved.")
    return name


def _check_members(component: type, contract: Contract, slot: str, name: str, plugin: str) -> None:
    def lacks(member: str, declared: object) -> bool:
        own = inspect.getattr_static(component, member, None)
        return own is None or (own is declared and member in contract.required.split())

    members = vars(contract.protocol).items()
    missing = [m for m, declared in members if not m.startswith("_") and lacks(m, declared)]
    if missing := missing or sorted(getattr(component, "__abstractmethods__", ())):
        raise ConfigError(
            f"The {slot} type {name!r} of the plugin {plugin!r} lacks {', '.join(missing)}. It "
            f"must inherit from {contract.protocol.__name__} and define what has no default there."
        )
