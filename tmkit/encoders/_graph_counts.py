"""Counts around each node and in its whole graph, which messages cannot give: an inbox is a set."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tmkit.base.types import Array, Flags, Integers
from tmkit.descriptions.nodes import TOTALS, Counted
from tmkit.encoders._coder import Rising
from tmkit.encoders._reading import Record
from tmkit.graphs import AttributedGraphs
from tmkit.graphs.arrays import owners_of


class Count(Record):
    """A bit for each threshold, which is set if there are at least so many."""

    part: Counted
    of: NonNegativeInt | None  # an edge type, or an earlier bit of the nodes. None counts all
    thresholds: Rising[PositiveInt]

    @property
    def of_edges(self) -> bool:
        return self.part in ("edges", "total_edges")

    @property
    def is_total(self) -> bool:
        return self.part in TOTALS


class Tally:
    """Repeated edges count once, and in a total so do an edge and its reverse."""

    def __init__(
        self, graphs: AttributedGraphs, edge_types: Integers, plane: Callable[[int], Flags]
    ) -> None:
        self.owners, self._n_graphs = owners_of(graphs.node_starts), len(graphs)
        self._edges = graphs.edges + graphs.node_starts[owners_of(graphs.edge_starts), None]
        self._types, self._plane = edge_types, plane

    def of(self, part: Counted, of: int | None) -> Integers:
        """By graph for a total, and otherwise by node."""
        if part == "neighbours":
            sources, destinations = self._arcs
            return self._by_node(
                destinations[slice(None) if of is None else self._plane(of)[sources]]
            )
        if part == "total_nodes":
            return self._by_graph(slice(None) if of is None else self._plane(of))
        if part == "total_cycles":
            return self._cycles()
        edges = self._edges if of is None else self._edges[self._types == of]
        if part == "edges":
            return self._by_node(self._distinct(edges)[1])
        return self._by_graph(self._distinct(np.sort(edges, axis=1))[0])

    def _by_node(self, nodes: Integers) -> Integers:
        return np.bincount(nodes, minlength=len(self.owners))

    def _by_graph(self, nodes: Array | slice) -> Integers:
        return np.bincount(self.owners[nodes], minlength=self._n_graphs)

    def _distinct(self, edges: Integers) -> tuple[Integers, Integers]:
        n_nodes = max(1, len(self.owners))
        sources, destinations = np.divmod(np.unique(edges[:, 0] * n_nodes + edges[:, 1]), n_nodes)
        return sources, destinations

    @cached_property
    def _arcs(self) -> tuple[Integers, Integers]:
        return self._distinct(self._edges)

    def _cycles(self) -> Integers:
        """The edges that must go to leave a forest: a molecule's rings."""
        if not (n_nodes := len(self.owners)):
            return np.zeros(self._n_graphs, np.int64)
        linked = sparse.csr_array((np.ones(len(self._arcs[0])), self._arcs), (n_nodes, n_nodes))
        roots = np.unique(connected_components(linked, directed=False)[1], return_index=True)[1]
        return self.of("total_edges", None) - self.of("total_nodes", None) + self._by_graph(roots)
