"""Images give the planes that their names state."""

import json
import warnings

import cv2
import numpy as np
import pytest
from PIL import Image

import tmkit
from asv_bench.data.encodings import adaptive_threshold
from tmkit.encoders import (
    CannyEncoder,
    EdgeEncoder,
    EncodingWarning,
    HogEncoder,
    ImageEncoder,
    from_dict,
)

IMAGES = np.random.default_rng(0).integers(0, 256, (20, 9, 12, 3), np.uint8)
GREY = IMAGES[..., 0]


def test_fixed_threshold():
    np.testing.assert_array_equal(ImageEncoder(threshold=75).fit_transform(GREY)[:, 0], GREY > 75)
    for same in GREY, GREY / 255, GREY[..., None], GREY[:, None], GREY.tolist(), GREY > 127:
        np.testing.assert_array_equal(ImageEncoder().fit_transform(same), GREY[:, None] > 127)


def test_adaptive_threshold():
    for same in GREY, GREY.astype(np.float32):
        bits = ImageEncoder("adaptive").fit_transform(same)
        np.testing.assert_array_equal(bits, adaptive_threshold(GREY))
    assert (ImageEncoder("adaptive").fit_transform(GREY / 255) == bits).mean() > 0.99
    flat = np.linspace(0.1, 0.9, 30)[:, None, None] * np.ones((5, 5))
    assert not ImageEncoder("adaptive", offset=0).fit_transform(flat).any()


def test_the_plain_mean_is_opencvs():
    wanted = [cv2.adaptiveThreshold(x, 1, cv2.ADAPTIVE_THRESH_MEAN_C, 0, 5, 2) for x in GREY]
    bits = ImageEncoder("adaptive_mean", block_size=5).fit_transform(GREY)
    np.testing.assert_array_equal(bits[:, 0], wanted)


def test_otsu_parts_each_channel_where_its_classes_vary_least():
    images = IMAGES[:2] // np.array([1, 2, 4], np.uint8)
    bits = ImageEncoder("otsu").fit_transform(images)
    for image, channel in np.ndindex(2, 3):
        x = images[image, ..., channel]
        within = {t: sum(p.var() * p.size for p in (x[x <= t], x[x > t])) for t in x[x < x.max()]}
        np.testing.assert_array_equal(bits[image, channel], x > min(within, key=within.get))


def test_the_adaptive_thermometer_takes_the_means_of_tails():
    bits = ImageEncoder("adaptive_thermometer").fit_transform(GREY)
    for x, planes in zip(GREY, bits, strict=True):
        inside, cuts = x.ravel(), []
        for reach in 0.7, 0.7, 1.4:
            mean = inside.mean()
            low, high = mean - reach * inside.std(), mean + reach * inside.std()
            for tail, end in (inside[inside <= low], low), (inside[inside >= high], high):
                cuts.append(tail.mean() if tail.size else end)
            inside = inside[(inside >= low + 1) & (inside <= high - 1)]
        cuts += [inside[inside <= mean].mean(), inside[inside >= mean + 1].mean()]
        np.testing.assert_array_equal(planes, x >= np.sort(cuts)[:, None, None])


def test_canny_is_opencvs_and_draws_a_thin_line():
    bits = CannyEncoder().fit_transform(IMAGES)
    wanted = [cv2.Canny(cv2.GaussianBlur(x, (3, 3), 0), 100, 200) > 0 for x in IMAGES[..., 1]]
    np.testing.assert_array_equal(bits[:, 1], wanted)
    step = np.tile([0, 0, 0, 0.5, 1, 1, 1], (1, 5, 1))
    assert CannyEncoder().fit_transform(step)[0, 0].tolist() == [[0, 0, 0, 1, 0, 0, 0]] * 5


