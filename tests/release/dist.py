"""`make dist`: builds into dist/ an sdist and, from that, a manylinux wheel for this Python.

The wheel needs a glibc as new as the one that the compiler `CC` links with, and its name says
which. It takes that compiler's libgomp along.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.support.paths import ROOT

DIST = ROOT / "dist"
COMPILER = os.getenv("CC", "cc")


def run(tool, *arguments, **variables):
    # auditwheel looks for patchelf on the path.
    variables["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    if subprocess.run([tool, *arguments], cwd=ROOT, env=os.environ | variables).returncode:
        sys.exit(f"{tool} failed.")


def build(folder):
    for stale in ROOT.glob("*.egg-info"):  # the sdist would get every file that it once listed
        shutil.rmtree(stale)
    run("pyproject-build", "--quiet", "--outdir", folder, CC=COMPILER)


def without_search_paths(wheel, folder):
    """Python's and conda's linker flags name folders of this computer, to look for libraries in."""
    run("wheel", "unpack", "--dest", folder, wheel)
    (unpacked,) = folder.iterdir()
    run("patchelf", "--remove-rpath", *unpacked.rglob("*.so"))
    run("wheel", "pack", "--dest-dir", folder, unpacked)
    return folder / wheel.name


def bundle_libraries(wheel):
    question = [*shlex.split(COMPILER), "-print-file-name=libgomp.so.1"]
    libraries = Path(subprocess.check_output(question, text=True).strip()).resolve().parent
    run("auditwheel", "repair", "--wheel-dir", DIST, wheel, LD_LIBRARY_PATH=str(libraries))


def main():
    if sys.platform != "linux":
        sys.exit("This builds a wheel for Linux. On macOS, run cibuildwheel.")
    shutil.rmtree(DIST, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder)
        (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
        bundle_libraries(without_search_paths(wheel, folder / "cleaned"))
        shutil.move(sdist, DIST)
    print(*sorted(path.relative_to(ROOT) for path in DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
