"""Memory maps, streams, shards and Dask give the bits that data in memory gives."""

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import tmkit
import tmkit.dask
from tests.support.machines import assert_same_state, trained
from tests.support.outputs import AMOUNTS, CASES, MULTI_LABEL, PARTLY, REGRESSION, X, config
from tmkit import ConfigError, DataError
from tmkit.data import mapped_rows


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped_rows, "_BLOCK_EXAMPLES", 16)
    np.save(tmp_path / "x.npy", X)
    return np.load(tmp_path / "x.npy", mmap_mode="r")


def scores(history):
    return [{key: value for key, value in each.items() if key != "seconds"} for each in history]


@pytest.mark.parametrize("name", CASES)
def test_a_memory_map(name, mapped):
    settings, y = CASES[name]
    machine, expected = tmkit.build(settings), tmkit.build(settings)
    history = machine.fit(mapped, y, validation=(mapped, y))
    assert scores(history) == scores(expected.fit(X, y, validation=(X, y)))
    assert np.isfinite(list(history[0].values())).all()
    assert_same_state(machine, expected)


@pytest.mark.parametrize("name", CASES)
def test_a_stream(name):
    settings, y = CASES[name]
    machine = trained(settings, [(X[:40], y[:40]), (X[40:], y[40:])], shuffle=False)
    assert_same_state(machine, trained(settings, X, y, shuffle=False))


@pytest.mark.parametrize("output", [REGRESSION, MULTI_LABEL])
def test_nan_needs_the_option(output, mapped):
    y = X[:, :2] * 1.0
    y[21, 1] = np.nan
    with pytest.raises(DataError, match=r"row 21.*partly_labelled"):
        trained(config(output), X, y)
    with pytest.raises(DataError, match=r"(?s)(?=.*row 16)(?=.*row 5).*partly_labelled"):
        trained(config(output), mapped, y)
    with pytest.raises(DataError, match="nothing to score"):
        trained(config(output | PARTLY), X, y, validation=(X, y * np.nan))


@pytest.mark.parametrize("form", [list, lambda chunks: lambda: iter(chunks)])
@pytest.mark.parametrize("y", [AMOUNTS[:, 0], AMOUNTS])
def test_a_regression_takes_its_range_from_all_the_chunks(y, form):
    y = (y.T * np.arange(1, len(y) + 1)).T
    chunks = [(X[first : first + 16], y[first : first + 16]) for first in range(0, len(y), 16)]
    machine = trained(config(REGRESSION), form(chunks), shuffle=False)
    assert machine.config["output"]["y_range"] == np.array([y.min(0), y.max(0)]).T.tolist()
    assert_same_state(machine, trained(config(REGRESSION), X, y, shuffle=False))


def test_chunks_that_are_read_once_must_stay_in_the_range_of_the_first():
    chunks = [(X[:2], [0, 5]), (X[2:4], [1, 5]), (X[4:6], [1, 6])]
    assert trained(config(REGRESSION), iter(chunks[:2])).config["output"]["y_range"] == [0, 5]
    with pytest.raises(DataError, match=r"In chunk 2: y goes past .*y_range"):
        trained(config(REGRESSION), iter(chunks))


def test_the_chunks_must_show_every_range():
    settings, y = CASES["partly known targets"]
    with pytest.raises(DataError, match=r"column 0 is nan.*y_range"):
        trained(settings, [(X[:16], y[:16])])


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    options["worker_dashboard_address"] = "127.0.0.1:0"
    with Client(processes=False, set_as_default=False, **options) as client:
        yield client


@pytest.mark.filterwarnings("ignore:These shards must add up")
@pytest.mark.parametrize("name", ["partly known targets", "partly known labels", "one team"])
def test_dask(client, name):
    settings, y = CASES[name]
    lazy = da.from_array(X, (16, 6)), da.from_array(y, 16)
    machine, expected = tmkit.build(settings), tmkit.build(settings)
    history = tmkit.dask.fit(client, machine, *lazy, validation=lazy, shuffle=False)
    assert scores(history) == scores(expected.fit(X, y, validation=(X, y), shuffle=False))
    assert_same_state(machine, expected)
    predicted = client.compute(tmkit.dask.predict(client, machine, lazy[0])).result()
    np.testing.assert_array_equal(predicted, expected.predict(X))


def test_dask_does_not_split_one_team(client):
    settings, y = CASES["one team"]
    with pytest.raises(ConfigError, match="not split"):
        tmkit.dask.fit(client, tmkit.build(settings), da.from_array(X), da.from_array(y), shards=2)


def test_dask_warns_of_a_target_outside_its_range(client):
    machine = tmkit.build(config(REGRESSION | {"y_range": [(0, 3), (0, 700), (0, 1)]}))
    with pytest.warns(UserWarning, match="column 1 lie outside"):
        tmkit.dask.fit(client, machine, da.from_array(X), da.from_array(AMOUNTS))
