"""The command that checks and times a card, here with none."""

import json
import os
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

import pytest

from asv_bench.studies.gpu import build, measure, trials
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
    assert record["interpreted"]
    assert record["conformance"]["passed"] is True
    assert list(record)[-3:] == ["conformance", "B5", "B7"]
    for name, line in zip(("B5", "B7"), run.stdout.splitlines()[-2:], strict=True):
        found = record[name]
        assert found["data"].startswith("generated")
        assert found["targets"] is None
        assert found["same_model_as_cpu"] is True
        assert len(found["tmkit"]["epoch_s"]) == 2
        assert line.startswith(f"{name}: {found['tmkit']['later_epoch_s']:.3g} s an epoch")
        if find_spec("torchtsetlin"):
            ratio = found["torchtsetlin"]["later_epoch_s"] / found["tmkit"]["later_epoch_s"]
            assert f"{ratio:.3g} times torchtsetlin" in line


def test_the_gpu_command_times_no_wrong_kernels(monkeypatch, tmp_path):
    def fail(*arguments, **options):
        raise AssertionError("other bits")

    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(measure.TritonBackend, "unavailable", lambda: None)
    monkeypatch.setattr(measure.TritonBackend, "details", dict)
    monkeypatch.setattr(measure, "check_backend", fail)
    assert not measure.measure(tmp_path / "record.json", 2, "smoke", ["B5"])
    record = json.loads((tmp_path / "record.json").read_text())
    assert (record["conformance"]["failure"], "B5" in record) == ("other bits", False)


@pytest.mark.parametrize(
    ("accuracy", "ratio", "met"), [(0.98, 5, True), (0.97, 9, False), (1, 4, False)]
)
def test_a_ratio_counts_only_at_the_peers_accuracy(accuracy, ratio, met):
    found = {
        "tmkit": {"epoch_s": [9, 0.2, 0.3], "accuracy": accuracy},
        "torchtsetlin": {"accuracy": 0.98},
        "times_torchtsetlin": {"epoch": ratio},
    }
    targets = measure._targets(trials.TRIALS["B7"], found)
    assert {name: each["met"] for name, each in targets.items()} == {
        "epoch": True,
        "epoch against torchtsetlin": met,
    }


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
