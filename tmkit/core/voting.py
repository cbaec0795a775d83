"""From examples to votes: by a fused kernel if one takes them, else by the primitives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tmkit.abi._native import NativeBank
from tmkit.abi.abilities import outputs_by_kernel
from tmkit.abi.backends import Backend, ClauseBank, FusedBank
from tmkit.base.interruptions import perform
from tmkit.base.pacing import voting_spans
from tmkit.base.types import Array, Integers
from tmkit.core.evaluation import CHUNK_CELLS, Evaluation
from tmkit.core.protocols import Examples, InputLayer, Unfolding
from tmkit.data.arrays import fill_rows, whole_numbers
from tmkit.data.bits import PackedBits, pack_bits
from tmkit.data.sparse_bits import list_bits
from tmkit.descriptions.layout import Layout
from tmkit.sources.unfolding import ROW_IS_EXAMPLE

_HUGE_AUTOMATA = 1 << 28  # one pass over more can keep Ctrl-C waiting
_FEW_ROWS = 16


class VotingLayers:
    """What prediction needs of a machine or a `ClauseModel`, apart from its bank."""

    input: InputLayer
    output: Any  # the part of an `OutputLayer` that does not learn
    reads_sparse: bool
    empty_clauses_vote: bool
    automata_per_clause: int
    bank_name = "standard"
    bias: Integers | None = None  # that `output.table()` lacks

    @cached_property
    def layout(self) -> Layout:
        return self.input.layout()

    @cached_property
    def unfolding(self) -> Unfolding:
        return self.input.unfolding() or ROW_IS_EXAMPLE

    @property
    def is_huge(self) -> bool:
        return bool(self.output.n_clauses * self.automata_per_clause > _HUGE_AUTOMATA)

    def clause_outputs(self, evaluation: Evaluation) -> Array:
        return whole_numbers(evaluation.outputs, f"The clause outputs of the {self.bank_name} bank")

    def votes(self, clause_outputs: Array) -> Integers:
        name = getattr(self.output, "name", "")
        return whole_numbers(self.output.votes(clause_outputs), f"The votes of the {name} output")

    def prepare(self, x: Any, backend: Backend) -> Examples:
        def pack(array: Any) -> PackedBits:
            packed = backend.pack(array)
            return pack_bits(array) if packed is None else packed

        return self.input.prepare(x, list_bits if self.reads_sparse else pack)


@dataclass
class Voting:
    layers: VotingLayers
    backend: Backend
    bank: ClauseBank
    fused: FusedBank | None

    def evaluations(self, examples: Examples, rows: range, learning: bool) -> Iterator[Evaluation]:
        layers = self.layers
        width = max(layers.output.n_clauses, layers.automata_per_clause // 2)
        step = max(1, CHUNK_CELLS // (width * examples.sites_per_example()))
        for first in rows[::step]:
            part = np.arange(first, min(first + step, rows.stop))
            yield examples.match(self.bank, part, learning or layers.empty_clauses_vote, None)

    def vote_chunks(self, examples: Examples, learning: bool) -> Iterator[Integers]:
        layers, table, geometry = self.layers, self.layers.output.table(), examples.geometry()
        for start, stop in self._spans(examples, layers.output.n_outputs):
            votes, empty_vote = None, learning or layers.empty_clauses_vote
            if self.fused is not None and table is not None and geometry is not None:
                predict = partial(self.fused.predict_span, geometry, start, stop, table, empty_vote)
                votes = perform(predict, slow=layers.is_huge)
                votes = None if votes is None else table.by_output(votes)
            if votes is None:
                found = self.evaluations(examples, range(start, stop), learning)
                votes = np.concatenate([layers.votes(layers.clause_outputs(it)) for it in found])
            yield votes if layers.bias is None else votes + layers.bias

    def write_outputs(self, examples: Examples, learning: bool, outputs: Array) -> None:
        kernel = partial(outputs_by_kernel, self.fused, examples.geometry())
        empty_vote = learning or self.layers.empty_clauses_vote
        for start, stop in self._spans(examples, None):
            rows, out = range(start, stop), outputs[start:stop]
            if not perform(partial(kernel, rows, empty_vote, out), slow=self.layers.is_huge):
                fill_rows(out, (it.outputs for it in self.evaluations(examples, rows, learning)))

    def votes_of_few_rows(self, x: Any) -> Integers | None:
        """The short way, for latency. None sends anything else, or anything wrong, the long way."""
        bank, layers = self.fused, self.layers
        if type(x) is not np.ndarray or type(bank) is not NativeBank or x.ndim != 2:
            return None
        if not (layers.layout.takes_any_row and 0 < len(x) <= _FEW_ROWS):
            return None
        if (table := layers.output.table()) is None:
            return None
        votes = bank._predict_bytes(x, table, layers.empty_clauses_vote)
        votes = None if votes is None else table.by_output(votes)
        return votes if votes is None or layers.bias is None else votes + layers.bias

    def _spans(self, examples: Examples, n_outputs: int | None) -> Iterator[tuple[int, int]]:
        layout, sites = self.layers.layout, examples.sites_per_example()
        windowed = layout.window is not None or layout.table is not None
        n_clauses, pace = self.layers.output.n_clauses, getattr(self.backend, "pace", 1)
        return voting_spans(len(examples), n_clauses, n_outputs, sites, windowed, pace)
