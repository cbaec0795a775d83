"""`fit` and prediction on data that is never in memory whole: chunks and memory maps."""

import signal
import tracemalloc
import weakref
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.array_utils import byte_bounds

import tmkit
from tests.support.every_kind import CONFIGS, N_ROWS, cut, task
from tests.support.machines import assert_same_state, trained
from tmkit.core import draws, schedule
from tmkit.core.protocols import Examples
from tmkit.data import mapped_rows
from tmkit.plugin import PatchExamples
from tmkit.sources import permutation_parts
from tmkit_standard.flat import FlatExamples

WEIGHTS = np.linspace(0, 1, N_ROWS)
DENSE = [name for name in CONFIGS if name != "graph"]


def mapped(path, array, mode="r"):
    np.save(path, array.toarray() if hasattr(array, "toarray") else array)
    return np.load(path, mmap_mode=mode)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(mapped_rows, "_BLOCK_BITS", 12 * 19)
    monkeypatch.setattr(mapped_rows, "_RESIDENT_BYTES", 100)
    monkeypatch.setattr(permutation_parts, "_SORTED_AT_A_TIME", 25)


@pytest.mark.parametrize("name", CONFIGS)
def test_the_size_of_chunks_changes_nothing(name):
    config, x, y = task(name)
    expected = trained(config, x, y, sample_weight=WEIGHTS, epochs=2, shuffle=False)
    chunks = cut([13, 0, 2, 1, 16], x, y, WEIGHTS)
    assert_same_state(trained(config, chunks, epochs=2, shuffle=False), expected)


def test_each_chunk_is_shuffled_by_the_documented_key():
    config, x, y = task("coalesced, batch")
    assert_same_state(trained(config, [(x, y)], epochs=2), trained(config, x, y, epochs=2))
    expected = tmkit.build(config)
    for epoch in range(2):
        key = draws.stream(3, draws.Purpose.SHUFFLE, epoch)
        later = 30 + draws.permutation(draws.derive(key, 2**62 + 30), 31)
        order = np.concatenate([draws.permutation(key, 30), later])
        expected.fit(x[order], y[order], shuffle=False)
    assert_same_state(trained(config, lambda: iter(cut([30, 31], x, y)), epochs=2), expected)


def test_an_input_layer_need_not_know_how_to_join(monkeypatch):
    config, x, y = task("coalesced, batch")
    monkeypatch.setattr(FlatExamples, "join", Examples.join)
    monkeypatch.setattr(PatchExamples, "join", Examples.join)
    expected = trained(config, x, y, shuffle=False)
    assert_same_state(trained(config, cut([13, 2], x, y), shuffle=False), expected)
    config, x, y = task("conv, coalesced")  # which matches in a way of its own
    with pytest.raises(tmkit.DataError, match=r"multiple of feedback\.batch_size"):
        trained(config, cut([13], x, y))


def test_chunks_may_be_written_over_and_are_let_go():
    config, x, y = task("sparse")
    alive = []

    def chunks():
        for chunk in cut([13], x, y):
            own = chunk[0].copy()
            alive.append(weakref.ref(own))
            yield own, chunk[1]
            own.indices[:] = 0
            assert sum(ref() is not None for ref in alive) == 1

    assert_same_state(trained(config, chunks, shuffle=False), trained(config, x, y, shuffle=False))


def interrupt_span(monkeypatch, number):
    learn_span, calls = schedule.learn_span, []

    def interrupted(*arguments):
        learn_span(*arguments)
        calls.append(None)
        if len(calls) == number:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(schedule, "learn_span", interrupted)


