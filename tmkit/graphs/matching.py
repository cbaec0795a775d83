"""Matches patterns on graphs."""

from functools import lru_cache

import numpy as np

from tmkit.abi.records import GraphGeometry
from tmkit.base.types import Array, Flags, Integers
from tmkit.graphs.arrays import owners_of
from tmkit.graphs.patterns import Pattern

_CACHED_BYTES = 1 << 26


def plane_of(words: Array, bit: int) -> Flags:
    """One bit of each packed row."""
    return np.asarray(words.view(np.uint8)[:, bit >> 3] & (1 << (bit & 7)) != 0)


class Matcher:
    """Nodes are numbered through all the graphs."""

    def __init__(self, graphs: GraphGeometry) -> None:
        self._graphs, self._owners = graphs, owners_of(graphs.node_starts)
        self.edges = graphs.edges.astype(np.int64)  # source, destination and type
        self.edges[:, :2] += graphs.node_starts[owners_of(graphs.edge_starts), None]
        cached = lru_cache(max(64, _CACHED_BYTES // max(1, len(self._owners))))
        self.literal, self.at = cached(self._literal), cached(self._at)
        self._heard, self.of_type = cached(self._hears), lru_cache(None)(self._of_type)

    def fires(self, pattern: Pattern) -> Flags:
        """By graph."""
        found = np.zeros(len(self._graphs.node_starts) - 1, np.bool_)
        found[self._owners[self.at(pattern)]] = True
        return found

    def _of_type(self, edge_type: int) -> tuple[Integers, Integers]:
        chosen = self.edges[:, 2] == edge_type
        return self.edges[chosen, 0], self.edges[chosen, 1]

    def _literal(self, bit: int, is_set: bool) -> Flags:
        return np.asarray(plane_of(self._graphs.bits.words, bit) == is_set)

    def _hears(self, senders: tuple[tuple[int, Pattern], ...]) -> Flags:
        found = np.zeros(len(self._owners), np.bool_)
        for edge_type, sender in senders:
            sources, destinations = self.of_type(edge_type)
            found[destinations[self.at(sender)[sources]]] = True
        return found

    def _at(self, pattern: Pattern) -> Flags:
        found: Flags = self._graphs.node_types == pattern.node_type
        for literal in pattern.own:
            found &= self.literal(*literal)
        for link in pattern.links:
            found &= self._heard(link.senders) == link.wanted
        return found
