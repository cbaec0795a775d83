"""However training is cut up, stopped or moved, it ends in the same state."""

import itertools
import signal
import sys
import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import tmkit
from tests.support.machines import SMALL_OUTPUTS, assert_same_state, small_task, xor_data
from tests.support.spans import limit_spans
from tmkit.base import pacing
from tmkit.core import schedule
from tmkit.data import mapped_rows
from tmkit_cpu import CpuBackend
from tmkit_standard.flat import FlatExamples

DROPOUT = {"drop_clause_p": 0.2, "drop_literal_p": 0.2, "batch_size": 4}
SCHEDULES = [
    {},
    DROPOUT,
    DROPOUT | {"drop_granularity": "batch"},
    DROPOUT | {"mode": "batch"},
    DROPOUT | {"mode": "batch", "drop_granularity": "batch"},
]
WEIGHTS = np.linspace(0.5, 1, 23)


def straight(config, x, y, epochs):
    machine = tmkit.build(config)
    machine.fit(x, y, epochs=epochs, sample_weight=WEIGHTS)
    return machine


@pytest.mark.parametrize("feedback", SCHEDULES, ids=range(5))
@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_two_epochs_then_three_on_another_backend(task, feedback, tmp_path):
    config, x, y = small_task(task, 23, **feedback)
    straight(config, x, y, 2).save(tmp_path / "model")
    machine = tmkit.load(tmp_path / "model", "reference")
    history = machine.fit(x, y, sample_weight=WEIGHTS)
    assert machine.to("cpu") is machine
    history += machine.fit(x, y, epochs=2, sample_weight=WEIGHTS)
    assert [record["epoch"] for record in history] == [3, 4, 5]
    assert_same_state(machine, straight(config, x, y, 5))


@pytest.mark.parametrize("feedback", SCHEDULES, ids=range(5))
@pytest.mark.parametrize("sizes", [[1], [3, 9, 1, 14]], ids=str)
def test_span_sizes_change_nothing(backend, feedback, sizes, monkeypatch):
    config, x, y = small_task("coalesced", 23, **feedback)

    def run(backend):
        machine = tmkit.build(config, backend)
        machine.fit(x, y, epochs=2, sample_weight=WEIGHTS)
        seen = {"update": machine.update(x, y, sample_weight=WEIGHTS)}
        return seen | {"votes": machine.votes(np.tile(x, (200, 1)))} | machine.state_dict()

    expected = run("cpu")
    limit_spans(monkeypatch, sizes)
    assert_same_state(run(backend), expected)


@pytest.mark.parametrize("feedback", SCHEDULES, ids=range(5))
@pytest.mark.parametrize(("span", "epochs_left"), [(1, 3), (3, 2), (5, 2)])
def test_ctrl_c_inside_a_span(backend, feedback, span, epochs_left, monkeypatch, tmp_path):
    config, x, y = small_task("class_owned", 23, **feedback)
    expected, learn_span, calls = straight(config, x, y, 3), schedule.learn_span, itertools.count(1)

    def interrupted(*arguments):
        learn_span(*arguments)
        if next(calls) == span:  # the state has moved, and the counters have not
            signal.raise_signal(signal.SIGINT)

    limit_spans(monkeypatch, [8])
    monkeypatch.setattr(schedule, "learn_span", interrupted)
    machine, handler = tmkit.build(config, backend), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        machine.fit(x, y, epochs=3, sample_weight=WEIGHTS)
    assert signal.getsignal(signal.SIGINT) is handler
    machine.save(tmp_path / "model")
    resumed = tmkit.load(tmp_path / "model")
    resumed.fit(x, y, epochs=epochs_left, sample_weight=WEIGHTS)
    assert_same_state(resumed, expected)


def test_ctrl_c_stops_a_long_epoch_partway(backend):
    x, y = xor_data(300_000, n_features=64, noise=0.5)
    config = {"input": {"n_features": 64}, "bank": {"n_clauses": 4000}, "output": {"n_classes": 2}}
    machine = tmkit.build(config, backend)

    def interrupt_once_learning():
        while not machine._model.progress.examples:
            time.sleep(0.005)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt_once_learning, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        machine.fit(x, y, shuffle=False)
    done, _, epochs, position, _ = machine.state_dict()["progress"]
    assert (epochs, position) == (0, done)
    expected = tmkit.build(config)
    expected.update(x[:done], y[:done])
    for name in "ta_state", "weights":
        np.testing.assert_array_equal(machine.state_dict()[name], expected.state_dict()[name])


@pytest.mark.parametrize("seconds_per_row", [1e-7, 1e-5, 2e-3])
@pytest.mark.parametrize("free_share", [0, 0.5], ids=["even", "free rows first"])
def test_spans_last_under_a_second(seconds_per_row, free_share, monkeypatch):
    """On a made-up clock, from a first span of 2 ms and with the limit of 256 times that."""
    now, durations, n_rows = 0.0, [], int(20 / seconds_per_row)
    monkeypatch.setattr(pacing.time, "perf_counter", lambda: now)
    first = int(0.002 / seconds_per_row)
    for start, stop in pacing.Pacer(first, 256 * first).spans(0, n_rows):
        durations.append(max(0, stop - max(start, free_share * n_rows)) * seconds_per_row)
        now += durations[-1]
    assert max(durations) < 1
    assert len(durations) < 100


