"""Which examples of a commit the clauses of each output must meet."""

from dataclasses import dataclass
from typing import Any

import torch

from tmkit_triton.device import ALL_REGISTERS, Device, block_size, blocks
from tmkit_triton.kernels.work import fill_roster


@dataclass(frozen=True)
class Roster:
    """An example that teaches two classes needs no other's votes, unless a caller wants them.

    The votes and matches of a pair that is not listed are then meaningless, and nothing reads them.
    """

    lists: torch.Tensor | None  # see kernels/work.py. None lists every example for every output
    usual_length: int  # of a list, as a power of two

    @classmethod
    def of_two_classes(
        cls, device: Device, n_commits: int, n_outputs: int, n_classes: int, capacity: int
    ) -> "Roster":
        """A shard's outputs are only some of the classes."""
        lists = device.zeros(n_commits, n_outputs, 1 + capacity)
        return cls(lists, block_size(blocks(2 * capacity, n_classes), capacity))

    def fill(self, device: Device, **arguments: Any) -> None:
        """For all the commits of a window, given the rest of `fill_roster`'s arguments."""
        if self.lists is None:
            return
        n_commits, n_outputs, capacity = *self.lists.shape[:2], self.lists.shape[2] - 1
        outputs = block_size(n_outputs, device.limits.outputs)
        device.launch(
            fill_roster,
            n_commits * blocks(n_outputs, outputs),
            **arguments,
            **ALL_REGISTERS,
            roster_ptr=self.lists,
            capacity=capacity,
            n_outputs=n_outputs,
            EXAMPLES=min(capacity, device.limits.examples),
            OUTPUTS=outputs,
        )
