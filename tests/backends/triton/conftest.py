"""Kernels run here under Triton's interpreter, or with TMKIT_TEST_GPU=1 on the card.

Triton chooses between interpreting and compiling as it and each kernel are imported. The variable
that tells it is set only then and during these tests, so that no other test sees it.
"""

import gc
import os
import pkgutil
from importlib import import_module
from importlib.util import find_spec
from unittest import mock

import pytest

import tmkit_triton
from tests.support.switches import ON_GPU

if find_spec("triton") and not ON_GPU:
    with mock.patch.dict(os.environ, TRITON_INTERPRET="1"):
        import_module("tests.support.triton.quicker")
        for module in pkgutil.walk_packages(tmkit_triton.__path__, "tmkit_triton."):
            import_module(module.name)


@pytest.fixture(autouse=True)
def _interpreter(request, monkeypatch):
    if not ON_GPU:
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    elif request.node.get_closest_marker("interpreted"):
        pytest.skip("needs the interpreter")
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # the interpreter makes many small objects
    yield
    gc.set_threshold(*thresholds)
