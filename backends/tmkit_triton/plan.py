"""The numbers of a span that kernels read from device memory, so that graphs can be reused."""

import numpy as np

from tmkit.plugin import Integers, Span, Teaching, VoteTable, draws
from tmkit_triton.kernels import layout


def commit_starts(span: Span) -> Integers:
    """Where each commit begins, and then where the span ends."""
    n_examples = len(span.rows)
    step_size = min(span.step_size, n_examples)
    starts = np.add.outer(
        np.arange(0, n_examples, step_size), np.arange(0, step_size, span.commit_size)
    )
    return np.append(starts[starts < n_examples], n_examples)


def commit_plan(span: Span, starts: Integers, window: int) -> Integers:
    """A row per commit, filled up with empty commits to whole windows of `window`."""
    first, n_commits = starts[:-1], len(starts) - 1
    counters = span.first_example + first
    rounds = span.dropout.round + first // span.step_size * span.dropout.per_step
    plan = np.zeros((n_commits + -n_commits % window, layout.PLAN_SIZE), np.uint64)
    for column, values in (
        (layout.FIRST, first - first[np.arange(n_commits) // window * window]),
        (layout.COUNT, np.diff(starts)),
        (layout.COUNTER, counters),
        (layout.REPAIR_KEY, draws.stream(span.seed, draws.Purpose.REPAIR, counters)),
        (layout.DROP_CLAUSE_KEY, draws.stream(span.seed, draws.Purpose.DROP_CLAUSE, rounds)),
        (layout.DROP_LITERAL_KEY, draws.stream(span.seed, draws.Purpose.DROP_LITERAL, rounds)),
    ):
        plan[:n_commits, column] = values
    return plan.view(np.int64)


def span_settings(
    span: Span, table: VoteTable, teaching: Teaching, first_clause: int, first_output: int
) -> Integers:
    settings = np.zeros(layout.SETTINGS_SIZE, np.uint64)
    for place, value in (
        (layout.NEGATIVE_STREAM, draws.stream(span.seed, draws.Purpose.NEGATIVE)),
        (layout.SELECT_STREAM, draws.stream(span.seed, draws.Purpose.SELECT)),
        (layout.MOVE_STREAM, draws.stream(span.seed, draws.Purpose.MOVE)),
        (layout.SITE_STREAM, draws.stream(span.seed, draws.Purpose.SITE)),
        (layout.MARGIN_CAP, teaching.margin.cap),
        (layout.MARGIN_RECIPROCAL, teaching.margin.reciprocal),
        (layout.NEGATIVE_SCALE, teaching.negative_scale),
        (layout.MAX_WEIGHT, table.max_weight),
        (layout.DROP_CLAUSE_CHANCE, span.dropout.clause_chance),
        (layout.DROP_LITERAL_CHANCE, span.dropout.literal_chance),
        (layout.CLAUSE_OFFSET, first_clause),
        (layout.OUTPUT_OFFSET, first_output),
    ):
        settings[place] = value
    return settings.view(np.int64)
