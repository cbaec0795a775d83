"""Checks lists with an entry per graph, and joins them. Every other source but images ends here."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from tmkit.base.errors import DataError
from tmkit.base.limits import require_at_most
from tmkit.base.types import Array
from tmkit.data.arrays import as_array, shape_of, starts_of
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.graphs.arrays import GraphArrays
from tmkit.graphs.labels import Labels

_MAX_NODES = (1 << 31) - 1  # of one graph
_NO_EDGES = np.empty((0, 2), np.int32)


def join_edge_lists(
    edges: Any,
    n_nodes: Any = None,
    features: Any = None,
    symbols: Any = None,
    edge_types: Any = None,
    node_types: Any = None,
    directed: bool = True,
) -> GraphArrays:
    if features is not None and symbols is not None:
        raise DataError("Nodes have either features or symbols, not both.")
    edges = in_order(edges, "edges", "graph")
    n_nodes = _by_graph(n_nodes, "n_nodes", len(edges))
    features = _by_graph(features, "features", len(edges))
    symbols = _lists_by_graph(symbols, "symbols", len(edges), "node")
    node_types = _lists_by_graph(node_types, "node_types", len(edges), "node")
    edge_types = _lists_by_graph(edge_types, "edge_types", len(edges), "edge")

    bits, feature_rows = (None, None) if features is None else _packed(features)
    sizes = _node_counts(
        {
            "n_nodes": None if n_nodes is None else list(map(_node_count, n_nodes)),
            "features": feature_rows,
            "symbols": None if symbols is None else list(map(len, symbols)),
            "node_types": None if node_types is None else list(map(len, node_types)),
        }
    )
    pairs = [_pairs(edges[graph], graph, size) for graph, size in enumerate(sizes)]
    for graph, types in enumerate(edge_types or ()):
        if len(types) != len(pairs[graph]):
            raise DataError(
                f"Graph {graph} has {len(pairs[graph])} edges, but {len(types)} edge types."
            )
    if not directed:
        pairs = [np.concatenate([each, each[:, ::-1]]) for each in pairs]
        edge_types = None if edge_types is None else [types * 2 for types in edge_types]
    held = None if symbols is None else list(map(_symbols_of, chain.from_iterable(symbols)))
    return GraphArrays(
        starts_of(sizes),
        starts_of(list(map(len, pairs))),
        np.concatenate([_NO_EDGES, *pairs]),
        _joined(edge_types, "Edge types"),
        _joined(node_types, "Node types"),
        bits,
        None if held is None else starts_of(list(map(len, held))),
        _joined(held, "Symbols"),
    )


def in_order(values: Any, what: str, item: str) -> list[Any]:
    if isinstance(values, list):
        return values
    unordered = isinstance(values, Mapping | Set)
    if unordered or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise DataError(
            f"{what} must be a list with an entry per {item}, not a {type(values).__name__}."
        )
    if hasattr(values, "columns"):
        raise DataError(f"{what} is a DataFrame. Pass one of its columns, or `to_numpy()`.")
    return list(values)


def plain(values: Any) -> Any:
    """Arrays and tensors as Python values, which compare and hash by value."""
    return values.tolist() if hasattr(values, "tolist") else values


def _by_graph(values: Any, what: str, n_graphs: int) -> Any:
    if values is None:
        return None
    values = in_order(values, what, "graph")
    if len(values) != n_graphs:
        raise DataError(
            f"edges has {n_graphs} entries and {what} has {len(values)}. Each needs one per graph, "
            "so a single graph goes in a list of one."
        )
    return values


def _lists_by_graph(values: Any, what: str, n_graphs: int, item: str) -> Any:
    if values is None:
        return None
    return [
        in_order(plain(each), f"{what}[{graph}]", item)
        for graph, each in enumerate(_by_graph(values, what, n_graphs))
    ]


def _node_count(value: Any) -> int:
    count = plain(value)
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
        raise DataError(f"n_nodes must hold a count for each graph, not {count!r}.")
    require_at_most(int(count), _MAX_NODES, "nodes in one graph")
    return int(count)


def _node_counts(by_source: dict[str, list[int] | None]) -> list[int]:
    given = {name: counts for name, counts in by_source.items() if counts is not None}
    if not given:
        raise DataError(
            "Edges alone do not show how many nodes a graph has. Give features, symbols, "
            "node_types or n_nodes."
        )
    for graph, counts in enumerate(zip(*given.values(), strict=True)):
        if len(set(counts)) > 1:
            told = " and ".join(f"{n} by {name}" for name, n in zip(given, counts, strict=True))
            raise DataError(f"Graph {graph} has different numbers of nodes: {told}.")
    return next(iter(given.values()))


def _packed(features: list[Any]) -> tuple[PackedBits | None, list[int]]:
    parts: list[PackedBits] = []
    counts = []
    for graph, rows in enumerate(features):
        what = f"features[{graph}]"
        shape = shape_of(rows, what)
        if shape[:1] != (0,):  # an empty list cannot show its width
            if len(shape) != 2 or not shape[1]:
                raise DataError(f"{what} has shape {shape}, but must be (nodes, features).")
            if parts and shape[1] != parts[0].n_bits:
                raise DataError(
                    f"{what} has {shape[1]} features per node, and the graphs before it have "
                    f"{parts[0].n_bits}."
                )
            parts.append(pack_bits(rows, what))
        counts.append(shape[0])
    if not parts:
        return None, counts
    return PackedBits(np.concatenate([part.words for part in parts]), parts[0].n_bits), counts


def _pairs(edges: Any, graph: int, n_nodes: int) -> Array:
    what = f"edges[{graph}]"
    if not hasattr(edges, "shape"):
        edges = in_order(edges, what, "edge")
    pairs = as_array(edges, what)
    if pairs.shape[:1] == (0,):
        return _NO_EDGES
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind == "b":
        raise DataError(
            f"{what} must be (source, destination) pairs of node numbers, but is a {pairs.dtype} "
            f"array of shape {pairs.shape}. Types go in edge_types."
        )
    exists = (pairs >= 0) & (pairs < n_nodes)
    if pairs.dtype.kind == "f":
        exists &= pairs == np.floor(pairs)
    if not exists.all():
        edge, end = np.argwhere(~exists)[0]
        raise DataError(
            f"Edge {edge} of graph {graph} names the node {pairs[edge, end]}, which does not "
            f"exist: the graph has {n_nodes} node(s), numbered from 0."
        )
    return pairs.astype(np.int32)


def _symbols_of(node: Any) -> list[Any]:
    if isinstance(node, str | int):
        return [node]
    node = plain(node)
    if isinstance(node, list | tuple | Set):
        return list(node)
    return [] if node is None else [node]


def _joined(lists: list[list[Any]] | None, what: str) -> Labels | None:
    return None if lists is None else Labels.of(list(chain.from_iterable(lists)), what)
