"""A policy for the cases that no built-in option reaches. It is registered when one runs."""

from typing import Any

import numpy as np

from tmkit import plugin, register_plugin
from tmkit.plugin import Array, Flags, Masks, OutputLayer, Span, draws

PROBE_POLICY = "conformance_probe"
_HIDE = 1 << 16


class _Options(plugin.PolicyOptions):
    hides: bool = False


class _Probe(plugin.StandardPolicy):
    name = PROBE_POLICY
    Options = _Options

    def chance(self, error: Array, turn_on: Flags, type_one: Flags) -> Any:
        """Above 0 without an error, not always rising, and another for each kind of event."""
        return 0.1 + (error - 0.2) ** 2 * (0.5 + 0.25 * turn_on + 0.5 * type_one)

    def masks(self, span: Span, output: OutputLayer, n_features: int) -> Masks | None:
        if not self.options.hides:
            return None
        keys = draws.stream(span.seed, _HIDE, span.counters[:, None], np.arange(5))
        return Masks(hidden=np.maximum(draws.below(keys, 3 * n_features) - n_features, -1))


def register_probe() -> None:
    register_plugin(_Probe)
