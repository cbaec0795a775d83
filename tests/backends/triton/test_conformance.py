"""The public conformance suite. TMKIT_TEST_FULL=1 takes every case."""

import pytest

import tmkit
from tests.support.machines import assert_same_state, small_task
from tests.support.switches import FULL
from tmkit.testing import check_backend

pytest.importorskip("triton")


@pytest.mark.long
@pytest.mark.usefixtures("known_reference")
def test_conformance():
    assert check_backend("triton", quick=not FULL)


def test_a_variable_moves_a_script_to_the_interpreter(monkeypatch, tmp_path):
    config, x, y = small_task(n_rows=5)
    reference = tmkit.build(config, "reference")
    reference.fit(x, y)
    with monkeypatch.context() as patch:
        patch.setenv("TMKIT_BACKEND", "triton")
        machine = tmkit.build(config)
        machine.fit(x, y)
        machine.save(tmp_path / "model.tmk")
    assert "on triton" in str(machine)
    assert_same_state(tmkit.load(tmp_path / "model.tmk"), reference)
