"""Nodes as sites for a backend's primitives: a round of matching for each layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tmkit.graphs import node_rows, ranges
from tmkit.plugin import (
    CHUNK_CELLS,
    Array,
    ClauseBank,
    Examples,
    Flags,
    GraphGeometry,
    Integers,
    PackedBits,
    SiteMatches,
    Sites,
    join_bits,
    pack_bits,
)

_MASKS_AT_THE_PEAK = 20  # the reference backend counts matches in 64 bits


@dataclass(frozen=True)
class GraphExamples(Examples):
    graphs: GraphGeometry

    def __len__(self) -> int:
        return len(self.graphs.node_starts) - 1

    def sites_per_example(self) -> int:
        return self._typical_size

    @cached_property
    def _typical_size(self) -> int:
        """Of the graph that a random node is in, so that many tiny graphs hide no large ones."""
        sizes = np.diff(self.graphs.node_starts).astype(np.float64)
        return max(1, round((sizes * sizes).sum() / max(1, sizes.sum())))

    def geometry(self) -> GraphGeometry:
        return self.graphs

    def join(self, parts: Sequence[tuple["GraphExamples", Integers]]) -> "GraphExamples":
        bits, node_types, edges, node_counts, edge_counts = [], [], [], [], []
        for part, rows in parts:
            nodes, node_starts = ranges(part.graphs.node_starts, rows)
            chosen, edge_starts = ranges(part.graphs.edge_starts, rows)
            bits.append(part.graphs.bits.take(nodes))
            node_types.append(part.graphs.node_types[nodes])
            edges.append(part.graphs.edges[chosen])
            node_counts.append(np.diff(node_starts))
            edge_counts.append(np.diff(edge_starts))
        graphs = replace(
            self.graphs,
            bits=join_bits(bits),
            node_starts=np.concatenate([[0], *node_counts]).cumsum(),
            node_types=np.concatenate(node_types),
            edge_starts=np.concatenate([[0], *edge_counts]).cumsum(),
            edges=np.concatenate(edges),
        )
        return GraphExamples(graphs)

    def sites(self, rows: Integers) -> Sites:
        raise TypeError("A node's inboxes depend on the clauses, so its site comes from `match`.")

    def match(
        self, bank: ClauseBank, rows: Integers, learning: bool, dropped_literals: Flags | None
    ) -> SiteMatches:
        graphs, n_clauses = self.graphs, len(self.graphs.codes)
        nodes, starts = ranges(graphs.node_starts, rows)
        chosen, edge_starts = ranges(graphs.edge_starts, rows)
        edges = graphs.edges[chosen].astype(np.int64)
        edges[:, :2] += np.repeat(starts[:-1], np.diff(edge_starts))[:, None]

        size, end = graphs.message_size, graphs.bits.n_bits
        n_features = end + (graphs.depth - 1) * size
        features = node_rows(len(nodes), n_features, np.bool_, _MASKS_AT_THE_PEAK)
        features[:, :end] = graphs.bits.take(nodes).unpack()
        alive = node_rows(len(nodes), n_clauses, np.bool_, _MASKS_AT_THE_PEAK).reshape(
            n_clauses, len(nodes)
        )
        clause_types = np.arange(n_clauses) % graphs.n_node_types
        np.equal(clause_types[:, None], graphs.node_types[nodes], out=alive)

        # A bank whose sites have scores counts the misses of every layer so far.
        while True:
            sites = Sites(pack_bits(features), starts)
            matches = bank.evaluate(
                sites,
                learning=learning,
                dropped_literals=dropped_literals,
                features=(0, end),
                start=alive,
            )
            if end == n_features:
                return SiteMatches(sites, matches, graphs.shared_node_draw)
            alive, first, end = matches.per_site, end, end + size
            features[:, first:end] = _inboxes(_sent(alive, graphs.codes, size), edges)


def _sent(matches: Flags, codes: Array, size: int) -> Array:
    """(nodes, size): the OR of the codes of the clauses that match at each node."""
    packed = pack_bits(matches).words
    by_position = np.zeros((size, packed.shape[1]), np.uint64)
    np.bitwise_or.at(by_position, codes, packed[:, None])
    return PackedBits(by_position, matches.shape[1]).unpack().T


def _inboxes(sent: Flags, edges: Integers) -> Flags:
    n_nodes, size = sent.shape
    # Every rotation of a row is a window on the row written twice.
    rotations = sliding_window_view(np.ascontiguousarray(np.tile(sent, 2)), size, axis=1)
    words = np.zeros((n_nodes, -(-size // 64)), np.uint64)
    step = max(1, CHUNK_CELLS // size)
    for first in range(0, len(edges), step):
        source, destination, edge_type = edges[first : first + step].T
        messages = pack_bits(rotations[source, size - edge_type % size])
        np.bitwise_or.at(words, destination, messages.words)
    return PackedBits(words, size).unpack()
