"""Convolution and segmentation: the fused kernels against the reference, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tests.support.checked_kernels import NO_CHECKED_COPY, paths_taken
from tests.support.cpu_comparison import (
    TASKS,
    assert_cpu_agrees,
    draw_options,
    full_config,
    make_data,
    on_cpu,
    run,
)
from tests.support.machines import assert_same_state
from tests.support.switches import n_examples
from tmkit.layers import many_sites
from tmkit_cpu import supported_levels

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")


def images(task, n_rows, shape, n_outputs, seed):
    x, y = make_data(task, n_rows, int(np.prod(shape)), n_outputs, seed)
    return x.reshape(n_rows, *shape), y


def label_maps(task, n_images, size, n_outputs, seed):
    _, y = make_data(task, n_images * int(np.prod(size)), 1, n_outputs, seed)
    maps = y.reshape(n_images, *size, *y.shape[1:])
    return np.moveaxis(maps, -1, 1) if task == "multi_label" else maps


def draw_window(pick):
    shape = pick((9,), (70,), (700,), (5, 7), (3, 66), (25, 24), (3, 4, 5), (6, 11, 13))
    return {
        "input_shape": [pick(1, 2, 3), *shape],
        "patch_size": [min(length, pick(1, 2, 3, 4, 65)) for length in shape],
        "stride": [pick(1, 1, 2, 3) for _ in shape],
    }


@st.composite
def conv_cases(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    task, n_outputs, seed = pick(*TASKS), pick(2, 3), pick(0, 1, 2)
    config = full_config(task, 1, pick(2, 9, 33, 65), n_outputs, *draw_options(pick, task), seed)
    config["input"] = {"type": "conv", "position_encoding": pick(True, False), **draw_window(pick)}
    return config, *images(task, pick(1, 14, 70), config["input"]["input_shape"], n_outputs, seed)


@st.composite
def segmentation_cases(draw):
    def pick(*values):
        return draw(st.sampled_from(values))

    task, n_outputs, seed = pick(*TASKS), pick(2, 3), pick(0, 1, 2)
    bank, output, feedback = draw_options(pick, task)
    window = draw_window(pick)
    shape = window["input_shape"]
    n_images = 1 if np.prod(shape[1:]) > 100 else pick(1, 3)
    layer = {
        "type": "segmentation",
        "padding": pick("same", 0, 1, 3),
        "position_encoding": pick(False, True, 2),
        "patches_per_commit": pick(128, 16, None),
        "pixel_order": pick("raster", "shuffle"),
        **window,
    }
    if task in ("class_owned", "coalesced"):
        layer |= {"ignore_index": pick(None, 1), "class_feedback_p": pick(None, [0.5] * n_outputs)}
    feedback["batch_size"] = pick(1, 2)
    if np.prod(shape[1:]) > 100:  # a commit for each of so many pixels would take too long
        feedback["mode"] = "batch"
    config = full_config(task, 1, pick(2, 9, 33), n_outputs, bank, output, feedback, seed)
    config["input"] = layer
    x, _ = images(task, n_images, shape, n_outputs, seed)
    return config, x, label_maps(task, n_images, shape[1:], n_outputs, seed)


EXAMPLES = n_examples(40)


@settings(max_examples=EXAMPLES)
@given(conv_cases())
def test_conv_with_any_options(case):
    assert_cpu_agrees(*case)


@settings(max_examples=EXAMPLES // 2)
@given(segmentation_cases())
def test_segmentation_with_any_options(case):
    assert_cpu_agrees(*case)


@pytest.mark.parametrize(
    ("shape", "window", "n_rows"),
    [
        pytest.param((1, 28, 28), {"patch_size": 10}, 70, id="slices of images"),
        pytest.param(
            (1, 28, 28),
            {"patch_size": 10, "position_encoding": False},
            20,
            id="a strip for each column",
        ),
        pytest.param((3, 9, 14), {"patch_size": [2, 5]}, 520, id="more than a tile of images"),
        pytest.param((1, 150), {"patch_size": 3}, 40, id="position bits over several words"),
        pytest.param((2, 20, 24, 26), {"patch_size": 3}, 3, id="too many tiles to keep"),
        pytest.param((8, 7, 7), {"patch_size": 6}, 40, id="long clauses on slices"),
        pytest.param((8, 7, 8), {"patch_size": 6, "stride": 2}, 40, id="long clauses on patches"),
    ],
)
def test_each_way_of_matching_patches(shape, window, n_rows):
    feedback = {"mode": "batch", "batch_size": 8} if n_rows > 100 else {"drop_literal_p": 0.1}
    config = full_config("class_owned", 1, 6, 2, {"s": 20.0, "n_states": 16}, {}, feedback)
    config["input"] = {"type": "conv", "input_shape": shape, **window}
    assert_cpu_agrees(config, *images("class_owned", n_rows, shape, 2, seed=4))


@pytest.mark.parametrize(
    ("shape", "window", "s"),
    [
        pytest.param((1, 8, 8), {"patch_size": 1}, 3.0, id="tiny, with 64 patches"),
        pytest.param((2, 3, 3, 3), {"patch_size": 2, "stride": [1, 2, 1]}, 3.0, id="tiny volume"),
        pytest.param((1, 3, 22, 30), {"patch_size": 2, "stride": [1, 3, 1]}, 3.0, id="layers"),
        pytest.param((1, 17, 16), {"patch_size": 13}, 4.0, id="patterns outgrow their room"),
    ],
)
def test_sequential_learning_on_small_images(shape, window, s):
    """With no dropout or batches, a clause's pattern is amended instead of read anew."""
    config = full_config("class_owned", 1, 6, 2, {"s": s, "n_states": 4})
    config["input"] = {"type": "conv", "input_shape": shape, **window}
    x, y = images("class_owned", 50, shape, 2, seed=6)
    expected = tmkit.build(config, "reference")
    expected.fit(x, y)
    for level in supported_levels():
        machine = on_cpu(config, level, 1)
        machine.fit(x, y)
        assert_same_state(machine, expected)


