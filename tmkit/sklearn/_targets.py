"""Checks an estimator's targets and weights, and numbers its classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d

from tmkit import ConfigError, DataError
from tmkit.base.types import Array, Task
from tmkit.data.targets import row_weights
from tmkit.refit import typical_top
from tmkit.sklearn._config import Config, is_partly_labelled

_HEAVIEST = 4  # times the usual largest weight


class Goal(NamedTuple):
    """What there is to learn, as the machine reads it."""

    task: Task
    n_outputs: int
    targets: Array
    weights: Array | None


def target_array(y: Any, n_rows: int, estimator: object, config: Config) -> Array:
    """`y` in the plainest type that holds it. Missing values, where they may be, are NaN."""
    if y is None:
        raise DataError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    values = plain_array(y.toarray() if sparse.issparse(y) else y)
    if not values.ndim:
        raise DataError(f"y must hold a target for each row of X, but is {y!r}.")
    if len(values) != n_rows:
        raise DataError(f"X has {n_rows} rows but y has {len(values)}.")
    if values.dtype.kind == "c":
        raise DataError("Complex data not supported: y must hold labels or real numbers.")
    gaps = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
    advice = "Drop such rows first."
    if is_partly_labelled(config):
        if values.dtype == object:
            values = plain_array(np.where(gaps, np.nan, values))
        gaps &= ~pd.isna(values)
    elif values.ndim == 2 and values.shape[1] > 1 and pd.isna(values).any():
        advice = (
            "Drop such rows first, or learn from the targets that are known with "
            'config={"output": {"partly_labelled": True}}.'
        )
    if len(rows := np.unique(np.nonzero(gaps)[0])):
        raise DataError(
            f"y is missing, NaN or infinite in {len(rows)} of its {n_rows} rows, first at position "
            f"{rows[0]}. {advice}"
        )
    return values


def plain_array(values: Any) -> Array:
    # Left to itself, NumPy would make the strings "1" and "nan" of [1, "a", nan].
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.dtype.kind == "T":  # which neither scikit-learn nor a model file takes
        array = array.astype(object)
    if array.dtype == np.longdouble:
        array = array.astype(np.float64)
    if array.dtype == object:
        array = (
            pd.Series(array.ravel(), dtype=object).infer_objects().to_numpy().reshape(array.shape)
        )
    return array


def one_column(y: Array, advice: str) -> Array:
    if y.ndim > 2 or (y.ndim == 2 and y.shape[1] != 1):
        raise DataError(f"y should be a 1d array, but has shape {y.shape}. {advice}")
    return np.asarray(column_or_1d(y, warn=True))


def find_classes(labels: Array) -> Array:
    """The distinct labels in order, if they are of a kind that names classes."""
    kind = pd.api.types.infer_dtype(labels.ravel())
    if kind == "floating" and len(broken := labels[labels != np.floor(labels)]):
        raise DataError(
            f"Unknown label type: continuous. y holds {broken[0]}; use TsetlinRegressor to predict "
            "a quantity, or pass the labels as strings if they do name classes."
        )
    if kind not in ("string", "integer", "floating", "boolean", "empty"):
        types = " and ".join(sorted({type(label).__name__ for label in labels.flat}))
        raise DataError(
            f"Unknown label type: y holds {types}. Labels must be all strings, all whole numbers "
            "or all Booleans; for several labels a row, pass a 0/1 column for each."
        )
    return np.asarray(np.sort(pd.unique(labels.ravel())), labels.dtype)


def number_labels(labels: Array, classes: Array) -> Array:
    """Each label's position in `classes`."""
    positions, distinct = pd.factorize(labels.ravel())
    number = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in distinct.tolist() if label not in number]:
        raise DataError(
            f"y holds {unknown[0]!r}, which is not among {classes.tolist()[:20]}. A model cannot "
            "gain a class, so a stream names them all in its first partial_fit, as `classes`."
        )
    numbers = np.array([number[label] for label in distinct.tolist()], np.int32)
    return np.asarray(numbers[positions].reshape(labels.shape))


def label_matrix(y: Array) -> Array:
    unknown = pd.isna(y)
    is_binary = (np.isin(y, (0, 1)) | unknown).all()
    if y.dtype == object and is_binary:  # a table of both Booleans and numbers
        y = y.astype(np.float64 if unknown.any() else bool)
    if y.ndim < 2 or y.dtype.kind not in "biuf" or not is_binary:
        raise DataError(
            f"y has shape {y.shape}, but multi-label targets need a column of 0 and 1 for each "
            "label. For several targets of other kinds, use MultiOutputClassifier."
        )
    return y


def numbers(y: Array) -> Array:
    try:
        if y.dtype.kind in "mM":
            raise ValueError(f"it holds {y.dtype}")
        values = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"y must hold numbers ({error}). Convert amounts that are written as text, such as "
            "'$12', to numbers first. To predict labels, use TsetlinClassifier."
        ) from None
    if len(spelled := y[~np.isfinite(values) & ~pd.isna(y)]):
        raise DataError(f"y holds {str(spelled[0])!r}, which is no number. Drop such rows first.")
    return values


def sample_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """As in scikit-learn, one number stands for every row."""
    if sample_weight is None:
        return None
    weights = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    return row_weights(weights, n_rows).astype(np.float64)


def without_weightless(targets: Array, weights: Array | None) -> Array:
    """For placing thresholds: the target of a row without weight is missing."""
    if weights is None or weights.all() or targets.ndim > 2:
        return targets
    values = targets if targets.dtype.kind == "f" else targets.astype(str).astype(object)
    return np.where(weights > 0, values.T, np.nan).T


def for_the_machine(weights: Array | None) -> Array | None:
    """It takes a row with the chance of its weight over the largest, so outliers must not count."""
    return None if weights is None else np.minimum(weights, _HEAVIEST * typical_top(weights))


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """A weight for each class. `totals` is how much of the data each has."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(np.divide(1.0, totals, out=np.zeros(len(totals)), where=totals > 0))
    if not isinstance(class_weight, Mapping):
        raise ConfigError(
            f"class_weight must be None, 'balanced' or a dict by label, not {class_weight!r}."
        )
    labels = classes.tolist()
    # A fold may lack a class, so a spare key is a slip only while some class has no weight.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ConfigError(f"class_weight has {unknown[0]!r}, which is not among {labels[:20]}.")
    weights = np.array([class_weight.get(label, 1) for label in labels])
    if weights.dtype.kind not in "biuf" or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ConfigError("class_weight must hold finite numbers of at least 0.")
    return weights.astype(np.float64)
