"""A missing extra, or a checkout that hides the installed package, gets a message with the fix."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tmkit


@pytest.mark.parametrize(
    ("extra", "library"),
    [("torch", "torch"), ("dask", "distributed"), ("tune", "optuna"), ("plot", "jinja2")],
)
def test_a_module_names_its_extra(extra, library, monkeypatch):
    monkeypatch.delitem(sys.modules, f"tmkit.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=rf"needs {library}.*tmkit-engine\[{extra}\]"):
        importlib.import_module(f"tmkit.{extra}")


def test_unbuilt_sources_in_the_working_folder(tmp_path):
    unbuilt = shutil.ignore_patterns("*.so")
    shutil.copytree(Path(tmkit.__file__).parent, tmp_path / "tmkit", ignore=unbuilt)
    command = sys.executable, "-c", "import tmkit"
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Run Python from another folder" in done.stderr
