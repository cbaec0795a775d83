import os
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import tmkit
from tests.support.image_files import bars, saved, write_classes
from tmkit import ConfigError, DataError, TooLargeError, read_images
from tmkit.encoders import ImageEncoder
from tmkit.sklearn import TsetlinClassifier

GREY, LABELS = bars(8)
COLOUR = bars(8, colour=True)[0]
PICTURE = Image.fromarray(COLOUR[0]).quantize(200).convert("RGB")  # so that a palette can hold it


@pytest.fixture(autouse=True)
def _in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def fitted(x, encoder=None):
    model = TsetlinClassifier(n_clauses=4, epochs=1, refit=False, encoder=encoder or ImageEncoder())
    return model.fit(x, LABELS)


# One picture, however it is saved


@pytest.mark.parametrize("size", [None, (7, 9)])
def test_every_way_to_save_a_grey_picture(size):
    grey, image = GREY[0], Image.fromarray(GREY[0])
    ways = {f"{mode}.png": image.convert(mode) for mode in ("L", "LA", "P", "RGB", "RGBA")}
    ways |= {f"a.{suffix}": image for suffix in ("BMP", "gif", "pgm", "Tiff")}
    ways |= {f"16.{suffix}": grey * np.uint16(257) for suffix in ("png", "tif")}
    ways |= {"shifted.png": grey * np.uint16(256), "widened.png": grey.astype(np.uint16)}
    ways |= {"32.tif": grey.astype(np.int32), "big.tif": (grey * np.uint16(257)).astype(">u2")}
    ways |= {"1.tif": grey / np.float32(255), "255.tif": grey.astype(np.float32)}
    paths = [saved(name, each) for name, each in ways.items()]
    wanted = grey if size is None else read_images(paths[0], size=size).images[0]
    for path, among_others in zip(paths, read_images(paths, size=size).images, strict=True):
        assert_array_equal(among_others, wanted, str(path), strict=True)
        assert_array_equal(read_images(path, size=size).images[0], wanted, str(path), strict=True)


def test_every_way_to_save_a_colour_picture():
    paths = [saved(f"{mode}.tif", PICTURE.convert(mode)) for mode in ("RGB", "RGBA", "CMYK")]
    paths += [saved("p.png", Image.fromarray(COLOUR[0]).quantize(200))]
    paths += [saved("a.webp", PICTURE, lossless=True), saved("a.png", PICTURE).rename("a.jpg")]
    assert_array_equal(read_images(paths).images, [PICTURE] * len(paths))
    lossy = saved("cmyk.jpeg", PICTURE.convert("CMYK"), quality=100)
    assert_allclose(read_images(lossy).images[0] * 1.0, PICTURE, atol=3)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "jpg"])
def test_a_photo_is_turned_as_its_tag_says(suffix):
    up = np.asarray(PICTURE)
    on_its_side = up.swapaxes(0, 1)
    stored = [up, up[:, ::-1], up[::-1, ::-1], up[::-1]]
    stored += [on_its_side, on_its_side[::-1], on_its_side[::-1, ::-1], on_its_side[:, ::-1]]
    for tag, pixels in enumerate(stored, 1):
        options = {"quality": 100, "subsampling": 0} if suffix == "jpg" else {"lossless": True}
        path = saved(f"{tag}.{suffix}", pixels, exif=exif(tag), **options)
        assert_allclose(read_images(path).images[0] * 1.0, up, atol=4 * (suffix == "jpg"))


def test_what_is_transparent_is_white_unless_all_else_is():
    drawn = GREY[0] > 128
    alpha, hidden = drawn * np.uint8(255), np.where(drawn, 0, 77).astype(np.uint8)
    paths = [saved("la.png", np.dstack([hidden, alpha])), saved("key.png", hidden, transparency=77)]
    paths += [saved("key.gif", hidden, transparency=77, optimize=False), saved("1.png", ~drawn)]
    assert_array_equal(read_images(paths).images, [255 - alpha] * 4)
    chalk = saved("chalk.png", np.dstack([alpha | 255, alpha]))
    assert_array_equal(read_images(chalk).images, [alpha])


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.tif"])
def test_an_animation_gives_its_first_frame(name):
    saved(name, GREY[0], save_all=True, append_images=[Image.fromarray(GREY[1])])
    with pytest.warns(UserWarning, match=f"first frame or page is read of {name}"):
        assert_array_equal(read_images(name).images, GREY[:1])


