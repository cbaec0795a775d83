"""The last stage of a feedback policy: from taught outputs to events on clauses."""

import numpy as np

from tmkit.abi.records import Events
from tmkit.base.types import Flags, Integers
from tmkit.core import Commit, draws


def select_clauses(commit: Commit, chances: Integers, turn_on: Flags) -> Events:
    """Give each voter of output k an event for example i with chance `chances[i, k]`.

    Where `turn_on[i, k]`, clauses that vote for the output get Type I and those against it get
    Type II. Elsewhere it is the other way round.
    """
    nothing = np.empty(0, np.int64)
    parts = [(nothing, nothing, nothing, np.empty(0, np.bool_))]
    keys = draws.stream(commit.seed, draws.Purpose.SELECT, commit.counters)
    for output in np.flatnonzero(chances.any(axis=0)):
        clauses, votes_for = commit.output.voters(int(output))
        taught = np.flatnonzero(chances[:, output])
        chosen = draws.happens(
            draws.derive(keys[taught, None], output), clauses, chances[taught, output, None]
        )
        lesson, voter = np.nonzero(chosen)
        example = taught[lesson]
        type_one = votes_for[voter] == turn_on[example, output]
        parts.append((example, np.full(len(example), output), clauses[voter], type_one))
    return Events(*map(np.concatenate, zip(*parts, strict=True)))
