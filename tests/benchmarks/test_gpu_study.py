"""The command that checks and times a card, here with none."""

import json
import os
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

import pytest

from asv_bench.studies.gpu import build
from tests.support.paths import ROOT

GPU_STUDY = ("-m", "asv_bench", "study", "gpu")


def python(*arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if k != "TMKIT_DATA"}
    environment = inherited | {"OMP_NUM_THREADS": "1", **variables}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(not find_spec("triton"), reason="needs the gpu extra")
def test_the_gpu_command(tmp_path):
    path = tmp_path / "record.json"
    run = python(*GPU_STUDY, "--installed", "--smoke", "--out", path, TRITON_INTERPRET="1")
    assert run.returncode == 0, run.stdout + run.stderr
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
