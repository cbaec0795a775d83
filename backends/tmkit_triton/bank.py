"""What the kinds of bank share: the way in to the fused operations, and dense primitives.

In a prediction, rows go up and votes come down through page-locked memory, and the host waits for
the card once. It also waits for each further span of a very long one, so that Ctrl-C is prompt; for
the check that a CUDA tensor which is not Boolean holds only 0 and 1; and for a very large copy.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, ref

import numpy as np
import torch

from tmkit.plugin import (
    Ability,
    Array,
    BankSpec,
    ClauseBank,
    Feedback,
    Flags,
    GraphGeometry,
    Integers,
    Kind,
    KindSpec,
    Matches,
    Method,
    PackedBits,
    Sites,
    Span,
    State,
    Teaching,
    VoteTable,
    Whole,
)
from tmkit_triton.automata import Automata, Clauses, EventLists, Hiding
from tmkit_triton.bits import on_device
from tmkit_triton.device import Device, block_size, blocks
from tmkit_triton.graph import write_outputs
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.match import match_sites
from tmkit_triton.learner import Learner, Setup
from tmkit_triton.matcher import Matcher
from tmkit_triton.nodes import DeviceGraphs
from tmkit_triton.rows import ShownLiterals, StoredRows, literal_mask
from tmkit_triton.shard import AddVotes, Placement, in_turn

# Named one by one, so that a method which the core gains later is declined.
_METHODS = (
    Method.UNIFORM_NEGATIVE,
    Method.FOCUSED_NEGATIVE,
    Method.EVERY_OUTPUT,
    Method.REGRESSION,
    Method.EVERY_CLASS,
)
_LEARNERS_KEPT = 3  # a fit, its short last step, and updates in between

Held = TypeVar("Held", bound=Clauses)


class TritonBank(ClauseBank, Generic[Held]):
    abilities = (
        Ability.CHANCES | Ability.TARGETS | Ability.TAUGHT | Ability.FROZEN | Ability.MANY_SITES
    )

    def __init__(
        self, device: Device, automata: Callable[[Device, Any], Held], spec: BankSpec | KindSpec
    ) -> None:
        self._device, self._spec = device, spec
        with device.working():
            self._automata = automata(device, spec)
        # The device's copy of each data set in use, kept for as long as the data set lives.
        self._residents = WeakKeyDictionary[PackedBits, Any]()
        self._learners: dict[Setup, Learner] = {}  # the least recently used comes first

    @staticmethod
    @abstractmethod
    def matcher(geometry: object) -> type[Matcher] | None:
        """None if no fused kernel takes the geometry."""

    @abstractmethod
    def _upload(self, bits: PackedBits) -> Any:
        """A data set as its matchers load it."""

    def import_state(self, state: State) -> None:
        with self._device.working():
            self._automata.write(state)

    def export_state(self) -> State:
        with self._device.working():
            return self._automata.read()

    def learn_span(
        self,
        geometry: Any,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
    ) -> bool:
        return self._learn(geometry, span, rule, table, teaching, votes, None, None)

    def learn_shard(
        self,
        geometry: Any,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        whole: Whole,
    ) -> bool:
        if whole.votes is not None and whole.votes.shape != (len(span.rows), whole.n_outputs):
            raise ValueError("A bank was given the machine's votes on other examples or outputs.")
        add_votes = None if whole.votes is None else in_turn(whole.votes)
        return self._learn(geometry, span, rule, table, teaching, votes, whole, add_votes)

    def learn_among_shards(
        self,
        geometry: Any,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        whole: Whole,
        add_votes: AddVotes,
    ) -> bool:
        return self._learn(geometry, span, rule, table, teaching, None, whole, add_votes)

    def _learn(
        self,
        geometry: Any,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        whole: Whole | None,
        add_votes: AddVotes | None,
    ) -> bool:
        matcher, automata = self.matcher(geometry), self._automata
        if matcher is None or teaching.method not in _METHODS:
            return False
        if whole is not None and type(geometry) is GraphGeometry:
            return False  # its clauses hear from those of the other shards
        placement = Placement.of(table, teaching, whole, add_votes is not None)
        if not len(span.rows):
            return True
        with self._device.working():
            automata.set_rule(rule)
            setup = Setup.of(
                matcher,
                geometry,
                span,
                automata.rule_form,
                table,
                teaching,
                placement,
                votes is not None,
            )
            learner = self._learners.pop(setup, None) or Learner(automata, setup)
            self._learners[setup] = learner
            if len(self._learners) > _LEARNERS_KEPT:
                del self._learners[next(iter(self._learners))]
            learner.learn(self._resident(geometry), span, table, teaching, votes, add_votes)
        return True

    def _resident(self, geometry: Any) -> Any:
        held = self._residents.get(geometry.bits)
        if type(geometry) is GraphGeometry:
            # The same bits may come again with other edges or types.
            if held is None or held[0]() is not geometry:
                everything = range(len(geometry.node_starts) - 1)
                held = ref(geometry), DeviceGraphs(self._device, geometry, everything)
                self._residents[geometry.bits] = held
            return held[1]
        if held is None:
            held = self._residents[geometry.bits] = self._upload(geometry.bits)
        return held

    def predict_span(
        self, geometry: object, start: int, stop: int, table: VoteTable, learning: bool
    ) -> Integers | None:
        matcher = self.matcher(geometry)
        if matcher is None:
            return None
        with self._device.working():
            return matcher.predict(self._automata, geometry, range(start, stop), table, learning)

    def _live(self, dropped: Flags | None, features: tuple[int, int] | None) -> torch.Tensor:
        """The literals that count."""
        live = np.zeros((2, self._spec.n_features), np.bool_)
        live[:, slice(*features or (None,))] = True
        flags = live.ravel() if dropped is None else live.ravel() & ~dropped
        return self._device.upload(literal_mask(flags))


def used_sites(feedback: Feedback) -> tuple[Integers, Integers]:
    """The sites that events read, in order, and each event's place among them."""
    has_site = feedback.kind != Kind.TYPE_IB
    place = np.zeros(len(has_site), np.int64)
    used, place[has_site] = np.unique(feedback.site[has_site], return_inverse=True)
    return used, place


