"""A shard's bank dressed as the whole machine's, so that the core's loop knows of no shards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.abi.abilities import abilities_of
from tmkit.abi.records import (
    Ability,
    Feedback,
    Matches,
    Sites,
    Span,
    Teaching,
    VoteTable,
    Whole,
    commit_parts,
)
from tmkit.base.errors import BackendError
from tmkit.base.types import Flags, Integers, State
from tmkit.core import ClauseBank, FusedBank, ShardBank
from tmkit.sharding.shard import AddVotes, Shard


@dataclass
class WidenedBank(ClauseBank, FusedBank):
    """The clauses of other shards never match, and their events are dropped."""

    own: ClauseBank
    shard: Shard
    n_clauses: int  # of the machine
    add_votes: AddVotes | None  # if the shard must wait for the others

    @property
    def abilities(self) -> Ability:
        return abilities_of(self.own)

    def import_state(self, state: State) -> None:
        self.own.import_state(state)

    def export_state(self) -> State:
        return self.own.export_state()

    def evaluate(self, sites: Sites, *, start: Flags | None = None, **options: Any) -> Matches:
        rows = self.shard.clause_rows
        found = self.own.evaluate(sites, start=None if start is None else start[rows], **options)
        per_site = np.zeros((self.n_clauses, found.per_site.shape[1]), np.bool_)
        outputs = np.zeros((len(found.outputs), self.n_clauses), np.int32)
        per_site[rows], outputs[:, rows] = found.per_site, found.outputs
        return Matches(per_site, outputs)

    def apply(self, sites: Sites, feedback: Feedback, rule: Any) -> None:
        clauses = self.shard.clauses
        own = slice(*np.searchsorted(feedback.clause, (clauses.start, clauses.stop)))
        if own.start < own.stop:
            events = feedback.where(own)
            events = replace(
                events,
                output=events.output - self.shard.outputs.start,
                clause=events.clause - clauses.start,
            )
            self.own.apply(sites, events, rule)

    def predict_span(self, *arguments: Any, **options: Any) -> None:
        return None

    def learn_span(
        self,
        geometry: object,
        span: Span,
        rule: Any,
        table: VoteTable,
        teaching: Teaching,
        votes: Integers | None,
    ) -> bool:
        """Like the generic loop, it adds up votes once for each commit."""
        bank, shard, n_outputs = self.own, self.shard, len(table.weights)
        if not isinstance(bank, ShardBank) or votes is not None:
            return False
        if span.masks.frozen is not None:
            frozen = span.masks.frozen[shard.clause_rows]
            span = replace(span, masks=replace(span.masks, frozen=frozen))
        own = replace(table, weights=table.weights[shard.cells].copy())

        def learn(part: Span, all_votes: Integers | None, votes: Integers | None = None) -> bool:
            whole = Whole(shard.outputs.start, n_outputs, all_votes)
            return bank.learn_shard(geometry, part, rule, own, teaching, votes, whole)

        def add_own(own_votes: Integers) -> Integers:
            assert self.add_votes is not None
            sums = np.zeros((len(own_votes), n_outputs), np.int64)
            sums[:, shard.output_rows] = own_votes
            return self.add_votes(sums)

        if self.add_votes is None:
            if not learn(span, None):
                return False
        elif among_shards := getattr(bank, "learn_among_shards", None):
            whole = Whole(shard.outputs.start, n_outputs)
            if not among_shards(geometry, span, rule, own, teaching, whole, add_own):
                return False
        else:
            for number, commit in enumerate(_commits(span)):
                size = len(commit.rows)
                none = np.zeros((size, n_outputs), np.int64)
                own_votes = np.empty((size, len(shard.outputs)), np.int64)
                # With no example taking part, the kernel only votes, under the commit's dropout.
                voted = learn(replace(commit, takes_part=np.zeros(size, np.bool_)), none, own_votes)
                if not (voted or number):
                    return False
                if not (voted and learn(commit, add_own(own_votes))):
                    raise BackendError(
                        "The backend took a shard's first commit, and declined the rest."
                    )
        table.weights[shard.cells] = own.weights
        return True


def _commits(span: Span) -> Iterator[Span]:
    dropout = span.dropout
    for step, part in commit_parts(span):
        yield replace(
            span,
            first_example=span.first_example + part.start,
            rows=span.rows[part],
            targets=span.targets[part],
            masks=span.masks.of(part),
            takes_part=None if span.takes_part is None else span.takes_part[part],
            dropout=replace(dropout, round=dropout.round + step * dropout.per_step),
        )
