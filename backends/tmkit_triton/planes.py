"""A commit's patches, sliced by feature: one word of a plane has a bit for each of 32 patches."""

from collections.abc import Iterator
from typing import Any

import torch

from tmkit_triton.automata import Automata
from tmkit_triton.device import block_size, blocks, power_within
from tmkit_triton.kernels.patches import slice_patches
from tmkit_triton.kernels.planes import count_matches, pick_patches
from tmkit_triton.patches import Patches, window_arguments
from tmkit_triton.rows import ShownLiterals, shown_arguments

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
        shown: ShownLiterals | None = None,
    ) -> None:
        """`plan` names commits of up to `capacity` of the `images`."""
        self._automata, self._window, self._capacity = automata, window, capacity
        device, n_words = automata.device, blocks(window.n_patches, 32)
        fitting = max(1, device.limits.scratch_bytes // (4 * window.n_features * capacity))
        self._tile = block_size(n_words, min(power_within(fitting), device.limits.patch_words))
        run = self._tile * min(blocks(n_words, self._tile), fitting // self._tile)
        self._first_words = range(0, n_words, run)
        self._planes = device.zeros(window.n_features, capacity * run)
        self._source = window_arguments(device, window) | {"images_ptr": images}
        self._shown = shown_arguments(shown)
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
        self, slot: int, clauses: range, live: torch.Tensor | None, matches: torch.Tensor
    ) -> None:
        """Fill `matches`, (clauses, capacity), with the number of patches that match."""
        device = self._automata.device
        cells = max(1, device.limits.plane_words // self._tile)
        examples = block_size(self._capacity, min(cells, device.limits.examples))
        per_program = block_size(len(clauses), min(cells // examples, device.limits.clauses))
        for run in self._runs(slot, clauses):
            device.launch(
                count_matches,
                blocks(len(clauses), per_program) * (self._capacity // examples),
                **run,
                live_ptr=live,
                matches_ptr=matches,
                CLAUSES=per_program,
                EXAMPLES=examples,
            )

    def pick(self, slot: int, clauses: range, **arguments: Any) -> None:
        """Give the events of some clauses their rows. `arguments` are `pick_patches`'s buffers."""
        device = self._automata.device
        # A row is built in tiles of 32 literals, and twice as much is alive as in counting.
        cells = max(1, device.limits.plane_words // (2 * max(self._tile, 32)))
        events = block_size(self._capacity, min(cells, device.limits.examples))
        per_program = block_size(len(clauses), min(cells // events, device.limits.clauses))
        for run in self._runs(slot, clauses):
            device.launch(
                pick_patches,
                blocks(len(clauses), per_program),
                **run,
                **arguments,
                CLAUSES=per_program,
                EVENTS=events,
            )

    def _runs(self, slot: int, clauses: range) -> Iterator[dict[str, Any]]:
        """Brings in each run of patches, and gives the arguments for matching on it."""
        for first_word in self._first_words:
            if len(self._first_words) > 1:
                self._slice(slot, first_word)
            yield {
                **self._automata.includes(),
                **self._common,
                **self._shown,
                **_ONE_WARP,
                "plane_stride": self._planes.shape[1],
                "slot": slot,
                "first_clause": clauses.start,
                "n_clauses": len(clauses),
                "first_word": first_word,
                "n_features": self._window.n_features,
                "WORDS": self._tile,
            }

    def _slice(self, slot: int, first_word: int) -> None:
        device = self._automata.device
        words = block_size(self._planes.numel(), device.limits.cut_words)
        device.launch(
            slice_patches,
            blocks(self._planes.numel(), words),
            **self._source,
            **self._common,
            slot=slot,
            first_word=first_word,
            WORDS=words,
        )
