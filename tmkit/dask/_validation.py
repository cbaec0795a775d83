"""Scores partitioned validation data on the workers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client

from tmkit.core.arrays import as_array
from tmkit.core.config import Config
from tmkit.core.dataset import score_votes
from tmkit.core.errors import DataError
from tmkit.core.model import Layers
from tmkit.core.prediction import Prediction
from tmkit.core.records import Array
from tmkit.core.sources.base import Reader
from tmkit.core.validation import Validation, require_labels
from tmkit.dask._cluster import cancelled_on_failure, send_model
from tmkit.dask._collections import LazyPartition
from tmkit.dask._partitions import Packed, pack_partitions


@dataclass
class ClusterValidation(Validation):
    client: Client
    lazy: list[LazyPartition]
    request: dict[str, Any]

    def accept(self, reader: Reader) -> None:
        self._parts = pack_partitions(self.client, reader, self.request, self.lazy, keep_y=True)
        if any(part.summary.largest_weight is not None for part in self._parts):
            raise DataError("Scores are not weighted, so each chunk must be a pair (x, y).")
        require_labels(any(part.summary.has_labels for part in self._parts))

    def checksum(self) -> int:
        return hash(tuple(part.summary.checksum for part in self._parts))

    def score(self, machine: Prediction) -> dict[str, float]:
        """Scores such as IoU are no means over partitions, so one worker gets all the votes."""
        client, sent = self.client, send_model(self.client, machine)
        config = machine._shaped().layers.config
        with cancelled_on_failure(client) as voted:
            voted += (client.submit(_vote, sent, part.packed, pure=False) for part in self._parts)
            return dict(client.submit(_score, config, *voted, pure=False).result())


def _vote(machine: Prediction, packed: Packed) -> tuple[Array, Array]:
    data = packed.data
    with machine._lock:
        votes = machine._votes(data.examples, learning=False)
    return data.counted_votes(votes), as_array(data.counted_y, "y")


def _score(config: Config, *voted: tuple[Array, Array]) -> dict[str, float]:
    votes, y = (np.concatenate(parts) for parts in zip(*voted, strict=True))
    return score_votes(Layers(config), votes, y)
