"""Made-up data sets with known answers. Each function returns `(x, y)` on `device`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import ConfigError
from tmkit.base.arguments import require_whole
from tmkit.plugin import Array

Pair = tuple[Tensor, Tensor]
Size = int | Sequence[int]

SCENE_CLASSES = ("sky", "building", "tree", "road")

_DOT = np.pad([[True]], 1)
_PLUS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)


def _pair(x: Array, y: Array, device: Any) -> Pair:
    return torch.tensor(x, device=device), torch.tensor(y.astype(np.int64), device=device)


def _flipped(y: Array, noise: float, random: np.random.Generator) -> Array:
    if not 0 <= noise <= 1:
        raise ConfigError(f"noise must be from 0 to 1, not {noise!r}.")
    return y ^ (random.random(len(y)) < noise)


def _lengths(size: Size, n_axes: int, least: int) -> tuple[int, ...]:
    lengths = tuple(np.broadcast_to(size, n_axes).tolist())
    for length in lengths:
        require_whole(length, "size", lowest=least)
    return lengths


def _parity(n: int, n_bits: int, n_features: int, noise: float, seed: Any, device: Any) -> Pair:
    require_whole(n_features, "n_features", lowest=n_bits)
    random = np.random.default_rng(seed)
    x = random.random((n, n_features)) < 0.5
    return _pair(x, _flipped(x[:, :n_bits].sum(axis=1) % 2, noise, random), device)


def make_xor(n: int, n_features: int = 2, seed: int | None = 0, device: Any = None) -> Pair:
    """Random bits, labelled by the XOR of the first two."""
    return _parity(n, 2, n_features, 0, seed, device)


def make_noisy_xor(
    n: int, n_features: int = 12, noise: float = 0.4, seed: int | None = 0, device: Any = None
) -> Pair:
    """`make_xor`, with each label flipped by the chance `noise`."""
    return _parity(n, 2, n_features, noise, seed, device)


def make_parity(
    n: int, n_bits: int = 4, n_features: int = 8, seed: int | None = 0, device: Any = None
) -> Pair:
    """Random bits, labelled by the parity of the first `n_bits`."""
    return _parity(n, n_bits, n_features, 0, seed, device)


def _stamped(patterns: Array, size: Size, random: np.random.Generator) -> Array:
    """Each pattern at a random place of its own blank image or volume."""
    side, n_axes = patterns.shape[1], patterns.ndim - 1
    x = np.zeros((len(patterns), *_lengths(size, n_axes, side)), patterns.dtype)
    corners = random.integers(np.array(x.shape[1:]) - side + 1, size=(len(x), n_axes))
    for image, pattern, corner in zip(x, patterns, corners, strict=True):
        image[tuple(slice(at, at + side) for at in corner)] = pattern
    return x


def _shapes(by_class: Sequence[Any], n: int, size: Size, seed: Any, device: Any) -> Pair:
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n)
    return _pair(_stamped(np.array(by_class)[y], size, random)[:, None], y, device)


def make_shapes(n: int, size: int = 8, seed: int | None = 0, device: Any = None) -> Pair:
    """Images of a 3x3 circle (class 0) or cross (class 1) anywhere."""
    return _shapes([_PLUS & ~_DOT, _PLUS], n, size, seed, device)


def make_3d_shapes(
    n: int, size: Size = (8, 12, 12), seed: int | None = 0, device: Any = None
) -> Pair:
    """Volumes with the slices plus, dot, plus (class 0) or dot, plus, dot (class 1) anywhere."""
    return _shapes([[_PLUS, _DOT, _PLUS], [_DOT, _PLUS, _DOT]], n, size, seed, device)


def make_2d_noisy_xor(
    n: int,
    size: int = 4,
    noise: float = 0.0,
    seed: int | None = 0,
    device: Any = None,
    max_tries: int = 200,
) -> Pair:
    """Random images in which just one 2x2 window is a horizontal bar (0) or a diagonal (1)."""
    random = np.random.default_rng(seed)
    y, first = random.integers(2, size=(2, n))
    top = np.stack([first, first ^ y], axis=1)
    fixed = _stamped(1 + np.stack([top, 1 - top], axis=1), size, random) - 1  # -1 where free
    x, redraw = fixed == 1, fixed < 0
    for _ in range(max_tries):
        x[redraw] = random.random(np.count_nonzero(redraw)) < 0.5
        # In all four patterns, and no others, the lower row is the negation of the upper.
        differs = x[:, 1:] != x[:, :-1]
        is_own = (fixed[:, 1:, 1:] >= 0) & (fixed[:, :-1, :-1] >= 0)
        stray = differs[..., 1:] & differs[..., :-1] & ~is_own
        if not stray.any():
            return _pair(x[:, None], _flipped(y, noise, random), device)
        cells = [np.pad(stray, [(0, 0), (i, 1 - i), (j, 1 - j)]) for i, j in np.ndindex(2, 2)]
        redraw = np.any(cells, axis=0) & (fixed < 0)
    raise ConfigError("Some images still have a second pattern. Lower size, or raise max_tries.")


def make_segmentation_shapes(
    n: int, size: int = 16, seed: int | None = 0, device: Any = None
) -> Pair:
    """Images of two discs (class 1) and two rings (class 2) on a background (class 0)."""
    require_whole(size, "size", lowest=7)
    random, (row, column) = np.random.default_rng(seed), np.indices((size, size))
    y = np.zeros((n, size, size), np.int64)
    for label in 1, 1, 2, 2:
        radius = random.integers(2, 4, (n, 1, 1))
        down, across = random.integers(radius, size - radius, (2, n, 1, 1))
        inside = radius - np.hypot(row - down, column - across)
        y[(inside >= 0) & ((inside < 1) | (label == 1))] = label
    return _pair(y[:, None] > 0, y, device)


def make_scenes(n: int, size: Size = 32, seed: int | None = 0, device: Any = None) -> Pair:
    """Street scenes in RGB from 0 to 1, and maps of `SCENE_CLASSES`. Walls look like the road."""
    random, (height, width) = np.random.default_rng(seed), _lengths(size, 2, 8)
    down, across = np.indices((height, width)) / np.reshape([height, width], (2, 1, 1))

    def draw(low: float, high: float) -> Array:
        return random.uniform(low, high, (n, 1, 1))

    horizon = draw(0.45, 0.6) + 0.03 * np.sin(7 * across + draw(0, 7))
    y = np.where(down < horizon, 0, 3)
    for _ in range(2):
        wall = (abs(across - draw(0, 1)) < draw(0.06, 0.14)) & (down > horizon - draw(0.1, 0.3))
        y[wall & (down < horizon)] = 1
    y[np.hypot(across - draw(0, 1), down - horizon + 0.06) < draw(0.07, 0.13)] = 2
    colours = np.array([[0.5, 0.7, 0.9], [0.45, 0.4, 0.4], [0.2, 0.5, 0.2], [0.36, 0.36, 0.38]])
    rgb = colours[y] * draw(0.8, 1.2)[..., None] + random.normal(0, 0.04, (*y.shape, 3))
    return _pair(np.moveaxis(rgb, 3, 1).clip(0, 1).astype(np.float32, order="C"), y, device)
