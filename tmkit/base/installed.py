"""The plugins that packages have installed, and where each comes from."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from typing import Any

DISTRIBUTION = "tmkit-engine"


@dataclass
class Plugin:
    name: str
    distribution: str | None  # None when registered in-process
    version: str | None = None
    components: dict[tuple[str, str], Any] = field(default_factory=dict)  # by (slot, name)
    problem: str | None = None  # why it was left out


def installed_plugins() -> list[tuple[Plugin, EntryPoint]]:
    origin_of = cache(_origin)  # a package's metadata holds its README, and is slow to parse
    found = [
        (Plugin(entry.name, *origin_of(entry.dist) or (entry.value, None)), entry)
        for entry in entry_points(group="tmkit")
    ]
    return sorted(found, key=lambda pair: _built_ins_first(pair[0]))


def _origin(package: Distribution | None) -> tuple[str, str] | None:
    """An interrupted install can leave a package without metadata; its module's name must do."""
    with suppress(Exception):  # which error that gives depends on the Python version
        if package and (metadata := package.metadata)["Name"]:
            return metadata["Name"], metadata["Version"]
    return None


def _built_ins_first(plugin: Plugin) -> tuple[bool, str, str]:
    """So that no installed package can change what a built-in name means."""
    origin = (plugin.distribution or "").replace("_", "-")
    return origin != DISTRIBUTION, origin, plugin.name


def how_to_get(slot: str, name: str, distribution: str | None, plugins: list[Plugin]) -> str:
    need = f"It needs the {slot} type {name!r}"
    if distribution is None:
        return f"{need}, from a plugin that was never installed. Call tmkit.register_plugin first."
    for plugin in plugins:
        if plugin.distribution == distribution and plugin.problem:
            return f"{need} from {distribution}, whose plugin was left out: {plugin.problem}"
    return f"{need} from the package {distribution}: pip install --upgrade {distribution}"
