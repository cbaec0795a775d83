"""Ideas written as plugins or options, each beside its built-in relative, on MNIST and one thread.

Times are the best of three, in processor time. It fails if an idea is not in the fused kernels.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import tmkit

from .. import BenchmarkError
from ..benchmarks import ideas
from ..data import datasets
from ..protocol.workloads import Split
from .records import Record
from .runner import run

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


def comparisons() -> Iterator[tuple[str, Side, Side]]:
    """A name, the idea and its relative."""
    yield "Gaussian chance curve / standard", Side(FLAT | {"feedback": "gaussian"}), Side(FLAT)
    # A 5 x 5 window has as many sites on the middle 24 x 24 as the dilated one on the whole.
    window = {"type": "conv", "patch_size": 5}
    plain = Side(CONV | {"input": window}, lambda images: images[:, 2:26, 2:26].copy())
    yield "Dilated 5×5 window / convolution", Side(CONV | {"input": "dilated"}), plain
    ten = Side(CONV | {"input": {"type": "conv", "patch_size": 10}})
    gathered = {"type": "dilated", "size": 10, "gap": 1}
    yield "Plain 10×10 window / convolution", Side(CONV | {"input": gathered}), ten
    first = Side(VALUES, y=lambda *data: ink(*data)[:, 0])
    yield "Four regression targets / one", Side(VALUES, y=ink), first
    masked = Side(LABELS | {"feedback": "one_label"}, y=one_hot)
    yield "One label taught / ten", masked, Side(LABELS, y=one_hot)
    absorbing = LARGE | {"bank": LARGE["bank"] | {"absorbing_exclude": 100}}
    yield "Absorbing automata / standard", Side(absorbing), Side(LARGE)


def seconds(side: Side, data: Split, epochs: int) -> tuple[float, float]:
    """To train and to predict."""
    train, test = (x.reshape(-1, 28, 28) for x in (data.x_train, data.x_test))
    x, y, new = side.x(train), side.y(train, data.y_train), side.x(test)
    machine = tmkit.build(side.config, {"type": "cpu", "threads": 1})
    began = time.process_time()
    machine.fit(x, y, epochs=epochs, progress=False)
    trained = time.process_time()
    machine.predict(new)
    ended = time.process_time()
    if not (machine.execution.learning and machine.execution.prediction):
        raise BenchmarkError(f"{side.config} is not fused. {machine.execution}")
    return trained - began, ended - trained


def measure(smoke: bool) -> Record:
    rows, epochs, repeats = ((50, 50), 1, 1) if smoke else ((5000, None), 3, 3)
    data, runs = datasets.load("mnist", 0, *rows), {}
    ideas.register()
    for name, *sides in comparisons():
        turns = [[seconds(side, data, epochs) for side in sides] for _ in range(repeats)]
        train, predict = np.min(turns, axis=0).round(6).T.tolist()
        runs[name] = {"train_seconds": train, "predict_seconds": predict}  # the idea's come first
    return {"rows": [len(data.y_train), len(data.y_test)], "epochs": epochs, "ideas": runs}


def main() -> None:
    run("plugins", __doc__, measure)
