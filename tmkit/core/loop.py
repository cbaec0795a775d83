"""Learning a span: by a fused kernel if one takes it, else by the primitives.

The generic path here is what a fused kernel must equal, bit for bit.
"""

from dataclasses import replace

import numpy as np

from tmkit.abi.abilities import learned_by_kernel
from tmkit.abi.hiding import EachApart, hiding, require_hiding
from tmkit.abi.plugin_results import masked, selected_events, sorted_events
from tmkit.abi.records import Events, Feedback, Kind, Span, commit_parts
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
    span = masked(span, layers.policy, layers.output, layers.input.n_features, layers.frozen)
    table, geometry = layers.output.table(), examples.geometry()
    if model.fused is not None and geometry is not None and table and layers.teaching:
        work = geometry, span, layers.rule, table, layers.teaching, votes
        if learned_by_kernel(model.fused, *work):
            return
    if span.masks.hidden is not None and commit_size > 1:
        require_hiding(model.bank, layers.kind.name)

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
    layers, output, masks = model.layers, model.layers.output, span.masks.of(part)
    rows, hidden, n_features = span.rows[part], masks.hidden, layers.input.n_features
    if hidden is not None and len(rows) == 1:
        dropped_literals, hidden = hiding(dropped_literals, hidden[0], n_features), None
    if hidden is None:
        evaluation = examples.match(model.bank, rows, True, dropped_literals)
    else:
        each = zip(
            rows[:, None], (hiding(dropped_literals, h, n_features) for h in hidden), strict=True
        )
        evaluation = EachApart([examples.match(model.bank, row, True, mask) for row, mask in each])
    outputs = layers.clause_outputs(evaluation)
    if dropped_clauses is not None:
        outputs = outputs * ~dropped_clauses
    votes = model.commit_votes(outputs)

    counters = span.first_example + np.arange(part.start, part.stop)
    targets, task = span.targets[part], layers.config.task
    commit = Commit(span.seed, counters, votes, outputs, targets, output, task)
    bounds, policy = (len(rows), output.n_outputs, output.n_clauses), layers.policy
    events = selected_events(policy, commit, bounds, layers.kind.event_kinds)
    keep = events.type_one | (outputs[events.example, events.clause] > 0) | (events.own_kinds > 0)
    for left_out in dropped_clauses, masks.frozen:
        if left_out is not None:
            keep &= ~left_out[events.clause]
    if span.takes_part is not None:
        keep &= span.takes_part[part][events.example]
    if masks.taught is not None:
        keep &= masks.taught[events.example, events.output]
    if not keep.any():
        return votes

    events = sorted_events(events.where(keep), policy.name)
    fired, own = outputs[events.example, events.clause] > 0, events.own_kinds
    firing, site = events.where(fired), np.zeros(len(fired), np.int64)
    sites, site[fired] = evaluation.teachers(
        firing, lambda by: _event_keys(replace(firing, output=by), commit, Purpose.SITE)
    )
    kind = np.where(events.type_one, np.where(fired, Kind.TYPE_IA, Kind.TYPE_IB), Kind.TYPE_II)
    keys = _event_keys(events, commit, Purpose.MOVE)
    if own.any():
        kind, keys = np.where(own, own, kind), np.where(own, draws.derive(keys, own), keys)
    repair_key = int(draws.stream(span.seed, Purpose.REPAIR, counters[0]))
    parallel = events.example, events.output, events.clause, kind.astype(np.uint8), site, keys
    feedback = Feedback(*parallel, repair_key, dropped_literals, hidden, fired)
    model.bank.apply(sites, feedback, layers.rule)
    output.learn(firing.where(own[fired] == 0))
    return votes


def _event_keys(events: Events, commit: Commit, purpose: Purpose) -> draws.Keys:
    per_example = draws.stream(commit.seed, purpose, commit.counters)
    return draws.derive(per_example[events.example], events.output, events.clause)
