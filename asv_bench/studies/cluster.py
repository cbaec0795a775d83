"""A first epoch on one and two Dask workers of this computer, beside one thread.

The times include checking and packing the rows. It fails unless the three end in the same model.
"""

import hashlib
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from distributed import Client, LocalCluster
from scipy import sparse

import tmkit
import tmkit.dask

from .. import BenchmarkError
from ..benchmarks.workloads import SPARSE_BANK
from ..data import datasets
from ..protocol.workloads import Split
from .records import Record
from .runner import run

N_ROWS, N_PARTITIONS = 60_000, 6
VOCABULARY, WORDS, N_RATINGS = 5_000_000, 60, 5


def documents(n_rows: int) -> Split:
    """Words by Zipf's law. Three of each document's hint at its rating, and half of those lie."""
    random, n_all = np.random.default_rng(0), n_rows + 10_000
    y = random.integers(0, N_RATINGS, n_all)
    words = (VOCABULARY ** random.random((n_all, WORDS))).astype(np.int32) - 1
    said = np.where(random.random((n_all, 3)) < 0.5, y[:, None], random.integers(0, 5, (n_all, 3)))
    words[:, :3] = VOCABULARY - 1 - (said * 10 + random.integers(0, 10, (n_all, 3)))
    starts = np.arange(0, words.size + 1, WORDS, np.int32)
    x = sparse.csr_array(
        (np.ones(words.size, np.bool_), words.ravel(), starts), (n_all, VOCABULARY)
    )
    x.sum_duplicates()
    return Split(x[:n_rows], y[:n_rows], x[n_rows:], y[n_rows:])


def coalesced(batch_size: int) -> dict[str, Any]:
    return {
        "bank": {"n_clauses": 4000, "s": 10.0},
        "output": {"type": "coalesced", "T": 5000},
        "feedback": {"mode": "batch", "batch_size": batch_size},
    }


def mnist(n_rows: int) -> Split:
    return datasets.load("mnist", 0, n_rows)


WORKLOADS: dict[str, tuple[dict[str, Any], Callable[[int], Split]]] = {
    "MNIST, weighted": (
        {"bank": {"n_clauses": 2000, "s": 10.0}, "output": {"T": 5000, "weighted": True}},
        mnist,
    ),
    **{f"MNIST, coalesced, batches of {size}": (coalesced(size), mnist) for size in (256, 32)},
    "Generated documents, sparse": (
        {
            "bank": SPARSE_BANK | {"n_clauses": 400},
            "output": {"type": "class_owned", "T": 1000, "weighted": True},
            "feedback": {"focused_negative_sampling": False},
        },
        documents,
    ),
}


def compare(client: Client, name: str, n_rows: int) -> Record:
    config, load = WORKLOADS[name]
    data = load(n_rows)
    edges = np.linspace(0, n_rows, N_PARTITIONS + 1, dtype=int)
    chunks = [(data.x_train[a:b], data.y_train[a:b]) for a, b in pairwise(edges)]
    futures, seconds, models = client.scatter(chunks, hash=False), [], set()
    for workers in range(3):
        machine, began = tmkit.build(config, {"type": "cpu", "threads": 1}), time.perf_counter()
        if workers:
            tmkit.dask.fit(client, machine, futures, shards=workers, progress=False)
        else:
            machine.fit(chunks, progress=False)
        seconds.append(round(time.perf_counter() - began, 4))
        state = b"".join(map(np.ndarray.tobytes, machine.state_dict().values()))
        models.add(hashlib.sha256(state).digest())
    if len(models) > 1:
        raise BenchmarkError(f"{name}: the workers and the one thread learned different models")
    accuracy = float((machine.predict(data.x_test) == data.y_test).mean())
    return {"seconds_by_workers": seconds, "accuracy": accuracy}


def fixed_costs(client: Client, n_rows: int) -> Record:
    """With a model so small that learning is free, as the slope against the count of each."""
    x = np.random.default_rng(0).integers(0, 2, (n_rows, 8))
    futures = client.scatter([(part, part[:, 0]) for part in np.split(x, 20)], hash=False)

    def seconds(output: str, batch_size: int, every: int | None) -> float:
        config = {
            "bank": {"n_clauses": 4},
            "output": output,
            "feedback": {"mode": "batch", "batch_size": batch_size},
        }
        machine = tmkit.build(config, "cpu")
        history = tmkit.dask.fit(
            client, machine, futures, checkpoint_every=every, epochs=3, progress=False
        )
        return float(np.median([record["seconds"] for record in history]))

    commit = (seconds("coalesced", 1, None) - seconds("coalesced", 100, None)) / (n_rows - 20)
    a_round = (seconds("class_owned", 100, 1) - seconds("class_owned", 100, None)) / (20 - 1)
    return {"commit_seconds": commit, "checkpoint_seconds": a_round}


def measure(smoke: bool) -> Record:
    n_rows = 300 if smoke else N_ROWS
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        costs = fixed_costs(client, 200 if smoke else 2000)  # also has the workers import it all
        runs = {name: compare(client, name, n_rows) for name in WORKLOADS}
    return costs | {"rows": n_rows, "workloads": runs}


def main() -> None:
    run("cluster", __doc__, measure)
