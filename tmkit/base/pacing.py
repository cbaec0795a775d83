"""Cuts long work into short spans, so that Ctrl-C is prompt and never lands inside a commit."""

import math
import time
from collections.abc import Iterator

# Long enough that the sweep of a large bank, with which a span can end, is a small part of it.
_SPAN_SECONDS = 0.5
_VOTES_AT_A_TIME = 1 << 21  # so that labels of many pixels never need all their votes at once
_OUTPUTS_AT_A_TIME = 1 << 27  # of clauses, which take about a span's time to write


class Pacer:
    """Sizes each span from the speed of the one before. Span sizes never change a result."""

    def __init__(self, first_size: int, most: int, slow_size: float = math.inf) -> None:
        self._size, self._most = max(1, min(first_size, most)), most
        self.slow_size = slow_size  # a span of more, which cannot be cut, keeps Ctrl-C waiting

    def spans(
        self, start: int, stop: int, unit: int = 1, step: int | None = None
    ) -> Iterator[tuple[int, int]]:
        """Ranges that cover start..stop. Each is whole steps, or whole units within one step."""
        step = step or unit
        while start < stop:
            if start % step == 0 and self._size >= step:
                end = min(stop, start + self._size // step * step)
            else:
                step_end = start - start % step + step
                end = min(stop, step_end, start + max(1, self._size // unit) * unit)
            began = time.perf_counter()
            yield start, end
            fitting = (end - start) * _SPAN_SECONDS / max(time.perf_counter() - began, 1e-9)
            # Growth is capped because a few cheap examples say little about the next ones.
            self._size = max(1, int(min(fitting, self._most, max(self._size, 16 * (end - start)))))
            self.slow_size = 1.5 * fitting
            start = end


def learning_pacer(automata: int, fused: bool) -> Pacer:
    """For examples that each touch about that many automata."""
    if not fused:
        return Pacer(1, 256, (1 << 26) / automata)
    # A kernel gets through about 2**34 automata a second. Rows that teach nothing are nearly
    # free and say nothing of the next ones, so however fast it goes, a span has a limit.
    most = max(1, min((1 << 36) // automata, 1 << 20))
    return Pacer((1 << 27) // automata, most, (1 << 33) / automata)


def voting_spans(
    n_examples: int, n_clauses: int, n_outputs: int | None, sites: int, windowed: bool, pace: int
) -> Iterator[tuple[int, int]]:
    """The examples for each call of a kernel, where `sites` are those of one example.

    Without `n_outputs`, it gives the output of every clause in place of votes.

    A call compiles the model and matches hundreds of examples at once, so fewer than `unit` are
    not worth one. But it must stay short, and the first has only the backend's `pace` to go by.
    """
    most = max(1, _VOTES_AT_A_TIME // n_outputs if n_outputs else _OUTPUTS_AT_A_TIME // n_clauses)
    if sites == 1:
        first, unit = (1 << 29) // n_clauses, 2048
    else:  # only windows and tables are matched across examples
        heavy = n_clauses * sites > 1 << 26 or sites > 1 << 16
        first = unit = 1 if heavy or not windowed else 512
    unit = min(unit, most)
    return Pacer(max(unit, min(first * pace, most)), most).spans(0, n_examples, unit)
