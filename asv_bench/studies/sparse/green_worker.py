"""Runs in green-tsetlin's environment: the protocol's worker, on a workload that the job gives."""

import json
import sys
from pathlib import Path

from ...protocol import worker
from ...protocol.cells import Cell
from ...protocol.libraries import GREEN
from ...protocol.workloads import WORKLOADS, Sparse

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    job = json.loads((folder / "job.json").read_text())
    WORKLOADS["job"] = Sparse(**job["work"])
    worker.measure(Cell("job", GREEN, job["epochs"]), folder)
