"""Examples to train on, from a table, arrays or images, with a share held out or in folds."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, DataError, read_tu
from tmkit.base.wording import counted, listed
from tmkit.cli import flags, holding_out
from tmkit.cli.data_files import Split
from tmkit.cli.labels import LARGEST_AMOUNT, MOST_NUMBERED_CLASSES, distinct_labels, printable_names
from tmkit.cli.streams import note
from tmkit.cli.table_files import open_table
from tmkit.cli.targets import Target, read_targets
from tmkit.core import output_task
from tmkit.encoders._names import find_columns
from tmkit.encoders._reading import spelling_of
from tmkit.encoders._source import MARK_OF_FILE, Source
from tmkit.graphs.tu import targets_in
from tmkit.image_files.finding import by_class
from tmkit.image_files.forms import Form
from tmkit.image_files.reading import read_in_form, read_to_learn
from tmkit.plugin import Array
from tmkit.tables.files import DataFile

_TASK_OF_KIND = {"category": "classification", "number": "regression"}


@dataclass(frozen=True)
class Examples:
    train: Split
    test: Split | None
    task: str
    targets: list[str]
    reading: dict[str, Any] = field(default_factory=dict)  # parameters for the encoder
    rows_without_target: int = 0
    directions: dict[str, int] = field(default_factory=dict)  # as `monotonic_cst`
    folds: Sequence[Array] = ()  # the rows of `train` that each fold is scored on

    def by_fold(self) -> Iterator["Examples"]:
        for rows in self.folds:
            train, test = _split(self.train.x, self.train.y, _mask(rows, len(self.train.y)))
            yield replace(self, train=train, test=test, folds=())


def from_table(file: DataFile, arguments: argparse.Namespace, config: dict[str, Any]) -> Examples:
    asked, dropped, given = arguments.target or [], arguments.drop or [], arguments.kinds or []
    ordered = arguments.monotonic or []
    named = [*asked, *dropped, *(name for name, _ in [*given, *ordered])]
    verbatim = [*asked, *(name for name, kind in given if kind != "number")]
    cells = open_table(file, arguments, named, verbatim).cells
    columns = list(cells.columns)
    if not asked:
        raise ConfigError(
            f"Name the column to predict with --target. {file.name} has {listed(columns, 20)}."
        )
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise DataError(f"{file.name} has more than one column {listed(repeated)}.")
    spelled = {name: columns[find_columns([name], columns, (), file.name)[0]] for name in named}
    names, dropped = [spelled[name] for name in asked], [spelled[name] for name in dropped]
    kinds = {spelled[name]: kind for name, kind in given}
    if len({*names, *dropped}) < len(names + dropped) or len({*kinds, *dropped}) < len(
        dropped + given
    ):
        raise ConfigError("A column can be named only once, but a target can have a --kind.")
    directions = _directions([(spelled[name], way) for name, way in ordered])
    for what, others in ("a target", names), ("dropped", dropped):
        if both := [name for name in directions if name in others]:
            raise ConfigError(
                f"--monotonic needs a column to learn from, and {both[0]!r} is {what}."
            )
    if len(cells := cells.drop(columns=dropped)) == 0:
        raise DataError(f"{file.name} has no rows.")
    if cells.shape[1] == len(names):
        raise DataError(f"{file.name} has no column to learn from besides the target.")

    reading = {name: value for name, value in flags.spelling(arguments).items() if value}
    source, task = Source(cells), arguments.task or _task_of_config(config)
    spelling, targets = spelling_of(source, **reading), []
    for name in names:
        kind = kinds.pop(name, None)
        if kind and (task := task or _TASK_OF_KIND.get(kind)) != _TASK_OF_KIND.get(kind, "none"):
            raise ConfigError(
                "The kind of a target is category for a classification, or number for a regression."
            )
        column = source.column(cells.columns.get_loc(name), name)
        targets.append(Target(column, spelling, skips_words=kind == "number"))
    partly = isinstance(output := config.get("output"), dict) and output.get("partly_labelled")
    rows, y, task = read_targets(targets, task, bool(partly))
    x = cells.drop(columns=names) if rows.all() else cells.drop(columns=names)[rows]
    x.attrs[MARK_OF_FILE] = spelling.usual_mark or source.mark_of_file
    reading |= {"kinds": kinds} if kinds else {}
    whole = Examples(Split(x, y), None, task, names, reading, len(cells) - len(x), directions)
    return _divided(whole, arguments, config)


def from_arrays(
    train: Split, test: Split | None, arguments: argparse.Namespace, config: dict[str, Any]
) -> Examples:
    y = train.y
    several = y.ndim > 2 or (y.ndim == 2 and y.shape[1] > 1)
    task = (
        arguments.task
        or _task_of_config(config)
        or _task_of_array(y[~pd.isna(y)] if several else y)
    )
    if not several:
        train, test = _with_plain_targets(train, task), test and _with_plain_targets(test, task)
    examples = Examples(train, test, task, ["y"], directions=_directions(arguments.monotonic or []))
    if test is None:
        return _divided(examples, arguments, config)
    flags.refuse_unused(arguments, ["test_size", "cv"], f"{arguments.data} has its own test rows")
    if test.y.shape[1:] != train.y.shape[1:] or test.x.shape[1:] != train.x.shape[1:]:
        raise DataError(
            f"The test arrays have shapes {test.x.shape} and {test.y.shape}, which do not "
            f"fit the training arrays' {train.x.shape} and {train.y.shape}."
        )
    if (test.y.dtype.kind in "OU") != (train.y.dtype.kind in "OU"):
        raise DataError("One of y_train and y_test holds text, and the other numbers.")
    return examples


def from_graphs(arguments: argparse.Namespace, config: dict[str, Any]) -> Examples:
    """A regression takes the graphs' attributes if there are any, and classes their labels."""
    task, present = arguments.task or _task_of_config(config), targets_in(arguments.data)
    target = present[-1 if task == "regression" else 0] if present else None
    graphs, y = read_tu(arguments.data, target=target)
    if y is None:
        raise DataError(
            f"{arguments.data} has nothing to predict: it needs NAME_graph_labels.txt or "
            "NAME_graph_attributes.txt."
        )
    if task == "regression" and target == "labels" and _task_of_array(y * 1.0) != task:
        raise DataError(
            f"{arguments.data} has only class labels, and a regression needs amounts in "
            "NAME_graph_attributes.txt. If those labels are amounts, give their file that name."
        )
    task = task or ("regression" if target == "attributes" else _task_of_array(y))
    whole = Split(graphs, y) if y.ndim > 1 else _with_plain_targets(Split(graphs, y), task)
    name = "label" if target == "labels" else "attribute"
    return _divided(Examples(whole, None, task, [name]), arguments, config)