def test_hog_agrees_with_histograms_of_opencvs_gradients():
    encoder = HogEncoder(4, bins=9).fit(IMAGES)
    for image, bits in zip(IMAGES[:3], encoder.transform(IMAGES[:3]), strict=True):
        roots = np.rint(np.sqrt(image * 255.0))
        right, down = (
            cv2.Sobel(roots, -1, *order, ksize=1, borderType=cv2.BORDER_REPLICATE)
            for order in [(1, 0), (0, 1)]
        )
        lengths, angles = cv2.cartToPolar(right, -down, angleInDegrees=True)
        sums = np.zeros((9, 5, 5))  # with a border of empty cells
        for row, column in np.ndindex(9, 12):
            at = row, column, lengths[row, column].argmax()
            apart = np.abs((angles[at] - 40 * np.arange(9) + 180) % 360 - 180)
            sums[:, row // 4 + 1, column // 4 + 1] += lengths[at] * (1 - apart / 40).clip(0)
        for plane, row, column in np.ndindex(bits.shape):
            norm = np.linalg.norm(sums[:, row : row + 3, column : column + 3]) + 16 * 4 * 4
            share = sums[plane // len(encoder.thresholds), row + 1, column + 1] / norm
            excess = share - encoder.planes_[plane].value
            assert abs(excess) < 0.01 or bits[plane, row, column] == (excess > 0)


def test_hog_names_a_step_by_its_place_and_bright_side():
    image = np.zeros((1, 8, 4))
    image[0, :6] = 1
    encoder = HogEncoder(4, bins=8, thresholds=[0.5]).fit(image)
    names = encoder.get_feature_names_out()[encoder.transform(image).ravel() > 0]
    assert names.tolist() == ["edge brighter up at pixel[4:8, 0:4] > 0.5"]


@pytest.mark.parametrize(
    "encoder",
    [
        *map(ImageEncoder, ["adaptive_mean", "otsu", "adaptive_thermometer"]),
        CannyEncoder(),
        HogEncoder(),
    ],
    ids=str,
)
def test_a_saved_view_gives_each_image_the_same_bits(encoder):
    bits = encoder.fit_transform(IMAGES)
    restored = from_dict(json.loads(json.dumps(encoder.to_dict())))
    assert restored.bits_ == encoder.bits_
    np.testing.assert_array_equal(restored.transform(IMAGES[7:8]), bits[7:8])
    assert (encoder.fit_transform(IMAGES / 255) == bits).mean() > 0.99
    assert np.ptp(encoder.fit_transform(np.ones((2, 1, 1))), axis=0).max() == 0


def test_colour_thermometer_names_every_bit():
    encoder = ImageEncoder("thermometer", n_bits=4).fit(IMAGES)
    bits = encoder.transform(IMAGES)
    assert bits.shape == (20, 12, 9, 12)
    assert list(map(str, encoder.planes_[3:5])) == ["pixel[0] > 204", "pixel[1] > 51"]
    first = np.moveaxis(IMAGES, 3, 1)
    for name, bit in zip(
        encoder.get_feature_names_out().tolist(), bits.reshape(20, -1).T, strict=True
    ):
        assert (eval(name, {"pixel": np.moveaxis(first, 0, 3)}) == bit).all()
    np.testing.assert_array_equal(ImageEncoder("thermometer", n_bits=4).fit_transform(first), bits)


def test_a_convolution_learns_alike_from_packed_images():
    encoder, states = ImageEncoder("thermometer", n_bits=2).fit(IMAGES), []
    for x in encoder.pack(IMAGES), encoder.transform(IMAGES):
        machine = tmkit.build(
            {"input": {"type": "conv", "patch_size": 3}, "bank": {"n_clauses": 4}}
        )
        machine.fit(x, np.arange(20) % 2)
        states.append(machine.state_dict()["ta_state"])
    np.testing.assert_array_equal(*states)
    assert encoder.transform(IMAGES[:0]).shape == (0, 6, 9, 12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ImageEncoder().fit(GREY.reshape(20, -1)), "Reshape"),
        (lambda: ImageEncoder().fit(GREY[:0]), "no pixels"),
        (lambda: ImageEncoder().fit(IMAGES[:, :3]), "where the channels are"),
        (lambda: ImageEncoder(threshold=75).fit(GREY / 255), "all the same"),
        (lambda: ImageEncoder().fit([[[0, 1]], [[np.nan, 1]]]), "Image 1 has a pixel that is nan"),
        (lambda: ImageEncoder().fit(IMAGES).transform(IMAGES[0]), "single image"),
        (lambda: ImageEncoder().fit(GREY).transform(GREY.swapaxes(1, 2)), r"\(9, 12\)"),
    ],
)
def test_images_that_are_refused(call, message):
    with pytest.raises(tmkit.DataError, match=message):
        call()


CENTRED = (GREY / 255 - 0.3) / 0.35


FORMATS = GREY, GREY / 255, GREY / np.float32(255), GREY * np.uint16(257)


@pytest.mark.parametrize(("learned", "given"), [(0, 1), (0, 2), (1, 0), (3, 0), (3, 2)])
def test_eight_bit_pictures_are_brought_to_the_scale_of_training(learned, given):
    for encoder in ImageEncoder("thermometer"), EdgeEncoder():
        wanted = encoder.fit_transform(FORMATS[learned])
        np.testing.assert_array_equal(encoder.transform(FORMATS[given]), wanted)
        np.testing.assert_array_equal(encoder.transform(FORMATS[given][:1]), wanted[:1])


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (GREY, GREY / 256),
        (GREY / 255, GREY * 1.0),
        (GREY, GREY * np.uint16(16)),
        (GREY * np.uint16(16), GREY),
        (GREY, CENTRED),
        (GREY / 255, GREY / 127.5 - 1),
        (CENTRED, GREY / 255),
        (CENTRED, np.tile(GREY, (2, 1, 1)) / 300 + 0.1),
        (GREY[:, :2], np.tile(GREY[:, :2], (2, 1, 1)) / 255),
    ],
)
def test_images_on_another_scale_are_refused(training, new):
    with pytest.raises(tmkit.DataError, match="Scale images"):
        ImageEncoder().fit(training).transform(np.tile(new, (2, 1, 1)))


