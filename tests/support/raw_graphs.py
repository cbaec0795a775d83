"""Small molecules as NetworkX graphs, as the like of PyTorch Geometric's, and as TU files."""

from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np

ATOMS = "CNO"


def molecule(atoms, bonds=None, names=None):
    """A chain, whose bonds are single unless they are written "="."""
    graph, names = nx.Graph(), names or range(len(atoms))
    graph.add_nodes_from((name, {"atom": atom}) for name, atom in zip(names, atoms, strict=True))
    for u, v, bond in zip(names, names[1:], bonds or "-" * len(atoms), strict=False):
        graph.add_edge(u, v, bond={"-": "single", "=": "double", "#": "triple"}[bond])
    return graph


def has_group(graph):
    """An N with a double bond to an O."""
    atom = dict(graph.nodes(data="atom"))
    return any(
        {atom[u], atom[v], bond} == {"N", "O", "double"} for u, v, bond in graph.edges(data="bond")
    )


def molecules(count, seed=0):
    random = np.random.default_rng(seed)
    atoms, bonds = random.choice(list(ATOMS), (count, 7)), random.choice(list("-="), (count, 6))
    graphs = [molecule(*map("".join, each)) for each in zip(atoms, bonds, strict=True)]
    return graphs, np.array(list(map(has_group, graphs)), int)


def as_data(graph):
    """With one-hot rows, and a target that must not be read."""
    edges = list(graph.to_directed().edges(data="bond"))
    return SimpleNamespace(
        x=np.eye(3, dtype="f4")[[ATOMS.index(atom) for _, atom in graph.nodes(data="atom")]],
        edge_index=np.array([edge[:2] for edge in edges]).T,
        edge_attr=np.eye(2, dtype="f4")[[int(edge[2] == "double") for edge in edges]],
        y=np.full(len(graph), has_group(graph)),
        num_nodes=len(graph),
    )


def write_tu(folder, parts):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for part, text in parts.items():
        if text is not None:
            Path(folder, f"DS_{part}.txt").write_bytes(
                text.encode() if isinstance(text, str) else text
            )
    return folder


def tu_parts(graphs, y):
    whole = nx.disjoint_union_all(graphs)
    edges = list(whole.to_directed().edges(data="bond"))
    lines = {
        "A": [f"{u + 1}, {v + 1}" for u, v, _ in edges],
        "edge_labels": [int(bond == "double") for _, _, bond in edges],
        "graph_indicator": [number for number, graph in enumerate(graphs, 1) for _ in graph],
        "node_labels": [ATOMS.index(atom) for _, atom in whole.nodes(data="atom")],
        "graph_labels": y,
    }
    return {part: "".join(f"{line}\n" for line in own) for part, own in lines.items()}
