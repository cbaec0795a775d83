"""Measures one cell: `python -m asv_bench.protocol.worker FOLDER`, in the library's environment.

It reads `job.json` and `data.npz` there, and writes `result.json` and `predicted.npy`.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from . import host
from .adapters import Adapter, timed
from .cells import Cell
from .libraries import LIBRARIES
from .workloads import Sparse, Split

SINGLE_ROWS = 1000


def measure(cell: Cell, folder: Path) -> dict[str, Any]:
    module = import_module(f".adapters.{LIBRARIES[cell.library].adapter}", __package__)
    adapter: type[Adapter] = module.Model
    data = adapter.prepare(cell, _read(folder / "data.npz", adapter, cell))
    model = adapter(cell, data)
    run = model.run(data)
    result = {
        "version": model.version,
        "train_s": run.train_s,
        "predict_s": run.predict_s,
        "one_row_s": _one_row(model, data) if cell.work.model == "coalesced" else None,
        "peak_host_mb": host.peak_rss_mb(),  # before the copy that the state's size takes
        "gpu": host.gpu(),
        "state_bytes": model.state_bytes(),
    }
    np.save(folder / "predicted.npy", run.predicted)
    return result | model.details()


def _one_row(model: Adapter, data: Split) -> float | None:
    """The median time of a call, each on another row."""
    if (row_call := model.row_call(data.x_test[:SINGLE_ROWS])) is None:
        return None
    predict, rows = row_call
    return median(timed(predict, row)[0] for row in rows)


def _read(path: Path, adapter: type[Adapter], cell: Cell) -> Split:
    """The data in the library's own dtypes, with no second copy to swell its peak memory."""
    y_dtype = np.float64 if cell.work.output == "regression" else adapter.label_dtype
    dtypes = {"x": adapter.x_dtype, "y": y_dtype}
    with np.load(path) as file:
        data = Split(*(file[key].astype(dtypes[key[0]], copy=False) for key in Split._fields))
    if isinstance(cell.work, Sparse):
        from scipy.sparse import csr_matrix  # not every peer's environment has SciPy

        return data._replace(x_train=csr_matrix(data.x_train), x_test=csr_matrix(data.x_test))
    return data


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    cell = Cell(**job["cell"])
    if job["exclusive"]:
        host.pin(cell.threads)
    (folder / "result.json").write_text(json.dumps(measure(cell, folder)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
