"""The plain data that layers, the core and backends hand to each other.

tmkit_abi.h has a C struct for each record that reaches a backend.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.abi.windows import Window
from tmkit.base.fixed_point import Margin
from tmkit.base.types import Array, Flags, Integers, State
from tmkit.data.arrays import state_array, whole_numbers
from tmkit.data.bits import PackedBits

Settings = Mapping[str, int]

CHANCE_STEPS = 1024
FIRST_OWN_KIND = 16  # of event, up to 255


class Ability(IntFlag):
    """What a bank can do beyond the first release of the ABI. It is asked only for what it has."""

    CHANCES = 1  # Teaching.chances
    TARGETS = 2  # Method.REGRESSION with several outputs
    TAUGHT = 4  # Masks.taught
    FROZEN = 8  # Masks.frozen
    HIDDEN = 16  # Masks.hidden and Feedback.hidden
    ABSORBING = 32  # the barriers of BankRule
    PLAIN_ONLY = 64  # BankRule.negated_literals false
    MANY_SITES = 128  # the kernels of another kind take any sites, `features` and `start`


@dataclass(frozen=True)
class BankSpec:
    """The shape of a standard bank."""

    n_clauses: int
    n_features: int
    n_states: int
    first_clause: int = 0  # draws use global clause indices, so a bank can be one shard of many

    @property
    def state_dtype(self) -> np.dtype[Any]:
        top = 2 * self.n_states - 1
        return np.dtype(np.uint8 if top <= 255 else np.int16 if top <= 32767 else np.int32)


@dataclass(frozen=True)
class BankRule:
    """How a standard bank's automata move."""

    forget: tuple[tuple[int, int], ...]
    """(end feature, chance 1/s) for consecutive ranges of features. The last ends at F."""
    boost: bool
    budget: int | None = None
    hard_budget: bool = False
    low_barrier: int | None = None  # an automaton stops there, and never moves again
    high_barrier: int | None = None
    negated_literals: bool = True  # if not, they never move


@dataclass(frozen=True)
class ArraySpec:
    shape: tuple[int, ...]
    dtype: type[np.integer[Any]]
    bounds: tuple[int, int]  # the lowest and highest value


@dataclass(frozen=True)
class KindSpec:
    """A bank of another kind than standard, as its kernels get it. Its rule is `Settings`."""

    kind: str
    n_clauses: int
    n_features: int
    settings: Settings  # those that never change
    arrays: Mapping[str, ArraySpec]  # the state
    first_clause: int = 0

    def checked(self, state: State) -> State:
        """Its arrays out of a state dict, or a `DataError`."""
        return {
            name: state_array(state, name, array.shape, array.bounds, array.dtype)
            for name, array in self.arrays.items()
        }


@dataclass(frozen=True)
class Sites:
    """The places where a clause can match, grouped into examples."""

    bits: PackedBits  # a row per site; `SparseBits` if the bank's kind reads those
    group_starts: Integers  # example i owns the sites from entry i up to entry i + 1


@dataclass(frozen=True)
class Matches:
    per_site: Flags  # (clauses, sites): those that earn a clause its output, and so may teach it
    outputs: NDArray[np.int32]  # (examples, clauses)

    @classmethod
    def of_scores(cls, scores: Array, group_starts: Integers) -> "Matches":
        """From (clauses, sites): a clause outputs its best score, if that is above 0."""
        scores = whole_numbers(scores, "The scores of sites")
        sizes = np.diff(group_starts)
        best = np.zeros((len(scores), len(sizes)), np.int32)
        if (filled := sizes > 0).any():
            best[:, filled] = np.maximum.reduceat(scores, group_starts[:-1][filled], axis=1).clip(0)
        return cls((scores == np.repeat(best, sizes, axis=1)) & (scores > 0), best.T.copy())


@dataclass(frozen=True)
class Events:
    """What a feedback policy decided: parallel arrays, an entry per event."""

    example: Integers  # position in the commit
    output: Integers
    clause: Integers
    type_one: Flags  # otherwise Type II
    own_kind: Integers | None = None  # where not 0, one of the bank's `event_kinds` instead

    def where(self, keep: Array) -> "Events":
        """The events that a mask or an index array picks."""
        usual = self.example[keep], self.output[keep], self.clause[keep], self.type_one[keep]
        return Events(*usual, None if self.own_kind is None else self.own_kind[keep])

    def joined(self, other: "Events") -> "Events":
        mine, theirs = (
            (e.example, e.output, e.clause, e.type_one, e.own_kinds) for e in (self, other)
        )
        columns: list[Array] = [np.concatenate(pair) for pair in zip(mine, theirs, strict=True)]
        return Events(*columns)

    @property
    def own_kinds(self) -> Integers:
        return np.zeros(len(self.clause), np.int64) if self.own_kind is None else self.own_kind


class Kind(IntEnum):
    """An event's type together with its clause's output. A silent Type II never reaches a bank."""

    TYPE_IA = 0
    TYPE_IB = 1
    TYPE_II = 2


