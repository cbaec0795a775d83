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
    """What a bank can do beyond the primitives, as the flags in its ``abilities``.

    tmkit asks a bank only for what it lists, so one without any still runs every machine. A C table
    has the flags as ``TMKIT_CAN_…``.

    Attributes
    ----------
    CHANCES
        It reads ``Teaching.chances``. Without this or one of the next three, the generic loop
        learns.
    TARGETS
        It takes ``Method.REGRESSION`` with several outputs.
    TAUGHT, FROZEN
        It reads those fields of `Masks`.
    HIDDEN
        It reads ``Masks.hidden``, and in ``apply`` ``Feedback.hidden``. Without it the generic loop
        learns, and batch mode is refused.
    ABSORBING, PLAIN_ONLY
        It reads the barriers of `BankRule`, or its ``negated_literals``, in ``apply`` too. Without
        them, `StandardAutomata` takes the bank's place.
    MANY_SITES
        As the kernels of ``sparse`` or ``fuzzy``, it takes any sites, ``features`` and ``start``.
        Without it, the portable bank takes its place for any input but ``flat``.
    """

    CHANCES = 1
    TARGETS = 2
    TAUGHT = 4
    FROZEN = 8
    HIDDEN = 16
    ABSORBING = 32
    PLAIN_ONLY = 64
    MANY_SITES = 128


@dataclass(frozen=True)
class BankSpec:
    """The shape of a standard bank. In C, ``tmkit_bank_spec``.

    Attributes
    ----------
    n_clauses, n_features
        Its sizes.
    n_states
        N, the states of an automaton on each side of the boundary.
    first_clause
        The machine's number for clause 0. Draws use those, so a bank can be one shard of many.
    """

    n_clauses: int
    n_features: int
    n_states: int
    first_clause: int = 0

    @property
    def state_dtype(self) -> np.dtype[Any]:
        """The first of uint8, int16 and int32 to hold 2N - 1."""
        top = 2 * self.n_states - 1
        return np.dtype(np.uint8 if top <= 255 else np.int16 if top <= 32767 else np.int32)


@dataclass(frozen=True)
class BankRule:
    """How a standard bank's automata move. In C, ``tmkit_rule``.

    Attributes
    ----------
    forget
        (end feature, chance 1/s) for consecutive ranges of features. The last ends at F.
    boost
        The option ``boost_true_positive``.
    budget, hard_budget
        The budget of literals, or None (-1 in C), and whether it is hard.
    low_barrier, high_barrier
        States at which an automaton stops and never moves again, or None.
    negated_literals
        If false, they never move.
    """

    forget: tuple[tuple[int, int], ...]
    boost: bool
    budget: int | None = None
    hard_budget: bool = False
    low_barrier: int | None = None
    high_barrier: int | None = None
    negated_literals: bool = True


@dataclass(frozen=True)
class ArraySpec:
    """The ``shape``, ``dtype`` and ``bounds`` (lowest, highest) of one array of a state."""

    shape: tuple[int, ...]
    dtype: type[np.integer[Any]]
    bounds: tuple[int, int]  # the lowest and highest value


@dataclass(frozen=True)
class KindSpec:
    """A bank of another kind than standard, as its `Kernels` get it. In C, ``tmkit_bank_spec``.

    Attributes
    ----------
    kind
        The bank's type name.
    n_clauses, n_features, first_clause
        As in `BankSpec`.
    settings
        Integers by name that never change. The kind's rule is integers by name too.
    arrays
        An `ArraySpec` for each name of the state.
    """

    kind: str
    n_clauses: int
    n_features: int
    settings: Settings
    arrays: Mapping[str, ArraySpec]
    first_clause: int = 0

    def checked(self, state: State) -> State:
        """Its arrays out of a state dict, or a `DataError`."""
        return {
            name: state_array(state, name, array.shape, array.bounds, array.dtype)
            for name, array in self.arrays.items()
        }


@dataclass(frozen=True)
class Sites:
    """The places where a clause can match, grouped into examples. In C, ``tmkit_sites``.

    Attributes
    ----------
    bits
        `PackedBits` with a row per site; `SparseBits` if the bank's kind reads those.
    group_starts
        Example i owns the sites from entry i up to entry i + 1.
    """

    bits: PackedBits
    group_starts: Integers


@dataclass(frozen=True)
class Matches:
    """What `ClauseBank.evaluate` found. In C, a part of ``tmkit_evaluation``.

    Attributes
    ----------
    per_site
        A mask, (clauses, sites), of those that earn a clause its output, and so may teach it.
    outputs
        (examples, clauses) int32.
    """

    per_site: Flags
    outputs: NDArray[np.int32]

    @classmethod
    def of_scores(cls, scores: Array, group_starts: Integers) -> "Matches":
        """From a score for each of (clauses, sites), where a clause may match more or less well.

        A clause outputs its best score in the example if that is above 0, and ``per_site`` marks
        the sites that have it.
        """
        scores = whole_numbers(scores, "The scores of sites")
        sizes = np.diff(group_starts)
        best = np.zeros((len(scores), len(sizes)), np.int32)
        if (filled := sizes > 0).any():
            best[:, filled] = np.maximum.reduceat(scores, group_starts[:-1][filled], axis=1).clip(0)
        return cls((scores == np.repeat(best, sizes, axis=1)) & (scores > 0), best.T.copy())


