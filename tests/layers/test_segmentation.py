"""The segmentation input against its written rules, and what it does with bad input."""

import itertools
import signal

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, jaccard_score

import tmkit
from tests.support.machines import SMALL_OUTPUTS, assert_same_state
from tests.support.spans import limit_spans
from tests.support.windows import cut_patches, including, random_bits, with_clauses
from tmkit import balanced_class_probabilities
from tmkit.base import limits
from tmkit.core import schedule
from tmkit.plugin import ONE, draws

X = random_bits(5, 2, 3, 4)
Y = X.sum(axis=1)
MASKS = np.stack([X[:, 0], X[:, 1], Y == 1], axis=1)
PATCHES = np.array([cut_patches(image, [3, 3], padding="same") for image in X]).reshape(60, -1)


def build(layer, output="class_owned", backend=None, **feedback):
    config = {"bank": {"n_clauses": 8, "s": 3.0}, "output": output, "feedback": feedback}
    return tmkit.build(config | {"input": layer}, backend)


def dense(**options):
    return {"type": "segmentation", **options}


def fitted(x=X, y=Y, output="class_owned", **options):
    machine = build(dense(**options), output)
    machine.fit(x, y)
    return machine


def assert_same_model(first, second):
    for name in "ta_state", "weights":
        np.testing.assert_array_equal(first.state_dict()[name], second.state_dict()[name], name)


# Features and labels


@pytest.mark.parametrize(
    ("shape", "size", "stride", "padding", "positions"),
    [
        ([2, 4, 5], [3, 3], [1, 1], "same", False),
        ([1, 5, 4], [2, 4], [1, 1], "same", True),
        ([2, 7, 8], [3, 2], [2, 3], "same", 2),
        ([1, 2, 3], [5, 7], [1, 1], "same", 9),
        ([3, 5, 6], [3, 2], [1, 2], [0, 3], 1),
        ([2, 11], [4], [3], 1, False),
        ([2, 3, 4, 2], [2, 3, 1], [1, 2, 1], "same", True),
    ],
    ids=str,
)
def test_each_pixel_shows_its_window(backend, shape, size, stride, padding, positions):
    x = random_bits(2, *shape)
    features = np.array([cut_patches(image, size, stride, padding, positions) for image in x])
    literals = np.concatenate([features, ~features], axis=-1)
    options = {"stride": stride, "padding": padding, "position_encoding": positions}
    layer = dense(input_shape=shape, patch_size=size, **options)
    machine = with_clauses(layer, np.eye(literals.shape[-1]), backend)
    np.testing.assert_array_equal(machine.clause_map(x), np.moveaxis(literals, -1, 1))
    weights = np.arange(literals.shape[-1]) ** 2 + 1
    state = machine.state_dict()
    machine.set_options(weighted=True)
    machine.load_state_dict(state | {"weights": weights.reshape(state["weights"].shape)})
    np.testing.assert_array_equal(machine.vote_map(x)[:, 0], literals @ weights)


def test_three_position_bits_over_ten_cells():
    layer = dense(input_shape=[1, 10], patch_size=1, position_encoding=3)
    machine = with_clauses(layer, including(4, [1], [2], [3], [1, ~3]))
    assert machine.clause_map(np.zeros((1, 10)))[0, :3].argmax(axis=1).tolist() == [3, 5, 7]
    assert machine.clause_expression(3) == "3 <= position <= 6"


@pytest.mark.parametrize(
    ("options", "centres"),
    [
        ({"patch_size": 3, "stride": 2}, [0, 2, 4, 6]),
        ({"patch_size": 4, "stride": 3}, [0, 3, 6]),
        ({"patch_size": 3, "padding": 0}, [1, 2, 3, 4, 5]),
        ({"patch_size": 4, "padding": 0, "stride": 2}, [2, 4]),
        ({"patch_size": 2, "padding": 2, "stride": 2}, [None, 1, 3, 5, None]),
    ],
)
def test_a_cell_takes_the_label_at_its_centre(options, centres):
    x, y = random_bits(6, 7, 7), np.random.default_rng(1).integers(3, size=(6, 7, 7))
    on_grid = np.full((6, len(centres), len(centres)), -1)
    for (i, row), (j, column) in itertools.product(enumerate(centres), repeat=2):
        if None not in (row, column):
            on_grid[:, i, j] = y[:, row, column]
    machine = fitted(x, y, **options)
    assert_same_state(machine, fitted(x, on_grid, ignore_index=-1, **options))
    assert machine.predict(x).shape == on_grid.shape


# Learning


