"""Mirrors, shifts, zooms and turns of images, drawn from a seed and alike on every computer."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from tmkit import ConfigError, DataError
from tmkit.base.arguments import require_whole
from tmkit.core import draws
from tmkit.data.packed_rows import PackedRows
from tmkit.encoders._pixels import (
    Images,
    as_images,
    channels_first,
    find_layout,
    finite,
    in_chunks,
    require_image_shape,
)
from tmkit.encoders._rows import blank_words
from tmkit.plugin import pack_bits

_FRACTION_BITS = 8  # of a place between pixels
_STEPS = 1 << 16  # of a zoom or a turn, to either side


@dataclass(frozen=True)
class Augmentation:
    """Random changes to images, each a function of the seed, the epoch and the row's number.

    Pixels at the border are repeated to fill what a change uncovers.

    Parameters
    ----------
    mirror : bool
        Swap left and right in half of the images. Leave it off for digits and letters.
    shift : int
        Move by up to so many whole pixels along each axis.
    zoom : float
        Enlarge or shrink about the centre by up to this share, which is below 1.
    turn : float
        Turn about the centre by up to so many degrees, at most 180, either way.
    """

    mirror: bool = False
    shift: int = 0
    zoom: float = 0.0
    turn: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.mirror, bool | np.bool_):
            raise ConfigError(f"mirror must be True or False, not {self.mirror!r}.")
        require_whole(self.shift, "shift", lowest=0)
        if not (_is_number(self.zoom) and 0 <= self.zoom < 1):
            raise ConfigError(f"zoom must be a share from 0 to below 1, not {self.zoom!r}.")
        if not (_is_number(self.turn) and 0 <= self.turn <= 180):
            raise ConfigError(f"turn must be from 0 to 180 degrees, not {self.turn!r}.")
        for name, kind in ("mirror", bool), ("shift", int), ("zoom", float), ("turn", float):
            object.__setattr__(self, name, kind(getattr(self, name)))  # plain data, for saving

    def __bool__(self) -> bool:
        """Whether it changes anything."""
        return bool(self.mirror or self.shift or self.zoom or self.turn)

    def apply(
        self,
        X: Any,
        seed: int,
        epoch: int,
        *,
        rows: ArrayLike | None = None,
        channels: Literal["first", "last"] | None = None,
    ) -> Images:
        """A changed copy of the images, with their shape and type.

        ``rows`` numbers them, if they are part of a larger set. ``channels`` says where that axis
        is, if the shape leaves it open.
        """
        if channels not in (None, "first", "last"):
            raise ConfigError(f"channels must be 'first', 'last' or None, not {channels!r}.")
        given = as_images(X, keep_bands=True)
        layout, copy = find_layout(given.shape, channels), np.empty_like(given)
        images, changed = channels_first(given, layout), channels_first(copy, layout)
        changes = self._changes(images.shape, seed, epoch, rows)

        def change_chunk(part: slice) -> None:
            changed[part] = changes.made(finite(images, part), part)

        in_chunks(change_chunk, images.shape)
        return copy

    def pack(
        self,
        bits: Any,
        seed: int,
        epoch: int,
        *,
        rows: ArrayLike | None = None,
        threads: int | None = None,
    ) -> Any:
        """Like `apply`, for images that are bits with any channels first. The result is packed."""
        shape = tuple(np.shape(bits))
        require_image_shape(shape)
        packed, layout = pack_bits(bits, "X"), find_layout(shape, "first")
        words, changes = (
            blank_words(shape[0], packed.n_bits),
            self._changes(shape, seed, epoch, rows),
        )

        def pack_chunk(part: slice) -> None:
            chunk = channels_first(packed.take(part).unpack().reshape(-1, *shape[1:]), layout)
            words[part] = pack_bits(changes.made(chunk, part)).words

        in_chunks(pack_chunk, shape, threads)
        return PackedRows(words, shape[1:])

    def _changes(
        self, shape: tuple[int, ...], seed: int, epoch: int, rows: ArrayLike | None
    ) -> "Changes":
        require_whole(seed, "seed", lowest=0)
        require_whole(epoch, "epoch", lowest=0)
        if max(seed, epoch) >= 1 << 64:
            raise ConfigError("seed and epoch must be below 2**64.")
        if 0 in shape[1:]:
            raise DataError(f"X has shape {shape}, and so no pixels.")
        if self.shift >= max(shape[-2:]):
            raise ConfigError(
                f"A shift of {self.shift} would leave nothing of an image of "
                f"{shape[-2]}×{shape[-1]} pixels."
            )
        given = np.arange(shape[0]) if rows is None else np.asarray(rows)
        if given.shape != shape[:1] or (given.size and given.dtype.kind not in "iu"):
            raise DataError(f"rows must have a whole number for each of the {shape[0]:,} images.")
        keys = draws.stream(seed, draws.Purpose.AUGMENT, epoch, given)

        def up_to(most: int, step: int) -> NDArray[np.int64]:
            return draws.below(draws.derive(keys, step), 2 * most + 1) - most

        mirrored = draws.below(draws.derive(keys, 0), 2) < self.mirror
        down, right, warp = up_to(self.shift, 1), up_to(self.shift, 2), None
        if self.zoom or self.turn:
            size = 1 + self.zoom * up_to(_STEPS, 3) / _STEPS
            angle = self.turn * (math.pi / 180) * up_to(_STEPS, 4) / _STEPS
            warp = _cosine_and_sine(angle) / size
        return Changes(mirrored, down, right, warp)


@dataclass(frozen=True)
class Changes:
    """What happens to each image: it is turned and zoomed, then shifted, then mirrored."""

    mirrored: NDArray[np.bool_]
    down: NDArray[np.int64]
    right: NDArray[np.int64]
    warp: NDArray[np.float64] | None  # (2, images): the cosine and the sine, over the zoom

    def made(self, chunk: Images, rows: slice) -> Images:
        """To those rows, which have their channels first."""
        down, right, mirrored = self.down[rows], self.right[rows], self.mirrored[rows]
        if self.warp is not None:
            chunk = _warped(chunk, self.warp[:, rows], down, right)
        elif down.any() or right.any():
            chunk = _shifted(chunk, down, right)
        else:
            chunk = chunk.copy()
        chunk[mirrored] = chunk[..., ::-1][mirrored]
        return chunk


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _cosine_and_sine(angle: NDArray[np.float64]) -> NDArray[np.float64]:
    """By their series, since the last bits of `np.cos` differ between computers."""
    sums, term = np.zeros((2, len(angle))), np.ones(len(angle))
    for power in range(24):
        sums[power % 2] += term if power % 4 < 2 else -term
        term = term * angle / (power + 1)
    return sums


def _shifted(images: Images, down: NDArray[np.int64], right: NDArray[np.int64]) -> Images:
    height, width = images.shape[2:]
    down, right = down.clip(-height, height), right.clip(-width, width)
    top, left = np.abs(down).max(), np.abs(right).max()
    padded = np.pad(images, ((0, 0), (0, 0), (top, top), (left, left)), "edge")
    windows = sliding_window_view(padded, (height, width), (2, 3))
    return np.asarray(windows[np.arange(len(images)), :, top - down, left - right])


def _warped(
    images: Images, warp: NDArray[np.float64], down: NDArray[np.int64], right: NDArray[np.int64]
) -> Images:
    """Bilinear. An image of whole numbers, such as bits, stays one whatever its type."""
    count, _, height, width = images.shape
    exact = np.float32 if images.itemsize == 1 else np.float64
    one, (cosine, sine) = 1 << _FRACTION_BITS, warp[:, :, None, None]
    y = np.arange(height)[:, None] - (height - 1) / 2 - down[:, None, None]
    x = np.arange(width) - (width - 1) / 2 - right[:, None, None]

    def source(by_row: Images, by_column: Images, size: int) -> tuple[Images, Images]:
        """The pixel before the place that is read, and how far beyond it that lies."""
        parts = by_row + (size - 1) / 2, by_column
        first, second = (np.rint(part * one).clip(-1e9, 1e9).astype(np.int32) for part in parts)
        place = (first + second).clip(0, (size - 1) * one)
        return place >> _FRACTION_BITS, np.multiply(place & one - 1, 1 / one, dtype=exact)

    row, below = source(cosine * y, sine * x, height)
    column, beside = source(-sine * y, cosine * x, width)
    index = row * width + column + np.arange(count)[:, None, None] * (height * width)
    is_whole = images.dtype.kind != "f" or (images == np.floor(images)).all(axis=(1, 2, 3))
    changed = np.empty(images.shape, images.dtype)
    values = np.zeros(index.size + width + 1, exact)  # what is read past a border has no weight
    for channel in range(images.shape[1]):
        values[: index.size].reshape(index.shape)[:] = images[:, channel]
        corners = [values[step:].take(index, mode="wrap") for step in (0, 1, width, width + 1)]
        upper, lower = (_mixed(corners[left], corners[left + 1], beside) for left in (0, 2))
        found = _mixed(upper, lower, below)
        np.rint(found, out=found, where=True if is_whole is True else is_whole[:, None, None])
        changed[:, channel] = found
    return changed


def _mixed(first: Images, second: Images, share: Images) -> Images:
    """In the memory of `second`."""
    second -= first
    second *= share
    second += first
    return second
