"""Runs the cells that have no record yet, each in a fresh process."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import date
from pathlib import Path
from time import perf_counter

import numpy as np

from .. import CHECKOUT, BenchmarkError
from ..data import datasets
from . import host, metrics
from .cells import Cell
from .installs import environment, interpreter
from .records import Record, Records

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def run(
    cells: Sequence[Cell], records: Records, exclusive: bool, jobs: int = 1, redo: bool = False
) -> list[Cell]:
    """Returns the cells that failed. One of them should not cost the time spent on the others."""
    hardware = host.hardware()
    context = {"commit": host.commit(), "exclusive": exclusive} | {
        key: hardware[key] for key in ("cpu", "simd", "cores")
    }
    # A score holds on any computer. A time does not.
    compared = list(context) if exclusive else ["commit"]

    def is_due(cell: Cell) -> bool:
        record = records.get(cell)
        return redo or not record or any(record.get(key) != context[key] for key in compared)

    waiting = list(filter(is_due, dict.fromkeys(map(records.changes.applied, cells))))
    print(f"{len(waiting)} of {len(cells)} cells to run", file=sys.stderr)

    # Missing data or a failed install should show now, not minutes into the run.
    for library in sorted({cell.library for cell in waiting}):
        interpreter(library)
    for dataset in sorted({cell.work.dataset for cell in waiting}):
        datasets.bits(dataset)

    def failed(cell: Cell) -> bool:
        start = perf_counter()
        try:
            if cell.threads > hardware["cores"]:
                raise BenchmarkError(f"it needs {cell.threads} cores")
            record = _measure(cell, exclusive)
        except BenchmarkError as error:
            print(f"{cell.name} failed: {error}", file=sys.stderr)
            return True
        records.put(cell, record | context)
        score = f"{cell.work.metric} {record['scores'][cell.work.metric]:.4f}"
        print(f"{cell.name}: {perf_counter() - start:.1f} s, {score}", file=sys.stderr)
        return False

    with ThreadPoolExecutor(jobs) as pool:  # each thread only waits for its process
        return [cell for cell, bad in zip(waiting, pool.map(failed, waiting), strict=True) if bad]


def _measure(cell: Cell, exclusive: bool) -> Record:
    data = datasets.load(cell.work.dataset, cell.seed, cell.train_rows, cell.test_rows)
    env = environment(cell.library) | dict.fromkeys(_THREAD_VARIABLES, str(cell.threads))
    with tempfile.TemporaryDirectory() as folder:
        job = {"cell": asdict(cell), "exclusive": exclusive}
        Path(folder, "job.json").write_text(json.dumps(job))
        np.savez(Path(folder, "data.npz"), **data._asdict())
        command = [str(interpreter(cell.library)), "-m", f"{__package__}.worker", folder]
        worker = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)
        if worker.returncode:
            raise BenchmarkError(f"exit status {worker.returncode}\n{worker.stderr[-2000:]}")
        result: Record = json.loads(Path(folder, "result.json").read_text())
        predicted = np.load(Path(folder, "predicted.npy"))
    return {
        "scores": metrics.final_scores(cell.work.metric, data.y_test, predicted),
        "rows": [len(data.y_train), len(data.y_test)],
        **result,
        "date": date.today().isoformat(),
        "load": host.load(),
    }