@dataclass(frozen=True)
class Events:
    """What a feedback policy decided: parallel arrays, with an entry per event.

    Attributes
    ----------
    example, output, clause
        Whose event it is. The example is a position in the commit.
    type_one
        True for Type I, and false for Type II.
    own_kind
        None, or 0 for a usual event and else one of the bank's ``event_kinds``. A clause may get
        one event of each own kind beside its usual one.

    Notes
    -----
    An event of an own kind reaches `ClauseBank.apply` with that number in ``Feedback.kind``,
    whether the clause fired or not. Nothing else about it does, so use one kind for each case. It
    moves no weight. Dropout, masks and sample weights leave it out as they do any event. Where the
    effects of a commit's events cannot be summed, pick a rule that rests on the events alone, such
    as that the last one wins.
    """

    example: Integers
    output: Integers
    clause: Integers
    type_one: Flags
    own_kind: Integers | None = None

    def where(self, keep: Array) -> "Events":
        """The events that a mask or an index array picks."""
        usual = self.example[keep], self.output[keep], self.clause[keep], self.type_one[keep]
        return Events(*usual, None if self.own_kind is None else self.own_kind[keep])

    def joined(self, other: "Events") -> "Events":
        """These events and those of ``other``."""
        mine, theirs = (
            (e.example, e.output, e.clause, e.type_one, e.own_kinds) for e in (self, other)
        )
        columns: list[Array] = [np.concatenate(pair) for pair in zip(mine, theirs, strict=True)]
        return Events(*columns)

    @property
    def own_kinds(self) -> Integers:
        """``own_kind``, always as an array."""
        return np.zeros(len(self.clause), np.int64) if self.own_kind is None else self.own_kind


class Kind(IntEnum):
    """An event's type together with its clause's output.

    ``TYPE_IA`` is Type I on a clause that fired, and ``TYPE_IB`` on a silent one. ``TYPE_II``
    reaches a bank only for a clause that fired.
    """

    TYPE_IA = 0
    TYPE_IB = 1
    TYPE_II = 2


@dataclass(frozen=True)
class Feedback:
    """The events of one commit as a bank gets them. In C, ``tmkit_feedback``.

    The parallel arrays are sorted by clause, then by example, output and own kind.

    Attributes
    ----------
    example, output, clause
        Whose event it is: a position in the commit, an output, and a clause of this bank.
    kind
        A `Kind`, or one of the bank's own, as uint8.
    site
        A site where the clause matched; unused if it is silent. With one site to an example, that
        site is always ``sites.group_starts[example]``.
    key
        The uint64 key of the event's literal draws. For an own kind it is derived by that number
        too.
    repair_key
        The key of the commit's draws for a hard budget.
    dropped_literals
        A mask of literals that do not move, or None.
    hidden
        As in `Masks`: literals that an example's events leave alone.
    fired
        By event, whether the clause fired, which an own kind does not tell.
    """

    example: Integers
    output: Integers
    clause: Integers
    kind: NDArray[np.uint8]
    site: Integers
    key: NDArray[np.uint64]
    repair_key: int
    dropped_literals: Flags | None = None
    hidden: Integers | None = None
    fired: Flags | None = None

    def where(self, keep: Any) -> "Feedback":
        """The events that a mask, an index array or a slice picks."""
        names = "example", "output", "clause", "kind", "site", "key"
        picked = {name: getattr(self, name)[keep] for name in names}
        return replace(self, **picked, fired=None if self.fired is None else self.fired[keep])


@dataclass(frozen=True)
class VoteTable:
    """Votes as weighted sums of clause outputs. In C, ``tmkit_vote_table``.

    Attributes
    ----------
    weights
        (outputs, clauses per output) int32, signed. Learning changes it.
    shared
        All outputs read the same clauses. Otherwise each owns the next run of them.
    keep_sign
        A weight stops at 1 or -1 instead of passing through zero.
    max_weight
        The largest size of a weight.
    mirrored
        The one row is output 0's, and output 1 gets the opposite votes. A kernel sees that as one
        label.
    """

    weights: NDArray[np.int32]
    shared: bool
    keep_sign: bool
    max_weight: int
    mirrored: bool = False

    @property
    def n_clauses(self) -> int:
        """The clauses in all."""
        return int(self.weights.shape[1] if self.shared else self.weights.size)

    def by_output(self, values: Array) -> Array:
        """Add a mirrored output's column to votes, or other values, with one for each row."""
        return np.hstack([values, -values]) if self.mirrored else values


