"""Which examples are learned when: epochs, steps, and the counters that key their draws."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np

from tmkit.abi.records import Dropout, Method, Span
from tmkit.base.fixed_point import CHANCE_BITS, ONE
from tmkit.base.interruptions import perform
from tmkit.base.pacing import Pacer, learning_pacer
from tmkit.base.types import Array, Flags, Integers
from tmkit.core import draws
from tmkit.core.draws import Purpose
from tmkit.core.joining import joined_examples
from tmkit.core.loop import learn_span
from tmkit.core.model import Model
from tmkit.data.targets import share_of_kept_clauses
from tmkit.sources.dataset import Dataset
from tmkit.sources.protocols import Learning
from tmkit.sources.resuming import Epoch, Progress
from tmkit.sources.steps import Rows, whole_steps
from tmkit.sources.unfolding import ExampleOrder


class Pass:
    """One walk through some rows in order. Positions in it count examples."""

    def __init__(
        self, model: Model, data: Dataset, order: Integers, rows_per_step: int, sequential: bool
    ) -> None:
        self.model, self.data, self.order = model, data, order
        self.length = len(order) * data.examples_per_row
        self.step_size = min(rows_per_step, len(order)) * data.examples_per_row
        limit = 1 if sequential else model.layers.unfolding.commit_size
        self.commit_size = min(limit or self.step_size, self.step_size)
        seed = model.layers.config.seed
        self._examples = ExampleOrder(
            model.layers.unfolding,
            order,
            self.step_size,
            lambda at, n: draws.permutation(draws.stream(seed, Purpose.SHUFFLE_STEP, at), n),
        )

    def spans(self, pacer: Pacer, start: int = 0) -> Iterator[tuple[int, int]]:
        return pacer.spans(start, self.length, self.commit_size, self.step_size)

    def new_pacer(self) -> Pacer:
        layers = self.model.layers
        clauses = layers.config.bank.options.n_clauses * layers.taught_outputs
        cost = clauses * (layers.automata_per_clause // 2 + 64)
        if layers.teaching and layers.teaching.method == Method.FOCUSED_NEGATIVE:
            cost += 16 * layers.output.n_clauses + 1024 * layers.output.n_outputs  # all vote
        cost *= -(-self.data.examples.sites_per_example() // 64)
        return learning_pacer(cost, self.model.fused is not None and layers.teaching is not None)

    def learn(self, start: int, stop: int, all_votes: Integers | None = None) -> None:
        """Learn whole steps, or whole commits of one. `all_votes` has a row for each example."""
        config, progress = self.model.layers.config, self.model.progress
        options = config.feedback.options
        per_step = options.drop_granularity == "batch"
        rows = self._examples.between(start, stop, progress.examples)
        targets = self.data.targets[rows]
        dropout = Dropout(
            progress.dropout_round,
            per_step,
            round(options.drop_clause_p * ONE),
            round(options.drop_literal_p * ONE),
        )
        takes_part = self._takes_part(rows, targets)
        if dropout.clause_chance and config.task == "regression":
            targets = share_of_kept_clauses(targets, dropout.clause_chance)
        span = Span(
            config.seed,
            progress.examples,
            rows,
            targets,
            takes_part,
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

    def _takes_part(self, rows: Integers, targets: Integers) -> Flags | None:
        data, unfolding = self.data, self.model.layers.unfolding
        takes_part = None if data.counted is None else data.counted[rows]
        chances = unfolding.chances(targets)
        if data.chances is not None:
            of_row = data.chances[rows // data.examples_per_row]
            chances = of_row if chances is None else chances * of_row >> CHANCE_BITS
        if chances is None:
            return takes_part
        counters = self.model.progress.examples + np.arange(len(rows))
        keys = draws.stream(self.model.layers.config.seed, Purpose.TAKE_PART, counters)
        drawn = draws.below(keys, ONE) < chances
        return drawn if takes_part is None else drawn & takes_part


@dataclass
class Learner(Learning):
    """A machine during one call of `fit`."""

    model: Callable[[], Model]  # asked afresh each time, since a callback may move or change it
    changing: Callable[[], AbstractContextManager[None]]  # entered for every change to it
    advance: Callable[[int], object] = lambda rows: None
    _pacer: Pacer | None = None

    @property
    def progress(self) -> Progress:
        return self.model().progress

    @property
    def rows_per_step(self) -> int:
        return int(self.model().layers.config.feedback.options.batch_size)

    @property
    def examples_per_row(self) -> int:
        return self.model().layers.unfolding.examples_per_row

    def order(self, n_rows: int, shuffle: bool, first_row: int = 0) -> Integers:
        if not shuffle:
            return np.arange(n_rows)
        # The key's own steps 0 to n - 1 order the first chunk, so the others keep clear of them.
        key = draws.derive(self._key(), (1 << 62) + first_row) if first_row else self._key()
        return draws.permutation(key, n_rows)

    def shuffle_keys(self, rows: Array) -> Array:
        return draws.derive(self._key(), rows)

    def _key(self) -> draws.Keys:
        return draws.stream(self.model().layers.config.seed, Purpose.SHUFFLE, self.progress.epochs)

    def learn(self, runs: Iterable[Rows], epoch: Epoch, offset: int = 0) -> None:
        sequential = self.model().layers.config.feedback.options.mode == "sequential"
        step, per_row = self.rows_per_step, self.examples_per_row
        # Data of a known length comes in whole steps, but for its end.
        for data, order in runs if epoch.length else whole_steps(runs, step, joined_examples):
            leg = Pass(self.model(), data, order, step, sequential)
            self._pacer = self._pacer or leg.new_pacer()
            done = min(max(epoch.done - offset, 0), leg.length)
            self.advance(done // per_row)
            for start, stop in leg.spans(self._pacer, done):
                position = offset + stop
                # A mark may read all the data, which Ctrl-C must not wait for.
                mark = 0 if position == epoch.length else epoch.mark(position)
                slow = leg.commit_size > self._pacer.slow_size
                perform(partial(_learn, leg, start, stop, position, mark), self.changing, slow=slow)
                self.advance(stop // per_row - start // per_row)
            offset += leg.length
            del leg, data, order  # before the next run is read

    def finish_epoch(self) -> None:
        with self.changing():
            _finish_epoch(self.model())


def _learn(leg: Pass, start: int, stop: int, position: int, mark: int) -> None:
    leg.learn(start, stop)
    leg.model.progress.position, leg.model.progress.epoch_mark = position, mark
    if not mark:
        _finish_epoch(leg.model)


def _finish_epoch(model: Model) -> None:
    progress = model.progress
    progress.position = progress.epoch_mark = 0
    progress.epochs += 1
    if model.layers.config.feedback.options.drop_granularity == "epoch":
        progress.dropout_round += 1
