"""The plugins that the guide shows from files. Each trains and checks itself when it is run."""

import shutil

import pytest

from tests.support.paths import ROOT
from tests.support.processes import run_forked


@pytest.mark.parametrize("name", ["eager_bank", "shares_output", "windows_input"])
def test_it_runs(name, tmp_path):
    shutil.copy(ROOT / "docs/examples/one-file" / f"{name}.py", script := tmp_path / "plugin.py")
    done = run_forked(script)
    assert done.returncode == 0, done.stderr
