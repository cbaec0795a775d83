"""Arrays of images: where their channels are, their scale, and work on them chunk by chunk."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from tmkit import DataError
from tmkit.base.arguments import require_whole
from tmkit.core import draws
from tmkit.plugin import as_array

Layout = Literal["none", "first", "last"]
Images = NDArray[Any]
T = TypeVar("T")

FEW_CHANNELS = 4
USUAL_WHITES = (1, 255, 65535)
_VALUES_AT_A_TIME = 1 << 18  # few enough for the cache, and enough that threads seldom meet
_VALUES_FOR_A_SCALE = 1 << 18
_SMALLEST_SIDE, _MOST_STRETCHED = 8, 8


def as_images(X: Any, keep_bands: bool = False) -> Images:
    """Pillow's images become grey or RGB as files do, unless `keep_bands`."""
    if isinstance(X := listed_images(X), list | tuple) and X and all(map(_is_image, X)):
        X = [_pixels_of(image, keep_bands) for image in X]
        for number, image in enumerate(X):
            if image.shape != X[0].shape:
                raise DataError(
                    f"Image {number} has shape {image.shape}, and image 0 has {X[0].shape}. Give "
                    "them one size and the same channels, as tmkit.read_images does with files."
                )
    images = as_array(X, "X")
    require_image_shape(images.shape)
    return images


def listed_images(X: Any) -> Any:
    """A column that has an image in each cell as a list, and anything else as it is."""
    is_column = getattr(X, "ndim", 0) == 1 and getattr(X, "dtype", None) == np.dtype(object)
    return list(X) if is_column and _is_image(next(iter(X), None)) else X


def _is_image(row: Any) -> bool:
    return _is_from_pillow(row) or getattr(row, "ndim", 0) in (2, 3)


