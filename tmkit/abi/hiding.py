"""Examples that hide literals, matched by a bank that takes one mask for a whole call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.abi.abilities import abilities_of
from tmkit.abi.records import Ability, Events, Sites
from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Flags, Integers
from tmkit.data.sparse_bits import join_bits


def hiding(dropped: Flags | None, hidden: Integers, n_features: int) -> Flags:
    """The dropped literals of one example."""
    mask = np.zeros(2 * n_features, np.bool_) if dropped is None else dropped.copy()
    mask[hidden[hidden >= 0]] = True
    return mask


def require_hiding(bank: object, name: str) -> None:
    if Ability.HIDDEN not in abilities_of(bank):
        raise ConfigError(
            f"In batch mode, this {name} bank cannot hide literals from single "
            'examples. Set feedback.mode to "sequential".'
        )


@dataclass(frozen=True)
class EachApart:
    """An `Evaluation` made of one for each example."""

    parts: list[Any]

    @property
    def outputs(self) -> Array:
        return np.concatenate([part.outputs for part in self.parts])

    def teachers(self, firing: Events, keys: Callable[[Integers], Array]) -> tuple[Sites, Integers]:
        # An evaluation keys its events by their own output, or all by output 0.
        by_own, by_first = keys(firing.output), keys(firing.output * 0)
        bits, starts, site = [], [0], np.zeros(len(firing.clause), np.int64)
        for example, part in enumerate(self.parts):
            own = firing.example == example
            events = replace(firing.where(own), example=firing.example[own] * 0)
            sites, found = part.teachers(
                events, lambda by, own=own: np.where(by == 0, by_first[own], by_own[own])
            )
            site[own] = starts[-1] + found
            bits.append(sites.bits)
            starts.append(starts[-1] + len(sites.bits))
        return Sites(join_bits(bits), np.array(starts)), site
