"""Counts the work of a training commit on an H100, by running the compiled kernels on the CPU.

It needs Triton and a C compiler, but no GPU. The figures are estimates: they count PTX, which
NVIDIA's assembler still rewrites, and say nothing certain about time. A machine trains on
cpu for three epochs, and the figures are the mean of eight more commits, whose bits are checked.
The record has each kernel's warp instructions, the 32-byte sectors of memory that it asks for, and
how often its longest program waits for a load. Without TMKIT_DATA, the data is generated.
"""

from collections import defaultdict
from importlib.metadata import version

import numpy as np

import tmkit

from .. import BenchmarkError
from ..protocol.adapters.tmkit import config_of
from ..protocol.workloads import WORKLOADS, Array
from ..ptx.device import PtxDevice
from ..ptx.runner import Cost
from .gpu import data
from .gpu.trials import TRIALS
from .records import Record
from .runner import run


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


def measure(smoke: bool) -> Record:
    learned, epochs, commits = (slice(100), 1, 1) if smoke else (slice(None), 3, 8)
    runs = {}
    for name, trial in TRIALS.items():
        (x, y, *_), source = data.load(WORKLOADS[name], smoke=False)
        machine = tmkit.build(config_of(WORKLOADS[name], trial.batch_size), "cpu")
        machine.fit(x[learned], y[learned], epochs=epochs, progress=False)
        rows = slice(commits * trial.batch_size)
        costs = commit_costs(machine, x[rows], y[rows], PtxDevice(finds_races=False))
        runs[name] = {"batch_size": trial.batch_size, "data": source, "kernels": costs}
    return {"triton": version("triton"), "epochs": epochs, "commits": commits, "workloads": runs}


def main() -> None:
    run("instructions", __doc__, measure)
