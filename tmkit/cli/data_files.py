"""Reads examples from NumPy files, never through pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from tmkit import DataError, TmkitError
from tmkit.plugin import Array
from tmkit.tables.files import DataFile

_NPZ_MAGIC = b"PK"


@dataclass(frozen=True)
class Split:
    x: Any  # an array or a DataFrame
    y: Any


def read_splits(file: DataFile) -> tuple[Split, Split | None]:
    """The training data, and the test data if the file has any."""
    path = file.name
    with _opened(file) as archive:
        if not isinstance(archive, NpzFile):
            raise DataError(
                f"{path} holds a single array. Training needs an .npz with x_train and y_train."
            )
        whole = _find(archive, "x") and not _find(archive, "x_train")
        train = _split(path, archive, "" if whole else "_train")
        tested = _find(archive, "x_test") or _find(archive, "y_test")
        return train, _split(path, archive, "_test") if tested else None


def read_examples(file: DataFile) -> Array:
    path = file.name
    with _opened(file) as archive:
        if not isinstance(archive, NpzFile):
            return archive
        only = archive.files[0] if len(archive.files) == 1 else None
        if name := _find(archive, "x") or _find(archive, "x_test") or only:
            return _array(path, archive, name)
        raise DataError(f"{path} needs an array named x or x_test. {_contents(archive)}")


@contextmanager
def _opened(source: DataFile) -> Iterator[NpzFile | Array]:
    path = source.name
    with source.open_raw() as file:
        start = file.read(len(np.lib.format.MAGIC_PREFIX))
        file.seek(0)
        try:
            if start == np.lib.format.MAGIC_PREFIX:
                mapped = source.is_on_disk
                yield np.load(path if mapped else file, "r" if mapped else None, allow_pickle=False)
            elif start.startswith(_NPZ_MAGIC):
                with NpzFile(file, allow_pickle=False) as archive:
                    yield archive
            else:
                raise DataError(f"{path} is not a NumPy .npz or .npy file.")
        except (TmkitError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own
            if "Object arrays" in str(error) or "Python objects" in str(error):
                raise DataError(
                    f"{path} holds Python objects, and reading those could run code. Save plain "
                    "arrays instead: `y.astype(str)` for labels, `x.astype(bool)` for features."
                ) from None
            raise DataError(f"{path} is truncated or damaged ({error}).") from None


def _split(path: str, archive: NpzFile, part: str) -> Split:
    x, y = _array(path, archive, f"x{part}"), _array(path, archive, f"y{part}")
    if len(x) != len(y):
        raise DataError(f"{path}: x{part} has {len(x)} rows but y{part} has {len(y)}.")
    if not len(x):
        raise DataError(f"{path}: x{part} has no rows.")
    return Split(x, y)


def _find(archive: NpzFile, name: str) -> str | None:
    """Many people write X_train."""
    return next((key for key in (name, name.capitalize()) if key in archive.files), None)


def _array(path: str, archive: NpzFile, name: str) -> Array:
    if (key := _find(archive, name)) is None:
        raise DataError(f"{path} has no array named {name}. {_contents(archive)}")
    array = archive[key]
    if not (isinstance(array, np.ndarray) and array.ndim):
        raise DataError(f"{path}: {key} must be an array with a row per example.")
    return array


def _contents(archive: NpzFile) -> str:
    return f"It holds: {', '.join(archive.files) or 'nothing'}."
