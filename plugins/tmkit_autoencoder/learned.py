"""What an embedding has learned, as plain arrays, and the file that holds them."""

import json
import os
import shutil
import uuid
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tmkit import ModelFileError
from tmkit.plugin import Array, Clauses, ConfigError, Integers, require_memory

FORMAT_VERSION = 1
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Learned:
    """Word i is `vocabulary[features[i]]`, and has row i of `weights` and of `vectors`."""

    vocabulary: list[str]
    features: Integers
    clauses: Clauses  # a row of weights covers them all, or else the next run of them
    weights: Array
    vectors: Array

    @cached_property
    def words(self) -> list[str]:
        return [self.vocabulary[feature] for feature in self.features]

    @cached_property
    def places(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words)}

    @cached_property
    def mean_vector(self) -> Array:
        return np.asarray(self.vectors.mean(axis=0))

    def literals(self, word: int, column: int) -> Integers:
        """Of the clause that has the weight `weights[word, column]`."""
        each = self.weights.shape[1]
        return self.clauses[column if len(self.clauses) == each else word * each + column]


def write(path: PathLike, header: dict[str, Any], learned: Learned) -> None:
    """An .npz file, which replaces an old one only once it is whole."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ConfigError(f"{path} is not a regular file, so it cannot be replaced.")
    header = header | {"format_version": FORMAT_VERSION, "vocabulary": learned.vocabulary}
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            np.savez_compressed(
                file,
                header=np.frombuffer(json.dumps(header).encode(), np.uint8),
                features=learned.features,
                starts=learned.clauses.starts,
                literals=learned.clauses.literals,
                weights=learned.weights,
                vectors=learned.vectors,
            )
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:  # the user has never heard of the temporary file
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def read(path: PathLike) -> tuple[dict[str, Any], Learned]:
    with open(os.fspath(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
                require_memory(size, f"Reading {path}", "Load it on a larger computer.")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            header = json.loads(arrays.pop("header").tobytes())
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} comes from a newer tmkit: its format version is {version}, and this "
                    f"release reads up to {FORMAT_VERSION}. Upgrade tmkit-engine."
                )
            return header, _checked(header["vocabulary"], **arrays)
        except (ModelFileError, MemoryError):
            raise
        except _DAMAGE as error:
            raise ModelFileError(
                f"{path} is not a tmkit embedding, or is truncated or damaged ({error})."
            ) from None


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError),
)


def _checked(
    vocabulary: Any, features: Array, starts: Array, literals: Array, weights: Array, vectors: Array
) -> Learned:
    if not isinstance(vocabulary, list) or not all(isinstance(word, str) for word in vocabulary):
        raise ValueError("its vocabulary is not a list of words")
    clauses = Clauses(starts, literals, len(vocabulary)).checked()
    if not (
        all(array.dtype.kind == "i" for array in (features, weights, vectors))
        and (features.ndim, weights.ndim, vectors.ndim) == (1, 2, 2)
        and len(np.unique(features)) == len(features) == len(weights) == len(vectors)
        and 0 <= features.min() <= features.max() < len(vocabulary)
        and len(clauses) in (weights.shape[1], weights.size)
    ):
        raise ValueError("its arrays do not fit together")
    return Learned(vocabulary, features, clauses, weights, vectors)
