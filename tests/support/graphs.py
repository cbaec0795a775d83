"""Random graphs as plain lists, and a slow evaluation of them that shares no code with tmkit."""

import numpy as np

from tmkit import GraphBatch


def random_lists(sizes, n_features=5, n_edge_types=1, n_node_types=1, seed=0):
    """Arguments of `from_edges`, with self-loops, repeated edges and isolated nodes."""
    rng = np.random.default_rng(seed)
    patterns = rng.random((4, n_features)) < 0.5
    return {
        "edges": [rng.integers(0, max(1, n), (n * (i % 3), 2)) for i, n in enumerate(sizes, 1)],
        "features": [patterns[rng.integers(0, 4, n)] for n in sizes],
        "edge_types": [rng.integers(0, n_edge_types, n * (i % 3)) for i, n in enumerate(sizes, 1)],
        "node_types": [rng.integers(0, n_node_types, n) for n in sizes],
    }


def random_batch(*arguments, **keywords):
    return GraphBatch.from_edges(**random_lists(*arguments, **keywords))


def graph_config(n_clauses=6, bank=None, output=None, **layer):
    return {
        "input": {"type": "graph", **layer},
        "bank": {"n_clauses": n_clauses, **(bank or {})},
        "output": {"type": "coalesced", **(output or {})},
    }


def evaluate_slowly(graph, included, codes, depth, size, n_node_types):
    """(the clauses that match at each node, each layer's inboxes), as sets."""
    nodes, half = range(len(graph["features"])), len(included[0]) // 2
    own = half - (depth - 1) * size

    def holds(clause, first, width, bits):
        return not any(included[clause][first + bit + half * (bit in bits)] for bit in range(width))

    matching = [
        {
            j
            for j in range(len(included))
            if j % n_node_types == graph["node_types"][u]
            and holds(j, 0, own, {f for f in range(own) if graph["features"][u][f]})
        }
        for u in nodes
    ]
    layers = []
    for first in range(own, half, size):
        inboxes = [set() for _ in nodes]
        for (u, w), edge_type in zip(graph["edges"], graph["edge_types"], strict=True):
            inboxes[w] |= {(z + edge_type) % size for j in matching[u] for z in codes[j]}
        matching = [{j for j in matching[u] if holds(j, first, size, inboxes[u])} for u in nodes]
        layers.append(inboxes)
    return matching, layers


def as_sets(rows):
    return [set(np.flatnonzero(row).tolist()) for row in rows]
