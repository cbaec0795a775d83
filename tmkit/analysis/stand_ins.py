"""What an encoder reads in the place of values that training never had."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from tmkit.descriptions.bit import Bit


@dataclass(frozen=True)
class StandIns:
    """By column. A model without an encoder has none."""

    # Where there is no bit for a missing value: the bits that one sets.
    missing: Mapping[str, frozenset[Bit]] = field(default_factory=dict)
    # Where each category of training has a bit: the one that a new category sets.
    new_category: Mapping[str, Bit] = field(default_factory=dict)
    # Where training had categories that got no bit.
    with_others: Set[str] = frozenset()
