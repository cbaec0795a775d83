"""Each bit of an `EdgeEncoder` is what its name says, by SciPy's filters."""

import json
import re

import numpy as np
import pytest
from scipy import ndimage

import tmkit
from tmkit.encoders import EdgeEncoder, _pixels, from_dict

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 10, 13, 3), np.uint8)
GREY = IMAGES[..., 0]
RIGHT = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
UP_RIGHT = np.array([[0, 1, 2], [-1, 0, 1], [-2, -1, 0]])
KERNELS = {
    f"edge brighter {side}": np.rot90(kernel, turns)
    for kernel, sides in [
        (RIGHT, "right up left down"),
        (UP_RIGHT, "up-right up-left down-left down-right"),
    ]
    for turns, side in enumerate(sides.split())
}
LINES = {
    f"{tone} {way} line": sign * np.array(kernel)
    for tone, sign in [("bright", 1), ("dark", -1)]
    for way, kernel in [("upright", [[-1, 2, -1]]), ("level", [[-1], [2], [-1]])]
}


def measures(images):
    """By name: (height, width, images), or with the channels first if they are no colours."""
    x = np.moveaxis(images.astype(np.int64), (0, 3), (3, 0))
    total, count = (x.sum(axis=0, keepdims=True), 3) if len(x) == 3 else (x, 1)
    found = {
        name: ndimage.correlate(total, kernel[None, :, :, None], mode="nearest") / (4 * count)
        for name, kernel in KERNELS.items()
    }
    strongest = np.max(list(found.values()), axis=0)
    found = {name: np.maximum(3 * own - 2 * strongest, 0) for name, own in found.items()}
    for name, kernel in LINES.items():
        response = ndimage.correlate(total, kernel[None, :, :, None], mode="nearest")
        found[name] = np.maximum(response, 0) / (2 * count)
    found["grey level"] = total / count
    if len(x) == 3:
        found["red less green"] = x[:1] - x[1]
        found["blue less yellow"] = x[2:] - (x[0] + x[1]) / 2
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


@pytest.mark.parametrize(("n_channels", "pool"), [(3, 1), (3, 3), (1, 2), (2, 4)])
def test_every_bit_is_what_its_name_says(n_channels, pool):
    images = IMAGES[..., :n_channels]
    encoder, maps = EdgeEncoder(pool=pool, lines=1).fit(images), measures(images)
    bits = encoder.transform(images)
    assert bits.shape == (20, {1: 23, 2: 46, 3: 29}[n_channels], -(-10 // pool), -(-13 // pool))
    assert bits.shape[1:] == encoder.shape_
    for name, bit in zip(encoder.get_feature_names_out(), bits.reshape(20, -1).T, strict=True):
        part, place, threshold = re.fullmatch(r"(.*) at (pixel.*) > (.*)", name).groups()
        *channel, row, column = (int(each.split(":")[0]) for each in place[6:-1].split(","))
        side = pool + (part in KERNELS | LINES)
        value = maps[part][*channel, row : row + side, column : column + side].mean(axis=(0, 1))
        assert ((value > float(threshold) + 1e-9) == bit).all(), name


def test_a_step_is_an_edge_toward_its_bright_side():
    step = np.tile([0, 0, 0, 1, 1, 1], (1, 4, 1))
    encoder = EdgeEncoder(4, levels=1).fit(step)
    planes = dict(zip(map(str, encoder.planes_), encoder.transform(step)[0, :, 0], strict=True))
    assert {name: "".join(map(str, row)) for name, row in planes.items()} == {
        "edge brighter right at pixel > 0": "011100",  # a cell takes in the next column
        "edge brighter left at pixel > 0": "000000",
        "edge brighter up at pixel > 0": "000000",
        "edge brighter down at pixel > 0": "000000",
        "grey level at pixel > 0": "000111",
    }


def cell_means(images):
    for name, values in measures(images).items():
        if name in KERNELS:
            yield ndimage.correlate(values, np.ones((2, 2, 1)), mode="constant", origin=(-1, -1, 0))


def test_thresholds_are_quantiles():
    shares = EdgeEncoder().fit_transform(IMAGES).mean(axis=(0, 2, 3))
    any_edge = np.mean([own > 0 for own in cell_means(IMAGES)])
    levels = shares[:16].reshape(8, 2).mean(axis=0)
    np.testing.assert_allclose(levels, [0.75 * any_edge, 0.25 * any_edge], atol=0.01)
    np.testing.assert_allclose(shares[16:], [0.75, 0.5, 0.25] * 3, atol=0.05)


def test_a_picture_gives_the_same_bits_in_every_format():
    bits = EdgeEncoder().fit_transform(IMAGES)
    for same in (
        IMAGES / 255,
        IMAGES.astype(np.float32) / 255,
        IMAGES * np.uint16(257),
        IMAGES / 127.5 - 1,
        IMAGES.tolist(),
        np.moveaxis(IMAGES, 3, 1),
    ):
        np.testing.assert_array_equal(EdgeEncoder().fit_transform(same), bits)
    dark = GREY > 127
    np.testing.assert_array_equal(*(EdgeEncoder().fit_transform(x) for x in (dark, dark * 255)))


def test_a_wild_pixel_leaves_the_others_their_contrast():
    wild = GREY.astype(np.float64)
    wild[0, 0, 0] = 1e9
    assert (EdgeEncoder().fit_transform(wild) == EdgeEncoder().fit_transform(GREY)).mean() > 0.98


def test_planes_that_say_nothing_are_left_out():
    assert len(EdgeEncoder().fit(GREY[..., None].repeat(3, 3)).planes_) == 19
    clear_first = EdgeEncoder().fit(np.stack([0 * GREY, GREY], axis=1))
    assert {bit.column[:8] for bit in clear_first.bits_} == {"pixel[1,"}
    assert not EdgeEncoder().fit_transform(np.full((2, 1, 1), 7)).any()


@pytest.mark.parametrize(
    ("size", "grid"), [((16, 16), (16, 16)), ((33, 33), (11, 11)), ((224, 160), (16, 12))]
)
def test_a_large_image_comes_down_to_a_small_grid(size, grid):
    assert EdgeEncoder().fit(np.resize(GREY, (2, *size))).shape_[1:] == grid


def test_chunks_threads_and_saving_change_nothing(monkeypatch):
    encoder = EdgeEncoder(pool=2).fit(IMAGES)
    words = encoder.pack(IMAGES).words
    monkeypatch.setattr(_pixels, "_VALUES_AT_A_TIME", 1200)
    restored = from_dict(json.loads(json.dumps(encoder.to_dict())))
    assert restored.bits_ == encoder.bits_ == EdgeEncoder(pool=2).fit(IMAGES).bits_
    for threads in None, 1, 3:
        np.testing.assert_array_equal(restored.pack(IMAGES, threads=threads).words, words)
    with pytest.raises(tmkit.DataError, match="Image 13 has a pixel that is inf"):
        encoder.pack(np.where(np.arange(20)[:, None, None, None] > 12, np.inf, IMAGES), threads=3)


@pytest.mark.parametrize(
    "damage", [{"cuts": [[1]]}, {"cuts": [[]] * 9}, {"white": 0.0}, {"n_channels": 10**12}]
)
def test_a_damaged_state_is_refused(damage):
    saved = EdgeEncoder().fit(GREY[:, None]).to_dict()
    with pytest.raises(tmkit.ModelFileError, match="damaged"):
        from_dict(saved | {"state": saved["state"] | damage})
