"""Graphs as data. Users get `GraphBatch`, `AttributedGraphs` and `read_tu` from `tmkit`."""

from tmkit.data.arrays import ranges
from tmkit.descriptions.nodes import NodeLayout
from tmkit.graphs.arrays import GraphArrays, node_rows
from tmkit.graphs.attributed import AttributedGraphs
from tmkit.graphs.batch import GraphBatch, arrays_of
from tmkit.graphs.labels import Label, Labels

__all__ = [
    "AttributedGraphs",
    "GraphArrays",
    "GraphBatch",
    "Label",
    "Labels",
    "NodeLayout",
    "arrays_of",
    "node_rows",
    "ranges",
]
