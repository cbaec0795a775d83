"""`--threshold`: the probability from which a label is predicted."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit import ConfigError
from tmkit.cli import flags
from tmkit.cli.labels import find_label
from tmkit.plugin import Array

Given = Sequence[tuple[str | None, float]]


def add_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--threshold",
        action="append",
        type=_threshold,
        metavar="[LABEL=]P",
        help=f"{purpose} the label from this probability on; repeat it for the labels of a "
        "multi-label model (default label: the second of two classes in sorted order, or all)",
    )


@dataclass(frozen=True)
class Thresholds:
    labels: list[Any]
    by_column: dict[int, float]  # of the probabilities

    @classmethod
    def of(cls, given: Given, labels: list[Any], task: str) -> "Thresholds":
        if task not in ("multi_class", "multi_label"):
            raise ConfigError("--threshold needs a model that gives each row a class or labels.")
        if task == "multi_class" and len(labels) != 2:
            raise ConfigError(
                f"--threshold needs two classes or multi-label targets, not {len(labels)} classes."
            )
        if task == "multi_class" and len(given) > 1:
            raise ConfigError("Give --threshold once: one class has the rows that the other lacks.")
        named = {
            None if text is None else labels.index(find_label(text, labels)): chance
            for text, chance in given
        }
        if len(named) < len(given):
            raise ConfigError("--threshold is given twice for the same label.")
        usual = range(len(labels)) if task == "multi_label" else [1]
        chosen = dict.fromkeys(usual, named[None]) if None in named else {}
        return cls(labels, chosen | {at: chance for at, chance in named.items() if at is not None})

    def decide(self, predictions: Array, chances: Array) -> Array:
        """`predictions` at these thresholds. A label that has none stays as the model said."""
        if predictions.ndim == 1:
            ((column, lowest),) = self.by_column.items()
            chosen = np.where(chances[:, column] >= lowest, column, 1 - column)
            return np.asarray(np.array(self.labels, object)[chosen])
        decided = predictions.copy()
        for column, lowest in self.by_column.items():
            decided[:, column] = chances[:, column] >= lowest
        return decided

    def __str__(self) -> str:
        if len(self.by_column) == len(self.labels) and len({*self.by_column.values()}) == 1:
            return f"each label where its probability is at least {self.by_column[0]:.15g}"
        return ", and ".join(
            f"{self.labels[at]!r} where its probability is at least {lowest:.15g}"
            for at, lowest in self.by_column.items()
        )

    def to_dicts(self) -> list[dict[str, Any]]:
        return [{"label": self.labels[at], "threshold": p} for at, p in self.by_column.items()]


def _threshold(text: str) -> tuple[str | None, float]:
    label, equals, number = text.rpartition("=")
    if not 0 <= (chance := flags.share_in(number)) <= 1 or (equals and not label):
        raise argparse.ArgumentTypeError(
            f"must be a probability from 0 to 1, or a label, = and one, not {text!r}"
        )
    return label or None, chance
