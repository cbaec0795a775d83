"""A clause on an image's planes as one picture: tones and colours as such, and edges as strokes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tmkit.descriptions.bit import Bit, Places
from tmkit.descriptions.looks import BLUE, LINES, OUTLINE, RED, edge_angle
from tmkit.plot._style import AGAINST, NEUTRAL
from tmkit.plugin import Array

_GROUND = "#c9c2b2"  # no grey, and dark enough for the white side of a stroke
_HATCH: dict[str, Any] = {"facecolor": _GROUND, "edgecolor": "#d9d4c7", "hatch": "////"}
_OPPONENTS = {RED: np.array([0.5, -0.5, 0]), BLUE: np.array([-1, -1, 2]) / 3}
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


class Sketcher:
    """Draws patches of (planes, height, width), as `patch_of` gives them."""

    def __init__(self, planes: Sequence[Bit]) -> None:
        channels = Places(planes).channels
        self.planes, self.is_rgb = planes, set(channels.values()) == {0, 1, 2}
        self.ladders: dict[tuple[int | None, str | None], list[int]] = {}
        for number, plane in enumerate(planes):
            self.ladders.setdefault((channels[plane.column], plane.part), []).append(number)

    def draw(self, ax: Axes, patch: Array) -> None:
        height, width = patch.shape[1:]
        ax.fill(
            *(_SQUARE * [width, height] + [width / 2 - 0.5, height / 2 - 0.5]).T, **_HATCH, lw=0
        )
        ax.imshow(self.colours(patch), interpolation="none", aspect="auto", zorder=1.5)
        if strokes := self.strokes(patch):
            shapes, colours = zip(*strokes, strict=True)
            ax.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0, zorder=2))
        ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), xticks=[], yticks=[])

    def colours(self, patch: Array) -> Array:
        """RGBA: the middle of what each cell allows, and clear where it allows any."""
        tones, counts, tints = np.zeros((3, *patch.shape[1:], 3))
        asked = np.zeros(patch.shape[1:], np.bool_)
        for (channel, part), ladder in self.ladders.items():
            if _is_stroke(part):
                continue
            low, high = _allowed(patch[ladder])
            asked |= (own := np.asarray(patch[ladder].any(axis=0)))
            if part in _OPPONENTS:
                cuts = np.array([self.planes[number].value for number in ladder], np.float64)
                ends = np.r_[-1, cuts / (2 * np.abs(cuts).max() or 1), 1]
                tints += (0.3 * (ends[low] + ends[high + 1]))[..., None] * _OPPONENTS[part]
            else:
                shown = np.arange(3) == channel if self.is_rgb else np.ones(3)
                tones += (own * (low + high) / (2 * len(ladder)))[..., None] * shown
                counts += own[..., None] * shown
        colours = np.where(counts, tones / np.maximum(counts, 1), 0.5) + tints
        return np.dstack([colours.clip(0, 1), asked])

    def strokes(self, patch: Array) -> list[tuple[Array, Any]]:
        """Polygons and their colours. Those of the edges that must be there lie on top."""
        barred: list[tuple[Array, Any]] = []
        needed: list[tuple[Array, Any]] = []
        for (_, part), ladder in self.ladders.items():
            if not _is_stroke(part):
                continue
            (low, high), angle = _allowed(patch[ladder]), edge_angle(part)
            for row, column in np.argwhere(patch[ladder].any(axis=0)):
                least, most, centre = low[row, column], high[row, column], np.array([column, row])
                if part in LINES:
                    is_upright, is_bright = LINES[part]
                    line = centre + _bar(
                        0 if is_upright else 90, 0.9 if least else 0.4, -0.03, 0.03
                    )
                    colour = ("white" if is_bright else "black") if least else AGAINST
                    (needed if least else barred).append((line, colour))
                elif angle is None:
                    dot = _SQUARE * 0.5 + centre, "black"
                    needed.append(dot if least else (_SQUARE * 0.25 + centre, AGAINST))
                elif least:
                    thickness = 0.06 + 0.12 * least / len(ladder)
                    needed.append((centre + _bar(angle, 0.9, -thickness, 0), "black"))
                    needed.append((centre + _bar(angle, 0.9, 0, thickness), "white"))
                else:
                    strictness = 1 - 0.7 * most / len(ladder)
                    barred.append((centre + _bar(angle, 0.5, 0.3, 0.37), (AGAINST, strictness)))
        return barred + needed

    def key(self, figure: Figure) -> None:
        parts = {part for _, part in self.ladders}
        entries = [Patch(**_HATCH, label="any tone")]
        if any(edge_angle(part) is not None for part in parts):
            entries.append(Patch(fc="black", label="edge, white on its brighter side"))
            entries.append(Patch(fc=AGAINST, label="no edge brighter on this side"))
        elif OUTLINE in parts:
            entries = [Patch(fc="black", label="outline"), Patch(fc=AGAINST, label="no outline")]
        else:
            entries.append(Patch(fc=NEUTRAL, label="the middle of the tones that it allows"))
        columns = len(entries) if figure.get_figwidth() > 6.5 else 1
        figure.legend(
            handles=entries, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )


def _is_stroke(part: str | None) -> bool:
    return part == OUTLINE or part in LINES or edge_angle(part) is not None


def _allowed(ladder: Array) -> tuple[Array, Array]:
    """The least and the most of a cell's rising thresholds that may be passed."""
    steps = np.arange(len(ladder))[:, None, None]
    low = np.where(ladder > 0, steps + 1, 0).max(axis=0)
    return low, np.where((ladder < 0) | (ladder > 1), steps, len(ladder)).min(axis=0)


def _bar(angle: float, length: float, start: float, end: float) -> Array:
    """Along an edge, from `start` to `end` toward its brighter side. Rows count downward."""
    x, y = math.cos(math.radians(angle)), -math.sin(math.radians(angle))
    corners = _SQUARE * [end - start, length] + [(start + end) / 2, 0]
    return np.asarray(corners @ [[x, y], [-y, x]])
