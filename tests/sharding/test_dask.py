"""`tmkit.dask` on one shared cluster of two worker processes, on this computer's loopback."""

import pickle
import re
import signal
import threading
import time
from contextlib import contextmanager
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tmkit
import tmkit.dask
from tests.support.every_kind import N_ROWS, cut, task
from tests.support.machines import assert_same_state, trained
from tests.support.spans import die_at, slow_down
from tmkit.core import Reader
from tmkit.dask import _training
from tmkit.sklearn import TsetlinClassifier

SIZES = (13, 0, 2, 30, 16)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {"temporary-directory": str(tmp_path_factory.mktemp("dask"))}
    settings["distributed.worker.profile.enabled"] = False
    settings["distributed.admin.tick.interval"] = "1s"  # an idle cluster then costs little
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=100,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def lazy(array):
    """With the features cut too."""
    return da.from_array(array, (SIZES, *[2] * (array.ndim - 1)))


def partitions(x, y, *others):
    """The arguments that Dask users would have for such data."""
    if isinstance(x, np.ndarray):
        return lazy(x), da.from_array(y, 7)
    return ([dask.delayed(chunk, traverse=False) for chunk in cut(SIZES, x, y)],)


@pytest.mark.parametrize(
    ("name", "shards"),
    [
        ("class_owned", None),
        ("coalesced, batch", None),
        ("regression", None),
        ("segmentation, coalesced", None),
        ("sparse, class_owned", None),
        ("graph", 1),
    ],
)
def test_the_bits_of_one_machine_fed_the_same_chunks(client, name, shards):
    config, x, y = task(name)
    machine = tmkit.build(config)
    expected = trained(config, [(x, y)], epochs=0)  # so that all the targets settle its sizes
    expected = trained(expected.config, cut(SIZES, x, y), epochs=2)
    options = {"epochs": 2, "shards": shards, "checkpoint_every": 2}
    history = tmkit.dask.fit(client, machine, *partitions(x, y), **options)
    assert [record["epoch"] for record in history] == [1, 2]
    assert_same_state(machine, expected)


def test_a_dataframe_with_weights_validation_and_sorted_classes(client, monkeypatch):
    config, x, y = task("focused")
    table = pd.DataFrame(x, columns=list("abcdefghijkl")).assign(y=y, w=np.arange(N_ROWS))
    table = table.sort_values("y", ignore_index=True)
    frame, columns = dd.from_pandas(table, npartitions=3), list(table)[:12]

    def run(fit, data):
        x, y = data[columns], data["y"]
        history = fit(x, y, sample_weight=data["w"], validation=(x, y), epochs=2, shuffle=False)
        return [record["val_accuracy"] for record in history]

    expected, machine = tmkit.build(config), tmkit.build(config)
    scores = run(expected.fit, table)
    monkeypatch.delattr(Reader, "read")  # in this process alone: no row may be read here
    assert run(partial(tmkit.dask.fit, client, machine), frame) == scores
    assert_same_state(machine, expected)
    assert machine.feature_names == columns


def test_chunks_have_the_weights_and_scores_of_one_machine(client):
    config, x, y = task("sparse, class_owned")
    chunks = [(x, y), (x, y, np.linspace(0, 0.5, N_ROWS))]
    given = [dask.delayed(chunk, traverse=False) for chunk in [*chunks, (x, y, 2 * y)]]
    machine, expected = tmkit.build(config), trained(config, chunks)
    [record] = tmkit.dask.fit(client, machine, given[:2], validation=given[:1] * 2)
    assert_same_state(machine, expected)
    assert record["val_accuracy"] == (expected.predict(x) == y).mean()
    with pytest.raises(tmkit.DataError, match=r"In partition 2: .* from 0 to 1"):
        tmkit.dask.fit(client, machine, given)
    with pytest.raises(tmkit.DataError, match="not weighted"):
        tmkit.dask.fit(client, machine, given[:1], validation=given[:2])


def test_the_client_is_warned_of_targets_out_of_range(client):
    config, x, y = task("regression")
    machine = trained(config, x, y)
    with pytest.warns(UserWarning, match="outside y_range"):
        tmkit.dask.fit(client, machine, da.from_array(x, (40, -1)), np.r_[y[1:], 9], epochs=0)


