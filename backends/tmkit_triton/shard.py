"""A bank that holds a part of a machine. Lessons are planned for all of the machine's outputs.

Its weights go back to the host after each span, and its automata at checkpoints. If shards own
classes, without focused sampling, nothing else leaves the card. If they add up votes, a commit is
two CUDA graphs, between which the shard's votes go to the host and the sum comes back. Several
shards may share a card.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tmkit.plugin import Integers, Method, Teaching, VoteTable, Whole
from tmkit_triton.device import Device

# From a shard's votes on a commit, (examples, its outputs), to the machine's.
AddVotes = Callable[[Integers], Integers]


@dataclass(frozen=True)
class Placement:
    """Where a vote table lies in its machine. One that is not a shard's covers all of it."""

    first_output: int
    n_outputs: int  # of the machine
    shares_votes: bool  # each commit then stops halfway, for the votes of the other shards

    @classmethod
    def of(
        cls, table: VoteTable, teaching: Teaching, whole: Whole | None, shares_votes: bool
    ) -> "Placement":
        if whole is None:
            return cls(0, len(table.weights), shares_votes)
        last = whole.n_outputs - len(table.weights)
        if not 0 <= whole.first_output <= last:
            raise ValueError("A bank was given a shard that lies outside its machine.")
        if last and teaching.method == Method.FOCUSED_NEGATIVE and not shares_votes:
            raise ValueError("A bank was given focused sampling without the votes of every class.")
        return cls(int(whole.first_output), int(whole.n_outputs), shares_votes)


def in_turn(votes: Integers) -> AddVotes:
    """Hands out a span's votes, which are known already, commit by commit."""

    def next_votes(own: Integers) -> Integers:
        nonlocal votes
        found, votes = votes[: len(own)], votes[len(own) :]
        return found

    return next_votes


def exchange(device: Device, add_votes: AddVotes, own: torch.Tensor, total: torch.Tensor) -> None:
    """Fill the first rows of `total` with the machine's votes on the examples of `own`."""
    sent = np.empty(own.shape, np.int64)
    device.fetch(own, sent)
    with device.resting():  # the shard that this one waits for may need the same card
        received = np.asarray(add_votes(sent), np.int64)
    if received.shape != (len(own), total.shape[1]):
        raise ValueError(f"A bank was given the machine's votes in the shape {received.shape}.")
    total[: len(own)] = device.upload(received)
