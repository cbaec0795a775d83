"""Turns each data set into bits, once and outside every timer, for all libraries alike."""

import io
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from sklearn.datasets import load_breast_cancer

from .. import BenchmarkError
from ..protocol.workloads import Array, Split
from . import corpora, encodings, files, manifest
from .files import data_path

# These sets are split anew for each run.
TEST_SHARES = {"breast_cancer": 0.2, "california_housing": 0.25}


class _Unsplit(NamedTuple):
    x: Array
    y: Array


def load(
    dataset: str, seed: int, train_rows: int | None = None, test_rows: int | None = None
) -> Split:
    """The data of run `seed`, or the first rows of it in a random order."""
    arrays = bits(dataset)
    if dataset in TEST_SHARES:
        split = _random_split(arrays["x"], arrays["y"], TEST_SHARES[dataset], seed)
    else:
        split = Split(**arrays)
    # pyTsetlinMachine cannot be seeded, so the row order is what varies its runs.
    random = np.random.default_rng(seed)
    train = random.permutation(len(split.y_train))[:train_rows]
    # Some test sets are sorted by label.
    test = random.permutation(len(split.y_test))[:test_rows] if test_rows else slice(None)
    return Split(split.x_train[train], split.y_train[train], split.x_test[test], split.y_test[test])


@lru_cache(maxsize=2)
def bits(dataset: str) -> dict[str, Array]:
    """The arrays that the manifest lists, from the cache if it has them."""
    path = files.CACHE / "bits" / f"{dataset}.npz"
    with suppress(FileNotFoundError, BadZipFile, EOFError):
        arrays = _unpack(path)
        if not manifest.differences(dataset, manifest.describe(arrays)):
            return arrays
    arrays = booleanize(dataset)
    if differences := manifest.differences(dataset, manifest.describe(arrays)):
        raise BenchmarkError(
            f"{dataset} differs from {manifest.PATH}: {'; '.join(differences)}. Replace its source "
            f"file (downloads are in {files.CACHE / 'files'}), or accept these bits with "
            "`python -m asv_bench data --update-manifest`."
        )
    files.write_whole(path, _pack(arrays))
    return arrays


def booleanize(dataset: str) -> dict[str, Array]:
    print(f"Booleanizing {dataset}", file=sys.stderr)
    arrays = _BUILDERS[dataset]()._asdict()
    # One type each, whatever the file had, so that the checksums are of the values alone.
    return {
        name: array.astype(np.float64 if array.dtype.kind == "f" else np.uint8, copy=False)
        for name, array in arrays.items()
    }


def _pack(arrays: dict[str, Array]) -> bytes:
    stored = dict(arrays)
    for name in [name for name in arrays if name.startswith("x")]:
        stored |= {name: np.packbits(arrays[name]), f"shape_{name}": np.array(arrays[name].shape)}
    np.savez(file := io.BytesIO(), **stored)
    return file.getvalue()


def _unpack(path: Path) -> dict[str, Array]:
    with np.load(io.BytesIO(path.read_bytes())) as file:
        arrays = {name: file[name] for name in file if not name.startswith("shape_")}
        for name in [name for name in arrays if name.startswith("x")]:
            shape = file[f"shape_{name}"]
            arrays[name] = np.unpackbits(arrays[name], count=shape.prod()).reshape(shape)
    return arrays


def _random_split(x: Array, y: Array, test_share: float, seed: int) -> Split:
    """The rows that scikit-learn's `train_test_split(random_state=seed)` picks."""
    order = np.random.RandomState(seed).permutation(len(y))
    test, train = np.split(order, [int(np.ceil(test_share * len(y)))])
    return Split(x[train], y[train], x[test], y[test])


def _read(name: str) -> Split:
    with np.load(data_path(name)) as file:
        return Split(*(file[key] for key in Split._fields))


def _one_channel(name: str) -> Split:
    split = _read(name)
    return split._replace(x_train=split.x_train[:, None], x_test=split.x_test[:, None])


def _presplit(name: str) -> Split:
    x_train, y_train, x_test, y_test = _read(name)
    return Split(
        x_train.reshape(len(y_train), -1), y_train, x_test.reshape(len(y_test), -1), y_test
    )


