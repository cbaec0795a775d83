"""Training on one thread and on two, for as many epochs as take one thread over a second.

It fails if the two learn different bits. Run it on an idle computer.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import tmkit

from .. import BENCH_DIR
from ..benchmarks import workloads
from ..data.files import write_whole
from ..protocol import host
from .graphs import random_graphs

RECORD = BENCH_DIR / "records" / "threads.json"
_GRAPH = workloads.WORKLOADS["graph"]
WORKLOADS = workloads.WORKLOADS | {
    "graph_many_clauses": replace(
        _GRAPH, n_train=1000, n_clauses=1000, T=2000, input={"type": "graph", "depth": 2}
    ),
    "large_graphs": replace(
        _GRAPH, examples=lambda _, n: random_graphs(max(2, n), 1000), n_train=200
    ),
}
USUAL = [
    *("class_owned", "batch", "coalesced", "multi_label", "regression", "conv", "segmentation"),
    *("sparse", "fuzzy", "graph", "graph_many_clauses", "large_graphs"),
]


def measure(name: str, size: workloads.Size, seconds: float, repeats: int) -> dict[str, Any]:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", default=USUAL, choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=1.2, help="of training on one thread")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--smoke", action="store_true", help="tiny models, and no record")
    parser.add_argument("--out", type=Path, help=f"by default, records/{RECORD.name}")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    size, seconds = (workloads.TINY, 0) if options.smoke else (workloads.FULL, options.seconds)
    conditions = {"commit": host.commit(), "hardware": host.hardware(), "load": host.load()}
    print("| Workload | Epochs | One thread | Two | Gain | Same bits |\n" + "|---" * 6 + "|")
    results = {}
    for name in options.workloads:
        it = results[name] = measure(name, size, seconds, options.repeats)
        print(
            f"| {name} | {it['epochs']} | {it['one_thread_seconds']:.2f} s "
            f"| {it['two_threads_seconds']:.2f} s | {it['gain']:.2f} "
            f"| {'yes' if it['same_bits'] else 'NO'} |",
            flush=True,
        )
    if options.out or not options.smoke:
        record = conditions | {"repeats": options.repeats, "workloads": results}
        write_whole(options.out or RECORD, (json.dumps(record, indent=1) + "\n").encode())
    return int(not all(it["same_bits"] for it in results.values()))