def test_rows_pair_up_by_position_if_the_indexes_are_unrelated(client):
    config, x, y = task("class_owned")
    tables = pd.DataFrame(x), pd.Series(y, np.arange(N_ROWS) + 5)
    machine = tmkit.build(config)
    tmkit.dask.fit(client, machine, *(dd.from_pandas(t, 2) for t in tables), shuffle=False)
    assert_same_state(machine, trained(config, x, y, shuffle=False))


def test_the_client_gets_models_and_summaries_but_no_rows(client, monkeypatch):
    x = da.random.default_rng(0).integers(0, 2, (40_000, 64), np.uint8, chunks=(10_000, -1))
    machine, gather, received = tmkit.build({"bank": {"n_clauses": 4}}), Client._gather, []

    async def noting(*arguments, **options):
        received.append(await gather(*arguments, **options))
        return received[-1]

    monkeypatch.setattr(Client, "_gather", noting)
    tmkit.dask.fit(client, machine, x, x[:, 0])
    assert machine.state_dict()["progress"][0] == 40_000
    assert 1024 < len(pickle.dumps(received)) < 10_000  # 1,024 automata


def test_sequential_feedback_with_shared_clauses_warns_and_is_exact(client):
    config, x, y = task("coalesced")
    machine = tmkit.build(config)
    with pytest.warns(UserWarning, match="every example") as caught:
        tmkit.dask.fit(client, machine, lazy(x), y, shuffle=False, validation=(x, y))
    assert caught[0].filename == __file__
    assert_same_state(machine, trained(config, x, y, shuffle=False))


def test_a_checkpoint_resumes_on_a_cluster_or_on_one_machine(client, monkeypatch, tmp_path):
    config, x, y = task("class_owned, batch")
    path, learn = tmp_path / "new" / "model.tmk", _training.ClusterSource._learn

    def fail_in_the_third_round(source, model, job, parts):
        if job.rows.start > 8:
            raise KeyboardInterrupt
        return learn(source, model, job, parts)

    with monkeypatch.context() as patch:
        patch.setattr(_training.ClusterSource, "_learn", fail_in_the_third_round)
        options = {"checkpoint": path, "checkpoint_every": 1}
        with pytest.raises(KeyboardInterrupt):
            tmkit.dask.fit(client, tmkit.build(config), lazy(x), y, **options)
    there, here = tmkit.load(path), tmkit.load(path)
    assert here.state_dict()["progress"][0] == 40
    tmkit.dask.fit(client, there, lazy(x), y, checkpoint=path)
    here.fit(cut(SIZES, x, y))
    for machine in (here, there, tmkit.load(path)):
        assert_same_state(machine, trained(config, cut(SIZES, x, y)))


@pytest.mark.parametrize(("name", "reason"), [("sparse", "active literals"), ("graph", "messages")])
def test_coupled_clauses_learn_on_one_worker_unless_shards_are_asked_for(client, name, reason):
    config, x, y = task(name)
    machine = tmkit.build(config)
    with pytest.raises(tmkit.ConfigError, match=f"{reason}.* Leave out shards"):
        tmkit.dask.fit(client, machine, *partitions(x, y), shards=2)
    assert machine.config == tmkit.build(config).config
    tmkit.dask.fit(client, machine, *partitions(x, y), shuffle=False)
    assert_same_state(machine, trained(config, x, y, shuffle=False))


def test_bad_data_is_refused_before_anything_is_learned(client, tmp_path):
    config, x, y = task("class_owned")
    machine, spoilt = trained(config, x, y), x.copy()
    before, spoilt[-1, 3] = machine.state_dict(), 5
    frame = dd.from_pandas(pd.DataFrame(x), npartitions=2)
    halves = dd.from_pandas(pd.DataFrame(x[:60]), npartitions=2)
    for data, message in [
        ((halves, halves[0].partitions[[1, 0]]), "different orders"),
        ((halves, frame[0]), "30 rows but y has 31. Take both from one DataFrame"),
        ((lazy(spoilt), y), "In partition 4: .* 5 in row 15, column 3"),
        ((lazy(x), y[1:]), "x has 61 rows but y has 60"),
        ((frame, y), "unknown lengths"),
        ((frame, lazy(y)), "x has 2 partitions but y has 5"),
        ((frame, frame[0].map_partitions(lambda part: part[::-1])), "different orders"),
        ((x, y), r"use Machine\.fit"),
        (([],), "no rows"),
    ]:
        with pytest.raises(tmkit.DataError, match=message):
            tmkit.dask.fit(client, machine, *data)
    for option in ("shards", "checkpoint_every", "epochs"):
        with pytest.raises(tmkit.ConfigError, match=option):
            tmkit.dask.fit(client, machine, lazy(x), y, **{option: -1})
    for path, error in (tmp_path, tmkit.ConfigError), (f"{__file__}/a/b.tmk", NotADirectoryError):
        with pytest.raises(error, match=re.escape(str(path))):
            tmkit.dask.fit(client, machine, lazy(x), y, checkpoint=path)
    assert_same_state(machine, before)