# Size, colour and scale


def test_mixed_sizes_get_the_median_and_grey_joins_colour():
    paths = [saved("a.png", PICTURE.resize((8, 6))), saved("b.png", GREY[0])]
    paths += [saved("c.png", PICTURE.resize((90, 200)))]
    images = read_images(paths).images
    assert images.shape == (3, 12, 16, 3)
    assert_array_equal(images[1], np.dstack([GREY[0]] * 3))
    assert read_images(paths, size=9, colour=False).images.shape == (3, 9, 9)
    assert read_images(paths[1], colour=True).images.shape == (1, 12, 16, 3)


def test_an_enlarged_picture_comes_back_as_sharp_as_it_was():
    path = saved("a.png", GREY[0].repeat(10, axis=0).repeat(3, axis=1))
    assert_array_equal(read_images(path, size=(12, 16)).images, GREY[:1])


def test_a_big_photo_is_reduced_in_proportion():
    photo = PICTURE.resize((1600, 1200), Image.Resampling.BICUBIC)
    images = read_images([saved("a.jpg", photo, quality=95), saved("a.bmp", photo)]).images
    assert images.shape == (2, 55, 74, 3)
    assert np.abs(images[0] * 1.0 - images[1]).mean() < 1


@pytest.mark.parametrize(
    "x",
    [
        GREY,
        GREY[:, None],
        GREY[..., None] / 255,
        GREY // 8,
        GREY * np.uint16(257),
        COLOUR,
        np.moveaxis(COLOUR, 3, 1) / 255,
        np.concatenate([COLOUR, GREY[..., None]], axis=3),
    ],
    ids=lambda x: f"{x.shape} to {x.max()}",
)
def test_files_come_as_the_arrays_that_a_model_learned_from(x):
    pixels = x * (255 if x.max() <= 1 else 1 / 257 if x.max() > 255 else 1)
    pixels = np.moveaxis(pixels, 1, 3) if x.shape[1] < 4 else pixels
    paths = write_classes("d", np.rint(pixels).astype(np.uint8).squeeze(), LABELS)
    assert_array_equal(read_images(paths, model=fitted(x)).images, x)


def test_a_model_of_bits_or_of_a_scale_of_its_own():
    paths, machine = write_classes("d", GREY, LABELS), tmkit.build({})
    machine.fit(bits := GREY > 127, LABELS == "across")
    for model in machine, machine.clause_model(), fitted(bits, "passthrough"):
        assert_array_equal(read_images(paths, model=model).images, bits)
    with pytest.warns(UserWarning, match="between -1 and 1"):
        images = read_images(paths, model=fitted(GREY / 127.5 - 1)).images
    assert_allclose(images, GREY / 127.5 - 1, atol=1e-12)
    with pytest.raises(DataError, match="does not read image files"):
        read_images(paths, model=fitted(bits.reshape(8, -1), "passthrough"))


@pytest.mark.parametrize(
    "x", [GREY * np.uint16(16), GREY * np.float32(8) - 1000, GREY / np.float32(9999)]
)
def test_measurements_keep_their_own_values(x):
    x[0] //= 32  # by itself, a dim image would seem to be on another scale
    paths = [saved(f"{at}.tif", image) for at, image in enumerate(x)]
    assert_array_equal(images := read_images(paths).images, x)
    assert_array_equal(read_images(paths[0], model=fitted(images)).images, x[:1])


# Folders


