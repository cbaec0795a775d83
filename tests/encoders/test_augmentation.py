"""An image's changes are those that SciPy makes, and depend only on seed, epoch and row."""

import numpy as np
import pytest
from scipy import ndimage

import tmkit
from tmkit.encoders import Augmentation, EdgeEncoder, ImageEncoder, _pixels

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 9, 12, 3), np.uint8)
GREY = IMAGES[..., 0]
EVERYTHING = Augmentation(mirror=True, shift=2, zoom=0.2, turn=30)


def test_every_mirror_and_shift_is_as_likely():
    image, copies = GREY[0], GREY[[0] * 3600]
    ways = {
        ndimage.shift(image, (down, right), order=0, mode="nearest")[:, ::side].tobytes()
        for down in (-1, 0, 1)
        for right in (-1, 0, 1)
        for side in (1, -1)
    }
    found, counts = np.unique(Augmentation(True, 1).apply(copies, 1, 0), axis=0, return_counts=True)
    assert {each.tobytes() for each in found} == ways
    assert 150 < counts.min() <= counts.max() < 250
    np.testing.assert_array_equal(Augmentation().apply(IMAGES, 1, 0), IMAGES)
    assert Augmentation(shift=1)
    assert not Augmentation()


def test_zoom_and_turn_are_scipys():
    augmentation, images = Augmentation(shift=1, zoom=0.3, turn=180), GREY / 255
    changes, centre = augmentation._changes(images.shape, 5, 2, None), np.array([4, 5.5])
    for row, changed in enumerate(augmentation.apply(images, 5, 2)):
        (cosine, sine), moved = changes.warp[:, row], [changes.down[row], changes.right[row]]
        matrix = np.array([[cosine, sine], [-sine, cosine]])
        offset = centre - matrix @ (centre + moved)
        wanted = ndimage.affine_transform(images[row], matrix, offset, order=1, mode="nearest")
        np.testing.assert_allclose(changed, wanted, atol=0.008)
    cosine, sine = Augmentation(zoom=0.3, turn=170)._changes((5000, 9, 9), 5, 2, None).warp
    sizes, angles = 1 / np.hypot(cosine, sine), np.degrees(np.arctan2(sine, cosine))
    np.testing.assert_allclose(np.quantile(sizes, [0, 0.5, 1]), [0.7, 1, 1.3], atol=0.015)
    np.testing.assert_allclose(np.quantile(angles, [0, 1]), [-170, 170], atol=0.5)


@pytest.mark.parametrize("augmentation", [EVERYTHING, Augmentation(True, 3)])
def test_a_change_depends_on_seed_epoch_and_row_alone(augmentation, monkeypatch):
    changed = augmentation.apply(IMAGES, 7, 3)
    assert (changed != augmentation.apply(IMAGES, 7, 4)).mean() > 0.8
    assert (changed != augmentation.apply(IMAGES, 8, 3)).mean() > 0.8
    monkeypatch.setattr(_pixels, "_VALUES_AT_A_TIME", 1000)
    rows = [31, 2, 17, 5]
    np.testing.assert_array_equal(augmentation.apply(IMAGES[rows], 7, 3, rows=rows), changed[rows])
    np.testing.assert_array_equal(augmentation.apply(GREY.astype("f4"), 7, 3), changed[..., 0])
    for view in EdgeEncoder().fit(IMAGES), ImageEncoder("adaptive").fit(IMAGES):
        packed = view.pack_changed(IMAGES, augmentation, 7, 3, threads=2)
        np.testing.assert_array_equal(packed, view.transform(changed))


def test_images_of_bits_stay_bits():
    packed = ImageEncoder("thermometer", n_bits=2).fit(IMAGES).pack(IMAGES)
    for bits in packed, np.asarray(packed), GREY > 127, (GREY > 127) * 1.0:
        wanted = EVERYTHING.apply(np.asarray(bits), 1, 1, channels="first")
        np.testing.assert_array_equal(EVERYTHING.pack(bits, 1, 1), wanted)
        assert 0.45 < wanted.mean() < 0.55


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Augmentation(mirror="no"), "True or False"),
        (lambda: Augmentation(shift=0.1), "whole number"),
        (lambda: Augmentation(zoom=1.1), "share"),
        (lambda: Augmentation(turn=float("nan")), "degrees"),
        (lambda: Augmentation(shift=12).apply(GREY, 0, 0), "nothing of an image of 9×12"),
        (lambda: EVERYTHING.apply(GREY, 0, 0, rows=[1]), "each of the 40"),
        (lambda: EVERYTHING.pack(GREY, 0, 0), "only 0 and 1"),
        (lambda: EVERYTHING.pack(GREY[0] > 0, 0, 0), "Reshape"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(tmkit.TmkitError, match=message):
        call()
