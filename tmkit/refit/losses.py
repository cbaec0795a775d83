"""How far the scores are from the targets, row by row. A score is a logarithm of odds."""

import copy
import math
from functools import cache
from typing import Self

import numpy as np

from tmkit.base.types import Array, Flags, Task
from tmkit.refit.examples import Examples, typical_top

_REACH, _STEPS = 40, 256  # of the table of exponentials, and its entries for each unit
_ONE_STEP = 1.0039138893383475  # exp(1 / 256)
_LEAST_NOISE = 1e-5
_FAR_FROM_ZERO = 1e4  # in scores
# Times a usual row's weight: past the first, rounding would drown the other rows, and past the
# second, one row that is fitted well would make them all seem free of noise.
_HEAVIEST, _HEAVIEST_IN_A_SPREAD = 1e6, 16


@cache
def _exponentials() -> Array:
    rising = np.cumprod(np.full(_REACH * _STEPS, _ONE_STEP))
    return np.concatenate([1 / rising[::-1], [1], rising])


def exp(scores: Array) -> Array:
    """Good to 0.2%, and unlike NumPy's the same on every processor."""
    places = np.rint(scores * _STEPS).astype(np.int64) + _REACH * _STEPS
    return np.asarray(_exponentials().take(places, mode="clip"))


def log(odds: Array) -> Array:
    table = _exponentials()
    places = np.searchsorted(table, odds).clip(max=len(table) - 1)
    return np.asarray(places / _STEPS - _REACH + np.clip(odds / table[places] - 1, -1, 1))


class Loss:
    """Holds every output's score on every row, and moves them."""

    def __init__(self, examples: Examples, n_outputs: int) -> None:
        # In these units a row of weight 1 is worth one observation, whatever the user's scale.
        top = typical_top(examples.weights)
        relative = np.minimum(examples.weights, top * _HEAVIEST) / top
        usual = np.minimum(relative, 1)
        scale = usual.sum() / (usual * usual).sum() / examples.passes
        self.weights: Array = relative * scale
        self.usual_weight, self._passes = float(scale), examples.passes
        self.n_outputs = n_outputs
        self.scores = np.zeros((n_outputs, len(examples)))
        self.bias = np.zeros(n_outputs)
        self.scales = np.ones(n_outputs)  # what a score of 1 is in the target's own unit

    def errors(self, output: int) -> tuple[Array, Array]:
        """Each row's target less its prediction, and how fast the prediction follows its score."""
        raise NotImplementedError

    def costs(self, rows: Flags) -> Array:
        """The loss on each of these rows, without its weight."""
        raise NotImplementedError

    def row_weights(self, output: int) -> Array:
        return self.weights

    def slopes(self, output: int) -> tuple[Array, Array]:
        """For each row, how steeply the loss falls with its score, and the loss's curvature."""
        (errors, curves), weights = self.errors(output), self.row_weights(output)
        return errors * weights, curves * weights

    def noise(self, output: int) -> float:
        """What a loss must be divided by to count as evidence."""
        return 1.0

    def unexplained(self) -> float:
        """The share of the targets' variance that is left, unless `noise` follows it already."""
        return 1.0

    def add(self, output: int, change: Array | float) -> None:
        self.scores[output] += change

    def step(self, output: int, change: Array, slopes: Array, pull: float = 0.0) -> float:
        """Adds a Newton step, or the share of it that does not overshoot, and returns the share.

        `pull` is the part of its gain at the start that a penalty takes back.
        """
        self.add(output, change)
        share, downhill = 1.0, abs(float((slopes * change).sum()) - pull)
        while share > 1 / 64 and (self.slopes(output)[0] * change).sum() - pull < -downhill:
            share /= 2
            self.add(output, -share * change)
        return share

    def settle_bias(self, rounds: int = 3) -> None:
        for _ in range(rounds):
            for output in range(self.n_outputs):
                slopes, curves = self.slopes(output)
                self.move_bias(output, self._bounded(slopes.sum() / (curves.sum() + 1e-9)))

    def move_bias(self, output: int, change: float) -> None:
        self.add(output, change)
        self.bias[output] += change

    def _bounded(self, change: float) -> float:
        return min(1.0, max(-1.0, change))

    def start(self) -> None:
        """Gives every row the score that fits all rows best."""
        raise NotImplementedError

    def _rescale(self) -> None:
        """Once the scores fit the classes' shares. The slopes' spread then tells what uneven
        weights are worth: a heavy class whose rows are all predicted well adds little noise."""
        if self.weights.min() == self.weights.max():
            return
        curve = spread = 0.0
        for output in range(self.n_outputs):
            errors = np.abs(self.errors(output)[0])
            weights = np.minimum(self.row_weights(output), self.usual_weight)
            curve += float((weights * errors * (1 - errors)).sum())
            spread += float((weights * weights * errors * errors).sum())
        if curve > 2 * spread * self._passes > 0:
            self.weights = self.weights * (factor := curve / spread / self._passes)
            self.usual_weight *= factor

    def twin(self, kept: Array | float = 1.0) -> Self:
        """With scores of its own, and only the rows that `kept` says."""
        twin = copy.copy(self)
        vars(twin).update({k: v.copy() for k, v in vars(self).items() if isinstance(v, np.ndarray)})
        twin.weights = self.weights * kept
        return twin

    def become(self, twin: Self) -> None:
        vars(self).update(vars(twin.twin()))


