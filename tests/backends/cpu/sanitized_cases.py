"""Tests that only `make sanitize` runs."""

import itertools
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.support.checked_kernels import EXTENSION_CHECKS
from tmkit.abi import _native
from tmkit.data import _pack_bytes
from tmkit.testing import _machine_run
from tmkit.testing.__main__ import main as conformance
from tmkit.testing._compare import record
from tmkit_cpu import _kernels, supported_levels


@pytest.mark.parametrize("extension", [_native, _pack_bytes, _kernels], ids=lambda e: e.__name__)
def test_the_loaded_code_is_instrumented(extension):
    code = Path(extension.__file__).read_bytes()
    assert b"__asan_report_store" in code
    assert b"__ubsan_handle_add_overflow_abort" in code


def test_the_loaded_kernels_check_their_caches():
    assert EXTENSION_CHECKS


@pytest.mark.long
@pytest.mark.usefixtures("threads_for_tiny_models")
def test_the_whole_conformance_suite_at_each_level_on_one_and_two_threads(monkeypatch):
    run, known = _machine_run._run, {}

    def with_the_reference_run_once(case, backend, way):  # it takes four fifths of the time
        if backend != "reference":
            return run(case, backend, way)
        if repr(case) not in known:
            known[repr(case)] = record(run(case, backend, way))
        return iter(known[repr(case)])

    monkeypatch.setattr(_machine_run, "_run", with_the_reference_run_once)
    for level, threads in itertools.product(supported_levels(), (1, 2)):
        monkeypatch.setenv("TMKIT_SIMD", level)
        with threadpool_limits(threads, "openmp"):
            assert _kernels.default_threads() == threads
            assert conformance(["cpu"]) == 0, f"{level} on {threads} thread(s)"
