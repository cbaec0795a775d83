"""A graph machine's speed on one thread: on MUTAG, and on random graphs of two sizes."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tmkit
from tmkit import GraphBatch

from ..data.files import data_path
from .graph_kernel.data import Array, mutag
from .records import Record
from .runner import run

CONFIG: dict[str, Any] = {
    "input": {"type": "graph", "depth": 3, "message_encoding": "one_hot"},
    "bank": {"n_clauses": 120, "s": 2.0, "n_states": 2000, "max_included_literals": 32},
    "output": {"type": "coalesced", "T": 300},
    "backend": {"type": "cpu", "threads": 1},
}


def load_mutag(path: Path) -> tuple[GraphBatch, Array]:
    """A node's symbols are its element and its number of bonds.

    An inbox is a set, so without that count an atom where rings fuse looks like any in a ring.
    """
    graphs, y = mutag(path)
    edges = np.split(graphs.edges, graphs.edge_starts[1:-1])
    atoms = np.split(graphs.node_attributes["label"], graphs.node_starts[1:-1])
    degrees = [np.bincount(e[:, 0], minlength=len(a)) for e, a in zip(edges, atoms, strict=True)]
    batch = GraphBatch.from_edges(
        edges,
        symbols=[
            [(atom, f"degree {degree}") for atom, degree in zip(*each, strict=True)]
            for each in zip(atoms, degrees, strict=True)
        ],
        edge_types=np.split(graphs.edge_attributes["label"], graphs.edge_starts[1:-1]),
    )
    return batch, y


def random_graphs(n_graphs: int, n_nodes: int) -> tuple[GraphBatch, Array]:
    """Three edges a node. Labels are random, so that learning never runs out of work."""
    random = np.random.default_rng(0)
    batch = GraphBatch.from_edges(
        random.integers(0, n_nodes, (n_graphs, 3 * n_nodes, 2)),
        symbols=random.integers(0, 7, (n_graphs, n_nodes)),
        edge_types=random.integers(0, 4, (n_graphs, 3 * n_nodes)),
    )
    return batch, np.arange(n_graphs) % 2


def seconds(work: Callable[[], object]) -> float:
    """The median of three."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def speed(x: GraphBatch, y: Array, epochs: int, copies: int) -> Record:
    """Graphs a second: learned by a new machine, and then predicted in `copies` of the data."""
    machines = []

    def train() -> None:
        machines.append(tmkit.build(CONFIG))
        machines[-1].fit(x, y, epochs=epochs, progress=False)

    learned = epochs * len(x) / seconds(train)
    many = x[np.tile(np.arange(len(x)), copies)]
    predicted = len(many) / seconds(partial(machines[-1].predict, many))
    return {"epochs": epochs, "learned_a_second": learned, "predicted_a_second": predicted}


def measure(smoke: bool) -> Record:
    runs = {"MUTAG": speed(*load_mutag(data_path("mutag.zip")), *((1, 1) if smoke else (300, 50)))}
    for n_nodes in 1000, 10_000:
        runs[f"Random, {n_nodes:,} nodes"] = speed(
            *random_graphs(2 if smoke else 100, n_nodes), 1, 1
        )
    return {"config": CONFIG, "graphs": runs}


def main() -> None:
    run("graphs", __doc__, measure)