@pytest.mark.parametrize(
    ("name", "output", "options"),
    [
        ("conv", "predict", {}),
        ("coalesced", "predict_proba", {"method": "softmax"}),
        ("segmentation", "vote_map", {}),
        ("segmentation", "votes", {}),
    ],
)
def test_prediction_over_an_array(client, name, output, options):
    config, x, y = task(name)
    machine = trained(config, x, y)
    expected = getattr(machine, output)(x, **options)
    result = tmkit.dask.predict(client, machine, lazy(x), output, **options)
    machine.fit(x, y)  # which must not change the lazy result
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(client.compute(result).result(), expected, strict=True)


def test_prediction_over_a_list_of_graph_batches(client):
    config, x, y = task("graph")
    machine = trained(config, x, y)
    results = tmkit.dask.predict(client, machine, client.scatter([x[:20], x[20:]], hash=False))
    np.testing.assert_array_equal(
        np.concatenate(client.gather(client.compute(results))), machine.predict(x)
    )


def test_an_estimator_predicts_over_a_raw_dataframe(client):
    table = pd.DataFrame({"size": np.arange(40.0), "colour": ["red", "blue"] * 20})
    table.index += 100
    model = TsetlinClassifier(epochs=3).fit(table, np.where(table["size"] > 20, "big", "small"))
    frame = dd.from_pandas(table, npartitions=3)
    frame, table = frame[frame["size"] > 15], table[table["size"] > 15]  # one partition is empty
    lazy_results = [
        tmkit.dask.predict(client, model, frame, o) for o in ("predict", "predict_proba")
    ]
    labels, chances = client.gather(client.compute(lazy_results))
    assert labels.tolist() == model.predict(table).tolist()
    pd.testing.assert_frame_equal(chances, pd.DataFrame(model.predict_proba(table), table.index))


def test_prediction_refuses_at_once(client):
    config, x, y = task("class_owned")
    machine = trained(config, x, y)
    for arguments, error, message in [
        ((machine, lazy(x[:, 2:])), tmkit.DataError, "10 features"),
        ((machine, x), tmkit.DataError, "own predict"),
        ((machine, lazy(x), "save"), tmkit.ConfigError, "output must be one of"),
        ((tmkit.build(config), lazy(x)), tmkit.NotFittedError, "fit first"),
        ((TsetlinClassifier(), lazy(x)), tmkit.NotFittedError, "fit first"),
        (("model.tmk", lazy(x)), tmkit.ConfigError, "not a str"),
    ]:
        with pytest.raises(error, match=message):
            tmkit.dask.predict(client, *arguments)


def test_a_round_that_keeps_losing_workers_is_given_up(client, monkeypatch):
    def lose(*_):
        raise tmkit.dask._cluster.WorkerLost("a worker")

    config, x, y = task("class_owned")
    monkeypatch.setattr(_training.ClusterSource, "_learn", lose)
    with pytest.raises(tmkit.BackendError, match="lost 4 times"):
        tmkit.dask.fit(client, tmkit.build(config), lazy(x), y)


def test_scattered_partitions_that_are_lost_are_named(client, monkeypatch):
    config, x, y = task("class_owned")
    machine, chunks = tmkit.build(config), client.scatter([(x, y)], hash=False)
    monkeypatch.setattr(tmkit.dask._cluster, "_SECONDS_TO_NOTICE_A_LOSS", 0)
    with pytest.raises(tmkit.BackendError, match="scattered partitions"):
        # Dask cancels lost data and all that depends on it.
        tmkit.dask.fit(client, machine, chunks, epochs=2, callbacks=lambda *_: chunks[0].cancel())
    assert_same_state(machine, trained(config, x, y))


