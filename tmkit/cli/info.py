"""`tmkit info`."""

import argparse
import platform

import numpy as np

import tmkit
from tmkit.base.installed import Plugin
from tmkit.core import ABI_VERSION, Backend, BankKind, get_registry

SUMMARY = "Show the version, the plugins, and what can run on this machine."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> None:
    print(f"tmkit {tmkit.__version__}, ABI version {ABI_VERSION}")
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"{platform.system()} {platform.machine()}"
    )
    for plugin in get_registry().plugins:
        print(f"\nplugin {plugin.name} ({_origin(plugin)})")
        if plugin.problem:
            print(f"  cannot run here: {plugin.problem}")
        for (slot, name), component in plugin.components.items():
            status = _backend_status(component) if slot == "backend" else "ready"
            if slot == "kernels":  # whether they can run is their backend's line to say
                status = "installed"
            print(f"  {slot} {name}: {status}")
            if slot == "bank" and component.kernel_spec is not BankKind.kernel_spec:
                for backend in get_registry().components("backend"):
                    code = "kernels" if get_registry().kernels(name, backend) else "portable code"
                    print(f"    on {backend}: {code}")


def _origin(plugin: Plugin) -> str:
    if plugin.distribution is None:
        return "registered in this process"
    return f"from {plugin.distribution} {plugin.version}"


def _backend_status(backend: type[Backend]) -> str:
    try:
        if reason := backend.unavailable():
            return f"cannot run here: {reason}"
        return "ready" + "".join(f"\n    {key}: {fact}" for key, fact in backend.details().items())
    except Exception as error:  # this command is how people find a broken backend
        return f"cannot run here: {type(error).__name__}: {error}"
