"""Cuts long work into short spans, so that Ctrl-C is prompt and never lands inside a commit."""

import math
import time
from collections.abc import Iterator

from tmkit.core.model import Model
from tmkit.core.protocols import Examples
from tmkit.core.records import Method

# Long enough that the sweep of a large bank, with which a span can end, is a small part of it.
_SPAN_SECONDS = 0.5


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


def learning_pacer(model: Model, examples: Examples) -> Pacer:
    layers = model.layers
    clauses = layers.config.bank.options.n_clauses * layers.taught_outputs
    cost = clauses * (layers.automata_per_clause // 2 + 64)
    if (
        layers.teaching and layers.teaching.method == Method.FOCUSED_NEGATIVE
    ):  # every class votes, to be drawn from
        cost += 16 * layers.output.n_clauses + 1024 * layers.output.n_outputs
    cost *= -(-examples.sites_per_example() // 64)
    if model.fused is None or layers.teaching is None:
        return Pacer(1, 256, (1 << 26) / cost)
    # A kernel gets through about 2**34 automata a second. Rows that teach nothing are nearly free
    # and say nothing of the next ones, so however fast it goes, a span has a limit.
    return Pacer((1 << 27) // cost, max(1, min((1 << 36) // cost, 1 << 20)), (1 << 33) / cost)
