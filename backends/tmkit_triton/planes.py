"""A commit's patches, sliced by literal: one word of a plane has a bit for each of 32 patches."""

from collections.abc import Iterator
from typing import Any

import torch

from tmkit_triton.automata import Automata
from tmkit_triton.device import block_size, blocks, power_within
from tmkit_triton.kernels.patches import slice_patches
from tmkit_triton.kernels.planes import count_matches, pick_patches
from tmkit_triton.patches import Patches, window_arguments
from tmkit_triton.roster import Roster
from tmkit_triton.rows import ShownLiterals, shown_arguments
from tmkit_triton.tiles import Chunk, ClauseTiles

# A program follows its clauses' include bits, and one warp does that with no barrier.
_ONE_WARP = {"num_warps": 1, "maxnreg": 255}


class Planes:
    """Holds as long a run of the patches as fits. With several runs, each use slices them anew."""

    def __init__(
        self,
        automata: Automata,
        window: Patches,
        images: torch.Tensor,
        plan: torch.Tensor,
        capacity: int,
        live: torch.Tensor | None = None,
        shown: ShownLiterals | None = None,
    ) -> None:
        """`plan` names commits of up to `capacity` of the `images`."""
        self._automata, self._window, self._capacity = automata, window, capacity
        device, n_words = automata.device, blocks(window.n_patches, 32)
        fitting = max(1, device.limits.scratch_bytes // (8 * window.n_features * capacity))
        self._tile = block_size(n_words, min(power_within(fitting), device.limits.patch_words))
        run = self._tile * min(blocks(n_words, self._tile), fitting // self._tile)
        self._first_words = range(0, n_words, run)
        self._planes = device.zeros(2 * window.n_features, capacity * run)
        self._source = window_arguments(device, window) | {"images_ptr": images}
        self._source |= shown_arguments(shown) | {"live_ptr": live}
        self._common = {
            "plan_ptr": plan,
            "planes_ptr": self._planes,
            "capacity": capacity,
            "n_patches": window.n_patches,
            "PLANE_WORDS": run,
        }

    def begin(self, slot: int) -> None:
        """Comes before any other use for a commit."""
        if len(self._first_words) == 1:
            self._slice(slot, 0)

    def count(
        self, slot: int, tiles: ClauseTiles, chunk: Chunk, roster: Roster, matches: torch.Tensor
    ) -> None:
        """Fill `matches`, (clauses, capacity), with the number of patches that match."""
        device = self._automata.device
        cells = max(1, device.limits.plane_words // self._tile)
        examples = min(roster.usual_length, cells, device.limits.examples)
        # Examples share the reading of include bits. Clauses do not, and wait for the longest.
        part = min(tiles.size, max(1, cells // (2 * examples)))
        n_parts = len(chunk.tiles) * (tiles.size // part)
        for run in self._runs(slot):
            device.launch(
                count_matches,
                n_parts * (roster.usual_length // examples),
                **run,
                **tiles.arguments(),
                **chunk.arguments(),
                roster_ptr=roster.lists,
                matches_ptr=matches,
                n_parts=n_parts,
                PART=part,
                EXAMPLES=examples,
            )

    def pick(self, slot: int, clauses: range, **arguments: Any) -> None:
        """Give the events of some clauses their rows. `arguments` are `pick_patches`'s buffers."""
        device = self._automata.device
        # A row is built in tiles of 32 literals, and twice as much is alive as in counting.
        cells = max(1, device.limits.plane_words // (2 * max(self._tile, 32)))
        events = block_size(self._capacity, min(cells, device.limits.examples))
        per_program = block_size(len(clauses), min(cells // events, device.limits.clauses))
        for run in self._runs(slot):
            device.launch(
                pick_patches,
                min(blocks(len(clauses), per_program), device.limits.warps),
                **run,
                **arguments,
                first_clause=clauses.start,
                n_clauses=len(clauses),
                n_features=self._window.n_features,
                CLAUSES=per_program,
                EVENTS=events,
            )

    def _runs(self, slot: int) -> Iterator[dict[str, Any]]:
        """Brings in each run of patches, and gives the arguments for matching on it."""
        for first_word in self._first_words:
            if len(self._first_words) > 1:
                self._slice(slot, first_word)
            yield {
                **self._automata.includes(),
                **self._common,
                **_ONE_WARP,
                "plane_stride": self._planes.shape[1],
                "slot": slot,
                "first_word": first_word,
                "WORDS": self._tile,
            }

    def _slice(self, slot: int, first_word: int) -> None:
        device = self._automata.device
        n_plain = self._planes.numel() // 2
        words = block_size(n_plain, device.limits.cut_words)
        device.launch(
            slice_patches,
            blocks(n_plain, words),
            **self._source,
            **self._common,
            slot=slot,
            first_word=first_word,
            WORDS=words,
        )
