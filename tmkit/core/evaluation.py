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
    """What `Examples.match` returns. Both members are required."""

    @property
    def outputs(self) -> Array:
        """Each clause's output, (examples, clauses)."""

    def teachers(self, firing: Events, keys: SiteKeys) -> tuple[Sites, Integers]:
        """`Sites` grouped by example, and the index of the one that each event learns from.

        That is its example's ``below(key, count)``-th match out of ``count``. ``keys`` is a
        ``SiteKeys``: it gives the events' keys from the output to key each by.
        """


@dataclass(frozen=True)
class SiteMatches(Evaluation):
    """An `Evaluation` that holds all the ``sites`` and their ``matches``.

    With ``shared_draw``, an example's events on one clause all learn from the same site.
    """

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