@dataclass(frozen=True)
class Feedback:
    """The events of one commit as a bank gets them, sorted by clause."""

    example: Integers  # position in the commit
    output: Integers
    clause: Integers  # within this bank
    kind: NDArray[np.uint8]
    site: Integers  # a site where the clause matched; 0 and unused for Type Ib
    key: NDArray[np.uint64]  # of the event's literal draws
    repair_key: int  # of the commit's hard-budget draws
    dropped_literals: Flags | None = None
    hidden: Integers | None = None  # (examples, any): literals that their events leave alone, or -1
    fired: Flags | None = None  # by event, which the bank's own kinds do not tell

    def where(self, keep: Any) -> "Feedback":
        """The events that a mask, an index array or a slice picks."""
        names = "example", "output", "clause", "kind", "site", "key"
        picked = {name: getattr(self, name)[keep] for name in names}
        return replace(self, **picked, fired=None if self.fired is None else self.fired[keep])


@dataclass(frozen=True)
class VoteTable:
    """Votes as weighted sums of clause outputs, and the bounds that the weights learn within."""

    weights: NDArray[np.int32]  # (outputs, clauses per output), signed; learning changes it
    shared: bool  # all outputs read the same clauses; otherwise each owns the next run of them
    keep_sign: bool  # a weight stops at 1 or -1 instead of passing through zero
    max_weight: int
    mirrored: bool = False  # the one row is output 0's, and output 1 gets the opposite votes

    @property
    def n_clauses(self) -> int:
        return int(self.weights.shape[1] if self.shared else self.weights.size)

    def by_output(self, values: Array) -> Array:
        """Votes, or anything else with a column for each row of the weights."""
        return np.hstack([values, -values]) if self.mirrored else values


class Method(IntEnum):
    """Which outputs an example teaches."""

    UNIFORM_NEGATIVE = 0
    FOCUSED_NEGATIVE = 1
    EVERY_OUTPUT = 2
    REGRESSION = 3
    EVERY_CLASS = 4


@dataclass(frozen=True)
class Teaching:
    """The standard feedback policy as data."""

    method: Method
    margin: Margin
    negative_scale: int  # with SCALE_BITS fractional bits
    chances: NDArray[np.int32] | None = None  # (turn on, Type I, CHANCE_STEPS + 1)


@dataclass(frozen=True)
class Dropout:
    round: int  # which masks the span's first step uses
    per_step: bool  # every later step takes the next round
    clause_chance: int
    literal_chance: int


@dataclass(frozen=True)
class Masks:
    """What the examples of a span leave out. None leaves out nothing."""

    taught: Flags | None = None  # (examples, outputs): elsewhere an output gets no lesson
    hidden: Integers | None = None  # (examples, any): literals that are dropped for it, or -1
    frozen: Flags | None = None  # (clauses,): these vote, and get no events

    def of(self, examples: slice) -> "Masks":
        taught = None if self.taught is None else self.taught[examples]
        return Masks(taught, None if self.hidden is None else self.hidden[examples], self.frozen)


@dataclass(frozen=True)
class Span:
    """A run of examples to learn in order. It is cut into steps, and each step into commits."""

    seed: int
    first_example: int  # the example counter at `rows[0]`
    rows: Integers  # into the examples
    targets: Array  # encoded; an entry for each of `rows`
    takes_part: Flags | None  # likewise; None means all do
    step_size: int
    commit_size: int
    dropout: Dropout
    masks: Masks = Masks()

    @property
    def counters(self) -> Integers:
        """Each example's number since training began, for keying draws."""
        return self.first_example + np.arange(len(self.rows))


@dataclass(frozen=True)
class Whole:
    """The machine around a shard. Targets and draws number the outputs as it does."""

    first_output: int  # the one that row 0 of the shard's vote table stands for
    n_outputs: int
    votes: Integers | None = None  # (examples, n_outputs), to learn by in place of the shard's own


@dataclass(frozen=True)
class FlatGeometry:
    """Every row is an example with one site."""

    bits: PackedBits


@dataclass(frozen=True)
class WindowGeometry:
    """Every row is an image, series or volume, whose patches are sites."""

    bits: PackedBits
    window: Window
    dense: bool  # each patch is an example of its own, numbered row by row; else each row is one


@dataclass(frozen=True)
class GatherGeometry:
    """Every row is an example, whose sites a table lists."""

    bits: PackedBits
    table: NDArray[np.int32]  # (sites, features): positions in a row, GATHER_ON or GATHER_OFF


@dataclass(frozen=True)
class GraphGeometry:
    """Every graph is an example, whose nodes are sites. Node and edge arrays cover all graphs."""

    bits: PackedBits  # a row per node: its own features, without the inboxes
    node_starts: Integers  # graph i owns the nodes from entry i up to entry i + 1
    node_types: NDArray[np.int32]
    edge_starts: Integers  # likewise
    edges: NDArray[np.int32]  # (edges, 3): source and destination within their graph, and type
    codes: NDArray[np.int32]  # (clauses, bits): inbox positions before the shift by edge type
    depth: int
    message_size: int
    n_node_types: int
    shared_node_draw: bool


def commit_parts(span: Span) -> Iterator[tuple[int, slice]]:
    """Each commit's step, and its place in the span."""
    n_examples = len(span.rows)
    for step, first in enumerate(range(0, n_examples, span.step_size)):
        step_end = min(first + span.step_size, n_examples)
        for start in range(first, step_end, span.commit_size):
            yield step, slice(start, min(start + span.commit_size, step_end))
