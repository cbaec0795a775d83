"""Graphs as data. Users get `tmkit.GraphBatch`; the rest is for the built-in `graph` input."""

from tmkit.data.arrays import ranges
from tmkit.graphs.arrays import GraphArrays, node_rows
from tmkit.graphs.batch import GraphBatch, arrays_of
from tmkit.graphs.labels import Label, Labels

__all__ = ["GraphArrays", "GraphBatch", "Label", "Labels", "arrays_of", "node_rows", "ranges"]
