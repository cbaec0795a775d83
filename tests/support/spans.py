"""Changes to the spans in which a machine learns: their sizes, their speed, and a crash."""

import itertools
import os
import signal
import time

from tmkit.base import pacing
from tmkit.core import schedule


def limit_spans(monkeypatch, sizes):
    sizes = itertools.cycle(sizes)
    fixed = property(lambda _: next(sizes), lambda _, value: None)
    monkeypatch.setattr(pacing.Pacer, "_size", fixed, raising=False)


def die_at(example):
    """Makes a worker kill itself in the middle of a round, with some of that round learned."""
    learn_span = schedule.learn_span

    def fatal(model, examples, span, votes):
        learn_span(model, examples, span, votes)
        if span.first_example <= example < span.first_example + len(span.rows):
            os.kill(os.getpid(), signal.SIGKILL)

    schedule.learn_span = fatal


def slow_down(seconds):
    """Makes each span on a worker take this much longer. 0 undoes it."""
    learn_span = getattr(schedule.learn_span, "at_full_speed", schedule.learn_span)

    def slow(*arguments):
        time.sleep(seconds)
        learn_span(*arguments)

    slow.at_full_speed = learn_span
    schedule.learn_span = slow if seconds else learn_span
