"""A table of sites, cut down to what the clauses read and stored without its repetitions."""

from dataclasses import replace

import numpy as np

from tmkit.export._description import ClauseTable, Gather
from tmkit.plugin import Array, Integers, Window


def overhangs(window: Window) -> bool:
    """Whether some patch reaches past the input, as with padding."""
    gaps = window.dilation or (1,) * len(window.size)
    ends = (np.array(window.grid) - 1) * window.stride + (np.array(window.size) - 1) * gaps
    return any(window.padding) or bool((ends >= window.shape).any())


def used_columns(table: Array, clauses: ClauseTable) -> tuple[Array, ClauseTable]:
    """At least one column, and the clauses with their features renumbered."""
    used, features = np.unique(clauses.literals >> 1, return_inverse=True)
    renumbered = replace(clauses, literals=2 * features + (clauses.literals & 1))
    return np.unique(table[:, used if len(used) else [0]], axis=0), renumbered


def used_bits(table: Array) -> tuple[Array, Integers]:
    """The table for a row of just the bits that it reads, and those bits."""
    used = np.unique(table[table >= 0]).astype(np.int64)
    return np.where(table < 0, table, np.searchsorted(used, table)), used


def compressed(table: Array) -> Gather:
    offsets = table.min(axis=0).clip(0)
    starts, moves = np.unique(table - offsets, axis=1, return_inverse=True)
    return Gather(starts, moves.ravel(), offsets)
