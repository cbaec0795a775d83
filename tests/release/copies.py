"""Builds a copy of the packages in another way, beside the normal build."""

import os
import shutil
import subprocess
import sys

from tests.support.paths import ROOT

CPU = "tests/backends/cpu"
# Those that reach every path of the kernels.
KERNEL_TESTS = [
    f"{CPU}/test_clause_outputs.py",
    f"{CPU}/test_equals_reference.py",
    f"{CPU}/test_gather.py",
    f"{CPU}/test_graphs.py",
    f"{CPU}/test_kinds.py",
    f"{CPU}/test_kinds_anywhere.py",
    f"{CPU}/test_kinds_fast_paths.py",
    f"{CPU}/test_plugin_rules.py",
    f"{CPU}/test_prediction.py",
    f"{CPU}/test_rows_fast_paths.py",
    f"{CPU}/test_windows.py",
]


def build_copy(copy, **variables):
    """Fills the folder `copy`, in which pytest can then run. `variables` are for setup.py."""
    copy.mkdir(parents=True, exist_ok=True)
    for module in copy.rglob("*.py"):  # which may have gone from the source since the last build
        module.unlink()
    steps = ["egg_info", "--egg-base", copy, "build", "--build-base", copy.parent]
    command = [sys.executable, "setup.py", "--quiet", *steps, "--build-lib", copy]
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)
    # pytest puts the folder that holds the tests first on the path.
    shutil.rmtree(copy / "tests", ignore_errors=True)
    shutil.copytree(ROOT / "tests", copy / "tests")
    shutil.copy(ROOT / "pyproject.toml", copy)
