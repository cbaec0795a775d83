"""Raw examples to train on, from a table or from arrays, with a share held out."""

import argparse
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, DataError
from tmkit.base.wording import listed
from tmkit.cli import flags
from tmkit.cli.data_files import Split
from tmkit.cli.file_kinds import DataFile
from tmkit.cli.labels import MOST_NUMBERED_CLASSES, distinct_labels, printable_names
from tmkit.cli.tables import features, headers, targets
from tmkit.cli.tables.advice import in_terms_of_flags
from tmkit.cli.tables.cells import Cells
from tmkit.cli.tables.reading import read_table
from tmkit.cli.tables.source import Request, Table
from tmkit.core import output_task
from tmkit.encoders import TableEncoder
from tmkit.plugin import Array

_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Examples:
    train: Split
    test: Split | None
    task: str
    targets: list[str]
    table: Table | None = None  # without its rows: for messages
    kinds: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    rows_without_target: int = 0


def from_table(file: DataFile, arguments: argparse.Namespace, config: dict[str, Any]) -> Examples:
    asked, dropped = arguments.target or [], arguments.drop or []
    kinds = dict(arguments.kind or [])
    named = [*asked, *dropped, *kinds]
    verbatim = [*asked, *(name for name, kind in kinds.items() if kind in ("category", "text"))]
    request = Request(named, verbatim, **{name: getattr(arguments, name) for name in flags.READING})
    table = read_table(file, request)
    columns = list(table.cells.columns)
    if not asked:
        raise ConfigError(
            f"Name the column to predict with --target. {file.name} has {listed(columns, 20)}."
        )
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise DataError(f"{file.name} has more than one column {listed(repeated)}.")
    spelling = {name: headers.find_columns(file.name, columns, [name])[0] for name in named}
    if len(set(spelling.values())) < len(named):
        raise ConfigError("A column can be named only once among --target, --drop and --kind.")
    names = [spelling[name] for name in asked]
    kinds = {spelling[name]: kind for name, kind in kinds.items()}
    table = table.with_cells(table.cells.drop(columns=[spelling[name] for name in dropped]))
    if not (others := [name for name in table.cells if name not in names]):
        raise DataError(f"{file.name} has no column to learn from besides the target.")

    partly = isinstance(output := config.get("output"), dict) and output.get("partly_labelled")
    cells = Cells(targets.rows_with_targets(Cells(table, request), names, bool(partly)), request)
    y, task = targets.read_targets(cells, names, arguments.task or _task_of_config(config))
    x, units = features.for_training(cells, others, kinds)
    with in_terms_of_flags(table):
        _check_every_row(x, kinds, arguments.date_format)
    train, test = _hold_out(x, y, task, arguments.test_size, config)
    bare = table.with_cells(pd.DataFrame())
    return Examples(train, test, task, names, bare, kinds, units, len(table.cells) - len(x))


def _check_every_row(x: pd.DataFrame, kinds: dict[str, Any], date_format: str | None) -> None:
    """Whether a stray word is refused must not depend on which rows are held out."""
    if untyped := [name for name in x if x[name].dtype.kind == "O" and kinds.get(name) != "text"]:
        given = {name: kinds[name] for name in untyped if name in kinds}
        with warnings.catch_warnings(action="ignore"):
            TableEncoder(1, kinds=given, date_format=date_format).fit(x[untyped])


def from_arrays(
    train: Split, test: Split | None, arguments: argparse.Namespace, config: dict[str, Any]
) -> Examples:
    y = train.y
    several = y.ndim == 2 and y.shape[1] > 1
    task = (
        arguments.task
        or _task_of_config(config)
        or _task_of_array(y[~pd.isna(y)] if several else y)
    )
    if not several:
        train, test = _with_plain_targets(train, task), test and _with_plain_targets(test, task)
    if test is None:
        train, test = _hold_out(train.x, train.y, task, arguments.test_size, config)
    else:
        flags.refuse_unused(arguments, ["test_size"], f"{arguments.data} has its own test rows")
        if test.y.shape[1:] != train.y.shape[1:] or test.x.shape[1:] != train.x.shape[1:]:
            raise DataError(
                f"The test arrays have shapes {test.x.shape} and {test.y.shape}, which do not "
                f"fit the training arrays' {train.x.shape} and {train.y.shape}."
            )
        if (test.y.dtype.kind in "OU") != (train.y.dtype.kind in "OU"):
            raise DataError("One of y_train and y_test holds text, and the other numbers.")
    return Examples(train, test, task, ["y"])


def _with_plain_targets(split: Split, task: str) -> Split:
    if task == "regression":
        if split.y.dtype.kind not in "biuf" or not np.isfinite(split.y).all():
            raise DataError("The targets of a regression must all be finite numbers.")
        return Split(split.x, split.y.astype(np.float64).reshape(len(split.y), -1).squeeze(1))
    labels, places = distinct_labels(split.y, "y")
    printable_names(labels)
    return Split(split.x, np.array(labels)[places])


def _task_of_config(config: dict[str, Any]) -> str | None:
    task = output_task(config.get("output"))
    if task in ("multi_class", "multi_label"):
        return "classification"
    return task if task == "regression" else None


def _task_of_array(y: Array) -> str:
    if y.dtype.kind == "f" and (
        (y != np.floor(y)).any() or len(np.unique(y)) > MOST_NUMBERED_CLASSES
    ):
        return "regression"
    return "classification"


def _hold_out(
    x: Any, y: Any, task: str, share: float | None, config: dict[str, Any]
) -> tuple[Split, Split | None]:
    """The same share of each class, rounded, but never its last row."""
    share = _TEST_SHARE if share is None else share
    seed = config.get("seed", 0)
    if type(seed) is not int or seed < 0:
        raise ConfigError(f"The seed must be a whole number of at least 0, not {seed!r}.")
    by_class = task == "classification" and y.ndim == 1
    groups = pd.factorize(y)[0] if by_class else np.zeros(len(y), int)
    order = np.random.default_rng(seed).permutation(len(y))
    rank = np.empty(len(y), int)
    rank[order] = pd.Series(order).groupby(groups[order]).cumcount()
    sizes = np.bincount(groups)
    held = rank < np.minimum(np.floor(sizes * share + 0.5), sizes - 1)[groups]
    if not held.any():
        return Split(x, y), None
    return Split(x[~held], y[~held]), Split(x[held], y[held])
