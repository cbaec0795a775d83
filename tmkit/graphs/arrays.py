"""Many graphs in a few flat arrays."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tmkit.base.limits import require_memory
from tmkit.base.types import Array, Flags, Integers
from tmkit.data.arrays import ranges, starts_of
from tmkit.data.bits import PackedBits
from tmkit.graphs.labels import Labels


@dataclass(frozen=True)
class GraphArrays:
    """Owner i of a `_starts` array has the items from entry i up to entry i + 1."""

    node_starts: Integers  # by graph
    edge_starts: Integers  # by graph
    edges: NDArray[np.int32]  # (edges, 2): source and destination, counted within their graph
    edge_types: Labels | None = None
    node_types: Labels | None = None
    features: PackedBits | None = None  # a row per node
    symbol_starts: Integers | None = None  # by node
    symbols: Labels | None = None

    @property
    def n_nodes(self) -> int:
        return int(self.node_starts[-1])

    def freeze(self) -> None:
        for value in vars(self).values():
            if isinstance(value, Labels | PackedBits):
                value = value.ids if isinstance(value, Labels) else value.words
            if value is not None:
                value.flags.writeable = False

    def take(self, graphs: Integers) -> "GraphArrays":
        nodes, node_starts = ranges(self.node_starts, graphs)
        edges, edge_starts = ranges(self.edge_starts, graphs)
        symbol_starts = symbols = None
        if self.symbols is not None and self.symbol_starts is not None:
            held, symbol_starts = ranges(self.symbol_starts, nodes)
            symbols = self.symbols.take(held)
        return GraphArrays(
            node_starts,
            edge_starts,
            self.edges[edges],
            None if self.edge_types is None else self.edge_types.take(edges),
            None if self.node_types is None else self.node_types.take(nodes),
            None if self.features is None else self.features.take(nodes),
            symbol_starts,
            symbols,
        )

    def with_edges(self, kept: Flags) -> "GraphArrays":
        types = self.edge_types and self.edge_types.take(np.flatnonzero(kept))
        starts = starts_of(kept)[self.edge_starts]
        return replace(self, edge_starts=starts, edges=self.edges[kept], edge_types=types)


def owners_of(starts: Integers) -> Integers:
    """For each item of a `_starts` array."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def node_rows(n_nodes: int, width: int, dtype: DTypeLike, copies: int = 1) -> Array:
    """Zeros with a row per node, unless that many `copies` of them would not fit in memory."""
    require_memory(
        copies * n_nodes * width * np.dtype(dtype).itemsize,
        f"Working on {n_nodes:,} nodes at once",
        "Use fewer or smaller graphs at a time, or a smaller model.",
    )
    return np.zeros((n_nodes, width), dtype)
