"""Flat geometry: an example is one site, so its literal row is stored as it is."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tmkit.plugin import Integers, Span, VoteTable
from tmkit_triton.automata import Automata
from tmkit_triton.bits import on_device
from tmkit_triton.device import blocks
from tmkit_triton.kernels.match import match_commit, predict_votes
from tmkit_triton.matcher import Matcher, Needs, Workspace
from tmkit_triton.rows import StoredRows
from tmkit_triton.tiles import Chunk, ClauseTiles

_MOST_PROGRAMS = 1 << 30  # of one launch


class FlatMatcher(Matcher):
    def __init__(self, automata: Automata, space: Workspace, form: None) -> None:
        self._automata, self._space = automata, space
        self._rows = StoredRows(automata.device, automata.spec.n_features, space.window_capacity)

    @staticmethod
    def needs(geometry: Any, span: Span) -> Needs:
        return Needs()

    def load(self, data: torch.Tensor, rows: torch.Tensor, first: int) -> None:
        self._fill(data, rows, first)
        if self._space.shown:
            self._rows.keep(self._space.shown)

    def _fill(self, data: torch.Tensor, rows: torch.Tensor, first: int) -> None:
        self._rows.fill(data, rows, first)

    def vote(self, slot: int) -> None:
        tiles, chunks = self._space.tiles, self._space.chunks
        self._match(slot, tiles.chunk(0, tiles.count), vote=True, record=len(chunks) == 1)

    def record(self, slot: int, chunk: Chunk) -> None:
        self._match(slot, chunk, vote=False, record=True)

    def _match(self, slot: int, chunk: Chunk, *, vote: bool, record: bool) -> None:
        space = self._space
        self._automata.device.launch(
            match_commit,
            len(chunk.tiles) * blocks(space.commit_capacity, space.example_tile),
            **self._automata.includes(),
            **self._rows.arguments(),
            **space.tiles.arguments(),
            **chunk.arguments(),
            live_ptr=space.live,
            plan_ptr=space.plan,
            settings_ptr=space.settings,
            weights_ptr=space.weights,
            votes_ptr=space.votes if vote else None,
            fired_ptr=space.fired if record else None,
            slot=slot,
            capacity=space.commit_capacity,
            WORTH=self._automata.clause_worth,
            EXAMPLES=space.example_tile,
        )

    def move(self, slot: int, chunk: Chunk) -> None:
        space, rows = self._space, self._rows.arguments()
        self._automata.commit(
            chunk.clauses, space.lists, rows, space.live, space.plan, slot, space.hiding
        )

    @staticmethod
    def predict(
        automata: Automata,
        geometry: Any,
        examples: range,
        table: VoteTable,
        learning: bool,
    ) -> Integers:
        def rows(part: range) -> torch.Tensor:
            return on_device(automata.device, geometry.bits, slice(part.start, part.stop))

        return predict_rows(automata, rows, examples, table, learning)


def predict_rows(
    automata: Automata,
    packed: Callable[[range], torch.Tensor],
    examples: range,
    table: VoteTable,
    learning: bool,
    example_bytes: int = 0,
) -> Integers:
    """`packed` gives the features of some examples, and takes `example_bytes` more for each."""
    device, (n_outputs, n_columns) = automata.device, table.weights.shape
    limits = device.limits
    # Counts of misses take more registers than flags do.
    sites = limits.sites if automata.clause_worth is None else blocks(limits.sites, 2)
    tiles = ClauseTiles(n_outputs, n_columns, table.shared, limits.clauses)
    fitting = limits.scratch_bytes // (4 * automata.n_words + 8 * n_outputs + example_bytes)
    step = max(1, min(fitting, _MOST_PROGRAMS // tiles.count * sites))
    rows = StoredRows(device, automata.spec.n_features, min(step, len(examples)))
    weights = automata.weights.of(table)
    votes = np.empty((len(examples), n_outputs), np.int64)
    for first in range(0, len(examples), step):
        part = examples[first : first + step]
        rows.fill(packed(part))
        sums = device.zeros(len(part), n_outputs, dtype=torch.int64)
        device.launch(
            predict_votes,
            tiles.count * blocks(len(part), sites),
            **automata.includes(),
            **rows.arguments(),
            **tiles.arguments(),
            sizes_ptr=automata.sizes,
            weights_ptr=weights,
            votes_ptr=sums,
            n_examples=len(part),
            least_size=automata.least_size(learning),
            WORTH=automata.clause_worth,
            EXAMPLES=sites,
        )
        device.fetch(sums, votes[first : first + step])
    return votes
