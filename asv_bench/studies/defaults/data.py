"""The tables and texts. docs/reference/benchmarks.md credits them."""

import csv
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

from ...data.files import data_path

SEEDS = range(3)
# The defaults were developed on a part of these tables' training rows.
MAIN = {
    "binary": ("adult", "bank", "churn", "compas", "mammography", "phoneme"),
    "multi-class": ("letter", "soybean", "wine_white"),
    "regression": ("abalone", "ames", "diamonds", "insurance"),
}
TEXTS = ("sst2", "mr", "cr", "subj", "imdb")


def _from_file(file: str, target: str) -> tuple[Any, Any]:
    table = pd.read_csv(data_path(file)).dropna(subset=target)
    return table.drop(columns=target), table[target]


def _titanic() -> tuple[Any, Any]:
    """Without its identifiers, which only tmkit would leave out by itself."""
    X, y = _from_file("titanic.csv", "Survived")
    return X.drop(columns=["PassengerId", "Name", "Ticket", "Cabin"]), y


def _skewed() -> tuple[Any, Any]:
    """A target with a long tail, as prices and claims have."""
    X, y = datasets.make_friedman1(3000, noise=1.0, random_state=0)
    return X, np.exp(y / 4)


_generated = partial(datasets.make_classification, random_state=0)
# These had no part in that, but for the number of clauses of a regression.
OTHERS: dict[str, tuple[str, Callable[[], tuple[Any, Any]]]] = {
    "titanic": ("binary", _titanic),
    "tiny": ("binary", partial(_generated, 60, 8, n_informative=3)),
    "noisy": ("binary", partial(_generated, 2000, 40, n_informative=5, flip_y=0.3)),
    "imbalanced": ("binary", partial(_generated, 4000, 20, n_informative=6, weights=[0.95])),
    "penguins": ("multi-class", partial(_from_file, "penguins.csv", "species")),
    "large": ("multi-class", partial(_generated, 30_000, 20, n_informative=10, n_classes=3)),
    "california": ("regression", partial(_from_file, "california_housing.csv.gz", "MedHouseVal")),
    "diabetes": ("regression", partial(datasets.load_diabetes, return_X_y=True)),
    "skewed": ("regression", _skewed),
}
TASKS = {name: task for task, names in MAIN.items() for name in names}
TASKS |= {name: task for name, (task, _) in OTHERS.items()} | dict.fromkeys(TEXTS, "text")


def splits(name: str) -> list[list[Any]]:
    """Each is X, X_test, y, y_test. A text has the one split that it comes with."""
    if name in TEXTS:
        options = {"sep": "\t", "quoting": csv.QUOTE_NONE, "keep_default_na": False}
        rows = pd.read_csv(data_path(f"{name}.tsv.gz"), **options)
        train, test = (rows[rows.split == part] for part in ("train", "test"))
        return [[train.text, test.text, train.label, test.label]]
    X, y = OTHERS[name][1]() if name in OTHERS else _from_file(f"tables/{name}.csv.gz", "target")
    classes = None if TASKS[name] == "regression" else y
    split = partial(train_test_split, pd.DataFrame(X), pd.Series(y), test_size=0.25)
    return [split(random_state=seed, stratify=classes) for seed in SEEDS]
