import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.reference_runs import reference_run_once
from tests.support.switches import ON_GPU
from tmkit.core import registry
from tmkit_cpu import _kernels

# Seeded, so that a run never fails on an example that the last one did not see.
settings.register_profile(
    "tmkit", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("tmkit")

# A developer's own choices must not change what the tests run on.
for variable in ("TMKIT_BACKEND", "TMKIT_SIMD", "TMKIT_DISABLE_PLUGINS", "TRITON_INTERPRET"):
    os.environ.pop(variable, None)
if not ON_GPU:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection_modifyitems(items):
    # A long test that started last would leave the other workers idle.
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(scope="session", autouse=True)
def _quick_garbage_collection():
    # At its first test Hypothesis asks the collector who holds its generator, and warns if nobody
    # does. From Python 3.14 on, the holder would be frozen and so out of sight.
    given(st.none())(lambda nothing: None)()
    gc.freeze()  # or each full collection walks all of torch, pandas and scikit-learn
    yield
    gc.unfreeze()


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_raises():
    """A shell starts background jobs with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(params=["reference", "cpu"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def threads_for_tiny_models():
    _kernels.always_split(True)
    yield
    _kernels.always_split(False)


@pytest.fixture
def own_registry(monkeypatch):
    registry.get_registry()
    monkeypatch.setattr(registry, "_registry", None)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """New for each run, and the same for all its workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture
def known_reference(shared_folder):
    with reference_run_once(shared_folder):
        yield
