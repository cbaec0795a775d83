"""Edges, lines, brightness and colour of images as planes of bits, by small integers."""

from collections.abc import Iterator
from functools import reduce
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tmkit.descriptions.bit import Bit, plane_column
from tmkit.descriptions.looks import BLUE, GREY, RED, edge_part, line_part
from tmkit.encoders._coder import Rising
from tmkit.encoders._pixels import Images, in_chunks, sampled
from tmkit.encoders._reading import Record
from tmkit.encoders._thresholds import find_thresholds, roundest
from tmkit.encoders._view import Channels, Scaled, Seen, View

_WHITE = 8 * 255  # as fine as leaves room in 16 bits for a Sobel filter over three colours
_MOST_CELLS, _FEWEST_CELLS = 16, 8  # along the longer side of the grid, and the shorter
_SAMPLED_CELLS = 1 << 19

_Count = Annotated[int, Field(ge=0, le=32)]
_Pool = Annotated[int, Field(ge=1, le=256)]
_Cut = Annotated[int, Field(ge=-(1 << 15), lt=1 << 15)]


class _Map(NamedTuple):
    part: str  # what rules call it
    kind: Literal["levels", "lines", "brightness", "colour"]  # the parameter that counts its planes
    gain: int  # its value where the pixels differ by 1
    values: Images  # (height, width, images), which gives NumPy long runs however small they are
    counts: Images | int = 1  # of the pixels that each value sums

    @property
    def has_direction(self) -> bool:
        return self.kind in ("levels", "lines")

    def means(self) -> Images:
        """Rounded up, which leaves them above just the same whole numbers."""
        return np.asarray(-(-self.values // self.counts), np.int16).ravel()


def _responses(pixels: NDArray[np.int16], directions: int, lines: bool) -> Iterator[_Map]:
    """Of images with one channel, or with red, green and blue."""
    gain = len(pixels)
    grey = pixels.sum(axis=0, dtype=np.int16)
    padded = np.pad(grey, ((1, 1), (1, 1), (0, 0)), "edge")
    across, upward = padded[:, 2:] - padded[:, :-2], padded[:-2] - padded[2:]
    right = across[:-2] + 2 * across[1:-1] + across[2:]
    up = upward[:, :-2] + 2 * upward[:, 1:-1] + upward[:, 2:]
    sobel = {0: right, 90: up}
    if directions == 8:
        across, upward = across[1:-1], upward[:, 1:-1]
        sobel[45] = 2 * (padded[:-2, 2:] - padded[2:, :-2]) + upward + across
        sobel[135] = 2 * (padded[:-2, :-2] - padded[2:, 2:]) + upward - across
    sizes = [np.abs(response) for response in sobel.values()]
    strongest = reduce(np.maximum, sizes)
    for (angle, response), size in zip(sobel.items(), sizes, strict=True):
        # An edge answers in the directions beside its own too, unless they give way like this.
        own = np.maximum((size >> 1) - (strongest - size), 0)
        yield _Map(edge_part(angle), "levels", 2 * gain, toward := own * (response > 0))
        yield _Map(edge_part(angle + 180), "levels", 2 * gain, own - toward)
    if lines:
        beside = padded[1:-1, :-2] + padded[1:-1, 2:]
        around = padded[:-2, 1:-1] + padded[2:, 1:-1]
        for upright, response in (True, 2 * grey - beside), (False, 2 * grey - around):
            yield _Map(line_part(upright, True), "lines", 2 * gain, np.maximum(response, 0))
            yield _Map(line_part(upright, False), "lines", 2 * gain, np.maximum(-response, 0))
    yield _Map(GREY, "brightness", gain, grey)
    if gain == 3:
        red, green, blue = pixels
        yield _Map(RED, "colour", 1, red - green)
        yield _Map(BLUE, "colour", 2, 2 * blue - red - green)


class _Filters(Scaled):
    directions: Literal[4, 8]
    has_lines: bool
    pool: _Pool

    def maps(self, images: Images) -> Iterator[tuple[int | None, _Map]]:
        """Pooled, each with its channel. Only three channels are taken together, as colours."""
        pixels = self.levels(np.moveaxis(images, 0, 3), _WHITE)
        for channel in [None] if self.n_channels in (1, 3) else range(self.n_channels):
            own = pixels if channel is None else pixels[channel, None]
            for found in _responses(own, self.directions, self.has_lines):
                yield channel, self._pooled(found)

    def _pooled(self, found: _Map) -> _Map:
        # Cells overlap, so that an edge on their border does not come and go with a small shift.
        side = self.pool + found.has_direction
        sums = _cell_sums(found.values, self.pool, side)
        counts = _cell_sums(np.ones((*found.values.shape[:2], 1), np.int16), self.pool, side)
        return found._replace(values=sums, counts=counts)

    def blank_maps(self) -> list[tuple[int | None, _Map]]:
        return list(self.maps(np.zeros((1, self.n_channels, 1, 1))))


class Edges(_Filters):
    cuts: list[Rising[_Cut]]  # by map

    @model_validator(mode="after")
    def _count_maps(self) -> Self:
        if len(self.cuts) != len(self.blank_maps()):
            raise ValueError("it needs a list of cuts for each response")
        if not any(self.cuts):
            raise ValueError("it needs a plane")
        return self


class EdgeEncoder(View):
    """Turns images of any range into planes of edges, lines, brightness and colour.

    Thresholds are quantiles of the training images. One that would repeat another, or that no
    pixel passes, is left out. Three channels are read as red, green and blue; of any other number,
    each is read as a grey image.

    Parameters
    ----------
    directions : 4 or 8
        Sobel edges that are brighter to the right, left, top and bottom; with 8, the diagonals too.
        Each is less twice what it lacks of the strongest direction at its pixel.
    levels : int
        Planes for each direction, from faint edges to strong ones.
    lines : int
        Planes for thin lines of each kind: upright or level, and bright or dark.
    brightness : int
        Planes for the mean of the colours.
    colour : int
        Planes for red less green, and as many for blue less yellow.
    pool : int, optional
        The side of a cell in pixels. A cell has the mean of each measure, which for edges and lines
        takes in the next row and column. By default, the least that leaves at most 16 cells a side,
        unless the shorter side would get fewer than 8.
    channels : "first" or "last", optional
        Needed only where the shape leaves it open. If it is given, no channel is taken for alpha.

    Attributes
    ----------
    planes_ : tuple of Bit
        The condition behind each plane.
    shape_ : tuple of int
        The planes, rows and columns of an encoded image.
    """

    _State = Edges

    class _Parameters(Record):
        directions: Literal[4, 8]
        levels: Annotated[int, Field(ge=1, le=32)]
        lines: _Count
        brightness: _Count
        colour: _Count
        pool: _Pool | None
        channels: Channels

    def __init__(
        self,
        directions: Literal[4, 8] = 8,
        *,
        levels: int = 2,
        lines: int = 0,
        brightness: int = 3,
        colour: int = 3,
        pool: int | None = None,
        channels: Channels = None,
    ) -> None:
        self.directions = directions
        self.levels = levels
        self.lines = lines
        self.brightness = brightness
        self.colour = colour
        self.pool = pool
        self.channels = channels

    def _study(self, images: Images, seen: Seen, parameters: Any) -> Edges:
        pool = parameters.pool or _suitable_pool(seen.height, seen.width)
        scale = Scaled.of(images, seen)
        filters = _Filters(
            **dict(scale),
            directions=parameters.directions,
            has_lines=parameters.lines > 0,
            pool=pool,
        )
        rows = sampled(len(images), max(16, _SAMPLED_CELLS * pool**2 // images[0, 0].size))
        chunks = in_chunks(
            lambda part: [found.means() for _, found in filters.maps(images[rows[part]])],
            (len(rows), *images.shape[1:]),
        )
        maps = filters.blank_maps()
        # The directions share their cuts, so that a mirrored or turned edge is as strong.
        alike: dict[object, list[Images]] = {}
        keys = [(c, found.kind if found.has_direction else found.part) for c, found in maps]
        for key, values in zip(keys, zip(*chunks, strict=True), strict=True):
            alike.setdefault(key, []).extend(values)
        cuts = {
            key: _cuts(np.concatenate(alike[key]), found, getattr(parameters, found.kind))
            for key, (_, found) in dict(zip(keys, maps, strict=True)).items()
        }
        if not any(cuts.values()):  # blank images still need a plane
            cuts[keys[0]] = [0]
        return Edges(**dict(filters), cuts=[cuts[key] for key in keys])

    def _name_planes(self, state: Edges) -> list[Bit]:
        def in_own_units(cut: int, found: _Map) -> float:
            zero = state.black * (found.kind == "brightness")
            span, steps = state.white - state.black, found.gain * _WHITE
            least_mean_above = cut + 1 / (state.pool + found.has_direction) ** 2
            low, high = (zero + span * each / steps for each in (cut, least_mean_above))
            return roundest(low, high) if -np.inf < low < high < np.inf else zero

        return [
            Bit(plane_column(channel, state.pool), "above", in_own_units(cut, found), found.part)
            for (channel, found), cuts in zip(state.blank_maps(), state.cuts, strict=True)
            for cut in cuts
        ]

    def _make_planes(self, images: Images, state: Edges, planes: NDArray[np.bool_]) -> None:
        images_last = np.empty((*planes.shape[1:], len(planes)), np.bool_)
        unused = iter(images_last)
        for (_, found), cuts in zip(state.maps(images), state.cuts, strict=True):
            for cut in cuts:
                np.greater(found.values, cut * found.counts, out=next(unused))
        planes[:] = np.moveaxis(images_last, 3, 0)


def _cell_sums(values: Images, cell: int, side: int) -> Images:
    """Over squares of the first two axes that start a `cell` apart. The last may be cut short."""
    for _ in range(2):
        sums = values[::cell].astype(np.int32)
        for offset in range(1, min(side, len(values))):
            part = values[offset::cell]
            sums[: len(part)] += part
        values = sums.swapaxes(0, 1)
    return values


def _suitable_pool(height: int, width: int) -> int:
    """A strip keeps some cells across, however long it is."""
    wanted = -(-max(height, width) // _MOST_CELLS)
    return max(1, min(wanted, min(height, width) // _FEWEST_CELLS, 256))


def _cuts(values: Images, found: _Map, count: int) -> list[int]:
    """Near quantiles of `values`, at round numbers of an 8-bit image."""
    step = found.gain * _WHITE // 255
    if not found.has_direction:
        thresholds = find_thresholds(values / step, count, "quantile") if count else []
    elif (edges := np.sort(values[values > 0])).size:
        thresholds = []
        for level in range(count):
            weaker = (level + 0.5) / count
            low, high = (edges[int(len(edges) * (weaker + d))] for d in (-0.01, 0.01))
            if low == high:
                low = edges[edges < high].max(initial=0)
            thresholds.append(roundest(int(low) / step, int(high) / step))
    else:
        return []
    return sorted({int(np.floor(threshold * step + 1e-6)) for threshold in thresholds})
