"""Builds tmkit in a temporary folder, checks and times it on the GPU, and writes a record."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ... import CHECKOUT, BenchmarkError
from .build import build
from .trials import TRIALS

RECORD = CHECKOUT / "asv_bench/.records/gpu.json"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=TRIALS, help="only this one; B7 is convolution")
    parser.add_argument("--out", type=Path, default=RECORD, help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=5, help="at least 2 (default 5)")
    parser.add_argument("--wheels", type=Path, help="take missing dependencies from this folder")
    parser.add_argument("--installed", action="store_true", help="use the installed tmkit")
    parser.add_argument("--quick", action="store_true", help="only the quick conformance cases")
    parser.add_argument("--smoke", action="store_true", help="a tiny size, to try the command")
    options = parser.parse_args()
    if options.epochs < 2:
        parser.error("--epochs must be at least 2: the first epoch compiles the kernels")
    workloads = [options.workload] if options.workload else list(TRIALS)

    with tempfile.TemporaryDirectory() as folder:
        try:
            built = None if options.installed else build(Path(folder), options.wheels)
        except BenchmarkError as error:
            sys.exit(str(error))
        # With -P and in this order, the build hides the checkout's own, uncompiled, tmkit.
        paths = filter(None, (built, os.getenv("PYTHONPATH"), CHECKOUT))
        size = "smoke" if options.smoke else "quick" if options.quick else "full"
        arguments = [str(options.out), str(options.epochs), size, *workloads]
        command = [sys.executable, "-P", "-u", "-m", f"{__package__}.measure", *arguments]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        return subprocess.run(command, env=environment, check=False).returncode
