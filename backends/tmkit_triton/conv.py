"""Convolution and site tables: an example has many patches, and an event draws one that matches.

`slice_patches` builds a commit's planes from its packed images, `count_matches` counts each
clause's matching patches, and `vote_matches` adds up the weights. After the events are selected,
`pick_patches` draws a patch for each one on a clause that fired. The planes of a large volume hold
one run of its patches at a time, and are built again for that draw.

A site table takes the place of a window's arithmetic, and 4 * sites * features bytes. Another table
gets another CUDA graph.
"""

import numpy as np
import torch

from tmkit.plugin import GatherGeometry, Integers, Span, VoteTable, WindowGeometry
from tmkit_triton.automata import Automata
from tmkit_triton.bits import on_device
from tmkit_triton.device import block_size, blocks, power_within
from tmkit_triton.kernels import layout
from tmkit_triton.matcher import Matcher, Needs, Workspace, add_votes
from tmkit_triton.patches import Patches, image_words, patches_of
from tmkit_triton.planes import Planes
from tmkit_triton.roster import Roster
from tmkit_triton.rows import StoredRows
from tmkit_triton.tiles import Chunk, ClauseTiles


class ConvMatcher(Matcher):
    def __init__(self, automata: Automata, space: Workspace, form: Patches) -> None:
        self._automata, self._space = automata, space
        device, n_events = automata.device, len(space.lists.events)
        self._images = device.zeros(space.window_capacity, image_words(form))
        self._planes = Planes(
            automata, form, self._images, space.plan, space.commit_capacity, space.live, space.shown
        )
        self._rows = StoredRows(device, form.n_features, n_events)
        self._skips = device.zeros(n_events)

    @staticmethod
    def needs(geometry: WindowGeometry | GatherGeometry, span: Span) -> Needs:
        patches = patches_of(geometry)
        return Needs(patches, 4 * image_words(patches), reads_lessons=True, draws_sites=True)

    def load(self, data: torch.Tensor, rows: torch.Tensor, first: int) -> None:
        picks = rows[first:]
        torch.index_select(data, 0, picks, out=self._images[: len(picks)])

    def vote(self, slot: int) -> None:
        space = self._space
        self._planes.begin(slot)
        for chunk in space.chunks:
            self.record(slot, chunk)
            space.add_votes(self._automata, slot, chunk)

    def record(self, slot: int, chunk: Chunk) -> None:
        space = self._space
        self._planes.count(slot, space.tiles, chunk, space.roster, space.fired)

    def move(self, slot: int, chunk: Chunk) -> None:
        space = self._space
        self._planes.pick(
            slot,
            chunk.clauses,
            **self._rows.arguments(),
            **space.lists.busy_arguments(),
            settings_ptr=space.settings,
            matches_ptr=space.fired,
            starts_ptr=space.lists.starts,
            counts_ptr=space.lists.counts,
            lessons_ptr=space.lessons,
            skips_ptr=self._skips,
        )
        rows = self._rows.arguments()
        self._automata.commit(
            chunk.clauses, space.lists, rows, space.live, space.plan, slot, space.hiding
        )

    @staticmethod
    def predict(
        automata: Automata,
        geometry: WindowGeometry | GatherGeometry,
        examples: range,
        table: VoteTable,
        learning: bool,
    ) -> Integers:
        """Each chunk of examples is matched as a commit with no dropout would be."""
        device, window = automata.device, patches_of(geometry)
        n_outputs, n_columns = table.weights.shape
        tiles = ClauseTiles(n_outputs, n_columns, table.shared, device.limits.clauses)
        everything = tiles.chunk(0, tiles.count)
        plane_words = 2 * window.n_features * blocks(window.n_patches, 32)
        example_words = image_words(window) + plane_words + table.n_clauses + 2 * n_outputs
        fitting = power_within(device.limits.scratch_bytes // (4 * example_words))
        step = block_size(len(examples), fitting)

        images = device.zeros(step, image_words(window))
        plan = device.zeros(1, layout.PLAN_SIZE, dtype=torch.int64)
        settings = device.zeros(layout.SETTINGS_SIZE, dtype=torch.int64)
        planes = Planes(automata, window, images, plan, step)
        matches, weights = device.zeros(table.n_clauses, step), automata.weights.of(table)
        votes = np.empty((len(examples), n_outputs), np.int64)
        for first in range(0, len(examples), step):
            part = examples[first : first + step]
            images[: len(part)] = on_device(device, geometry.bits, slice(part.start, part.stop))
            plan[0, layout.COUNT.value].fill_(len(part))  # assigning it would wait
            sums = device.zeros(len(part), n_outputs, dtype=torch.int64)
            planes.begin(0)
            planes.count(0, tiles, everything, Roster(None, step), matches)
            add_votes(
                automata,
                tiles,
                everything,
                matches,
                plan_ptr=plan,
                settings_ptr=settings,
                weights_ptr=weights,
                votes_ptr=sums,
                slot=0,
                least_size=int(not learning),
            )
            device.fetch(sums, votes[first : first + step])
        return votes
