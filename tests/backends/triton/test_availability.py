"""Without a GPU or without Triton, the backend says what it lacks."""

import sys

import pytest

import tmkit
from tmkit_triton import availability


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
