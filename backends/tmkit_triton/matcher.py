"""The part of the fused operations that depends on the sites' geometry and the kind of bank."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from tmkit.plugin import Integers, Span, VoteTable
from tmkit_triton.automata import Clauses, EventLists, Hiding
from tmkit_triton.kernels.planes import vote_matches
from tmkit_triton.rows import ShownLiterals
from tmkit_triton.tiles import Chunk, ClauseTiles


@dataclass(frozen=True)
class Needs:
    """What a matcher asks of its learner."""

    form: Hashable = None  # all of the geometry but its data; the matcher is built from it
    example_bytes: int = 0  # that `load` takes for an example, beyond a row of literals
    commit_bytes: int = 0  # likewise for a commit
    reads_lessons: bool = False  # to learn each event's output and example
    draws_sites: bool = False  # so that every event has a row of its own
    scores: bool = False  # `fired` then holds the clauses' outputs, as int16


@dataclass(frozen=True)
class Workspace:
    """What a learner shares with its matcher. A window is the examples of one graph replay."""

    tiles: ClauseTiles
    chunks: list[Chunk]  # the clauses that learn at one time
    commit_capacity: int
    window_capacity: int
    example_tile: int
    plan: torch.Tensor  # a row per commit of the window
    settings: torch.Tensor
    live: torch.Tensor | None  # the literals that are not dropped, if the bank has such a mask
    weights: torch.Tensor
    votes: torch.Tensor  # (window_capacity, outputs)
    fired: torch.Tensor  # (clauses of a chunk, commit_capacity): how many sites match
    lists: EventLists  # of a chunk
    lessons: torch.Tensor | None  # if they are read: an event's output * capacity + example
    shown: ShownLiterals | None  # of the window, if its examples hide literals

    @property
    def hiding(self) -> Hiding | None:
        return Hiding(self.shown, self.lessons, self.commit_capacity) if self.shown else None

    def add_votes(self, clauses: Clauses, slot: int, chunk: Chunk) -> None:
        """The votes of a chunk that was just recorded in `fired`."""
        add_votes(
            clauses,
            self.tiles,
            chunk,
            self.fired,
            plan_ptr=self.plan,
            settings_ptr=self.settings,
            weights_ptr=self.weights,
            votes_ptr=self.votes,
            slot=slot,
            least_size=0,
        )


class Matcher(Protocol):
    def __init__(self, automata: Any, space: Workspace, form: Any) -> None: ...

    @staticmethod
    def needs(geometry: Any, span: Span) -> Needs: ...

    def load(self, data: Any, rows: torch.Tensor, first: int) -> None:
        """Copy in a window: the examples that `rows[first:]` names. Graphs see only the copy.

        `shown` is filled already.
        """

    def vote(self, slot: int) -> None:
        """Add a commit's votes. If there is only one chunk, `record` it too."""

    def record(self, slot: int, chunk: Chunk) -> None:
        """Fill `fired` for a chunk of the commit that last voted."""

    def move(self, slot: int, chunk: Chunk) -> None:
        """Commit the events that were selected for a chunk. Chunks come in order."""

    @staticmethod
    def predict(
        automata: Any, geometry: Any, examples: range, table: VoteTable, learning: bool
    ) -> Integers:
        """The votes, which are filled in once the device has finished."""


def add_votes(
    automata: Clauses, tiles: ClauseTiles, chunk: Chunk, matches: torch.Tensor, **arguments: Any
) -> None:
    capacity = matches.shape[1]
    examples = min(capacity, automata.device.limits.examples)
    automata.device.launch(
        vote_matches,
        len(chunk.tiles) * (capacity // examples),
        **tiles.arguments(),
        **chunk.arguments(),
        **arguments,
        matches_ptr=matches,
        sizes_ptr=automata.sizes,
        capacity=capacity,
        EXAMPLES=examples,
    )