@pytest.mark.parametrize("per_commit", [1, 7, None])
@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_it_is_a_flat_machine_on_patches_in_groups_across_images(backend, task, per_commit):
    y = MASKS if task == "multi_label" else Y
    flat_y = np.moveaxis(y, 1, -1).reshape(60, 3) if task == "multi_label" else y.ravel()
    output, mode = SMALL_OUTPUTS[task], "sequential" if per_commit == 1 else "batch"
    layer = dense() if per_commit == 1 else dense(patches_per_commit=per_commit)
    machine = build(layer, output, backend, mode=mode)
    flat = build("flat", output, mode="batch", batch_size=per_commit or 60)
    machine.update(X, y)
    flat.fit(PATCHES, flat_y, shuffle=False)
    assert_same_model(machine, flat)
    np.testing.assert_array_equal(machine.votes(X), flat.votes(PATCHES))


@pytest.mark.parametrize("pixel_order", ["raster", "shuffle"])
def test_an_epoch_orders_images_and_a_step_its_pixels(pixel_order):
    layer = dense(patches_per_commit=7, pixel_order=pixel_order)
    machine = build(layer, mode="batch", batch_size=2)
    machine.fit(X, Y)
    flat = build("flat", {"n_classes": 3}, mode="batch")
    pixels = np.arange(60).reshape(5, 12)[draws.permutation(draws.stream(0, 3, 0), 5)].ravel()
    for first in 0, 24, 48:
        step = pixels[first : first + 24]
        if pixel_order == "shuffle":
            step = step[draws.permutation(draws.stream(0, 12, first), len(step))]
        for commit in np.split(step, range(7, len(step), 7)):
            flat.update(PATCHES[commit], Y.ravel()[commit])
    assert_same_model(machine, flat)


def test_update_returns_votes_in_raster_order_when_shuffled():
    machine = fitted(pixel_order="shuffle", patches_per_commit=None)
    before = machine.votes(X, learning=True)
    assert before.any()
    np.testing.assert_array_equal(machine.update(X, Y, sequential=False), before.clip(-15, 15))


def flat_on_some(taking_part):
    flat = build("flat", SMALL_OUTPUTS["class_owned"], mode="batch", batch_size=7)
    flat.fit(PATCHES, Y.ravel(), shuffle=False, sample_weight=taking_part.ravel())
    return flat


def dense_on_some(y=Y, sample_weight=None, **options):
    machine = build(dense(patches_per_commit=7, **options), SMALL_OUTPUTS["class_owned"])
    machine.update(X, y, sample_weight=sample_weight, sequential=False)
    return machine


@pytest.mark.parametrize(
    ("void", "dtype"),
    [(255, "u1"), (255, ">i8"), (255, "f2"), (-1, "i1"), (-100, "f4"), (3, "u8"), (65535, "u2")],
)
def test_ignored_pixels_keep_their_place_and_teach_nothing(void, dtype):
    ignored = random_bits(*Y.shape, seed=2)
    y = np.where(ignored, void, Y).astype(dtype)
    y.flags.writeable = False
    machine = dense_on_some(y, ignore_index=void)
    assert_same_model(machine, flat_on_some(~ignored))
    assert machine.predict(X).shape == Y.shape


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "f2"])
@pytest.mark.parametrize("void", [-1, 257, 2**62])
def test_an_ignore_index_that_the_labels_cannot_hold(void, dtype):
    y = X[:, 0]
    assert_same_state(fitted(y=y.astype(dtype), ignore_index=void), fitted(y=y))


def test_a_pixel_takes_part_by_the_chances_of_its_class_and_image():
    by_class, by_image = np.array([1, 0.25, 0]), np.array([1, 1, 0.5, 0, 1])
    chances = by_class[Y] * by_image[:, None, None] * ONE
    taking_part = draws.below(draws.stream(0, 4, np.arange(60)), ONE) < chances.ravel()
    assert 0 < taking_part[Y.ravel() == 1].mean() < 0.5
    machine = dense_on_some(sample_weight=by_image, class_feedback_p=by_class.tolist())
    assert_same_model(machine, flat_on_some(taking_part))


def test_balancing():
    y = np.repeat([0, 1, 3, 255], [8, 2, 40, 1]).reshape(3, 17)
    assert balanced_class_probabilities(y, ignore_index=255) == [0.25, 1, 1, 0.05]
    assert balanced_class_probabilities(y, 5, ignore_index=255, floor=0.1) == [0.25, 1, 1, 0.1, 1]
    assert balanced_class_probabilities(np.float16([0, 1, 1]), ignore_index=2**20) == [1, 0.5]
    for arguments, options, error in [
        ((y, 4), {}, tmkit.DataError),
        (([7, 7],), {"ignore_index": 7}, tmkit.DataError),
        (([0.5, 1],), {}, tmkit.DataError),
        ((y,), {"floor": 2}, tmkit.ConfigError),
        ((y, 0), {}, tmkit.ConfigError),
    ]:
        with pytest.raises(error):
            balanced_class_probabilities(*arguments, **options)


