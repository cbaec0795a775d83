"""Encoded graphs where a refit expects rows of bits."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from tmkit.base.types import Integers
from tmkit.core import draws
from tmkit.data.arrays import starts_of
from tmkit.data.bits import PackedBits
from tmkit.data.sparse_bits import join_bits
from tmkit.graphs import GraphArrays, GraphBatch, Labels, arrays_of


class GraphRows(PackedBits):
    """A graph's row is a digest of its nodes, by which a stream knows it when it comes again."""

    def __init__(self, batch: GraphBatch) -> None:
        self.batch, self._graphs = batch, arrays_of(batch)
        digests = np.zeros(batch.n_nodes, np.uint64)
        for column in self._graphs.features.words.T if self._graphs.features is not None else ():
            digests = draws.derive(digests, column)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(digests)])
        super().__init__(np.diff(running[batch.node_starts])[:, None], 64)

    def take(self, rows: Integers | slice) -> "GraphRows":
        return GraphRows(self.batch[rows])

    @property
    def n_bytes(self) -> int:
        return cast(PackedBits, self._graphs.features).words.nbytes + 12 * self.batch.n_edges

    @classmethod
    def joined(cls, parts: Sequence["GraphRows"]) -> "GraphRows":
        """Of one `GraphEncoder`, so that they have features, and the same table of edge types."""
        graphs = [part._graphs for part in parts]
        types = [cast(Labels, each.edge_types) for each in graphs]
        arrays = GraphArrays(
            starts_of(np.concatenate([np.diff(each.node_starts) for each in graphs])),
            starts_of(np.concatenate([np.diff(each.edge_starts) for each in graphs])),
            np.concatenate([each.edges for each in graphs]),
            Labels(np.concatenate([each.ids for each in types]), types[0].names),
            features=join_bits([cast(PackedBits, each.features) for each in graphs]),
        )
        return cls(GraphBatch(arrays))
