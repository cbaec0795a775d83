"""Without a GPU or without Triton, the backend costs nothing and says what it lacks."""

import sys

import pytest

import tmkit
from tests.support.processes import run_python
from tmkit_triton import availability


def test_without_a_gpu_torch_is_never_imported():
    script = """
        import sys, tmkit; from tmkit_triton import TritonBackend as backend
        print(tmkit.build({'feedback': {'mode': 'batch'}}), backend.details())
        assert backend.unavailable() and not {'torch', 'triton'} & set(sys.modules)
    """
    assert "on cpu" in run_python(script, CUDA_VISIBLE_DEVICES="", TRITON_INTERPRET="0")


def test_asking_for_it_without_a_gpu(monkeypatch):
    pytest.importorskip("triton")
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
