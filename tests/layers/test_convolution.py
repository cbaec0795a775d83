"""The conv input against its written rules, and what it does with bad input."""

import sys

import numpy as np
import pytest
from scipy.stats import chisquare

import tmkit
from tests.support.machines import SMALL_OUTPUTS, assert_same_state, small_task
from tests.support.processes import run_python
from tests.support.windows import cut_patches, including, matching, random_bits, with_clauses
from tmkit.plugin import Window, draws


def conv(shape, patch_size, **options):
    return {"type": "conv", "input_shape": shape, "patch_size": patch_size, **options}


def small(layer, **slots):
    return tmkit.build({"input": layer, "bank": {"n_clauses": 6, "s": 3.0}, **slots})


def test_feature_counts_and_position_bits(backend):
    machine = small(conv([1, 28, 28], 10), output={"n_classes": 2})
    assert machine.included_mask().shape == (12, 2 * 136)
    # One set pixel picks grid position (2, 3), and each clause asks for one position bit.
    x = np.zeros((1, 6, 6), bool)
    x[0, 2, 3] = True
    clauses = including(11, *([0, bit] for bit in range(1, 11)))
    outputs = with_clauses(conv([1, 6, 6], 1), clauses, backend).clause_outputs(x)
    assert "".join(map(str, outputs[0])) == "1100011100"


@pytest.mark.parametrize("positions", [False, True])
@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [
        ([2, 11], [3], [2]),
        ([3, 4, 7], [3, 2], [1, 1]),
        ([1, 9, 5], [2, 3], [3, 2]),
        ([2, 3, 4, 6], [2, 3, 2], [1, 1, 3]),
        ([2, 3, 5], [2, 2], [2**31 - 1, 1]),
    ],
    ids=str,
)
def test_a_clause_fires_if_it_matches_any_patch(backend, shape, size, stride, positions):
    x = random_bits(12, *shape)
    patches = np.array([cut_patches(image, size, stride, 0, positions) for image in x])
    patches = patches.reshape(len(x), -1, patches.shape[-1])
    random, n_literals = np.random.default_rng(1), 2 * patches.shape[-1]
    included = np.array([random.permutation(n_literals) < 4 for _ in range(60)])
    expected = matching(included, patches).any(axis=1)
    assert 0.05 < expected.mean() < 0.95
    layer = conv(shape, size, stride=stride, position_encoding=positions)
    machine = with_clauses(layer, included, backend)
    np.testing.assert_array_equal(machine.clause_outputs(x), expected)
    np.testing.assert_array_equal(machine.votes(x)[:, 0], expected.sum(axis=1))


@pytest.mark.parametrize(("output", "y"), [({"T": 1e6}, 1), ({"T": 1e-3}, 0)], ids=["Ia", "II"])
def test_the_teaching_patch_is_the_drawn_one_among_the_matches(backend, output, y):
    """Every clause asks for a set bit, and then shows in its position literals where it learned."""
    n_clauses, x = 4000, np.zeros((1, 1, 3, 7), bool)
    matches = np.array([0, 5, 6, 13, 20])
    x.reshape(-1)[matches] = True
    machine = with_clauses(conv([1, 3, 7], 1), including(9, *[[0]] * n_clauses), backend)
    machine.set_options(s=1e12, **output)
    machine.update(x, [y])
    learned = machine.included_mask()
    taught = np.flatnonzero(learned.sum(axis=1) > 1)
    bits = learned[taught, 1:9] == bool(y)  # Type II includes the literals that were false
    patch = 7 * bits[:, :2].sum(axis=1) + bits[:, 2:].sum(axis=1)
    assert len(taught) > 0.9 * n_clauses
    assert (patch == matches[draws.below(draws.stream(0, 8, 0, 0, taught), len(matches))]).all()
    assert chisquare(np.bincount(patch)[matches]).pvalue > 0.001


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_a_window_over_the_whole_input_is_the_flat_machine(task, mode):
    config, x, y = small_task(task, mode=mode, batch_size=7)
    flat = tmkit.build(config)
    flat.fit(x, y, epochs=2)
    for shape in [1, 12], [2, 2, 3], [1, 2, 3, 2]:
        machine = tmkit.build(config | {"input": conv(shape, shape[1:])})
        machine.fit(x.reshape(-1, *shape), y, epochs=2)
        assert_same_state(machine, flat)
        np.testing.assert_array_equal(machine.votes(x), flat.votes(x))


