"""A quick build of the cpu kernels that checks their caches after every commit.

A stale cache fails the test that is running, with the cache and the clause named.
"""

import ctypes
import functools
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import tmkit
from tests.support.processes import CC
from tmkit.plugin import NativeBank
from tmkit_cpu import CpuBackend, _kernels, supported_levels

KERNELS = Path(_kernels.__file__).with_name("kernels")
INCLUDES = [f"-I{KERNELS}", f"-I{tmkit.get_include()}"]
KINDS = ("standard", "sparse", "fuzzy")
CAPSULE_NAME = b"tmkit.backend"

EXTENSION_CHECKS = b"A cache disagrees" in Path(_kernels.__file__).read_bytes()
# The builds in tests/release have no sources beside them, and are themselves what is tested.
NO_CHECKED_COPY = EXTENSION_CHECKS or not KERNELS.exists()

_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_failed_tests = set()


def on_stale_cache(message):
    """pytest fails a test in which a callback raises. The later reports follow from the first."""
    test = os.getenv("PYTEST_CURRENT_TEST")
    if test not in _failed_tests:
        _failed_tests.add(test)
        raise AssertionError(message)


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)
def _report(message):
    on_stale_cache(message.decode())


@functools.cache
def library():
    sources = [Path(__file__).with_suffix(".c"), *KERNELS.glob("threads/*.c")]
    flags = ["-Og", "-Dalways_inline=unused", "-shared", "-fPIC", *INCLUDES]  # quick to compile
    flags += [f'-DLEVEL_SOURCE="{supported_levels()[-1]}.c"']
    flags += ["-fopenmp"] if _kernels.openmp_version() else []
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "checked_kernels.so")
        subprocess.run([*CC, *flags, *sources, "-o", path], check=True)
        loaded = ctypes.CDLL(path)
    loaded.table.restype = ctypes.c_void_p
    loaded.start(_report)
    return loaded


@contextmanager
def checked_kernels():
    """A cpu backend that starts in here makes all its banks, even later, on the checked kernels."""
    start = CpuBackend.__init__

    def start_checked(backend, options):
        def native_bank(kind, spec):
            capsule = _new_capsule(library().table(KINDS.index(kind)), CAPSULE_NAME, None)
            return NativeBank(capsule, spec, name="cpu", threads=options.threads)

        start(backend, options)
        backend.native_bank = native_bank

    with mock.patch.object(CpuBackend, "__init__", start_checked):
        yield


@contextmanager
def paths_taken():
    """The names of the fast paths that checked kernels take in here."""
    names = set()
    if NO_CHECKED_COPY:
        yield names
        return
    report = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda name: names.add(name.decode()))
    library().watch_paths(report)
    try:
        yield names
    finally:
        library().watch_paths(None)
