"""Stochastic descent on the log loss of classes, with a weight for every clause and class."""

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.refit import _kernels
from tmkit.refit.losses import exp

_PER_UNIT, _REACH = 256, 30  # of the table of exponentials
_BIAS_PACE = 0.02  # its share of what a step does to a row's scores
_DOUBT = 0.02  # in every label, which keeps the scores of separable rows from growing for ever
_LEAST_SPREAD = 2.0


def _aligned(shape: tuple[int, ...]) -> Array:
    """Zeros, such that no clause's line lies across two cache lines."""
    room = np.zeros(int(np.prod(shape)) + _kernels.LINE, np.float32)
    first = -room.ctypes.data % (4 * _kernels.LINE) // 4
    return room[first : first + len(room) - _kernels.LINE].reshape(shape)


class Descent:
    """`weights` is (classes, clauses), and `support` the share of rows on which each one fires.

    A step of 1 moves a usual row's own scores by its error.
    """

    def __init__(self, weights: Array, bias: Array, support: Array) -> None:
        self._n_classes, n_parts = len(weights), len(weights) // _kernels.LINE + 1
        lanes = np.zeros((n_parts * _kernels.LINE, len(support)), np.float32)
        lanes[: len(weights)], lanes[len(weights)] = weights, support
        self._table = _aligned((n_parts, len(support), _kernels.LINE))
        self._table[:] = lanes.reshape(n_parts, _kernels.LINE, -1).swapaxes(1, 2)
        self._drift, self._offsets = np.zeros(len(bias)), bias.astype(np.float64)
        self._support = lanes[len(weights)].astype(np.float64)
        self._spread = max(_LEAST_SPREAD, float((support * (1 - support)).sum()))
        self._exponentials = exp(-np.arange(_REACH * _PER_UNIT) / _PER_UNIT)

    def learn(self, fired: Array, labels: Integers, steps: Array) -> None:
        """From rows of packed clause outputs, in order."""
        _kernels.descend_rows(
            fired,
            labels.astype(np.int32),
            steps / self._spread,
            self._table,
            self._drift,
            self._offsets,
            float((self._support * self._support).sum()),
            _BIAS_PACE * self._spread,
            _DOUBT,
            self._exponentials,
            _PER_UNIT,
        )

    def scores(self, fired: Array) -> Array:
        """(rows, classes)."""
        sums, count = _kernels.line_sums(fired, self._table), self._n_classes
        return np.asarray(sums[:, :count] - sums[:, count, None] * self._drift + self._offsets)

    @property
    def weights(self) -> Array:
        lanes = self._table.swapaxes(1, 2).reshape(-1, len(self._support))
        return np.asarray(lanes[: self._n_classes] - self._drift[:, None] * self._support)

    @property
    def bias(self) -> Array:
        return self._offsets
