"""The rows that a refit learns from, and the sample of them that a stream keeps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.base.types import Array, Flags, Integers
from tmkit.core import draws
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.data.sparse_bits import SparseBits, join_bits, list_bits
from tmkit.graphs import GraphBatch
from tmkit.refit.graph_rows import GraphRows

_FEW_HEAVY_ROWS = 20
_FEWEST_TO_SPLIT, _ONE_IN, _ENOUGH_TO_JUDGE = 500, 5, 2000  # rows
_STREAM_ROWS, _STREAM_BYTES = 50_000, 1 << 26
_BITS_AT_A_TIME = 1 << 24
_TOO_FEW_TO_TELL = 256  # distinct rows, to show that a stream repeats itself


def typical_top(weights: Array) -> float:
    """The largest weight but for a few, so that those few cannot set the scale for all rows."""
    counted = np.sort(weights[weights > 0])
    return float(counted[-1 - min(_FEW_HEAVY_ROWS, len(counted) // 100)]) if len(counted) else 0.0


def capped(weights: Array, classes: Integers, times: float) -> Array:
    """In units of `typical_top`, and at most `times` that, or else the median of the row's class.

    A rare class has few rows, but they are no outliers. It may weigh `times` as much as all others.
    """
    top, counted = typical_top(weights), weights > 0
    limits = np.full(int(classes.max()) + 1, float(times))
    for label in np.unique(classes[weights / times > top]).tolist():
        own = np.sort(weights[counted & (classes == label)])
        most = times * np.count_nonzero(counted) / len(own)
        limits[label] = max(times, min(float(own[(len(own) - 1) // 2]) / top, most))
    return np.asarray(np.minimum(weights, limits[classes] * top) / top)


def mean_of(weights: Array) -> float:
    """Their sum may overflow."""
    return float((weights / weights.max()).mean() * weights.max())


@dataclass(frozen=True)
class Examples:
    bits: PackedBits
    targets: Array  # a class for each row, or a column for each output with NaN where not known
    weights: Array
    unseen: Flags  # by the machine
    passes: float = 1.0  # how often the same rows come again, which is no new evidence

    @classmethod
    def of(
        cls,
        x: Any,
        targets: Array,
        weights: Array | None,
        as_lists: bool,
        unseen: Flags | None = None,
    ) -> "Examples":
        """From bits in any container. Words are held `as_lists`."""
        x = GraphRows(x) if isinstance(x, GraphBatch) else x
        return cls(
            list_bits(x, "X") if as_lists else pack_bits(x, "X"),
            targets,
            np.ones(len(targets)) if weights is None else weights,
            np.zeros(len(targets), np.bool_) if unseen is None else unseen,
        )

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Integers) -> "Examples":
        return Examples(
            self.bits.take(rows),
            self.targets[rows],
            self.weights[rows],
            self.unseen[rows],
            self.passes,
        )

    def thinned(self, most: int, seed: int) -> "Examples":
        """About so many rows that count. Rare classes stay whole, and the others weigh more."""
        chances = (self.weights > 0).astype(np.float64)
        if chances.sum() > most:
            groups = _classes(self.targets)
            totals = np.bincount(groups, self.weights)
            quota = most / np.count_nonzero(totals)
            chances = np.minimum(1, quota * self.weights / np.where(totals, totals, 1)[groups])
        elif chances.all():
            return self
        kept = np.flatnonzero(lots(seed, np.arange(len(self))) < chances)
        return replace(self.take(kept), weights=self.weights[kept] / chances[kept])


def _classes(targets: Array) -> Array:
    """Other targets are all of one class."""
    is_class = targets.ndim == 1 and targets.dtype.kind == "i"
    return targets if is_class else np.zeros(len(targets), np.int32)


def lots(seed: int, rows: Array) -> Array:
    """A number from 0 to 1 for each row, which depends on nothing else."""
    return np.asarray((draws.stream(seed, draws.Purpose.REFIT_ROW, rows) >> np.uint64(11)) / 2**53)


def held_out(targets: Array, weights: Array | None, seed: int) -> Flags:
    """The rows to keep from the machine, so that they can judge its clauses: each class's share."""
    counted = np.ones(len(targets), np.bool_) if weights is None else weights > 0
    rows, unseen = np.flatnonzero(counted), np.zeros(len(targets), np.bool_)
    if len(rows) >= _FEWEST_TO_SPLIT:
        groups = _classes(targets)[rows]
        order = np.lexsort((lots(seed, np.arange(len(rows)) + (1 << 62)), groups))
        place = np.arange(len(rows)) - np.searchsorted(groups[order], groups[order])
        every = max(_ONE_IN, len(rows) // _ENOUGH_TO_JUDGE)
        unseen[rows[order[place % every == every - 1]]] = True
    return unseen


class Sample:
    """Every row of a stream so far has the same chance to be in it."""

    def __init__(self, seed: int) -> None:
        self.n_seen, self._seed = 0, seed
        self._parts: list[Examples] = []
        self._lots: list[Array] = []
        self._held, self.capacity = 0, _STREAM_ROWS

    def add(self, chunk: Examples) -> None:
        counted = np.flatnonzero(chunk.weights)
        self._parts.append(chunk.take(counted))  # a copy: the caller may fill its arrays again
        self._lots.append(lots(self._seed, self.n_seen + np.arange(len(counted))))
        self.n_seen += len(counted)
        self._held += len(counted)
        if self._held > 2 * self.capacity or len(self._parts) == 1:
            self._join()

    def examples(self) -> Examples:
        joined = self._join()
        return replace(joined, passes=_count_passes(joined))

    def rewrite(self, change: Callable[[Array], None]) -> None:
        """`change` alters the bits in place, and gets them as Booleans, some rows at a time."""
        whole, parts = self._join(), []
        step = max(1, _BITS_AT_A_TIME // whole.bits.n_bits)
        for first in range(0, len(whole), step):
            change(rows := whole.bits.take(slice(first, first + step)).unpack())
            parts.append(list_bits(rows) if isinstance(whole.bits, SparseBits) else pack_bits(rows))
        self._parts = [replace(whole, bits=join_bits(parts))]

    def _join(self) -> Examples:
        parts: list[Any] = [part.bits for part in self._parts]
        bits = GraphRows.joined(parts) if isinstance(parts[0], GraphRows) else join_bits(parts)
        drawn = np.concatenate(self._lots)
        joined = Examples(
            bits,
            np.concatenate([part.targets for part in self._parts]),
            np.concatenate([part.weights for part in self._parts]),
            np.zeros(len(bits), np.bool_),
        )
        size = (bits.features if isinstance(bits, SparseBits) else bits.words).nbytes
        size = bits.n_bytes if isinstance(bits, GraphRows) else size
        self.capacity = min(self.capacity, max(1, _STREAM_BYTES * len(bits) // max(1, size)))
        if len(joined) > self.capacity:
            kept = np.sort(np.argsort(drawn, kind="stable")[: self.capacity])
            joined, drawn = joined.take(kept), drawn[kept]
        self._parts, self._lots, self._held = [joined], [drawn], len(joined)
        return joined


def _count_passes(examples: Examples) -> float:
    """Some rows are equal by chance. If nearly all have twins, the stream has come round again."""
    bits = SparseBits.of(examples.bits)
    running = np.cumsum(draws.derive(np.uint64(0), np.concatenate([[0], bits.features])))
    rows = np.diff(running[bits.starts])
    answered = rows
    for column in examples.targets.reshape(len(rows), -1).T.astype(np.float64):
        answered = draws.derive(answered, np.nan_to_num(column, nan=np.inf).view(np.uint64))
    # Few columns with few values repeat too, but then the same row comes with other targets.
    _, first, copies = np.unique(answered, return_index=True, return_counts=True)
    if (np.unique(rows[first], return_counts=True)[1] > 1).mean() > 0.5:
        return 1.0
    copies = np.sort(copies)
    return max(1.0, min(float(copies[len(copies) // 10]), len(examples) / _TOO_FEW_TO_TELL))
