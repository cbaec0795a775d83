"""Graph machines: accuracy on MUTAG, graphs a second, and how time grows with size.

python -m asv_bench study graphs [accuracy] [speed] [scaling]
"""

import argparse
import itertools
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold  # type: ignore[import-untyped, unused-ignore]

import tmkit
from tmkit import GraphBatch

from ..data.files import data_path
from .graph_kernel.data import mutag

Array = NDArray[Any]
Setting = tuple[int, int, int]  # depth, literal budget, T

# Narrowed down by cross-validation within the first fold's training graphs.
GRID: list[Setting] = list(itertools.product((3,), (32,), (300, 1500)))
EPOCHS = 300
SEED = 0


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


def build(setting: Setting, backend: dict[str, Any]) -> tmkit.Machine:
    depth, budget, margin = setting
    config = {
        "input": {"type": "graph", "depth": depth, "message_encoding": "one_hot"},
        "bank": {"n_clauses": 120, "s": 2.0, "n_states": 2000, "max_included_literals": budget},
        "output": {"type": "coalesced", "T": margin},
        "seed": SEED,
    }
    return tmkit.build(config, backend)


def folds(y: Array, count: int, seed: int = SEED) -> list[tuple[Array, Array]]:
    return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y))


def n_right(
    setting: Setting, x: GraphBatch, y: Array, split: tuple[Array, Array], backend: dict[str, Any]
) -> int:
    """Of the held-out graphs, after the last epoch."""
    (train, test), machine = split, build(setting, backend)
    machine.fit(x[train], y[train], epochs=EPOCHS, progress=False)
    return int((machine.predict(x[test]) == y[test]).sum())


def choose(x: GraphBatch, y: Array, backend: dict[str, Any]) -> Setting:
    inner = folds(y, 3)
    return max(GRID, key=lambda each: sum(n_right(each, x, y, split, backend) for split in inner))


def accuracy(x: GraphBatch, y: Array, backend: dict[str, Any], split: int) -> None:
    scores, chosen = [], []
    for train, test in folds(y, 10, split):
        chosen.append(choose(x[train], y[train], backend))
        scores.append(n_right(chosen[-1], x, y, (train, test), backend) / len(test))
        print(
            f"fold {len(scores)}: (depth, budget, T) = {chosen[-1]}, {scores[-1]:.1%}", flush=True
        )
    print(
        f"MUTAG, nested 10-fold, epoch {EPOCHS}: {np.mean(scores):.1%} (standard deviation over "
        f"folds {np.std(scores):.1%}; largest class {np.bincount(y).max() / len(y):.1%}). "
        f"Chosen most: {Counter(chosen).most_common(1)[0][0]}"
    )


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def speed(x: GraphBatch, y: Array, backend: dict[str, Any]) -> None:
    many = x[np.tile(np.arange(len(x)), 50)]
    for depth in (1, 2, 3):

        def train(depth: int = depth) -> tmkit.Machine:
            machine = build((depth, 32, 300), backend)
            machine.fit(x, y, epochs=EPOCHS, progress=False)
            return machine

        predict = partial(train().predict, many)
        print(
            f"MUTAG, depth {depth}: trains {EPOCHS * len(x) / seconds(train):,.0f} graphs/s, "
            f"predicts {len(many) / seconds(predict):,.0f} graphs/s"
        )


def random_graphs(n_graphs: int, n_nodes: int) -> tuple[GraphBatch, Array]:
    """Three edges a node. Labels are random, so that learning never runs out of work."""
    random = np.random.default_rng(SEED)
    batch = GraphBatch.from_edges(
        random.integers(0, n_nodes, (n_graphs, 3 * n_nodes, 2)),
        symbols=random.integers(0, 7, (n_graphs, n_nodes)),
        edge_types=random.integers(0, 4, (n_graphs, 3 * n_nodes)),
    )
    return batch, np.arange(n_graphs) % 2


def scaling(backend: dict[str, Any]) -> None:
    for n_graphs, n_nodes in (100, 1000), (100, 10_000), (1000, 1000):
        x, y = random_graphs(n_graphs, n_nodes)
        machine, size = build((3, 32, 300), backend), x.n_nodes + x.n_edges
        train = seconds(partial(machine.fit, x, y, progress=False), 3)
        predict = seconds(partial(machine.predict, x), 3)
        print(
            f"{n_graphs:,} graphs of {n_nodes:,} nodes, {size:,} nodes + edges: "
            f"epoch {train:.3f} s ({train / size * 1e9:.0f} ns each), "
            f"prediction {predict:.3f} s ({predict / size * 1e9:.0f} ns each)"
        )


def main() -> None:
    known = ["accuracy", "speed", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; all by default")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--split", type=int, default=SEED, help="the seed of the ten folds")
    arguments = parser.parse_args()
    parts = arguments.parts or known
    if unknown := set(parts) - set(known):
        parser.error(f"unknown part {min(unknown)!r}; choose from {', '.join(known)}")
    backend = {"type": arguments.backend, "threads": arguments.threads}
    for part in parts:
        if part == "scaling":
            scaling(backend)
        elif part == "accuracy":
            accuracy(*load_mutag(data_path("mutag.zip")), backend, arguments.split)
        else:
            speed(*load_mutag(data_path("mutag.zip")), backend)
