"""Rules on the training rows, as planes: a plane has a bit for each row."""

import itertools
from collections.abc import Sequence

import numpy as np

from tmkit.base.types import Array, Integers
from tmkit.data.arrays import starts_of
from tmkit.data.bits import PackedBits
from tmkit.refit import _kernels

Rule = tuple[int, ...]  # its literals, rising, numbered as in `Clauses`

_MOST_DIGITS = 32


def flattened(rules: Sequence[Rule]) -> tuple[Integers, Integers]:
    """Where each rule starts, and all their literals."""
    sizes = np.fromiter(map(len, rules), np.int64, len(rules))
    return starts_of(sizes), np.fromiter(itertools.chain.from_iterable(rules), np.int64)


def parted(starts: Integers, literals: Array) -> list[Rule]:
    flat = literals.tolist()
    return [tuple(flat[first:end]) for first, end in itertools.pairwise(starts.tolist())]


def counts(planes: Array) -> Integers:
    return np.asarray(np.bitwise_count(planes).sum(axis=-1, dtype=np.int64))


class Planes:
    """Those of the features, from which a rule's follows."""

    def __init__(self, bits: PackedBits) -> None:
        self.n_rows, self.n_features = len(bits), bits.n_bits
        self.features = _kernels.transposed(np.ascontiguousarray(bits.words), bits.n_bits)
        self.every_row = _kernels.transposed(np.ones((self.n_rows, 1), np.uint64), 1)[0]

    def of(self, rules: Sequence[Rule]) -> Array:
        return _kernels.conjunctions(self.features, self.every_row, *flattened(rules))

    def shortened(self, rules: Sequence[Rule], slack: int) -> list[Rule]:
        """Without the literals whose loss adds at most 1 / `slack` to the rows that fire."""
        starts, literals = flattened(rules)
        owners, true = np.repeat(np.arange(len(rules)), np.diff(starts)), counts(self.features)
        # The literal that is true most often says least, and so is tried first.
        order = np.lexsort((-np.append(true, self.n_rows - true)[literals], owners))
        needed = np.empty(len(order), np.bool_)
        needed[order] = _kernels.needed_literals(
            self.features, self.every_row, starts, literals[order], slack
        )
        sizes = np.bincount(owners[needed], minlength=len(rules))
        return parted(starts_of(sizes), literals[needed])


class RowValues:
    """A number for each row, in whole steps, so that its sums over planes are exact."""

    def __init__(self, values: Array, step: float, every_row: Array) -> None:
        self.step = step = max(step, float(np.abs(values).max()) / (1 << _MOST_DIGITS - 2), 1e-100)
        # Each row's rounding error is passed on to the next, or many small values would vanish.
        steps = np.diff(np.floor(np.cumsum(values / step) + 0.5), prepend=0).astype(np.int64)
        self.total = float(steps.sum()) * step
        self._lowest, self._every_row = min(0, int(steps.min())), every_row
        steps -= self._lowest
        n_digits = 4 * max(1, -(-int(steps.max()).bit_length() // 4))
        self._digits = _kernels.transposed(steps.view(np.uint64)[:, None], n_digits)

    def sums(self, planes: Array, chosen: Integers, n_fired: Integers) -> Array:
        """`n_fired` counts the rows of each of `planes`."""
        raised = _kernels.sums(planes, chosen, self._every_row, self._digits)
        return np.asarray((raised + self._lowest * n_fired[chosen]) * self.step)

    def pair_sums(self, planes: Array, chosen: Integers) -> Array:
        """Of values that are not negative."""
        return np.asarray(_kernels.pair_sums(planes, chosen, self._digits) * self.step)
