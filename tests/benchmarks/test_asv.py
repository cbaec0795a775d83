"""asv's quick mode: every benchmark runs once, at a tiny size, on the installed code."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

SUITE = ROOT / "asv_bench"


@pytest.fixture
def folder(tmp_path):
    """asv writes beside its config and in the home folder."""
    shutil.copy(SUITE / "asv.conf.json", tmp_path)
    (tmp_path / ".asv-machine.json").write_text('{"version": 1, "test": {"machine": "test"}}')
    return tmp_path


def quick_run(folder):
    variables = {"HOME": str(folder), "TMKIT_BENCH_QUICK": "1"}
    if "PYTHONPATH" in os.environ:  # which asv drops
        variables["ASV_PYTHONPATH"] = os.environ["PYTHONPATH"]
    options = ["--python=same", "--quick", "--show-stderr", "--machine=test"]
    return subprocess.run(
        [sys.executable, "-m", "asv", "run", *options],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.long
def test_every_benchmark_runs(folder):
    shutil.copytree(SUITE / "benchmarks", folder / "benchmarks")
    done = quick_run(folder)
    assert done.returncode == 0, done.stdout
    assert "machines.FirstEpoch.time_fit" in done.stdout
    skipped = {line.strip() for line in done.stdout.splitlines() if "asv: skipped" in line}
    assert all(any(cause in line for cause in ("GPU", "cores", "TMKIT_SIMD")) for line in skipped)


def test_one_failing_parameter_fails_the_run(folder):
    (folder / "benchmarks").mkdir()
    source = "def time_divide(n):\n    1 / n\n\ntime_divide.params = [0, 1]\n"
    (folder / "benchmarks/__init__.py").write_text(source)
    done = quick_run(folder)
    assert done.returncode == 2
    assert "ZeroDivisionError" in done.stdout


def test_the_suite_can_be_imported_for_a_full_run():
    """It refuses to if that loads the cpu backend, which a quick run does on purpose."""
    program = "import benchmarks.machines; benchmarks.common.new_machine('plugin_policy')"
    subprocess.run([sys.executable, "-c", program], cwd=SUITE, check=True)
