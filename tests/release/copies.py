"""Builds a copy of the packages in another way, beside the normal build."""

import os
import shutil
import subprocess
import sys

from tests.support.paths import ROOT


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
