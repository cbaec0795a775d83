"""Which rows are kept from training, to score a model on: one share, or each fold in turn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, DataError
from tmkit.base.wording import counted
from tmkit.encoders import TableEncoder
from tmkit.encoders._categories import type_of_cell
from tmkit.plugin import Array

_TEST_SHARE = 0.2


def held_out(y: Any, task: str, share: float | None, config: dict[str, Any]) -> Array:
    """The same share of each class, rounded, but never its last row."""
    share = _TEST_SHARE if share is None else share
    groups = pd.factorize(y)[0] if _has_classes(y, task) else np.zeros(len(y), int)
    order = np.random.default_rng(_seed(config)).permutation(len(y))
    rank = np.empty(len(y), int)
    rank[order] = pd.Series(order).groupby(groups[order]).cumcount()
    sizes = np.bincount(groups)
    return np.asarray(rank < np.minimum(np.floor(sizes * share + 0.5), sizes - 1)[groups])


def folds(y: Any, task: str, count: int, config: dict[str, Any]) -> list[Array]:
    """The rows of each fold. They are scikit-learn's, so that Python can repeat the scores."""
    from sklearn.model_selection import KFold, StratifiedKFold

    if len(y) < count:
        raise DataError(f"--cv {count} needs a row for each fold, but there are only {len(y)}.")
    splitter, groups = KFold, np.zeros(len(y), int)
    if _has_classes(y, task):
        splitter, (groups, labels) = StratifiedKFold, pd.factorize(y)
        sizes = np.bincount(groups)
        if (fewest := int(sizes.min())) < count:
            advice = f"Give --cv {fewest}, or" if fewest > 1 else "Leave out --cv, or"
            raise DataError(
                f"--cv {count} needs a row of every class in each fold, but "
                f"{labels.tolist()[sizes.argmin()]!r} has only {counted(fewest, 'row')}. "
                f"{advice} merge or remove the rare classes."
            )
    splits = splitter(count, shuffle=True, random_state=_seed(config) % 2**32).split(groups, groups)
    return [rows for _, rows in splits]


def cell_types(x: pd.DataFrame, reading: dict[str, Any]) -> list[Array]:
    """For each column of categories, the type of each cell, or 0 if it has none."""
    columns = (column.distinct for column in TableEncoder(1, **reading)._category_columns(x))
    return [np.array([*map(type_of_cell, cells), 0])[codes] for codes, cells in columns]


def without_telling_rows(held: Array, columns: Sequence[Array]) -> Array:
    """Whether a table is refused must not depend on which rows are held out.

    The one word among codes makes all of them strings, so training has to see it.
    """
    held = held.copy()
    for types in columns:
        for lacking in np.setdiff1d(types[held], [0, *np.unique(types[~held])]):
            held[(types == lacking).argmax()] = False
    return held


def _has_classes(y: Any, task: str) -> bool:
    return task == "classification" and y.ndim == 1


def _seed(config: dict[str, Any]) -> int:
    seed = config.get("seed", 0)
    if type(seed) is not int or seed < 0:
        raise ConfigError(f"The seed must be a whole number of at least 0, not {seed!r}.")
    return seed