def from_images(arguments: argparse.Namespace, config: dict[str, Any]) -> Examples:
    folder = arguments.data
    if (arguments.task or _task_of_config(config)) == "regression":
        raise ConfigError("Folders name classes. For a regression on images, give an .npz.")
    listing, of_test = by_class(folder)
    if len(classes := printable_names(sorted(set(listing.labels or ())))) < 2:
        found = f"only the class {classes[0]!r}" if classes else "images, but no folders of them"
        raise DataError(f"{folder} has {found}. Training needs a folder for each of two or more.")
    if of_test:
        flags.refuse_unused(arguments, ["test_size", "cv"], f"{folder} has its own test images")
    x = read_to_learn(listing, arguments.size, False if arguments.grey else None, None).images
    colours = "grey" if x.ndim == 3 else "colour"
    note(f"Read {counted(len(x), 'image')} at {x.shape[2]} x {x.shape[1]} pixels, in {colours}.")
    whole = Examples(Split(x, np.array(listing.labels)), None, "classification", ["class"])
    if of_test is None:
        return _divided(whole, arguments, config)
    x_test = read_in_form(of_test, Form.of_images(x), None).images
    return replace(whole, test=Split(x_test, np.array(of_test.labels)))


def _directions(given: list[tuple[str, int]]) -> dict[str, int]:
    if repeated := [
        name for name, count in Counter(name for name, _ in given).items() if count > 1
    ]:
        raise ConfigError(f"--monotonic names {listed(repeated)} more than once.")
    return dict(given)


def _with_plain_targets(split: Split, task: str) -> Split:
    if task == "regression":
        if split.y.dtype.kind not in "biuf" or not np.isfinite(split.y).all():
            raise DataError("The targets of a regression must all be finite numbers.")
        if float(np.abs(split.y).max()) > LARGEST_AMOUNT:
            raise DataError(f"The targets of a regression must be within ±{LARGEST_AMOUNT:g}.")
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
        (y > np.floor(y)).any() or len(np.unique(y)) > MOST_NUMBERED_CLASSES
    ):
        return "regression"
    return "classification"


def _divided(whole: Examples, arguments: argparse.Namespace, config: dict[str, Any]) -> Examples:
    x, y = whole.train.x, whole.train.y
    if arguments.cv:
        parts = holding_out.folds(y, whole.task, arguments.cv, config)
    else:
        parts = [np.flatnonzero(holding_out.held_out(y, whole.task, arguments.test_size, config))]
    if isinstance(x, pd.DataFrame) and len(parts[0]):
        types = holding_out.cell_types(x, whole.reading)
        masks = (holding_out.without_telling_rows(_mask(rows, len(y)), types) for rows in parts)
        parts = list(map(np.flatnonzero, masks))
    if arguments.cv:
        return replace(whole, folds=[rows for rows in parts if len(rows)])
    train, test = _split(x, y, _mask(parts[0], len(y)))
    return replace(whole, train=train, test=test)


def _mask(rows: Array, length: int) -> Array:
    return np.bincount(rows, minlength=length) > 0


def _split(x: Any, y: Any, held: Array) -> tuple[Split, Split | None]:
    if not held.any():
        return Split(x, y), None
    return Split(x[~held], y[~held]), Split(x[held], y[held])
