"""Finds the graphs in what a user passes, and reads the attributes of their nodes and edges."""

from collections.abc import Mapping, Sequence, Set
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tmkit.base.errors import DataError, located
from tmkit.base.types import Array
from tmkit.base.wording import as_text
from tmkit.data.arrays import as_array
from tmkit.graphs.arrays import GraphArrays, owners_of
from tmkit.graphs.attributed import AttributedGraphs
from tmkit.graphs.batch import GraphBatch, arrays_of
from tmkit.graphs.edge_lists import join_edge_lists, plain
from tmkit.graphs.labels import Labels
from tmkit.graphs.libraries import networkx_edges, pyg_edges, refuse_other_than_pyg

Names = Sequence[str] | None  # of the attributes to read. None means the usual ones

# The others of a `Data` include its target, and masks.
_OF_PYG = {"nodes": ("x", "z", "node_type"), "edges": ("edge_attr", "edge_type", "edge_weight")}
_PYG_LABELS = frozenset({"z", "node_type", "edge_type"})
_SCALARS = {str, int, float, bool, type(None)}


def _is_pyg_data_set(x: Any) -> bool:
    """Asked of the class, because a data set answers for the attributes of its graphs."""
    return hasattr(type(x), "num_node_features") and not hasattr(type(x), "num_nodes")


def _is_graph(x: Any) -> bool:
    if hasattr(type(x), "shape") or _is_pyg_data_set(x):
        return False
    is_pyg = hasattr(x, "edge_index") and hasattr(x, "num_nodes")
    return is_pyg or hasattr(type(x), "is_multigraph") or hasattr(type(x), "to_homogeneous")


def raw_graphs(x: Any) -> list[Any] | AttributedGraphs | None:
    """With an entry for each graph. None if `x` is other data, or a `GraphBatch`."""
    if isinstance(x, AttributedGraphs):
        return x
    if _is_graph(x):
        return list(x.to_data_list()) if hasattr(type(x), "to_data_list") else [x]
    is_column = getattr(x, "ndim", 0) == 1 and getattr(x, "dtype", None) == np.dtype(object)
    if _is_pyg_data_set(x) or is_column or isinstance(x, list | tuple):
        return list(x) if _is_graph(next(iter(x), None)) else None
    return None


def read_attributes(x: Any, of_nodes: Names = None, of_edges: Names = None) -> AttributedGraphs:
    """It may have more attributes than those named, and lacks those that `x` lacks."""
    if isinstance(x, GraphBatch):
        return _of_batch(arrays_of(x))
    graphs = [] if isinstance(x, list | tuple) and not x else raw_graphs(x)
    if graphs is None:
        raise DataError(
            f"X must be a list of NetworkX or PyTorch Geometric graphs, or come from "
            f"tmkit.read_tu, but this {type(x).__name__} holds no graphs."
        )
    if isinstance(graphs, AttributedGraphs):
        return graphs
    if not graphs or hasattr(graphs[0], "is_multigraph"):
        return _of_networkx(graphs, of_nodes, of_edges)
    return _of_pyg(graphs, of_nodes, of_edges)


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _places(structure: GraphArrays) -> Array:
    starts = structure.node_starts
    return np.asarray(np.arange(starts[-1]) - starts[owners_of(starts)])


def _of_networkx(graphs: list[Any], of_nodes: Names, of_edges: Names) -> AttributedGraphs:
    read = [networkx_edges(graph, number) for number, graph in enumerate(graphs)]
    nodes = [data for graph in graphs for _, data in graph.nodes(data=True)]
    edges = [data for _, own in read for _, data in own]
    return AttributedGraphs(
        join_edge_lists([pairs for pairs, _ in read], list(map(len, graphs))),
        _by_attribute(nodes, of_nodes),
        _by_attribute(edges, of_edges),
        _objects(list(chain.from_iterable(graphs))),
    )


def _by_attribute(rows: list[Mapping[Any, Any]], wanted: Names) -> dict[str, Array]:
    keys = sorted(set(chain.from_iterable(rows)), key=str)
    return {
        str(key): _column(str(key), [row.get(key) for row in rows])
        for key in keys
        if wanted is None or str(key) in wanted
    }


