"""The ways to predict, which a `Machine` and a `ClauseModel` have alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Integers
from tmkit.core.protocols import Examples, OutputLayer, Unfolding
from tmkit.core.voting import Voting
from tmkit.data.arrays import empty_result, gather
from tmkit.data.mapped_rows import in_blocks, is_mapped, rows_per_block
from tmkit.sources.unfolding import ROW_IS_EXAMPLE

_Finish = Callable[[OutputLayer, Integers], Array]


class Predictor(ABC):
    _lock: AbstractContextManager[Any]

    @abstractmethod
    def _voting(self, x: Any = None, learning: bool = False) -> Voting:
        """Refuses if nothing has been learned, or if `x` has other columns than were learned."""

    def votes(self, x: Any, learning: bool = False) -> Integers:
        """Unclipped vote sums, (examples, outputs). With ``learning``, empty clauses vote too."""
        with self._lock:
            return _by_example(self._voting(x, learning), x, bool(learning), lambda _, votes: votes)

    def predict(self, x: Any) -> Array:
        """A label per example, a Boolean matrix for multi-label, or values for regression."""
        return self._from_votes(x, lambda output, votes: output.predict(votes))

    def predict_proba(self, x: Any, method: str = "linear", temperature: float = 1.0) -> Array:
        """Probabilities of classes or labels, uncalibrated unless they come from a refit.

        They come from the votes clipped to ±T, by ``"linear"`` or by ``"softmax"`` with a
        ``temperature``; multi-label ones are always linear. The `ClauseModel` of a refitted
        estimator gives that estimator's probabilities by either method. A regression has none.
        """
        return self._from_votes(
            x, lambda output, votes: output.probabilities(votes, method, temperature)
        )

    def confidence(self, x: Any) -> Array:
        """Each example's largest clipped vote from 0 to 1, or after a refit its top probability."""
        return self._from_votes(x, lambda output, votes: output.confidence(votes))

    def clause_outputs(self, x: Any, learning: bool = False) -> Array:
        """Each clause's integer output, (examples, clauses). ``learning`` is as in `votes`."""
        with self._lock:
            voting = self._voting(x, learning)
            n_examples, blocks = _blocks(voting, x)
            found, done = empty_result((n_examples, voting.layers.output.n_clauses), np.int32), 0
            for block in blocks:
                voting.write_outputs(block, bool(learning), found[done : done + len(block)])
                done += len(block)
            return found

    def vote_map(self, x: Any) -> Integers:
        """Segmentation: the votes at every pixel, (images, outputs, height, width)."""
        return self._unfolding("vote_map").fold(self.votes(x))

    def clause_map(self, x: Any) -> Array:
        """Segmentation: every clause's output at every pixel, (images, clauses, height, width)."""
        return self._unfolding("clause_map").fold(self.clause_outputs(x))

    def node_clause_outputs(self, g: Any) -> Array:
        """Graphs: whether each clause matches at each node, (nodes, clauses).

        An empty clause matches, as it does when it sends messages, although it casts no vote.
        """
        return self._by_node(g, None)

    def node_messages(self, g: Any, layer: int) -> Array:
        """Graphs: every node's inbox in a layer from 1 to depth - 1, (nodes, message_size)."""
        return self._by_node(g, 0 if layer is None else layer)

    def _from_votes(self, x: Any, finish: _Finish) -> Array:
        with self._lock:
            voting = self._voting(x)
            if (votes := voting.votes_of_few_rows(x)) is not None:
                return finish(voting.layers.output, votes)
            return voting.layers.unfolding.fold(_by_example(voting, x, False, finish))

    def _unfolding(self, method: str) -> Unfolding:
        layers = self._voting().layers
        if layers.unfolding is ROW_IS_EXAMPLE:
            raise ConfigError(f"{method} needs a segmentation input, not {layers.input.name}.")
        return layers.unfolding

    def _by_node(self, g: Any, inbox: int | None) -> Array:
        with self._lock:
            voting = self._voting(g)
            layer, examples = voting.layers.input, voting.layers.prepare(g, voting.backend)
            found = voting.evaluations(examples, range(len(examples)), False)
            return layer.by_node(examples, found, inbox)


def _by_example(voting: Voting, x: Any, learning: bool, finish: _Finish) -> Array:
    (n_examples, blocks), output = _blocks(voting, x), voting.layers.output
    chunks = (
        finish(output, votes) for block in blocks for votes in voting.vote_chunks(block, learning)
    )
    return gather(n_examples, chunks, lambda: finish(output, np.empty((0, output.n_outputs), "i8")))


def _blocks(voting: Voting, x: Any) -> tuple[int, Iterable[Examples]]:
    """The number of examples, and the examples: those of a memory map a block at a time."""
    layers, per_row = voting.layers, voting.layers.unfolding.examples_per_row
    prepare = partial(layers.prepare, backend=voting.backend)
    if not is_mapped(x):
        return len(examples := prepare(x)), [examples]
    return len(x) * per_row, in_blocks(x, rows_per_block(x, layers.reads_sparse, per_row), prepare)
