"""A sliding window, or a table of sites, as the kernels take it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.plugin import GatherGeometry, Integers, Window, WindowGeometry
from tmkit_triton.device import Device, blocks

MOST_PATCHES = 1 << 30  # of one image, so that kernels can number them in 32 bits


@dataclass(frozen=True)
class ListedSites:
    """A site table, compared by value as a window is, since graphs are kept for each."""

    n_bits: int  # of an image
    n_patches: int
    n_features: int
    positions: bytes  # int32, (features, patches)


Patches = Window | ListedSites


def patches_of(geometry: WindowGeometry | GatherGeometry) -> Patches:
    if isinstance(geometry, WindowGeometry):
        return geometry.window
    table = np.asarray(geometry.table, np.int32)
    return ListedSites(geometry.bits.n_bits, len(table), table.shape[1], table.T.tobytes())


def can_cut(window: Window) -> bool:
    return len(window.grid) <= 3 and window.n_patches <= MOST_PATCHES and not window.is_dilated


def packed_words(n_bits: int) -> int:
    """The 32-bit words of a packed row."""
    return 2 * blocks(n_bits, 64)


def image_words(window: Patches) -> int:
    if isinstance(window, ListedSites):
        return packed_words(window.n_bits)
    return packed_words(window.channels * int(np.prod(window.shape)))


def feature_sources(window: Window) -> Integers:
    """Four numbers for each feature.

    A window bit has its channel, and its offset on each axis with the padding taken off.
    A position bit has -1, and the grid index on each axis from which it is on.
    """
    sources = np.zeros((window.n_features, 4), np.int64)
    first = window.n_window_bits
    sources[:first] = np.indices((window.channels, *_three_axes(window.size))).reshape(4, -1).T
    sources[:first, 1:] -= _three_axes(window.padding, 0)
    sources[first:, 0] = -1
    for axis, n_bits in enumerate(window.position_bits):
        sources[first : first + n_bits, axis - len(window.grid)] = window.thresholds(axis)
        first += n_bits
    return sources


def window_arguments(device: Device, window: Patches) -> dict[str, Any]:
    """What a kernel needs to read features out of images."""
    sizes = {"image_stride": image_words(window), "n_features": window.n_features}
    if isinstance(window, ListedSites):
        table = device.upload(np.frombuffer(window.positions, np.int32))
        return sizes | {"sources_ptr": table, "SHAPE": None, "STRIDE": None, "GRID": None}
    return sizes | {
        "sources_ptr": device.upload(feature_sources(window)),
        "SHAPE": _three_axes(window.shape),
        "STRIDE": _three_axes(window.stride),
        "GRID": _three_axes(window.grid),
    }


def _three_axes(values: tuple[int, ...], filler: int = 1) -> tuple[int, ...]:
    return (filler,) * (3 - len(values)) + tuple(map(int, values))
