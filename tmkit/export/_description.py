"""A model as plain data: all that prediction needs, and all that a writer sees.

An input turns what the caller passes into a row of bits. Clauses read those bits, at every site
if there are several. Their weighted outputs are the votes, and the outcome is read from those.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from tmkit.plugin import Array, Integers, Window

Comparison = Literal["above", "at_least", "equals", "missing"]

MISSING_DATE = -(1 << 63)  # NumPy's NaT
DATE_PARTS = (None, "month", "day", "hour", "weekday")  # None is the moment itself

WITHOUT_ENCODER = "With encoder=False, or --no-encoder, the export takes the encoder's bits."


# Inputs


@dataclass(frozen=True)
class Bits:
    """A byte for each bit. Any value but 0 is true."""

    shape: tuple[int, ...]
    names: Sequence[str]


@dataclass(frozen=True)
class Pixels:
    """The bits are planes: plane i says which pixels of `channels[i]` exceed `thresholds[i]`."""

    shape: tuple[int, ...]  # as the caller passes an image
    dtype: np.dtype[Any]
    channels_last: bool
    size: tuple[int, int]
    channels: Integers
    thresholds: Array

    @property
    def n_channels(self) -> int:
        return math.prod(self.shape) // math.prod(self.size)


@dataclass(frozen=True)
class Test:
    """What sets one bit. In a column of text, "equals" asks whether an n-gram occurs."""

    comparison: Comparison
    value: Any = 0
    part: int = 0  # of a date, as a place in DATE_PARTS


@dataclass(frozen=True)
class Cells:
    """How the encoder reads a column as it is stored, for an export that is handed it so.

    "ids" are categories that are numbers, and "codes" are strings of which some are digits.
    """

    holds: Literal[
        "numbers", "spans", "times", "dates", "truths", "ids", "words", "codes", "anything"
    ] = "anything"
    missing: Sequence[str] = ()  # besides a blank
    missing_in_any_case: Sequence[str] = ()
    unit: str = ""
    decimal_comma: bool = False
    zoned: bool = False
    reads_iso: bool = True  # unless its own date format takes 2001-02-03 for another day
    # Of strings: every category, and the one that is meant by a value that is none of them but has
    # that gist, is that number or is that truth.
    categories: Sequence[str] = ()
    gists: Mapping[str, str] = field(default_factory=dict)
    numbers: Mapping[float, str] = field(default_factory=dict)
    truths: Mapping[bool, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """A missing number is NaN, and a missing string is blank.

    A date is seconds since 1970, and weekdays count from Monday as 0. Every part of a missing date
    is MISSING_DATE, so dates need only "at_least" and "equals".

    Before the tests, a value that is among `known` becomes what stands there, a missing one becomes
    `if_missing`, and any other becomes `otherwise`. None means no change. For strings, `known` also
    covers the blank, and one that is not known is next looked for among `cells.gists`.
    """

    name: str
    kind: Literal["number", "date", "category", "text"]
    meaning: str  # for whoever reads the export
    tests: tuple[Test, ...] = ()
    by_words: bool = False  # text: its n-grams are of words, not of characters
    lowercase: bool = False
    known: Mapping[Any, Any] = field(default_factory=dict)
    if_missing: float | None = None
    otherwise: Any = None
    cells: Cells = field(default_factory=Cells)

    @property
    def gists(self) -> dict[str, str]:
        """Those of `cells` that a test can tell from an unknown value."""
        tested = {test.value for test in self.tests}
        gists = self.cells.gists.items()
        if self.otherwise in tested:
            return {gist: read for gist, read in gists if read != self.otherwise}
        return {gist: read for gist, read in gists if read in tested}


@dataclass(frozen=True)
class Table:
    """The bits are those of each column's tests, in order."""

    columns: tuple[Column, ...]
    dtype: np.dtype[Any]  # of numbers
    is_array: bool  # all columns are numbers without a name, and are passed as one array

    @property
    def n_bits(self) -> int:
        return sum(len(column.tests) for column in self.columns)


Input = Bits | Pixels | Table


# Clauses


@dataclass(frozen=True)
class Gather:
    """At site s, feature f is the bit `starts[s, moves[f]] + offsets[f]`.

    A start may be GATHER_ON or GATHER_OFF, and the offsets that go with it are then 0.
    """

    starts: Array
    moves: Array
    offsets: Array


@dataclass(frozen=True)
class ClauseTable:
    """A clause outputs `full_output` less 1 for each false literal, and never less than 0.

    With several sites, it outputs the most that it does at one. A window's position literals are
    a region, unless `full_output` is above 1 and each must be counted. Unlike a machine's, a
    clause here always votes if it has no literal. There is at least one clause.

    Clauses come in groups, and each group votes for the next `weights.shape[1]` outputs: there is
    one group if clauses are shared, and one for each class if they are not.
    """

    literals: Integers  # of one clause after another: 2 * feature, plus 1 if negated
    sizes: Integers
    regions: Integers  # (clauses, axes, 2): the first grid index, and the one after the last
    weights: Integers
    group_ends: Integers
    full_output: int

    @property
    def n_outputs(self) -> int:
        return len(self.group_ends) * int(self.weights.shape[1])

    @property
    def most_votes(self) -> int:
        """No vote, nor any sum on the way to one, is larger in size."""
        groups = np.split(np.abs(self.weights), self.group_ends[:-1])
        return self.full_output * max(int(group.sum(axis=0).max()) for group in groups)

    def keep_to_regions(self, window: Window) -> bool:
        return bool((np.diff(self.regions)[..., 0] < window.grid).any())


# Outcomes


@dataclass(frozen=True)
class OneClass:
    """The label with the most votes, once they are clipped to `limits`. The first wins a tie."""

    labels: list[Any]  # all bool, all int, all float or all str
    limits: tuple[int, int] | None


@dataclass(frozen=True)
class ManyLabels:
    """Each label that has more than 0 votes."""

    labels: list[str]


@dataclass(frozen=True)
class Quantity:
    """min(low + min(votes, margin) / margin * (high - low), high), rounded after each step.

    With `clamp`, votes below 0 count as 0.
    """

    low: float
    high: float
    margin: float
    clamp: bool


@dataclass(frozen=True)
class Quantities:
    """A `Quantity` from each output's votes."""

    labels: list[str]
    lows: Array
    highs: Array
    margin: float
    clamp: bool


Outcome = OneClass | ManyLabels | Quantity | Quantities


@dataclass(frozen=True)
class Probabilities:
    """From votes over `margin`, which `clamp` keeps within ±1.

    Twice that is log-odds, or if they are `linear`, it is put on a scale from 0 to 1.
    """

    margin: float
    clamp: bool
    linear: bool


@dataclass(frozen=True)
class Description:
    input: Input
    sites: Window | Gather | None  # without them, the features are the input's bits
    clauses: ClauseTable
    outcome: Outcome
    probabilities: Probabilities | None = None
