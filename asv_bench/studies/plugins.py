"""Ideas written as plugins or options, each beside its built-in relative, on MNIST and one thread.

It fails if one misses its target.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import tmkit

from ..benchmarks import ideas
from ..data import datasets

BANK = {"n_clauses": 500, "s": 10.0}
FLAT = {"bank": BANK, "output": {"T": 1000, "weighted": True}}
CONV = {"bank": BANK | {"s": 5.0}, "output": {"T": 1000, "weighted": True}}
VALUES = {"bank": BANK, "output": {"type": "regression", "weighted": True}}
LABELS = {"bank": BANK, "output": {"type": "coalesced", "multi_label": True}}
# The recipe of the Contracting machine's MNIST demo, in tmu.
LARGE = {
    "bank": {"n_clauses": 2000, "s": 10.0, "max_included_literals": 32},
    "output": {"T": 5000, "weighted": True},
}


class Side(NamedTuple):
    config: dict[str, Any]
    x: Callable[[np.ndarray], np.ndarray] = lambda images: images
    y: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda images, labels: labels


def ink(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """In each quarter of an image."""
    return images.reshape(-1, 2, 14, 2, 14).sum(axis=(2, 4)).reshape(-1, 4)


def one_hot(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels[:, None] == np.arange(10)


def with_bank(config: dict[str, Any], **options: Any) -> Side:
    return Side(config | {"bank": config["bank"] | options})


def comparisons() -> Iterator[tuple[str, Side, Side, float, float]]:
    """A name, the idea, its relative, and the most times longer that it may train and predict."""
    none = math.inf
    yield "policy: Gaussian curve", Side(FLAT | {"feedback": "gaussian"}), Side(FLAT), 1.3, none
    # A 5 x 5 window has as many sites on the middle 24 x 24 as the dilated one on the whole.
    window = {"type": "conv", "patch_size": 5}
    plain = Side(CONV | {"input": window}, lambda images: images[:, 2:26, 2:26].copy())
    yield "input: dilated 5 x 5", Side(CONV | {"input": "dilated"}), plain, 3, 5
    ten = Side(CONV | {"input": {"type": "conv", "patch_size": 10}})
    gathered = {"type": "dilated", "size": 10, "gap": 1}
    yield "input: 10 x 10 as a table", Side(CONV | {"input": gathered}), ten, 3, 5
    first = Side(VALUES, y=lambda *data: ink(*data)[:, 0])
    yield "output: four targets, against one", Side(VALUES, y=ink), first, none, none
    masked = Side(LABELS | {"feedback": "one_label"}, y=one_hot)
    yield "masks: one label, against ten", masked, Side(LABELS, y=one_hot), none, none
    yield "bank: absorbing", with_bank(LARGE, absorbing_exclude=100), Side(LARGE), none, none
    sampled = with_bank(LARGE, absorbing_exclude=100, literal_sampling=0.1)
    yield "bank: absorbing, a tenth of the literals", sampled, Side(LARGE), none, none


def measure(side: Side, data: Any, rows: int, epochs: int) -> np.ndarray:
    """Seconds to train and to predict, and the accuracy if it is a classifier's."""
    train, test = (x.reshape(-1, 28, 28) for x in (data.x_train[:rows], data.x_test))
    x, y, new = side.x(train), side.y(train, data.y_train[:rows]), side.x(test)
    machine = tmkit.build(side.config, {"type": "cpu", "threads": 1})
    began = time.process_time()
    machine.fit(x, y, epochs=epochs, progress=False)
    trained = time.process_time()
    predicted = machine.predict(new)
    ended = time.process_time()
    if not (machine.execution.learning and machine.execution.prediction):
        raise SystemExit(f"{side.config} is not fused. {machine.execution}")
    is_class = predicted.ndim == 1 and predicted.dtype.kind == "i"
    accuracy = np.mean(predicted == data.y_test) if is_class else np.nan
    return np.array([trained - began, ended - trained, accuracy])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the names to run")
    options, data, missed = parser.parse_args(), datasets.load("mnist", 0), False
    ideas.register()
    print("| Idea | Training | Against its relative | Prediction | Against it | Accuracy | Its |")
    print("|---" * 7 + "|")
    for name, *sides, to_train, to_predict in comparisons():
        if options.only not in name:
            continue
        runs = [
            [measure(side, data, options.rows, options.epochs) for side in sides]
            for _ in range(options.repeats)
        ]
        idea, relative = np.min(runs, axis=0)
        ratios = idea[:2] / relative[:2]
        missed |= bool((ratios > (to_train, to_predict)).any())
        times = [f"{idea[i]:.3f} s | {ratios[i]:.2f}×" for i in range(2)]
        scores = ["" if np.isnan(each[2]) else f"{each[2]:.2%}" for each in (idea, relative)]
        print(f"| {' | '.join([name, *times, *scores])} |", flush=True)
    return int(missed)
