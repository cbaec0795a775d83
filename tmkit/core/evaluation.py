"""The result of matching clauses on examples, and the choice of the site that teaches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tmkit.abi.records import Events, Matches, Sites
from tmkit.base.types import Array, Integers
from tmkit.core import draws
from tmkit.data.arrays import find_matches

CHUNK_CELLS = 1 << 22  # clause-site pairs worth evaluating at a time

# The site-draw keys of some events, given the output to key each one by.
SiteKeys = Callable[[Integers], draws.Keys]


class Evaluation(Protocol):
    @property
    def outputs(self) -> Array:
        """(examples, clauses)."""

    def teachers(self, firing: Events, keys: SiteKeys) -> tuple[Sites, Integers]:
        """Sites grouped by example, and which of them each event learns from.

        That is its example's `below(key, count)`-th matching site, out of `count`.
        """


@dataclass(frozen=True)
class SiteMatches(Evaluation):
    """An evaluation that holds every site."""

    sites: Sites
    matches: Matches
    shared_draw: bool = False  # an example's events on a clause all learn from one site

    @property
    def outputs(self) -> Array:
        return self.matches.outputs

    def teachers(self, firing: Events, keys: SiteKeys) -> tuple[Sites, Integers]:
        starts = self.sites.group_starts
        first, end = starts[firing.example], starts[firing.example + 1]
        if (end - first == 1).all():
            return self.sites, first
        places, low, high = find_matches(self.matches.per_site, firing.clause, first, end)
        key = keys(firing.output * (not self.shared_draw))
        return self.sites, places[low + draws.below(key, high - low)]
