"""Images give the planes that their names state."""

import numpy as np
import pytest

import tmkit
from asv_bench.data.encodings import adaptive_threshold
from tmkit.encoders import (
    EncodingWarning,
    ImageEncoder,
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


@pytest.mark.parametrize(("training", "new"), [(GREY, GREY / 255), (GREY / 255, GREY)])
def test_images_on_another_scale_draw_a_notice(training, new):
    with pytest.warns(EncodingWarning, match="Scale images"):
        ImageEncoder().fit(training).transform(new)
