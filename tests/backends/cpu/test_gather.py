"""Tables of sites: the fused kernels against the reference, bit for bit."""

import os
from unittest import mock

import numpy as np
import pytest

import tmkit
from tests.support.checked_kernels import NO_CHECKED_COPY
from tests.support.cpu_comparison import TASKS, draw_options, full_config, make_data, on_cpu
from tests.support.machines import assert_same_state, trained
from tests.support.shards import N_ROWS, WEIGHTS, sharded_epoch
from tests.support.windows import as_written
from tmkit.core import loop
from tmkit.plugin import GATHER_OFF, GATHER_ON, GatherInput
from tmkit_cpu import supported_levels

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models", "own_registry")

VARIANTS = [(level, 1) for level in supported_levels()] + [(supported_levels()[-1], 3)]
VARIANTS += [] if NO_CHECKED_COPY else [("checked", 2)]
EXAMPLES = int(os.getenv("TMKIT_TEST_EXAMPLES", "40"))


def table_input(table, n_bits):
    class Listed(GatherInput):
        name = "listed"

        def site_table(self, shape):
            return as_written(table)

    tmkit.register_plugin(Listed)
    return {"type": "listed", "input_shape": [n_bits]}


def constants(on):
    return np.where(on, GATHER_ON, GATHER_OFF)


def position_bits(n_sites, n_bits):
    return constants(
        np.arange(n_sites)[:, None] * (n_bits + 1) > np.arange(1, n_bits + 1) * n_sites
    )


def sliding(n_sites, offsets, step=1):
    return np.arange(n_sites)[:, None] * step + np.asarray(offsets)


def scattered(n_sites, n_features, n_bits):
    return np.random.default_rng(0).integers(GATHER_OFF, n_bits, (n_sites, n_features))


def seen(machine, x, y):
    """Few rows and many are predicted in different ways."""
    machine.fit(x, y)
    results = {"update": machine.update(x[:3], y[:3]), "few": machine.votes(x[-2:])}
    many = x[np.arange(max(len(x), 65)) % len(x)]
    results |= {"many": machine.votes(many), "learning": machine.votes(many, learning=True)}
    return results | machine.state_dict()


def assert_fused_agrees(config, x, y):
    expected = seen(tmkit.build(config, "reference"), x, y)
    for level, threads in VARIANTS:
        machine = on_cpu(config, level, threads)
        with mock.patch.object(loop, "_commit", None):  # so that declining cannot pass
            assert_same_state(seen(machine, x, y), expected)
        assert machine.execution.prediction.fused


def draw_table(rng, pick):
    n_sites, n_features = pick(1, 2, 15, 17, 65, 140), pick(1, 2, 9, 33, 70)
    starts = np.cumsum(rng.choice(pick([1], [1, 1, 1, 4], [2], [0, 1], [7]), n_sites))
    offsets = np.cumsum(rng.choice(pick([1], [0, 1, 1, 3]), n_features))
    table = starts[:: pick(1, 1, -1), None] + offsets[:: pick(1, 1, -1)]
    table -= table.min()
    n_bits = int(table.max()) + pick(1, 1, 70)
    changed = rng.random(table.shape) < pick(0, 0, 0, 0.05, 1)
    table = np.where(changed, rng.integers(GATHER_OFF, pick(0, n_bits, n_bits), table.shape), table)
    columns = [
        table,
        position_bits(n_sites, pick(0, 3, 70))[:, :: pick(1, 1, -1)],
        constants(rng.random((n_sites, pick(0, 0, 5))) < 0.7),
    ]
    return np.hstack([columns[i] for i in rng.permutation(3)]), n_bits


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_any_table_with_any_options(seed):
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    task, n_outputs, (table, n_bits) = pick(*TASKS), pick(2, 3), draw_table(rng, pick)
    config = full_config(task, 1, pick(2, 9, 33), n_outputs, *draw_options(pick, task), seed)
    config["input"] = table_input(table, n_bits)
    assert_fused_agrees(config, *make_data(task, pick(1, 14, 40), n_bits, n_outputs, seed))


@pytest.mark.parametrize(
    ("make_table", "n_rows"),
    [
        pytest.param(lambda: sliding(9, [0, 3]), 530, id="more than a tile of rows"),
        pytest.param(
            lambda: np.hstack([sliding(600, [0, 1, 5], 2), position_bits(600, 9)]),
            35,
            id="several tiles on a tape that slides",
        ),
        pytest.param(lambda: scattered(1100, 3, 90), 35, id="several tiles on any tape"),
        pytest.param(
            lambda: np.hstack([position_bits(1100, 5), sliding(1100, [70, 0, 1], 2)]),
            12,
            id="too many sliding sites for a tape",
        ),
        pytest.param(lambda: scattered(530, 3, 270_000), 12, id="rows too wide for a tape"),
        pytest.param(lambda: scattered(3, 300, 400), 40, id="long clauses on a tape"),
        pytest.param(lambda: sliding(130, range(150)), 30, id="long clauses on one row"),
    ],
)
def test_each_way_of_matching_sites(make_table, n_rows):
    table = make_table()
    n_bits = int(table.max()) + 1
    feedback = {"mode": "batch", "batch_size": 8} if n_rows > 100 else {}
    config = full_config("class_owned", 1, 6, 2, {"s": 20.0, "n_states": 4}, {}, feedback)
    config["input"] = table_input(table, n_bits)
    assert_fused_agrees(config, *make_data("class_owned", n_rows, n_bits, 2, seed=4))


def test_the_table_of_a_convolution_learns_the_same_bits():
    x, y = make_data("class_owned", 100, 28 * 28, 3, seed=1)
    config = full_config("class_owned", 1, 20, 3, {"s": 5.0}, {"weighted": True})
    config["input"] = {"type": "conv", "input_shape": [1, 28, 28], "patch_size": 10}
    images, conv = x.reshape(-1, 1, 28, 28), tmkit.build(config, "cpu")
    conv.fit(images, y)
    config["input"] = table_input(conv._model.layers.input.window.site_table, 28 * 28)
    gathered = trained(config, x, y, backend="cpu")
    assert gathered.execution.learning.fused
    assert np.array_equal(gathered.state_dict()["ta_state"], conv.state_dict()["ta_state"])
    assert np.array_equal(gathered.votes(x), conv.votes(images))


@pytest.mark.parametrize("stride", [1, 3])
def test_a_dilated_convolution(stride):
    config = full_config("coalesced", 1, 9, 3, {"s": 3.0})
    window = {"input_shape": [2, 11, 13], "patch_size": 3, "dilation": 2, "stride": stride}
    config["input"] = {"type": "conv", **window}
    x, y = make_data("coalesced", 40, 2 * 11 * 13, 3, seed=2)
    assert_fused_agrees(config, x.reshape(-1, 2, 11, 13), y)


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
@pytest.mark.parametrize("n_sites", [20, 140])
def test_shards(task, n_sites, monkeypatch):
    config = full_config(task, 1, 10, 3, {"s": 3.0}, {}, {"mode": "batch", "batch_size": 5})
    config["input"] = table_input(sliding(n_sites, [0, 1, 2, 4, 7, 9]), n_sites + 9)
    data = make_data(task, N_ROWS, n_sites + 9, 3, seed=3)
    machine, expected = (
        trained(config, *data, backend="reference", sample_weight=WEIGHTS, epochs=n) for n in (1, 2)
    )
    monkeypatch.delattr(loop, "_commit")
    sharded_epoch(machine, *data, [{"type": "cpu", "threads": 2}] * 2)
    assert_same_state(machine, expected)
