"""`AttributedGraphs`: graphs whose nodes and edges have raw values, not yet bits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from tmkit.base.types import Array, Integers
from tmkit.data.arrays import ranges
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.selecting import Selectable


@dataclass(frozen=True, eq=False, repr=False)
class AttributedGraphs(Selectable):
    """Graphs from `read_tu`. An estimator takes them as it takes a list of NetworkX graphs.

    An attribute has a row for each node or edge of all the graphs: a value, a set of strings or
    a vector of numbers. Indexing by an integer, a slice, a list or a mask selects graphs.

    Attributes
    ----------
    node_attributes, edge_attributes : dict of ndarray
        By name.
    node_names : ndarray
        Each node's number in the files.
    shape : tuple of int
        Holds the number of graphs.
    """

    _structure: GraphArrays
    node_attributes: Mapping[str, Array]
    edge_attributes: Mapping[str, Array]
    node_names: Array  # what the source calls each node
    _labels: frozenset[str] = frozenset()  # attributes whose numbers stand for categories

    @property
    def node_starts(self) -> Integers:
        """Graph i has the nodes from entry i up to entry i + 1."""
        return self._structure.node_starts

    @property
    def edge_starts(self) -> Integers:
        """Graph i has the edges from entry i up to entry i + 1."""
        return self._structure.edge_starts

    @property
    def edges(self) -> Array:
        """Each edge's source and destination, counted from 0 within their graph."""
        return self._structure.edges

    def _take(self, graphs: Integers) -> Self:
        nodes, edges = ranges(self.node_starts, graphs)[0], ranges(self.edge_starts, graphs)[0]
        return replace(
            self,
            _structure=self._structure.take(graphs),
            node_attributes={name: rows[nodes] for name, rows in self.node_attributes.items()},
            edge_attributes={name: rows[edges] for name, rows in self.edge_attributes.items()},
            node_names=self.node_names[nodes],
        )

    def __repr__(self) -> str:
        return (
            f"<tmkit.AttributedGraphs of {len(self):,} graphs, with {list(self.node_attributes)} "
            f"on nodes and {list(self.edge_attributes)} on edges>"
        )
