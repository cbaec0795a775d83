"""Thresholds that each channel of each 8-bit image gets from its own histogram."""

import numpy as np
from numpy.typing import NDArray

from tmkit.base.extras import require_extra

Pixels = NDArray[np.uint8]  # (images, channels, height, width)
Floats = NDArray[np.float64]

_REACHES = 0.7, 0.7, 1.4  # of each round, in standard deviations
N_THERMOMETER_LEVELS = 2 * len(_REACHES) + 2


def otsu_levels(pixels: Pixels) -> Pixels:
    """1 above Otsu's threshold, and otherwise 0."""
    require_extra("images", "The method 'otsu'")
    import cv2

    levels = np.empty_like(pixels)
    for place in np.ndindex(pixels.shape[:2]):
        levels[place] = cv2.threshold(pixels[place], 0, 1, cv2.THRESH_OTSU)[1]
    return levels


def thermometer_levels(pixels: Pixels) -> Pixels:
    """How many of its image's thresholds each pixel reaches."""
    count = len(pixels) * pixels.shape[1]
    slots = pixels.reshape(count, -1) + 256 * np.arange(count)[:, None]
    histograms = np.bincount(slots.ravel(), minlength=256 * count).reshape(count, 256)
    cuts = np.ceil(_thresholds(histograms)).clip(0, 255).astype(np.uint8)
    levels = np.zeros_like(pixels)
    for cut in cuts:
        levels += pixels >= cut.reshape(*pixels.shape[:2], 1, 1)
    return levels


def _thresholds(histograms: NDArray[np.int64]) -> list[Floats]:
    """Each round takes the means of an interval's two tails, and goes on with what lies between.

    The last interval gives the means of its two halves. An empty part gives its inner end.
    """
    each = np.arange(len(histograms))
    moments = histograms * np.arange(256) ** np.arange(3)[:, None, None]
    below = np.pad(moments.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))

    def mean(low: Floats, high: Floats, otherwise: Floats, power: int = 1) -> Floats:
        start, end = (at.clip(0, 256).astype(np.intp) for at in (np.ceil(low), np.floor(high) + 1))
        count, total = (below[k, each, end] - below[k, each, start] for k in (0, power))
        return np.where(count > 0, total / np.maximum(count, 1), otherwise)

    low, high, found = np.zeros(len(each)), np.full(len(each), 255.0), []
    middle = low
    for reach in _REACHES:
        middle = mean(low, high, middle)
        variance = mean(low, high, middle * middle, power=2) - middle * middle
        spread = reach * np.sqrt(variance.clip(0))
        lower, upper = middle - spread, middle + spread
        found += [mean(low, lower, lower), mean(upper, high, upper)]
        low, high = lower + 1, upper - 1
    return [*found, mean(low, middle, middle), mean(middle + 1, high, middle + 1)]