class Method(IntEnum):
    """Which outputs an example teaches.

    Attributes
    ----------
    UNIFORM_NEGATIVE, FOCUSED_NEGATIVE
        Its class and one other, drawn uniformly or by its votes.
    EVERY_OUTPUT
        Each label of a multi-label task.
    REGRESSION
        Each target.
    EVERY_CLASS
        Its class and all the others.
    """

    UNIFORM_NEGATIVE = 0
    FOCUSED_NEGATIVE = 1
    EVERY_OUTPUT = 2
    REGRESSION = 3
    EVERY_CLASS = 4


@dataclass(frozen=True)
class Teaching:
    """The standard feedback policy as data. In C, ``tmkit_teaching``.

    Attributes
    ----------
    method, margin
        A `Method` and a `Margin`.
    negative_scale
        That option, with ``SCALE_BITS`` fractional bits.
    chances
        None, or an int32 table by (turn on, Type I, 0 to ``CHANCE_STEPS``).
    """

    method: Method
    margin: Margin
    negative_scale: int
    chances: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class Dropout:
    """Which clauses and literals a `Span` drops.

    Attributes
    ----------
    round
        The number of the masks that its first step uses.
    per_step
        Each later step takes the next round.
    clause_chance, literal_chance
        The chances of being dropped.
    """

    round: int
    per_step: bool
    clause_chance: int
    literal_chance: int


@dataclass(frozen=True)
class Masks:
    """What the examples of a `Span` leave out. A field that is None leaves out nothing.

    Attributes
    ----------
    taught
        A mask, (examples, outputs), outside which an output gets no feedback. With ``one_team``, an
        example teaches the team if it teaches either class.
    hidden
        (examples, any): literals that count as true for that example and do not move, or -1. That
        is fused for the standard bank with one site to an example. The fuzzy and sparse banks take
        it on the generic loop, in sequential mode only.
    frozen
        A mask, (clauses,), of those that vote and get no events.
    """

    taught: Flags | None = None
    hidden: Integers | None = None
    frozen: Flags | None = None

    def of(self, examples: slice) -> "Masks":
        """The masks of a slice of the examples."""
        taught = None if self.taught is None else self.taught[examples]
        return Masks(taught, None if self.hidden is None else self.hidden[examples], self.frozen)


@dataclass(frozen=True)
class Span:
    """A run of examples to learn in order. In C, ``tmkit_span``.

    Attributes
    ----------
    seed, first_example
        The config's seed, and the machine's count of examples at ``rows[0]``.
    rows
        Which of the examples.
    targets, takes_part
        For each of ``rows``, its encoded targets and whether it takes part (None if all do).
    step_size, commit_size
        The span is cut into steps, and each step into commits, of so many examples.
    dropout, masks
        A `Dropout` and `Masks`.
    """

    seed: int
    first_example: int
    rows: Integers
    targets: Array
    takes_part: Flags | None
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
    """The machine around a shard. Targets and draws number the outputs as it does.

    Attributes
    ----------
    first_output
        The output that row 0 of the shard's `VoteTable` stands for.
    n_outputs
        The machine's count.
    votes
        (examples, ``n_outputs``), to learn by in place of the shard's own, or None.
    """

    first_output: int
    n_outputs: int
    votes: Integers | None = None


@dataclass(frozen=True)
class FlatGeometry:
    """Every row of ``bits`` is an example with one site. In C, ``tmkit_geometry``."""

    bits: PackedBits


@dataclass(frozen=True)
class WindowGeometry:
    """Images, series or volumes, whose patches are sites. In C, ``tmkit_geometry``.

    Attributes
    ----------
    bits, window
        A row for each, and the `Window` that cuts out its patches.
    dense
        Each patch is an example of its own, numbered row by row. Otherwise each row is one.
    """

    bits: PackedBits
    window: Window
    dense: bool


@dataclass(frozen=True)
class GatherGeometry:
    """Examples whose sites a table lists. In C, ``tmkit_gather``.

    Attributes
    ----------
    bits
        A row per example.
    table
        (sites, features) int32: positions in a row, ``GATHER_ON`` or ``GATHER_OFF``.
    """

    bits: PackedBits
    table: NDArray[np.int32]


@dataclass(frozen=True)
class GraphGeometry:
    """Graphs as examples, whose nodes are sites. In C, ``tmkit_graphs``.

    Attributes
    ----------
    bits, node_types
        For each node of all the graphs: its own features, without the inboxes, and its int32 type.
    node_starts, edge_starts
        Graph i owns the nodes, or edges, from entry i up to entry i + 1.
    edges
        (edges, 3) int32: the source and destination within their graph, and the type.
    codes
        (clauses, bits) int32: each clause's inbox positions before the shift by edge type.
    depth, message_size, n_node_types, shared_node_draw
        The layers, the bits of an inbox, the count of node types, and whether an example's events
        on one clause all learn from the same node.
    """

    bits: PackedBits
    node_starts: Integers
    node_types: NDArray[np.int32]
    edge_starts: Integers
    edges: NDArray[np.int32]
    codes: NDArray[np.int32]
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
