"""Finds plugins through the `tmkit` entry points and keeps their components by slot and name."""

import os
import threading
import warnings
from types import SimpleNamespace
from typing import Any

from tmkit.abi.contracts import ABI_VERSION, checked_name, components_of, kernels_name
from tmkit.base.errors import ConfigError, PluginWarning
from tmkit.base.installed import Plugin, installed_plugins
from tmkit.core import hooks


class Registry:
    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._owners: dict[tuple[str, str], Plugin] = {}
        self._last_owners: dict[tuple[str, str], Plugin] = {}

    def components(self, slot: str) -> dict[str, Any]:
        return {
            name: plugin.components[slot, name]
            for (owned_slot, name), plugin in self._owners.items()
            if owned_slot == slot
        }

    def kernels(self, bank: str, backend: str) -> Any:
        return self.components("kernels").get(kernels_name(bank, backend))

    def owner(self, slot: str, name: str) -> Plugin:
        """Also of a type that was withdrawn since, so that its machines can still be saved."""
        return self._last_owners[slot, name]

    def load_entry_points(self) -> None:
        """One at a time, so that a broken plugin takes no other down with it."""
        disabled = {name.strip() for name in os.getenv("TMKIT_DISABLE_PLUGINS", "").split(",")}
        for plugin, entry in installed_plugins():
            self.plugins.append(plugin)
            if plugin.name in disabled:
                plugin.problem = "disabled by TMKIT_DISABLE_PLUGINS"
                continue
            try:
                self._add(plugin, entry.load())
            except (Exception, SystemExit) as error:
                _leave_out(plugin, error)

    def register(self, namespace: object, name: str) -> None:
        """Running a notebook cell again replaces the plugin that it registered before."""
        previous = [p for p in self.plugins if p.name == name and p.distribution is None]
        plugin = Plugin(name, None)
        self._add(plugin, namespace, replacing=previous[0] if previous else None)
        self.plugins = [p for p in self.plugins if p not in previous] + [plugin]

    def _add(self, plugin: Plugin, namespace: object, replacing: Plugin | None = None) -> None:
        components = components_of(plugin.name, namespace, hooks)
        owners = {key: owner for key, owner in self._owners.items() if owner is not replacing}
        for slot, name in components:
            if (slot, name) in owners:
                raise ConfigError(
                    f"The plugin {plugin.name!r} adds the {slot} type {name!r}, which the plugin "
                    f"{owners[slot, name].name!r} already provides."
                )
        plugin.components = components
        self._owners = owners | dict.fromkeys(components, plugin)
        self._last_owners |= self._owners


def _leave_out(plugin: Plugin, error: BaseException) -> None:
    plugin.problem = f"{type(error).__name__}: {error}"
    warnings.warn(
        f"The tmkit plugin {plugin.name!r} from {plugin.distribution} was left out. "
        f"{plugin.problem}",
        PluginWarning,
        stacklevel=1,
    )


_lock = threading.RLock()
_registry: Registry | None = None


def _release_after_fork() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_release_after_fork)


def get_registry() -> Registry:
    """The process's registry. Plugins load on first use, not when tmkit is imported."""
    global _registry
    with _lock:
        if _registry is None:
            _registry = Registry()  # set first: a plugin may use tmkit while it is imported
            try:
                _registry.load_entry_points()
            except BaseException:  # Ctrl-C must not leave half the plugins missing for good
                _registry = None
                raise
        return _registry


def register_plugin(plugin: object, name: str | None = None) -> None:
    """Add a class for one slot, or a module or an object with hooks, to this process.

    Registering the same ``name`` again replaces it. By default that is the plugin's own.
    """
    for slot, contract in hooks.CONTRACTS.items() if isinstance(plugin, type) else ():
        if contract.protocol in getattr(plugin, "__mro__", ()):
            if contract.options and "name" not in vars(plugin):
                raise ConfigError(f"Give {plugin!r} a `name`, which is its type in a config.")
            classes, own = [plugin], checked_name(plugin, contract, slot, repr(plugin))
            hook = {contract.hook: hooks.hookimpl(lambda: classes)}  # noqa: B023
            plugin = SimpleNamespace(TMKIT_ABI_VERSION=ABI_VERSION, **hook)
            name = name or f"{own} ({slot})"
    with _lock:
        get_registry().register(plugin, name or getattr(plugin, "__name__", type(plugin).__name__))