def thermometers(n_rows, shape, seed):
    """Smooth images as a channel for each threshold, so that few patches are alike."""
    rng = np.random.default_rng(seed)
    heights = rng.normal(size=(n_rows, 1, *shape[1:])).cumsum(axis=-1) / shape[-1] ** 0.5
    thresholds = np.linspace(-1.5, 1.5, shape[0] + 2)[1:-1].reshape(-1, *[1] * len(shape[1:]))
    return heights > thresholds, (heights.reshape(n_rows, -1).mean(axis=1) > 0).astype(int)


FAST_PATHS = {
    "sketches": ((5, 23, 29), [2, 3], 270, 7, {"loosened list", "tightened list"}),
    "loosened partial list": ((29, 14, 19), [3, 7], 9, 14, {"cut by plan"}),
    "loosened list": ((3, 7, 13, 17), [2, 2, 3], 70, 8, {"pick among few tiles"}),
    "spread bricks": ((1, 13, 21), [3, 5], 70, 37, {"cut by plan"}),
    "stacked bricks": ((3, 14, 19), [4, 3], 9, 37, {"rewards by type", "pushes by type"}),
    "too restless for slices": ((9, 8, 9), [2, 2], 21, 37, {"rewards by type", "pushes by type"}),
}


@pytest.mark.parametrize("path", FAST_PATHS)
def test_each_fast_path_of_learning_runs_and_equals_the_reference(path):
    shape, patch_size, n_clauses, n_rows, other_paths = FAST_PATHS[path]
    config = full_config("coalesced", 1, n_clauses, 2, {"s": 3.0, "n_states": 5}, {"T": 40})
    config["input"] = {"type": "conv", "input_shape": shape, "patch_size": patch_size}
    x, y = thermometers(n_rows, shape, seed=7)

    def trained(machine):
        machine.fit(x, y, epochs=2)
        return machine.state_dict() | {"outputs": machine.clause_outputs(x)}

    expected = trained(tmkit.build(config, "reference"))
    assert 0 < expected["outputs"].mean() < 1
    for level in supported_levels():
        for threads in 1, 2:
            assert_same_state(trained(on_cpu(config, level, threads)), expected)
    if not NO_CHECKED_COPY:
        with paths_taken() as taken:
            assert_same_state(trained(on_cpu(config, "checked", 1)), expected)
        assert taken >= {path, *other_paths}


