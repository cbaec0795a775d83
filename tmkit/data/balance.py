"""Evens out how much feedback the classes of a segmentation task get."""

from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError, DataError
from tmkit.base.limits import MAX_OUTPUTS
from tmkit.data.arrays import as_array
from tmkit.data.targets import class_labels


def balanced_class_probabilities(
    y: Any, n_classes: int | None = None, *, ignore_index: int | None = None, floor: float = 0.0
) -> list[float]:
    """A ``class_feedback_p`` under which every class takes part about as often as the rarest.

    Parameters
    ----------
    y
        The label maps of a segmentation task. A class that is absent from them gets 1.
    n_classes
        The length of the result. By default, the largest label plus 1.
    ignore_index
        The label of pixels that do not count.
    floor
        No class gets less than this.
    """
    if not 0 <= floor <= 1:
        raise ConfigError(f"floor must be from 0 to 1, not {floor!r}.")
    if n_classes is not None and not 0 < n_classes <= MAX_OUTPUTS:
        raise ConfigError(f"n_classes must be from 1 to {MAX_OUTPUTS}, not {n_classes!r}.")
    labels = as_array(y, "y").ravel()
    labels = class_labels(
        labels if ignore_index is None else labels[labels != np.int64(ignore_index)], n_classes
    )
    if not len(labels):
        raise DataError("y has no labels to count.")
    counts = np.bincount(labels, minlength=n_classes or 0).tolist()
    rarest = min(filter(None, counts))
    return [max(float(floor), rarest / count) if count else 1.0 for count in counts]