def test_one_axis_is_two_with_a_height_of_one():
    x, y = random_bits(30, 2, 9), np.arange(30) % 3
    series, image = (small({"type": "conv", "patch_size": size}) for size in ([3], [1, 3]))
    series.fit(x, y)
    image.fit(x[:, :, None], y)
    assert_same_state(series, image)


# Reading clauses


def test_patches_regions_and_expressions():
    # 12 window bits, then 3 row bits and 4 column bits.
    clauses = [[0, ~5, 7, ~7], [11, 12, 13, ~14, ~17], [15, ~18], [14, ~12], []]
    machine = with_clauses(conv([2, 5, 7], [2, 3]), including(19, *clauses))
    assert machine.clause_patch(0).tolist() == [[[1, 0, 0], [0, 0, -1]], [[0, 2, 0], [0, 0, 0]]]
    assert [machine.clause_info(j)["region"] for j in range(5)] == [
        {"row": (0, 3), "column": (0, 4)},
        {"row": (2, 2), "column": (0, 2)},
        {"row": (0, 3), "column": (1, 3)},
        {"row": (3, 0), "column": (0, 4)},
        {"row": (0, 3), "column": (0, 4)},
    ]
    assert [machine.clause_expression(j) for j in range(5)] == [
        "x[0,0,0] AND x[1,0,1] AND NOT x[0,1,2] AND NOT x[1,0,1]",
        "x[1,1,2] AND row == 2 AND column <= 2",
        "1 <= column <= 3",
        "3 <= row <= 0",
        "TRUE",
    ]
    assert machine.rules()[2].startswith("IF 1 <= column <= 3 THEN ")
    with pytest.raises(tmkit.ConfigError, match="no window"):
        with_clauses({"n_features": 2}, including(2, [0])).clause_patch(0)
    with pytest.raises(tmkit.ConfigError, match="needs a segmentation input"):
        machine.vote_map(np.zeros((1, 2, 5, 7)))


# Shapes


@pytest.mark.parametrize(
    ("row", "patch_size", "shape"),
    [
        ((9,), 2, [1, 9]),
        ((3, 9), 2, [1, 3, 9]),
        ((3, 9), [2], [3, 9]),
        ((3, 5, 6), 2, [3, 5, 6]),
        ((8, 4, 4), 2, [8, 4, 4]),
        ((3, 5, 6), [2, 2, 2], [1, 3, 5, 6]),
        ((2, 3, 5, 6), 2, [2, 3, 5, 6]),
    ],
)
def test_the_first_data_gives_the_shape(row, patch_size, shape):
    machine = small({"type": "conv", "patch_size": patch_size})
    machine.fit(random_bits(4, *row), [0, 1, 0, 1])
    assert machine.config["input"]["input_shape"] == shape


@pytest.mark.parametrize(
    ("row", "patch_size", "message"),
    [
        ((8, 8, 3), 3, "channels last"),
        ((28, 28, 1), 10, "channels last"),
        ((24, 2), [2], "channels last"),
        ((64,), [3, 3], "2-D window needs"),
        ((2, 2, 3, 3, 3), 2, "window needs"),
        ((), 2, "window needs"),
        ((2, 6, 6), 7, "does not fit"),
        ((0, 6, 6), 2, "input_shape"),
    ],
)
def test_first_data_that_does_not_suit(row, patch_size, message):
    machine = small({"type": "conv", "patch_size": patch_size})
    with pytest.raises(tmkit.DataError, match=message):
        machine.fit(np.zeros((2, *row)), [0, 1])
    assert machine.config["input"]["input_shape"] is None


def test_a_shape_in_the_config_may_look_like_channels_last():
    machine = small(conv([8, 8, 3], 3))
    machine.fit(random_bits(2, 8, 8, 3), [0, 1])
    assert machine.clause_patch(0).shape == (8, 3, 3)


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ([1, 4, 6], [(4, 6), (24,), (4, 6, 1)], [(6, 4), (4, 1, 6), (2, 12), (4, 7), ()]),
        ([3, 4, 6], [(72,)], [(4, 6, 3), (3, 6, 4), (3, 24), (4, 6)]),
        ([4, 1, 4], [(16,)], [(1, 4, 4), (4, 4, 1)]),
    ],
)
def test_later_data_is_held_to_the_shape(shape, good, bad):
    x, y = random_bits(9, *shape), np.arange(9) % 2
    machine = small(conv(shape, 1))
    machine.fit(x, y)
    before = machine.state_dict()
    for row in good:
        np.testing.assert_array_equal(machine.votes(x.reshape(9, *row)), machine.votes(x))
    for row in bad:
        for use in machine.predict, lambda x: machine.fit(x, y):
            with pytest.raises(tmkit.DataError, match="channels first"):
                use(np.zeros((9, *row)))
    assert_same_state(machine, before)


