"""One module per library. Each defines `Model`, an `Adapter` that maps a workload onto it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..cells import Cell
from ..workloads import Array, Split


class Run(NamedTuple):
    train_s: float  # all the epochs
    predict_s: float  # the first call on the test set after them
    predicted: Array


class Adapter(ABC):
    """A library's public calls. The constructor allocates the model, off the clock."""

    x_dtype: ClassVar[type] = np.uint8
    label_dtype: ClassVar[type] = np.uint32
    version: str

    @classmethod
    def prepare(cls, cell: Cell, data: Split) -> Split:
        """Off the clock: the data in the layout, and on the device, that the library wants."""
        return data

    def __init__(self, cell: Cell, data: Split) -> None:
        self._cell = cell

    @abstractmethod
    def run(self, data: Split) -> Run: ...

    def row_call(self, x: Any) -> tuple[Callable[[Any], Any], list[Any]] | None:
        """A call for one row, and `x` cut into arguments for it, if the library is built for it."""
        return None

    def state_bytes(self) -> int | None:
        """The learned state as the library stores it, if it can show that."""
        return None

    def details(self) -> dict[str, Any]:
        """More for the record."""
        return {}


class EpochAdapter(Adapter):
    """For a library whose `fit` continues from the current state."""

    @abstractmethod
    def fit_epoch(self, x: Any, y: Any) -> None:
        """It returns when the device has finished."""

    @abstractmethod
    def predict(self, x: Any) -> Array:
        """On the host."""

    def run(self, data: Split) -> Run:
        epochs = range(self._cell.epochs)
        train_s = sum(timed(self.fit_epoch, data.x_train, data.y_train)[0] for _ in epochs)
        return Run(train_s, *timed(self.predict, data.x_test))


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = perf_counter()
    result = call(*arguments)
    return perf_counter() - start, result


def n_classes(data: Split) -> int:
    return int(max(data.y_train.max(), data.y_test.max())) + 1


def channels_last(data: Split) -> Split:
    """Views, which for images of one channel are still contiguous."""
    x_train, x_test = (np.moveaxis(x, 1, -1) for x in (data.x_train, data.x_test))
    return data._replace(x_train=x_train, x_test=x_test)
