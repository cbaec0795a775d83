"""Python threads, forks, and the settings that choose threads and instruction sets."""

import copy
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tmkit
from tests.support.checked_kernels import INCLUDES, KERNELS, NO_CHECKED_COPY, paths_taken
from tests.support.cpu_comparison import full_config, make_data, on_cpu
from tests.support.machines import assert_same_state, small_machine, small_task, xor_data
from tests.support.processes import CC, run_python
from tmkit.plugin import pack_bits
from tmkit_cpu import CpuBackend, _kernels, _packing, supported_levels

needs_openmp = pytest.mark.skipif(not _kernels.openmp_version(), reason="built without OpenMP")


def test_threads_predicting_on_one_machine(backend):
    machine, x, _ = small_machine(backend=backend)
    parts = [np.tile(x[start:], (20, 1)) for start in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for part, votes in zip(parts, pool.map(machine.votes, parts), strict=True):
            np.testing.assert_array_equal(votes, machine.votes(part))


def test_threads_learning_on_one_machine_take_turns():
    config, x, y = small_task(n_rows=2000)
    shared, expected = tmkit.build(config), tmkit.build(config)
    with ThreadPoolExecutor(4) as pool:
        histories = list(pool.map(lambda _: shared.fit(x, y, epochs=2), range(8)))
    expected.fit(x, y, epochs=16)
    assert_same_state(shared, expected)
    assert all(second["epoch"] == first["epoch"] + 1 for first, second in histories)


def test_a_copy_taken_during_learning_is_a_point_on_the_way():
    machine, x, y = small_machine(n_rows=2000)
    copies = []
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(machine.fit, x, y, epochs=29)
        while len(copies) < 5:
            copies.append(copy.deepcopy(machine))
            machine.votes(x)
        learning.result()
    for twin in copies:
        twin.fit(x, y, epochs=30 - twin.state_dict()["progress"][2])
        assert_same_state(twin, machine)


# The kernels keep their workers, so the process's thread count shows the largest team so far.
PRELUDE = """
        import os, psutil, threadpoolctl, tmkit
        from tests.support.machines import assert_same_state, xor_data
        from tmkit_cpu import _kernels
        _kernels.always_split(True)
        x, y = xor_data(200)[0], [row % 12 for row in range(200)]
        idle = psutil.Process().num_threads()

        def team(**backend):
            machine = tmkit.build({"bank": {"n_clauses": 512}}, {"type": "cpu", **backend})
            machine.fit(x, y)
            machine.votes(x)
            print(psutil.Process().num_threads() - idle + 1, end=" ")
            return machine
"""


@needs_openmp
def test_the_option_then_threadpoolctl_then_the_variable_decide():
    code = """
        team(threads=1)
        for limit in 1, 2:
            with threadpoolctl.threadpool_limits(limit, "openmp"):
                team()
        team()
        team(threads=4)
    """
    assert run_python(PRELUDE + code, OMP_NUM_THREADS="3") == "1 1 2 3 4"


def test_a_build_without_openmp_counts_threads_by_itself(tmp_path):
    library = tmp_path / "threads.so"
    source = KERNELS / "threads" / "threads.c"
    subprocess.run([*CC, "-shared", "-fPIC", *INCLUDES, source, "-o", library], check=True)
    code = """
        import os, sys
        from ctypes import CDLL, c_double, c_int64
        threads = CDLL(sys.argv[1])
        usable = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count()))

        def counts(asked, limit="", quota=0):  # the default, and what ample work gets
            os.environ.update(OMP_NUM_THREADS=asked, OMP_THREAD_LIMIT=limit)
            threads.tmkit_cpu_init_threads(quota)
            ample = c_int64(1 << 20), c_double(1e9), c_double(1)
            return threads.tmkit_cpu_default_threads(), threads.tmkit_cpu_threads_for(0, *ample)

        cores = len(usable(0))
        assert threads.tmkit_cpu_openmp_version() == 0
        for no_count in "", "0", "-3", "many":
            assert counts(no_count) == (cores, cores)
        assert counts("1") == counts("1,4") == counts("", quota=1) == (1, 1)
        assert counts("5000") == (5000, cores)
        assert counts("3", limit="1") == (3, 1)
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(usable(0))])
            assert counts("") == (1, 1)
    """
    run_python(code, library)


def test_several_teams_and_fewer_threads_than_planned():
    """Two classes get a team each. With six threads planned and five allowed, teams are uneven."""
    code = """
        for kind in "standard", "sparse", "fuzzy":
            config = {"bank": {"type": kind, "n_clauses": 10}}
            machines = [tmkit.build(config, {"type": "cpu", "threads": n}) for n in (1, 4, 6)]
            for machine in machines:
                machine.fit(x, [label % 2 for label in y])
                assert_same_state(machine, machines[0])
        print(psutil.Process().num_threads() - idle + 1)
    """
    assert run_python(PRELUDE + code, OMP_THREAD_LIMIT="5") == "5"


def test_a_child_forked_after_threaded_training_can_learn():
    code = """
        import signal, threading
        machine = team(threads=2)
        held, release = threading.Event(), threading.Event()

        def pause(machine, record):  # so that another thread is inside fit at the fork
            held.set()
            release.wait()

        other = threading.Thread(target=lambda: machine.fit(x, y, callbacks=[pause]))
        other.start()
        held.wait()
        expected = tmkit.build({"bank": {"n_clauses": 512}}, {"threads": 1})
        expected.fit(x, y, epochs=3)
        if not (child := os.fork()):
            signal.alarm(30)
            machine.fit(x, y)
            assert_same_state(machine, expected)
            assert (machine.votes(x) == expected.votes(x)).all()
            os._exit(0)
        release.set()
        other.join()
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(PRELUDE + code) == "2 0"


@needs_openmp
@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="threads cannot be bound")
def test_workers_are_not_tied_to_the_core_of_a_bound_main_thread():
    code = """
        team(threads=2)
        print(*sorted(os.sched_getaffinity(max(t.id for t in psutil.Process().threads()
                                               if t.id not in before))))
    """
    prelude = PRELUDE + "        before = {t.id for t in psutil.Process().threads()}"
    cores = " ".join(map(str, sorted(os.sched_getaffinity(0))))
    assert run_python(prelude + code, OMP_PROC_BIND="true") == f"2 {cores}"


@pytest.fixture
def stall_workers():
    """Keeps workers back as busy cores do, with threads even for tiny models."""
    _kernels.always_split(True)
    yield _kernels.stall_workers
    _kernels.stall_workers(None)
    _kernels.always_split(False)


def threaded_task(name, **feedback):
    """(config, x, y) for one of TASKS, with more rows than a tile has."""
    config, shape = TASKS[name]
    x, y = xor_data(600, int(np.prod(shape)), noise=0.1)
    x = x.reshape(-1, *shape)
    if name == "segmentation":
        x, y = x[:40], x[:40] ^ np.roll(x[:40], 1, axis=2)
    if name == "large graphs":
        x, y = x[:40], y[:40]
    if "graph" in name:
        x = tmkit.GraphBatch.from_symbols(x.tolist())
    bank = {"n_clauses": 12} | config.get("bank", {})
    return config | {"bank": bank, "feedback": config.get("feedback", {}) | feedback}, x, y


def on_threads(config, *counts):
    return [tmkit.build(config, {"type": "cpu", "threads": count}) for count in counts]


COALESCED = {"output": "coalesced"}
TASKS = {
    "class_owned": ({}, (12,)),
    "coalesced": (COALESCED, (12,)),
    "focused": ({"feedback": {"focused_negative_sampling": True}}, (12,)),
    "backlog": (COALESCED, (600,)),
    "small images": (COALESCED | {"input": {"type": "conv", "patch_size": 3}}, (6, 6)),
    "large images": (COALESCED | {"input": {"type": "conv", "patch_size": 3}}, (100, 100)),
    "segmentation": ({"input": "segmentation"}, (6, 6)),
    "sparse": ({"bank": {"type": "sparse"}}, (40,)),
    "fuzzy": ({"bank": {"type": "fuzzy"}}, (12,)),
    "graph": ({"input": {"type": "graph", "depth": 2}}, (5,)),
    "large graphs": ({"input": {"type": "graph", "depth": 3}}, (70,)),
    "fuzzy graph": ({"input": {"type": "graph", "depth": 2}, "bank": {"type": "fuzzy"}}, (5,)),
}


@pytest.mark.parametrize("task", TASKS)
def test_no_call_waits_for_a_worker_that_never_starts(task, stall_workers):
    config, x, y = threaded_task(task)
    alone, helped = on_threads(config, 1, 4)
    stall_workers(0)
    for machine in alone, helped:
        machine.fit(x, y)
    assert_same_state(helped, alone)
    np.testing.assert_array_equal(helped.votes(x), alone.votes(x))
    np.testing.assert_array_equal(helped.clause_outputs(x[:20]), alone.clause_outputs(x[:20]))


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize("task", TASKS)
def test_lone_threads_finish_what_a_stalled_team_gives_up(task, mode, stall_workers):
    """Turn 1 comes before any example. The others fall at the start, inside and past a commit."""
    dropout = {"drop_clause_p": 0.2, "drop_granularity": "batch"}
    config, x, y = threaded_task(task, mode=mode, batch_size=8, **dropout)
    alone, helped = on_threads(config, 1, 4)
    for turn in 1, 2, 5, 6, 30:
        stall_workers(turn)
        rests = _kernels.count_rests()
        for machine in alone, helped:
            machine.fit(x, y)
        assert _kernels.count_rests() > rests
        assert_same_state(helped, alone)


def test_a_team_that_gives_up_reports_the_same_votes(stall_workers):
    config, x, y = threaded_task("coalesced", mode="batch", batch_size=8)
    alone, helped = on_threads(config, 1, 2)
    stall_workers(21)
    np.testing.assert_array_equal(helped.update(x, y), alone.update(x, y))


def test_overlapping_calls_each_get_their_own_workers(stall_workers):
    config, x, y = threaded_task("coalesced")
    alone, *machines = on_threads(config, 1, 2, 3, 2, 3)

    def learn(machine):
        for start in range(0, len(x), 20):
            machine.update(x[start : start + 20], y[start : start + 20])
            votes = machine.votes(x)
        return votes

    expected = learn(alone)
    with ThreadPoolExecutor(4) as pool:
        for votes in pool.map(learn, machines):
            np.testing.assert_array_equal(votes, expected)


@pytest.mark.usefixtures("stall_workers")
def test_a_member_pays_its_backlog_while_it_waits():
    config = full_config("coalesced", 801, 67, 3, {"s": 3.0}, {"T": 200})
    x, y = make_data("coalesced", 300, 801, 3, seed=0)
    expected = tmkit.build(config, "reference")
    expected.fit(x, y)
    with paths_taken() as paths:
        for level in supported_levels() + ["checked"] * (not NO_CHECKED_COPY):
            machine = on_cpu(config, level, 2)
            machine.fit(x, y)
            assert_same_state(machine, expected)
    assert NO_CHECKED_COPY or "paid while waiting" in paths


@pytest.mark.usefixtures("stall_workers")
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
def test_large_arrays_are_packed_on_threads(dtype, monkeypatch):
    monkeypatch.setattr(_packing, "PIECE_BYTES", 1000)
    x = np.random.default_rng(0).integers(0, 2, (211, 5, 13)).astype(dtype)
    packed = _packing.pack_on_threads(x, 3)
    np.testing.assert_array_equal(packed.words, pack_bits(x).words)
    assert packed.n_bits == 65
    assert _packing.pack_on_threads(x, 1) is None


@pytest.mark.usefixtures("stall_workers")
def test_a_bad_value_in_a_later_piece_is_named_by_its_own_row(monkeypatch):
    monkeypatch.setattr(_packing, "PIECE_BYTES", 100)
    x, y = xor_data(200, 12)
    x = x.astype(np.uint8)
    x[150, 7] = x[190, 2] = 2
    with pytest.raises(tmkit.DataError, match="has 2 in row 150, column 7"):
        on_threads({}, 2)[0].fit(x, y)


@pytest.mark.parametrize("level", supported_levels())
def test_tmkit_simd_picks_the_kernels(level, monkeypatch):
    chosen, capsule = [], _kernels.capsule
    monkeypatch.setenv("TMKIT_SIMD", f" {level.upper()} ")
    assert CpuBackend.details()["SIMD"].startswith(level)
    monkeypatch.setattr(_kernels, "capsule", lambda n, *kind: chosen.append(n) or capsule(n, *kind))
    tmkit.build({"input": {"n_features": 2}, "output": {"n_classes": 2}}, "cpu")  # makes a bank
    assert chosen[-1] == supported_levels().index(level)


def test_an_impossible_level_is_an_error_and_spares_the_import():
    code = """
        import tmkit
        tmkit.build({}, "reference")
        for backend in "cpu", "auto":
            try:
                tmkit.build({}, backend)
            except tmkit.BackendError as error:
                print(error)
    """
    assert run_python(code, TMKIT_SIMD="avx1024").count("TMKIT_SIMD asks for 'avx1024'") == 2