class DenseBank(TritonBank[Automata]):
    """A bank with an automaton for every literal."""

    def _upload(self, bits: PackedBits) -> Any:
        return on_device(self._device, bits, slice(None))

    def outputs_span(
        self, geometry: object, start: int, stop: int, learning: bool, outputs: Array
    ) -> bool:
        if type(geometry) is not GraphGeometry:
            return False
        with self._device.working():
            write_outputs(self._automata, geometry, range(start, stop), learning, outputs)
        return True

    def evaluate(
        self,
        sites: Sites,
        *,
        learning: bool,
        dropped_literals: Flags | None = None,
        features: tuple[int, int] | None = None,
        start: Flags | None = None,
    ) -> Matches:
        device, n_clauses, n_sites = self._device, self._spec.n_clauses, len(sites.bits)
        scored = self._automata.clause_worth is not None  # then a group's best may be in any chunk
        per_site: Array = np.empty((n_clauses, n_sites), np.int16 if scored else np.bool_)
        outputs = np.zeros((len(sites.group_starts) - 1, n_clauses), np.int32)
        group_of_site = np.repeat(np.arange(len(outputs)), np.diff(sites.group_starts))
        step = max(1, device.limits.scratch_bytes // (4 * n_clauses + 4 * self._automata.n_words))
        clause_tile, site_tile = (
            block_size(n_clauses, device.limits.clauses),
            device.limits.examples,
        )
        with device.working():
            live = self._live(dropped_literals, features)
            rows = StoredRows(device, self._spec.n_features, min(step, n_sites))
            for first in range(0, n_sites, step):
                part = slice(first, first + step)
                groups, local_group = np.unique(group_of_site[part], return_inverse=True)
                count = len(local_group)
                rows.fill(on_device(device, sites.bits, part))
                matches = device.zeros(
                    n_clauses, count, dtype=torch.int16 if scored else torch.uint8
                )
                fired = None if scored else device.zeros(len(groups), n_clauses, dtype=torch.uint8)
                device.launch(
                    match_sites,
                    blocks(n_clauses, clause_tile) * blocks(count, site_tile),
                    **self._automata.includes(),
                    **rows.arguments(),
                    live_ptr=live,
                    sizes_ptr=self._automata.sizes,
                    start_ptr=None if start is None else device.upload(start[:, part].view("u1")),
                    groups_ptr=device.upload(local_group),
                    matches_ptr=matches,
                    fired_ptr=fired,
                    n_clauses=n_clauses,
                    n_sites=count,
                    least_size=self._automata.least_size(learning),
                    WORTH=self._automata.clause_worth,
                    CLAUSES=clause_tile,
                    SITES=site_tile,
                )
                per_site[:, part] = device.download(matches)
                if fired is not None:
                    outputs[groups] |= device.download(fired)  # a group can span several chunks
        return (
            Matches.of_scores(per_site, sites.group_starts)
            if scored
            else Matches(per_site, outputs)
        )

    def apply(self, sites: Sites, feedback: Feedback, rule: Any) -> None:
        if not len(feedback.clause):
            return
        device = self._device
        used, row = used_sites(feedback)
        plan = np.zeros((1, layout.PLAN_SIZE), np.uint64)
        plan[0, layout.REPAIR_KEY] = feedback.repair_key
        with device.working():
            rows = StoredRows(device, self._spec.n_features, len(used))
            rows.fill(on_device(device, sites.bits, used))
            clauses, lists = EventLists.of(device, feedback, row)
            self._automata.set_rule(rule)
            self._automata.commit(
                clauses,
                lists,
                rows.arguments(),
                self._live(feedback.dropped_literals, None),
                device.upload(plan.view(np.int64)),
                slot=0,
                hiding=self._hiding(feedback),
            )

    def _hiding(self, feedback: Feedback) -> Hiding | None:
        device, hidden = self._device, feedback.hidden
        if hidden is None or not hidden.size:
            return None
        shown = ShownLiterals(device, self._spec.n_features, len(hidden))
        shown.fill(device.upload(hidden.astype(np.int32)), range(len(hidden)))
        lessons = device.upload(feedback.example.astype(np.int64))
        return Hiding(shown, lessons, 1 << len(hidden).bit_length())