def interrupt_at(monkeypatch, n_examples, number=signal.SIGINT):
    learn_span = schedule.learn_span

    def interrupted(model, examples, span, votes):
        learn_span(model, examples, span, votes)
        if model.progress.examples + len(span.rows) == n_examples:
            signal.raise_signal(number)

    limit_spans(monkeypatch, [4])
    monkeypatch.setattr(schedule, "learn_span", interrupted)


def altered(array, row):
    array = array.copy()
    array[row] = array[row - 1] if (array[row] != array[row - 1]).any() else array[row] == 0
    return array


def in_chunks(x, y, sample_weight):
    return lambda: ((x[i : i + 10], y[i : i + 10], sample_weight[i : i + 10]) for i in (0, 10, 20))


@pytest.mark.parametrize("change", ["nothing", "x", "y", "sample_weight", "shuffle"])
@pytest.mark.parametrize("source", ["memory", "map", "stream", "sparse", "no geometry"])
def test_only_the_same_data_resumes_an_epoch(source, change, monkeypatch, tmp_path):
    config, x, y = small_task("coalesced", 23, batch_size=4)
    config["bank"] |= {"type": "sparse"} if source == "sparse" else {}
    machine, data = tmkit.build(config), {"x": x, "y": y, "sample_weight": WEIGHTS}
    monkeypatch.setattr(mapped_rows, "_BLOCK_BITS", 12 * 9)
    if source == "no geometry":
        monkeypatch.setattr(FlatExamples, "geometry", lambda self: None)

    def fit(source, shuffle=True):
        if source == "stream":
            return machine.fit(in_chunks(**data), shuffle=shuffle)
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", data["x"])
        x = np.load(path, mmap_mode="r" if source == "map" else None)
        return machine.fit(**data | {"x": x}, shuffle=shuffle)

    interrupt_at(monkeypatch, 16)
    with pytest.raises(KeyboardInterrupt):
        fit("memory" if source == "map" else source)
    if change in data:
        data[change] = altered(data[change], 13)  # of a stream, in the second chunk
    fit(source, shuffle=change != "shuffle")
    learned = 23 if change == "nothing" else 16 + 23
    assert machine.state_dict()["progress"].tolist() == [learned, 1, 1, 0, 0]


@pytest.mark.parametrize("rest", ["other", "shorter"])
def test_an_iterator_that_only_began_alike_is_refused(rest, monkeypatch):
    config, x, y = small_task("coalesced", 23, batch_size=4)
    machine = tmkit.build(config)
    interrupt_at(monkeypatch, 16)
    with pytest.raises(KeyboardInterrupt):
        machine.fit(in_chunks(x, y, WEIGHTS))
    before, chunks = machine.state_dict(), in_chunks(altered(x, 13), y, WEIGHTS)()
    with pytest.raises(tmkit.DataError, match="begin like those of the interrupted epoch"):
        machine.fit(chunks if rest == "other" else itertools.islice(chunks, 1))
    assert_same_state(machine, before)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1], ids=str)
def test_a_handler_that_exits_waits_for_the_span(number, monkeypatch):
    config, x, y = small_task("coalesced", 23, batch_size=4)
    machine, expected = tmkit.build(config), straight(config, x, y, 1)
    interrupt_at(monkeypatch, 8, number)
    previous = signal.signal(number, lambda *_: sys.exit(1))
    try:
        with pytest.raises(SystemExit):
            machine.fit(x, y, sample_weight=WEIGHTS)
    finally:
        signal.signal(number, previous)
    machine.fit(x, y, sample_weight=WEIGHTS)
    assert_same_state(machine, expected)


@pytest.mark.parametrize("fitted", [False, True])
def test_ctrl_c_does_not_wait_for_a_slow_commit(fitted, monkeypatch):
    config, x, y = small_task("coalesced", 23, mode="batch", batch_size=8)
    machine, expected = tmkit.build(config), straight(config, x, y, 1 + fitted)
    if fitted:
        machine.fit(x, y, sample_weight=WEIGHTS)
    answered, learn_span, limits = threading.Event(), schedule.learn_span, []

    def slow(*arguments):
        limits.append(CpuBackend.details()["threads"])
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert answered.wait(30)
        learn_span(*arguments)

    with monkeypatch.context() as patch, threadpool_limits(1, "openmp"):
        limit_spans(patch, [8])
        always = property(lambda _: 0, lambda *_: None)
        patch.setattr(pacing.Pacer, "slow_size", always, raising=False)
        patch.setattr(schedule, "learn_span", slow)
        with pytest.raises(KeyboardInterrupt):
            machine.fit(x, y, sample_weight=WEIGHTS)
        assert limits == [CpuBackend.details()["threads"]]
    answered.set()
    machine.fit(x, y, sample_weight=WEIGHTS)
    assert_same_state(machine, expected)