class _ByColumn(Loss):
    def __init__(self, examples: Examples, columns: Array) -> None:
        super().__init__(examples, len(columns))
        self.known = ~np.isnan(columns)
        self.targets = np.where(self.known, columns, 0.0)

    def row_weights(self, output: int) -> Array:
        return np.asarray(self.weights * self.known[output])

    def _mean(self, output: int, values: Array, heaviest: float = math.inf) -> float:
        weights = np.minimum(self.row_weights(output), heaviest * self.usual_weight)
        return float((values * weights).sum() / max(weights.sum(), 1e-100))


class Squared(_ByColumn):
    """Scaled to curve as a logistic loss does at even odds, so that one set of prices fits both."""

    def __init__(self, examples: Examples, columns: Array) -> None:
        super().__init__(examples, columns)
        for output, column in enumerate(self.targets):
            largest = float(np.abs(column).max()) or 1.0  # so that no square overflows
            off = (column - self._mean(output, column, _HEAVIEST_IN_A_SPREAD)) / largest
            self.scales[output] = largest * (math.sqrt(self._spread(output, off)) or 1) / 2
        self.targets /= self.scales[:, None]

    def _spread(self, output: int, errors: Array) -> float:
        return self._mean(output, errors * errors, _HEAVIEST_IN_A_SPREAD)

    def start(self) -> None:
        # Each step falls short by a tiny share, which is much if the targets lie far from 0.
        self.settle_bias(1 if np.abs(self.targets).max() < _FAR_FROM_ZERO else 3)

    def errors(self, output: int) -> tuple[Array, Array]:
        return (self.targets[output] - self.scores[output]) / 4, np.full(len(self.weights), 0.25)

    def costs(self, rows: Flags) -> Array:
        errors = (self.targets[:, rows] - self.scores[:, rows]) * self.known[:, rows]
        return np.asarray((errors * errors).sum(axis=0))

    def noise(self, output: int) -> float:
        return max(_LEAST_NOISE, 4 * self._spread(output, self.errors(output)[0]))

    def _bounded(self, change: float) -> float:
        return change


def _with_curves(errors: Array, chances: Array) -> tuple[Array, Array]:
    """A row that is wrong and sure of it has hardly any curvature, and would ask for a leap."""
    return errors, np.maximum(chances * (1 - chances), np.abs(errors) / 8)


def _share_left(loss: Loss, shares: Array) -> float:
    left = before = 0.0
    for output, share in enumerate(shares.tolist()):
        errors, weights = loss.errors(output)[0], loss.row_weights(output)
        left += float((errors * errors * weights).sum())
        before += share * (1 - share) * float(weights.sum())
    return min(1.0, left / before) if before else 1.0


def _smoothed(shares: Array, n_rows: int) -> Array:
    """A class that has no row yet is rare, and not impossible."""
    return np.clip(shares, 0.1 / (n_rows + 1), 1 - 0.1 / (n_rows + 1))


class Logistic(_ByColumn):
    """Each output is a question of its own, with the answer 0 or 1."""

    def errors(self, output: int) -> tuple[Array, Array]:
        chances = 1 / (1 + exp(-self.scores[output]))
        return _with_curves(self.targets[output] - chances, chances)

    def costs(self, rows: Flags) -> Array:
        against = (1 - 2 * self.targets[:, rows]) * self.scores[:, rows]
        return np.asarray((log(1 + exp(against)) * self.known[:, rows]).sum(axis=0))

    def _shares(self) -> Array:
        return np.array([self._mean(k, column) for k, column in enumerate(self.targets)])

    def unexplained(self) -> float:
        return _share_left(self, self._shares())

    def start(self) -> None:
        shares = _smoothed(self._shares(), len(self.weights))
        for output, score in enumerate(log(shares / (1 - shares))):
            self.move_bias(output, score)
        self._rescale()


class Softmax(Loss):
    def __init__(self, examples: Examples, n_outputs: int) -> None:
        super().__init__(examples, n_outputs)
        self.labels = examples.targets
        self._odds = np.full(len(examples), float(n_outputs))  # summed over the classes
        self._changes = 0

    def errors(self, output: int) -> tuple[Array, Array]:
        odds = exp(self.scores[output])
        chances = odds / np.maximum(self._odds, odds)
        return _with_curves((self.labels == output) - chances, chances)

    def costs(self, rows: Flags) -> Array:
        return np.asarray(log(self._odds[rows]) - self.scores[self.labels[rows], rows.nonzero()[0]])

    def add(self, output: int, change: Array | float) -> None:
        self._odds -= exp(self.scores[output])
        self.scores[output] += change
        self._odds += exp(self.scores[output])
        self._changes += 1
        if not self._changes % (4 * self.n_outputs):  # before rounding errors pile up
            self._odds = np.asarray(sum(map(exp, self.scores)))

    def _shares(self) -> Array:
        return np.asarray(
            np.bincount(self.labels, self.weights, self.n_outputs) / self.weights.sum()
        )

    def unexplained(self) -> float:
        return _share_left(self, self._shares())

    def start(self) -> None:
        for output, score in enumerate(log(_smoothed(self._shares(), len(self.weights)))):
            self.move_bias(output, score)
        self._rescale()


def loss_for(task: Task, n_outputs: int, examples: Examples) -> Loss:
    """Two classes have one score: the second's lead."""
    if task == "multi_class" and n_outputs > 2:
        return Softmax(examples, n_outputs)
    columns = np.ascontiguousarray(examples.targets.reshape(len(examples), -1).T, np.float64)
    return (Squared if task == "regression" else Logistic)(examples, columns)
