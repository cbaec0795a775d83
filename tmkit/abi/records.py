"""The plain data that layers, the core and backends hand to each other.

tmkit_abi.h has a C struct for each record that reaches a backend.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.abi.windows import Window
from tmkit.base.errors import ConfigError
from tmkit.base.fixed_point import Margin
from tmkit.base.types import Array, Flags, Integers, State
from tmkit.data.arrays import state_array
from tmkit.data.bits import PackedBits

Settings = Mapping[str, int]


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
    per_site: Flags  # (clauses, sites)
    outputs: NDArray[np.int32]  # (examples, clauses)


@dataclass(frozen=True)
class Events:
    """What a feedback policy decided: parallel arrays, an entry per event."""

    example: Integers  # position in the commit
    output: Integers
    clause: Integers
    type_one: Flags  # otherwise Type II

    def where(self, keep: Array) -> "Events":
        """The events that a mask or an index array picks."""
        return Events(self.example[keep], self.output[keep], self.clause[keep], self.type_one[keep])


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


@dataclass(frozen=True)
class VoteTable:
    """Votes as weighted sums of clause outputs, and the bounds that the weights learn within."""

    weights: NDArray[np.int32]  # (outputs, clauses per output), signed; learning changes it
    shared: bool  # all outputs read the same clauses; otherwise each owns the next run of them
    keep_sign: bool  # a weight stops at 1 or -1 instead of passing through zero
    max_weight: int

    @property
    def n_clauses(self) -> int:
        return int(self.weights.shape[1] if self.shared else self.weights.size)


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


@dataclass(frozen=True)
class Dropout:
    round: int  # which masks the span's first step uses
    per_step: bool  # every later step takes the next round
    clause_chance: int
    literal_chance: int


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


def checked_events(events: Events, bounds: tuple[int, int, int], policy: str) -> Events:
    """A third party's slip must be an error here, not a wrapped index or a stray write later."""
    type_one = np.asarray(events.type_one, np.bool_)
    columns = []
    for name, bound in zip(("example", "output", "clause"), bounds, strict=True):
        column = np.asarray(getattr(events, name), np.int64)
        if column.ndim != 1 or column.shape != type_one.shape:
            raise ConfigError(f"The feedback policy {policy!r} gave arrays of unequal shapes.")
        if len(column) and not 0 <= column.min() <= column.max() < bound:
            raise ConfigError(
                f"The feedback policy {policy!r} named a {name} outside 0..{bound - 1}."
            )
        columns.append(column)
    return Events(columns[0], columns[1], columns[2], type_one)
