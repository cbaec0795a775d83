"""Tests that only `python -m tests.release.sanitize` runs."""

import itertools
import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.support.checked_kernels import EXTENSION_CHECKS
from tmkit.abi import _native
from tmkit.data import _pack_bytes
from tmkit.refit import _kernels as refit_kernels
from tmkit.testing.__main__ import main as conformance
from tmkit_cpu import _kernels, supported_levels


@pytest.mark.parametrize(
    "extension", [_native, _pack_bytes, refit_kernels, _kernels], ids=lambda e: e.__name__
)
def test_the_loaded_code_is_instrumented(extension):
    code = Path(extension.__file__).read_bytes()
    if "libtsan" in os.environ["LD_PRELOAD"]:
        assert b"__tsan_write" in code
    else:
        assert b"__asan_report_store" in code
        assert b"__ubsan_handle_add_overflow_abort" in code


def test_the_loaded_kernels_check_their_caches():
    assert EXTENSION_CHECKS


@pytest.mark.long
@pytest.mark.usefixtures("threads_for_tiny_models", "known_reference")
def test_the_whole_conformance_suite_at_each_level_on_one_and_two_threads(monkeypatch):
    for level, threads in itertools.product(supported_levels(), (1, 2)):
        monkeypatch.setenv("TMKIT_SIMD", level)
        with threadpool_limits(threads, "openmp"):
            assert _kernels.default_threads() == threads
            assert conformance(["cpu"]) == 0, f"{level} on {threads} thread(s)"
