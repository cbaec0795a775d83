"""Learning a span: by a fused kernel if one takes it, else by the primitives.

The generic path here is what a fused kernel must equal, bit for bit.
"""

from dataclasses import replace

import numpy as np

from tmkit.abi.records import Events, Feedback, Kind, Span, checked_events, commit_parts
from tmkit.base.errors import ConfigError
from tmkit.base.limits import require_memory
from tmkit.base.types import Flags, Integers
from tmkit.core import draws
from tmkit.core.draws import Purpose
from tmkit.core.model import Model
from tmkit.core.protocols import Commit, Examples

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
    if (
        model.fused is not None
        and geometry is not None
        and table
        and layers.teaching
        and model.fused.learn_span(geometry, span, layers.rule, table, layers.teaching, votes)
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
    outputs = evaluation.outputs
    if dropped_clauses is not None:
        outputs = outputs * ~dropped_clauses
    votes = model.commit_votes(outputs)

    counters = span.first_example + np.arange(part.start, part.stop)
    commit = Commit(
        span.seed, counters, votes, outputs, span.targets[part], output, layers.config.task
    )
    bounds = len(counters), output.n_outputs, output.n_clauses
    events = checked_events(layers.policy.select(commit), bounds, layers.policy.name)
    keep = events.type_one | (outputs[events.example, events.clause] > 0)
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
        firing,
        lambda by: _event_keys(replace(firing, output=by), commit, Purpose.SITE),
    )
    kind = np.where(events.type_one, np.where(fired, Kind.TYPE_IA, Kind.TYPE_IB), Kind.TYPE_II)
    feedback = Feedback(
        events.example,
        events.output,
        events.clause,
        kind.astype(np.uint8),
        site,
        _event_keys(events, commit, Purpose.MOVE),
        int(draws.stream(span.seed, Purpose.REPAIR, counters[0])),
        dropped_literals,
    )
    model.bank.apply(sites, feedback, layers.rule)
    output.learn(firing)
    return votes


def _event_keys(events: Events, commit: Commit, purpose: Purpose) -> draws.Keys:
    per_example = draws.stream(commit.seed, purpose, commit.counters)
    return draws.derive(per_example[events.example], events.output, events.clause)
