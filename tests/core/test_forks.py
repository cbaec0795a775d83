"""A child that is forked while another thread learns gets a whole model, or a clear error."""

import os
import threading

import pytest

import tmkit
from tests.support.machines import assert_same_state, small_machine
from tmkit.base import interruptions
from tmkit.core import schedule

# Python warns of forks beside threads, which are the point here.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def passes_in_a_child(check):
    if not (pid := os.fork()):
        status = 1
        try:
            check()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0


@pytest.fixture
def halfway(monkeypatch):
    """A machine whose automata have moved in another thread, and whose counters have yet to."""
    machine, x, y = small_machine()
    moved, go_on, learn_span = threading.Event(), threading.Event(), schedule.learn_span

    def paused(*arguments):
        learn_span(*arguments)
        moved.set()
        go_on.wait()

    monkeypatch.setattr(schedule, "learn_span", paused)
    (thread := threading.Thread(target=machine.update, args=(x, y))).start()
    moved.wait()
    monkeypatch.setattr(schedule, "learn_span", learn_span)
    yield machine, x, y, go_on
    go_on.set()
    thread.join()


def test_a_fork_waits_for_the_span(halfway):
    machine, x, y, go_on = halfway
    expected = small_machine()[0]
    expected.update(x, y)

    def check():
        assert_same_state(machine, expected)
        machine.fit(x, y)

    threading.Timer(0.05, go_on.set).start()
    assert passes_in_a_child(check)


def test_a_child_that_could_not_wait_is_told(halfway, monkeypatch, tmp_path):
    machine, x, y, _ = halfway
    monkeypatch.setattr(interruptions, "_FORK_PATIENCE_SECONDS", 0.01)

    def check():
        for use in (
            lambda: machine.predict(x[:1]),
            lambda: machine.fit(x, y),
            lambda: machine.save(tmp_path / "model"),
            lambda: machine.to("reference"),
            machine.rules,
        ):
            with pytest.raises(tmkit.BackendError, match="forked while another thread"):
                use()

    assert passes_in_a_child(check)
