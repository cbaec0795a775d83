"""A graph clause with its messages unfolded: what it asks of a node and of its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmkit.data.arrays import starts_of
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.nodes import NodeLayout


class Link(NamedTuple):
    """Whether a neighbour must match or none may. A hashed message has a choice of senders."""

    wanted: bool
    senders: tuple[tuple[int, "Pattern"], ...]  # an edge type, and what is at its other end


@dataclass(frozen=True)
class Pattern:
    own: tuple[tuple[int, bool], ...] = ()  # a node's bit, and whether it must be set
    links: tuple[Link, ...] = ()
    node_type: int = 0

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Patterns share their parts, and hashing each anew would take exponential time."""
        return hash((self.own, self.links, self.node_type))

    @cached_property
    def inner(self) -> tuple["Pattern", ...]:
        return tuple(sender for link in self.links for _, sender in link.senders)

    @cached_property
    def size(self) -> int:
        """Its conditions, once written out."""
        return len(self.own) + sum(max(1, sender.size) for sender in self.inner)

    @cached_property
    def reach(self) -> int:
        """In edges."""
        return max((1 + sender.reach for sender in self.inner), default=0)


class Unfolder:
    """Makes patterns of a model's clauses, each once."""

    def __init__(self, nodes: NodeLayout, clauses: Clauses) -> None:
        self._nodes, self._clauses = nodes, clauses
        self._by_clause: dict[tuple[int, int], Pattern] = {}
        self._by_feature: dict[int, tuple[tuple[int, Pattern], ...]] = {}
        self._equals: dict[Pattern, Pattern] = {}

    def pattern(self, clause: int, n_layers: int | None = None) -> Pattern:
        """Of the clause's first layers, or of all."""
        nodes, key = self._nodes, (clause, n_layers or self._nodes.depth)
        if key not in self._by_clause:
            negated, features = np.divmod(self._clauses[clause], self._clauses.n_features)
            end = nodes.n_own + (key[1] - 1) * nodes.inbox_size
            literals = sorted(zip(features.tolist(), (negated == 0).tolist(), strict=True))
            links = [Link(on, self._senders(f)) for f, on in literals if nodes.n_own <= f < end]
            links = [link for link in links if link.wanted or link.senders]
            found = Pattern(
                tuple(literal for literal in literals if literal[0] < nodes.n_own),
                tuple(sorted(dict.fromkeys(links), key=lambda link: not link.wanted)),
                clause % len(nodes.node_types),
            )
            self._by_clause[key] = self._equals.setdefault(found, found)
        return self._by_clause[key]

    def _senders(self, feature: int) -> tuple[tuple[int, Pattern], ...]:
        if feature not in self._by_feature:
            nodes = self._nodes
            inbox, bit = divmod(feature - nodes.n_own, nodes.inbox_size)
            shifts = (bit - nodes.codes().astype(np.int64)) % nodes.inbox_size
            fits = shifts < len(nodes.edge_types)
            pairs = zip(shifts[fits].tolist(), fits.nonzero()[0].tolist(), strict=True)
            senders = ((edge_type, self.pattern(j, inbox + 1)) for edge_type, j in pairs)
            self._by_feature[feature] = tuple(dict.fromkeys(senders))
        return self._by_feature[feature]


def as_clauses(nodes: NodeLayout, patterns: Sequence[Pattern]) -> Clauses:
    """A clause for each pattern, and then those that only send the messages for them."""
    listed, numbers = list(patterns), dict[Pattern, int]()
    for number, pattern in enumerate(patterns):
        numbers.setdefault(pattern, number)
    for pattern in listed:  # which grows
        for sender in pattern.inner:
            if sender not in numbers:
                numbers[sender] = len(listed)
                listed.append(sender)
    n_types, n_features = len(nodes.edge_types), nodes.n_features(len(listed))

    def feature(edge_type: int, sender: Pattern) -> int:
        return nodes.n_own + (sender.reach * len(listed) + numbers[sender]) * n_types + edge_type

    clauses = []
    for pattern in listed:
        heard = [(feature(*link.senders[0]), link.wanted) for link in pattern.links]
        clauses.append(sorted({f + n_features * (not on) for f, on in (*pattern.own, *heard)}))
    literals = np.array([literal for clause in clauses for literal in clause], np.int32)
    return Clauses(starts_of(list(map(len, clauses))), literals, n_features)
