"""Learning and voting on a span: by a fused kernel if one takes it, else by the primitives.

The generic path here is what a fused kernel must equal, bit for bit.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tmkit.core import draws
from tmkit.core.draws import Purpose
from tmkit.core.errors import ConfigError
from tmkit.core.evaluation import CHUNK_CELLS, Evaluation
from tmkit.core.interruptions import perform
from tmkit.core.limits import require_memory
from tmkit.core.model import Model
from tmkit.core.protocols import Commit, Examples
from tmkit.core.records import (
    Array,
    Events,
    Feedback,
    Flags,
    Integers,
    Kind,
    Span,
    commit_parts,
)
from tmkit.core.shard import Shard
from tmkit.core.shard_loop import learn_fused_shard

_BYTES_PER_EVENT = 80  # at the peak of a generic commit, where half of those possible happen


def learn_span(model: Model, examples: Examples, span: Span, votes: Integers | None) -> None:
    """Learn in order. `votes` receives each example's votes from just before its commit."""
    model.about_to_learn()
    layers = model.layers
    n_examples, dropout = len(span.rows), span.dropout
    commit_size = min(span.commit_size, span.step_size, n_examples)
    taught_outputs = layers.taught_outputs
    most_events = commit_size * taught_outputs * layers.config.bank.options.n_clauses
    # A kernel holds two bits for each event that might happen, its site if there is a choice, and
    # a row of literals for each output that an example teaches.
    held = most_events // 4 + 4 * most_events * (examples.sites_per_example() > 1)
    held += commit_size * taught_outputs * (layers.automata_per_clause // 8 + 200)
    require_memory(held, f"A commit of {commit_size:,} examples", "Use smaller batches.")
    table, geometry = layers.output.table(), examples.geometry()
    if table is not None and geometry is not None and layers.teaching is not None:
        if layers.shard:
            if learn_fused_shard(model, layers.shard, geometry, span, table, layers.teaching):
                return
        elif model.fused is not None and model.fused.learn_span(
            geometry, span, layers.rule, table, layers.teaching, votes
        ):
            return

    require_memory(
        commit_size * layers.output.n_clauses * 16 + most_events * _BYTES_PER_EVENT,
        f"A commit of {commit_size:,} examples without a fused kernel",
        "Use smaller batches.",
    )
    for step, part in commit_parts(span):
        if part.start == 0 or (dropout.per_step and part.start == step * span.step_size):
            dropped_clauses, dropped_literals = (
                _dropped(span.seed, purpose, dropout.round + step, count, chance)
                for purpose, count, chance in (
                    (Purpose.DROP_CLAUSE, layers.output.n_clauses, dropout.clause_chance),
                    (Purpose.DROP_LITERAL, 2 * layers.input.n_features, dropout.literal_chance),
                )
            )
        before = _commit(model, examples, span, part, dropped_clauses, dropped_literals)
        if votes is not None:
            votes[part] = before


def _dropped(seed: int, purpose: Purpose, masks: int, count: int, chance: int) -> Flags | None:
    if not chance:
        return None
    return draws.happens(draws.stream(seed, purpose, masks), np.arange(count), chance)


def _commit(
    model: Model,
    examples: Examples,
    span: Span,
    part: slice,
    dropped_clauses: Flags | None,
    dropped_literals: Flags | None,
) -> Integers:
    layers, output = model.layers, model.layers.output
    evaluation = examples.match(model.bank, span.rows[part], True, dropped_literals)
    shard = layers.shard or Shard.whole(output)
    outputs = shard.widened(evaluation.outputs, output.n_clauses)
    if dropped_clauses is not None:
        outputs = outputs * ~dropped_clauses
    votes = output.votes(outputs)
    if model.add_votes:
        votes = model.add_votes(votes)

    counters = span.first_example + np.arange(part.start, part.stop)
    commit = Commit(
        span.seed, counters, votes, outputs, span.targets[part], output, layers.config.task
    )
    events = _checked(layers.policy.select(commit), commit, layers.policy.name)
    keep = events.type_one | (outputs[events.example, events.clause] > 0)
    keep &= (events.clause >= shard.clauses.start) & (events.clause < shard.clauses.stop)
    if dropped_clauses is not None:
        keep &= ~dropped_clauses[events.clause]
    if span.takes_part is not None:
        keep &= span.takes_part[part][events.example]
    events = events.where(keep)
    if not len(events.clause):
        return votes

    events = events.where(np.lexsort((events.output, events.example, events.clause)))
    if not (np.diff(events.clause) | np.diff(events.example) | np.diff(events.output)).all():
        raise ConfigError(
            f"The feedback policy {layers.policy.name!r} gave a clause two events for the same "
            "example and output, which would share their draws."
        )
    fired = outputs[events.example, events.clause] > 0
    firing = events.where(fired)
    site = np.zeros(len(fired), np.int64)
    sites, site[fired] = evaluation.teachers(
        replace(firing, clause=firing.clause - shard.clauses.start),
        lambda by: _event_keys(replace(firing, output=by), commit, Purpose.SITE),
    )
    kind = np.where(events.type_one, np.where(fired, Kind.TYPE_IA, Kind.TYPE_IB), Kind.TYPE_II)
    feedback = Feedback(
        events.example,
        events.output - shard.outputs.start,
        events.clause - shard.clauses.start,
        kind.astype(np.uint8),
        site,
        _event_keys(events, commit, Purpose.MOVE),
        int(draws.stream(span.seed, Purpose.REPAIR, counters[0])),
        dropped_literals,
    )
    model.bank.apply(sites, feedback, layers.rule)
    output.learn(firing)
    return votes


def _checked(events: Events, commit: Commit, policy: str) -> Events:
    """A third party's slip must be an error here, not a wrapped index or a stray write later."""
    bounds = len(commit.counters), commit.output.n_outputs, commit.output.n_clauses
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


def _event_keys(events: Events, commit: Commit, purpose: Purpose) -> draws.Keys:
    per_example = draws.stream(commit.seed, purpose, commit.counters)
    return draws.derive(per_example[events.example], events.output, events.clause)


def span_votes(model: Model, examples: Examples, start: int, stop: int, learning: bool) -> Integers:
    output = model.layers.output
    table, geometry = output.table(), examples.geometry()
    learning = learning or model.layers.empty_clauses_vote
    if model.fused is not None and table is not None and geometry is not None:
        predict = partial(model.fused.predict_span, geometry, start, stop, table, learning)
        if (votes := perform(predict, slow=model.layers.is_huge)) is not None:
            return votes
    chunks = clause_output_chunks(model, examples, start, stop, learning)
    return np.concatenate([output.votes(outputs) for outputs in chunks])


def clause_output_chunks(
    model: Model, examples: Examples, start: int, stop: int, learning: bool
) -> Iterator[Array]:
    return (found.outputs for found in evaluations(model, examples, start, stop, learning))


def evaluations(
    model: Model, examples: Examples, start: int, stop: int, learning: bool
) -> Iterator[Evaluation]:
    width = max(model.layers.output.n_clauses, model.layers.automata_per_clause // 2)
    step = max(1, CHUNK_CELLS // (width * examples.sites_per_example()))
    learning = learning or model.layers.empty_clauses_vote
    for first in range(start, stop, step):
        yield examples.match(model.bank, np.arange(first, min(first + step, stop)), learning, None)
