"""A pytest plugin that writes down a digest of every array that each test compares.

Two computers that run the same tests must write the same digests. They are kept as a set for each
test, since a processor with more instruction sets compares the same arrays more often.

The tests of the cpu kernels take most of their time in the reference backend and in the checked
kernels, which are far too slow under an emulator. Here they run without both: `make test` compares
this computer's kernels with the reference, and the digests tie the other computer's to those.
"""

import gc
import hashlib
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import tmkit
from tests.support import checked_kernels, cpu_comparison
from tmkit.testing import _compare
from tmkit_cpu import supported_levels

checked_kernels.NO_CHECKED_COPY = True
cpu_comparison.CPU_VARIANTS[:] = [(level, n) for level in supported_levels() for n in (1, 2)]

_digests = defaultdict(set)


def pytest_addoption(parser):
    parser.addoption("--digests", type=Path, required=True, help="the JSON file to write")
    parser.addoption("--part", default="1/1", help="such as 1/2, for every second test")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    part, n_parts = map(int, config.option.part.split("/"))
    items[:] = items[part - 1 :: n_parts]
    # That fixture starts Hypothesis, which would parse every library outside site-packages.
    for item in items:
        item.fixturenames[:] = [n for n in item.fixturenames if n != "_quick_garbage_collection"]
    gc.freeze()


def pytest_runtest_logreport(report):
    if report.skipped:  # as for an instruction set that this processor lacks
        _digests.pop(report.nodeid, None)


def pytest_sessionfinish(session):
    found = {test: sorted(digests) for test, digests in _digests.items()}
    session.config.option.digests.write_text(json.dumps(found, indent=1))


def build_without_reference(config, backend=None, _build=tmkit.build, **options):
    return _build(config, "cpu" if backend == "reference" else backend, **options)


def digest_of(value):
    array = np.asarray(value)
    content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return f"{array.dtype}{list(array.shape)} {hashlib.sha256(content).hexdigest()[:16]}"


@pytest.fixture(autouse=True)
def note(request, monkeypatch):
    """A test may also call this itself, with a name and a value."""
    digests = _digests[request.node.nodeid]

    def note(name, value):
        digests.add(f"{name}: {digest_of(value)}")

    def watch(owner, name, seen):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            result = original(*arguments, **options)
            note(*seen(result, *arguments, **options))
            return result

        monkeypatch.setattr(owner, name, watched)

    watch(
        np.testing, "assert_array_equal", lambda _, a, *b, err_msg="", **c: (err_msg or "array", a)
    )
    watch(_compare, "require_same", lambda _, what, array, wanted: (what, array))
    if request.node.nodeid.startswith("tests/backends/cpu/"):
        watch(tmkit.Machine, "votes", lambda votes, *a, **b: ("votes", votes))
        watch(tmkit.Machine, "clause_outputs", lambda outputs, *a, **b: ("clause outputs", outputs))
        monkeypatch.setattr(tmkit, "build", build_without_reference)
    return note
