"""Learning a span with no host in the loop: match and vote, plan lessons, select, commit.

A span crosses to the device once, and is copied there a window of commits at a time into buffers
that never move. A window is one replay of a graph. Whatever differs between windows, spans or
calls of `set_options` is read from those buffers; the rest is the `Setup`.

A plugin's rules are switches of the kernels, so a machine that uses none pays nothing. Their values
are read from the device: chances and taught outputs by `plan_lessons`, frozen clauses by
`select_events`, and barriers by `move_automata`. Before each replay, `hide_literals` turns the
lists of hidden literals into a mask for each example.

An example of a commit takes features / 4 + 32 * outputs bytes, and features / 4 more if it hides
literals. The commit's size is rounded up to a power of two.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from tmkit.plugin import CHANCE_STEPS, Integers, Method, Span, Teaching, VoteTable
from tmkit_triton.automata import Clauses, EventLists
from tmkit_triton.device import ALL_REGISTERS, Work, block_size, blocks, power_within
from tmkit_triton.kernels import layout
from tmkit_triton.kernels.lessons import plan_lessons
from tmkit_triton.kernels.rows import drop_literals
from tmkit_triton.kernels.select import select_events
from tmkit_triton.matcher import Matcher, Needs, Workspace
from tmkit_triton.plan import commit_plan, commit_starts, span_settings
from tmkit_triton.roster import Roster
from tmkit_triton.rows import ShownLiterals, literal_mask
from tmkit_triton.shard import AddVotes, Placement, exchange
from tmkit_triton.tiles import ClauseTiles

_EVENT_BYTES = 16
_MORE_BYTES = 8  # for an event's lesson, and again beyond its row if it draws its site
_LESSON_BYTES = 32  # votes, chance, two keys and a target, for each output of an example
_CURVES = 2, 2, CHANCE_STEPS + 1


@dataclass(frozen=True)
class Setup:
    """Everything that a captured launch depends on."""

    matcher: type[Matcher]
    needs: Needs
    has_roster: bool
    capacity: int  # of a commit: a power of two, so that similar sizes share their graphs
    n_outputs: int
    n_columns: int
    shared: bool
    keep_sign: bool
    method: Method
    rule_form: Hashable
    drops_literals: bool
    has_curves: bool
    masks_outputs: bool
    freezes: bool
    hides: bool
    placement: Placement

    @classmethod
    def of(
        cls,
        matcher: type[Matcher],
        geometry: object,
        span: Span,
        rule_form: Hashable,
        table: VoteTable,
        teaching: Teaching,
        placement: Placement,
        reports_votes: bool,
    ) -> "Setup":
        n_outputs, n_columns = table.weights.shape
        two_of_many = teaching.method == Method.UNIFORM_NEGATIVE and placement.n_outputs > 2
        return cls(
            matcher,
            matcher.needs(geometry, span),
            two_of_many and not (table.shared or reports_votes or placement.shares_votes),
            1 << (min(span.commit_size, span.step_size, len(span.rows)) - 1).bit_length(),
            n_outputs,
            n_columns,
            bool(table.shared),
            bool(table.keep_sign),
            teaching.method,
            rule_form,
            span.dropout.literal_chance > 0,
            teaching.chances is not None,
            span.masks.taught is not None,
            span.masks.frozen is not None,
            span.masks.hidden is not None and span.masks.hidden.size > 0,
            placement,
        )

    @property
    def events_per_clause(self) -> int:
        """The most that one commit can give."""
        if not self.shared:
            return self.capacity
        two_outputs = self.method in (Method.UNIFORM_NEGATIVE, Method.FOCUSED_NEGATIVE)
        return self.capacity * (2 if two_outputs else self.n_outputs)


class Learner:
    def __init__(self, automata: Clauses, setup: Setup) -> None:
        self._device, self._commits = automata.device, _Commits(automata, setup)
        self._weights, self._first_clause = automata.weights, automata.spec.first_clause
        self._placement = setup.placement
        self._graphs: dict[int, tuple[Work, ...]] = {}  # by their number of commits

    def learn(
        self,
        data: Any,
        span: Span,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
        add_votes: AddVotes | None,
    ) -> None:
        device, commits = self._device, self._commits
        space, window = commits.space, commits.window
        starts = commit_starts(span)
        n_commits = len(starts) - 1

        # All that can fail comes before the first commit.
        windows = [
            (first, self._graph(block_size(n_commits - first, window)))
            for first in range(0, n_commits, window)
        ]
        plan = device.upload(commit_plan(span, starts, window))
        rows = device.upload(span.rows.astype(np.int64, copy=False))
        targets = span.targets != 0 if commits.every_output else span.targets
        targets_there = device.upload(targets.astype(np.int32).reshape(len(rows), -1))
        takes_part = device.upload(
            np.ones(len(rows), np.uint8) if span.takes_part is None else span.takes_part.view("u1")
        )
        masks = span.masks
        taught = None if masks.taught is None else device.upload(masks.taught.view("u1"))
        hidden = None if masks.hidden is None else device.upload(masks.hidden.astype(np.int32))
        for buffer, given in (commits.curves, teaching.chances), (commits.frozen, masks.frozen):
            if buffer is not None and given is not None:
                buffer.copy_(device.upload(given))
        all_votes = None if votes is None else device.zeros(*votes.shape, dtype=torch.int64)
        offsets = self._first_clause, self._placement.first_output
        space.settings.copy_(device.upload(span_settings(span, table, teaching, *offsets)))
        space.weights.copy_(self._weights.of(table))

        for first, (replay, *rest) in windows:
            start, stop = int(starts[first]), int(starts[min(first + window, n_commits)])
            space.plan[:window] = plan[first : first + window]
            commits.targets[: stop - start] = targets_there[start:stop]
            commits.takes_part[: stop - start] = takes_part[start:stop]
            if commits.taught is not None and taught is not None:
                commits.taught[: stop - start] = taught[start:stop]
            if space.shown and hidden is not None:
                space.shown.fill(hidden, range(start, stop))
            commits.matcher.load(data, rows[:stop], start)
            commits.begin_window()
            replay()
            if add_votes is not None:
                exchange(device, add_votes, space.votes[: stop - start], commits.deciding_votes)
                rest[0]()
            if all_votes is not None:
                all_votes[start:stop] = space.votes[: stop - start]

        self._weights.take_learned(space.weights, table)
        if votes is not None and all_votes is not None:
            votes[...] = device.download(all_votes)

    def _graph(self, n_commits: int) -> tuple[Work, ...]:
        """One replay, or those from before and after the shards add up their votes."""
        if n_commits not in self._graphs:
            commits = self._commits
            stages = commits.vote, commits.teach
            parts = [stages[:1], stages[1:]] if self._placement.shares_votes else [stages]
            self._graphs[n_commits] = tuple(
                self._device.capture(
                    partial(_launch, part, range(n_commits)),
                    warm_up=partial(_launch, part, range(commits.window, commits.window + 1)),
                )
                for part in parts
            )
        return self._graphs[n_commits]


def _launch(stages: Sequence[Callable[[int], None]], slots: range) -> None:
    for slot in slots:
        for stage in stages:
            stage(slot)


class _Commits:
    """The buffers and the launches of a window's commits."""

    def __init__(self, automata: Clauses, setup: Setup) -> None:
        self._automata, self._setup = automata, setup
        device, capacity, n_outputs = automata.device, setup.capacity, setup.placement.n_outputs
        first_output, shares_votes = setup.placement.first_output, setup.placement.shares_votes
        limits, needs, row_bytes = device.limits, setup.needs, 4 * automata.n_words
        example_bytes = row_bytes * (1 + setup.hides) + needs.example_bytes
        commit_bytes = capacity * (example_bytes + _LESSON_BYTES * n_outputs)
        fitting = power_within(limits.scratch_bytes // (commit_bytes + needs.commit_bytes))
        self.window = 1 if shares_votes else min(fitting, limits.commits_per_graph)
        self.every_output = setup.method == Method.EVERY_OUTPUT

        # Once the votes are in, clauses learn apart, so a large commit takes a few at a time.
        tiles = ClauseTiles(setup.n_outputs, setup.n_columns, setup.shared, limits.clauses)
        per_clause = setup.events_per_clause
        event_bytes = _EVENT_BYTES + needs.reads_lessons * _MORE_BYTES
        event_bytes += needs.draws_sites * (_MORE_BYTES + row_bytes)
        chunks = tiles.chunks(limits.scratch_bytes // (event_bytes * per_clause + capacity))
        n_clauses = max(len(chunk.clauses) for chunk in chunks)
        n_events = n_clauses * per_clause
        # A commit that is too large for one chunk leaves few clauses without an event.
        lists_busy = automata.reads_busy and len(chunks) == 1
        lists = EventLists(
            device.upload(np.arange(n_clauses) * per_clause),
            device.zeros(n_clauses),
            device.zeros(n_events, 2, dtype=torch.int64),
            busy=device.zeros(n_clauses) if lists_busy else None,
            n_busy=device.zeros(self.window + 1) if lists_busy else None,
        )
        roster = Roster(None, capacity)
        if setup.has_roster:
            roster = Roster.of_two_classes(
                device, self.window + 1, setup.n_outputs, n_outputs, capacity
            )
        count_type = torch.int32 if needs.draws_sites else torch.uint8
        count_type = torch.int16 if needs.scores else count_type

        live = None
        if automata.n_words:
            live = device.upload(literal_mask(np.ones(2 * automata.spec.n_features, np.bool_)))

        n_examples = self.window * capacity
        target_each = self.every_output or setup.method == Method.REGRESSION
        self.targets = device.zeros(n_examples, n_outputs if target_each else 1)
        self.takes_part = device.zeros(n_examples, dtype=torch.uint8)
        flags, spec = partial(device.zeros, dtype=torch.uint8), automata.spec
        self.taught = flags(n_examples, n_outputs) if setup.masks_outputs else None
        self.frozen = flags(spec.n_clauses) if setup.freezes else None
        self.curves = device.zeros(*_CURVES) if setup.has_curves else None
        self._lessons = {
            "chances_ptr": device.zeros(n_outputs, capacity),
            "type_two_ptr": device.zeros(n_outputs, capacity) if setup.has_curves else None,
            "keys_ptr": device.zeros(n_outputs, capacity, 2, dtype=torch.int64),
        }
        self._own_lessons = {
            name: None if rows is None else rows[first_output:]
            for name, rows in self._lessons.items()
        }
        self.space = Workspace(
            tiles,
            chunks,
            capacity,
            n_examples,
            roster,
            min(roster.usual_length, limits.examples),
            # The extra row is always an empty commit: launching it warms up and changes nothing.
            plan=device.zeros(self.window + 1, layout.PLAN_SIZE, dtype=torch.int64),
            settings=device.zeros(layout.SETTINGS_SIZE, dtype=torch.int64),
            live=live,
            weights=device.zeros(setup.n_outputs, setup.n_columns),
            votes=device.zeros(n_examples, setup.n_outputs, dtype=torch.int64),
            fired=device.zeros(n_clauses, capacity, dtype=count_type),
            lists=lists,
            lessons=device.zeros(n_events, dtype=torch.int64) if needs.reads_lessons else None,
            shown=ShownLiterals(device, spec.n_features, n_examples) if setup.hides else None,
        )
        self.matcher = setup.matcher(automata, self.space, needs.form)
        self.deciding_votes, self._first_voted = self.space.votes, first_output
        if shares_votes:
            self.deciding_votes = device.zeros(capacity, n_outputs, dtype=torch.int64)
            self._first_voted = 0

    def begin_window(self) -> None:
        """Comes after the window's plan and targets are in place."""
        space = self.space
        space.votes.zero_()
        if space.lists.n_busy is not None:
            space.lists.n_busy.zero_()
        space.roster.fill(
            self._automata.device,
            plan_ptr=space.plan,
            settings_ptr=space.settings,
            targets_ptr=self.targets,
            takes_part_ptr=self.takes_part,
            n_classes=self._setup.placement.n_outputs,
        )

    def _commit(self, slot: int) -> dict[str, Any]:
        return {"plan_ptr": self.space.plan, "settings_ptr": self.space.settings, "slot": slot}

    def vote(self, slot: int) -> None:
        automata, setup, space = self._automata, self._setup, self.space
        device, commit = automata.device, self._commit(slot)
        if setup.drops_literals and space.live is not None:
            words = block_size(automata.n_words, device.limits.words)
            device.launch(
                drop_literals,
                blocks(automata.n_words, words),
                **commit,
                live_ptr=space.live,
                n_literals=2 * automata.spec.n_features,
                WORDS=words,
            )
        self.matcher.vote(slot)

    def teach(self, slot: int) -> None:
        device, setup, space = self._automata.device, self._setup, self.space
        commit, n_outputs = self._commit(slot), setup.placement.n_outputs
        examples = min(setup.capacity, device.limits.examples)
        device.launch(
            plan_lessons,
            setup.capacity // examples,
            **commit,
            capacity=setup.capacity,
            **ALL_REGISTERS,
            **self._lessons,
            votes_ptr=self.deciding_votes,
            targets_ptr=self.targets,
            takes_part_ptr=self.takes_part,
            taught_ptr=self.taught,
            curves_ptr=self.curves,
            n_outputs=n_outputs,
            first_voted=self._first_voted,
            n_voted=self.deciding_votes.shape[1],
            METHOD=int(setup.method),
            EXAMPLES=examples,
            OUTPUTS=block_size(n_outputs, device.limits.outputs),
        )
        for chunk in space.chunks:
            if len(space.chunks) > 1:
                self.matcher.record(slot, chunk)
            device.launch(
                select_events,
                len(chunk.tiles),
                **commit,
                capacity=setup.capacity,
                **self._own_lessons,
                **space.tiles.arguments(),
                **chunk.arguments(),
                roster_ptr=space.roster.lists,
                frozen_ptr=self.frozen,
                weights_ptr=space.weights,
                fired_ptr=space.fired,
                **space.lists.arguments(),
                **space.lists.busy_arguments(),
                lessons_ptr=space.lessons,
                KEEP_SIGN=setup.keep_sign,
                EXAMPLES=space.example_tile,
                **_room_for_keys(space.tiles.size * space.example_tile),
            )
            self.matcher.move(slot, chunk)


def _room_for_keys(cells: int) -> dict[str, int]:
    """Launch options under which a tile of 64-bit keys stays in registers."""
    warps = max(4, cells // 128)
    return {"num_warps": warps, "maxnreg": min(255, 2048 // warps)}
