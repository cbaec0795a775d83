"""What the refit needs to know of each bit: its column, its neighbours, whether it is a word."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from tmkit.descriptions.bit import Bit
from tmkit.refit.planes import Rule

_THRESHOLDS = ("above", "at_least")
_SECOND_BOUND = 0.25  # what a column's further literals count, beside 1 for its first

MAY_RISE, MAY_FALL = 1, 2
FREE = MAY_RISE | MAY_FALL  # which signs a rule's weight may have


class Features:
    """`directions` has 1 or -1 for each column in which the scores must be monotonic."""

    def __init__(self, bits: Sequence[Bit], all_words: bool, directions: Mapping[str, int]) -> None:
        self.count = len(bits)
        self.is_word = np.array([all_words or bit.kind == "contains" for bit in bits])
        # Of a column's bits for a missing value, a stream may give all but the last a new meaning.
        pairs = itertools.pairwise(bits)
        self.is_spare = np.array([*(a.kind == "missing" and a == b for a, b in pairs), False])
        numbers: dict[object, int] = {}
        keys = [
            feature if is_word or bit.kind == "flag" else (bit.column, bit.part)
            for feature, (bit, is_word) in enumerate(zip(bits, self.is_word, strict=True))
        ]
        self.columns = [numbers.setdefault(key, len(numbers)) for key in keys]
        self._is_threshold = [bit.kind in _THRESHOLDS for bit in bits]
        self.is_constrained = any(directions.values())
        plain = [_allowed_signs(bit, directions.get(bit.column, 0)) for bit in bits]
        self._signs = plain + [flipped(allowed) for allowed in plain]

    def n_conditions(self, rule: Rule) -> int:
        """The literals of one column read as one range, or one set."""
        return len({self.columns[literal % self.count] for literal in rule})

    def size(self, rule: Rule) -> float:
        n_conditions = self.n_conditions(rule)
        return n_conditions + _SECOND_BOUND * (len(rule) - n_conditions)

    def signs(self, rule: Rule) -> int:
        """Those of its weight with which the scores stay monotonic."""
        allowed = FREE
        for literal in rule if self.is_constrained else ():
            allowed &= self._signs[literal]
        return allowed

    def monotonic_parts(self, rule: Rule) -> list[Rule]:
        """The rule if it may have any weight, or else its literals that suit each sign."""
        if self.signs(rule):
            return [rule]
        return [tuple(x for x in rule if self._signs[x] & sign) for sign in (MAY_RISE, MAY_FALL)]

    def without_each_condition(self, rule: Rule) -> list[Rule]:
        columns = [self.columns[literal % self.count] for literal in rule]
        return [
            tuple(x for x, column in zip(rule, columns, strict=True) if column != dropped)
            for dropped in dict.fromkeys(columns)
        ]

    def neighbours(self, rule: Rule) -> list[Rule]:
        """With one literal fewer, or one threshold moved."""
        found = []
        for place, literal in enumerate(rule):
            others, feature = rule[:place] + rule[place + 1 :], literal % self.count
            found.append(others)
            for move in (-8, -4, -2, -1, 1, 2, 4, 8) if self._is_threshold[feature] else ():
                near = feature + move
                alike = 0 <= near < self.count and self.columns[near] == self.columns[feature]
                if alike and self._is_threshold[near]:
                    found.append(tuple(sorted({*others, literal + move})))
        return found


def _allowed_signs(bit: Bit, direction: int) -> int:
    """For the weight of a rule that asks for this bit."""
    if not direction or bit.kind == "missing":
        return FREE
    if bit.part:  # a month or an hour goes up and down as time passes
        return 0
    return MAY_RISE if direction > 0 else MAY_FALL


def flipped(signs: int) -> int:
    return (MAY_FALL if signs & MAY_RISE else 0) | (MAY_RISE if signs & MAY_FALL else 0)
