"""The labels that a command can print."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tmkit import ConfigError, DataError, Machine
from tmkit.core import has_label_maps, task_of
from tmkit.plugin import Array, Integers

# Raw targets with more distinct whole numbers than this are taken for amounts.
MOST_NUMBERED_CLASSES = 20
LARGEST_AMOUNT = 1e150  # of a regression, whose errors are squared


def predicts_classes(machine: Machine) -> bool:
    """Whether a row has one label. Other targets go to the machine as they are.

    That includes label maps, whose numbers `ignore_index` and `class_feedback_p` refer to.
    """
    return task_of(machine) == "multi_class" and not has_label_maps(machine)


def find_label(text: str, labels: Sequence[Any]) -> Any:
    """The label that `text` spells: it may be a number."""
    for label in labels:
        if text == str(label) or f"{text}.0" == str(label) != label:
            return label
    # A spreadsheet shows TRUE where the model has True.
    alike = [label for label in labels if text.casefold() == str(label).casefold()]
    if len(alike) == 1:
        return alike[0]
    raise ConfigError(f"The model has no label {text!r}. It has {list(labels)[:20]}.")


def distinct_labels(y: Array, what: str) -> tuple[list[Any], Integers]:
    """The labels in sorted order, and each row's place among them."""
    if y.dtype.kind not in "biufUS":
        raise DataError(f"{what} holds {y.dtype} values, but labels are whole numbers or text.")
    column = y.ravel()
    if column.dtype.kind == "f":
        _require_whole(column, what)
    if column.dtype.kind == "S":
        try:
            column = np.char.decode(column, "utf-8")
        except UnicodeDecodeError:
            raise DataError(f"{what} holds bytes that are not UTF-8 text.") from None
    labels, places = np.unique(column, return_inverse=True)
    return labels.tolist(), places


def printable_names(labels: Sequence[Any]) -> list[str]:
    """A prediction is one line, so a label must be too."""
    names = [str(label) for label in labels]
    for name in names:
        if name.splitlines() != [name]:
            raise DataError(f"The label {name!r} is empty or holds a line break.")
    return names


def _require_whole(column: Array, what: str) -> None:
    for wrong, advice in (
        (~np.isfinite(column), "Drop or fill in such rows first."),
        (
            column != np.floor(column),
            "Labels are whole numbers or text; for continuous targets, give --task regression.",
        ),
    ):
        if wrong.any():
            row = wrong.argmax()
            raise DataError(f"{what} is {column[row]} in row {row}. {advice}")
