"""What a worker does in one round of training: learn a stretch of an epoch on its shard."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from distributed import get_worker, secede

from tmkit.base.types import Integers
from tmkit.core import Config, Learner, start_backend
from tmkit.dask._cluster import with_worker_threads
from tmkit.dask._partitions import Packed
from tmkit.dask._tally import Hub, Spoke, tally
from tmkit.data.targets import participation_chances
from tmkit.sharding import ShardState
from tmkit.sources.dataset import Dataset
from tmkit.sources.resuming import Epoch


@dataclass
class RoundEpoch(Epoch):
    """A shard is kept only at the end of its round, so one mark will do."""

    done: int
    last_mark: int
    length: int | None = None

    def mark(self, position: int) -> int:
        return self.last_mark


@dataclass(frozen=True)
class Round:
    config: Config
    request: dict[str, Any]  # for a backend
    shuffle: bool
    full_weight: float
    epoch: Epoch
    rows: range  # whole steps, as places in the epoch's order
    first_row: int  # where the first of the partitions begins that hold them


def learn_round(
    job: Round, state: ShardState, end: Hub | Spoke | None, *partitions: Packed
) -> ShardState:
    worker, options = get_worker(), job.config.feedback.options
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled() -> None:
        """Dask cannot interrupt a task. It only notes that nobody wants the result."""
        if task.state == "cancelled":
            raise CancelledError

    @contextmanager
    def learning() -> Iterator[None]:
        stop_if_cancelled()
        yield

    def runs() -> Iterator[tuple[Dataset, Integers]]:
        first = job.first_row
        for partition in partitions:
            data = partition.data
            if partition.weights is not None:
                chances = participation_chances(partition.weights, data.n_rows, job.full_weight)
                data = replace(data, chances=chances)
            order = learner.order(data.n_rows, job.shuffle, first)
            yield data, order[max(job.rows.start - first, 0) : job.rows.stop - first]
            first += data.n_rows

    if end is not None:
        secede()  # two fits that each held the thread which the other waits for would never end
    backend = start_backend(with_worker_threads(job.request), options.mode).backend
    offset = job.rows.start * partitions[0].data.examples_per_row
    with tally(end, stop_if_cancelled) as add_votes:
        model = state.start(job.config, backend, add_votes)
        learner = Learner(lambda: model, learning)
        learner.learn(runs(), job.epoch, offset)
    return ShardState.of(model)
