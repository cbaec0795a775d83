"""Which backend runs a machine: the argument, else TMKIT_BACKEND, else the config, else auto."""

import operator
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tmkit.abi.backends import Backend, Component
from tmkit.base.errors import BackendError, PluginWarning
from tmkit.base.options import BackendOptions
from tmkit.core.config import Slot, parse_options, parse_slot, split_slot
from tmkit.core.registry import get_registry

BackendRequest = str | Mapping[str, Any] | None


class _Auto(Component):
    name = "auto"
    Options = BackendOptions


@dataclass(frozen=True)
class RunningBackend:
    request: dict[str, Any]  # as it was asked for, so that `auto` stays `auto` in a pickle
    slot: Slot[Backend]
    backend: Backend


def merge_requests(argument: BackendRequest, configured: object) -> dict[str, Any]:
    name, options = split_slot("backend", configured, "auto")
    override = argument if argument is not None else os.getenv("TMKIT_BACKEND", "").strip() or None
    if override is not None:
        new_name, new_options = split_slot("backend", override, name)
        if new_name != name:
            # A typo is an error even in options that this run does not use.
            component = {"auto": _Auto, **get_registry().components("backend")}.get(name)
            if component:
                parse_options("backend", component, options)
            kept = BackendOptions.model_fields if name == "auto" else ("threads",)
            options = {key: value for key, value in options.items() if key in kept}
        name, options = new_name, options | new_options
    return {"type": name, **options}


def start_backend(request: dict[str, Any], mode: str) -> RunningBackend:
    name, options = split_slot("backend", request, "auto")
    if name == "auto":
        device = parse_options("backend", _Auto, options).device
        name = _best_for(mode, device)
    slot: Slot[Backend] = parse_slot("backend", options, name)
    if reason := why_unavailable(slot.component):
        raise BackendError(f"The {name} backend cannot run here: {reason}")
    return RunningBackend(request, slot, slot.component(slot.options))


def why_unavailable(backend: type[Backend]) -> str | None:
    """The backend's own reason, or else the error that it raised when it was asked."""
    try:
        reason = backend.unavailable()
    except (Exception, SystemExit) as error:
        return f"its unavailable() raised {type(error).__name__}: {error}"
    return None if reason is None else str(reason) or "it gave no reason."


def _priority(backend: type[Backend], mode: str) -> int | None:
    try:
        priority = backend.priority(mode)
        return None if priority is None else operator.index(priority)
    except (Exception, SystemExit) as error:
        warnings.warn(
            f"The {backend.name} backend was left out of the automatic choice: its priority() "
            f"failed with {type(error).__name__}: {error}",
            PluginWarning,
            stacklevel=1,
        )
        return None


def _best_for(mode: str, device: str | None) -> str:
    backends = get_registry().components("backend")
    if device == "cpu" and "cpu" in backends:
        return "cpu"
    if device is not None:
        mode = "batch"  # a named device outweighs the mode, for which accelerators stand back
    priorities = {name: _priority(backend, mode) for name, backend in backends.items()}
    ranks = {name: rank for name, rank in priorities.items() if rank is not None}
    reasons = []
    for name in sorted(ranks, key=lambda name: -ranks[name]):  # ties go to the built-ins
        if (reason := why_unavailable(backends[name])) is None:
            return name
        reasons.append(f"{name}: {reason}")
    reasons += [f"{p.name}: {p.problem}" for p in get_registry().plugins if p.problem]
    raise BackendError(" ".join(["No backend can be chosen automatically.", *reasons]))