def wait_until_idle(client):
    deadline = time.monotonic() + 60
    while any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def ctrl_c_while_running(client, task_name):
    """The block must end within a second of it, and the workers must then come to rest."""
    pressed, over = [], threading.Event()

    def press():
        while not over.wait(0.02):
            running = client.run(lambda dask_worker: list(dask_worker.active_keys))
            if task_name in str(running):
                pressed.append(time.monotonic())
                return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    (finger := threading.Thread(target=press)).start()
    try:
        with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps the traceback
            yield
        assert time.monotonic() - pressed[0] < 1
    finally:
        over.set()
        finger.join()
        signal.signal(signal.SIGINT, handler)
    wait_until_idle(client)
    del kept


@pytest.mark.parametrize("name", ["class_owned, batch", "coalesced, batch"])
def test_ctrl_c_in_a_round_leaves_the_last_checkpoint(client, name, tmp_path):
    config, x, y = task(name)
    machine, path = tmkit.build(config), tmp_path / "model.tmk"
    tmkit.dask.fit(client, machine, lazy(x), y, checkpoint=path)
    client.run(slow_down, 1.5)
    try:
        with ctrl_c_while_running(client, "learn_round"):
            tmkit.dask.fit(client, machine, lazy(x), y, checkpoint=path)
    finally:
        client.run(slow_down, 0)
    assert_same_state(machine, tmkit.load(path))
    tmkit.dask.fit(client, machine, lazy(x), y)
    assert_same_state(machine, trained(config, cut(SIZES, x, y), epochs=2))


def test_ctrl_c_in_the_last_merge_of_an_epoch_repeats_no_row(client, monkeypatch):
    config, x, y = task("coalesced, batch")
    machine, merge = tmkit.build(config), _training.sharding.merge

    def interrupted(*arguments):
        merge(*arguments)
        raise KeyboardInterrupt  # which the machine holds back until here

    with monkeypatch.context() as patch:
        patch.setattr(_training.sharding, "merge", interrupted)
        with pytest.raises(KeyboardInterrupt):
            tmkit.dask.fit(client, machine, lazy(x), y)
    tmkit.dask.fit(client, machine, lazy(x), y)
    assert_same_state(machine, trained(config, cut(SIZES, x, y)))


@pytest.mark.parametrize("work", ["fit", "predict"])
def test_ctrl_c_while_rows_are_read_changes_nothing_and_reads_no_more(client, work):
    def slow_read(rows):
        time.sleep(1)
        return rows

    config, x, y = task("class_owned")
    machine = trained(config, x, y)
    before = machine.state_dict()
    rows = da.from_array(x, (1, -1)).map_blocks(slow_read, meta=x[:0])
    began = time.monotonic()
    with ctrl_c_while_running(client, "slow_read"):
        if work == "fit":
            tmkit.dask.fit(client, machine, rows, y)
        else:
            tmkit.dask.predict(client, machine, rows).compute(scheduler=client.get)
    assert time.monotonic() - began < N_ROWS / 4  # two workers would need twice that to read all
    assert_same_state(machine, before)


@pytest.mark.parametrize(("name", "victim"), [("class_owned, batch", 1), ("coalesced, batch", 0)])
def test_a_worker_is_killed_mid_run(client, name, victim, caplog):
    """The first worker is the one that adds up the votes."""
    client.wait_for_workers(2)
    config, x, y = task(name)
    machine, address = tmkit.build(config), sorted(client.nthreads())[victim]
    client.run(die_at, N_ROWS + 20, workers=[address])
    tmkit.dask.fit(client, machine, lazy(x), y, epochs=3, checkpoint_every=1)
    assert address not in client.nthreads()
    assert f"{address} was lost. Resuming from the checkpoint at row 8 of epoch 2" in caplog.text
    assert_same_state(machine, trained(config, cut(SIZES, x, y), epochs=3))
    # The survivor must not go on waiting for the votes of the dead.
    wait_until_idle(client)
