"""Histograms of oriented gradients, as planes over a grid of cells.

OpenCV 5 has no descriptor for them. These sums are of whole numbers, and so alike everywhere.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import ndimage

from tmkit.descriptions.bit import Bit, plane_column
from tmkit.descriptions.looks import edge_part
from tmkit.encoders._coder import Rising
from tmkit.encoders._pixels import Images
from tmkit.encoders._reading import Record
from tmkit.encoders._view import Channels, Scaled, Seen, View

_CELLS = 8  # along the longer side, by default
_PARTS = 16  # into which a pixel's vote is split between the two nearest bins
_FAINT = 16  # a gradient that is added to each norm, so that a plain area shows no edges
_GAMMA = np.rint(np.sqrt(np.arange(256) * 255)).astype(np.int32)

_Cell = Annotated[int, Field(ge=2, le=256)]
_Bins = Annotated[int, Field(ge=4, le=72)]
_Share = Annotated[float, Field(ge=0, lt=1)]


class Histograms(Scaled):
    cell: _Cell
    bins: _Bins
    thresholds: Annotated[Rising[_Share], Field(min_length=1)]


class HogEncoder(View):
    """Turns each cell of an image into a histogram of its gradients' directions.

    Gradients are of the pixels' square roots, in the channel where they are steepest. A histogram
    is divided by the length of those of the 3×3 cells around it. The grid is small, so the view
    suits a flat machine.

    Parameters
    ----------
    cell : int, optional
        The side of a cell in pixels. By default, 8 cells lie along the longer side.
    bins : int
        Directions around the whole circle.
    thresholds : sequence of float
        Each direction has a plane for each of these shares.
    channels : "first" or "last", optional
        Needed only where the shape leaves it open. If it is given, no channel is taken for alpha.

    Attributes
    ----------
    planes_ : tuple of Bit
        The condition behind each plane.
    shape_ : tuple of int
        The planes, rows and columns of an encoded image.
    """

    _State = Histograms

    class _Parameters(Record):
        cell: _Cell | None
        bins: _Bins
        thresholds: Annotated[tuple[_Share, ...], Field(min_length=1, max_length=32)]
        channels: Channels

    def __init__(
        self,
        cell: int | None = None,
        *,
        bins: int = 18,
        thresholds: Sequence[float] = (0.025, 0.05, 0.1, 0.2),
        channels: Channels = None,
    ) -> None:
        self.cell = cell
        self.bins = bins
        self.thresholds = thresholds
        self.channels = channels

    def _study(self, images: Images, seen: Seen, parameters: Any) -> Histograms:
        usual = min(max(2, -(-max(seen.height, seen.width) // _CELLS)), 256)
        return Histograms(
            **dict(Scaled.of(images, seen)),
            cell=parameters.cell or usual,
            bins=parameters.bins,
            thresholds=sorted(set(parameters.thresholds)),
        )

    def _name_planes(self, state: Histograms) -> list[Bit]:
        return [
            Bit(plane_column(None, state.cell), "above", share, edge_part(360 * k / state.bins))
            for k in range(state.bins)
            for share in state.thresholds
        ]

    def _make_planes(self, images: Images, state: Histograms, planes: NDArray[np.bool_]) -> None:
        sums = _histograms(_GAMMA.take(state.levels(images)), state.cell, state.bins)
        # Each is rounded, so that the order of adding them up cannot matter.
        squares = np.rint(np.square(sums / state.cell**2)).sum(axis=1, keepdims=True)
        around = ndimage.correlate(squares, np.ones((1, 1, 3, 3)), mode="constant")
        shares = sums / ((np.sqrt(around) + _FAINT * _PARTS) * state.cell**2)
        for level, threshold in enumerate(state.thresholds):
            np.greater(shares, threshold, out=planes[:, level :: len(state.thresholds)])


def _histograms(pixels: NDArray[np.int32], cell: int, bins: int) -> Images:
    """(images, bins, rows, columns)."""
    count, _, height, width = pixels.shape
    padded = np.pad(pixels, ((0, 0), (0, 0), (1, 1), (1, 1)), "edge")
    right = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    up = padded[..., :-2, 1:-1] - padded[..., 2:, 1:-1]
    # A gradient's place in the tables rides below its squared length, through the maximum.
    places = (up + 255) * 511 + right + 255
    steepest = ((right * right + up * up).astype(np.int64) << 18 | places).max(axis=1) & 2**18 - 1
    first_bin, first_vote, second_vote = (table.take(steepest) for table in _votes(bins))
    rows, columns = -(-height // cell), -(-width // cell)
    cells = np.arange(height)[:, None] // cell * columns + np.arange(width) // cell
    slots = ((np.arange(count)[:, None, None] * bins + first_bin) * rows * columns + cells).ravel()
    shape = count, bins, rows, columns
    first, second = (
        np.bincount(slots, votes.ravel(), int(np.prod(shape))).reshape(shape)
        for votes in (first_vote, second_vote)
    )
    return first + np.roll(second, 1, axis=1)


@cache
def _votes(bins: int) -> list[NDArray[np.int16]]:
    """For each gradient of 8-bit pixels: the bin before it, and its votes there and in the next."""
    up, right = np.mgrid[-255:256, -255:256].reshape(2, -1)
    turn = np.rint(np.arctan2(up, right) / (2 * np.pi) * bins * _PARTS).astype(np.int64)
    length, beyond = np.rint(np.sqrt(up * up + right * right)), turn % _PARTS
    tables = turn // _PARTS % bins, length * (_PARTS - beyond), length * beyond
    return [table.astype(np.int16) for table in tables]
