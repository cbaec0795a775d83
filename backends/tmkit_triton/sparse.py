"""The sparse bank: its primitives, and its part in the fused operations. Rows stay sparse.

`gather_rows` copies a replay's rows, and `match_lists` looks each included literal up in each row
by binary search. There is no inverted index, so every clause meets every example. After the events
are selected, `move_slots` sums them and frees slots, `fill_slots` puts false active literals in
free slots, and `offer_features` renews the active literals. That has one program for each output,
and so uses little of a card. Rows come through the host, even from a dense CUDA tensor.

In bytes, the model takes 9 * clauses * slots + 4 * outputs * active_literals, and the training data
4 * ones + 8 * rows. A commit's counts take 4 * outputs * the ones of the fullest commit, rounded up
to a power of two and at least 4,096. They are never cut into chunks, and a span that needs another
power of two gets new buffers and a new CUDA graph.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from tmkit.plugin import (
    Feedback,
    Flags,
    FlatGeometry,
    Integers,
    KindSpec,
    Matches,
    PackedBits,
    Settings,
    Sites,
    Span,
    SparseBits,
    VoteTable,
)
from tmkit_triton.automata import EventLists
from tmkit_triton.bank import TritonBank, used_sites
from tmkit_triton.device import Device, block_size, blocks, power_within
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.sparse_rows import gather_rows
from tmkit_triton.matcher import Matcher, Needs, Workspace, add_votes
from tmkit_triton.plan import commit_starts
from tmkit_triton.slots import Commits, Slots, SparseRows
from tmkit_triton.tiles import Chunk, ClauseTiles

_LEAST_ENTRIES = 1 << 12  # that a commit has room for, so that small ones share their graphs


class SparseMatcher(Matcher):
    def __init__(self, automata: Slots, space: Workspace, form: int) -> None:
        self._slots, self._space, device = automata, space, automata.device
        rows = SparseRows(
            device.zeros(space.window_capacity + 1, dtype=torch.int64),
            device.zeros(space.window_capacity // space.commit_capacity * form),
        )
        self._commits = Commits(rows, space.plan, space.settings, space.commit_capacity)
        self._offers = automata.new_offers(space.commit_capacity, form)

    @staticmethod
    def needs(geometry: FlatGeometry, span: Span) -> Needs:
        """The form is how many entries a commit has room for."""
        starts = SparseBits.of(geometry.bits).starts
        lengths = starts[span.rows + 1] - starts[span.rows]
        most = int(np.add.reduceat(lengths, commit_starts(span)[:-1]).max())
        entries = 1 << (max(most, _LEAST_ENTRIES) - 1).bit_length()
        return Needs(entries, example_bytes=8, commit_bytes=4 * entries, reads_lessons=True)

    def load(self, data: SparseRows, rows: torch.Tensor, first: int) -> None:
        device, window, picks = self._slots.device, self._commits.rows, rows[first:]
        lengths = data.starts.index_select(0, picks + 1) - data.starts.index_select(0, picks)
        torch.cumsum(lengths, 0, out=window.starts[1 : len(picks) + 1])
        sites = max(1, device.limits.narrow_slots // device.limits.offers)
        device.launch(
            gather_rows,
            blocks(len(picks), sites),
            source_starts_ptr=data.starts,
            source_entries_ptr=data.entries,
            picks_ptr=rows,
            row_starts_ptr=window.starts,
            entries_ptr=window.entries,
            first_pick=first,
            n_sites=len(picks),
            SITES=sites,
            ENTRIES=device.limits.offers,
        )

    def vote(self, slot: int) -> None:
        for chunk in self._space.chunks:
            self.record(slot, chunk)
            self._space.add_votes(self._slots, slot, chunk)

    def record(self, slot: int, chunk: Chunk) -> None:
        self._slots.match(self._commits, slot, chunk.clauses, self._space.fired)

    def move(self, slot: int, chunk: Chunk) -> None:
        space, commits, offers = self._space, self._commits, self._offers
        self._slots.commit(
            commits, slot, chunk.clauses, space.lists, space.lessons, offers, in_order=False
        )
        if chunk == space.chunks[-1]:
            self._slots.offer(commits, slot, offers)

    @staticmethod
    def predict(
        automata: Slots, geometry: FlatGeometry, examples: range, table: VoteTable, learning: bool
    ) -> Integers:
        device, (n_outputs, n_columns) = automata.device, table.weights.shape
        tiles = ClauseTiles(n_outputs, n_columns, table.shared, device.limits.clauses)
        bits, weights = SparseBits.of(geometry.bits), automata.weights.of(table)
        votes = np.empty((len(examples), n_outputs), np.int64)
        for part, commit, matches in _matches(automata, bits, examples, 8 * n_outputs):
            sums = device.zeros(len(part), n_outputs, dtype=torch.int64)
            add_votes(
                automata,
                tiles,
                tiles.chunk(0, tiles.count),
                matches,
                plan_ptr=commit.plan,
                settings_ptr=commit.settings,
                weights_ptr=weights,
                votes_ptr=sums,
                slot=0,
                least_size=int(not learning),
            )
            device.fetch(sums, votes[part.start - examples.start : part.stop - examples.start])
        return votes


class SparseBank(TritonBank[Slots]):
    def __init__(self, device: Device, spec: KindSpec) -> None:
        super().__init__(device, Slots, spec)

    @staticmethod
    def matcher(geometry: object) -> type[Matcher] | None:
        return SparseMatcher if type(geometry) is FlatGeometry else None

    def _upload(self, bits: PackedBits) -> Any:
        return SparseRows.of(self._device, SparseBits.of(bits))

    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        device, slots, bits = self._device, self._automata, SparseBits.of(sites.bits)
        per_site = np.empty((slots.spec.n_clauses, len(bits)), np.bool_)
        with device.working():
            live = self._live_if_any(dropped_literals, features)
            for part, _, matches in _matches(slots, bits, range(len(bits)), 0, live):
                per_site[:, part.start : part.stop] = device.download(matches[:, : len(part)])
            can_fire = learning or device.download(slots.sizes) > 0
        found = Matches.of_scores(
            per_site if start is None else per_site & start, sites.group_starts
        )
        return Matches(found.per_site, found.outputs * can_fire)

    def apply(self, sites: Sites, feedback: Feedback, rule: Settings) -> None:
        if not len(feedback.clause):
            return
        used, row = used_sites(feedback)
        device, slots, bits = self._device, self._automata, SparseBits.of(sites.bits.take(used))
        with device.working():
            rows, capacity = SparseRows.of(device, bits), max(1, len(bits))
            live = self._live_if_any(feedback.dropped_literals, None)
            commit = _one_commit(device, rows, capacity, live)
            clauses, lists = EventLists.of(device, feedback, row)
            lessons = device.upload(feedback.output * capacity + row)
            offers = slots.new_offers(capacity, len(rows.entries))
            slots.set_rule(rule)
            slots.commit(commit, 0, clauses, lists, lessons, offers, in_order=True)
            slots.offer(commit, 0, offers)

    def _live_if_any(
        self, dropped: Flags | None, features: tuple[int, int] | None
    ) -> torch.Tensor | None:
        """A mask is as long as the vocabulary, so there is none where all literals count."""
        return None if dropped is None and features is None else self._live(dropped, features)


def _one_commit(
    device: Device, rows: SparseRows, capacity: int, live: torch.Tensor | None
) -> Commits:
    """All the rows. Its settings are zero, so it draws no dropout."""
    plan = np.zeros((1, layout.PLAN_SIZE), np.int64)
    plan[0, layout.COUNT] = len(rows.starts) - 1
    settings = device.zeros(layout.SETTINGS_SIZE, dtype=torch.int64)
    return Commits(rows, device.upload(plan), settings, capacity, live)


def _matches(
    slots: Slots,
    bits: SparseBits,
    examples: range,
    example_bytes: int,
    live: torch.Tensor | None = None,
) -> Iterator[tuple[range, Commits, torch.Tensor]]:
    """Runs of the examples, each as a commit, with the matches of every clause on it.

    The caller takes `example_bytes` more for each example of a run.
    """
    device, n_clauses, scratch = (
        slots.device,
        slots.spec.n_clauses,
        slots.device.limits.scratch_bytes,
    )
    fitting = power_within(scratch // (n_clauses + 8 + example_bytes))
    capacity = block_size(max(len(examples), device.limits.examples), fitting)
    matches = device.zeros(n_clauses, capacity, dtype=torch.uint8)
    first = examples.start
    while first < examples.stop:
        end = int(np.searchsorted(bits.starts, bits.starts[first] + scratch // 4, "right")) - 1
        end = min(max(end, first + 1), first + capacity, examples.stop)
        commit = _one_commit(device, SparseRows.of(device, bits, slice(first, end)), capacity, live)
        slots.match(commit, 0, range(n_clauses), matches)
        yield range(first, end), commit, matches
        first = end
