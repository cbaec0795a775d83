"""How time and memory follow the vocabulary and the number of documents."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy import sparse

import tmkit

from ...data import corpora
from ...protocol import host
from ...protocol.workloads import TIMED_SPARSE, Array
from .accuracy import machine_for

SEEDS = 3
WORDS_IN_A_DOCUMENT, KEYWORDS = 50, 20


def vocabulary() -> list[dict[str, str]]:
    """SUBJ with 2,500 and 10,000 words: the first epoch and all 100, as means over seeds."""
    data = {size: corpora.bag_of_words("subj", size) for size in (2500, 10_000)}
    seconds = np.zeros((len(data), 100))
    for seed in range(SEEDS):
        machines = [machine_for(TIMED_SPARSE, seed) for _ in data]
        for epoch in range(100):  # in turns, so that a drift in the processor's speed touches both
            for i, split in enumerate(data.values()):
                seconds[i, epoch] += _epoch(machines[i], split.x_train, split.y_train) / SEEDS
    figures = np.array(
        [[split.x_train.nnz for split in data.values()], seconds[:, 0], seconds.sum(axis=1)]
    )
    return [
        {"": what, "2,500": f"{a:,.6g}", "10,000": f"{b:,.6g}", "More": f"{b / a - 1:.1%}"}
        for what, (a, b) in zip(("Non-zeros", "First, s", "All, s"), figures, strict=True)
    ]


def million() -> list[dict[str, str]]:
    """An epoch on up to a million generated documents over five million features. Linux only."""
    rows = []
    for n_documents in 100_000, 300_000, 1_000_000:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows.append(pool.submit(_generated_run, n_documents, 5_000_000).result())
    return rows


def _epoch(machine: tmkit.Machine, x: Array, y: Array) -> float:
    start = perf_counter()
    machine.fit(x, y, progress=False)
    return perf_counter() - start


def _generated_run(n_documents: int, n_features: int) -> dict[str, str]:
    x, y = _documents(n_documents, n_features, seed=0)
    matrix = (x.data.nbytes + x.indices.nbytes + x.indptr.nbytes) / 1e6
    machine = machine_for(TIMED_SPARSE)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak that generating set
    seconds = _epoch(machine, x, y)
    peak = host.peak_rss_mb()
    assert peak
    x, y = _documents(10_000, n_features, seed=1)
    return {
        "Documents": f"{n_documents:,}",
        "Epoch": f"{seconds:.1f} s",
        "Each": f"{1e6 * seconds / n_documents:.1f} µs",
        "Matrix": f"{matrix:.0f} MB",
        "Peak beyond it": f"{peak - matrix:.0f} MB",
        "Accuracy": f"{np.mean(machine.predict(x) == y):.1%}",
    }


def _documents(count: int, n_features: int, seed: int) -> tuple[sparse.csr_array, Array]:
    """Words follow Zipf's law, and three of them are keywords of one of five classes.

    One label in five is drawn anew, so that learning never comes to rest; 84% is the most to get.
    """
    random = np.random.default_rng(seed)
    ranks = n_features ** random.random((count, WORDS_IN_A_DOCUMENT), np.float32)
    words, y = ranks.astype(np.int32) % n_features, random.integers(0, 5, count)
    words[:, :3] = 10_000 + KEYWORDS * y[:, None] + random.integers(0, KEYWORDS, (count, 3))
    starts = np.arange(count + 1, dtype=np.int32) * WORDS_IN_A_DOCUMENT
    x = sparse.csr_array((np.ones(words.size, bool), words.ravel(), starts), (count, n_features))
    x.sum_duplicates()
    return x, np.where(random.random(count) < 0.2, random.integers(0, 5, count), y)
