"""The graph input: messages pass layer by layer, and an event draws a node that matches.

Nodes are stored as rows whose inboxes start empty. Before each replay, `gather_nodes` and
`gather_edges` copy its graphs. A commit runs `match_nodes` for each layer, with `send_messages` and
`deliver_messages` between layers, and `pick_nodes` after the events are selected. One program
matches all the nodes of a graph, so a few huge graphs with few clauses use little of a card.

In bytes, the training data takes nodes * (own features / 8 + 4) + 12 * edges + 16 * graphs. A
commit takes nodes * (features / 4 + clauses / 8 + message_size / 8) + 24 * edges, with the counts
of the fullest commit rounded up to a power of two. That is never cut into chunks.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from tmkit.plugin import Array, GraphGeometry, Integers, Span, VoteTable
from tmkit_triton.automata import Automata
from tmkit_triton.device import block_size, blocks, power_within
from tmkit_triton.kernels import layout
from tmkit_triton.matcher import Matcher, Needs, Workspace, add_votes
from tmkit_triton.nodes import EDGE_BYTES, DeviceGraphs, GraphForm, Nodes
from tmkit_triton.plan import commit_starts
from tmkit_triton.tiles import Chunk, ClauseTiles


class GraphMatcher(Matcher):
    def __init__(self, automata: Automata, space: Workspace, form: GraphForm) -> None:
        self._automata, self._space, capacity = automata, space, space.commit_capacity
        n_commits = space.window_capacity // capacity
        self._nodes = Nodes(
            automata, form, space.plan, n_commits, capacity, space.live, space.shown
        )

    @staticmethod
    def needs(geometry: GraphGeometry, span: Span) -> Needs:
        commits = commit_starts(span)[:-1]
        n_nodes, n_edges = (
            int(np.add.reduceat(starts[span.rows + 1] - starts[span.rows], commits).max())
            for starts in (geometry.node_starts, geometry.edge_starts)
        )
        form = GraphForm.of(geometry, n_nodes, n_edges)
        commit_bytes = form.n_nodes * form.node_bytes + form.n_edges * EDGE_BYTES
        return Needs(form, 16, commit_bytes, reads_lessons=True)

    def load(self, data: DeviceGraphs, rows: torch.Tensor, first: int) -> None:
        self._nodes.load(data, rows, first)

    def vote(self, slot: int) -> None:
        space = self._space
        self._nodes.pass_messages(slot, space.fired)
        for chunk in space.chunks:
            self.record(slot, chunk)
            space.add_votes(self._automata, slot, chunk)

    def record(self, slot: int, chunk: Chunk) -> None:
        self._nodes.match(slot, chunk.clauses, self._space.fired)

    def move(self, slot: int, chunk: Chunk) -> None:
        space, rows = self._space, self._nodes.rows.arguments()
        self._nodes.pick(
            slot,
            chunk.clauses,
            settings_ptr=space.settings,
            starts_ptr=space.lists.starts,
            counts_ptr=space.lists.counts,
            events_ptr=space.lists.events,
            lessons_ptr=space.lessons,
        )
        self._automata.commit(
            chunk.clauses, space.lists, rows, space.live, space.plan, slot, space.hiding
        )

    @staticmethod
    def predict(
        automata: Automata,
        geometry: GraphGeometry,
        examples: range,
        table: VoteTable,
        learning: bool,
    ) -> Integers:
        device, (n_outputs, n_columns) = automata.device, table.weights.shape
        tiles = ClauseTiles(n_outputs, n_columns, table.shared, device.limits.clauses)
        settings = device.zeros(layout.SETTINGS_SIZE, dtype=torch.int64)
        weights, votes = automata.weights.of(table), np.empty((len(examples), n_outputs), np.int64)
        for part, plan, outputs in _outputs(automata, geometry, examples, 8 * n_outputs):
            sums = device.zeros(*votes[part].shape, dtype=torch.int64)
            add_votes(
                automata,
                tiles,
                tiles.chunk(0, tiles.count),
                outputs,
                plan_ptr=plan,
                settings_ptr=settings,
                weights_ptr=weights,
                votes_ptr=sums,
                slot=0,
                least_size=automata.least_size(learning),
            )
            device.fetch(sums, votes[part])
        return votes


class FuzzyGraphMatcher(GraphMatcher):
    @staticmethod
    def needs(geometry: GraphGeometry, span: Span) -> Needs:
        return replace(GraphMatcher.needs(geometry, span), scores=True)


def write_outputs(
    automata: Automata, geometry: GraphGeometry, examples: range, learning: bool, out: Array
) -> None:
    """`out`, (examples, clauses), is filled once the device has finished."""
    can_fire = automata.sizes >= automata.least_size(learning)
    for part, _, outputs in _outputs(automata, geometry, examples, 0):
        automata.device.fetch((outputs[:, : len(out[part])].T * can_fire).contiguous(), out[part])


def _outputs(
    automata: Automata, geometry: GraphGeometry, examples: range, example_bytes: int
) -> Iterator[tuple[slice, torch.Tensor, torch.Tensor]]:
    """Runs of the examples, each as a commit: its place among them, its plan, and the outputs.

    The caller takes `example_bytes` more for each example of a run.
    """
    if not examples:
        return
    device, n_clauses = automata.device, automata.spec.n_clauses
    scratch = device.limits.scratch_bytes
    fitting = power_within(scratch // (2 * n_clauses + 16 + example_bytes))
    capacity = block_size(max(len(examples), device.limits.examples), fitting)
    node_bytes = 4 * max(automata.n_words, blocks(n_clauses, 32))
    limits = (
        (geometry.node_starts, power_within(scratch // node_bytes)),
        (geometry.edge_starts, power_within(scratch // EDGE_BYTES)),
    )
    bounds = [examples.start]
    while (first := bounds[-1]) < examples.stop:
        ends = (int(np.searchsorted(at, at[first] + most, "right")) - 1 for at, most in limits)
        bounds.append(max(first + 1, min(first + capacity, examples.stop, *ends)))

    form = GraphForm.of(geometry, *(int(np.diff(at[bounds]).max()) for at, _ in limits))
    plan = device.zeros(1, layout.PLAN_SIZE, dtype=torch.int64)
    nodes = Nodes(automata, form, plan, 1, capacity)
    scored = automata.clause_worth is not None
    outputs = device.zeros(n_clauses, capacity, dtype=torch.int16 if scored else torch.uint8)
    for part in map(range, bounds, bounds[1:]):
        plan[0, layout.COUNT.value].fill_(len(part))  # assigning it would wait
        picks = torch.arange(len(part), device=device.place)
        nodes.load(DeviceGraphs(device, geometry, part), picks, 0)
        nodes.pass_messages(0, outputs)
        nodes.match(0, range(n_clauses), outputs)
        yield slice(part.start - examples.start, part.stop - examples.start), plan, outputs
