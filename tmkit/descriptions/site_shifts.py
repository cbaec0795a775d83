"""Finds where some columns of a site table are the same pattern, moved along the row's axes."""

import math
from dataclasses import dataclass

import numpy as np

from tmkit.abi.site_tables import GATHER_OFF
from tmkit.base.types import Array, Integers

_VARIABLES = "ijkl"
_LISTED_VALUES = 12


@dataclass(frozen=True)
class Shift:
    places: list[list[str]]  # by column and axis: a number, or such as "i+3"
    ranges: list[str]  # of the variables, such as "i in 0..8"
    overhangs: bool  # some places lie outside the row, and are off


def shift_of(positions: Array, shape: tuple[int, ...], anchor: Array | None = None) -> Shift | None:
    """None unless a few variables, each with values of its own, give just those (sites, columns).

    `anchor` has a position for each site, from which to count a column that leaves the row.
    """
    whole = [column for column in positions.T if column.min() >= 0]
    bases = [_coordinates(column, shape) for column in whole]
    if anchor is not None and len(whole) < positions.shape[1]:
        bases.append(_coordinates(anchor, shape))
    columns = []
    for column in positions.T:
        if (found := _continued(column, shape, bases)) is None:
            return None
        columns.append(found)
    # Coordinates that move together share a variable: the lowest of them that stays in the row.
    moves: dict[bytes, list[Integers]] = {}
    for along in (along for column in columns for along in column if np.ptp(along)):
        moves.setdefault((along - along[0]).tobytes(), []).append(along)
    if len(moves) > len(_VARIABLES):
        return None
    variables = {
        key: (name, min(alike, key=lambda along: (along.min() < 0, abs(along.min()))))
        for name, (key, alike) in zip(_VARIABLES, moves.items(), strict=False)
    }
    values = {name: np.unique(along) for name, along in variables.values()}
    if variables:
        seen = np.unique([along for _, along in variables.values()], axis=1).shape[1]
        if seen != math.prod(map(len, values.values())):
            return None

    def place(along: Integers) -> str:
        if not np.ptp(along):
            return str(along[0])
        name, base = variables[(along - along[0]).tobytes()]
        return f"{name}{along[0] - base[0]:+d}".removesuffix("+0")

    return Shift(
        [[place(along) for along in column] for column in columns],
        [f"{name} in {values_text(each)}" for name, each in values.items()],
        len(whole) < len(columns),
    )


def _coordinates(column: Array, shape: tuple[int, ...]) -> Integers:
    """(axes, sites)."""
    return np.array(np.unravel_index(column.clip(0), shape), np.int64)


def _continued(column: Array, shape: tuple[int, ...], bases: list[Integers]) -> Integers | None:
    """Its coordinates, if it is a constant only where a shift of some base leaves the row."""
    own, inside = _coordinates(column, shape), column >= 0
    if inside.all():
        return own
    for base in bases if inside.any() and (column[~inside] == GATHER_OFF).all() else ():
        moved: Integers = base + (own - base)[:, [inside.argmax()]]
        fits = ((moved >= 0) & (moved < np.array(shape)[:, None])).all(axis=0)
        if np.array_equal(fits, inside) and np.array_equal(moved[:, inside], own[:, inside]):
            return moved
    return None


def values_text(values: Integers) -> str:
    """Rising numbers as a range, or else as a set."""
    steps = np.unique(np.diff(values)).tolist()
    if steps == [1]:
        return f"{values[0]}..{values[-1]}"
    if len(steps) == 1 and len(values) > 4:
        return f"{values[0]}..{values[-1]} by {steps[0]}"
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1)
    parts = [f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs if len(run)]
    if more := sum(map(len, runs[_LISTED_VALUES:])):
        parts[_LISTED_VALUES:] = [f"… ({more:,} more)"]
    return f"{{{', '.join(parts)}}}"
