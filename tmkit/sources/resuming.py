"""Marks by which an interrupted epoch knows its data again.

A model keeps how many examples of the epoch it has learned, and a mark of the data. Only a `fit`
whose data has that mark skips them. docs/reference/model-file.md has the layout of a mark.
"""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np

from tmkit.base.errors import DataError
from tmkit.base.types import State
from tmkit.data.arrays import state_array
from tmkit.sources.dataset import Dataset

_WHOLE, _STREAM = 1 << 60, 1 << 61  # each is past any epoch's length
_OPENING_BITS, _PREFIX_BITS = 32, 28


@dataclass
class Progress:
    """Where training stands: with the seed, this keys every draw still to come."""

    examples: int = 0
    dropout_round: int = 0
    epochs: int = 0  # finished ones
    position: int = 0  # examples done of an interrupted epoch
    epoch_mark: int = 0  # tells that epoch's data from other data

    @classmethod
    def of(cls, state: State) -> "Progress":
        shape = (len(fields(cls)),)
        progress = cls(*state_array(state, "progress", shape, (0, 1 << 62), np.int64).tolist())
        if progress.position and progress.position >= progress.epoch_mark:
            raise DataError("progress puts the position past the end of its epoch.")
        return progress


class Epoch(Protocol):
    length: int | None  # in examples; a stream does not know it
    done: int  # the examples to skip

    def mark(self, position: int) -> int:
        """Of the data, once `position` examples of it are learned."""


class WholeEpoch(Epoch):
    """Data that is all at hand. Its checksum is asked for only if an epoch pauses or resumes."""

    def __init__(
        self, progress: Progress, length: int, checksum: Callable[[], int], shuffle: bool
    ) -> None:
        self.length, self._checksum, self._shuffle = length, checksum, shuffle
        # A file of format 1 has only the length for a mark.
        resumes = progress.position and progress.epoch_mark in (length, self.mark(0))
        self.done = progress.position if resumes else 0

    def mark(self, position: int) -> int:
        assert self.length is not None
        return _WHOLE + (_chained(self._shuffle, self.length) >> 4 << 32) + self._checksum()


class OtherChunks(Exception):
    """A stream began as the interrupted one did, and went on differently."""


class StreamEpoch(Epoch):
    """Chunks that come one by one. A mark covers those that have been learned from.

    Its low bits are a checksum of the opening, so that most other streams, and the rest of a
    half-read iterator, are told apart before a chunk has been passed over.
    """

    length = None

    def __init__(self, progress: Progress | None, opening: int, shuffle: bool) -> None:
        self._opening, self._n_read, self._running = opening, 0, int(shuffle)
        self._prefixes: deque[tuple[int, int]] = deque()  # each chunk's end, and the sum to there
        self.done = self._expected = 0
        if progress and progress.epoch_mark >= _STREAM:
            self._expected, begun = divmod(progress.epoch_mark - _STREAM, 1 << _OPENING_BITS)
            self.done = progress.position if begun == opening else 0

    def add(self, n_examples: int, checksum: int) -> None:
        """The next chunk. The last one to be skipped shows whether all of them were the same."""
        start, self._n_read = self._n_read, self._n_read + n_examples
        self._running = _chained(self._running, checksum)
        prefix = 1 + self._running % ((1 << _PREFIX_BITS) - 1)  # a file of format 1 has 0
        self._prefixes.append((self._n_read, prefix))
        if start < self.done <= self._n_read and self._expected not in (0, prefix):
            raise OtherChunks

    def end(self) -> None:
        if self._n_read < self.done:
            raise OtherChunks

    def mark(self, position: int) -> int:
        while self._prefixes[0][0] < position:
            self._prefixes.popleft()
        return _STREAM + (self._prefixes[0][1] << _OPENING_BITS) + self._opening


def opening_checksum(first: Dataset) -> int:
    checksum = zlib.crc32(first.targets.tobytes())
    if (bits := getattr(first.examples.geometry(), "bits", None)) is not None:
        checksum = zlib.crc32(bits.take(np.arange(min(len(bits), 8))).words.tobytes(), checksum)
    return checksum


def _chained(checksum: int, value: int) -> int:
    return zlib.crc32(value.to_bytes(8, "little"), checksum)
