"""Trains and predicts on a file ten times the size of a memory cap that the system enforces.

It needs Linux, 2.5 GB in the temporary folder and 5 GB of memory. The cap is RLIMIT_DATA, which
does not count a mapped file. So it fails unless every streamed run stays under the cap in resident
memory too, and unless runs that take the rows in one order end in one model.
"""

import hashlib
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tmkit

from .. import BenchmarkError
from ..protocol import host
from .records import Record
from .runner import in_new_process, run

N_FEATURES, CHUNK_ROWS, CAP = 784, 20_000, 250_000_000
CONFIG = {"bank": {"n_clauses": 20, "s": 5.0}, "backend": {"type": "cpu", "threads": 1}}
# How the rows are given, whether they are shuffled, and the cap.
RUNS = {
    "Copied into memory, shuffled": ("in memory", True, None),
    "Memory map, shuffled": ("memory map", True, CAP),
    "Memory map": ("memory map", False, CAP),
    "Chunks": ("chunks", False, CAP),
}


def write_data(folder: Path, n_rows: int) -> None:
    """A byte for each bit. The label is the OR of two of them."""
    random = np.random.default_rng(0)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.uint8, (n_rows, N_FEATURES))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.uint8, (n_rows,))
    for first in range(0, n_rows, CHUNK_ROWS):
        rows = x[first : first + CHUNK_ROWS]
        rows[:] = np.unpackbits(random.integers(0, 256, (len(rows), N_FEATURES // 8), np.uint8), 1)
        y[first : first + CHUNK_ROWS] = rows[:, 0] | rows[:, 1]


def chunks(x: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    """By plain reads of the file, as a user's own reader would."""
    for first in range(0, len(x), CHUNK_ROWS):
        labels, offset = y[first : first + CHUNK_ROWS], x.offset + first * N_FEATURES
        rows = np.fromfile(x.filename, np.uint8, len(labels) * N_FEATURES, offset=offset)
        yield rows.reshape(-1, N_FEATURES), labels


def stream(folder: Path, way: str, shuffle: bool, cap: int | None) -> Record:
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    x, y = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in "xy")
    if way == "in memory":
        x, y = np.array(x), np.array(y)
    machine, began = tmkit.build(CONFIG), time.perf_counter()
    machine.fit(*([chunks(x, y)] if way == "chunks" else [x, y]), shuffle=shuffle, progress=False)
    learned = time.perf_counter()
    parts = chunks(x, y) if way == "chunks" else [(x, y)]
    right = sum(int((machine.predict(rows) == labels).sum()) for rows, labels in parts)
    peak = host.peak_rss_mb()
    assert peak
    return {
        "fit_seconds": learned - began,
        "predict_seconds": time.perf_counter() - learned,
        "peak_bytes": round(1e6 * peak),
        "accuracy": right / len(y),
        "model": hashlib.sha256(machine.state_dict()["ta_state"]).hexdigest()[:12],
    }


def measure(smoke: bool) -> Record:
    n_rows = 2 * CHUNK_ROWS if smoke else -(-10 * CAP // N_FEATURES)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each of its idle threads reserves tens of MB
    runs, models = {}, {}
    with tempfile.TemporaryDirectory() as temporary:
        in_new_process(write_data, folder := Path(temporary), n_rows)
        for name, (way, shuffle, cap) in RUNS.items():
            runs[name] = found = in_new_process(stream, folder, way, shuffle, cap)
            if cap and found["peak_bytes"] >= cap:
                raise BenchmarkError(f"{name}: {found['peak_bytes']:,} bytes is past the cap")
            if models.setdefault(shuffle, found["model"]) != found["model"]:
                raise BenchmarkError(f"{name}: the same rows in the same order gave another model")
    return {"file_bytes": n_rows * N_FEATURES, "cap_bytes": CAP, "config": CONFIG, "sources": runs}


def main() -> None:
    run("streaming", __doc__, measure)
