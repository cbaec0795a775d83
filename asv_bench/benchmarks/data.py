"""Generated examples with something to learn. Each function gives `x` and `y` for `n` rows.

The targets are noisy, so that learning never runs out of feedback and no error rate reaches zero.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

import tmkit

Examples = tuple[Any, np.ndarray]

N_CLASSES = 10
N_STYLES = 4 * N_CLASSES
N_TEXTURES = 4
N_TOPICS = 4
LABEL_NOISE = 0.03


def classes(random: Generator, n: int) -> Examples:
    x, styles = _styled_rows(random, n)
    return x, _mislabel(random, styles % N_CLASSES, N_CLASSES)


def labels(random: Generator, n: int) -> Examples:
    x, styles = _styled_rows(random, n)
    y = _bits(random, (N_STYLES, 8), 0.3)[styles]
    return x, y ^ _bits(random, y.shape, LABEL_NOISE)


def values(random: Generator, n: int) -> Examples:
    """Targets from 0 to 1."""
    x, styles = _styled_rows(random, n)
    return x, np.clip(styles / N_STYLES + random.normal(0, 0.02, n), 0, 1)


def several_values(random: Generator, n: int) -> Examples:
    """Four targets from 0 to 1."""
    x, styles = _styled_rows(random, n)
    y = random.random((N_STYLES, 4))[styles]
    return x, np.clip(y + random.normal(0, 0.02, y.shape), 0, 1)


def motifs(random: Generator, n: int) -> Examples:
    """Each class is a 6 x 6 motif, which lies anywhere in a speckled image."""
    shapes, y = _bits(random, (N_CLASSES, 6, 6), 0.5), random.integers(N_CLASSES, size=n)
    x = np.zeros((n, 28, 28), bool)
    for image, label, (row, column) in zip(x, y, random.integers(23, size=(n, 2)), strict=True):
        image[row : row + 6, column : column + 6] = shapes[label]
    return x ^ _bits(random, x.shape, 0.05), _mislabel(random, y, N_CLASSES)


def textures(random: Generator, n: int) -> Examples:
    """Each quarter of an image has a texture, which is the class of its pixels."""
    row, column = np.indices((12, 12))
    fills = np.array([row * 0, row, column, row + column]) % 2 == 1
    y = random.integers(N_TEXTURES, size=(n, 2, 2)).repeat(6, axis=1).repeat(6, axis=2)
    return fills[y, row, column] ^ _bits(random, y.shape, 0.1), _mislabel(random, y, N_TEXTURES)


def chains(random: Generator, n: int) -> Examples:
    """Whether a chain of letters contains ABC, which no node can tell without messages."""
    words = ["".join(letters) for letters in random.choice(list("ABC"), (n, 16))]
    y = np.array(["ABC" in word for word in words], int)
    return tmkit.GraphBatch.from_symbols(words), _mislabel(random, y, 2)


def documents(random: Generator, n: int) -> Examples:
    """Bags of 40 words from a long-tailed vocabulary, and of 6 from their topic's own 20."""
    vocabulary, y = 100_000, random.integers(N_TOPICS, size=n)
    common = random.zipf(1.2, (n, 40)) % vocabulary
    topical = 100 + 20 * y[:, None] + random.integers(20, size=(n, 6))
    words = np.hstack([common, topical])
    rows = np.arange(n).repeat(words.shape[1])
    x = sparse.csr_array((np.ones(words.size, bool), (rows, words.ravel())), (n, vocabulary))
    return x, _mislabel(random, y, N_TOPICS)


def _styled_rows(random: Generator, n: int) -> Examples:
    """Rows of MNIST's width. Each is a noisy copy of a style, and the styles are much alike."""
    shapes = _bits(random, (784,), 0.15) ^ _bits(random, (N_STYLES, 784), 0.05)
    styles = random.integers(N_STYLES, size=n)
    return shapes[styles] ^ _bits(random, (n, 784), 0.08), styles


def _mislabel(random: Generator, y: np.ndarray, n_classes: int) -> np.ndarray:
    others = (y + random.integers(1, n_classes, y.shape)) % n_classes
    return np.where(_bits(random, y.shape, LABEL_NOISE), others, y)


def _bits(random: Generator, shape: tuple[int, ...], chance: float) -> np.ndarray:
    return random.random(shape, np.float32) < chance
