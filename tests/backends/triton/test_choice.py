"""Which card the backend opens, and when `auto` takes it."""

import pytest
import torch

import tmkit
from tests.support.triton.problems import as_if_compiling
from tmkit_triton import TritonBackend, probe
from tmkit_triton.device import CudaDevice, open_device


def test_choosing_a_card(monkeypatch):
    as_if_compiling(monkeypatch)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    for name, index in {None: 1, "cuda": 1, "cuda:0": 0, "cuda:1": 1}.items():
        device = open_device(name)
        assert (type(device), device.place) == (CudaDevice, torch.device("cuda", index))
    for name in ("cpu", "cuda:2", "gpu"):
        with pytest.raises(tmkit.ConfigError, match=f"{name}'. It can use cuda, cuda:0, cuda:1"):
            open_device(name)


def test_auto_takes_a_working_gpu_for_batches_only(monkeypatch):
    def chosen(mode, **backend):
        config = {"feedback": {"mode": mode}, "backend": backend}
        return tmkit.build(config).config["backend"]["type"]

    as_if_compiling(monkeypatch)
    monkeypatch.setattr("tmkit_triton.availability._DRIVER_FILES", (__file__,))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "finds no CUDA device" in TritonBackend.unavailable()
    assert chosen("batch") == "cpu"

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index=0: "Card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    assert "compute capability 8.0" in TritonBackend.unavailable()

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    assert TritonBackend.details()["cuda:0"] == "Card"
    monkeypatch.setattr(probe, "fault", lambda: "its bits differ.")
    with pytest.warns(tmkit.PluginWarning, match="The GPU is not used: its bits differ"):
        assert chosen("batch") == "cpu"
    monkeypatch.setattr(probe, "fault", lambda: None)
    assert chosen("batch") == "triton"
    assert chosen("sequential") == chosen("batch", device="cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "hides every GPU" in TritonBackend.unavailable()


@pytest.mark.interpreted
def test_the_interpreter_is_never_chosen_for_you():
    assert tmkit.build({"feedback": {"mode": "batch"}}).config["backend"]["type"] == "cpu"
    assert "interpreter" in TritonBackend.details()["device"]
    with pytest.raises(tmkit.ConfigError, match="TRITON_INTERPRET set, the device must be 'cpu'"):
        tmkit.build({}, {"type": "triton", "device": "cuda"})
