"""Which examples are learned when: epochs, steps, and the counters that key their draws."""

from collections.abc import Iterable, Iterator

import numpy as np

from tmkit.core import draws
from tmkit.core.dataset import Dataset
from tmkit.core.draws import Purpose
from tmkit.core.fixed_point import CHANCE_BITS, ONE
from tmkit.core.limits import require_memory
from tmkit.core.loop import learn_span
from tmkit.core.model import Model
from tmkit.core.pacing import Pacer
from tmkit.core.records import Dropout, Flags, Integers, Span
from tmkit.core.resuming import Epoch


class Pass:
    """One walk through some rows in order. Positions in it count examples."""

    def __init__(
        self, model: Model, data: Dataset, order: Integers, rows_per_step: int, sequential: bool
    ) -> None:
        self.model, self.data, self.order = model, data, order
        self.length = len(order) * data.examples_per_row
        self.step_size = min(rows_per_step, len(order)) * data.examples_per_row
        unfolding = model.layers.unfolding
        limit = 1 if sequential else unfolding and unfolding.commit_size
        self.commit_size = min(limit or self.step_size, self.step_size)
        self._shuffled_step, self._shuffle = -1, order[:0]

    def spans(self, pacer: Pacer, start: int = 0) -> Iterator[tuple[int, int]]:
        return pacer.spans(start, self.length, self.commit_size, self.step_size)

    def learn(self, start: int, stop: int, all_votes: Integers | None = None) -> None:
        """Learn whole steps, or whole commits of one. `all_votes` has a row for each example."""
        config, progress = self.model.layers.config, self.model.progress
        options = config.feedback.options
        per_step = options.drop_granularity == "batch"
        rows = self._examples(start, stop)
        targets = self.data.targets[rows]
        dropout = Dropout(
            progress.dropout_round,
            per_step,
            round(options.drop_clause_p * ONE),
            round(options.drop_literal_p * ONE),
        )
        span = Span(
            config.seed,
            progress.examples,
            rows,
            targets,
            self._takes_part(rows, targets),
            self.step_size,
            self.commit_size,
            dropout,
        )
        if all_votes is None:
            learn_span(self.model, self.data.examples, span, None)
        else:
            votes = np.empty((len(rows), all_votes.shape[1]), np.int64)
            learn_span(self.model, self.data.examples, span, votes)
            all_votes[rows] = votes
        progress.examples += len(rows)
        if per_step:
            end = stop + self.step_size - 1 if stop == self.length else stop  # a short last step
            progress.dropout_round += end // self.step_size - start // self.step_size

    def _examples(self, start: int, stop: int) -> Integers:
        unfolding = self.model.layers.unfolding
        if unfolding is None:
            return self.order[start:stop]
        positions = np.arange(start, stop)
        if unfolding.shuffles:
            for first in range(start - start % self.step_size, stop, self.step_size):
                order = self._step_order(first, self.model.progress.examples - start + first)
                part = positions[max(first - start, 0) : first - start + self.step_size]
                part[:] = first + order[part - first]
        row, within = np.divmod(positions, unfolding.examples_per_row)
        return np.asarray(self.order[row] * unfolding.examples_per_row + within)

    def _step_order(self, first: int, counter: int) -> Integers:
        """Kept, because shuffling a large step can take longer than each of its many spans."""
        if self._shuffled_step != first:
            size = min(self.step_size, self.length - first)
            require_memory(32 * size, "Shuffling a step's pixels", "Use a smaller batch_size.")
            key = draws.stream(self.model.layers.config.seed, Purpose.SHUFFLE_STEP, counter)
            self._shuffled_step, self._shuffle = first, draws.permutation(key, size)
        return self._shuffle

    def _takes_part(self, rows: Integers, targets: Integers) -> Flags | None:
        data, unfolding = self.data, self.model.layers.unfolding
        takes_part = None if data.counted is None else data.counted[rows]
        chances = unfolding.chances(targets) if unfolding else None
        if data.chances is not None:
            of_row = data.chances[rows // data.examples_per_row]
            chances = of_row if chances is None else chances * of_row >> CHANCE_BITS
        if chances is None:
            return takes_part
        counters = self.model.progress.examples + np.arange(len(rows))
        keys = draws.stream(self.model.layers.config.seed, Purpose.TAKE_PART, counters)
        drawn = draws.below(keys, ONE) < chances
        return drawn if takes_part is None else drawn & takes_part


class Leg(Pass):
    """The steps of an epoch from its example `offset` on. An epoch in memory is a single leg."""

    def __init__(
        self, model: Model, data: Dataset, order: Integers, epoch: Epoch, offset: int
    ) -> None:
        options = model.layers.config.feedback.options
        super().__init__(model, data, order, options.batch_size, options.mode == "sequential")
        self._epoch, self._offset = epoch, offset
        self.start = min(max(epoch.done - offset, 0), self.length)

    def mark(self, stop: int) -> int:
        """Of the data up to `stop`, or 0 where the epoch ends."""
        position = self._offset + stop
        return 0 if position == self._epoch.length else self._epoch.mark(position)

    def learn_marked(self, start: int, stop: int, mark: int) -> None:
        self.learn(start, stop)
        progress = self.model.progress
        progress.position, progress.epoch_mark = self._offset + stop, mark
        if not mark:
            finish_epoch(self.model)


def finish_epoch(model: Model) -> None:
    progress = model.progress
    progress.position = progress.epoch_mark = 0
    progress.epochs += 1
    if model.layers.config.feedback.options.drop_granularity == "epoch":
        progress.dropout_round += 1


def shuffle_key(model: Model, first_row: int = 0) -> draws.Keys:
    """Of this epoch's chunk that starts at `first_row`. A lone chunk is like data in memory."""
    key = draws.stream(model.layers.config.seed, Purpose.SHUFFLE, model.progress.epochs)
    # The key's own steps 0 to n - 1 order the first chunk, so the others keep clear of them.
    return draws.derive(key, (1 << 62) + first_row) if first_row else key


def row_order(model: Model, n_rows: int, shuffle: bool, first_row: int = 0) -> Integers:
    if not shuffle:
        return np.arange(n_rows)
    return draws.permutation(shuffle_key(model, first_row), n_rows)


def whole_steps(
    runs: Iterable[tuple[Dataset, Integers]], rows_per_step: int
) -> Iterator[tuple[Dataset, Integers]]:
    """The same rows in the same order, cut so that only the last run may end in a short step."""
    waiting: list[tuple[Dataset, Integers]] = []
    lacking = rows_per_step
    for data, order in runs:
        if waiting and len(order) >= lacking:
            yield Dataset.join([*waiting, (data, order[:lacking])])
            order, waiting, lacking = order[lacking:], [], rows_per_step
        whole = len(order) - len(order) % rows_per_step
        if whole:
            yield data, order[:whole]
        if whole < len(order):
            # A copy, since the chunk is large and its maker may write the next one over it.
            waiting.append(Dataset.join([(data, order[whole:])]))
            lacking -= len(order) - whole
    if waiting:
        yield Dataset.join(waiting)
