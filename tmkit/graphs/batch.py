"""`GraphBatch`, what a graph machine takes in place of an array."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from tmkit.base.errors import DataError
from tmkit.base.types import Integers
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.edge_lists import join_edge_lists
from tmkit.graphs.grids import read_images, read_symbols
from tmkit.graphs.libraries import read_networkx, read_pyg
from tmkit.graphs.selecting import Selectable


class GraphBatch(Selectable):
    """An immutable sequence of directed graphs. Make one with a ``from_`` method.

    A node has Boolean features or a set of symbols. Symbols, edge types and node types are
    strings or integers, and stay as given: it is the machine that numbers them. Indexing by an
    integer, a slice, a list or a mask gives another batch, so scikit-learn's splitters work.
    Isolated nodes, self-loops, repeated edges and graphs with no nodes are all allowed.

    Attributes
    ----------
    shape : tuple of int
        Holds the number of graphs.
    """

    __slots__ = ("_arrays",)

    def __init__(self, arrays: GraphArrays) -> None:
        if not isinstance(arrays, GraphArrays):
            raise DataError(
                "Make a GraphBatch with from_edges, from_symbols, from_networkx, from_pyg or "
                "from_images."
            )
        arrays.freeze()
        self._arrays = arrays

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        features: Any = None,
        symbols: Any = None,
        edge_types: Any = None,
        node_types: Any = None,
        n_nodes: Any = None,
        directed: bool = True,
    ) -> "GraphBatch":
        """Graphs from lists that have an entry for each graph.

        Parameters
        ----------
        edges : list
            A graph's (source, destination) pairs of node numbers, which count from 0.
        features : list, optional
            A graph's bits, with a row for each node.
        symbols : list, optional
            For each of a graph's nodes one symbol, a collection of them, or None.
        edge_types, node_types : list, optional
            The type of each of a graph's edges, or nodes.
        n_nodes : list, optional
            A graph's number of nodes, if nothing else shows it.
        directed : bool
            If false, every edge runs both ways.
        """
        return cls(
            join_edge_lists(edges, n_nodes, features, symbols, edge_types, node_types, directed)
        )

    @classmethod
    def from_symbols(
        cls, symbols: Any, connect: Literal["chain", "complete"] | None = "chain"
    ) -> "GraphBatch":
        """Graphs from their nodes' symbols alone. A string is a graph with a node per letter.

        A chain links neighbours by ``right`` and ``left`` edges, a complete graph links all pairs,
        and None links nothing.
        """
        return cls(read_symbols(symbols, connect))

    @classmethod
    def from_networkx(
        cls,
        graphs: Any,
        *,
        features: str | None = None,
        symbols: str | None = None,
        edge_types: str | None = None,
        node_types: str | None = None,
    ) -> "GraphBatch":
        """One NetworkX graph or many, of which only the attributes that the keywords name are read.

        Undirected edges run both ways, and nodes keep their order.
        """
        return cls(read_networkx(graphs, _attributes(features, symbols, edge_types, node_types)))

    @classmethod
    def from_pyg(
        cls,
        data: Any,
        *,
        features: str | None = "x",
        symbols: str | None = None,
        edge_types: str | None = None,
        node_types: str | None = None,
    ) -> "GraphBatch":
        """PyTorch Geometric ``Data``, a ``Batch``, or a list, data set or loader of them.

        The keywords name attributes. Symbols and types are a column of integers or one-hot rows,
        and ``symbols`` takes the place of ``x``.
        """
        features = None if symbols is not None and features == "x" else features
        return cls(read_pyg(data, _attributes(features, symbols, edge_types, node_types)))

    @classmethod
    def from_images(
        cls,
        x: Any,
        patch_size: int | Sequence[int],
        *,
        stride: int | Sequence[int] = 1,
        position_encoding: bool = True,
    ) -> "GraphBatch":
        """A node for each patch that the ``conv`` input would see with these options.

        Neighbours are linked by ``right``, ``left``, ``down``, ``up``, ``back`` and ``front``
        edges. At depth 1, a machine learns the same model from them as with ``conv``.
        """
        return cls(
            read_images(
                x, patch_size=patch_size, stride=stride, position_encoding=position_encoding
            )
        )

    @property
    def node_starts(self) -> Integers:
        """In results with a row per node, graph i has the rows from entry i up to entry i + 1."""
        return self._arrays.node_starts

    @property
    def n_nodes(self) -> int:
        """The nodes of all the graphs."""
        return self._arrays.n_nodes

    @property
    def n_edges(self) -> int:
        """The edges of all the graphs. One that runs both ways counts twice."""
        return len(self._arrays.edges)

    def _take(self, graphs: Integers) -> Self:
        return type(self)(self._arrays.take(graphs))

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphBatch, (self._arrays,)  # unpickled arrays must be frozen again

    def __repr__(self) -> str:
        return (
            f"<tmkit.GraphBatch of {len(self):,} graphs, {self.n_nodes:,} nodes, "
            f"{self.n_edges:,} edges>"
        )


def arrays_of(x: Any) -> GraphArrays:
    """A batch as read-only flat arrays."""
    if not isinstance(x, GraphBatch):
        raise DataError(
            f"A graph machine takes a tmkit.GraphBatch, not a {type(x).__name__}. Make one with "
            "GraphBatch.from_edges, from_symbols, from_networkx, from_pyg or from_images."
        )
    return x._arrays


def _attributes(*names: str | None) -> dict[str, str]:
    given = dict(zip(("features", "symbols", "edge_types", "node_types"), names, strict=True))
    for argument, name in given.items():
        if not isinstance(name, str | None):
            raise DataError(f"{argument} must name an attribute, not be a {type(name).__name__}.")
    return {argument: name for argument, name in given.items() if name is not None}
