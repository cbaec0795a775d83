"""Chunks that come one after the other, and are each shuffled on their own."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tmkit.base.errors import DataError, located
from tmkit.base.types import Integers
from tmkit.data.arrays import has_no_rows
from tmkit.sources.checksums import Checksum
from tmkit.sources.dataset import Dataset
from tmkit.sources.digests import Targets, digest, merge_digests
from tmkit.sources.protocols import Learning, Reading, S, Sizing, Source
from tmkit.sources.resuming import OtherChunks, Progress, StreamEpoch, opening_checksum

Chunk = tuple[Any, Any, Any]  # x, y and sample_weight

_FORMS = "a pair (x, y), or (x, y, sample_weight)"
_NO_ROWS = (
    "The chunks have no rows. If they were read before, pass a function that gives them anew."
)
_READ_FOR_THE_RANGE = (
    "The chunks were read to find the range of y, and then gave no rows again, so nothing has been "
    "learned. Set output.y_range for chunks that can be read only once."
)


class Stream(Source):
    n_rows = None

    def __init__(self, chunks: Any, epochs: int) -> None:
        if hasattr(chunks, "shape") or not (callable(chunks) or isinstance(chunks, Iterable)):
            raise DataError(f"y is missing. Without it, x must give chunks, each {_FORMS}.")
        if isinstance(chunks, Iterator) and epochs > 1:
            raise DataError(
                f"These chunks can be read only once, and fit needs them for {epochs} epochs. Pass "
                "a function that gives them anew, such as the generator function without its ()."
            )
        self._given = chunks
        self._require_range: Callable[[Any], None] = lambda y: None
        self._open()

    def _open(self, if_empty: str = _NO_ROWS) -> None:
        """Starts a pass, and holds its first chunk until that is learned."""
        chunks = self._given if isinstance(self._given, Iterable) else self._given()
        if not isinstance(chunks, Iterable):
            raise DataError(f"x() must return chunks, and gave a {type(chunks).__name__}.")
        self._rest = _with_rows(chunks)
        self._first = list(itertools.islice(self._rest, 1))
        if not self._first:
            raise DataError(if_empty)

    def complete(self, sizing: S) -> S:
        """Later chunks nearly always widen a regression's range, so it comes from them all."""
        place, (x, y, _) = self._first[0]
        with located(place):
            sizing = sizing.with_input(x)
            first = sizing.targets(y)
            if not (sizing.needs_targets and first and first.task == "regression"):
                return sizing.with_output(first)
            seen = digest(first)
            if isinstance(self._given, Iterator):  # it cannot be read ahead
                self._require_range = partial(_require_same_range, sizing, seen)
                return sizing.with_output(first)
        for place, (_, y, _) in self._rest:
            with located(place):
                seen = merge_digests([seen, digest(sizing.targets(y))])
        self._open(_READ_FOR_THE_RANGE)
        return sizing.with_output(seen)

    def accept(self, reader: Reading) -> None:
        self._reader = reader
        self._first_data = self._read(*self._first[0])

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        try:
            self._learn(learner, shuffle, learner.progress)
        except OtherChunks:
            if isinstance(self._given, Iterator):
                raise DataError(
                    "These chunks begin like those of the interrupted epoch and then differ, so "
                    "the first ones were passed over. Nothing has been learned. Pass a function "
                    "that gives them anew, such as the generator function without its ()."
                ) from None
            self._learn(learner, shuffle, None)
        learner.finish_epoch()

    def _learn(self, learner: Learning, shuffle: bool, resumed: Progress | None) -> None:
        if not self._first:
            self._open()
            self.accept(self._reader)
        epoch = StreamEpoch(resumed, opening_checksum(self._first_data), shuffle)
        learner.learn(self._runs(learner, epoch, shuffle), epoch)

    def _runs(
        self, learner: Learning, epoch: StreamEpoch, shuffle: bool
    ) -> Iterator[tuple[Dataset, Integers]]:
        data, first_row = self._first_data, 0
        del self._first_data, self._first[0]
        while True:
            epoch.add(len(data.examples), Checksum().add(data).value())
            yield data, learner.order(data.n_rows, shuffle, first_row)
            first_row += data.n_rows
            if not (following := next(self._rest, None)):
                return epoch.end()
            data = self._read(*following)
            del following

    def _read(self, place: str, chunk: Chunk) -> Dataset:
        with located(place):
            self._require_range(chunk[1])
            return self._reader.read(*chunk, full_weight=1.0)


def _require_same_range(sizing: Sizing, first: Targets | None, y: Any) -> None:
    both = merge_digests([first, digest(sizing.targets(y))])
    if sizing.with_output(both) != sizing.with_output(first):
        raise DataError(
            "y goes past the range of the first chunk, which the machine has taken as its own. "
            "Build a new machine. Set output.y_range, or pass a function that gives the chunks "
            "anew, such as the generator function without its (), so that all can be read first."
        )


def _with_rows(chunks: Iterable[Any]) -> Iterator[tuple[str, Chunk]]:
    numbers = itertools.count()
    # Not a loop, whose variable would keep a chunk alive while the next is made.
    found = map(lambda chunk: _placed(f"chunk {next(numbers)}", chunk), chunks)  # noqa: C417
    return filter(None, found)


def _placed(place: str, chunk: Any) -> tuple[str, Chunk] | None:
    with located(place):
        parts = unpack_chunk(chunk)
    return parts and (place, parts)


def unpack_chunk(chunk: Any) -> Chunk | None:
    """None if it has no rows."""
    well_formed = isinstance(chunk, tuple | list) and len(chunk) in (2, 3)
    if not well_formed or np.isscalar(chunk[0]) or chunk[1] is None:
        raise DataError(f"y is missing. Without it, x must give chunks, each {_FORMS}.")
    x, y, sample_weight = (*chunk, None)[:3]
    empty = has_no_rows(x) and has_no_rows(y)
    return None if empty else (x, y, sample_weight)
