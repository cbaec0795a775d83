"""Images as planes of thresholded pixels."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, model_validator
from scipy import ndimage

from tmkit import DataError
from tmkit.descriptions.bit import Bit, plane_column
from tmkit.encoders._coder import Rising
from tmkit.encoders._pixels import Images, are_whole, in_chunks
from tmkit.encoders._reading import Record
from tmkit.encoders._thresholds import find_thresholds
from tmkit.encoders._view import Channels, Seen, View

Method = Literal["fixed", "adaptive", "thermometer"]


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("It must be odd, so that a pixel is at the centre of its block")
    return size


_BlockSize = Annotated[int, Field(ge=3, le=1023), AfterValidator(_odd)]


class Planes(Seen):
    thresholds: Annotated[list[Rising[float]], Field(min_length=1)]  # by channel
    block_size: _BlockSize | None  # if given, thresholds apply to a pixel less its local mean
    whole_means: bool

    @property
    def n_channels(self) -> int:
        return len(self.thresholds)

    @model_validator(mode="after")
    def _count_channels(self) -> Self:
        if self.layout == "none" and len(self.thresholds) > 1:
            raise ValueError("images without a channel axis have one channel")
        if not all(self.thresholds):
            raise ValueError("each channel needs a threshold")
        return self


class ImageEncoder(View):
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
        channels: Channels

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
            **dict(seen),
            thresholds=thresholds,
            block_size=parameters.block_size if adaptive else None,
            whole_means=eight_bit,
        )

    def _name_planes(self, state: Planes) -> list[Bit]:
        part = "contrast" if state.block_size else None
        return [
            Bit(plane_column(channel if state.n_channels > 1 else None), "above", t, part)
            for channel, thresholds in enumerate(state.thresholds)
            for t in thresholds
        ]

    def _make_planes(self, images: Images, state: Planes, planes: NDArray[np.bool_]) -> None:
        values = images.astype(np.float64, order="C")
        if state.block_size:
            values -= _local_means(values, state.block_size, state.whole_means)
        unused = iter(planes.swapaxes(0, 1))
        for channel, thresholds in enumerate(state.thresholds):
            for threshold in thresholds:
                np.greater(values[:, channel], threshold, out=next(unused))


def _local_means(values: Images, block_size: int, whole: bool) -> Images:
    radius = block_size // 2
    sigma = 0.3 * (radius - 1) + 0.8  # as in OpenCV, which also rounds 8-bit means
    mean = ndimage.gaussian_filter(values, sigma, radius=radius, axes=(2, 3), mode="nearest")
    # The sum's last bits must not decide a flat region, whose contrast is zero.
    return np.asarray(np.rint(mean) if whole else mean + 1e-12 * np.abs(mean))
