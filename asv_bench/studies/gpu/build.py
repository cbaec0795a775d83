"""Builds the checkout into a folder, changing neither the checkout nor the environment."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from ... import CHECKOUT, BenchmarkError

_TOOLS = ("torch", "triton", "Cython", "setuptools", "pip")
_PACKAGES = ("tmkit", "backends", "plugins")
_FILES = ("pyproject.toml", "setup.py", "README.md")


def build(folder: Path, wheels: Path | None) -> Path:
    """The folder to import tmkit from. It also holds the dependencies that were missing."""
    if absent := [name for name in _TOOLS if find_spec(name) is None]:
        raise BenchmarkError(f"This needs {', '.join(absent)} in the Python that runs it.")
    site, source = folder / "site", folder / "source"
    if missing := _missing_dependencies():
        _install(
            site,
            [*(["--no-index", "--find-links", str(wheels)] if wheels else []), *missing],
            f"This Python lacks {', '.join(missing)}. With no package index at hand, run "
            f"`pip download -d FOLDER {' '.join(map(repr, missing))}` on a machine with the same "
            "Python, bring the folder along, and pass --wheels FOLDER.",
        )
    for name in _PACKAGES:
        ignored = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(CHECKOUT / name, source / name, ignore=ignored)
    for name in _FILES:
        shutil.copy(CHECKOUT / name, source)
    print("building tmkit", file=sys.stderr)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    _install(site, [*offline, str(source)], "tmkit did not build. It needs a C compiler.")
    return site


def _missing_dependencies() -> list[str]:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    return [need for need in project["dependencies"] if not _is_installed(need)]


def _is_installed(requirement: str) -> bool:
    """By distribution, as scikit-learn is imported under another name."""
    return any(metadata.distributions(name=re.split(r"[^\w.-]", requirement)[0]))


def _install(site: Path, arguments: list[str], failure: str) -> None:
    options = ["--quiet", "--retries", "1", "--disable-pip-version-check", "--target", str(site)]
    command = [sys.executable, "-m", "pip", "install", *options, *arguments]
    pip = subprocess.run(command, capture_output=True, text=True, check=False)
    if pip.returncode:
        raise BenchmarkError(f"{pip.stderr[-2000:]}\n{failure}")
