"""Every way that the cpu backend predicts gives the votes of plain arithmetic on the state."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import tmkit
from tests.support.cpu_comparison import CPU_VARIANTS, full_config, make_data, on_cpu
from tmkit.data.bits import pack_bits
from tmkit_cpu import supported_levels

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")

VARIANTS = [variant for variant in CPU_VARIANTS if variant[1] <= 2]


def plain_votes(state, x, learning):
    included = state["ta_state"] >= 128
    false = np.c_[x == 0, x != 0].T.copy()
    fired = np.stack([~false[literals].any(axis=0) for literals in included], axis=1)
    fired &= learning | included.any(axis=1)
    weights = state["weights"].astype(np.int64)
    if weights.ndim == 2:
        return fired @ weights
    by_class = (fired * weights).reshape(len(x), 3, -1)
    half = (by_class.shape[2] + 1) // 2
    return by_class[..., :half].sum(axis=2) - by_class[..., half:].sum(axis=2)


def written_model(task, n_features, n_clauses, top_weight, n_rows=600):
    """Clauses of every length, each true on some row, over data with constant columns."""
    rng = np.random.default_rng(n_clauses)
    output = {"weighted": True} if task == "class_owned" else {}
    config = full_config(task, n_features, n_clauses, 3, None, output)
    x = make_data(task, n_rows, n_features, 3, seed=1)[0]
    x[:, 1::7], x[:, 2::11] = False, True
    state = tmkit.build(config).state_dict()
    shape = state["ta_state"].shape
    true_on_a_row = np.c_[x, ~x][rng.integers(0, n_rows, shape[0])]
    share = rng.choice([0, 0.01, 0.05, 0.3, 1], (shape[0], 1))
    included = (true_on_a_row & (rng.random(shape) < share)) | (rng.random(shape) < 0.1 / shape[1])
    state["ta_state"][:] = np.where(included, 128, 127)
    lowest = 1 if task == "class_owned" else -top_weight
    state["weights"] = rng.integers(lowest, top_weight + 1, state["weights"].shape)
    return config, state, x


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
@pytest.mark.parametrize(
    ("n_features", "n_clauses", "top_weight"),
    [(5, 3, 1), (64, 131, 200), (300, 1100, 1), (70, 2101, 2**31 - 1), (2100, 10, 5)],
)
def test_tiles_and_few_rows(task, n_features, n_clauses, top_weight):
    config, state, x = written_model(task, n_features, n_clauses, top_weight)
    expected = {learning: plain_votes(state, x, learning) for learning in (False, True)}
    assert len(np.unique(expected[False])) > 1
    for variant in VARIANTS:
        machine = on_cpu(config, *variant)
        machine.load_state_dict(state)
        # The second call on a few rows is the first to go by the index of holders.
        for rows in slice(600), slice(1), slice(1, 2), slice(2, 18), slice(18, 35):
            for learning in False, True:
                assert np.array_equal(machine.votes(x[rows], learning), expected[learning][rows])
            assert np.array_equal(machine.predict(x[rows]), expected[False][rows].argmax(axis=1))


def test_more_literals_than_16_bits_can_number():
    config, state, x = written_model("coalesced", 32_800, 12, 5, n_rows=20)
    expected = plain_votes(state, x, False)
    assert len(np.unique(expected, axis=0)) > 1
    for variant in VARIANTS:
        machine = on_cpu(config, *variant)
        machine.load_state_dict(state)
        assert np.array_equal(machine.votes(x), expected)


@pytest.mark.parametrize("level", supported_levels())
def test_a_row_sums_more_large_weights_than_a_word_can_hold(level):
    machine = on_cpu(full_config("coalesced", 1, 70_000, 2), level, 1)
    state = machine.state_dict()
    state["ta_state"][:] = [128, 127]
    state["weights"][:] = [2**31 - 1, 1 - 2**31]
    machine.load_state_dict(state)
    for _ in range(2):
        assert machine.votes([[1]]).tolist() == [[70_000 * (2**31 - 1), 70_000 * (1 - 2**31)]]


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
@pytest.mark.parametrize("fused", [True, False])
def test_single_rows_follow_every_change(task, fused):
    config = full_config(task, 40, 20, 3, {"s": 3.0})
    x, y = make_data(task, 200, 40, 3, seed=5)
    machine = on_cpu(config, *VARIANTS[-1])
    kernels = machine._model.fused
    for step, rows in enumerate(np.array_split(np.arange(200), 8)):
        machine._model.fused = kernels if fused else None
        machine.update(x[rows], y[rows], sequential=step % 2 == 0)
        machine._model.fused = kernels
        expected = plain_votes(machine.state_dict(), x[:12], False)
        assert np.array_equal([machine.votes(row[None])[0] for row in x[:12]], expected)
        assert np.array_equal(machine.predict(x[:12]), expected.argmax(axis=1))


def test_a_single_row_is_checked_like_any_other():
    x, y = make_data("coalesced", 50, 20, 3, seed=6)
    machine = tmkit.build(full_config("coalesced", 20, 30, 3), "cpu")
    with pytest.raises(tmkit.NotFittedError):
        machine.predict(x[:1])
    machine.fit(x, y)
    expected = machine.predict_proba(x)
    for dtype in np.bool_, np.uint8, np.int8, np.int64, np.float16:
        rows = x.astype(dtype)
        assert np.array_equal(machine.predict_proba(rows[:3]), expected[:3])
        assert np.array_equal(machine.predict_proba(rows[:6:2]), expected[:6:2])
        assert np.array_equal(machine.predict_proba(np.asfortranarray(rows[:3])), expected[:3])
    for dtype, value in (np.uint8, 2), (np.int8, -1):
        row = x[:1].astype(dtype)
        row[0, 19] = value
        with pytest.raises(tmkit.DataError, match=f"has {value} in row 0, column 19"):
            machine.predict(row)
    for bad in x[:1, :19], x[0], np.full((1, 20), b"\1"), np.zeros((1, 20), "M8[s]"):
        with pytest.raises(tmkit.DataError):
            machine.predict(bad)


@pytest.mark.parametrize("task", ["class_owned", "coalesced"])
@pytest.mark.parametrize("n_features", [60, 300_000], ids=["array", "hashed"])
def test_sparse_tiles_and_few_rows(task, n_features):
    x, y = make_data(task, 600, 60, 3, seed=7)
    rows, columns = x.nonzero()
    x = csr_array((x[x], (rows, columns * (n_features // 60))), (600, n_features))
    bank = {"type": "sparse", "s": 3.0, "lower_threshold": 7, "negated_literals": True}
    config = full_config(task, n_features, 12, 3, bank)
    machine = tmkit.build(config, "cpu")
    machine.fit(x, y)
    state = machine.state_dict()
    machine.to("reference")
    expected = {learning: machine.votes(x, learning) for learning in (False, True)}
    assert len(np.unique(expected[False])) > 3
    for variant in VARIANTS:
        machine = on_cpu(config, *variant)
        machine.load_state_dict(state)
        for part in slice(600), slice(1), slice(1, 33), slice(33, 66):
            for learning in False, True:
                assert np.array_equal(machine.votes(x[part], learning), expected[learning][part])


@pytest.mark.parametrize("n_bits", [1, 15, 16, 17, 63, 64, 65, 112, 200])
@pytest.mark.parametrize("n_rows", [1, 2, 70])
def test_packing_equals_numpy_and_sees_every_byte(n_rows, n_bits):
    x = np.random.default_rng(n_bits).integers(0, 2, (n_rows, n_bits), np.uint8)
    padded = np.pad(x, [(0, 0), (0, -n_bits % 64)])
    expected = np.packbits(padded, axis=1, bitorder="little").view(np.uint64)
    for same in x, x.astype(float), np.asfortranarray(x), (x * 6).view(np.bool_):
        assert np.array_equal(pack_bits(same).words, expected)
    for row, column in (0, 0), (n_rows // 2, n_bits // 2), (n_rows - 1, n_bits - 1):
        bad = x.copy()
        bad[row, column] = 128
        with pytest.raises(tmkit.DataError, match=f"128 in row {row}, column {column}"):
            pack_bits(bad)
