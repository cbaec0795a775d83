"""An epoch on the cluster, as rounds that each begin and end with the model on the client."""

import logging
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

from distributed import Client

from tmkit import sharding
from tmkit.base.errors import BackendError, ConfigError
from tmkit.core import Layers, Learner, Model, Reader
from tmkit.dask import _cluster, _partitions
from tmkit.dask._collections import LazyPartition
from tmkit.dask._tally import open_hub, spoke_of
from tmkit.dask._worker import Round, RoundEpoch, learn_round
from tmkit.data.targets import require_some_weight
from tmkit.sharding import ShardState
from tmkit.sources.protocols import Learning, Reading, S, Source
from tmkit.sources.resuming import OtherChunks, Progress, StreamEpoch

_ROUND_BYTES = 1 << 28  # of packed rows, which every worker of a round holds at once
_MOST_ATTEMPTS = 4  # at one round: a round that kills its worker would kill them all in turn

_log = logging.getLogger("tmkit.dask")


@dataclass
class ClusterSource(Source):
    """The rows in the order of a stream whose chunks are the partitions."""

    client: Client
    lazy: list[LazyPartition]
    request: Callable[[], dict[str, Any]]
    most_shards: int | None
    partitions_per_round: int | None
    save: Callable[[], None]

    def complete(self, sizing: S) -> S:
        return _partitions.sized(self.client, sizing, self.lazy)

    def accept(self, reader: Reading) -> None:
        assert isinstance(reader, Reader)  # workers need its layers
        self._check_sharding(reader.layers)
        self._parts = _partitions.pack_partitions(
            self.client, reader, self.request(), self.lazy, keep_y=False
        )
        self._starts = [0, *accumulate(part.summary.n_rows for part in self._parts)]
        self.n_rows = self._starts[-1]
        largest = [w for part in self._parts if (w := part.summary.largest_weight) is not None]
        self._full_weight = self.lazy[0].full_weight or require_some_weight(max(largest, default=1))

    def _check_sharding(self, layers: Layers) -> None:
        n_workers = len(self._team())
        try:
            shards = sharding.plan_shards(layers, self.most_shards or max(2, n_workers))
        except ConfigError as error:
            if n_workers > 1 and self.most_shards:
                raise ConfigError(
                    f"This machine cannot be split among workers. {error} Leave out shards, "
                    "and it learns from the partitions on one worker."
                ) from None
            _log.info("The machine learns on one worker. %s", error)
            self.most_shards, shards = 1, []  # even if more workers join
        sequential = layers.config.feedback.options.mode == "sequential"
        if n_workers > 1 and sequential and sharding.share_votes(layers, shards):
            warnings.warn(
                "These shards must add up their votes at every commit, which in sequential mode "
                "is every example. That is usually slower than one worker: use batch feedback "
                "with a batch_size in the hundreds, or shards=1.",
                stacklevel=7,
            )

    def _team(self) -> list[str]:
        return _cluster.living_workers(self.client)[: self.most_shards]

    def learn_epoch(self, learner: Learning, shuffle: bool) -> None:
        assert isinstance(learner, Learner)  # the model itself goes to the workers
        model, per_row = learner.model(), learner.examples_per_row
        config = model.layers.config
        try:
            epoch = self._epoch(model.progress, per_row, shuffle)
        except OtherChunks:
            epoch = self._epoch(None, per_row, shuffle)
        done, step = epoch.done // per_row, config.feedback.options.batch_size
        learner.advance(start := min(done - done % step, self._starts[-1]))
        for rows in self._rounds(start, step):
            held = slice(
                bisect_right(self._starts, rows.start) - 1, bisect_left(self._starts, rows.stop)
            )
            first_row = self._starts[held.start]
            part = RoundEpoch(epoch.done, epoch.mark(rows.stop * per_row))
            job = Round(config, self.request(), shuffle, self._full_weight, part, rows, first_row)
            learned = self._learn_despite_losses(model, job, self._parts[held])
            with learner.changing():
                sharding.merge(model, learned)
            learner.advance(len(rows))
            if rows.stop < self._starts[-1]:
                self.save()
        learner.finish_epoch()
        self.save()

    def _epoch(self, resumed: Progress | None, per_row: int, shuffle: bool) -> StreamEpoch:
        epoch = StreamEpoch(resumed, self._parts[0].summary.opening, shuffle)
        for part in self._parts:
            epoch.add(part.summary.n_rows * per_row, part.summary.checksum)
        epoch.end()
        return epoch

    def _rounds(self, start: int, step: int) -> Iterator[range]:
        """Each ends with the last whole step of a partition."""
        count = n_bytes = 0
        for part, end in zip(self._parts[:-1], self._starts[1:], strict=False):
            if end > start:
                count, n_bytes = count + 1, n_bytes + part.summary.n_bytes
            full = n_bytes >= _ROUND_BYTES or count >= (self.partitions_per_round or count + 1)
            if full and (stop := end - end % step) > start:
                yield range(start, stop)
                start, count, n_bytes = stop, 0, 0
        if start < self._starts[-1]:
            yield range(start, self._starts[-1])

    def _learn_despite_losses(
        self, model: Model, job: Round, parts: list[_partitions.Partition]
    ) -> list[ShardState]:
        for _ in range(_MOST_ATTEMPTS):
            try:
                return self._learn(model, job, parts)
            except _cluster.WorkerLost as lost:
                _log.warning(
                    "The worker %s was lost. Resuming from the checkpoint at row %d of epoch %d.",
                    lost,
                    job.rows.start,
                    model.progress.epochs + 1,
                )
            except CancelledError as error:
                raise BackendError(
                    "Dask has cancelled the work, as it does when scattered partitions are lost "
                    "with their worker. The machine is at its last checkpoint: send the data "
                    "again, and the next fit goes on from there."
                ) from error
        raise BackendError(
            f"Workers were lost {_MOST_ATTEMPTS} times on the rows from {job.rows.start:,}. If "
            "they ran out of memory, use smaller partitions or a lower checkpoint_every. The "
            "machine is at its last checkpoint, and the next fit goes on from there."
        )

    def _learn(
        self, model: Model, job: Round, parts: list[_partitions.Partition]
    ) -> list[ShardState]:
        """The model is split anew each time, among the workers that there are now."""
        client, team = self.client, self._team()
        shards = sharding.plan_shards(model.layers, len(team))
        states = sharding.split(model, shards)
        team, ends = team[: len(states)], [None] * len(states)
        packed = [part.packed for part in parts]
        with _cluster.cancelled_on_failure(client) as submitted:
            if sharding.share_votes(model.layers, shards):
                on_first = partial(client.submit, workers=team[0], pure=False)
                submitted.append(hub := on_first(open_hub, len(team)))
                submitted.append(spoke := on_first(spoke_of, hub))
                ends = [hub] + [spoke] * (len(team) - 1)
            for state, end, worker in zip(states, ends, team, strict=True):
                arguments = job, state, end, *packed
                submitted.append(_cluster.submit(client, learn_round, *arguments, workers=worker))
            return _cluster.gather_from_team(client, submitted[-len(team) :], team)
