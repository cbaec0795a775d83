"""Chooses the encoder for an estimator's data, and runs it."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from tmkit import ConfigError, DataError, GraphBatch
from tmkit.base.arguments import is_whole
from tmkit.core import ClauseModel, unfolds
from tmkit.data.names import column_names
from tmkit.descriptions.layout import count_meanings
from tmkit.encoders import GraphEncoder, ImageEncoder, TableEncoder, TextEncoder
from tmkit.encoders._pixels import as_images, listed_images
from tmkit.graphs.attributes import raw_graphs
from tmkit.image_files.finding import has_image_suffix
from tmkit.plugin import GatherInput, PackedBits
from tmkit.sklearn._defaults import bits_per_column
from tmkit.sklearn._images import are_pictures, default_view

PASSTHROUGH = "passthrough"


@dataclass(frozen=True)
class Needs:
    """What the default encoder is to serve."""

    n_rows: int
    regression: bool
    refit: bool
    n_words: int | None  # of a text alone, where the machine can take so many
    edges: bool  # of pictures, since no input layer has been chosen for their pixels


def as_rows(X: Any) -> Any:
    """Something with a shape or a length. Lists stay, as NumPy would make text of mixed rows."""
    if (graphs := raw_graphs(X)) is not None:
        return graphs
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        return pd.DataFrame(X)
    if hasattr(X, "shape") or isinstance(X, list | tuple):
        return listed_images(X)
    if hasattr(X, "__array__"):
        return np.asarray(X)
    raise DataError(
        "X must be a DataFrame, array, list or sparse matrix with a row per example, not a "
        f"{type(X).__name__}."
    )


def count_rows(X: Any) -> int:
    shape = X.shape if hasattr(X, "shape") else (len(X),)
    if not shape:
        raise DataError("X is a single value, but needs a row per example.")
    return int(shape[0])


def fit_encoder(choice: Any, X: Any, y: Any, layer: Any, needs: Needs, shape: Any) -> Any:
    """A fitted encoder, or None if `X` goes to the machine as it is."""
    if choice is None:
        choice = _suitable_encoder(X, layer, needs, shape)
    if isinstance(choice, str) and choice == PASSTHROUGH:
        return None
    if isinstance(choice, FrozenEstimator) and hasattr(choice.estimator, "pack"):
        if not choice.estimator.__sklearn_is_fitted__():
            raise ConfigError("The encoder inside FrozenEstimator must be fitted first.")
        return choice.estimator
    if isinstance(choice, type) or not hasattr(choice, "pack"):
        raise ConfigError(
            f"encoder must be None, 'passthrough' or an instance from tmkit.encoders, not "
            f"{choice!r}. Other transformers go before the estimator, in a Pipeline."
        )
    return clone(choice).fit(X, y)


def _suitable_encoder(X: Any, layer: Any, needs: Needs, shape: Any) -> Any:
    if raw_graphs(X) is not None:
        return GraphEncoder(totals=needs.refit)
    if isinstance(X, GraphBatch | PackedBits) or layer.site == "node":
        return PASSTHROUGH
    if sparse.issparse(X) and X.ndim == 2 and min(X.shape) and _is_boolean(X.tocsr().data):
        return PASSTHROUGH  # a bag of words may be far too wide to be read column by column
    first: Any = X[0] if isinstance(X, list | tuple) and X else None
    if not (hasattr(first, "__array__") and hasattr(first, "shape")):
        first = np.array(first, object)
    row_shape = tuple(X.shape[1:] if hasattr(X, "shape") else first.shape)
    if not row_shape and all(map(_names_an_image, X)):
        raise DataError(
            "X holds the names of image files, and not their pixels. Pass "
            "tmkit.read_images(X).images, or encoder=TextEncoder() to learn from the names."
        )
    if not row_shape and pd.api.types.infer_dtype(pd.Series(X, dtype=object).dropna()) == "string":
        return TextEncoder(needs.n_words) if needs.n_words else TextEncoder()
    if needs.edges and are_pictures(row_shape):
        return default_view()
    if len(row_shape) > 1 or layer.site != "row":
        if _is_boolean(as_images(X) if len(row_shape) in (2, 3) else np.asarray(X)):
            return PASSTHROUGH
        if issubclass(layer, GatherInput):
            return _for_a_site_table(row_shape, shape, needs)
        if len(row_shape) == 1 and layer.site == "patch" and not unfolds(layer):
            raise DataError(
                "X has flat rows of numbers, and a conv input takes images. Reshape it: series go "
                "in as (rows, channels, length), with a patch_size of [channels, width]."
            )
        return ImageEncoder("thermometer", n_bits=3)
    return table_encoder(math.prod(row_shape), needs)


def _names_an_image(row: Any) -> bool:
    return isinstance(row, str | Path) and has_image_suffix(Path(row)) and os.path.isfile(row)


def table_encoder(n_columns: int, needs: Needs) -> TableEncoder:
    encoder = TableEncoder(bits_per_column(n_columns, needs.n_rows, needs.regression, needs.refit))
    if needs.refit:
        encoder.set_params(strategy="target", max_words=needs.n_words or encoder.max_words)
    return encoder


def following(
    encoder: Any, choice: Any, X: Any, y: Any, is_first: bool, keeps_spare: bool = True
) -> Any:
    """`encoder` after a chunk of a stream, in which a column may vary for the first time."""
    if isinstance(choice, FrozenEstimator) or not hasattr(encoder, "_follow"):
        return encoder
    return encoder._follow(X, y, is_first, keeps_spare)


def _for_a_site_table(row_shape: tuple[int, ...], shape: Any, needs: Needs) -> Any:
    """Of raw values. The input's `input_shape`, if given, says how many planes an image gets."""
    is_sized = isinstance(shape, list | tuple) and all(map(is_whole, shape))
    if len(row_shape) > 1:
        planes = math.prod(shape) // max(1, math.prod(row_shape)) if is_sized else 3
        return ImageEncoder("thermometer", n_bits=max(1, planes))
    if is_sized and len(shape) > 1:
        raise DataError(
            f"X has flat rows of numbers, and the input_shape {tuple(shape)} is that of images. "
            "Reshape X, or leave input_shape out to read it as a table."
        )
    return table_encoder(math.prod(row_shape), needs)


