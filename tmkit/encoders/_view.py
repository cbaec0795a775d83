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
    flattened,
    in_chunks,
    is_opaque,
    on_scale,
)
from tmkit.encoders._reading import Record
from tmkit.encoders._rescaling import as_in_training
from tmkit.encoders._rows import blank_words
from tmkit.plugin import pack_bits, require_memory

Channels = Literal["first", "last"] | None

MOST_CHANNELS = 4096


class Seen(Record):
    """The shape and the range of the training images."""

    layout: Layout
    height: PositiveInt
    width: PositiveInt
    low: float
    high: float
    has_fractions: bool = False  # from 0 to 1, so that bytes are surely on another scale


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
        given = as_images(X, keep_bands=parameters.channels is not None)
        if not given.size:
            raise DataError(f"X has shape {given.shape}, and so no pixels.")
        layout = find_layout(given.shape, parameters.channels)
        if layout == "last" and not parameters.channels and is_opaque(given):
            given = given[..., :-1]
        images = channels_first(given, layout)
        low, high = float(given.min()), float(given.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            in_chunks(lambda rows: finite(images, rows), images.shape, 1)
        height, width = images.shape[2:]
        seen = Seen(layout=layout, height=height, width=width, low=low, high=high)
        if low >= 0 and high <= 1:
            whole = in_chunks(lambda rows: are_whole(images[rows]), images.shape, 1)
            seen = seen.changed(has_fractions=not all(whole))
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
        """The bits of `transform` in an eighth of the memory, for any method of a machine.

        Parameters
        ----------
        X : array or list of images
            With the size and channels of training. Pixels on a clearly different scale are
            converted if both scales are usual ones, and otherwise refused.
        threads : int, optional
            By default as many as threadpoolctl and ``OMP_NUM_THREADS`` allow.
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
        """Like `pack`, of the images as an `Augmentation` changes them in that epoch.

        No changed copy of them is held. ``rows`` numbers them, if they are part of a larger set.
        """
        images = self._images(X)
        return self._pack(images, augmentation._changes(images.shape, seed, epoch, rows), threads)

    def _images(self, X: Any) -> Images:
        """With their channels first, and with the channels and the scale of training."""
        state = self._fitted()
        size, n_channels = (state.height, state.width), state.n_channels
        images = as_images(X, keep_bands=n_channels in (2, 4))
        if n_channels in (1, 3) and images.shape[1:] == (*size, n_channels + 1):
            images = flattened(images, state.high)
        learned = {"none": size, "first": (n_channels, *size), "last": (*size, n_channels)}
        layouts = [state.layout, *(learned if n_channels == 1 else ())]
        layout = next((each for each in layouts if learned[each] == images.shape[1:]), None)
        if layout is None:
            raise DataError(
                f"X has shape {images.shape}, and each image had shape {learned[state.layout]} "
                "in training. Use `[X]` for a single image."
            )
        trained = state.low, state.high
        return as_in_training(channels_first(images, layout), trained, state.has_fractions)

    def _pack(self, images: Images, changes: Changes | None, threads: int | None) -> PackedRows:
        state, words = self._state, blank_words(len(images), self._count_bits())

        def pack_chunk(rows: slice) -> None:
            chunk = finite(images, rows)
            planes = np.empty((len(chunk), *self.shape_), np.bool_)
            self._make_planes(changes.made(chunk, rows) if changes else chunk, state, planes)
            words[rows] = pack_bits(planes).words

        in_chunks(pack_chunk, images.shape, threads)
        return PackedRows(words, self.shape_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
