"""What the encoders of images share. Each is a *view*: planes of bits, for a convolution."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PositiveInt, model_validator

from tmkit import DataError
from tmkit.data.packed_rows import PackedRows
from tmkit.descriptions.bit import Bit, Places
from tmkit.encoders._augmentation import Augmentation, Changes
from tmkit.encoders._base import Encoder
from tmkit.encoders._pixels import (
    Images,
    Layout,
    are_whole,
    as_images,
    black_and_white,
    channels_first,
    find_layout,
    finite,
    in_chunks,
    on_scale,
)
from tmkit.encoders._problems import EncodingWarning, announce
from tmkit.encoders._reading import Record
from tmkit.encoders._rows import blank_words
from tmkit.plugin import pack_bits, require_memory

Channels = Literal["first", "last"] | None

MOST_CHANNELS = 4096
_MANY_IMAGES = 32


class Seen(Record):
    """The shape and the range of the training images."""

    layout: Layout
    height: PositiveInt
    width: PositiveInt
    low: float
    high: float


class Scaled(Seen):
    """For a view that first brings pixels to whole numbers between black and white."""

    n_channels: Annotated[int, Field(ge=1, le=MOST_CHANNELS)]
    black: float
    white: float

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.layout == "none" and self.n_channels > 1:
            raise ValueError("images without a channel axis have one channel")
        if not 0 < self.white - self.black < math.inf:
            raise ValueError("white must be above black")
        return self

    @staticmethod
    def of(images: Images, seen: Seen) -> "Scaled":
        if images.shape[1] > MOST_CHANNELS:
            raise DataError(
                f"The images have {images.shape[1]:,} channels, and the most is {MOST_CHANNELS:,}."
            )
        black, white = black_and_white(images, seen.low, seen.high)
        return Scaled(**dict(seen), n_channels=images.shape[1], black=black, white=white)

    def levels(self, images: Images, top: int = 255) -> NDArray[np.int16]:
        return on_scale(images, self.black, self.white, top)


class View(Encoder):
    """A subclass gets images with their channels first. Its state is a `Seen` with `n_channels`."""

    def _study(self, images: Images, seen: Seen, parameters: Any) -> Seen:
        """The state, from the training images."""
        raise NotImplementedError

    def _name_planes(self, state: Any) -> list[Bit]:
        """Their columns come from `plane_column`, which also says how large a cell is."""
        raise NotImplementedError

    def _make_planes(self, images: Images, state: Any, planes: NDArray[np.bool_]) -> None:
        """Fill `planes` for a chunk of images. Several threads may be at it."""
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, parameters: Any) -> Seen:
        given = as_images(X)
        if not given.size:
            raise DataError(f"X has shape {given.shape}, and so no pixels.")
        layout = find_layout(given.shape, parameters.channels)
        images = channels_first(given, layout)
        low, high = float(given.min()), float(given.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            in_chunks(lambda rows: finite(images, rows), images.shape, 1)
        height, width = images.shape[2:]
        seen = Seen(layout=layout, height=height, width=width, low=low, high=high)
        return self._study(images, seen, parameters)

    def _adopt(self, state: Any) -> None:
        self.planes_ = tuple(self._name_planes(state))
        cell = Places(self.planes_).cell
        self.shape_ = len(self.planes_), -(-state.height // cell), -(-state.width // cell)
        self._state = state
        self.__dict__.pop("_bits", None)

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each bit of a flattened row. `planes_` has one for each plane."""
        self._fitted()
        return self._bits

    def _count_bits(self) -> int:
        self._fitted()
        return int(math.prod(self.shape_))

    @cached_property
    def _bits(self) -> tuple[Bit, ...]:
        n_bytes = 200 * self._count_bits()
        require_memory(n_bytes, "Naming every bit of an image", "Use planes_ instead.")
        places = Places(self.planes_)
        return tuple(places.bit(plane, cell) for plane, *cell in np.ndindex(self.shape_))

    def pack(self, X: Any, *, threads: int | None = None) -> Any:
        """The bits of `transform` in an eighth of the memory, for any method of a `Machine`.

        `threads` is by default what threadpoolctl and OMP_NUM_THREADS allow.
        """
        return self._pack(self._images(X), None, threads)

    def pack_changed(
        self,
        X: Any,
        augmentation: Augmentation,
        seed: int,
        epoch: int,
        *,
        rows: ArrayLike | None = None,
        threads: int | None = None,
    ) -> Any:
        """Like `pack`, of the images as `augmentation` changes them in that epoch.

        `rows` numbers the images, where they are a part of a larger set.
        """
        images = self._images(X)
        return self._pack(images, augmentation._changes(images.shape, seed, epoch, rows), threads)

    def _images(self, X: Any) -> Images:
        """With their channels first."""
        state, images = self._fitted(), as_images(X)
        size, n_channels = (state.height, state.width), state.n_channels
        learned = {"none": size, "first": (n_channels, *size), "last": (*size, n_channels)}
        layouts = [state.layout, *(learned if n_channels == 1 else ())]
        layout = next((each for each in layouts if learned[each] == images.shape[1:]), None)
        if layout is None:
            raise DataError(
                f"X has shape {images.shape}, and each image had shape {learned[state.layout]} "
                "in training. Use `[X]` for a single image."
            )
        return channels_first(images, layout)

    def _pack(self, images: Images, changes: Changes | None, threads: int | None) -> PackedRows:
        state, words = self._state, blank_words(len(images), self._count_bits())

        def pack_chunk(rows: slice) -> tuple[float, float, bool]:
            chunk = finite(images, rows)
            planes = np.empty((len(chunk), *self.shape_), np.bool_)
            self._make_planes(changes.made(chunk, rows) if changes else chunk, state, planes)
            words[rows] = pack_bits(planes).words
            high = float(chunk.max())
            return float(chunk.min()), high, high <= 1 and not are_whole(chunk)

        if found := in_chunks(pack_chunk, images.shape, threads):
            lows, highs, fractions = zip(*found, strict=True)
            _check_scale(state, images, min(lows), max(highs), any(fractions))
        return PackedRows(words, self.shape_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _check_scale(seen: Seen, images: Images, low: float, high: float, has_fractions: bool) -> None:
    shrunk = seen.high > 8 and 0 < high <= 1 and has_fractions
    shrunk |= seen.high > 8 * 255 and high > 0 and images.dtype == np.uint8
    if shrunk or high > seen.high + 8 * (seen.high - seen.low) > seen.high:
        problem = f"These pixels reach {high:g}, and those in training {seen.high:g}."
    elif _only_one_is_centred(seen, low, high, len(images)):
        problem = f"These pixels start at {low:g}, and those in training at {seen.low:g}."
    else:
        return
    announce([EncodingWarning(f"{problem} Scale images in the same way for both.")])


def _only_one_is_centred(seen: Seen, low: float, high: float, n_images: int) -> bool:
    """A few bright images may have no negative pixel, but then none that is exactly 0 either."""
    if seen.low >= 0:
        return low < -max(high, 0) / 8
    is_telling = high > 0 and (low == 0 or n_images >= _MANY_IMAGES)
    return seen.low < -max(seen.high, 0) / 8 and low >= 0 and is_telling
