"""What all benchmarks share: the data and trained models, the backends, and how they are timed."""

import os
import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import tmkit

from .data import Examples
from .workloads import FULL, SMALL, TINY, VERSION, WORKLOADS, Size, register_plugins

QUICK = bool(os.getenv("TMKIT_BENCH_QUICK"))
SIZES = {"cpu": FULL, "reference": SMALL, "triton": FULL}
if QUICK:
    SIZES = dict.fromkeys(SIZES, TINY)

# asv forks each benchmark from one process that has imported this suite. Loading the plugins there
# saves most of a quick run, but the cpu backend keeps to one thread in a fork.
if QUICK:
    register_plugins()
    tmkit.build({}, "cpu")
elif "tmkit_cpu" in sys.modules:
    raise RuntimeError("The cpu backend is loaded already, so threads would not be measured.")


class Benchmark:
    """asv runs `setup` before every sample. Each sample is one call, so all start alike."""

    version = VERSION + "-quick" * QUICK
    number = 1
    repeat = 5  # in each of two rounds; with fewer samples, asv cannot call a change significant
    warmup_time = 0.001  # one call, which also compiles Triton's kernels
    timeout = 300

    def setup_cache(self) -> None:
        """Runs once for a commit, and leaves its files in the folder where the benchmarks run."""
        register_plugins()
        for name, workload in WORKLOADS.items():
            n_train, n_test = workload.rows(SIZES["cpu"]).values()
            x, y = workload.examples(np.random.default_rng(0), n_train + n_test)
            for size in set(SIZES.values()):
                rows = workload.rows(size)
                for part, start in ("train", 0), ("test", n_train):
                    chosen = slice(start, start + rows[part])
                    _file(name, size, part).write_bytes(pickle.dumps((x[chosen], y[chosen])))
                # Every backend would learn this same model, and from these many rows only cpu can.
                machine = tmkit.build(workload.config(size), "cpu")
                machine.fit(x[:n_train], y[:n_train], epochs=2, progress=False)
                machine.save(_file(name, size, "tmk"))


@cache
def examples(workload: str, part: str, backend: str = "cpu") -> Examples:
    with _file(workload, SIZES[backend], part).open("rb") as file:
        return pickle.load(file)


def new_machine(workload: str, backend: str = "cpu") -> tmkit.Machine:
    return tmkit.build(WORKLOADS[workload].config(SIZES[backend]), _slot(backend))


def trained_machine(workload: str, backend: str = "cpu", threads: int = 1) -> tmkit.Machine:
    """Two epochs in. Clauses that have learned cost quite differently from empty ones."""
    return tmkit.load(_file(workload, SIZES[backend], "tmk"), _slot(backend, threads))


def _slot(backend: str, threads: int = 1) -> dict[str, Any]:
    register_plugins()
    if backend == "triton" and not _has_gpu():
        raise NotImplementedError("triton needs a GPU")  # asv skips the benchmark
    return {"type": backend, "threads": threads}


@cache
def _has_gpu() -> bool:
    """`auto` takes triton for batch feedback on a GPU, and never under the interpreter."""
    machine = tmkit.build({"feedback": {"mode": "batch"}}, "auto")
    return machine.config["backend"]["type"] == "triton"


def _file(workload: str, size: Size, suffix: str) -> Path:
    return Path("-".join(map(str, (workload, *size))) + f".{suffix}")