def test_what_lies_about_in_a_folder():
    paths = write_classes("d/wrapper", GREY[:4], ["b", "cafe\u0301/2024", "b/z", "train"])
    paths[0] = paths[0].rename(paths[0].with_name("00"))
    for junk in "b/Thumbs.db", "b/._00.png", ".git/a.png", "__MACOSX/b/a.png", "b/notes.txt":
        Path("d/wrapper", junk).parent.mkdir(parents=True, exist_ok=True)
        Path("d/wrapper", junk).write_text("junk")
    Path("d/wrapper/b/z/circle").symlink_to("../..")
    Path("d/wrapper/none").mkdir()
    saved("d/wrapper/preview.png", GREY[5])
    with pytest.warns(UserWarning, match="Left out") as caught:
        found = read_images("d")
    assert found.paths == [paths[at] for at in (0, 2, 1, 3)]
    assert found.labels.tolist() == ["b", "b", "caf\xe9", "train"]
    assert_array_equal(found.images, GREY[[0, 2, 1, 3]])
    assert [str(each.message) for each in caught] == [
        "Left out d/wrapper/none, with no images.",
        "Left out 1 image in no class's folder: d/wrapper/preview.png.",
        "Left out 1 file that is not an image: d/wrapper/b/notes.txt.",
    ]
    with pytest.warns(UserWarning, match="notes.txt"):
        to_predict = read_images("d", model=fitted(GREY))
    assert (len(to_predict.paths), to_predict.labels) == (5, None)


def test_test_images_never_join_the_training_images():
    write_classes("d/train", GREY, LABELS)
    write_classes("d/test", GREY[:2], LABELS[:2])
    with pytest.raises(DataError, match="a part to train on and a part to test on"):
        read_images("d")
    assert read_images("d/test", model=fitted(GREY)).labels.tolist() == ["across", "upright"]
    assert read_images("d", model=fitted(GREY)).labels is None


# Refusals


def with_size(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("suffix", "spoil", "kind", "message"),
    [
        ("png", lambda _: b"", DataError, "is empty"),
        ("jpg", lambda _: b"<html>Not found</html>", DataError, "is damaged, or in a format"),
        ("png", lambda whole: whole[:-100], DataError, "is truncated"),
        ("jpg", lambda whole: whole[:-30], DataError, "is truncated"),
        ("png", lambda whole: with_size(whole, 13_000, 10_000), TooLargeError, "is 13,000 x 10,"),
        ("png", lambda whole: with_size(whole, 90_000, 90_000), TooLargeError, "is past the limit"),
    ],
)
def test_every_bad_file_is_named(suffix, spoil, kind, message):
    write_classes("d", GREY, LABELS)
    for name in "across", "upright":
        path = saved(f"d/{name}/bad.{suffix}", PICTURE)
        path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(kind, match=f"^d/across/bad.{suffix} {message}.* d/upright/bad"):
        read_images("d")


def test_other_refusals():
    good = saved("good.png", GREY[0])
    os.mkfifo("pipe.png")
    Path("none").mkdir()
    for source, message in [
        ("lost.png", r"lost.png cannot be opened \(No such file"),
        ("pipe.png", "pipe.png is not a regular file"),
        ("none", "none holds no images"),
        (saved("nan.tif", GREY[0] * np.float32("nan")), "nan.tif has a pixel that is NaN"),
        ([good, saved("odd.tif", GREY[0] - np.float32(500))], "odd.tif has pixels from -"),
        ([], "is empty"),
        (GREY, "takes paths, not a ndarray"),
    ]:
        with pytest.raises(DataError, match=message):
            read_images(source)
    for options in {"size": 0}, {"size": (8, 8, 3)}, {"colour": "no"}, {"size": 8, "model": 1}:
        with pytest.raises(ConfigError, match=next(iter(options))):
            read_images(good, **options)
    with pytest.raises(TooLargeError, match="smaller size"):
        read_images(good, size=10**8)


def test_progress_shows_on_request_or_on_a_terminal_only(capsys):
    read_images(path := saved("a.png", GREY[0]))
    assert not capsys.readouterr().err
    read_images(path, progress=True)
    assert "Reading" in capsys.readouterr().err


def test_without_pillow_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(tmkit.TmkitError, match=r"tmkit-engine\[images\]"):
        read_images("a.png")