def test_containers_and_zero_rows(backend):
    x, y = random_bits(9, 2, 4, 5), np.arange(9) % 3
    machine = small({"type": "conv", "patch_size": 2}).to(backend)
    machine.fit(x, y)
    for same in x.tolist(), np.asfortranarray(x), x.astype(">f4"), x[..., ::-1].copy()[..., ::-1]:
        np.testing.assert_array_equal(machine.votes(same), machine.votes(x))
    for nothing in x[:0], []:
        assert machine.predict(nothing).shape == (0,)
        assert machine.predict_proba(nothing).shape == (0, 3)
        assert machine.clause_outputs(nothing).shape == (0, 18)
        with pytest.raises(tmkit.DataError, match="no rows"):
            machine.fit(nothing, [])
    with pytest.raises(tmkit.DataError, match="only 0 and 1"):
        machine.predict(x * 255)


@pytest.mark.parametrize(
    "options",
    [
        {"patch_size": 0},
        {"patch_size": []},
        {"patch_size": [2] * 4},
        {"patch_size": 2.0},
        {"stride": [1, -1]},
        {"patch_size": [2, 2], "stride": [1]},
        {"patch_size": [2, 2], "input_shape": [8, 8]},
        {"patch_size": 9, "input_shape": [1, 8, 9]},
        {"patch_size": 2**40},
        {"position_encoding": 3},
        {"padding": 1},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(tmkit.ConfigError, match="input"):
        small({"type": "conv", **options})


@pytest.mark.parametrize("change", [{"patch_size": 3}, {"stride": 2}, {"position_encoding": False}])
def test_the_window_is_fixed(change):
    with pytest.raises(tmkit.ConfigError, match="defines the state"):
        small(conv([1, 5, 5], 2), output={"n_classes": 2}).set_options(**change)


# Sizes


@pytest.mark.parametrize(
    "layer",
    [
        conv([1, 2**16, 2**16], 3),
        conv([2**31 - 1] * 4, 2**31 - 1),
        conv([1, 2**15, 2**15], 2**15),
        conv([1, 2**30], 1),
        conv([1, 8, 8], 2**31 - 1) | {"type": "segmentation"},
        conv([1, 8, 8], 3, padding=2**29) | {"type": "segmentation"},
    ],
    ids=range(6),
)
def test_absurd_windows_are_refused(layer):
    with pytest.raises(tmkit.TooLargeError):
        small(layer, output={"n_classes": 2})


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_large_volume_needs_no_room_for_its_patches():
    """Packed, a volume takes 1 MB, and its patches would take 720 MB."""
    code = """
        import numpy as np, tmkit
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
        def run(x):
            layer = {"type": "conv", "patch_size": [5, 5, 5]}
            machine = tmkit.build({"input": layer, "bank": {"n_clauses": 4}})
            machine.fit(x, [0, 1])
            assert machine.included_mask().any() and machine.predict(x[:1]).shape == (1,)
        x = np.full((2, 200, 200, 200), True)
        x[1, ::2] = False
        run(x[:, :8, :8, :8])
        before = peak()
        run(x)
        print(peak() - before)
    """
    assert float(run_python(code)) < 24


def test_the_generic_loop_cuts_few_patches_at_a_time(monkeypatch):
    counts, patches = [], Window.patches

    def counting(window, bits, rows, numbers):
        counts.append(len(rows))
        return patches(window, bits, rows, numbers)

    monkeypatch.setattr(Window, "patches", counting)
    monkeypatch.setattr("tmkit.layers.many_sites.CHUNK_CELLS", 27 * 100)
    machine = small(conv([1, 12, 12, 12], 3, position_encoding=False)).to("reference")
    x = random_bits(2, 12, 12, 12)
    machine.update(x, [0, 1], sequential=False)
    machine.predict(x)
    assert max(counts) == 100