NOISE = np.random.default_rng(0).normal(0, 0.002, GREY.shape[1:])


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
@pytest.mark.parametrize(
    ("training", "image", "others"),
    [
        (GREY / 255, GREY[0] % 8, GREY),
        (GREY * np.uint16(257), GREY[0] % 8, GREY),
        (GREY * 1.0, GREY[0] / 300, GREY * 1.0),
        (GREY / 255, NOISE, GREY / 255),
        (GREY / 127.5 - 1, (GREY[0] > 200) * 0.8, GREY / 127.5 - 1),
        (IMAGES * 1.0, np.zeros((9, 12, 4)), np.insert(IMAGES, 3, GREY, axis=3) * 1.0),
    ],
)
def test_a_dark_or_blank_image_reads_alike_alone_and_among_others(training, image, others):
    encoder = ImageEncoder("thermometer").fit(training)
    among_others = encoder.transform(np.concatenate([image[None], others]))
    np.testing.assert_array_equal(encoder.transform(image[None]), among_others[:1])


@pytest.mark.parametrize(("training", "new"), [(GREY, (GREY > 99) * 1.0), (GREY % 2, GREY % 8)])
def test_images_that_could_be_on_either_scale_draw_a_notice(training, new):
    with pytest.warns(EncodingWarning, match="Scale images"):
        ImageEncoder().fit(training).transform(new)


def test_a_hot_pixel_or_a_quiet_series_draws_only_a_notice():
    hot = GREY[:1] * 1.0
    hot[0, 0, 0] = 1e6
    with pytest.warns(EncodingWarning, match="Scale images"):
        assert ImageEncoder().fit(GREY).transform(hot)[0, 0, 0, 0]
    with pytest.warns(EncodingWarning, match="Scale images"):
        assert not ImageEncoder().fit(GREY[:, :2]).transform(GREY[:1, :2] / 255).any()


@pytest.mark.parametrize("plain", [IMAGES, GREY], ids=["colour", "grey"])
def test_alpha_is_read_as_in_a_file(plain, tmp_path):
    def with_alpha(alpha):
        return np.concatenate([plain.reshape(*GREY.shape, -1), alpha[..., None]], axis=3)

    encoder, opaque = EdgeEncoder().fit(plain), with_alpha(GREY | 255)
    for given in opaque, list(map(Image.fromarray, opaque)):
        assert EdgeEncoder().fit(given).bits_ == encoder.bits_
        np.testing.assert_array_equal(EdgeEncoder().fit_transform(given), encoder.transform(plain))
    veiled = with_alpha(GREY[::-1])[:2]
    veiled[1, ..., :-1] = 255  # chalk, which goes on black
    pictures, paths = list(map(Image.fromarray, veiled)), [tmp_path / "a.png", tmp_path / "b.png"]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    wanted = encoder.transform(tmkit.read_images(paths, colour=plain is IMAGES).images)
    for given in veiled, pictures:
        np.testing.assert_array_equal(encoder.transform(given), wanted)


def test_a_fourth_channel_that_varies_is_a_band():
    bands = np.concatenate([IMAGES, GREY[::-1, ..., None]], axis=3)
    encoder = ImageEncoder(threshold=99).fit(bands)
    for given in bands, list(map(Image.fromarray, bands)):
        np.testing.assert_array_equal(encoder.transform(given), np.moveaxis(bands, 3, 1) > 99)
    assert ImageEncoder(channels="last").fit(bands | np.uint8([0, 0, 0, 255])).shape_[0] == 4


def test_each_channel_of_a_series_keeps_its_own_scale():
    series = np.tile(np.arange(40) % 4 * 1.0, (5, 3, 1))
    wanted = series[:, None] > np.arange(3)[:, None, None]
    series = series * [[1000], [0.001], [1]] + [[0], [0], [-50]]
    saved = ImageEncoder("thermometer", n_bits=3).fit(series).to_dict()
    encoder = from_dict(json.loads(json.dumps(saved)))
    np.testing.assert_array_equal(encoder.transform(series), wanted)
    assert str(encoder.bits_[120 + 42]) == "level(pixel[1, 2]) > 1"
    with pytest.raises(tmkit.ModelFileError, match="damaged"):
        from_dict(saved | {"state": saved["state"] | {"height": 4}})


def test_a_bright_image_or_a_slight_overshoot_draws_no_notice():
    with warnings.catch_warnings(action="error"):
        ImageEncoder().fit(CENTRED).transform(CENTRED[:2].clip(min=0.1))
        ImageEncoder().fit(GREY / 255).transform(GREY / 250 - 0.02)


def test_a_palette_image_is_read_by_its_colours():
    paletted = [Image.fromarray(image).quantize(16) for image in IMAGES]
    colours = np.stack([image.convert("RGB") for image in paletted])
    encoder = ImageEncoder("thermometer").fit(paletted)
    np.testing.assert_array_equal(encoder.transform(paletted), encoder.transform(colours))
    paletted[0].info["transparency"] = 0
    colours[0][np.asarray(paletted[0]) == 0] = 255
    np.testing.assert_array_equal(encoder.transform(paletted), encoder.transform(colours))
