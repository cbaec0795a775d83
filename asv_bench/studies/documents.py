"""An epoch of the sparse machine on a million generated documents, out of five million words.

The machine has the sizes that the sparse paper gives for its Subjectivity data. It needs Linux.
"""

from pathlib import Path
from time import perf_counter

import numpy as np
from scipy import sparse

import tmkit

from ..protocol import host
from ..protocol.adapters.tmkit import config_of
from ..protocol.workloads import TIMED_SPARSE, Array
from .records import Record
from .runner import run

VOCABULARY, WORDS_IN_A_DOCUMENT, KEYWORDS = 5_000_000, 50, 20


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


def measure(smoke: bool) -> Record:
    x, y = _documents(2000 if smoke else 1_000_000, VOCABULARY, seed=0)
    machine = tmkit.build(config_of(TIMED_SPARSE), {"type": "cpu", "threads": 1})
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak that generating set
    began = perf_counter()
    machine.fit(x, y, progress=False)
    seconds, peak = perf_counter() - began, host.peak_rss_mb()
    assert peak
    x_test, y_test = _documents(10_000, VOCABULARY, seed=1)
    return {
        "documents": len(y),
        "vocabulary": VOCABULARY,
        "seconds": seconds,
        "matrix_bytes": x.data.nbytes + x.indices.nbytes + x.indptr.nbytes,
        "peak_bytes": round(1e6 * peak),
        "accuracy": float(np.mean(machine.predict(x_test) == y_test)),
    }


def main() -> None:
    run("documents", __doc__, measure)