def _is_from_pillow(row: Any) -> bool:
    return isinstance(row, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _pixels_of(image: Any, keep_bands: bool) -> Images:
    # Of a palette, NumPy would give the numbers of the colours.
    modes = ("P", "PA") if keep_bands else ("P", "PA", "LA", "RGBA", "CMYK")
    if _is_from_pillow(image) and image.mode in modes:
        from tmkit.image_files.decoding import in_colour

        image = in_colour(image).convert("L") if image.mode == "LA" else in_colour(image)
    return as_array(image, "X")


def is_opaque(images: Images) -> bool:
    """Whether the last of 2 or 4 last channels is white all over, and so can only be alpha."""
    if images.ndim < 4 or images.shape[3] not in (2, 4):
        return False
    first = images[0, 0, 0, -1]
    return first in USUAL_WHITES and bool((images[..., -1] == first).all())


def flattened(images: Images, usual_top: float) -> Images:
    """Without their last channel, which is alpha: on white unless all else is, as files are."""
    if not len(images) or is_opaque(images):
        return images[..., :-1]
    top = np.iinfo(images.dtype).max if images.dtype in (np.uint8, np.uint16) else images.max()
    top = top or usual_top  # blank images do not show their scale
    white = next((each for each in USUAL_WHITES if top <= each), top)
    flat = np.empty((*images.shape[:3], images.shape[3] - 1), images.dtype)
    for image, result in zip(images, flat, strict=True):
        colours, alpha = image[..., :-1], image[..., -1:] / white
        is_chalk = alpha.any() and ((colours == white) | (alpha == 0)).all()
        mixed = colours * alpha + (0 if is_chalk else white * (1 - alpha))
        result[:] = mixed if images.dtype.kind == "f" else np.rint(mixed)
    return flat


def is_picture(height: int, width: int) -> bool:
    """Anything smaller or longer is more likely a series, with a row for each channel."""
    return max(_SMALLEST_SIDE, max(height, width) / _MOST_STRETCHED) <= min(height, width)


def require_image_shape(shape: tuple[int, ...]) -> None:
    if len(shape) not in (3, 4):
        raise DataError(
            f"X has shape {shape}, and images come as (images, height, width), with or "
            "without an axis of channels. Reshape flat rows, or use `[X]` for a single image."
        )


def find_layout(shape: tuple[int, ...], channels: Layout | None) -> Layout:
    if len(shape) == 3:
        return "none"
    if channels:
        return channels
    first, last = shape[1] <= FEW_CHANNELS, shape[3] <= FEW_CHANNELS
    if first == last:
        raise DataError(
            f"X has shape {shape}, which does not show where the channels are. Pass "
            'channels="first" or "last".'
        )
    return "first" if first else "last"


def channels_first(images: Images, layout: Layout) -> Images:
    if layout == "none":
        return images[:, None]
    return images if layout == "first" else np.moveaxis(images, 3, 1)


def finite(images: Images, rows: slice) -> Images:
    chunk = images[rows]
    if chunk.dtype.kind == "f" and not (good := np.isfinite(chunk)).all():
        image = rows.start + np.argwhere(~good)[0, 0]
        raise DataError(f"Image {image} has a pixel that is {chunk[~good][0]}.")
    return chunk


def are_whole(pixels: Images) -> bool:
    return pixels.dtype.kind != "f" or bool((pixels == np.floor(pixels)).all())


def in_chunks(
    work: Callable[[slice], T], shape: tuple[int, ...], threads: int | None = None
) -> list[T]:
    """The result of `work` for each chunk of the rows of an array of that shape."""
    if threads is not None:
        require_whole(threads, "threads")
    step = max(1, _VALUES_AT_A_TIME // (math.prod(shape[1:]) or 1))
    chunks = [slice(start, start + step) for start in range(0, shape[0], step)]
    if len(chunks) < 2 or (threads := threads or _allowed_threads()) == 1:
        return list(map(work, chunks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, chunks))


def _allowed_threads() -> int:
    """As many as the kernels get: threadpoolctl and OMP_NUM_THREADS both act through OpenMP."""
    from joblib import cpu_count  # it knows of a container's quota
    from threadpoolctl import ThreadpoolController

    openmp = ThreadpoolController().select(user_api="openmp").lib_controllers
    return int(min([cpu_count(), *(library.num_threads for library in openmp)]))


def sampled(count: int, most: int) -> NDArray[np.int64]:
    """Not at even steps, since rows may take their classes in turn."""
    return np.sort(draws.permutation(0, count)[:most])


def black_and_white(images: Images, low: float, high: float) -> tuple[float, float]:
    """The ends of the scale of images that range from `low` to `high`.

    They are those of the usual format that the images fill, so a picture gives the same bits in
    each format. A few wild pixels do not count, or they would leave the others no contrast.
    """
    rows = sampled(len(images), max(16, _VALUES_FOR_A_SCALE // images[0].size))
    values = np.sort(images[rows], axis=None)
    wild = len(values) // 1000
    first, last = float(values[wild]), float(values[-1 - wild])
    if (reach := 4 * (last - first)) and images.itemsize > 1:  # bytes all fit as they are
        low, high = max(low, first - reach), min(high, last + reach)
    for white in USUAL_WHITES:
        if low >= 0 and high <= white < 8 * (high - low):
            return 0.0, float(white)
    if not math.isfinite(high - low):
        raise DataError(f"The pixels range from {low:g} to {high:g}, which is too far to scale.")
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


def on_scale(images: Images, black: float, white: float, top: int) -> NDArray[np.int16]:
    """Whole numbers from 0 for black to `top` for white."""
    if images.dtype == np.uint8 and (black, white) == (0, 255) and top % 255 == 0:
        return np.multiply(images, top // 255, dtype=np.int16, order="C")
    values = images.astype(np.float64, order="C")
    np.clip(values, black, white, out=values)
    values -= black
    values /= white - black
    values *= top
    return np.rint(values, out=values).astype(np.int16)
