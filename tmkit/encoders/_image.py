"""Images as planes of bits, channels first, which is what a convolution reads."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PositiveInt, model_validator
from scipy import ndimage

from tmkit import DataError
from tmkit.descriptions.bit import Bit
from tmkit.encoders._base import Encoder
from tmkit.encoders._coder import Rising
from tmkit.encoders._problems import EncodingWarning, announce
from tmkit.encoders._reading import Record
from tmkit.encoders._rows import PackedRows, blank_words
from tmkit.encoders._thresholds import find_thresholds
from tmkit.plugin import as_array, pack_bits, require_memory

Method = Literal["fixed", "adaptive", "thermometer"]
Layout = Literal["none", "first", "last"]
Images = NDArray[Any]

_FEW_CHANNELS = 4
_VALUES_AT_A_TIME = 1 << 20


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("It must be odd, so that a pixel is at the centre of its block")
    return size


_BlockSize = Annotated[int, Field(ge=3, le=1023), AfterValidator(_odd)]


class Planes(Record):
    layout: Layout
    height: PositiveInt
    width: PositiveInt
    low: float
    high: float
    thresholds: Annotated[list[Rising[float]], Field(min_length=1)]  # by channel
    block_size: _BlockSize | None  # if given, thresholds apply to a pixel less its local mean
    whole_means: bool

    @model_validator(mode="after")
    def _count_channels(self) -> Self:
        if self.layout == "none" and len(self.thresholds) > 1:
            raise ValueError("images without a channel axis have one channel")
        if not all(self.thresholds):
            raise ValueError("each channel needs a threshold")
        return self


class ImageEncoder(Encoder):
    """Thresholds images into (images, planes, height, width).

    "fixed" gives a plane for each channel: whether a pixel is above `threshold`, by default the
    middle of the training range. "adaptive": whether it is above the Gaussian mean of its
    `block_size` block less `offset`, by default 2 in 255. "thermometer" gives `n_bits` planes for
    each channel, at equal steps. `channels` is needed only where the shape leaves it open.
    """

    _State = Planes

    class _Parameters(Record):
        method: Method
        threshold: float | None
        n_bits: Annotated[int, Field(ge=1, le=255)]
        block_size: _BlockSize
        offset: float | None
        channels: Literal["first", "last"] | None

        @model_validator(mode="after")
        def _suit_the_method(self) -> Self:
            for name, method in ("threshold", "fixed"), ("offset", "adaptive"):
                if getattr(self, name) is not None and self.method != method:
                    raise ValueError(f"Only the method {method!r} takes {name}")
            return self

    def __init__(
        self,
        method: Method = "fixed",
        *,
        threshold: float | None = None,
        n_bits: int = 7,
        block_size: int = 11,
        offset: float | None = None,
        channels: Literal["first", "last"] | None = None,
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.n_bits = n_bits
        self.block_size = block_size
        self.offset = offset
        self.channels = channels

    def _learn(self, X: Any, y: Any, parameters: Any) -> Planes:
        images = _as_images(X)
        if not images.size:
            raise DataError(f"X has shape {images.shape}, and so no pixels.")
        layout = _find_layout(images.shape, parameters.channels)
        images = _channels_first(images, layout)
        whole = {_is_whole(chunk) for _, chunk in _chunks(images, 1)} == {True}
        ranges = np.array([images.min(axis=(0, 2, 3)), images.max(axis=(0, 2, 3))], np.float64).T
        low, high = float(ranges.min()), float(ranges.max())
        eight_bit = whole and low >= 0 and 32 < high <= 255
        adaptive = parameters.method == "adaptive"
        if adaptive:
            offset = parameters.offset
            if offset is None:
                offset = 2.0 if eight_bit else float(f"{(high - low) * 2 / 255:.3g}")
            thresholds = [[0.0 - offset]] * len(ranges)
        elif parameters.threshold is not None:
            thresholds = [[parameters.threshold]] * len(ranges)
            if not low <= parameters.threshold < high:
                raise DataError(
                    f"The pixels range from {low:g} to {high:g}, so a threshold of "
                    f"{parameters.threshold:g} would make them all the same."
                )
        else:
            n_bits = parameters.n_bits if parameters.method == "thermometer" else 1
            thresholds = [find_thresholds(ends, n_bits, "uniform") or [high] for ends in ranges]
        return Planes(
            layout=layout,
            height=images.shape[2],
            width=images.shape[3],
            low=low,
            high=high,
            thresholds=thresholds,
            block_size=parameters.block_size if adaptive else None,
            whole_means=eight_bit,
        )

    def _adopt(self, state: Planes) -> None:
        self._state = state
        self.__dict__.pop("_bits", None)
        part = "contrast" if state.block_size else None
        self.planes_ = tuple(
            Bit("pixel" if len(state.thresholds) == 1 else f"pixel[{channel}]", "above", t, part)
            for channel, thresholds in enumerate(state.thresholds)
            for t in thresholds
        )

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each bit of a flattened row. `planes_` has one for each plane."""
        self._fitted()
        return self._bits

    def _count_bits(self) -> int:
        state = self._fitted()
        return int(len(self.planes_) * state.height * state.width)

    @cached_property
    def _bits(self) -> tuple[Bit, ...]:
        state, n_bits = self._state, self._count_bits()
        require_memory(200 * n_bits, "Naming every bit of an image", "Use planes_ instead.")
        channels = [
            "" if len(state.thresholds) == 1 else f"{channel}, "
            for channel, thresholds in enumerate(state.thresholds)
            for _ in thresholds
        ]
        return tuple(
            Bit(f"pixel[{channel}{row}, {column}]", "above", plane.value, plane.part)
            for channel, plane in zip(channels, self.planes_, strict=True)
            for row in range(state.height)
            for column in range(state.width)
        )

    def pack(self, X: Any) -> Any:
        """The bits of `transform` in an eighth of the memory, for any method of a `Machine`."""
        state, images = self._fitted(), _as_images(X)
        size, n_channels = (state.height, state.width), len(state.thresholds)
        learned = {"none": size, "first": (n_channels, *size), "last": (*size, n_channels)}
        layouts = [state.layout, *(learned if n_channels == 1 else ())]
        layout = next((each for each in layouts if learned[each] == images.shape[1:]), None)
        if layout is None:
            raise DataError(
                f"X has shape {images.shape}, and each image had shape {learned[state.layout]} "
                "in training. Use `[X]` for a single image."
            )
        row_shape = (len(self.planes_), *size)
        words = blank_words(len(images), math.prod(row_shape))
        high, whole = -math.inf, True
        for rows, chunk in _chunks(_channels_first(images, layout), len(self.planes_)):
            high, whole = max(high, float(chunk.max())), whole and _is_whole(chunk)
            words[rows] = pack_bits(_threshold(chunk, state)).words
        shrunk = state.high > 8 and 0 < high <= 1 and not whole
        if shrunk or high > state.high + 8 * (state.high - state.low) > state.high:
            problem = f"These pixels reach {high:g}, and those in training {state.high:g}."
            announce([EncodingWarning(f"{problem} Scale images in the same way for both.")])
        return PackedRows(words, row_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _threshold(images: Images, state: Planes) -> NDArray[np.bool_]:
    values = images.astype(np.float64)
    if state.block_size:
        radius = state.block_size // 2
        sigma = 0.3 * (radius - 1) + 0.8  # as in OpenCV, which also rounds 8-bit means
        mean = ndimage.gaussian_filter(values, sigma, radius=radius, axes=(2, 3), mode="nearest")
        # The sum's last bits must not decide a flat region, whose contrast is zero.
        noise = 1e-12 * np.abs(mean)
        values -= np.rint(mean) if state.whole_means else mean + noise
    planes = [values[:, c] > t for c, thresholds in enumerate(state.thresholds) for t in thresholds]
    return np.stack(planes, axis=1)


def _as_images(X: Any) -> Images:
    images = as_array(X, "X")
    if images.ndim not in (3, 4):
        raise DataError(
            f"X has shape {images.shape}, and images come as (images, height, width), with or "
            "without an axis of channels. Reshape flat rows, or use `[X]` for a single image."
        )
    return images


def _find_layout(shape: tuple[int, ...], channels: Layout | None) -> Layout:
    if len(shape) == 3:
        return "none"
    if channels:
        return channels
    first, last = shape[1] <= _FEW_CHANNELS, shape[3] <= _FEW_CHANNELS
    if first == last:
        raise DataError(
            f"X has shape {shape}, which does not show where the channels are. Pass "
            'channels="first" or "last".'
        )
    return "first" if first else "last"


def _channels_first(images: Images, layout: Layout) -> Images:
    if layout == "none":
        return images[:, None]
    return images if layout == "first" else np.moveaxis(images, 3, 1)


def _chunks(images: Images, n_planes: int) -> Iterator[tuple[slice, Images]]:
    step = max(1, _VALUES_AT_A_TIME // (max(n_planes, images.shape[1]) * images[:1, 0].size or 1))
    for start in range(0, len(images), step):
        chunk = images[start : start + step]
        if not (finite := np.isfinite(chunk)).all():
            image = start + np.argwhere(~finite)[0, 0]
            raise DataError(f"Image {image} has a pixel that is {chunk[~finite][0]}.")
        yield slice(start, start + step), chunk


def _is_whole(pixels: Images) -> bool:
    return pixels.dtype.kind != "f" or bool((pixels == np.floor(pixels)).all())
