"""Pictures of bars, and folders of them."""

from pathlib import Path

import numpy as np
from PIL import Image


def bars(count=40, colour=False):
    """12 by 16 pixels, with a bright bar that lies across or stands upright."""
    random, labels = np.random.default_rng(0), np.resize(["across", "upright"], count)
    images = random.integers(0, 60, (count, 12, 16, *[3] * colour), np.uint8)
    for image, label, at in zip(images, labels, random.integers(2, 9, count), strict=True):
        (image if label == "across" else image.swapaxes(0, 1))[at : at + 2] += 196
    return images, labels


def saved(name, image, **options):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def write_classes(folder, images, labels):
    return [
        saved(f"{folder}/{label}/{at:02}.png", image)
        for at, (image, label) in enumerate(zip(images, labels, strict=True))
    ]
