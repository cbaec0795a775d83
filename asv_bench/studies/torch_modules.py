"""tmkit.torch beside torchtsetlin: `update` on weighted MNIST, on one CPU thread.

Every epoch is cut into equal parts, and the middle batches of each are timed on both sides. tmkit
learns them in its stride. The peer, which would need ten minutes an epoch to get there, then takes
on tmkit's state, warms its caches on one batch, and learns the same ones.
"""

import time
from collections.abc import Iterator
from importlib.metadata import version
from itertools import islice
from typing import Any

import torch
import torchtsetlin
from torch import Tensor

import tmkit.torch

from ..data import datasets
from ..protocol.workloads import WORKLOADS
from .records import Record
from .runner import run

BATCH_SIZE, WORK = 32, WORKLOADS["B5"]

Batch = tuple[Tensor, Tensor]


def new_model(library: Any) -> Any:
    torch.manual_seed(0)
    return library.TsetlinMachine(784, 10, WORK.n_clauses, WORK.T, WORK.s, weighted=WORK.weighted)


def batches(data: Batch, size: int, epochs: int, seed: int = 0) -> Iterator[Batch]:
    (x, y), generator = data, torch.Generator().manual_seed(seed)
    for _ in range(epochs):
        for rows in torch.randperm(len(y), generator=generator).split(size):
            yield x[rows], y[rows]


def learn(model: Any, some: list[Batch]) -> float:
    began = time.perf_counter()
    for x, y in some:
        model.update(x, y)
    return time.perf_counter() - began


def measure(smoke: bool) -> Record:
    torch.set_num_threads(1)
    rows, epochs, parts, sample = (256, 1, 1, 1) if smoke else (None, 2, 4, 3)
    data = datasets.load(WORK.dataset, 0, rows)
    train = torch.from_numpy(data.x_train).bool(), torch.from_numpy(data.y_train).long()
    # torchtsetlin compiles kernels in its first updates. A spare model does that off the clock.
    learn(new_model(torchtsetlin), list(islice(batches(train, BATCH_SIZE, 1), 6)))
    model, peer, ours, theirs = new_model(tmkit.torch), new_model(torchtsetlin), 0.0, 0.0
    for epoch in range(epochs):
        every = list(batches(train, BATCH_SIZE, 1, epoch))
        for part in torch.arange(len(every)).chunk(parts):
            first, middle, end = int(part[0]), int(part[len(part) // 2]), int(part[-1]) + 1
            timed = every[middle : middle + sample]
            learn(model, every[first:middle])
            ours += learn(model, timed)
            peer.load_state_dict(model.state_dict())
            learn(peer, [every[middle - 1]])
            theirs += learn(peer, timed)
            learn(model, every[middle + sample : end])
    count = epochs * parts * sample
    return {
        "batch_size": BATCH_SIZE,
        "epochs": epochs,
        "batches": count,
        "update_seconds": {"tmkit": ours / count, "torchtsetlin": theirs / count},
        "peer_version": version("torchtsetlin"),
    }


def main() -> None:
    run("torch_modules", __doc__, measure)
