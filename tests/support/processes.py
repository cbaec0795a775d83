"""Runs code in a new process."""

import os
import subprocess
import sys
import textwrap

from tests.support.paths import ROOT


def run_python(code, *arguments, status=0, **environment):
    """What `code` prints in a new process, which can import this package."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == status, done.stderr
    return done.stdout.strip()


def run_with(code, *sites, **environment):
    """What `code` prints in a new process, for which the packages in `sites` are installed."""
    path = os.pathsep.join(filter(None, [*map(str, sites), os.getenv("PYTHONPATH")]))
    return run_python(code, PYTHONPATH=path, **environment)