@pytest.mark.parametrize("shape", [(2, 9, 11), (9, 15, 17)], ids=["slices", "one by one"])
@pytest.mark.parametrize(
    ("task", "bank", "feedback"),
    [
        ("class_owned", {"max_included_literals": 5}, {}),
        ("coalesced", {"boost_true_positive": False}, {}),
        ("coalesced", {"max_included_literals": 9}, {"mode": "batch", "batch_size": 3}),
    ],
)
def test_feedback_by_type_for_more_clauses_than_move_at_once(shape, task, bank, feedback):
    bank = {"s": 3.0, "n_states": 5, **bank}
    config = full_config(task, 1, 150, 2, bank, {"T": 200}, feedback)
    config["input"] = {"type": "conv", "input_shape": shape, "patch_size": [2, 4]}
    x, y = thermometers(9, shape, seed=8)

    def trained(machine):
        machine.fit(x, y)
        return machine.state_dict()

    expected = trained(tmkit.build(config, "reference"))
    for level in supported_levels():
        assert_same_state(trained(on_cpu(config, level, 1)), expected)
    if not NO_CHECKED_COPY:
        with paths_taken() as taken:
            assert_same_state(trained(on_cpu(config, "checked", 1)), expected)
        assert taken >= {"rewards by type", "pushes by type"}
        assert ("half planes" in taken) == (shape[0] == 9 and "avx512" in supported_levels())


@pytest.mark.parametrize(
    ("shape", "window", "density", "n_rows"),
    [
        pytest.param((13, 12, 13), {"patch_size": 3}, 0.3, 67, id="many channels"),
        pytest.param((2, 17, 29), {"patch_size": [4, 3], "stride": [1, 2]}, 0.8, 67, id="dense"),
        pytest.param((3, 155), {"patch_size": [7]}, 0.3, 67, id="a line"),
        pytest.param((2, 5, 6, 4), {"patch_size": [2, 5, 4], "stride": 2}, 0.5, 515, id="a volume"),
    ],
)
def test_prediction_by_zones(shape, window, density, n_rows):
    """Clauses of every length and region, most of which are true on some patch."""
    rng = np.random.default_rng(n_rows)
    x = rng.random((n_rows, *shape)) < density
    config = full_config("coalesced", 1, 45, 2, {"s": 1000.0}, {"T": 1000})
    config["input"] = {"type": "conv", "input_shape": shape, **window}
    reference = tmkit.build(config, "reference")
    reference.fit(x[:1], [0])
    state = reference.state_dict()
    rewarded = state["ta_state"][reference.clause_outputs(x[:1])[0] > 0] >= 128
    patches = np.resize(rewarded, state["ta_state"].shape)
    included = patches & (rng.random(patches.shape) < np.resize([0, 0.02, 0.1, 0.4, 1], (45, 1)))
    included[:9] |= rng.random(included[:9].shape) < 0.03
    state["ta_state"][:] = np.where(included, 128, 127)
    reference.load_state_dict(state)
    outputs = reference.clause_outputs(x)
    assert outputs[0, 14::5].all()  # the clauses that include a whole patch
    assert not outputs[:, included.any(axis=1)].all()

    def check(level, threads):
        machine = on_cpu(config, level, threads)
        machine.load_state_dict(state)
        np.testing.assert_array_equal(machine.clause_outputs(x), outputs)
        np.testing.assert_array_equal(machine.votes(x), outputs @ state["weights"])

    for level in supported_levels():
        check(level, 2)
    if not NO_CHECKED_COPY:
        with paths_taken() as taken:
            check("checked", 1)
        assert "zones" in taken


@pytest.mark.parametrize("cells", [1, 700, 5000])
def test_chunks_of_patches_never_change_the_result(cells, monkeypatch):
    config = full_config("coalesced", 1, 8, 3, {"s": 3.0}, {}, {"mode": "batch", "batch_size": 5})
    config["input"] = {"type": "conv", "input_shape": (2, 4, 5), "patch_size": 2}
    x, y = images("coalesced", 20, (2, 4, 5), 3, seed=5)
    whole = run(tmkit.build(config, "reference"), x, y)
    monkeypatch.setattr(many_sites, "CHUNK_CELLS", cells)
    assert_same_state(run(tmkit.build(config, "reference"), x, y), whole)
