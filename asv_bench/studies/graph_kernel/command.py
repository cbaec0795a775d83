"""Scores the estimator with no arguments, and a Weisfeiler-Lehman kernel, on the same graphs.

The kernel counts subtrees for an SVM. Its depth (0 to 5), C and normalisation are chosen by five
folds inside each training set. MUTAG has the same ten folds for all, from each of three seeds. The
other graphs are generated, 400 to train and 400 to test.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold  # type: ignore[import-untyped, unused-ignore]

from tmkit.encoders import EncodingWarning
from tmkit.sklearn import TsetlinClassifier

from ...data.files import data_path
from ...report import page
from .. import records
from . import data, kernel
from .data import Array

# Defaults are chosen on the second seeds alone.
REPORTED, DEVELOPMENT = (0, 1, 2), (100, 101, 102)
N_FOLDS, N_TRAIN, N_TEST = 10, 400, 400
KERNELS = {"kernel": False, "kernel_with_edge_labels": True}

Split = tuple[Array, Array]


def tasks(seeds: tuple[int, ...]) -> Iterator[tuple[str, Any, Array, list[Split]]]:
    graphs, y = data.mutag(data_path("mutag.zip"))
    splitters = (StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed) for seed in seeds)
    yield "MUTAG", graphs, y, [split for each in splitters for split in each.split(y, y)]
    rows = np.arange(N_TRAIN + N_TEST)
    for name, rule in data.RULES.items():
        yield name, *data.generated(rule, len(rows), seeds[0]), [(rows[:N_TRAIN], rows[N_TRAIN:])]


def measure(X: Any, y: Array, splits: list[Split]) -> dict[str, Any]:
    """For each model, the test graphs of each split that it gets right."""

    def take(rows: Array) -> Any:
        return [X[row] for row in rows] if isinstance(X, list) else X[rows]

    right: dict[str, list[int]] = {"tmkit": []}
    rules, seconds = [], []
    for train, test in splits:
        began = time.process_time()
        model = TsetlinClassifier(n_jobs=1).fit(take(train), y[train])
        seconds.append(time.process_time() - began)
        rules.append(len(model.scorecard().rules))
        with warnings.catch_warnings(action="ignore", category=EncodingWarning):  # a rare element
            right["tmkit"].append(int((model.predict(take(test)) == y[test]).sum()))
    for name, edge_labels in KERNELS.items():
        kernels = list(kernel.subtree_kernels(X, edge_labels))
        right[name] = [int((kernel.predictions(kernels, y, a, b) == y[b]).sum()) for a, b in splits]
    return {
        "tested": [len(test) for _, test in splits],
        "right": right,
        "rules": float(np.median(rules)),
        "fit_seconds": round(float(np.median(seconds)), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--develop", action="store_true", help="use other seeds, and write nothing")
    seeds = DEVELOPMENT if parser.parse_args().develop else REPORTED
    record = records.conditions() | {"seeds": seeds}
    record["tasks"] = {name: measure(*task) for name, *task in tasks(seeds)}
    if seeds == REPORTED:
        records.write(records.FOLDER / "graph_kernel.json", record)
    print(page.shown("graph_kernel", record))