@pytest.mark.parametrize("name", ["coalesced", "segmentation"])
@pytest.mark.parametrize("source", ["chunks", "map"])
def test_an_interrupted_epoch_resumes(name, source, small_blocks, monkeypatch, tmp_path):
    config, x, y = task(name)
    data = [cut([13], x, y)] if source == "chunks" else [mapped(tmp_path / "x.npy", x), y]
    expected, machine = trained(config, *data, epochs=2), tmkit.build(config)
    interrupt_span(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        machine.fit(*data, epochs=2)
    assert machine.state_dict()["progress"][3] > 0
    machine.save(tmp_path / "model")
    machine = tmkit.load(tmp_path / "model")
    machine.fit(*data, epochs=2)
    assert_same_state(machine, expected)


def test_the_rest_of_a_half_read_iterator_is_not_skipped(monkeypatch):
    config, x, y = task("coalesced", 64)
    machine, chunks = tmkit.build(config), iter(cut([16], x, y))
    interrupt_span(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        machine.fit(chunks)
    machine.fit(chunks)
    assert machine.state_dict()["progress"][0] == 64


def test_a_bad_chunk_is_named_and_training_resumes_once_it_is_mended():
    config, x, y = task("coalesced, batch")
    spoilt, machine = x.copy(), tmkit.build(config)
    spoilt[30, 5] = 7
    with pytest.raises(tmkit.DataError, match=r"In chunk 2: .* 7 in row 4, column 5"):
        machine.fit(cut([13], spoilt, y))
    machine.fit(cut([13], x, y))
    assert_same_state(machine, trained(config, cut([13], x, y)))


def test_chunks_supply_names_and_must_keep_their_columns():
    config, x, y = task("class_owned")
    table = pd.DataFrame(x, columns=list("abcdefghijkl"))
    assert trained(config, cut([13], table, y)).feature_names == list(table)
    with pytest.raises(tmkit.DataError, match="In chunk 1: Column 0 of x is 'l'"):
        trained(config, [(table, y), (table.iloc[:, ::-1], y)])


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda x, y: x, {}, "y is missing"),
        (lambda x, y: x[:, :2].tolist(), {}, "y is missing"),
        (lambda x, y: [x, x], {}, "y is missing"),
        (lambda x, y: [(x, None)], {}, "y is missing"),
        (lambda x, y: [(x, y)], {"sample_weight": WEIGHTS}, "their own weights"),
        (lambda x, y: [(x, y, 2 * WEIGHTS)], {}, "from 0 to 1"),
        (lambda x, y: iter([(x, y)]), {"epochs": 2}, "only once"),
        (lambda x, y: [(x[:0], y[:0])], {}, "no rows"),
        (lambda x, y: [(x[:0], y)], {}, "no rows"),
        (lambda x, y: lambda: None, {}, "must return chunks"),
    ],
)
def test_what_is_no_stream_is_refused(make, options, message):
    config, x, y = task("class_owned")
    machine = tmkit.build(config)
    with pytest.raises(tmkit.DataError, match=message):
        machine.fit(make(x, y), **options)
    assert machine.config == tmkit.build(config).config


def test_a_stream_has_a_progress_bar_validation_and_callbacks(capsys, monkeypatch):
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    config, x, y = task("class_owned")
    machine, stop = tmkit.build(config), lambda _, record: record["epoch"] == 2
    history = machine.fit(
        cut([13], x, y), epochs=9, validation=(x, y), callbacks=stop, progress=True
    )
    assert [record["epoch"] for record in history] == [1, 2]
    assert history[-1]["val_accuracy"] == (machine.predict(x) == y).mean()
    assert "122 rows" in capsys.readouterr().err


@given(st.integers(1, 300), st.integers(1, 70), st.integers(0, 2**64 - 1))
@settings(max_examples=30)
def test_the_parts_of_a_permutation(n, size, key):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(permutation_parts, "_SORTED_AT_A_TIME", 25)
        patch.setattr(permutation_parts, "_DRAWN_AT_A_TIME", 64)
        parts = list(
            permutation_parts.permutation_parts(partial(draws.derive, np.uint64(key)), n, size)
        )
    assert {len(part) for part in parts[:-1]} <= {size}
    np.testing.assert_array_equal(np.concatenate(parts), draws.permutation(np.uint64(key), n))


