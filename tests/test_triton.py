"""The triton backend, with no GPU: equal to `reference` when interpreted, and fit for sm_90."""

import json
import os
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

import pytest

import tmkit
from asv_bench.studies.gpu import build
from tests.support.paths import ROOT
from tmkit_triton import availability

GPU_STUDY = ("-m", "asv_bench", "study", "gpu")
needs_triton = pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")


def python(*arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if k not in ("TRITON_INTERPRET", "TMKIT_DATA")}
    environment = inherited | {"OMP_NUM_THREADS": "1", **variables}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def succeeds(*arguments, **variables):
    run = python(*arguments, **variables)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def run_cases(names, folder, **variables):
    files = [f"tests/triton_cases/{name}.py" for name in names.split()]
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={folder / 'cases'}"]
    succeeds("-m", "pytest", *options, *files, **variables)


@needs_triton
@pytest.mark.long
def test_interpreted(tmp_path):
    names = "conformance equality kinds windows graphs tensors"
    run_cases(names, tmp_path, TRITON_INTERPRET="1", PYTEST_PLUGINS="tests.triton_cases.quicker")


@needs_triton
@pytest.mark.long
def test_compiled(tmp_path):
    cache = str(tmp_path / "cache")
    run_cases("compiling", tmp_path, TRITON_CACHE_DIR=cache, TRITON_DISABLE_LINE_INFO="1")


def test_without_a_gpu_torch_is_never_imported():
    script = (
        "import sys, tmkit; from tmkit_triton import TritonBackend as backend\n"
        "print(tmkit.build({'feedback': {'mode': 'batch'}}), backend.details())\n"
        "assert backend.unavailable() and not {'torch', 'triton'} & set(sys.modules)"
    )
    assert "on cpu" in succeeds("-c", script, CUDA_VISIBLE_DEVICES="")


@needs_triton
def test_asking_for_it_without_a_gpu(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(availability, "_DRIVER_FILES", ())
    with pytest.raises(tmkit.BackendError, match=r"no NVIDIA GPU.*TRITON_INTERPRET=1"):
        tmkit.build({}, "triton")


def test_asking_for_it_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(
        tmkit.BackendError, match=r"triton\. Run `pip install 'tmkit-engine\[gpu\]'"
    ):
        tmkit.build({}, "triton")


@needs_triton
def test_the_gpu_command(tmp_path):
    path = tmp_path / "record.json"
    succeeds(*GPU_STUDY, "--installed", "--smoke", "--out", path, TRITON_INTERPRET="1")
    record = json.loads(path.read_text())
    assert record["data"].startswith("generated")
    assert record["interpreted"]
    assert record["targets"] is None
    assert record["same_model_as_cpu"] is True
    assert record["conformance"]["passed"] is True
    assert len(record["tmkit"]["epoch_s"]) == 2


def test_the_gpu_command_looks_for_dependencies_by_distribution(monkeypatch):
    assert build._missing_dependencies() == []
    present = metadata.distributions
    monkeypatch.setattr(
        metadata, "distributions", lambda name: () if name == "pydantic" else present(name=name)
    )
    assert [need.split(">")[0] for need in build._missing_dependencies()] == ["pydantic"]


def test_the_gpu_command_without_a_gpu(tmp_path):
    path = tmp_path / "record.json"
    run = python(*GPU_STUDY, "--installed", "--out", path, CUDA_VISIBLE_DEVICES="")
    assert run.returncode == 1
    assert run.stderr.startswith("The triton backend cannot run here")
    assert not path.exists()
