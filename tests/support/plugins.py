"""Plugins for one test, which the rest of the suite never sees."""

from types import SimpleNamespace

from tmkit.core import hooks
from tmkit.plugin import ABI_VERSION, hookimpl


def plugin_of(**components):
    """`plugin_of(backend=[A, B])` is a plugin that adds those classes to that slot."""
    functions = {
        hooks.CONTRACTS[slot].hook: hookimpl(_returning(classes))
        for slot, classes in components.items()
    }
    return SimpleNamespace(TMKIT_ABI_VERSION=ABI_VERSION, **functions)


def _returning(value):
    return lambda: value
