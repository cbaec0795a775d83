"""Training on one thread and on two, for as many epochs as take one thread over a second.

It fails if the two learn different bits. Run it on an idle computer.
"""

import time
from dataclasses import replace

import numpy as np

import tmkit

from .. import BenchmarkError
from ..benchmarks import workloads
from .graphs import random_graphs
from .records import Record
from .runner import run

_GRAPH = workloads.WORKLOADS["graph"]
WORKLOADS = workloads.WORKLOADS | {
    "graph_many_clauses": replace(
        _GRAPH,
        n_train=1000,
        n_clauses=1000,
        T=2000,
        input={"type": "graph", "depth": 2, "message_size": 256},
    ),
    "large_graphs": replace(
        _GRAPH, examples=lambda _, n: random_graphs(max(2, n), 1000), n_train=200
    ),
}
USUAL = [
    *("class_owned", "batch", "coalesced", "multi_label", "regression", "conv", "segmentation"),
    *("sparse", "fuzzy", "graph", "graph_many_clauses", "large_graphs"),
]


def compare(name: str, size: workloads.Size, seconds: float, repeats: int) -> Record:
    """The best times of `fit` from an empty model. The thread counts take turns."""
    workloads.register_plugins()
    workload = WORKLOADS[name]
    x, y = workload.examples(np.random.default_rng(0), workload.rows(size)["train"])

    def build(threads: int) -> tmkit.Machine:
        return tmkit.build(workload.config(size), {"type": "cpu", "threads": threads})

    first, epochs, began = build(1), 0, time.perf_counter()
    while not epochs or time.perf_counter() - began < seconds:
        first.fit(x, y, progress=False)
        epochs += 1
    expected, same_bits = first.state_dict(), True
    best = {1: np.inf, 2: np.inf}
    for threads in [*best] * repeats:
        machine, began = build(threads), time.perf_counter()
        machine.fit(x, y, epochs=epochs, progress=False)
        best[threads] = min(best[threads], time.perf_counter() - began)
        state = machine.state_dict()
        same_bits &= all(np.array_equal(state[key], expected[key]) for key in expected)
    return {
        "epochs": epochs,
        "one_thread_seconds": round(best[1], 4),
        "two_threads_seconds": round(best[2], 4),
        "gain": round(best[1] / best[2], 3),
        "same_bits": same_bits,
    }


def measure(smoke: bool) -> Record:
    size, seconds, repeats = (workloads.TINY, 0, 1) if smoke else (workloads.FULL, 1.2, 3)
    runs = {name: compare(name, size, seconds, repeats) for name in USUAL}
    if wrong := [name for name, found in runs.items() if not found["same_bits"]]:
        raise BenchmarkError(f"two threads learned other bits than one: {', '.join(wrong)}")
    return {"repeats": repeats, "workloads": runs}


def main() -> None:
    run("threads", __doc__, measure)
