"""Plugins for one test, which the rest of the suite never sees."""

import os
from types import SimpleNamespace

import pytest

from tests.helpers import run_python
from tmkit.core import hooks, registry
from tmkit.plugin import ABI_VERSION, hookimpl


@pytest.fixture
def own_registry(monkeypatch):
    registry.get_registry()
    monkeypatch.setattr(registry, "_registry", None)


def plugin_of(**components):
    """`plugin_of(backend=[A, B])` is a plugin that adds those classes to that slot."""
    functions = {
        hooks.CONTRACTS[slot].hook: hookimpl(_returning(classes))
        for slot, classes in components.items()
    }
    return SimpleNamespace(TMKIT_ABI_VERSION=ABI_VERSION, **functions)


def _returning(value):
    return lambda: value


def run_with(code, *sites, **environment):
    """What `code` prints in a new process, for which the packages in `sites` are installed."""
    path = os.pathsep.join(filter(None, [*map(str, sites), os.getenv("PYTHONPATH")]))
    return run_python(code, PYTHONPATH=path, **environment)
