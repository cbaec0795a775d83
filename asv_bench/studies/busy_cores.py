"""Default threads against one thread, on idle cores and with a busy process on every core.

It fails if busy cores make default threads cost over twice the wall or processor time.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import tmkit

from ..benchmarks.workloads import SPARSE_BANK

TARGET = 2.0
SPIN = """
import os, sys
parent = os.getppid()
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [int(sys.argv[1])])
print(flush=True)
while os.getppid() == parent:
    sum(range(10_000))
"""
BANK = {"n_clauses": 400, "s": 4.0}
SHARED = {"bank": {"n_clauses": 4000, "s": 4.0}, "output": {"type": "coalesced", "T": 500}}
GRAPH = {"type": "graph", "depth": 2, "message_size": 256}
# For each model: its config, the shape of an example, and the rows that each method gets.
MODELS: dict[str, tuple[dict[str, Any], tuple[int, ...], dict[str, list[int]]]] = {
    "flat": (
        {"bank": BANK},
        (128,),
        {
            "predict": [100, 600, 2000, 4000, 8000, 20000],
            "clause_outputs": [300, 4000],
            "update": [500],
            "fit": [2000, 20000],
        },
    ),
    "team": (SHARED, (128,), {"update": [32, 256], "fit": [2000, 20000]}),
    "wide team": (SHARED, (784,), {"update": [32], "fit": [500]}),
    "batch team": (SHARED | {"feedback": {"mode": "batch"}}, (128,), {"fit": [300]}),
    "conv": (
        {"input": {"type": "conv", "patch_size": 5}, "bank": BANK},
        (16, 16),
        {"predict": [12, 2000], "fit": [2000]},
    ),
    "segmentation": ({"input": "segmentation", "bank": BANK}, (32, 32), {"predict": [4, 50]}),
    "graph": ({"input": GRAPH}, (12,), {"predict": [100, 2000]}),
    "graph team": ({"input": GRAPH, "bank": BANK}, (12,), {"fit": [300]}),
    "sparse": (
        {"bank": SPARSE_BANK | {"n_clauses": 1000}, "output": {"T": 15}},
        (128,),
        {"predict": [8000], "fit": [2000]},
    ),
    "fuzzy": (
        {"bank": {"type": "fuzzy", "n_clauses": 200}},
        (128,),
        {"predict": [4000, 20000], "fit": [2000]},
    ),
}


@contextmanager
def busy_cores() -> Iterator[None]:
    pinnable = hasattr(os, "sched_getaffinity")
    cores = os.sched_getaffinity(0) if pinnable else range(os.cpu_count() or 1)
    command = [sys.executable, "-S", "-c", SPIN]
    loops = [subprocess.Popen([*command, str(core)], stdout=subprocess.PIPE) for core in cores]
    try:
        for loop in loops:
            assert loop.stdout
            loop.stdout.readline()  # it is on its core
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.communicate()


def make_data(model: str, shape: tuple[int, ...], n_rows: int) -> tuple[Any, Any]:
    x = np.random.default_rng(0).integers(0, 2, (n_rows, *shape), np.uint8)
    if model == "segmentation":
        return x, x ^ np.roll(x, 1, axis=2)
    bits = x.reshape(n_rows, -1)
    y = bits[:, 0] ^ bits[:, 1]
    return (tmkit.GraphBatch.from_symbols(x.tolist()) if model == "graph" else x), y


def list_calls(model: str) -> Iterator[tuple[str, list[Callable[[], object]]]]:
    """Each call's name, and the call on one thread and on the default."""
    config, shape, methods = MODELS[model]
    x, y = make_data(model, shape, max(max(sizes) for sizes in methods.values()))
    machines = [tmkit.build(config, {"type": "cpu", **option}) for option in ({"threads": 1}, {})]
    for machine in machines:
        machine.fit(x, y)
    for method, sizes in methods.items():
        for n_rows in sizes:
            data = (x[:n_rows], y[:n_rows]) if method in ("update", "fit") else (x[:n_rows],)
            calls = [lambda m=m, name=method, d=data: getattr(m, name)(*d) for m in machines]
            yield f"{model}, `{method}`, {n_rows:,} rows", calls


def mean_costs(calls: list[Callable[[], object]], rounds: int, seconds: float) -> Any:
    """Wall and processor seconds by call. Means, since the rare long wait is what matters here.

    The calls take turns and run equally often, so that two machines also learn alike.
    """
    began, repeats = time.process_time(), 0
    while time.process_time() - began < seconds:
        calls[0]()
        repeats += 1
    for _ in range(repeats):
        calls[1]()
    totals = np.zeros((len(calls), 2))
    for _ in range(rounds):
        for total, call in zip(totals, calls, strict=True):
            time.sleep(0.03)  # until the last call's threads are asleep
            wall, processor = time.perf_counter(), time.process_time()
            for _ in range(repeats):
                call()
            total += time.perf_counter() - wall, time.process_time() - processor
    return totals / (rounds * repeats)


def print_table(title: str, options: argparse.Namespace) -> float:
    """Returns the highest ratio of default threads to one."""
    print(
        f"\n| {title} | One thread | Default | Wall ratio | Processor ratio |\n" + "|---" * 5 + "|"
    )
    ratios = []
    for model in options.model or MODELS:
        for name, calls in list_calls(model):
            one, default = mean_costs(calls, options.rounds, options.seconds)
            wall, processor = default / one
            ratios += [wall, processor]
            times = f"{one[0] * 1e3:.2f} ms | {default[0] * 1e3:.2f} ms"
            print(f"| {name} | {times} | {wall:.2f} | {processor:.2f} |", flush=True)
    return float(max(ratios))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, action="append")
    parser.add_argument("--cores", choices=("idle", "busy", "both"), default="both")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.04, help="of calls in a round")
    options = parser.parse_args()
    print(f"Load average at the start: {os.getloadavg()[0]:.2f}")
    if options.cores != "busy":
        print_table("Idle cores", options)
    if options.cores == "idle":
        return 0
    with busy_cores():
        return int(print_table("Busy cores", options) > TARGET)
