"""`make release-check`: the stages of the longer check before a release.

    make release-check ARGS=--list
    make release-check ARGS="-s oldest -- tests/core"    # what follows -- goes to the stage

It needs python3.11 to python3.14 on the path, and a stage fails if it lacks anything. The
environments stay in .nox, and take about 25 GB. ccache, if installed, saves most of the compiling.
"""

import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))
from tests.support import requirements

PYTHONS = [
    classifier.rpartition(" ")[2]
    for classifier in requirements.PROJECT["classifiers"]
    if classifier.startswith("Programming Language :: Python :: 3.")
]
OLDEST_PYTHON, *PYTHONS_BETWEEN, NEWEST_PYTHON = PYTHONS

# The tests compare with it. It needs PyTorch.
PEER = [each for each in requirements.EXTRAS["dev"] if each.startswith("torchtsetlin")]
GPU_TESTS = ["tests/backends/triton", "tests/benchmarks/test_gpu_study.py"]

nox.options.default_venv_backend = "uv"  # its environments share their files
nox.options.reuse_venv = "yes"
nox.options.download_python = "never"
nox.options.error_on_missing_interpreters = True

# An outer make's jobs are not ours to share, and a developer's settings must not change the check.
for variable in ("MAKEFLAGS", "MAKELEVEL", "OMP_NUM_THREADS", "PYTHONPATH"):
    os.environ.pop(variable, None)
BUILDING = {"CC": f"ccache {os.getenv('CC', 'cc')}"} if shutil.which("ccache") else {}


def make(session, *arguments):
    session.run_install("make", "--silent", *arguments, env=BUILDING, external=True)


def install(session, libraries):
    """Installs them and tmkit, which is built again only if its C code has changed."""
    session.install("--quiet", "--upgrade", "--only-binary", ":all:", *libraries)
    folder = session.virtualenv.location
    make(session, f"VENV={folder}", f"{folder}/tmkit")


def install_oldest(session, extra, *others):
    libraries = requirements.TO_BUILD + requirements.to_run("test", extra)
    # Old Matplotlib calls names that pyparsing 3.3 deprecates, and a warning fails a test.
    install(session, [*requirements.oldest(libraries), "pyparsing<3.3", *others])


def run_tests(session, *options, tests=()):
    workers = "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal"
    skipped = "--ignore", "tests/docs/test_site.py"  # `make test` builds the site
    tests = session.posargs or tests
    session.run("python", "-m", "pytest", "--quiet", *workers, *skipped, *options, *tests)


@nox.session(python=False)
def packages(session):
    """The sdist, the wheel and a git URL of HEAD, each installed as a user would."""
    make(session, "dist")
    tests = ["--noconftest", "--verbose", "tests/release/packages.py", *session.posargs]
    session.run(sys.executable, "-m", "pytest", *tests, env=BUILDING)


@nox.session(python=OLDEST_PYTHON)
def oldest(session):
    """The tests on the oldest Python, with the oldest version of each library."""
    install_oldest(session, "torch", *PEER)
    # That PyTorch brings a Triton that is too old. Without one, its tests are skipped.
    session.run_install("uv", "pip", "uninstall", "--quiet", "triton", external=True)
    run_tests(session)


@nox.session(python=OLDEST_PYTHON)
def oldest_gpu(session):
    """The Triton tests on the oldest libraries of the gpu extra, whose PyTorch is newer."""
    install_oldest(session, "gpu")
    run_tests(session, tests=GPU_TESTS)


@nox.session(python=PYTHONS_BETWEEN)
def without_torch(session):
    """The tests on another Python, without PyTorch and Triton."""
    install(session, requirements.to_run("test"))
    run_tests(session, "-p", "tests.release.without_torch")


@nox.session(python=NEWEST_PYTHON)
def newest(session):
    """The tests on the newest Python, with the newest version of each library."""
    install(session, requirements.to_run("test", "gpu") + PEER)
    run_tests(session)


def run_script(session, name, *libraries):
    """These stages share an environment like that of `make test`."""
    folder = ".nox/dev"
    goals = f"{folder}/libraries-dev", f"{folder}/tmkit"
    make(session, f"PYTHON=python{OLDEST_PYTHON}", f"VENV={folder}", *goals)
    python = f"{folder}/bin/python"
    if libraries:
        session.run_install(python, "-m", "pip", "install", "--quiet", *libraries)
    session.run(python, "-m", f"tests.release.{name}", *session.posargs)


@nox.session(python=False)
def old_examples(session):
    """The examples in the manuals of past releases."""
    run_script(session, "old_examples")


@nox.session(python=False)
def sanitize(session):
    """The C code under AddressSanitizer and UndefinedBehaviorSanitizer."""
    run_script(session, "sanitize")


@nox.session(python=False)
def fuzz(session):
    """Fuzzing of the model loader and the table reader."""
    run_script(session, "fuzz", "atheris")


@nox.session(python=False)
def arm(session):
    """The kernels on 64-bit Arm, under emulation, give the same bits."""
    run_script(session, "arm")
