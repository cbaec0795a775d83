"""The rules to choose among, and what the loss says of each."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.refit import _kernels
from tmkit.refit.features import MAY_FALL, MAY_RISE, Features, flipped
from tmkit.refit.losses import Loss
from tmkit.refit.planes import Planes, RowValues, Rule, counts

_SLACK = 50  # a condition goes if a rule then fires on at most a fiftieth more rows
_FEWEST_ROWS = 5  # that a rule tells apart from the rest, or it would only learn them by heart
_SLOPE_STEPS, _CURVE_STEPS = 2000, 14  # up to the largest of a row of usual weight


class Candidates:
    """Of rules that fire on the same training rows, or on just the others, only the first stays."""

    def __init__(self, planes: Planes, features: Features) -> None:
        self.on_rows, self.features = planes, features
        self.rules: list[Rule] = []
        self.planes = planes.of([])
        self.n_fired, self.signs = np.empty(0, np.int64), np.empty(0, np.int64)
        self.sizes = np.empty(0)
        self._by_rows: dict[tuple[int, bytes], int] = {}

    def __len__(self) -> int:
        return len(self.rules)

    def add_shortened(self, rules: Iterable[Rule]) -> Integers:
        parts = (part for rule in rules for part in self.features.monotonic_parts(rule))
        return self.add(self.on_rows.shortened(list(dict.fromkeys(parts)), _SLACK))

    def add(self, rules: Sequence[Rule]) -> Integers:
        """Returns the numbers of those that can be of use, or of their equals."""
        sizes = {rule: self.features.size(rule) for rule in rules}
        rules = sorted(sizes, key=sizes.__getitem__)
        planes, known = self.on_rows.of(rules), len(self)
        n_fired, found, new, signs = counts(planes), set(), list[int](), []
        fewest = min(_FEWEST_ROWS, 1 + self.on_rows.n_rows // 200)
        told_apart = np.minimum(n_fired, self.on_rows.n_rows - n_fired)
        for place in np.flatnonzero(told_apart >= fewest).tolist():
            if not (allowed := self.features.signs(rules[place])):
                continue
            plane, key = planes[place], allowed
            if plane[0] & np.uint64(1):
                plane, key = plane ^ self.on_rows.every_row, flipped(allowed)
            number = self._by_rows.setdefault((key, _digest(plane)), known + len(new))
            found.add(number)
            if number == known + len(new):
                new.append(place)
                signs.append(allowed)
        self.rules += [rules[place] for place in new]
        for row, place in enumerate(new):  # in place, since they may take hundreds of megabytes
            planes[row] = planes[place]
        planes = planes[: len(new)]
        self.planes = np.concatenate([self.planes, planes]) if known else planes
        self.n_fired = np.append(self.n_fired, n_fired[new])
        self.signs = np.append(self.signs, np.array(signs, np.int64))
        self.sizes = np.append(self.sizes, [sizes[rules[place]] for place in new])
        return np.array(sorted(found), np.int64)

    def scores(self, chosen: Integers, weights: Array) -> Array:
        return _kernels.weighted_rows(self.planes, chosen, weights)[: self.on_rows.n_rows]

    def permits(self, chosen: Integers, direction: Array) -> Array:
        """Whether their weights may have the signs of `direction`."""
        return np.asarray(self.signs[chosen] & np.where(direction > 0, MAY_RISE, MAY_FALL) > 0)


def _digest(plane: Array) -> bytes:
    return hashlib.sha1(plane.data, usedforsecurity=False).digest()


@dataclass(frozen=True)
class Measures:
    """Of some rules, given that the bias follows each weight."""

    slopes: Array
    curves: Array
    shares: Array  # of all rows' curvature, which is how far the bias gives way


class Quadratic:
    """The loss of one output near its present scores, as a function of the candidates' weights."""

    def __init__(self, pool: Candidates, loss: Loss, output: int) -> None:
        self.pool, self.loss, self.output = pool, loss, output
        self.noise = loss.noise(output)
        self.row_slopes, curves = loss.slopes(output)
        usual = loss.weights <= loss.usual_weight * (1 + 1e-9)
        self._slopes, self._curves = (
            RowValues(v, float(np.abs(v).max(where=usual, initial=0)) / n, pool.on_rows.every_row)
            for v, n in ((self.row_slopes, _SLOPE_STEPS), (curves, _CURVE_STEPS))
        )
        self._all_curves = self._curves.total or 1.0

    def measure(self, chosen: Integers) -> Measures:
        slopes, curves = (
            values.sums(self.pool.planes, chosen, self.pool.n_fired)
            for values in (self._slopes, self._curves)
        )
        shares = curves / self._all_curves
        return Measures(slopes - shares * self._slopes.total, curves * (1 - shares), shares)

    def gram(self, chosen: Integers, measures: Measures) -> Array:
        together = self._curves.pair_sums(self.pool.planes, chosen)
        return np.asarray(together - np.outer(measures.shares, measures.shares) * self._all_curves)

    def move(self, chosen: Integers, measures: Measures, change: Array, pull: float) -> float:
        """Changes the weights in the loss's scores, or by the share that it returns."""
        bias = self._slopes.total / self._all_curves - float((measures.shares * change).sum())
        moved = self.pool.scores(chosen, change) + bias
        share = self.loss.step(self.output, moved, self.row_slopes, pull)
        self.loss.bias[self.output] += share * bias
        return share
