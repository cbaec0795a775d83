"""Rules with real weights, before they become whole points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.base.types import Array
from tmkit.refit.planes import Rule


@dataclass(frozen=True)
class RuleSet:
    rules: list[Rule]
    weights: Array  # (outputs, rules)

    @classmethod
    def none(cls, n_outputs: int) -> "RuleSet":
        return cls([], np.empty((n_outputs, 0)))

    @classmethod
    def joined(cls, parts: Sequence["RuleSet"]) -> "RuleSet":
        """Equal rules add up, and those without a weight go."""
        numbers: dict[Rule, int] = {}
        places = [numbers.setdefault(rule, len(numbers)) for part in parts for rule in part.rules]
        listed = np.concatenate([part.weights for part in parts], axis=1)
        weights = [np.bincount(np.array(places, np.int64), each, len(numbers)) for each in listed]
        every = cls(list(numbers), np.array(weights, np.float64))
        return every.where(every.weights.any(axis=0))

    def where(self, kept: Any) -> "RuleSet":
        return RuleSet([self.rules[j] for j in np.flatnonzero(kept)], self.weights[:, kept])

    def times(self, factor: float) -> "RuleSet":
        return RuleSet(self.rules, self.weights * factor)

    def rounded(self, steps: Array, nudges: Array | float = 0.0) -> "RuleSet":
        """`nudges` are under half a step."""
        weights = np.rint(self.weights / steps[:, None] + nudges) * steps[:, None]
        return RuleSet(self.rules, weights).where(weights.any(axis=0))
