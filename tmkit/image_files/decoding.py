"""One image file as its pixels, the right way up, however it was saved."""

import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TiffImageFile

from tmkit.base.errors import DataError, TmkitError, TooLargeError
from tmkit.base.types import Array

MOST_PIXELS = 120_000_000

Size = tuple[int, int]  # height and width

# Not all of Pillow's: some start other programs, and some take any bytes for an image.
_FORMATS = "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000", "ICO", "HEIF"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OVERSHOOT = 1.25  # filters leave floats a little outside their range
_SPARE_DETAIL = 3  # times the final side, down to which a JPEG is reduced as it is decoded


@dataclass(frozen=True)
class Header:
    size: Size
    is_grey: bool
    deep: str | None  # past 8 bits a value: "I" for whole numbers, and "F" for floats
    has_frames: bool


@dataclass(frozen=True)
class Picture:
    pixels: Array  # uint8, with an axis of channels unless it is grey
    # Of a deep image only: its own values, and which of them was taken for white, if any.
    values: Array | None = None
    white: int | None = None


def is_image(path: Path) -> bool:
    try:
        with _opened(path):
            return True
    except (DataError, TooLargeError) as error:
        return isinstance(error, TooLargeError)


def header_of(path: Path) -> Header:
    with _opened(path) as image:
        width, height = image.size
        if isinstance(image, TiffImageFile):  # newer Pillows give its size as turned
            width, height = (image.tag_v2[tag] for tag in (IMAGEWIDTH, IMAGELENGTH))
        size = (width, height) if 5 <= _orientation(image) <= 8 else (height, width)
        # The second frame of a camera's MPO is a preview.
        has_frames = image.format != "MPO" and getattr(image, "is_animated", False)
        is_grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
        return Header(size, is_grey, _depth(image), has_frames)


def decoded(path: Path, size: Size, mode: str) -> Picture:
    """`mode` is L, LA, RGB or RGBA."""
    with _opened(path) as file:
        file.draft(None, (_SPARE_DETAIL * max(size),) * 2)
        file.load()
        turn = _UPRIGHT.get(_orientation(file))
        image = file if turn is None else file.transpose(turn)
        values = white = None
        if _depth(image):
            if not np.isfinite(every := np.asarray(image, np.float32)).all():
                raise DataError("has a pixel that is NaN or infinite")
            white = _white(every, is_float=image.mode == "F")
            values = np.asarray(_resized(Image.fromarray(every), size))
            values = values.clip(every.min(), every.max())
            image = Image.fromarray(_as_bytes(every, white, image.mode == "F"))
        if mode.endswith("A"):
            image = image.convert("RGBA")
        elif image.has_transparency_data:
            image = _flattened(image.convert("RGBA"))
        elif image.mode not in ("L", "RGB"):
            image = image.convert("RGB")
        return Picture(np.asarray(_resized(image, size).convert(mode)), values, white)


def in_colour(image: Image.Image) -> Image.Image:
    """In RGB, just as `decoded` would have given it."""
    return (
        _flattened(image.convert("RGBA")) if image.has_transparency_data else image.convert("RGB")
    )


def in_grey(pixels: Array) -> Array:
    """Of one image in RGB, just as `decoded` would have given it."""
    return np.asarray(Image.fromarray(pixels).convert("L"))


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Its errors are the end of a sentence that starts with the file's name."""
    limit = f"the limit of {MOST_PIXELS:,} pixels"
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            raise DataError("is not a regular file")
        if not status.st_size:
            raise DataError("is empty")
        # Pillow warns of sizes, and of damaged tags beside pixels that are whole.
        with warnings.catch_warnings(action="ignore"), Image.open(path, "r", _formats()) as image:
            if image.width * image.height > MOST_PIXELS:
                raise TooLargeError(f"is {image.width:,} x {image.height:,}, past {limit}")
            yield image
    except (TmkitError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise TooLargeError(f"is past {limit}") from None
    except UnidentifiedImageError:
        raise DataError("is damaged, or in a format that tmkit does not read") from None
    except Exception as error:  # each of Pillow's decoders has its own
        if isinstance(error, OSError) and error.filename:
            raise DataError(f"cannot be opened ({error.strerror})") from None
        raise DataError(f"is truncated or damaged ({error})") from None


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # viewers too show an image whose tags are damaged
        # A PNG's own method would decode it, to look for tags behind the pixels.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    return 1


def _depth(image: Image.Image) -> str | None:
    return image.mode[0] if image.mode[0] in "IF" else None


def _white(values: Array, is_float: bool) -> int | None:
    """Few files state it. It is the first of the usual ones that the values stay within."""
    low, high, room = float(values.min()), float(values.max()), _OVERSHOOT if is_float else 1
    whites = (1, 255, 65535) if is_float else (255, 65535)
    return next((w for w in whites if high <= w * room and low >= min(0, high * (1 - room))), None)


def _as_bytes(values: Array, white: int | None, is_float: bool) -> Array:
    if white == 65535 and not is_float:  # the high byte, as Pillow takes it of 16-bit colour
        return (values // 256).astype(np.uint8)
    return np.asarray(np.rint(values * (255 / (white or np.inf))).clip(0, 255), np.uint8)


def _flattened(image: Image.Image) -> Image.Image:
    """On white, unless the picture is itself all white, and only its outline shows it."""
    for colour in "white", "black":
        flat = Image.new("RGB", image.size, colour)
        flat.paste(image, mask=image)
        if flat.getextrema() != ((255, 255),) * 3 or not image.getbbox():
            break
    return flat


def _resized(image: Image.Image, size: Size) -> Image.Image:
    """These filters blur least, so that a large picture looks like one that was always small."""
    is_far_larger = image.height >= 2 * size[0] and image.width >= 2 * size[1]
    how = Image.Resampling.BOX if is_far_larger else Image.Resampling.LANCZOS
    return image.resize(size[::-1], how)
