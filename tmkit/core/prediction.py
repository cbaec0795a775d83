"""The methods of `Machine` that evaluate data and learn nothing from it."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tmkit.core._native import NativeBank
from tmkit.core.backend_choice import RunningBackend
from tmkit.core.errors import ConfigError, NotFittedError
from tmkit.core.evaluation import SiteMatches
from tmkit.core.inspection import Inspection
from tmkit.core.limits import require_memory
from tmkit.core.loop import clause_output_chunks, evaluations, span_votes
from tmkit.core.mapped_rows import (
    MappedRows,
    is_mapped,
    located_in_block,
    row_blocks,
    rows_per_block,
)
from tmkit.core.model import Model
from tmkit.core.pacing import Pacer
from tmkit.core.protocols import Examples, OutputLayer
from tmkit.core.records import Array, GraphGeometry, Integers

_VOTES_AT_A_TIME = 1 << 21  # so that labels of many pixels never need all their votes at once
_FEW_ROWS = 16

_Finish = Callable[[OutputLayer, Integers], Array]


class Prediction(Inspection):
    _running: RunningBackend
    _fitted: bool

    def votes(self, x: Any, learning: bool = False) -> Integers:
        """Unclipped vote sums, (examples, outputs). With `learning`, empty clauses always vote."""
        with self._lock:
            return self._by_example(x, bool(learning), lambda _, votes: votes)

    def predict(self, x: Any) -> Array:
        """A label per example, a Boolean matrix for multi-label, or values for regression."""
        return self._from_votes(x, lambda output, votes: output.predict(votes))

    def predict_proba(self, x: Any, method: str = "linear", temperature: float = 1.0) -> Array:
        """Uncalibrated class probabilities from clipped votes, by `linear` or `softmax`."""
        return self._from_votes(
            x, lambda output, votes: output.probabilities(votes, method, temperature)
        )

    def confidence(self, x: Any) -> Array:
        """The largest clipped vote of each example, on a scale from 0 to 1."""
        return self._from_votes(x, lambda output, votes: output.confidence(votes))

    def clause_outputs(self, x: Any, learning: bool = False) -> Array:
        """Each clause's integer output, (examples, clauses)."""
        with self._lock:
            (n_examples, blocks), model = self._blocks(x, learning), self._shaped()
            nothing = np.empty((0, model.layers.output.n_clauses), np.int32)
            chunks = (
                outputs
                for block in blocks
                for outputs in clause_output_chunks(model, block, 0, len(block), bool(learning))
            )
            return _gather(nothing, n_examples, chunks)

    def vote_map(self, x: Any) -> Integers:
        """Segmentation: the votes at every pixel, (images, outputs, height, width)."""
        return self._map("vote_map", self.votes, x)

    def clause_map(self, x: Any) -> Array:
        """Segmentation: every clause's output at every pixel, (images, clauses, height, width)."""
        return self._map("clause_map", self.clause_outputs, x)

    def node_clause_outputs(self, g: Any) -> Array:
        """Graphs: whether each clause matches at each node, (nodes, clauses).

        An empty clause matches, as it does when it sends messages, although it casts no vote.
        """
        with self._lock:
            n_clauses = self._shaped().layers.output.n_clauses
            return self._by_node(g, n_clauses, lambda found: found.matches.per_site.T)

    def node_messages(self, g: Any, layer: int) -> Array:
        """Graphs: every node's inbox in a layer from 1 to depth - 1, (nodes, message_size)."""
        with self._lock:
            ends = self._shaped().layers.input.part_ends()
            if layer not in range(1, len(ends)):
                raise ConfigError(
                    f"There is no inbox in layer {layer!r}: a graph machine has one in each layer "
                    f"from 1 to depth - 1, and this machine has depth {len(ends)}."
                )
            first, end = ends[int(layer) - 1 : int(layer) + 1]
            return self._by_node(
                g, end - first, lambda found: found.sites.bits.unpack()[:, first:end]
            )

    def _map(self, method: str, by_example: Callable[[Any], Array], x: Any) -> Array:
        with self._lock:
            layers = self._shaped().layers
            if layers.unfolding is None:
                raise ConfigError(f"{method} needs a segmentation input, not {layers.input.name}.")
            return layers.folded(by_example(x))

    def _by_node(self, g: Any, width: int, read: Callable[[SiteMatches], Array]) -> Array:
        model = self._shaped()
        examples = self._examples(g, learning=False)
        if not isinstance(graphs := examples.geometry(), GraphGeometry):
            raise ConfigError(
                f"Only a graph input has nodes, and this is {model.layers.input.name}."
            )
        found = evaluations(model, examples, 0, len(examples), False)
        chunks = (read(part) for part in found if isinstance(part, SiteMatches))
        return _gather(np.empty((0, width), np.bool_), len(graphs.bits), chunks)

    def _from_votes(self, x: Any, finish: _Finish) -> Array:
        with self._lock:
            model = self._shaped() if self._fitted else None
            if model and (votes := _votes_of_few_rows(model, x)) is not None:
                return finish(model.layers.output, votes)
            by_example = self._by_example(x, False, finish)
            return self._shaped().layers.folded(by_example)

    def _by_example(self, x: Any, learning: bool, finish: _Finish) -> Array:
        (n_examples, blocks), model = self._blocks(x, learning), self._shaped()
        output = model.layers.output
        if isinstance(blocks, list) and 0 < n_examples <= _chunk_sizes(model, blocks[0])[0]:
            return finish(output, span_votes(model, blocks[0], 0, n_examples, learning))
        nothing = finish(output, np.empty((0, output.n_outputs), np.int64))
        chunks = (
            finish(output, votes)
            for block in blocks
            for votes in self._vote_chunks(block, learning)
        )
        return _gather(nothing, n_examples, chunks)

    def _blocks(self, x: Any, learning: bool) -> tuple[int, Iterable[Examples]]:
        """The number of examples, and the examples: those of a memory map a block at a time."""
        if not (is_mapped(x) and self._model):
            examples = self._examples(x, learning)
            return len(examples), [examples]

        def read(rows: Integers) -> Examples:
            with located_in_block(rows):
                return self._examples(MappedRows(x, rows), learning)

        self._examples(x[:0], learning)  # a wrong shape is no fault of the first block
        layers = self._model.layers
        per_row = layers.unfolding.examples_per_row if layers.unfolding else 1
        return len(x) * per_row, map(read, row_blocks(len(x), rows_per_block(x, layers.config)))

    def _examples(self, x: Any, learning: bool) -> Examples:
        if not (self._fitted or (learning and self._model)):
            raise NotFittedError("This machine has not learned anything yet. Call fit first.")
        self._names.check_columns("x", x)
        return self._shaped().layers.prepare(x, self._running.backend)

    def _votes(self, examples: Examples, learning: bool) -> Integers:
        nothing = np.empty((0, self._shaped().layers.output.n_outputs), np.int64)
        return _gather(nothing, len(examples), self._vote_chunks(examples, learning))

    def _vote_chunks(self, examples: Examples, learning: bool) -> Iterator[Integers]:
        model = self._shaped()
        first, unit, most = _chunk_sizes(model, examples)
        for start, stop in Pacer(first, most).spans(0, len(examples), unit):
            yield span_votes(model, examples, start, stop, bool(learning))


