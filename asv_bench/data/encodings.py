"""Bits from tables, and from images and series as (rows, channels, *axes)."""

import numpy as np
from scipy import ndimage  # type: ignore[import-untyped, unused-ignore]

from ..protocol.workloads import Array


def thermometer(x: Array, max_bits: int = 10) -> Array:
    """Bits [x >= threshold], at evenly spaced ranks among each column's distinct values."""
    bits = []
    for column in x.T:
        thresholds = np.unique(column)[1:]
        if len(thresholds) > max_bits:
            # A running sum rounds differently from i * step, and the published bits use the sum.
            steps = np.full(max_bits - 1, len(thresholds) / max_bits)
            thresholds = thresholds[np.cumsum([0.0, *steps]).astype(int)]
        bits.append(column[:, None] >= thresholds)
    return np.hstack(bits).astype(np.uint8)


def adaptive_threshold(images: Array) -> Array:
    """OpenCV's `adaptiveThreshold` with a Gaussian block of 11 and C = 2, on uint8 images."""
    # Sigma 2 is what OpenCV derives from that block. It rounds the mean before comparing.
    mean = ndimage.gaussian_filter(
        images, sigma=2, radius=5, axes=(1, 2), mode="nearest", output=np.float32
    )
    return np.asarray(images > np.rint(mean) - 2).view(np.uint8)[:, None]


def filter_planes(train: Array, test: Array) -> tuple[Array, Array]:
    """Grey images as the 76 planes of Tsetlin.jl's Fashion-MNIST example, flattened.

    Four planes cut the pixels, and nine each of eight filters' responses, at quantiles of `train`.
    """
    down, across = np.mgrid[-3:4, -3:4]
    edge = np.sign(across) * (abs(across) + 3 - abs(down))
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    diagonal = np.zeros((5, 5), int)
    diagonal[np.triu_indices(5, 1)] = [1, 2, 3, 4, 2, 3, 3, 2, 2, 1]
    line = np.array([[-1] * 3, [2] * 3, [-1] * 3])
    kernels = [sobel, edge, diagonal - diagonal.T, line]

    def cut(values: Array, levels: list[float]) -> list[Array]:
        seen = values[: len(train)]
        return [values > int(t) for t in np.quantile(seen[seen > 0], levels)]

    images = np.concatenate([train, test]).astype(np.int32)
    planes = [images > 0, *cut(images, [0.25, 0.5, 0.75])]
    for kernel in kernels + [np.rot90(kernel) for kernel in kernels]:
        response = ndimage.convolve(images, kernel[None], mode="constant")
        levels = [0.25, 0.34, 0.5, 0.75]
        planes += [response > 0, *cut(response, levels), *cut(-response, levels)]
    bits = np.stack(planes, axis=1).view(np.uint8).reshape(len(images), -1)
    return bits[: len(train)], bits[len(train) :]


def scene_channels(images: Array) -> Array:
    """Brightness, two hues and the texture along each axis, from (n, height, width, RGB)."""
    red, green, blue = np.moveaxis(images.astype(np.float32), -1, 0)
    brightness = red + green + blue

    def relative(values: Array, light: Array) -> Array:
        """Alike by day and at dusk. The constant keeps the noise of dark pixels down."""
        return np.asarray(values / (light + 30))

    def nearby(values: Array) -> Array:
        return np.asarray(ndimage.uniform_filter(values, (1, 5, 5)))

    hues = [relative(colour - green, brightness) for colour in (red, blue)]
    edges = [np.abs(np.gradient(brightness, axis=axis)) for axis in (1, 2)]
    textures = [relative(nearby(edge), nearby(brightness)) for edge in edges]
    return np.stack([brightness, *hues, *textures], axis=1)


def quantile_planes(train: Array, test: Array, n_bits: int) -> tuple[Array, Array]:
    """Each channel as `n_bits` planes [value > a quantile of that channel in `train`]."""
    levels = np.arange(1, n_bits + 1) / (n_bits + 1)
    thresholds = [np.quantile(train[:, channel], levels) for channel in range(train.shape[1])]

    def planes(x: Array) -> Array:
        bits = [x[:, channel] > t for channel, row in enumerate(thresholds) for t in row]
        return np.stack(bits, axis=1).view(np.uint8)

    return planes(train), planes(test)
