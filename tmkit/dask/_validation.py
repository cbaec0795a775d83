"""Scores partitioned validation data on the workers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from tmkit.base.errors import DataError
from tmkit.base.types import Array
from tmkit.core import Config, Layers, Machine, Reader, model_of, votes_on
from tmkit.dask._cluster import cancelled_on_failure, send_model
from tmkit.dask._collections import LazyPartition
from tmkit.dask._partitions import Packed, pack_partitions
from tmkit.data.arrays import as_array
from tmkit.fitting.validation import Validation


@dataclass
class ClusterValidation(Validation):
    client: Client
    lazy: list[LazyPartition]
    request: dict[str, Any]

    def accept(self, reader: Reader) -> bool:
        self._parts = pack_partitions(self.client, reader, self.request, self.lazy, keep_y=True)
        if any(part.summary.largest_weight is not None for part in self._parts):
            raise DataError("Scores are not weighted, so each chunk must be a pair (x, y).")
        return any(part.summary.has_labels for part in self._parts)

    def checksum(self) -> int:
        return hash(tuple(part.summary.checksum for part in self._parts))

    def score(self, machine: Machine) -> dict[str, float]:
        """Scores such as IoU are no means over partitions, so one worker gets all the votes."""
        client, sent = self.client, send_model(self.client, machine)
        config = model_of(machine).layers.config
        with cancelled_on_failure(client) as voted:
            voted += (client.submit(_vote, sent, part.packed, pure=False) for part in self._parts)
            return dict(client.submit(_score, config, *voted, pure=False).result())


def _vote(machine: Machine, packed: Packed) -> tuple[Array, Array]:
    data = packed.data
    votes = votes_on(machine, data.examples)
    return data.counted_votes(votes), as_array(data.counted_y, "y")


def _score(config: Config, *voted: tuple[Array, Array]) -> dict[str, float]:
    votes, y = (np.concatenate(parts) for parts in zip(*voted, strict=True))
    return Layers(config).score(votes, y)