@pytest.mark.parametrize("name", DENSE)
def test_a_memory_map_gives_the_model_and_results_of_memory(name, small_blocks, tmp_path):
    config, x, y = task(name)
    order = np.argsort(y.reshape(N_ROWS, -1).max(axis=1))  # so that no block has every class
    x, y, weights = x[order], y[order], 5 * WEIGHTS
    files = [mapped(tmp_path / f"{i}.npy", array) for i, array in enumerate((x, y, weights))]
    options = {"epochs": 2, "shuffle": name != "regression"}
    expected = trained(config, x, y, sample_weight=weights, **options)
    machine = trained(config, *files[:2], sample_weight=files[2], **options)
    assert_same_state(machine, expected)
    assert machine.config == expected.config
    for method in ("predict", "votes", "clause_outputs"):
        got, wanted = getattr(machine, method)(files[0]), getattr(machine, method)(x)
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("mode", ["r+", "c"])
@pytest.mark.parametrize("order", "CF")
def test_views_and_unsaved_changes_of_a_map(mode, order, small_blocks, tmp_path):
    config, x, y = task("multi_label")
    file = mapped(tmp_path / "x.npy", np.zeros((2 * N_ROWS, 13), ">f4", order), mode)
    view, labels = np.asarray(file)[::-2, 1:], pd.DataFrame(y, columns=list("abc"))
    view[:] = x
    machine = trained(config, view, labels, epochs=2)
    assert_same_state(machine, trained(config, x, y, epochs=2))
    assert machine.class_names == list("abc")
    np.testing.assert_array_equal(view, x)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(61,), (61, 12), (61, 1, 3, 4), (9, 40)])
def test_a_map_is_read_a_short_stretch_at_a_time(order, shape, small_blocks, monkeypatch, tmp_path):
    x = np.random.default_rng(0).integers(0, 99, shape, np.int16)
    file, stretches = mapped(tmp_path / "x.npy", np.asarray(x, order=order)), []
    monkeypatch.setattr(mapped_rows, "_release", lambda view: stretches.append(byte_bounds(view)))
    rows = np.arange(1, len(x), 3)
    np.testing.assert_array_equal(np.asarray(mapped_rows.MappedRows(file, rows)), x[rows])
    assert max(high - low for low, high in stretches) <= mapped_rows._RESIDENT_BYTES


def test_a_map_is_checked_to_its_end_before_anything_is_learned(small_blocks, tmp_path):
    config, x, y = task("class_owned")
    machine, file = trained(config, x, y), mapped(tmp_path / "x.npy", x, "r+")
    before = machine.state_dict()
    with pytest.raises(tmkit.DataError, match="x has 61 rows but y has 60"):
        machine.fit(file, y[1:])
    with pytest.raises(tmkit.DataError, match="at least one positive"):
        machine.fit(file, y, sample_weight=0 * WEIGHTS)
    file[60, 2] = 3
    for call in (lambda: machine.fit(file, y), lambda: machine.predict(file)):
        with pytest.raises(tmkit.DataError, match=r"is row 57 of the data: .* 3 in row 3, col"):
            call()
    assert_same_state(machine, before)


def test_memory_does_not_grow_with_a_map(monkeypatch, tmp_path):
    monkeypatch.setattr(mapped_rows, "_BLOCK_EXAMPLES", 1 << 12)
    monkeypatch.setattr(permutation_parts, "_SORTED_AT_A_TIME", 1 << 14)
    peaks = []
    for n_rows in (1 << 15, 1 << 17):
        x = mapped(tmp_path / f"x{n_rows}.npy", np.ones((n_rows, 128), np.bool_))
        y = mapped(tmp_path / f"y{n_rows}.npy", np.arange(n_rows) % 2)
        tracemalloc.start()
        trained({"bank": {"n_clauses": 2}}, x, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    if psutil.LINUX:
        before = psutil.Process().memory_info().rss
        assert x.all()  # which brings back the pages that fit has let go of
        assert psutil.Process().memory_info().rss - before > x.nbytes / 2


def test_chunks_that_were_used_up_for_the_range_say_so():
    chunks = iter([(np.eye(2, dtype=bool), [0.0, 1.0])] * 2)
    with pytest.raises(tmkit.DataError, match=r"nothing has been learned\. Set output\.y_range"):
        tmkit.build({"output": "regression"}).fit(lambda: chunks)
