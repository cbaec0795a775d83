"""Installs the peers, and gives each the environment that it runs in."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from .. import BENCH_DIR, BenchmarkError
from .libraries import JULIA, LIBRARIES

FOLDER = BENCH_DIR / ".peers"
JULIA_REPOSITORY = "https://github.com/BooBSD/Tsetlin.jl"


def interpreter(name: str) -> Path:
    """The Python that runs this library. A peer is installed first, unless its pins already are."""
    if name == JULIA:
        julia()
        julia_source()
    if name in ("tmkit", JULIA):
        return Path(sys.executable)
    folder, pins = FOLDER / name, LIBRARIES[name].pins
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    stamp = folder / "installed.txt"
    if python.exists() and stamp.exists() and stamp.read_text() == "\n".join(pins):
        return python
    print(f"installing {name} in {folder}", file=sys.stderr)
    venv.create(folder, clear=True, with_pip=True)
    _install(name, [str(python), "-m", "pip", "install", "--quiet", "--use-pep517", *pins])
    stamp.write_text("\n".join(pins))  # last, so that an interrupted install is redone
    return python


def julia() -> str:
    if path := shutil.which("julia"):
        return path
    raise BenchmarkError(f"{JULIA} needs `julia`, 1.11 or newer, on PATH. conda-forge has it.")


def julia_source() -> Path:
    """Tsetlin.jl's one file: in the checkout that TSETLIN_JL names, or at the pinned commit."""
    (commit,) = LIBRARIES[JULIA].pins
    named = os.environ.get("TSETLIN_JL")
    checkout = Path(named) if named else FOLDER / f"{JULIA}-{commit[:12]}"
    if not named and not checkout.exists():
        _fetch(commit, checkout)
    source = checkout.resolve() / "src" / "Tsetlin.jl"
    if not source.is_file():
        raise BenchmarkError(f"{source} is missing: set TSETLIN_JL to a checkout of {JULIA}")
    return source


def environment(name: str) -> dict[str, str]:
    """The caller's tmkit settings must not change a measurement, nor its packages reach a peer."""
    dropped = ("TMKIT_",) if name == "tmkit" else ("TMKIT_", "PYTHONPATH")
    return {key: value for key, value in os.environ.items() if not key.startswith(dropped)}


def _fetch(commit: str, checkout: Path) -> None:
    print(f"fetching {JULIA_REPOSITORY} into {checkout}", file=sys.stderr)
    checkout.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=checkout.parent) as folder:
        clone = Path(folder, "clone")
        _install(JULIA, ["git", "clone", "--no-checkout", JULIA_REPOSITORY, str(clone)])
        _install(JULIA, ["git", "-C", str(clone), "checkout", "--detach", commit])
        clone.rename(checkout)  # last, so that an interrupted fetch is redone


def _install(name: str, command: list[str]) -> None:
    try:
        done = subprocess.run(command, env=environment(name), capture_output=True, text=True)
    except OSError as error:
        raise BenchmarkError(f"{name} could not be installed: {error}") from None
    if done.returncode:
        raise BenchmarkError(f"{name} could not be installed:\n{done.stderr[-2000:]}")
