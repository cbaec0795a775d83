"""The work of a training commit on a GPU, counted without one by `study instructions`."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .common import QUICK
from .workloads import VERSION

# The checkout comes last on the path, so that it supplies the study and not the tmkit to measure.
_STUDY = f"""
import json, sys
sys.path.append({str(Path(__file__).resolve().parents[2])!r})
from asv_bench.studies import instructions
print(json.dumps(instructions.measure(smoke=False)["workloads"]))
"""


class GpuCommit:
    params = ("B5", "B7")
    param_names = ("workload",)
    version = VERSION
    timeout = 900

    def setup_cache(self) -> dict[str, Any]:
        """On generated data, whatever is set, and in a process that compiles."""
        if QUICK or not (find_spec("torch") and find_spec("triton")):
            return {}
        unset = "TMKIT_DATA", "TRITON_INTERPRET"
        variables = {name: value for name, value in os.environ.items() if name not in unset}
        return json.loads(subprocess.check_output([sys.executable, "-c", _STUDY], env=variables))

    def setup(self, costs: dict[str, Any], workload: str) -> None:
        if not costs:
            raise NotImplementedError("the GPU kernels need Triton, and a run at full size")

    def track_warp_instructions(self, costs: dict[str, Any], workload: str) -> float:
        return costs[workload]["kernels"]["total"]["instructions"]

    track_warp_instructions.unit = "instructions"