def test_options_changed_later_act_as_if_built_in():
    options = {"pixel_order": "shuffle", "patches_per_commit": 5, "ignore_index": 1}
    changed = build(dense(), {"n_classes": 3}, mode="batch")
    changed.fit(X, Y, epochs=0)
    changed.set_options(class_feedback_p=np.array([1, 1, 0.5]), **options)
    for refused in {"padding": 0}, {"position_encoding": 2}, {"class_feedback_p": [1, 1]}:
        with pytest.raises(tmkit.ConfigError):
            changed.set_options(**refused)
    built = build(dense(class_feedback_p=[1, 1, 0.5], **options), mode="batch")
    for machine in changed, built:
        machine.fit(X, Y)
    assert_same_state(changed, built)


# Stopping and resuming

SHUFFLED = dense(pixel_order="shuffle", patches_per_commit=5, class_feedback_p=[1, 0.6, 0.8])
DROPOUT = {"batch_size": 2, "drop_clause_p": 0.2, "drop_granularity": "batch"}


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize("sizes", [[1], [7, 30, 1, 50]], ids=str)
def test_span_sizes_change_nothing(mode, sizes, monkeypatch):
    def run():
        machine = build(SHUFFLED, "coalesced", mode=mode, **DROPOUT)
        machine.fit(X, Y, epochs=2)
        return {"update": machine.update(X, Y), "map": machine.vote_map(X)} | machine.state_dict()

    expected = run()
    limit_spans(monkeypatch, sizes)
    assert_same_state(run(), expected)


@pytest.mark.parametrize(("span", "position"), [(1, 10), (3, 24), (5, 44), (7, 58)])
def test_resuming_inside_a_shuffled_step(span, position, monkeypatch, tmp_path):
    expected, machine = (build(SHUFFLED, mode="batch", **DROPOUT) for _ in range(2))
    expected.fit(X, Y, epochs=2)
    learn_span, calls = schedule.learn_span, itertools.count(1)

    def interrupted(*arguments):
        learn_span(*arguments)
        if next(calls) == span:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        limit_spans(patch, [10])
        patch.setattr(schedule, "learn_span", interrupted)
        machine.fit(X, Y)
    assert machine.state_dict()["progress"][3] == position
    machine.save(tmp_path / "model")
    resumed = tmkit.load(tmp_path / "model", "reference")
    resumed.fit(X, Y, epochs=2)
    assert_same_state(resumed, expected)


def test_a_step_is_shuffled_once_however_many_spans_it_takes(monkeypatch):
    """Shuffling a large step takes longer than a span may, so spans would shrink to nothing."""
    lengths, permutation = [], draws.permutation
    monkeypatch.setattr(
        draws, "permutation", lambda key, n: lengths.append(n) or permutation(key, n)
    )
    limit_spans(monkeypatch, [5])
    build(SHUFFLED, mode="batch").update(X, Y)
    assert lengths == [60]


# Results


@pytest.mark.parametrize("n", [0, 2])
def test_shapes_of_results(backend, n):
    for y, output, predicted in (Y, "class_owned", ()), (MASKS, SMALL_OUTPUTS["multi_label"], (3,)):
        machine = fitted(y=y, output=output, stride=[1, 2]).to(backend)
        n_clauses = len(machine.included_mask())
        assert machine.predict(X[:n]).shape == (n, *predicted, 3, 2)
        assert machine.vote_map(X[:n]).shape == machine.predict_proba(X[:n]).shape == (n, 3, 3, 2)
        assert machine.clause_map(X[:n]).shape == (n, n_clauses, 3, 2)
        assert machine.confidence(X[:n]).shape == (n, 3, 2)
        assert machine.votes(X[:n]).shape == (6 * n, 3)
        assert machine.clause_outputs(X[:n]).shape == (6 * n, n_clauses)
        votes = machine.vote_map(X[:n])
        assert (machine.predict(X[:n]) == (votes > 0 if predicted else votes.argmax(axis=1))).all()
    assert fitted(output="regression").predict(X[:n]).shape == (n, 3, 4)


@pytest.mark.parametrize("void", [None, 255, 0])
def test_scores_equal_scikit_learns(void):
    """Class 4 occurs nowhere. Class 0 is predicted even where it is the void, and is no class."""
    machine = fitted(output={"n_classes": 5})
    machine.set_options(ignore_index=void, class_feedback_p=[0] * 5)
    x = random_bits(30, 2, 3, 4, seed=3)
    y = x.sum(axis=1)
    if void is not None:
        y[::3] = void
    record = machine.fit(X, Y, validation=(x, y))[0]
    truth, predicted = y[y != void], machine.predict(x)[y != void]
    assert {0, 1, 2} <= set(predicted) <= {0, 1, 2, 3}
    classes = sorted(set(predicted) - {void})
    iou = jaccard_score(truth, predicted, labels=classes, average="macro")
    assert 0 < iou < 1
    assert record["val_mean_iou"] == pytest.approx(iou)
    assert record["val_pixel_accuracy"] == pytest.approx(accuracy_score(truth, predicted))


