"""Images as planes of thresholded pixels."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_serializer, model_validator
from scipy import ndimage

from tmkit import DataError
from tmkit.descriptions.bit import Bit, plane_column
from tmkit.encoders._coder import Rising
from tmkit.encoders._own_levels import N_THERMOMETER_LEVELS, otsu_levels, thermometer_levels
from tmkit.encoders._pixels import (
    Images,
    are_whole,
    black_and_white,
    in_chunks,
    is_picture,
    on_scale,
)
from tmkit.encoders._reading import Record
from tmkit.encoders._thresholds import find_thresholds
from tmkit.encoders._view import Channels, Seen, View

Method = Literal[
    "fixed", "thermometer", "adaptive", "adaptive_mean", "otsu", "adaptive_thermometer"
]

_NARROW = 4  # a row with less than this part of the whole range has a scale of its own
_LOCAL = "adaptive", "adaptive_mean"
_OWN_LEVELS = {  # the function, its number of thresholds, and what rules call it
    "otsu": (otsu_levels, 1, "Otsu level"),
    "adaptive_thermometer": (thermometer_levels, N_THERMOMETER_LEVELS, "adaptive level"),
}


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("It must be odd, so that a pixel is at the centre of its block")
    return size


_BlockSize = Annotated[int, Field(ge=3, le=1023), AfterValidator(_odd)]


class _OwnLevels(Record):
    method: Literal["otsu", "adaptive_thermometer"]
    scale: Annotated[Rising[float], Field(min_length=2, max_length=2)]  # black and white


class _RowLevels(Record):
    """Of a series, whose rows are channels with scales of their own."""

    method: Literal["thermometer"]
    cuts: list[Rising[float]]  # by row


class Planes(Seen):
    thresholds: Annotated[list[Rising[float]], Field(min_length=1)]  # by channel
    block_size: _BlockSize | None  # if given, thresholds apply to a pixel less its local mean
    whole_means: bool
    plain_means: bool = False  # and not Gaussian ones
    own_levels: _OwnLevels | _RowLevels | None = None  # then thresholds apply to a pixel's level

    @model_serializer(mode="wrap")
    def _without_defaults(self, dump: Any) -> Any:
        optional = "plain_means", "own_levels", "has_fractions"
        unused = [name for name in optional if not getattr(self, name)]
        return {name: value for name, value in dump(self).items() if name not in unused}

    @property
    def n_channels(self) -> int:
        return len(self.thresholds)

    @model_validator(mode="after")
    def _count_channels(self) -> Self:
        if self.layout == "none" and len(self.thresholds) > 1:
            raise ValueError("images without a channel axis have one channel")
        if not all(self.thresholds):
            raise ValueError("each channel needs a threshold")
        if isinstance(self.own_levels, _RowLevels) and len(self.own_levels.cuts) != self.height:
            raise ValueError("it needs a list of cuts for each row")
        return self


class ImageEncoder(View):
    """Thresholds each channel of images, into (images, planes, height, width).

    Parameters
    ----------
    method : str
        What a pixel must be above to set a bit:

        - ``"fixed"``: ``threshold``.
        - ``"thermometer"``: each of ``n_bits`` equal steps through its channel's training range.
          The rows of a series get steps of their own if their ranges differ more than fourfold.
        - ``"adaptive"``, ``"adaptive_mean"``: the Gaussian or plain mean of its block, less
          ``offset``.
        - ``"otsu"``: Otsu's threshold for that image and channel. It needs the extra ``images``.
        - ``"adaptive_thermometer"``: each of 8 means of ever narrower parts of that image's
          histogram. Here it is enough to equal them.
    threshold : float, optional
        By default the middle of the channel's training range.
    n_bits : int
        Planes for each channel of a thermometer.
    block_size : int
        The side of a block, which is odd.
    offset : float, optional
        By default 2 for 8-bit images, and otherwise 2/255 of the training range.
    channels : "first" or "last", optional
        Needed only where the shape leaves it open. If it is given, no channel is taken for alpha.

    Attributes
    ----------
    planes_ : tuple of Bit
        The condition behind each plane.
    shape_ : tuple of int
        The planes, rows and columns of an encoded image.
    """

    _State = Planes

    class _Parameters(Record):
        method: Method
        threshold: float | None
        n_bits: Annotated[int, Field(ge=1, le=255)]
        block_size: _BlockSize
        offset: float | None
        channels: Channels

        @model_validator(mode="after")
        def _suit_the_method(self) -> Self:
            if self.threshold is not None and self.method != "fixed":
                raise ValueError("Only the method 'fixed' takes threshold")
            if self.offset is not None and self.method not in _LOCAL:
                raise ValueError("Only the methods 'adaptive' and 'adaptive_mean' take offset")
            return self

    def __init__(
        self,
        method: Method = "fixed",
        *,
        threshold: float | None = None,
        n_bits: int = 7,
        block_size: int = 11,
        offset: float | None = None,
        channels: Channels = None,
    ) -> None:
        self.method = method
        self.threshold = threshold
        self.n_bits = n_bits
        self.block_size = block_size
        self.offset = offset
        self.channels = channels

    def _study(self, images: Images, seen: Seen, parameters: Any) -> Planes:
        whole = all(in_chunks(lambda rows: are_whole(images[rows]), images.shape, 1))
        ranges = np.array([images.min(axis=(0, 2, 3)), images.max(axis=(0, 2, 3))], np.float64).T
        low, high = seen.low, seen.high
        eight_bit = whole and low >= 0 and 32 < high <= 255
        adaptive = parameters.method in _LOCAL
        own_levels: _OwnLevels | _RowLevels | None = None
        if parameters.method in _OWN_LEVELS:
            scale = list(black_and_white(images, low, high))
            own_levels = _OwnLevels(method=parameters.method, scale=scale)
            thresholds = [list(map(float, range(_OWN_LEVELS[parameters.method][1])))] * len(ranges)
        elif adaptive:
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
        elif parameters.method == "thermometer" and (
            own_levels := _row_levels(images, seen, parameters.n_bits)
        ):
            thresholds = [list(map(float, range(parameters.n_bits)))]
        else:
            n_bits = parameters.n_bits if parameters.method == "thermometer" else 1
            thresholds = [find_thresholds(ends, n_bits, "uniform") or [high] for ends in ranges]
        return Planes(
            **dict(seen),
            thresholds=thresholds,
            block_size=parameters.block_size if adaptive else None,
            whole_means=eight_bit,
            plain_means=parameters.method == "adaptive_mean",
            own_levels=own_levels,
        )

    def _name_planes(self, state: Planes) -> list[Bit]:
        part = "contrast" if state.block_size else None
        if own := state.own_levels:
            part = "level" if isinstance(own, _RowLevels) else _OWN_LEVELS[own.method][2]
        return [
            Bit(plane_column(channel if state.n_channels > 1 else None), "above", t, part)
            for channel, thresholds in enumerate(state.thresholds)
            for t in thresholds
        ]

    def _make_planes(self, images: Images, state: Planes, planes: NDArray[np.bool_]) -> None:
        values = _measured(images, state)
        unused = iter(planes.swapaxes(0, 1))
        for channel, thresholds in enumerate(state.thresholds):
            for threshold in thresholds:
                np.greater(values[:, channel], threshold, out=next(unused))


def _row_levels(images: Images, seen: Seen, n_bits: int) -> _RowLevels | None:
    """None unless thresholds that all rows share would lose a channel of a series."""
    if seen.layout != "none" or is_picture(seen.height, seen.width):
        return None
    ranges = np.array([images.min(axis=(0, 1, 3)), images.max(axis=(0, 1, 3))], np.float64).T
    spans = ranges[:, 1] - ranges[:, 0]
    if not ((spans > 0) & (spans < (seen.high - seen.low) / _NARROW)).any():
        return None
    cuts = [find_thresholds(ends, n_bits, "uniform") for ends in ranges]
    return _RowLevels(method="thermometer", cuts=cuts)


def _measured(images: Images, state: Planes) -> Images:
    """What the thresholds apply to."""
    if isinstance(own := state.own_levels, _RowLevels):
        rows = np.moveaxis(images, 2, 0)
        return np.stack(list(map(np.searchsorted, own.cuts, rows)), axis=2)
    if own:
        pixels = on_scale(images, own.scale[0], own.scale[1], 255).astype(np.uint8)
        return _OWN_LEVELS[own.method][0](pixels)
    values = images.astype(np.float64, order="C")
    if not (size := state.block_size):
        return values
    if state.plain_means:  # not by uniform_filter, whose running sum gathers errors
        sums = ndimage.correlate1d(values, np.ones(size), 2, mode="nearest")
        mean = ndimage.correlate1d(sums, np.ones(size), 3, mode="nearest") / size**2
    else:
        radius = size // 2
        sigma = 0.3 * (radius - 1) + 0.8  # as in OpenCV, which also rounds 8-bit means
        mean = ndimage.gaussian_filter(values, sigma, radius=radius, axes=(2, 3), mode="nearest")
    # The sum's last bits must not decide a flat region, whose contrast is zero.
    values -= np.rint(mean) if state.whole_means else mean + 1e-12 * np.abs(mean)
    return values
