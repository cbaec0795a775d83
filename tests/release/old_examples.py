"""Runs the examples in the docs of past releases on today's code: such programs must keep working.

python -m tests.release.old_examples [COMMIT...]

An example passes if it runs to its end, assertions included. What it prints is no promise.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support import pages
from tests.support.paths import ROOT

RELEASES = {"0.1.0": "178dcd5"}
RUN = """
import pathlib, runpy, sys
list(runpy.run_path(sys.argv[1])["run"](pathlib.Path(sys.argv[2])))
"""


def failures(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit, "README.md", "docs"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    for page in sorted(folder.rglob("*.md")):
        if pages.has_examples(page):
            name, command = page.relative_to(folder), [sys.executable, "-c", RUN, pages.__file__]
            with tempfile.TemporaryDirectory() as empty:
                done = subprocess.run([*command, page], cwd=empty, capture_output=True, text=True)
            print(f"{commit} {name}:", f"FAILED\n{done.stderr}" if done.returncode else "passed")
            yield from [name] * bool(done.returncode)


if __name__ == "__main__":
    failed = []
    for commit in sys.argv[1:] or RELEASES.values():
        with tempfile.TemporaryDirectory() as folder:
            failed += failures(commit, Path(folder))
    sys.exit(f"The examples of {len(failed)} pages failed." if failed else 0)
