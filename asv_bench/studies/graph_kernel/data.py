"""MUTAG, and generated graphs whose class follows a known rule."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx  # type: ignore[import-untyped, unused-ignore]
import numpy as np
from numpy.typing import NDArray

import tmkit

Array = NDArray[Any]

ATOMS = "C", "N", "O", "F", "I", "Cl", "Br"
BONDS = "aromatic", "single", "double", "triple"


def mutag(path: Path) -> tuple[tmkit.AttributedGraphs, Array]:
    graphs, y = tmkit.read_tu(path, node_labels=ATOMS, edge_labels=BONDS)
    return graphs, (np.asarray(y) > 0).astype(np.int64)


def random_graph(random: np.random.Generator) -> Any:
    """A tree of 12 to 24 nodes with up to three more edges. It has five labels, and edges two."""
    n_nodes, graph = int(random.integers(12, 25)), nx.Graph()
    labels = random.integers(0, 5, n_nodes).tolist()
    graph.add_nodes_from((node, {"label": "ABCDE"[label]}) for node, label in enumerate(labels))
    later = np.arange(1, n_nodes)
    pairs = [
        *zip(
            later.tolist(),
            (later - random.integers(1, 4, n_nodes - 1)).clip(0).tolist(),
            strict=True,
        )
    ]
    pairs += [
        (u, v) for u, v in random.integers(0, n_nodes, (random.integers(4), 2)).tolist() if u != v
    ]
    for (u, v), is_double in zip(pairs, random.random(len(pairs)) < 0.3, strict=True):
        graph.add_edge(u, v, label="double" if is_double else "single")
    return graph


def count_paths(graph: Any, labels: str, first_edge: str | None = None) -> int:
    """Of nodes with these labels, which must all differ."""
    label = dict(graph.nodes(data="label"))
    ends = [node for node in graph if label[node] == labels[0]]
    for step, wanted in enumerate(labels[1:]):
        ends = [
            v
            for u in ends
            for v, edge in graph[u].items()
            if label[v] == wanted and (step or first_edge in (None, edge["label"]))
        ]
    return len(ends)


RULES: dict[str, Callable[[Any], bool]] = {
    "A path A=B-C, with one double edge": lambda graph: count_paths(graph, "ABC", "double") > 0,
    "A path A-B-C-D": lambda graph: count_paths(graph, "ABCD") > 0,
    "More A than B": lambda graph: count_paths(graph, "A") > count_paths(graph, "B"),
    "At least two edges A-B": lambda graph: count_paths(graph, "AB") >= 2,
}


def generated(rule: Callable[[Any], bool], count: int, seed: int) -> tuple[list[Any], Array]:
    """The classes take turns."""
    random, found = np.random.default_rng(seed), (list[Any](), list[Any]())
    while min(map(len, found)) < count // 2:
        graph = random_graph(random)
        found[rule(graph)].append(graph)
    graphs = [graph for pair in zip(*found, strict=False) for graph in pair]
    return graphs, np.arange(len(graphs)) % 2