def _column(name: str, cells: list[Any]) -> Array:
    if set(map(type, cells)) <= _SCALARS:
        return _objects(cells)
    cells = [cell if isinstance(cell, np.generic) else plain(cell) for cell in cells]
    lists = [cell for cell in cells if isinstance(cell, list | tuple | Set)]
    if not lists:
        return _objects(cells)
    if not any(lists) or any(isinstance(c, Set) or (c and isinstance(c[0], str)) for c in lists):
        return _objects([_as_set(c) if isinstance(c, list | tuple | Set) else c for c in cells])
    gap = np.full(len(lists[0]), np.nan)
    try:
        vectors = np.array([gap if _is_gap(cell) else cell for cell in cells], np.float64)
    except (TypeError, ValueError):
        raise DataError(
            f"The attribute {name!r} holds lists that are not all numbers of one length. Pass "
            "symbols as sets, or leave it out of the GraphEncoder's attributes."
        ) from None
    return _flat(vectors)


def _is_gap(cell: Any) -> bool:
    """A graph made from a table has NaN where the table had no value."""
    return cell is None or (isinstance(cell, float | np.floating) and bool(np.isnan(cell)))


def _as_set(members: Any) -> frozenset[str]:
    return frozenset(map(as_text, members))


def _flat(rows: Array) -> Array:
    width = int(np.prod(rows.shape[1:]))
    return rows.reshape(len(rows)) if width == 1 else rows.reshape(len(rows), width)


def _of_pyg(graphs: list[Any], of_nodes: Names, of_edges: Names) -> AttributedGraphs:
    pairs = []
    for number, data in enumerate(graphs):
        with located(f"graph {number}"):
            refuse_other_than_pyg(data)
            if getattr(data, "ptr", None) is not None:
                raise DataError("It is a Batch. Pass that alone, or a list of single graphs.")
            pairs.append(pyg_edges(data))
    structure = join_edge_lists(pairs, [data.num_nodes or 0 for data in graphs])
    tables = []
    for item, wanted, starts in (
        ("nodes", of_nodes, structure.node_starts),
        ("edges", of_edges, structure.edge_starts),
    ):
        names = _OF_PYG[item] if wanted is None else wanted
        found = {name: _stacked(graphs, name, np.diff(starts).tolist(), item) for name in names}
        tables.append({name: rows for name, rows in found.items() if rows is not None})
    return AttributedGraphs(structure, tables[0], tables[1], _places(structure), _PYG_LABELS)


def _stacked(graphs: list[Any], name: str, counts: list[int], item: str) -> Array | None:
    given = {n: getattr(data, name, None) for n, data in enumerate(graphs) if counts[n]}
    if all(value is None for value in given.values()):
        return None
    parts: list[Array] = []
    for number, value in given.items():
        if value is None:
            raise DataError(f"Graph {number} has no attribute {name!r}, and others have.")
        with located(f"graph {number}"):
            is_words = isinstance(value, list) and value and isinstance(value[0], str)
            rows = _objects(value) if is_words else as_array(value, name)
            if rows.shape[:1] != (counts[number],):
                raise DataError(
                    f"{name} has shape {rows.shape}, but there are {counts[number]} {item}."
                )
            parts.append(_flat(rows))
            if parts[-1].shape[1:] != parts[0].shape[1:]:
                raise DataError(f"{name} has shape {rows.shape}, unlike in the graphs before it.")
    return np.concatenate(parts)


def _of_batch(graphs: GraphArrays) -> AttributedGraphs:
    def named(labels: Labels) -> Array:
        return np.asarray(_objects(labels.names)[labels.ids])

    nodes = {"type": named(graphs.node_types)} if graphs.node_types else {}
    if graphs.features is not None:
        nodes["x"] = _flat(graphs.features.unpack())
    if graphs.symbols is not None and graphs.symbol_starts is not None:
        symbols = named(graphs.symbols)
        held = (symbols[first:end] for first, end in pairwise(graphs.symbol_starts.tolist()))
        nodes["symbol"] = _objects([own[0] if len(own) == 1 else _as_set(own) for own in held])
    structure = GraphArrays(graphs.node_starts, graphs.edge_starts, graphs.edges)
    edges = {"type": named(graphs.edge_types)} if graphs.edge_types else {}
    labels = frozenset({"type", "symbol"})
    return AttributedGraphs(structure, nodes, edges, _places(structure), labels)