def _votes_of_few_rows(model: Model, x: Any) -> Integers | None:
    """The short way, for latency. None sends anything else, or anything wrong, the long way."""
    bank, layers = model.fused, model.layers
    if type(x) is not np.ndarray or type(bank) is not NativeBank or layers.input.name != "flat":
        return None
    if x.ndim != 2 or not 0 < len(x) <= _FEW_ROWS or (table := layers.output.table()) is None:
        return None
    return bank._predict_bytes(x, table, layers.empty_clauses_vote)


def _chunk_sizes(model: Model, examples: Examples) -> tuple[int, int, int]:
    """The examples in the first call of a kernel, the fewest that are worth a call, and the most.

    Each call compiles the model and matches hundreds of examples at once, but it must stay short
    for Ctrl-C's sake. The first has no speed to go by.
    """
    output, sites = model.layers.output, examples.sites_per_example()
    most = max(1, _VOTES_AT_A_TIME // output.n_outputs)
    if sites == 1:
        first, unit = (1 << 29) // output.n_clauses, 2048
    else:
        heavy = output.n_clauses * sites > 1 << 26 or sites > 1 << 16
        first = unit = 1 if heavy or isinstance(examples.geometry(), GraphGeometry) else 512
    unit = min(unit, most)
    return max(unit, min(first, most)), unit, most


def _gather(nothing: Array, n_rows: int, chunks: Iterable[Array]) -> Array:
    """Join chunks that are shaped like `nothing`, once it is clear that they will fit."""
    shape = n_rows, *nothing.shape[1:]
    size = math.prod(shape) * nothing.itemsize
    require_memory(size, f"A result of shape {shape}", "Pass fewer rows at a time.")
    result, done = np.empty(shape, nothing.dtype), 0
    for chunk in chunks:
        result[done : done + len(chunk)] = chunk
        done += len(chunk)
    return result
