"""The part of a machine that one worker holds, and how its numbering differs from the whole's."""

from collections.abc import Callable
from dataclasses import dataclass

from tmkit.base.types import Integers

# From one shard's votes on a commit, (examples, outputs), to the sum of every shard's.
AddVotes = Callable[[Integers], Integers]


@dataclass(frozen=True)
class Shard:
    """Some outputs with the clauses that they own, or some of the clauses that all share."""

    outputs: range
    clauses: range
    shared: bool

    @property
    def output_rows(self) -> slice:
        return slice(self.outputs.start, self.outputs.stop)

    @property
    def clause_rows(self) -> slice:
        return slice(self.clauses.start, self.clauses.stop)

    @property
    def cells(self) -> tuple[slice, slice]:
        """Of the machine's `VoteTable.weights`."""
        return self.output_rows, self.clause_rows if self.shared else slice(None)
