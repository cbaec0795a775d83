"""The raw images and texts. docs/reference/benchmarks.md credits them."""

import csv
import io
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...data.files import data_path

Part = tuple[Any, Any]  # X and y

_VALIDATION_SHARE = 0.2
# Reviews of one film are neighbours, and the test set has other films.
_NEIGHBOURS = {"imdb": 500}


def _mnist(part: str) -> Part:
    with np.load(data_path("mnist_binary.npz")) as file:
        return file[f"x_{part}"], file[f"y_{part}"]


def _fashion_mnist(part: str) -> Part:
    with np.load(data_path(f"fashion_mnist_{part}.npz")) as file:
        return file["x"], file["y"]


def _cifar10(part: str) -> Part:
    """The file has JPEG files end to end, and where each ends."""
    from PIL import Image

    with np.load(data_path("cifar10_jpeg.npz")) as file:
        content, ends, y = (file[f"{name}_{part}"] for name in ("jpeg", "ends", "y"))
    files = (io.BytesIO(content[start:end].tobytes()) for start, end in pairwise([0, *ends]))
    return np.stack([np.asarray(Image.open(each).convert("RGB")) for each in files]), y


def _imdb(part: str) -> Part:
    options = {"sep": "\t", "quoting": csv.QUOTE_NONE, "keep_default_na": False}
    rows = pd.read_csv(data_path("imdb.tsv.gz"), **options)
    rows = rows[rows.split == part]
    return rows.text.to_numpy(object), rows.label.to_numpy()


LOADERS: dict[str, Callable[[str], Part]] = {
    "fashion_mnist": _fashion_mnist,
    "cifar10": _cifar10,
    "mnist": _mnist,
    "imdb": _imdb,
}


def split(name: str, validation: bool) -> tuple[Part, Part]:
    """The rows to learn from and those to score. `validation` takes both from the training set."""
    X, y = LOADERS[name]("train")
    if not validation:
        return (X, y), LOADERS[name]("test")
    blocks = np.arange(len(y)) // _NEIGHBOURS.get(name, 1)
    places = np.random.default_rng(0).permutation(blocks[-1] + 1)[blocks]
    order = np.argsort(places, kind="stable")
    first, rest = np.split(order, [round(len(y) * (1 - _VALIDATION_SHARE))])
    return (X[first], y[first]), (X[rest], y[rest])
