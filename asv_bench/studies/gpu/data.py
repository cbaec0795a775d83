"""MNIST if TMKIT_DATA names its folder, and otherwise made-up data of the same shape."""

import os

import numpy as np

from ...protocol.workloads import Conv, Split, Workload

GENERATED = (
    "generated: noisy copies of random patterns, since {why}. Accuracy on it means nothing, and "
    "its training times do not stand for MNIST's, because the number of events depends on the data."
)


def load(work: Workload, smoke: bool) -> tuple[Split, str]:
    """The data, and what the record says of it."""
    images = isinstance(work, Conv)
    if smoke:
        split = generate(12, 6, (1, 3, 3) if images else (12,), 3)
        return split, GENERATED.format(why="this is a smoke test")
    if not os.getenv("TMKIT_DATA"):
        split = generate(60_000, 10_000, (1, 28, 28) if images else (784,), 10)
        return split, GENERATED.format(why="TMKIT_DATA is not set")
    from ...data import datasets  # needs scikit-learn

    return datasets.load(work.dataset, seed=0), "MNIST"


def generate(n_train: int, n_test: int, shape: tuple[int, ...], n_classes: int) -> Split:
    """As sparse as MNIST, roughly. Some labels are wrong, so that learning never runs dry."""
    random, n_rows = np.random.default_rng(0), n_train + n_test
    patterns = random.random((20 * n_classes, *shape)) < 0.1
    pattern = random.permutation(n_rows) % len(patterns)
    noise = random.integers(25, size=(n_rows, *shape), dtype=np.uint8) == 0
    x = (patterns[pattern] ^ noise).astype(np.uint8)
    y = (pattern + (random.random(n_rows) < 0.02)) % n_classes
    return Split(x[:n_train], y[:n_train], x[n_train:], y[n_train:])
