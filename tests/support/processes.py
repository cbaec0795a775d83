"""Runs code in a new process, and names the C compiler."""

import multiprocessing
import os
import runpy
import shlex
import subprocess
import sys
import textwrap
import warnings
from types import SimpleNamespace

from tests.support.paths import ROOT

CC = shlex.split(os.getenv("CC", "cc"))
SLOW_TO_IMPORT = [
    "pandas",
    "pydantic.main",
    "sklearn.datasets",
    "sklearn.metrics",
    "sklearn.model_selection",
    "sklearn.pipeline",
]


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


def run_forked(script):
    """As `python -W error script` in the script's folder, but with some libraries imported already.

    Nothing of tmkit is among them. The result has the `returncode` and `stderr`.
    """
    context, log = multiprocessing.get_context("forkserver"), script.with_suffix(".log")
    context.set_forkserver_preload(SLOW_TO_IMPORT)
    child = context.Process(target=_run_script, args=(script, log))
    child.start()
    child.join()
    return SimpleNamespace(returncode=child.exitcode, stderr=log.read_text(errors="replace"))


def _run_script(script, log):
    for descriptor, path in (1, os.devnull), (2, log):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(script.parent)
    sys.path.insert(0, str(script.parent))
    warnings.simplefilter("error")
    runpy.run_path(str(script), run_name="__main__")