def _mnist_resplit() -> Split:
    """All 70,000 images, with the 10,000 held out that green-tsetlin's benchmark holds out."""
    mnist = _presplit("mnist_binary.npz")
    x, y = np.vstack([mnist.x_train, mnist.x_test]), np.hstack([mnist.y_train, mnist.y_test])
    return _random_split(x, y, 1 / 7, seed=42)


# The protocol takes these two sets' thresholds from all rows, before splitting.
def _breast_cancer() -> _Unsplit:
    x, y = load_breast_cancer(return_X_y=True)
    return _Unsplit(encodings.thermometer(x), y.astype(np.uint8))


def _california_housing() -> _Unsplit:
    table = np.loadtxt(data_path("california_housing.csv.gz"), delimiter=",", skiprows=1)
    return _Unsplit(encodings.thermometer(table[:, :-1]), table[:, -1])


def _grey_fashion_mnist() -> Split:
    arrays = []
    for part in ("train", "test"):
        with np.load(data_path(f"fashion_mnist_{part}.npz")) as file:
            arrays += [file["x"], file["y"]]
    return Split(*arrays)


def _fashion_mnist() -> Split:
    grey = _grey_fashion_mnist()
    x_train, x_test = map(encodings.adaptive_threshold, (grey.x_train, grey.x_test))
    return grey._replace(x_train=x_train, x_test=x_test)


def _wide_fashion_mnist(n_train: int = 10_000, n_test: int = 5000) -> Split:
    """The first images only: at a byte a bit, all of them would take 4 GB."""
    grey = _grey_fashion_mnist()
    x_train, x_test = encodings.filter_planes(grey.x_train[:n_train], grey.x_test[:n_test])
    return Split(x_train, grey.y_train[:n_train], x_test, grey.y_test[:n_test])


def _italy_power_demand() -> Split:
    series = _one_channel("italy_power_demand.npz")
    x_train, x_test = encodings.quantile_planes(series.x_train, series.x_test, n_bits=8)
    y_train, y_test = (y.astype(np.uint8) - 1 for y in (series.y_train, series.y_test))
    return Split(x_train, y_train, x_test, y_test)


def _camvid(held_out: str, train_every: int = 1, held_out_every: int = 1) -> Split:
    """The images are frames in order, so a stride samples every scene."""
    with np.load(data_path("camvid_120x90.npz")) as file:
        x_train, y_train = (file[f"{key}_train"][::train_every] for key in "xy")
        x_test, y_test = (file[f"{key}_{held_out}"][::held_out_every] for key in "xy")
    x_train, x_test = encodings.quantile_planes(
        encodings.scene_channels(x_train), encodings.scene_channels(x_test), n_bits=7
    )
    return Split(x_train, y_train, x_test, y_test)


def _dense(corpus: Callable[..., Split], *arguments: object, **options: object) -> Split:
    x_train, y_train, x_test, y_test = corpus(*arguments, **options)
    return Split(x_train.toarray(), y_train, x_test.toarray(), y_test)


_BUILDERS: dict[str, Callable[[], Split | _Unsplit]] = {
    "noisy_xor": partial(_presplit, "noisy_xor.npz"),
    "noisy_xor_2d": partial(_one_channel, "noisy_xor_2d.npz"),
    "breast_cancer": _breast_cancer,
    # These bits are pixel > 0.3 of full scale, a little above the protocol's pixel > 75.
    "mnist": partial(_presplit, "mnist_binary.npz"),
    "mnist_images": partial(_one_channel, "mnist_binary.npz"),
    "mnist_resplit": _mnist_resplit,
    "fashion_mnist": _fashion_mnist,
    "fashion_mnist_wide": _wide_fashion_mnist,
    "imdb": partial(_dense, corpora.imdb_grams, n_words=5000, longest_gram=2, n_features=5000),
    "imdb_wide": partial(
        _dense, corpora.imdb_grams, n_words=40_000, longest_gram=4, n_features=12_800
    ),
    "california_housing": _california_housing,
    "subj_5000": partial(_dense, corpora.bag_of_words, "subj", 5000),
    "italy_power_demand": _italy_power_demand,
    "camvid": partial(_camvid, "test"),
    # 4 training images, few enough for torchtsetlin to shuffle all their pixels together as tmkit
    # does, and 6 validation images: timings are repeated, so they leave the test set alone.
    "camvid_sample": partial(_camvid, "val", train_every=92, held_out_every=20),
}
