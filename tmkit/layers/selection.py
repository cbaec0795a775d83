"""The last stage of a feedback policy: from taught outputs to events on clauses."""

import numpy as np

from tmkit.abi.records import Events
from tmkit.base.types import Flags, Integers
from tmkit.core import Commit, draws
from tmkit.data.arrays import whole_numbers


def select_clauses(commit: Commit, chances: Integers, turn_on: Flags) -> Events:
    """`Events` that give each voter of output k one for example i with ``chances[i, k]``.

    Where ``turn_on[i, k]``, clauses that vote for the output get Type I and those against it get
    Type II. Elsewhere it is the other way round. Two calls on one commit share their draws, unless
    one gets a copy of it with another ``seed``.
    """
    chances = whole_numbers(chances, "The chances for select_clauses")
    return select_by_type(commit, chances, chances, turn_on)


def select_by_type(commit: Commit, chances: Integers, of_two: Integers, turn_on: Flags) -> Events:
    """`select_clauses`, where Type II has chances of its own."""
    lessons = (chances != 0) | (of_two != 0)
    example, output = np.nonzero(lessons)
    if not len(example):
        return Events(example, output, output, np.empty(0, np.bool_))
    keys = draws.stream(commit.seed, draws.Purpose.SELECT, commit.counters[example], output)
    parts = []
    for k in sorted(set(output.tolist())):
        clauses, votes_for = commit.output.voters(k)
        taught = example[own := output == k]
        type_one = votes_for == turn_on[taught, k, None]
        chance = chances[taught, k, None]
        if of_two is not chances:
            chance = np.where(type_one, chance, of_two[taught, k, None])
        lesson, voter = np.nonzero(draws.happens(keys[own, None], clauses, chance))
        parts.append(
            (taught[lesson], np.full(len(lesson), k), clauses[voter], type_one[lesson, voter])
        )
    return Events(*map(np.concatenate, zip(*parts, strict=True)))