def meanings(encoder: Any, model: ClauseModel) -> Any:
    """The encoder's words for the model's bits or planes, if its input layer reads them as such."""
    layout = model.layout
    if layout.shape is None and layout.nodes is None:
        return ()
    by_plane = layout.window or (layout.table is not None and len(layout.shape or ()) > 1)
    found = getattr(encoder, "planes_" if by_plane else "bits_", ())
    return found if len(found) == count_meanings(layout, model.clauses.n_features) else ()


def _is_boolean(values: Any) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def sample_rows(bits: Any, most: int) -> Any:
    """Rows from all over the data, which may be sorted."""
    n_rows = count_rows(bits)
    if n_rows <= most:
        return bits
    return take_rows(bits, np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False)))


def take_rows(X: Any, rows: Any) -> Any:
    """By their numbers, in the same kind of container."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.tocsr()[rows] if sparse.issparse(X) else getattr(X, "iloc", X)[rows]


def string_columns(X: Any) -> Any:
    """As scikit-learn has it: only a DataFrame whose columns are all named by strings has any."""
    named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
    return np.array(column_names(X), object) if named and X.shape[1] else None


def bits_by_name(X: Any, names: Any) -> Any:
    """Ready-made bits, with a DataFrame's columns in the order of training."""
    if names is None or string_columns(X) is None or list(X.columns) == list(names):
        return X
    if absent := [name for name in names if name not in X.columns]:
        raise DataError(f"X lacks {len(absent)} of the training columns, such as {absent[0]!r}.")
    return X[list(names)]
