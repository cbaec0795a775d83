"""What a backend implements: the Python side of the table of functions in tmkit_abi.h."""

from abc import abstractmethod
from typing import Any, ClassVar, Protocol, runtime_checkable

from tmkit.abi.records import (
    BankSpec,
    Feedback,
    KindSpec,
    Matches,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Whole,
)
from tmkit.base import options as base
from tmkit.base.types import Flags, Integers, State
from tmkit.data.bits import PackedBits


class ClauseBank(Protocol):
    """Holds automata, evaluates clauses and applies feedback: a backend's primitives.

    All four methods are required. Calls to one bank come one at a time. A bank neither changes nor
    keeps the arrays that it is given, and returns fresh NumPy arrays. An optional attribute
    ``abilities``, an `Ability`, says what else it can read.
    """

    @abstractmethod
    def import_state(self, state: State) -> None:
        """Copy in a state that the core has checked. It is the first call, and may come again.

        A standard bank's is ``state["ta_state"]``, (clauses, 2F) of `BankSpec.state_dtype`. With N
        for ``n_states``, states run from 0 to 2N - 1, and N and above include the literal.
        """

    @abstractmethod
    def export_state(self) -> State:
        """Fresh arrays on the host, laid out as `import_state` takes them."""

    @abstractmethod
    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        """Match every clause on every site.

        A clause matches a site if ``start`` allows it and all its included literals are true there.
        It outputs 1 for an example if it matches any of its sites, so never for an example without
        sites. For sites that have scores, see `Matches.of_scores`.

        Parameters
        ----------
        sites
            The `Sites` of some examples.
        learning
            A clause with no included literal at all matches, but outputs 0 unless this is set.
        dropped_literals
            A mask, (2F,), of literals that count as true.
        features
            A half-open range. The literals of features outside it count as true.
        start
            A mask, (clauses, sites), of where a clause may match.
        """

    @abstractmethod
    def apply(self, sites: Sites, feedback: Feedback, rule: Any) -> None:
        """Carry out one commit's `Feedback`.

        Every move is worked out against the state before the call, summed, and limited once.
        ``sites`` need not be those last evaluated. ``rule`` comes from `BankKind.rule`.
        """


@runtime_checkable
class FusedBank(Protocol):
    """Optional methods of a `ClauseBank` that do a whole span in one call. Define both or neither.

    Each gives the bits of the generic loop, or declines and changes nothing. Decline any geometry
    or method that you do not know. The core offers a span only if there is an `Examples.geometry`,
    an `OutputLayer.table` and, to learn, a `FeedbackPolicy.teaching`. Fused and primitive calls may
    alternate.

    The bank may also have ``outputs_span(geometry, start, stop, learning, outputs)``. That fills
    ``outputs``, (examples, clauses) int32, with what `predict_span` would weigh, or returns False
    to decline. Without it, ``clause_outputs`` takes the primitives.
    """

    def learn_span(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
    ) -> bool:
        """Learn the `Span`, and change ``table.weights`` in place. Return False to decline.

        Unless it is None, fill ``votes``, (examples, outputs) int64, with each example's votes from
        just before its commit.
        """

    def predict_span(
        self, geometry: object, start: int, stop: int, table: VoteTable, learning: bool
    ) -> Integers | None:
        """The int64 votes of the examples from ``start`` up to ``stop``. None declines."""


@runtime_checkable
class ShardBank(Protocol):
    """An optional method of a `ClauseBank` that holds a part of a machine on a cluster.

    A *shard* holds some outputs with the clauses that they own, or a range of the clauses that all
    outputs share. It counts both from 0, and ``spec.first_clause`` places it in the machine.
    Without this protocol, shards learn by the primitives.

    Where feedback needs other shards' votes, the core calls `learn_shard` twice for each commit:
    with no example taking part, for its ``votes``, and then with their sum. A bank avoids that with
    the optional ``learn_among_shards(geometry, span, rule, table, teaching, whole, add_votes)``,
    which learns a whole span. Once in each commit it calls ``add_votes(votes)`` with its own,
    (examples, its outputs), and learns by the result, (examples, ``whole.n_outputs``). That call
    waits for the other shards, so hold no lock that they need. It may return False to decline, but
    only before the first such call.
    """

    def learn_shard(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        whole: Whole,
    ) -> bool:
        """`FusedBank.learn_span`, where ``table`` and ``votes`` cover the shard alone.

        Targets and draws number the outputs as the machine does. ``whole.votes``, if given, decide
        the feedback in place of the shard's own. If it takes one commit of a span, it must take the
        others.
        """


class Component(Protocol):
    """What a hook registers: a class that fills a slot under ``name``."""

    name: ClassVar[str]
    Options: ClassVar[type[base.Options]]


class Backend(Component, Protocol):
    """Owns memory and kernels. It requires `create_bank`.

    Keep the class cheap to import, since the first ``build`` loads every backend. The constructor
    gets the ``options``, and should refuse a ``device`` that it cannot use.

    Attributes
    ----------
    name
        Its ``type`` in a config.
    Options
        A subclass of `BackendOptions`.
    pace
        Optional: about how many CPU threads it is worth. The first span of a prediction is that
        many times as long.
    """

    Options: ClassVar[type[base.Options]] = base.BackendOptions

    def __init__(self, options: Any) -> None: ...

    @classmethod
    def unavailable(cls) -> str | None:
        """Why the backend cannot run here, or None if it can. An exception counts as a reason."""
        return None

    @classmethod
    def priority(cls, mode: str) -> int | None:
        """Its rank for a feedback mode: ``auto`` takes the highest that can run.

        ``cpu`` has 0 and wins ties. None stays out of the choice.
        """
        return None

    @classmethod
    def details(cls) -> dict[str, str]:
        """Strings by name, for ``tmkit info``."""
        return {}

    def create_bank(self, spec: BankSpec) -> ClauseBank:
        """A `ClauseBank` of the standard kind, for a `BankSpec`."""

    def pack(self, x: Any) -> PackedBits | None:
        """`PackedBits` for data that it packs itself, such as that on its device, or else None.

        It must check that the values are 0 or 1.
        """
        return None


class Kernels(Protocol):
    """Runs one kind of bank on one backend, in place of the kind's portable bank.

    The kind's author, the backend's or anyone else may ship them, and ``tmkit info`` shows which
    pairs have some. A subclass of the kind gets them too, unless it has a ``create`` of its own.
    All three members are required.

    Attributes
    ----------
    bank, backend
        The two type names.
    """

    bank: ClassVar[str]
    backend: ClassVar[str]

    @classmethod
    def create(cls, backend: Any, spec: KindSpec) -> ClauseBank:
        """A `ClauseBank` with the bits of the portable one. It may be a `FusedBank` too."""