@pytest.mark.parametrize("dtype", ["?", "u1", "f4"])
def test_scores_of_masks_equal_scikit_learns(dtype):
    machine, masks = build(dense(), SMALL_OUTPUTS["multi_label"]), MASKS.astype(dtype)
    record = machine.fit(X, masks, validation=(X, masks))[0]
    truth, predicted = (np.moveaxis(m, 1, -1).reshape(-1, 3) for m in (MASKS, machine.predict(X)))
    assert record["val_mean_iou"] == pytest.approx(jaccard_score(truth, predicted, average="macro"))
    assert record["val_pixel_accuracy"] == pytest.approx(np.mean(truth == predicted))


# Refusals


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y[:4], "5 rows but y has 4"),
        (Y[:0], "y has no rows"),
        (Y[:, 0, 0], r"needs \(images, 3, 4\)"),
        (Y.transpose(0, 2, 1), r"needs \(images, 3, 4\)"),
        (MASKS, r"needs \(images, 3, 4\)"),
        (np.where(np.arange(5)[:, None, None] == 3, -1, Y), "-1 in image 3.* input.ignore_index"),
        (np.where(Y == 2, np.nan, Y), "nan in image"),
        (Y / 2, "integers"),
        (Y.astype(str), "not a real number"),
        (None, "y"),
    ],
    ids=range(10),
)
def test_bad_label_maps(y, message):
    machine = fitted()
    before = machine.state_dict()
    for learner in machine, build(dense()):
        with pytest.raises(tmkit.DataError, match=message):
            learner.fit(X, y)
    assert_same_state(machine, before)


def test_a_void_that_was_not_declared():
    y = np.where(Y == 2, 255, Y)
    with pytest.raises(tmkit.DataError, match=r"255 in image 0.* 0 to 2\. Set input\.ignore_index"):
        fitted().fit(X, y)
    with pytest.raises(tmkit.DataError, match=r"256 classes.* input\.ignore_index to 255"):
        fitted(y=y)
    layer, output = {"type": "segmentation", "ignore_index": -1}, {"n_classes": 256}
    machine = tmkit.build({"input": layer, "bank": {"n_clauses": 2}, "output": output})
    machine.fit(X[:1], y[:1])
    assert machine.vote_map(X[:1]).shape[1] == 256


def test_nothing_but_void():
    void, machine = np.full_like(Y, 9), fitted(ignore_index=9)
    before = machine.state_dict()["ta_state"]
    machine.update(X, void)
    np.testing.assert_array_equal(machine.state_dict()["ta_state"], before)
    with pytest.raises(tmkit.DataError, match="Every label in y is ignored"):
        machine.fit(X, Y, validation=(X, void))
    with pytest.raises(tmkit.DataError, match="Every label in y is ignored"):
        fitted(y=void, ignore_index=9)


def test_bad_masks():
    machine = fitted(y=MASKS, output=SMALL_OUTPUTS["multi_label"])
    for masks in Y, np.moveaxis(MASKS, 1, -1), MASKS[:, :2], MASKS * 255:
        with pytest.raises(tmkit.DataError):
            machine.fit(X, masks)


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ({"ignore_index": 255}, SMALL_OUTPUTS["multi_label"]),
        ({"class_feedback_p": [1, 1]}, SMALL_OUTPUTS["multi_label"]),
        ({"class_feedback_p": [1]}, "regression"),
        ({"class_feedback_p": [1, 1], "input_shape": [1, 4, 4]}, {"n_classes": 3}),
        ({"class_feedback_p": [1, 2]}, "class_owned"),
        ({"padding": "valid"}, "class_owned"),
        ({"padding": -1}, "class_owned"),
        ({"padding": [1], "patch_size": [3, 3]}, "class_owned"),
        ({"patches_per_commit": 0}, "class_owned"),
        ({"position_encoding": -1}, "class_owned"),
    ],
    ids=str,
)
def test_bad_options(options, output):
    with pytest.raises(tmkit.ConfigError, match="input"):
        build(dense(**options), output)


def test_more_pixels_than_fit_in_memory(monkeypatch):
    machine = fitted()
    monkeypatch.setattr(limits, "_free_memory", lambda: 50 << 20)
    with pytest.raises(tmkit.TooLargeError, match="Reading y"):
        machine.fit(X, np.broadcast_to(Y[0], (10**12, 3, 4)))
    with pytest.raises(tmkit.TooLargeError, match="GiB"):
        machine.clause_map(np.broadcast_to(X[0], (10**5, 2, 3, 4)))
    with pytest.raises(tmkit.TooLargeError, match="less padding"):
        fitted(padding=20_000)
