"""Counts the work of a training commit on an H100, by running the compiled kernels on the CPU.

It needs Triton and a C compiler, but no GPU. The figures are estimates: they count PTX, which
NVIDIA's assembler still rewrites, and say nothing certain about time.
"""

import argparse
import json
from collections import defaultdict

import numpy as np

import tmkit

from .. import BenchmarkError
from ..protocol.adapters.tmkit import config_of
from ..protocol.workloads import WORKLOADS, Array, Split
from ..ptx.device import PtxDevice
from ..ptx.runner import Cost
from .gpu import data
from .gpu.trials import TRIALS


def commit_costs(
    trained: tmkit.Machine, x: Array, y: Array, device: PtxDevice
) -> dict[str, dict[str, float]]:
    """By kernel, the mean of a commit on these rows. `trained` is on `cpu`, and learns them too."""
    with device.in_use():
        twin = tmkit.build(trained.config, "triton")
        twin.load_state_dict(trained.state_dict())
        device.costs.clear()
        for machine in (twin, trained):
            machine.fit(x, y, progress=False)
        found, expected = twin.state_dict(), trained.state_dict()
    if wrong := [name for name in expected if not np.array_equal(found[name], expected[name])]:
        raise BenchmarkError(f"The kernels and cpu learned different {' and '.join(wrong)}.")
    n_commits = -(-len(y) // trained.config["feedback"]["batch_size"])
    sums: dict[str, Array] = defaultdict(lambda: np.zeros(len(Cost._fields)))
    for name, cost in device.costs:
        sums[name] += cost
    sums["total"] = sum(sums.values())
    return {name: Cost(*each / n_commits)._asdict() for name, each in sums.items()}


def measure(
    workload: str, split: Split, epochs: int, commits: int, device: PtxDevice
) -> dict[str, dict[str, float]]:
    batch_size = TRIALS[workload].batch_size
    machine = tmkit.build(config_of(WORKLOADS[workload], batch_size), "cpu")
    machine.fit(split.x_train, split.y_train, epochs=epochs, progress=False)
    rows = slice(commits * batch_size)
    return commit_costs(machine, split.x_train[rows], split.y_train[rows], device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=TRIALS, help="B7 is convolution (default: both)")
    parser.add_argument("--epochs", type=int, default=3, help="on cpu beforehand (default 3)")
    parser.add_argument("--commits", type=int, default=8, help="that are counted (default 8)")
    parser.add_argument("--json", action="store_true", help="print the figures as one line")
    options = parser.parse_args()
    if options.epochs < 1 or options.commits < 1:
        parser.error("--epochs and --commits must be at least 1")

    costs = {}
    for name in [options.workload] if options.workload else TRIALS:
        split, source = data.load(WORKLOADS[name], smoke=False)
        device = PtxDevice(finds_races=False)
        costs[name] = measure(name, split, options.epochs, options.commits, device)
        if not options.json:
            print(
                f"\n{name}, a commit of {TRIALS[name].batch_size} examples. The data is {source}\n"
            )
            print("| Kernel | Warp instructions | Sectors of 32 bytes | Waits for memory |")
            print("|---|---|---|---|")
            for kernel, cost in costs[name].items():
                print(f"| {kernel} |", *(f"{value:,.0f} |" for value in cost.values()))
    if options.json:
        print(json.dumps(costs))
