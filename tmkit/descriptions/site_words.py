"""Clauses over a table of sites as text, in terms of the row's own positions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tmkit.abi.site_tables import GATHER_ON
from tmkit.base.types import Array, Flags, Integers
from tmkit.data.names import Names
from tmkit.descriptions.bit import Bit, Places
from tmkit.descriptions.site_shifts import shift_of, values_text

_LISTED_SITES = 8

Term = tuple[Bit, bool]  # false if it is negated


@dataclass(frozen=True)
class Wording:
    phrases: Callable[[list[Term]], list[str] | None]  # None if the terms contradict each other
    both: str
    either: str
    true: str
    false: str


def _literally(terms: list[Term]) -> list[str]:
    return [f"{'' if plain else 'NOT '}{bit}" for bit, plain in terms]


@dataclass(frozen=True, eq=False)
class SiteWords(Sequence[str]):
    """As a sequence it is the names of the table's features."""

    table: Array
    shape: tuple[int, ...]
    columns: Sequence[str] = ()  # a name for each position
    meanings: Sequence[Bit] = ()  # of each bit, or of each plane of an image
    full_output: int = 1
    wording: Wording = Wording(_literally, " AND ", " OR ", "TRUE", "FALSE")

    def of_model(self, names: Names, meanings: Sequence[Bit], full_output: int) -> "SiteWords":
        columns = names.columns.get("x", [])
        if len(columns) != math.prod(self.shape) or columns == list(map(str, range(len(columns)))):
            columns = []
        return replace(self, columns=columns, meanings=meanings, full_output=full_output)

    # Positions and features

    def bit(self, position: int) -> Bit:
        """What a position of the row says."""
        if self.columns:
            return Bit(self.columns[position], "flag", position)
        if self.meanings and len(self.shape) == 1:
            return self.meanings[position]
        return self._bit_at([str(at) for at in np.unravel_index(position, self.shape)])

    def _bit_at(self, place: list[str]) -> Bit:
        channel, *cell = ["0", *place] if len(place) == 2 else place
        if not (self.meanings and channel.isdigit()):
            return Bit(f"x[{','.join(place)}]", "flag")
        return self._places.bit(int(channel), cell)

    @cached_property
    def _places(self) -> Places:
        return Places(self.meanings)

    @cached_property
    def _is_named(self) -> bool:
        return bool(self.columns or (self.meanings and len(self.shape) == 1))

    @cached_property
    def _anchor(self) -> Array | None:
        """The first column that moves and stays in the row."""
        lowest = self.table.min(axis=0)
        found = np.flatnonzero((lowest >= 0) & (lowest < self.table.max(axis=0)))
        return self.table[:, found[0]] if len(found) else None

    @cached_property
    def _names(self) -> list[str]:
        reads = np.flatnonzero(self.table.max(axis=0) >= 0)
        shift = None if self._is_named else shift_of(self.table[:, reads], self.shape, self._anchor)
        places = dict(zip(reads.tolist(), shift.places, strict=True)) if shift else {}
        return [
            str(self._bit_at(places[feature])) if feature in places else self._listed(column)
            for feature, column in enumerate(self.table.T)
        ]

    def _listed(self, column: Array) -> str:
        if column.max() < 0:
            return f"site in {values_text(np.flatnonzero(column == GATHER_ON))}"
        read = list(dict.fromkeys(column[column >= 0].tolist()))
        return " | ".join([*(str(self.bit(at)) for at in read[:3]), *"…" * (len(read) > 3)])

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    # Clauses

    def read(self, literals: Integers) -> tuple[Array, Flags]:
        """The positions of a clause's literals, (sites, literals), and which literals are plain."""
        return self.table[:, literals % len(self)], literals < len(self)

    def open_sites(self, literals: Integers) -> Integers:
        """Those at which the table's constants leave the clause some output."""
        positions, plain = self.read(literals)
        return np.flatnonzero(_fails(positions, plain).sum(axis=1) < self.full_output)

    def text(self, literals: Integers, sites: Integers | None = None) -> str:
        """The clause at all its sites, or at those."""
        sites = self.open_sites(literals) if sites is None else sites
        if not len(sites):
            return self.wording.false
        positions, plain = self.read(literals)
        positions = positions[sites]
        says = ((positions >= 0) | _fails(positions, plain)).any(axis=0)
        positions, plain = positions[:, says], plain[says]
        moves = np.ptp(positions, axis=0) > 0
        if moves.any() and not self._is_named:
            anchor = None if self._anchor is None else self._anchor[sites]
            if shift := shift_of(positions, self.shape, anchor):
                terms = list(zip(map(self._bit_at, shift.places), plain.tolist(), strict=True))
                if (phrases := self.wording.phrases(terms)) is None:
                    return self.wording.false
                edges = " (off outside the row)" * shift.overhangs
                return (
                    f"{self.wording.both.join(phrases)} for some {', '.join(shift.ranges)}{edges}"
                )
        common = self._phrases(positions[0, ~moves], plain[~moves])
        cases = self._cases(positions[:, moves], plain[moves], bool(common))
        if common is None or cases is None:
            return self.wording.false
        return self.wording.both.join(common + cases) or self.wording.true

    def _phrases(self, positions: Array, plain: Flags) -> list[str] | None:
        """At one site."""
        pairs = zip(positions.tolist(), plain.tolist(), strict=True)
        phrases = self.wording.phrases(
            [(self.bit(at), is_plain) for at, is_plain in pairs if at >= 0]
        )
        lost = ["a false constant"] * int(_fails(positions, plain).sum())
        return None if phrases is None else phrases + lost

    def _cases(self, positions: Array, plain: Flags, enclose: bool) -> list[str] | None:
        """The sites one by one, as phrases that must all hold. None if no site can match."""
        if ((positions < 0) & ~_fails(positions, plain)).all(axis=1).any():
            return []  # one site asks for nothing
        firsts = np.sort(np.unique(positions, axis=0, return_index=True)[1])
        rows: Iterator[Array] = iter(positions[firsts])
        each = (self._phrases(row, plain) for row in rows)
        shown = list(islice(filter(None, each), _LISTED_SITES))
        more = sum(1 for _ in rows)
        if len(shown) < 2:
            return shown[0] if shown else None
        both = self.wording.both
        cases = [f"({both.join(case)})" if len(case) > 1 else case[0] for case in shown]
        text = self.wording.either.join(cases + [f"… ({more:,} more)"] * (more > 0))
        return [f"({text})" if enclose else text]


def _fails(positions: Array, plain: Flags) -> Flags:
    """Where a literal reads a constant, and is false."""
    return np.asarray((positions < 0) & ((positions == GATHER_ON) != plain))


def own_names(
    layers: Any, names: Names, meanings: Sequence[Bit] = (), full_output: int | None = None
) -> Sequence[str]:
    """What the input layer calls its features. A table's use what is known about the row."""
    features: Sequence[str] = layers.input.feature_names()
    if not isinstance(features, SiteWords):
        return features
    if full_output is None:
        full_output = getattr(layers.kind.clause_form(), "full_output", 1)
    return features.of_model(names, meanings, full_output)
