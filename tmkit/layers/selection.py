"""The last stage of a feedback policy: from taught outputs to events on clauses."""

import numpy as np

from tmkit.abi.records import Events
from tmkit.base.types import Flags, Integers
from tmkit.core import Commit, draws
from tmkit.data.arrays import whole_numbers


def select_clauses(commit: Commit, chances: Integers, turn_on: Flags) -> Events:
    """Give each voter of output k an event for example i with chance `chances[i, k]`.

    Where `turn_on[i, k]`, clauses that vote for the output get Type I and those against it get
    Type II. Elsewhere it is the other way round.
    """
    chances = whole_numbers(chances, "The chances for select_clauses")
    return select_by_type(commit, chances, chances, turn_on)


def select_by_type(commit: Commit, chances: Integers, of_two: Integers, turn_on: Flags) -> Events:
    """`select_clauses`, where Type II has chances of its own."""
    lessons = (chances != 0) | (of_two != 0)
    nothing = np.empty(0, np.int64)
    parts = [(nothing, nothing, nothing, np.empty(0, np.bool_))]
    keys = draws.stream(commit.seed, draws.Purpose.SELECT, commit.counters)
    for output in np.flatnonzero(lessons.any(axis=0)):
        clauses, votes_for = commit.output.voters(int(output))
        taught = np.flatnonzero(lessons[:, output])
        chance = chances[taught, output, None]
        if of_two is not chances:
            agree = votes_for == turn_on[taught, output, None]
            chance = np.where(agree, chance, of_two[taught, output, None])
        chosen = draws.happens(draws.derive(keys[taught, None], output), clauses, chance)
        lesson, voter = np.nonzero(chosen)
        example = taught[lesson]
        type_one = votes_for[voter] == turn_on[example, output]
        parts.append((example, np.full(len(example), output), clauses[voter], type_one))
    return Events(*map(np.concatenate, zip(*parts, strict=True)))
