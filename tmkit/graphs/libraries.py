"""Reads NetworkX and PyTorch Geometric objects by their attributes, importing neither."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from tmkit.base.errors import DataError
from tmkit.base.types import Array, Integers
from tmkit.data.arrays import as_array
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.edge_lists import in_order, join_edge_lists, plain

# From the arguments of `join_edge_lists` to the names of the attributes that hold them.
Attributes = Mapping[str, str]


def read_networkx(graphs: Any, attributes: Attributes) -> GraphArrays:
    graphs = [graphs] if hasattr(graphs, "is_directed") else in_order(graphs, "graphs", "graph")
    return _join(_networkx_graph(graph, i, attributes) for i, graph in enumerate(graphs))


def networkx_edges(graph: Any, number: int) -> tuple[list[tuple[int, int]], list[tuple[Any, Any]]]:
    """As pairs of node numbers, and as pairs of names with their data. Undirected is both ways."""
    if not hasattr(graph, "is_multigraph"):
        raise DataError(f"Graph {number} is a {type(graph).__name__}, not a NetworkX graph.")
    place = {node: i for i, node in enumerate(graph)}
    edges = [((u, v), data) for u, v, data in graph.edges(data=True)]
    if not graph.is_directed():
        edges += [((v, u), data) for (u, v), data in edges if u != v]
    return [(place[u], place[v]) for (u, v), _ in edges], edges


def _networkx_graph(graph: Any, number: int, attributes: Attributes) -> dict[str, Any]:
    pairs, edges = networkx_edges(graph, number)
    found: dict[str, Any] = {"edges": pairs, "n_nodes": len(graph)}
    for argument, name in attributes.items():
        kind, items = ("Edge", edges) if argument == "edge_types" else ("Node", graph.nodes.items())
        for key, data in items:
            if name not in data:
                raise DataError(
                    f"{kind} {key!r} of graph {number} has no attribute {name!r}, only "
                    f"{list(data)}."
                )
        found[argument] = [plain(data[name]) for _, data in items]
    return found


def read_pyg(data: Any, attributes: Attributes) -> GraphArrays:
    # Asked of the class, because a data set answers for the attributes of its graphs.
    many = isinstance(data, Iterable) and not hasattr(type(data), "num_nodes")
    parts = data if many else [data]
    return _join(graph for part in parts for graph in _pyg_graphs(part, attributes))


def refuse_other_than_pyg(data: Any) -> None:
    if hasattr(type(data), "to_homogeneous"):
        raise DataError(
            "Call `to_homogeneous()` on heterogeneous data first. For from_pyg, then pass "
            "edge_types='edge_type' and node_types='node_type'."
        )
    if not (hasattr(data, "edge_index") and hasattr(data, "num_nodes")):
        raise DataError(f"A {type(data).__name__} is not PyTorch Geometric data.")


def _pyg_graphs(data: Any, attributes: Attributes) -> Iterator[dict[str, Any]]:
    refuse_other_than_pyg(data)
    pairs, n_nodes = pyg_edges(data), data.num_nodes or 0
    columns = {
        argument: _pyg_column(data, argument, name, len(pairs), n_nodes)
        for argument, name in attributes.items()
    }
    starts = _pyg_node_starts(data, n_nodes)
    # An edge from a missing node goes to the nearest graph, whose own check reports it.
    owner = np.searchsorted(starts[1:-1], pairs[:, 0], side="right")
    order = np.argsort(owner, kind="stable")
    by_graph = np.split(order, np.searchsorted(owner[order], np.arange(1, len(starts) - 1)))
    for (first, end), edges in zip(pairwise(starts), by_graph, strict=False):
        yield {"edges": pairs[edges] - first, "n_nodes": end - first} | {
            argument: column[edges if argument == "edge_types" else slice(first, end)]
            for argument, column in columns.items()
        }


def pyg_edges(data: Any) -> Array:
    if data.edge_index is None:
        if any(getattr(data, name, None) is not None for name in ("adj", "adj_t")):
            raise DataError("The graph has an adjacency matrix. Give it an edge_index instead.")
        return np.empty((0, 2), np.int64)
    index = as_array(data.edge_index, "edge_index")
    if index.size and (index.ndim != 2 or len(index) != 2):
        raise DataError(f"edge_index has shape {index.shape}, but must be (2, edges).")
    return index.reshape(2, -1).T


def _pyg_node_starts(data: Any, n_nodes: int) -> Integers:
    if getattr(data, "ptr", None) is not None:
        starts = as_array(data.ptr, "ptr")
    elif getattr(data, "batch", None) is not None:
        owner = as_array(data.batch, "batch")
        if owner.shape != (n_nodes,) or (np.diff(owner, prepend=0) < 0).any():
            raise DataError("batch must give each node's graph, in rising order.")
        starts = np.searchsorted(owner, np.arange(owner.max(initial=-1) + 2))
    else:
        starts = np.array([0, n_nodes])
    if starts.ndim != 1 or starts[:1].tolist() != [0] or starts[-1] != n_nodes:
        raise DataError(f"ptr must run from 0 to the number of nodes, {n_nodes}.")
    return starts


def _pyg_column(data: Any, argument: str, name: str, n_edges: int, n_nodes: int) -> Array:
    if getattr(data, name, None) is None:
        raise DataError(
            f"The graph has no attribute {name!r}. Pass another name, or {argument}=None."
        )
    column = as_array(getattr(data, name), name)
    count, item = (n_edges, "edges") if argument == "edge_types" else (n_nodes, "nodes")
    if column.shape[:1] != (count,):
        raise DataError(f"{name} has shape {column.shape}, but there are {count} {item}.")
    if argument == "features" or column.ndim != 2:
        return column
    if column.shape[1] == 1:
        return column[:, 0]
    if not (np.isin(column, (0, 1)).all() and (column.sum(axis=1) == 1).all()):
        raise DataError(f"To serve as {argument}, {name} must be one column, or one-hot rows.")
    return np.asarray(column.nonzero()[1])


def _join(graphs: Iterable[dict[str, Any]]) -> GraphArrays:
    lists: dict[str, Any] = defaultdict(list, edges=[], n_nodes=[])
    for graph in graphs:
        for argument, value in graph.items():
            lists[argument].append(value)
    return join_edge_lists(**lists)
